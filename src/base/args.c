#include "base/args.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/object.h"
#include "base/spelling.h"

const char *clw_describe(lua_State *L, int index) {
  index = lua_absindex(L, index);
  clw_need_stack(L, 8);
  const clw_object *object = clw_to_object(L, index, NULL);
  if (object) {
    bool live = clw_is_live(object);
    if (live && object->class->describe) return object->class->describe(L, object);
    return clw_format(L, "%s %s", live ? clw_article(object->class->name) : "a released", object->class->name);
  }
  switch (lua_type(L, index)) {
    case LUA_TNONE: return lua_pushliteral(L, "nothing");
    case LUA_TNIL: return lua_pushliteral(L, "nil");
    case LUA_TBOOLEAN: return lua_pushstring(L, lua_toboolean(L, index) ? "true" : "false");
    case LUA_TNUMBER: lua_pushvalue(L, index); return lua_tostring(L, -1);
    case LUA_TSTRING:
      return clw_format(L, "the string '%.40s%s'", lua_tostring(L, index), lua_rawlen(L, index) > 40 ? "..." : "");
    default: return clw_format(L, "a %s", luaL_typename(L, index));
  }
}

static _Noreturn void raise_expected(lua_State *L, int index, const char *code, const char *what,
                                     const char *expected) {
  const char *got = clw_describe(L, index);
  clw_fail(L, code, clw_format(L, "pass %s", expected), "%s: %s must be %s, got %s", clw_state_of(L)->call, what,
           expected, got);
}

void clw_raise_expected(lua_State *L, int index, const char *what, const char *expected) {
  raise_expected(L, index, CLW_INVALID_ARGUMENT, what, expected);
}

lua_Integer clw_check_integer(lua_State *L, int index, const char *what) {
  lua_Integer value = 0;
  if (!clw_to_integer(L, index, &value)) clw_raise_expected(L, index, what, "a whole number");
  return value;
}

