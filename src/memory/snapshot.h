// Snapshots: the values that a buffer has now, for deferred results that will read them later.
#ifndef CLW_SNAPSHOT_H
#define CLW_SNAPSHOT_H

#include "memory/view.h"

typedef struct clw_snapshot {
  clw_counted counted;
  clw_block *block; // Where the values are; retained. NULL once that was released with no reader.
  clw_link readings;
  uint64_t serial;
} clw_snapshot;

// One pending result's need of one snapshot, which it retains.
typedef struct clw_reading {
  clw_link link;
  clw_snapshot *snapshot;
  clw_block *reader;
} clw_reading;

// Whether clw sees every change to the block coming, and nothing stands in the way of reading it.
bool clw_can_snapshot(const clw_block *block);

// The snapshot behind a value that private.snapshot made, or NULL for any other value.
clw_snapshot *clw_to_snapshot(lua_State *L, int index);

// For a kernel's argument: the part of a block that such a value stands for, borrowed. False for any other value.
bool clw_snapshot_part(lua_State *L, int index, clw_view *part);

// Before the block is written, mapped or handed out: its readers are computed, or get a copy.
void clw_preserve(lua_State *L, clw_block *block, clw_queue *queue);

// After the block's last view has gone.
void clw_orphan_snapshot(clw_block *block);

#endif
