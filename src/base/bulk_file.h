// os_file.h's reads, writes and paging, with large ones shared among the copy threads.
#ifndef CLW_BULK_FILE_H
#define CLW_BULK_FILE_H

#include <stdio.h>

#include "base/copy_threads.h"

// These return NULL for success, or else the reason.
const char *clw_read_in_bulk(clw_state *state, FILE *file, uint64_t offset, void *data, size_t size);

// Takes the room for a file of `size` bytes that has just been grown.
const char *clw_reserve_in_bulk(clw_state *state, FILE *file, size_t size);

// The file must be long enough already.
const char *clw_write_in_bulk(clw_state *state, FILE *file, uint64_t offset, const void *data, size_t size);

// Work on a map, and the job of doing that to `size` bytes of it.
void clw_prefault_reads(void *pages, size_t offset, size_t size);
void clw_prefault_writes(void *pages, size_t offset, size_t size);
void clw_evict(void *pages, size_t offset, size_t size);
clw_bulk_job clw_paging_job(clw_piece_work run, void *pages, size_t size);

#endif
