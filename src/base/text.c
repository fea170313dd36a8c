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

// Not tolower, which follows the locale.
static char lower(char c) { return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c); }

const char *clw_push_lower(lua_State *L, const char *text) {
  luaL_Buffer buffer;
  clw_need_stack(L, 4);
  luaL_buffinit(L, &buffer);
  for (; *text; text++) luaL_addchar(&buffer, lower(*text));
  luaL_pushresult(&buffer);
  return lua_tostring(L, -1);
}

enum { LONGEST_WORD = 64 };

// Edits, with a swap of neighbours as one.
static size_t edit_distance(const char *a, const char *b) {
  size_t rows = clw_min(strlen(a), LONGEST_WORD), columns = clw_min(strlen(b), LONGEST_WORD);
  size_t cost[3][LONGEST_WORD + 1] = {{0}};
  for (size_t j = 0; j <= columns; j++) cost[0][j] = j;
  for (size_t i = 1; i <= rows; i++) {
    size_t *row = cost[i % 3];
    const size_t *above = cost[(i + 2) % 3], *two_above = cost[(i + 1) % 3];
    row[0] = i;
    for (size_t j = 1; j <= columns; j++) {
      row[j] = clw_min(clw_min(above[j], row[j - 1]) + 1, above[j - 1] + (lower(a[i - 1]) != lower(b[j - 1])));
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = clw_min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return cost[rows % 3][columns];
}

void clw_nearest_offer(clw_nearest *nearest, const char *name) {
  size_t distance = edit_distance(nearest->word, name) * LONGEST_WORD;
  // Part of a name ranks just behind a name with two slips, so "max_alloc" or "local_mem" finds its field.
  if (strlen(nearest->word) >= 4 && strstr(name, nearest->word)) {
    distance = clw_min(distance, (size_t)2 * LONGEST_WORD + strlen(name));
  }
  bool tie = nearest->name && distance == nearest->distance && strcmp(name, nearest->name) < 0;
  if (!nearest->name || distance < nearest->distance || tie) {
    nearest->name = name;
    nearest->distance = distance;
  }
}

void clw_nearest_offer_keys(lua_State *L, clw_nearest *nearest, int table) {
  table = lua_absindex(L, table);
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    if (lua_type(L, -2) == LUA_TSTRING) clw_nearest_offer(nearest, lua_tostring(L, -2));
  }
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
