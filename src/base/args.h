// Checked reading of arguments and options. `what` names the value in a message: "the range", "option 'align'".
#ifndef CLW_ARGS_H
#define CLW_ARGS_H

#include "base/error.h"

// Pushes and returns "2.5", "the string 'x'", "a table", "a released kernel". Runs no metamethod.
const char *clw_describe(lua_State *L, int index);

// Raises clw-invalid-argument: "WHAT must be EXPECTED, got ...".
_Noreturn void clw_raise_expected(lua_State *L, int index, const char *what, const char *expected);

// True for an integer or a float with an integer value; never for a string.
static inline bool clw_to_integer(lua_State *L, int index, lua_Integer *value) {
  int exact = 0;
  if (lua_type(L, index) == LUA_TNUMBER) *value = lua_tointegerx(L, index, &exact);
  return exact != 0;
}

lua_Integer clw_check_integer(lua_State *L, int index, const char *what);

// A whole number from 0 up; a number that is not raises `code`.
size_t clw_check_count(lua_State *L, int index, const char *what, const char *code);

// A number of bytes, or a string such as "256MiB".
size_t clw_check_size(lua_State *L, int index, const char *what);

// The same, or a share of `whole` such as "70%".
size_t clw_check_share(lua_State *L, int index, size_t whole, const char *what);

// A string with no zero byte in it.
const char *clw_check_string(lua_State *L, int index, const char *what);

// The position of the string among `names`, which end with NULL.
int clw_check_choice(lua_State *L, int index, const char *what, const char *const *names);

// Seconds to wait: `fallback` for nil.
double clw_check_seconds(lua_State *L, int index, double fallback);

// The length of a list, by __len if it has one.
size_t clw_list_length(lua_State *L, int index, const char *what);

// The same, but a key outside the list raises: it would be ignored in silence.
size_t clw_check_list(lua_State *L, int index, const char *what);

// The value must be nil, absent, or a table with no key outside `names`.
void clw_check_options(lua_State *L, int index, const char *const *names);

// Pushes the option and returns true, or pushes nothing if it is nil or there are no options. `index` is absolute.
bool clw_push_option(lua_State *L, int index, const char *name);

bool clw_option_flag(lua_State *L, int index, const char *name, bool fallback);
int clw_option_choice(lua_State *L, int index, const char *name, const char *const *names, int fallback);
size_t clw_option_count(lua_State *L, int index, const char *name, size_t fallback);
// Leaves the string on the stack; NULL if absent.
const char *clw_option_string(lua_State *L, int index, const char *name);

// Pushes the text without the white space around it.
const char *clw_push_trimmed(lua_State *L, const char *text, size_t length);

// An environment variable, or NULL if it is unset or empty.
const char *clw_environment(const char *name);
// False if the variable is unset, empty, or 0, false, off or no in any case. Any other value is true.
bool clw_environment_flag(lua_State *L, const char *name);

#endif
