// Lower case beyond ASCII, so that a column can be picked by its name in any case.
#define _GNU_SOURCE // NOLINT: the C library's own switch
#include <locale.h>
#include <pthread.h>
#include <wctype.h>

#include "base/module.h"

static locale_t unicode;

static void open_locale(void) { unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0); }

static int private_lower_case(lua_State *L) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_locale);
  wint_t letter = (wint_t)luaL_checkinteger(L, 1);
  lua_pushinteger(L, unicode ? towlower_l(letter, unicode) : letter);
  return 1;
}

void clw_open_letter_case(lua_State *L) {
  static const luaL_Reg functions[] = {{"lower_case", private_lower_case}, {NULL, NULL}};
  clw_add_private(L, functions);
}
