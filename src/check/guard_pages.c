// A region is one reservation: a guard, the buffer's pages, and a guard twice as long. The buffer ends as near to the
// second guard as its alignment allows. The region lasts until the driver destroys the buffer, so the pool, spilling
// and snapshots move it about like any other storage.
//
// The n-th region that exists gets a guard of 1/n of a fixed share, so that all of them together stay within a few such
// shares however many there are. No OpenCL function is called under the lock, which the driver's callbacks take.
#define _GNU_SOURCE // NOLINT: the C library's own switch
#include "check/guard_pages.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/os.h"
#include "base/os_memory.h"

// Any int or uint index of a float4 stays within these.
#define LONGEST_GUARD (32 * CLW_GIB)
#define ADDRESS_SHARE (2048 * CLW_GIB)
#define STRETCH (2 * CLW_MIB) // A huge page.

enum {
  SHARES_IN_LIMIT = 256, // Where the process has a limit on its address space.
  MAPS_PER_REGION = 8,   // It takes up to three, and the rest are left to others.
  MOST_OPEN = 32,
};

typedef struct span {
  char *begin, *end;
} span;

typedef struct region {
  clw_link link;
  span whole, pages;
  char *buffer;
} region;

// All under CLW_LOCK_GUARD_PAGES.
static clw_link regions = {&regions, &regions};
static size_t region_count, most_regions;
static span open_spans[MOST_OPEN];
static size_t next_open;

static size_t length(span part) { return (size_t)(part.end - part.begin); }

static bool holds(span part, uintptr_t address) {
  return address >= (uintptr_t)part.begin && address < (uintptr_t)part.end;
}

static void *map(void *at, size_t size, int access) {
  void *memory = mmap(at, size, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0), -1, 0);
  return memory == MAP_FAILED ? NULL : memory;
}

static void close_span(span *part) {
  if (part->begin) map(part->begin, length(*part), PROT_NONE);
  *part = (span){0};
}

static void close_all(void) {
  for (size_t i = 0; i < MOST_OPEN; i++) close_span(&open_spans[i]);
}

void clw_close_guards(void) {
  clw_os_lock(CLW_LOCK_GUARD_PAGES);
  close_all();
  clw_os_unlock(CLW_LOCK_GUARD_PAGES);
}

static const region *region_guarding(uintptr_t address) {
  CLW_EACH(link, &regions) {
    const region *self = CLW_ITEM(link, region, link);
    if (holds(self->whole, address)) return holds(self->pages, address) ? NULL : self;
  }
  return NULL;
}

uintptr_t clw_guarded_buffer_near(uintptr_t address) {
  clw_os_lock(CLW_LOCK_GUARD_PAGES);
  const region *self = region_guarding(address);
  uintptr_t buffer = self ? (uintptr_t)self->buffer : 0;
  clw_os_unlock(CLW_LOCK_GUARD_PAGES);
  return buffer;
}

static span part_around(span guard, uintptr_t address, size_t size) {
  size_t offset = address - (uintptr_t)guard.begin, before = address % size;
  return (span){guard.begin + offset - clw_min(before, offset),
                guard.begin + clw_min(offset + size - before, length(guard))};
}

static bool adjoins_open_span(span part) {
  for (size_t i = 0; i < MOST_OPEN; i++) {
    if (open_spans[i].end == part.begin || open_spans[i].begin == part.end) return true;
  }
  return false;
}

