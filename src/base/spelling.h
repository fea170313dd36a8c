// Finding the name that a script meant.
#ifndef CLW_SPELLING_H
#define CLW_SPELLING_H

#include "base/state.h"

// The closest to `word` of the names offered so far. `name` stays NULL while none is close.
typedef struct clw_nearest {
  const char *word, *name;
  size_t distance;
} clw_nearest;

void clw_nearest_offer(clw_nearest *nearest, const char *name);
// Offers the string keys of a table, which must outlive the result.
void clw_nearest_offer_keys(lua_State *L, clw_nearest *nearest, int table);
// Pushes " (did you mean 'name'?)", or an empty string.
const char *clw_did_you_mean(lua_State *L, const clw_nearest *nearest);
// Pushes how to write one of NumPy's functions that clw lacks. For another word it gives NULL, and pushes nothing.
const char *clw_recipe_hint(lua_State *L, const char *word);

#endif
