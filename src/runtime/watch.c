#include "runtime/watch.h"

#include <stdio.h>

void clw_start_watch(clw_write_watch *watch, const clw_access *access) {
  size_t offset = access->resource->root_offset;
  *watch = (clw_write_watch){.begin = offset + access->begin, .end = offset + access->end};
  clw_list_append(&access->resource->root->watches, &watch->link);
}

void clw_alert_watches(lua_State *L, const clw_access *access, const char *call) {
  size_t begin = access->resource->root_offset + access->begin, end = access->resource->root_offset + access->end;
  CLW_EACH(link, &access->resource->root->watches) {
    clw_write_watch *watch = CLW_ITEM(link, clw_write_watch, link);
    if (begin == end || begin >= watch->end || end <= watch->begin) continue;
    clw_list_remove(link);
    watch->written = true;
    (void)snprintf(watch->call, sizeof watch->call, "%s", call ? call : "a write");
    clw_find_site(L, &watch->site);
  }
}
