// Blocks that are maps of files.
#ifndef CLW_MAPPED_FILE_H
#define CLW_MAPPED_FILE_H

#include <stdio.h>

#include "base/copy_threads.h"
#include "memory/block.h"

// Maps `size` bytes from `offset`, which the file must hold. Returns NULL for success, or else the reason.
const char *clw_map_file(lua_State *L, FILE *file, const char *path, size_t offset, size_t size, bool writable,
                         clw_block **block);

// Readies a block to have `size` bytes written in one go. Returns what to do to their pages, which is nothing unless
// they are many and it is a map of a file.
clw_paging clw_begin_bulk_write(clw_block *block, size_t size);

static inline bool clw_is_mapped_file(const clw_block *block) { return block->path != NULL; }

#endif
