// Blocks that are maps of files.
#ifndef CLW_MAPPED_FILE_H
#define CLW_MAPPED_FILE_H

#include <stdio.h>

#include "base/copy_threads.h"
#include "memory/block.h"

// Maps `size` bytes from `offset`, which the file must hold. Returns NULL for success, or else the reason.
const char *clw_map_file(lua_State *L, FILE *file, const char *path, size_t offset, size_t size, bool writable,
                         clw_block **block);

// Readies a block to have `size` bytes written in one go. Returns what takes their page faults, or NULL unless they
// are many, in a map of a file, and not prepared.
clw_piece_work clw_begin_bulk_write(clw_block *block, size_t offset, size_t size);

// Takes those faults now, and meanwhile those of the `upcoming` bytes after them.
void clw_prepare_to_write(clw_block *block, size_t offset, size_t size, size_t upcoming);

// Takes on other threads the faults of reading those bytes.
void clw_prepare_to_read(clw_block *block, size_t offset, size_t size);

// Drops pages of a map of a file from the process, now or on another thread.
void clw_evict_pages(clw_block *block, size_t offset, size_t size, bool now);

#endif