static bool open_in(const region *self, uintptr_t address, clw_opening opening) {
  span before = {self->whole.begin, self->pages.begin}, after = {self->pages.end, self->whole.end};
  span part = holds(before, address) ? before : after;
  if (opening != CLW_OPEN_GUARD_TO_READ)
    part = part_around(part, address, opening == CLW_OPEN_STRETCH ? STRETCH : clw_os_page_size());
  close_span(&open_spans[next_open]);
  bool writable = opening == CLW_OPEN_PAGE || opening == CLW_OPEN_STRETCH;
  if (!map(part.begin, length(part), writable ? PROT_READ | PROT_WRITE : PROT_READ)) return false;
  // A huge page would be cleared for nothing where writes are scattered.
  madvise(part.begin, length(part), !writable || adjoins_open_span(part) ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  open_spans[next_open] = part;
  next_open = (next_open + 1) % MOST_OPEN;
  return true;
}

bool clw_open_guard(uintptr_t address, clw_opening opening) {
  clw_os_lock(CLW_LOCK_GUARD_PAGES);
  const region *self = region_guarding(address);
  bool opened = self && open_in(self, address, opening);
  clw_os_unlock(CLW_LOCK_GUARD_PAGES);
  return opened;
}

// Gives back the address space of all guards but for a page of each.
static void shed_guards(void) {
  size_t page = clw_os_page_size();
  close_all();
  CLW_EACH(link, &regions) {
    region *self = CLW_ITEM(link, region, link);
    span kept = {self->pages.begin - page, self->pages.end + page};
    if (self->whole.begin < kept.begin) munmap(self->whole.begin, length((span){self->whole.begin, kept.begin}));
    if (kept.end < self->whole.end) munmap(kept.end, length((span){kept.end, self->whole.end}));
    self->whole = kept;
  }
}

static size_t next_guard_size(void) {
  size_t share = clw_min(ADDRESS_SHARE, clw_os_address_limit() / SHARES_IN_LIMIT);
  return clw_round_up(clw_min(LONGEST_GUARD, share / (region_count + 1) + 1), clw_os_page_size());
}

static bool reserve(region *self, size_t size, size_t guard) {
  char *begin = map(NULL, size + 3 * guard, PROT_NONE);
  if (!begin) return false;
  self->whole = (span){begin, begin + size + 3 * guard};
  self->pages = (span){begin + guard, begin + guard + size};
  return true;
}

static bool add_region(region *self, size_t size, size_t alignment) {
  if (!most_regions) most_regions = clw_os_most_maps() / MAPS_PER_REGION;
  if (region_count >= most_regions) return false;
  size_t page = clw_os_page_size(), pages = clw_round_up(size, page);
  if (!reserve(self, pages, next_guard_size())) {
    shed_guards();
    if (!reserve(self, pages, page)) return false;
  }
  if (mprotect(self->pages.begin, pages, PROT_READ | PROT_WRITE) != 0) {
    munmap(self->whole.begin, length(self->whole));
    return false;
  }
  if (pages >= 2 * STRETCH) madvise(self->pages.begin, pages, MADV_HUGEPAGE);
  self->buffer = self->pages.end - clw_round_up(size, clw_min(alignment, page));
  clw_list_append(&regions, &self->link);
  region_count++;
  return true;
}

static region *new_region(const clw_context *context, size_t size) {
  size_t alignment = 1;
  for (size_t i = 0; i < context->device_count; i++)
    alignment = clw_max(alignment, context->devices[i]->base_alignment);
  region *self = malloc(sizeof *self);
  clw_os_lock(CLW_LOCK_GUARD_PAGES);
  bool added = self && add_region(self, size, alignment);
  clw_os_unlock(CLW_LOCK_GUARD_PAGES);
  if (added) return self;
  free(self);
  return NULL;
}

static void CL_CALLBACK free_region(cl_mem memory, void *data) {
  (void)memory;
  region *self = data;
  clw_os_lock(CLW_LOCK_GUARD_PAGES);
  close_all();
  clw_list_remove(&self->link);
  region_count--;
  clw_os_unlock(CLW_LOCK_GUARD_PAGES);
  munmap(self->whole.begin, length(self->whole));
  free(self);
}

static cl_mem create_unguarded(const clw_context *context, cl_mem_flags flags, size_t size, cl_int *status) {
  cl_mem memory = clCreateBuffer(context->handle, flags, size, NULL, status);
  if (*status == CL_SUCCESS || clw_os_address_limit() == CLW_UNKNOWN_SIZE) return memory;
  clw_os_lock(CLW_LOCK_GUARD_PAGES);
  shed_guards();
  clw_os_unlock(CLW_LOCK_GUARD_PAGES);
  return clCreateBuffer(context->handle, flags, size, NULL, status);
}

cl_mem clw_create_guarded_buffer(const clw_context *context, cl_mem_flags flags, size_t size, cl_int *status) {
  region *self = new_region(context, size);
  if (!self) return create_unguarded(context, flags, size, status);
  flags = (flags & ~(cl_mem_flags)CL_MEM_ALLOC_HOST_PTR) | CL_MEM_USE_HOST_PTR;
  cl_mem memory = clCreateBuffer(context->handle, flags, size, self->buffer, status);
  if (*status == CL_SUCCESS) {
    *status = clSetMemObjectDestructorCallback(memory, free_region, self);
    if (*status == CL_SUCCESS) return memory;
    clReleaseMemObject(memory);
  }
  free_region(NULL, self);
  return NULL;
}
