// A watch learns of the next write to a range of memory, and remembers which call of the script made it.
#ifndef CLW_WATCH_H
#define CLW_WATCH_H

#include "base/text.h"
#include "runtime/resource.h"

typedef struct clw_write_watch {
  clw_link link;     // In its root's watches, until it is written or either of them ends.
  size_t begin, end; // In the root.
  bool written;
  char call[48];
  clw_site site;
} clw_write_watch;

// The caller removes `link` before it frees the watch.
void clw_start_watch(clw_write_watch *watch, const clw_access *access);

void clw_alert_watches(lua_State *L, const clw_access *access, const char *call);

// Every write through clw ends up here.
static inline void clw_note_write(lua_State *L, const clw_access *access) {
  clw_resource *root = access->resource->root;
  root->version++;
  if (!clw_list_empty(&root->watches)) clw_alert_watches(L, access, root->counted.state->call);
}

#endif