size_t clw_check_count(lua_State *L, int index, const char *what, const char *code) {
  lua_Integer value = 0;
  if (clw_to_integer(L, index, &value) && value >= 0) return (size_t)value;
  raise_expected(L, index, lua_type(L, index) == LUA_TNUMBER ? code : CLW_INVALID_ARGUMENT, what,
                 "a whole number from 0 to 2^63 - 1");
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static uint64_t unit_size(const char *unit) {
  static const char prefixes[] = "kmgtp";
  if (strcmp(unit, "") == 0 || strcmp(unit, "b") == 0) return 1;
  const char *prefix = strchr(prefixes, unit[0]);
  const char *suffix = unit + 1;
  bool binary = strcmp(suffix, "") == 0 || strcmp(suffix, "i") == 0 || strcmp(suffix, "ib") == 0;
  uint64_t base = binary ? 1024 : strcmp(suffix, "b") == 0 ? 1000 : 0;
  uint64_t size = prefix ? base : 0;
  for (; prefix && prefix > prefixes; prefix--) size *= base;
  return size;
}

// By hand, because strtod follows the locale and loses the low bits of large sizes. `text` is in lower case.
static bool parse_size(const char *text, uint64_t *size) {
  uint64_t whole = 0, fraction = 0, scale = 1;
  text += strspn(text, " \t");
  if (!is_digit(text[0]) && !(text[0] == '.' && is_digit(text[1]))) return false;
  for (; is_digit(*text); text++) {
    if (__builtin_mul_overflow(whole, 10, &whole) || __builtin_add_overflow(whole, *text - '0', &whole)) return false;
  }
  if (*text == '.') {
    for (text++; is_digit(*text); text++) {
      if (scale >= 1000000000000) continue;
      fraction = fraction * 10 + (uint64_t)(*text - '0');
      scale *= 10;
    }
  }
  char unit[4] = "";
  text += strspn(text, " \t");
  size_t length = strcspn(text, " \t\r\n");
  if (length >= sizeof unit || text[length + strspn(text + length, " \t\r\n")] != '\0') return false;
  memcpy(unit, text, length);
  uint64_t bytes = unit_size(unit);
  if (bytes == 0 || (bytes == 1 && fraction != 0)) return false;
  uint64_t part = (uint64_t)((long double)fraction * (long double)bytes / (long double)scale);
  return !__builtin_mul_overflow(whole, bytes, size) && !__builtin_add_overflow(*size, part, size) &&
         *size <= LUA_MAXINTEGER;
}

size_t clw_check_size(lua_State *L, int index, const char *what) {
  lua_Integer number = 0;
  uint64_t size = 0;
  if (clw_to_integer(L, index, &number) && number >= 0) return (size_t)number;
  if (lua_type(L, index) == LUA_TSTRING) {
    bool valid = parse_size(clw_push_lower(L, clw_check_string(L, index, what)), &size);
    lua_pop(L, 1);
    if (valid) return size;
  }
  clw_raise_expected(L, index, what, "a whole number of bytes or a size such as \"256MiB\" or \"1.5 GB\"");
}

size_t clw_check_share(lua_State *L, int index, size_t whole, const char *what) {
  const char *text = lua_type(L, index) == LUA_TSTRING ? lua_tostring(L, index) : "", *sign = strchr(text, '%');
  if (!sign) return clw_check_size(L, index, what);
  // As a size in kB, it is a count of thousandths of a percent.
  uint64_t share = 0;
  bool valid = parse_size(clw_format(L, "%.*skb", (int)(sign - text), text), &share) && share <= 100000;
  lua_pop(L, 1);
  if (!valid || sign[1 + strspn(sign + 1, " \t\r\n")])
    clw_raise_expected(L, index, what, "a size, or a share up to \"100%\"");
  return whole / 100000 * share + whole % 100000 * share / 100000;
}

const char *clw_check_string(lua_State *L, int index, const char *what) {
  if (lua_type(L, index) != LUA_TSTRING) clw_raise_expected(L, index, what, "a string");
  size_t length = 0;
  const char *text = lua_tolstring(L, index, &length);
  if (strlen(text) != length) clw_raise_expected(L, index, what, "a string without a zero byte");
  return text;
}

static int find_name(const char *word, const char *const *names) {
  for (int i = 0; names[i]; i++) {
    if (strcmp(names[i], word) == 0) return i;
  }
  return -1;
}

static const char *push_names(lua_State *L, const char *const *names) {
  luaL_Buffer all;
  clw_need_stack(L, 8);
  luaL_buffinit(L, &all);
  for (size_t i = 0; names[i]; i++) {
    if (i) luaL_addstring(&all, ", ");
    luaL_addstring(&all, names[i]);
  }
  luaL_pushresult(&all);
  return lua_tostring(L, -1);
}

static _Noreturn void raise_unknown(lua_State *L, const char *kind, const char *word, const char *const *names) {
  clw_nearest nearest = {.word = word};
  for (size_t i = 0; names[i]; i++) clw_nearest_offer(&nearest, names[i]);
  const char *call = clw_state_of(L)->call;
  const char *list = push_names(L, names), *hint = names[0] ? clw_format(L, "use one of: %s", list) : "leave it out";
  if (nearest.name) hint = clw_format(L, "use '%s', or another of: %s", nearest.name, list);
  clw_fail(L, CLW_INVALID_ARGUMENT, hint, "%s: unknown %s '%.60s'%s", call, kind, word, clw_did_you_mean(L, &nearest));
}

int clw_check_choice(lua_State *L, int index, const char *what, const char *const *names) {
  const char *word = clw_check_string(L, index, what);
  int position = find_name(word, names);
  if (position < 0) raise_unknown(L, what, word, names);
  return position;
}

double clw_check_seconds(lua_State *L, int index, double fallback) {
  if (lua_isnoneornil(L, index)) return fallback;
  double seconds = lua_type(L, index) == LUA_TNUMBER ? lua_tonumber(L, index) : -1;
  if (isnan(seconds) || seconds < 0) clw_raise_expected(L, index, "the timeout", "a number of seconds from 0 up");
  return seconds;
}

// Lua 5.4 gives {1, nil, 3} the length 3, and so its reader meets the nil. Lua 5.5 gives it 1, which would lose the
// rest.
static void check_nothing_follows(lua_State *L, int index, size_t length, const char *what) {
  int top = lua_gettop(L);
  clw_need_stack(L, 3);
  bool is_own_length = luaL_getmetafield(L, index, "__len") == LUA_TNIL;
  if (length) lua_pushinteger(L, (lua_Integer)length);
  else lua_pushnil(L);
  if (is_own_length && lua_next(L, index) && lua_isinteger(L, -2) && lua_tointeger(L, -2) > (lua_Integer)length) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "pass a list with no nil in it", "%s: item %zu of %s is nil, but more follow",
             clw_state_of(L)->call, length + 1, what);
  }
  lua_settop(L, top);
}

