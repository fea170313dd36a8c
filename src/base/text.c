#include "base/text.h"

#include <stdio.h>
#include <string.h>

clw_short_text clw_size_text(uint64_t bytes) {
  static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  while (unit + 1 < CLW_COUNT(units) && bytes >> (10 * (unit + 1))) unit++;
  double value = (double)bytes / (double)((uint64_t)1 << (10 * unit));
  unsigned hundredths = (unsigned)(value * 100 + 0.5);
  unsigned whole = hundredths / 100, fraction = hundredths % 100;
  clw_short_text result;
  if (fraction == 0) {
    snprintf(result.text, sizeof result.text, "%u %s", whole, units[unit]);
  } else if (fraction % 10 == 0) {
    snprintf(result.text, sizeof result.text, "%u.%u %s", whole, fraction / 10, units[unit]);
  } else {
    snprintf(result.text, sizeof result.text, "%u.%02u %s", whole, fraction, units[unit]);
  }
  return result;
}

clw_short_text clw_size_text_beside(uint64_t bytes, uint64_t other) {
  clw_short_text result = clw_size_text(bytes);
  if (bytes != other && strcmp(result.text, CLW_SIZE(other)) == 0)
    snprintf(result.text, sizeof result.text, "%llu bytes", (unsigned long long)bytes);
  return result;
}

const char *clw_vformat(lua_State *L, const char *format, va_list arguments) {
  char text[4096];
  vsnprintf(text, sizeof text, format, arguments);
  clw_need_stack(L, 8);
  return lua_pushstring(L, text);
}

const char *clw_format(lua_State *L, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *text = clw_vformat(L, format, arguments);
  va_end(arguments);
  return text;
}

const char *clw_push_lower(lua_State *L, const char *text) {
  luaL_Buffer buffer;
  clw_need_stack(L, 4);
  luaL_buffinit(L, &buffer);
  for (; *text; text++) luaL_addchar(&buffer, clw_lower(*text));
  luaL_pushresult(&buffer);
  return lua_tostring(L, -1);
}

// The level of the line found, or 0.
static int find_in_thread(lua_State *thread, const char *root, clw_site *site) {
  size_t root_length = strlen(root);
  lua_Debug frame;
  for (int level = 1; lua_getstack(thread, level, &frame); level++) {
    lua_getinfo(thread, "S", &frame);
    if (root_length && strncmp(frame.source, root, root_length) == 0) continue;
    lua_getinfo(thread, "l", &frame);
    if (frame.currentline <= 0) continue;
    memcpy(site->file, frame.short_src, sizeof site->file);
    site->line = frame.currentline;
    return level;
  }
  return 0;
}

int clw_find_site(lua_State *L, clw_site *site) {
  const clw_state *state = clw_state_of(L);
  int level = find_in_thread(L, state->library_root, site);
  if (level) return level;
  // A coroutine may run nothing but clw's own code.
  if (!find_in_thread(state->main_thread, state->library_root, site)) *site = (clw_site){"?", 0};
  return 1;
}

clw_short_text clw_site_text(const clw_site *site) {
  clw_short_text result = {"?"};
  if (site->line) snprintf(result.text, sizeof result.text, "%s:%d", site->file, site->line);
  return result;
}
