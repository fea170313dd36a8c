// Blocks that are maps of files.
#ifndef CLW_MAPPED_FILE_H
#define CLW_MAPPED_FILE_H

#include <stdio.h>

#include "memory/block.h"

// Maps `size` bytes from `offset`, which the file must hold. Returns NULL for success, or else the reason.
const char *clw_map_file(lua_State *L, FILE *file, const char *path, size_t offset, size_t size, bool writable,
                         clw_block **block);

// Readies a block for a host copy of `size` bytes into it. Returns CLW_COPY_TO_FILE if that copy should know, or 0.
unsigned clw_prepare_file_copy(const clw_block *to, size_t size);

static inline bool clw_is_mapped_file(const clw_block *block) { return block->path != NULL; }

#endif
