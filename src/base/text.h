// Pieces of messages.
#ifndef CLW_TEXT_H
#define CLW_TEXT_H

#include <stdarg.h>

#include "base/state.h"

#define CLW_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

typedef struct clw_short_text {
  char text[72];
} clw_short_text;

// "1.5 GiB", in any locale. CLW_SIZE(n) lasts to the end of its expression.
clw_short_text clw_size_text(uint64_t bytes);
#define CLW_SIZE(bytes) (clw_size_text(bytes).text)

// The same, but in bytes if it would read like `other`, which it is not.
clw_short_text clw_size_text_beside(uint64_t bytes, uint64_t other);
#define CLW_SIZE_BESIDE(bytes, other) (clw_size_text_beside(bytes, other).text)

// These push the string that they return.
const char *clw_format(lua_State *L, const char *format, ...) CLW_PRINTF(2, 3);
const char *clw_vformat(lua_State *L, const char *format, va_list arguments) CLW_PRINTF(2, 0);
const char *clw_push_lower(lua_State *L, const char *text);

// Not tolower, which follows the locale.
static inline char clw_lower(char c) { return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c); }

// A line of the script.
typedef struct clw_site {
  char file[LUA_IDSIZE];
  int line; // 0 when no script is running.
} clw_site;

// The innermost running Lua line that is not clw's own. Returns its stack level.
int clw_find_site(lua_State *L, clw_site *site);
clw_short_text clw_site_text(const clw_site *site);

#endif
