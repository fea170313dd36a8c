// os_file.h's reads, writes and paging, with large ones shared among the copy threads.
#ifndef CLW_BULK_FILE_H
#define CLW_BULK_FILE_H

#include <stdio.h>

#include "base/copy_threads.h"

// These return NULL for success, or else the reason. The file must already be long enough for a write.
const char *clw_read_in_bulk(clw_state *state, FILE *file, uint64_t offset, void *data, size_t size);
const char *clw_write_in_bulk(clw_state *state, FILE *file, uint64_t offset, const void *data, size_t size);

void clw_prefault_in_bulk(clw_state *state, void *data, size_t size, clw_prefault prefault);
void clw_evict_in_bulk(clw_state *state, void *data, size_t size);

#endif