size_t clw_list_length(lua_State *L, int index, const char *what) {
  if (!lua_istable(L, index)) clw_raise_expected(L, index, what, "a list");
  lua_len(L, index);
  size_t length = clw_check_count(L, -1, "a table's length", CLW_INVALID_SIZE);
  lua_pop(L, 1);
  if (LUA_VERSION_NUM >= 505) check_nothing_follows(L, lua_absindex(L, index), length, what);
  return length;
}

size_t clw_check_list(lua_State *L, int index, const char *what) {
  index = lua_absindex(L, index);
  size_t length = clw_list_length(L, index, what);
  if (lua_getmetatable(L, index)) {
    lua_pop(L, 1);
    return length;
  }
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    lua_Integer key = 0;
    if (clw_to_integer(L, -2, &key) && key >= 1 && (size_t)key <= length) continue;
    clw_fail(L, CLW_INVALID_ARGUMENT, "pass a list with no names and no nil in it",
             "%s: %s must be a list, but has a key that is %s", clw_state_of(L)->call, what, clw_describe(L, -2));
  }
  return length;
}

void clw_check_options(lua_State *L, int index, const char *const *names) {
  if (lua_isnoneornil(L, index)) return;
  if (!lua_istable(L, index)) {
    const char *got = clw_describe(L, index), *hint = "leave it out";
    if (names[0]) hint = clw_format(L, "pass a table {name = value}, with names among: %s", push_names(L, names));
    clw_fail(L, CLW_INVALID_ARGUMENT, hint, "%s: the options must be a table, got %s", clw_state_of(L)->call, got);
  }
  index = lua_absindex(L, index);
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    if (lua_type(L, -2) != LUA_TSTRING) clw_raise_expected(L, -2, "each key of the options", "an option's name");
    clw_check_choice(L, -2, "option", names);
  }
}

bool clw_push_option(lua_State *L, int index, const char *name) {
  if (!lua_istable(L, index)) return false;
  clw_need_stack(L, 8);
  if (lua_getfield(L, index, name) != LUA_TNIL) return true;
  lua_pop(L, 1);
  return false;
}

static clw_short_text option_text(const char *name) {
  clw_short_text what;
  snprintf(what.text, sizeof what.text, "option '%s'", name);
  return what;
}

bool clw_option_flag(lua_State *L, int index, const char *name, bool fallback) {
  if (!clw_push_option(L, index, name)) return fallback;
  if (!lua_isboolean(L, -1)) clw_raise_expected(L, -1, option_text(name).text, "true or false");
  bool flag = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return flag;
}

int clw_option_choice(lua_State *L, int index, const char *name, const char *const *names, int fallback) {
  if (!clw_push_option(L, index, name)) return fallback;
  int choice = clw_check_choice(L, -1, name, names);
  lua_pop(L, 1);
  return choice;
}

size_t clw_option_count(lua_State *L, int index, const char *name, size_t fallback) {
  if (!clw_push_option(L, index, name)) return fallback;
  size_t count = clw_check_count(L, -1, option_text(name).text, CLW_INVALID_ARGUMENT);
  lua_pop(L, 1);
  return count;
}

const char *clw_option_string(lua_State *L, int index, const char *name) {
  if (!clw_push_option(L, index, name)) return NULL;
  return clw_check_string(L, -1, lua_type(L, -1) == LUA_TSTRING ? name : option_text(name).text);
}

const char *clw_push_trimmed(lua_State *L, const char *text, size_t length) {
  static const char spaces[] = " \t\r\n";
  for (; length && strchr(spaces, *text); length--) text++;
  while (length && strchr(spaces, text[length - 1])) length--;
  clw_need_stack(L, 8);
  return lua_pushlstring(L, text, length);
}

const char *clw_environment(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

bool clw_environment_flag(lua_State *L, const char *name) {
  static const char *const off[] = {"", "0", "false", "off", "no", NULL};
  const char *value = clw_environment(name);
  if (!value) return false;
  bool on = find_name(clw_push_lower(L, clw_push_trimmed(L, value, strlen(value))), off) < 0;
  lua_pop(L, 2);
  return on;
}
