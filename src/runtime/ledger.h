// The one gate that allocates device memory: limits, the budget, reclaiming, and the record of who holds what.
#ifndef CLW_LEDGER_H
#define CLW_LEDGER_H

#include "base/counted.h"
#include "base/opencl.h"
#include "base/text.h"

struct clw_context;

typedef struct clw_ledger {
  size_t budget, used, peak, collections_before;
  size_t spilled;
  size_t unasked_room; // What a context that spills may take before it asks again how much is free.
  size_t most_used;    // Like `peak`, which a script can reset.
  clw_link allocations;
} clw_ledger;

static inline size_t clw_budget_left(const clw_ledger *ledger) { return ledger->budget - ledger->used; }

// Part of whatever holds the memory. The holder's destroy function calls clw_allocation_end.
typedef struct clw_allocation {
  clw_link link;
  clw_counted *holder;         // A clw_resource.
  struct clw_context *context; // NULL until it is in the ledger.
  const char *kind;
  char *label;
  clw_site site;
  size_t size;
  bool budgeted;
  bool reused; // Its storage has served another.
} clw_allocation;

typedef struct clw_supply {
  const char *call;            // The OpenCL function behind `create`.
  bool (*reuse)(void *holder); // Optional: takes the memory from the pool.
  cl_int (*create)(void *holder);
  bool on_host; // Pinned memory, which no device limit or budget applies to.
  bool shares;  // It lies over host memory that exists already.
  // Optional: takes the storage of released memory that commands still use, which it has ceded.
  bool (*inherit)(void *holder);
} clw_supply;

// `label` may be NULL.
void clw_allocation_init(lua_State *L, clw_allocation *allocation, void *holder, const char *kind, const char *label);

void clw_allocate(lua_State *L, struct clw_context *context, clw_allocation *allocation, size_t size,
                  const clw_supply *supply);

// Counts memory against the budget before it has storage. False if there is no room, even after a collection.
bool clw_reserve(lua_State *L, struct clw_context *context, clw_allocation *allocation, size_t size);

// For a holder that has given its storage to another, and lives on without it.
void clw_allocation_cede(clw_allocation *allocation);
// The same, where the other has no entry yet.
void clw_allocation_pass(lua_State *L, clw_allocation *from, clw_allocation *to);
void clw_allocation_end(clw_allocation *allocation);

// Call before taking `size` bytes of any kind: collects and waits if too much dead memory has piled up.
void clw_relieve_pressure(lua_State *L, size_t size);

// Frees what it can, at a cost that rises with `step`, from 0. False when there is nothing more to try.
bool clw_reclaim(lua_State *L, int step);
// The same for device memory that a driver has refused, which spilling can free too. It advances `step`.
bool clw_reclaim_for(lua_State *L, struct clw_context *context, int *step);
// For host memory that is certain to be filled, unlike an array's: reclaims until there is room, or else raises.
void clw_need_host_room(lua_State *L, size_t size, const char *hint);

#endif
