// Files as memory: maps, and the byte work behind clw.load and clw.save. The formats are in lua/clw/internal/files.
#include <string.h>

#include "base/args.h"
#include "base/bulk_file.h"
#include "base/copy_threads.h"
#include "base/module.h"
#include "base/os_file.h"
#include "memory/mapped_file.h"
#include "memory/view.h"

static int push_failure(lua_State *L, const char *reason) {
  lua_pushnil(L);
  lua_pushstring(L, reason);
  return 2;
}

static int push_outcome(lua_State *L, const char *reason) {
  if (reason) return push_failure(L, reason);
  lua_pushboolean(L, true);
  return 1;
}

static FILE *check_file(lua_State *L, int index) {
  const luaL_Stream *stream = luaL_testudata(L, index, LUA_FILEHANDLE);
  if (!stream || !stream->closef) clw_raise_expected(L, index, "the file", "an open file");
  return stream->f;
}

static size_t check_offset(lua_State *L, int index) {
  return clw_check_count(L, index, "the offset", CLW_INVALID_ARGUMENT);
}

static void check_storable(lua_State *L, const clw_dtype *dtype) {
  if (!dtype->has_pointers) return;
  clw_fail(L, CLW_UNSUPPORTED, "store indices instead: an address means nothing in a file",
           "a file cannot hold %s, which has pointers", dtype->name);
}

static unsigned char *host_bytes(lua_State *L, int index, unsigned mode, const clw_view **view) {
  *view = clw_check_view(L, index, "the array");
  check_storable(L, (*view)->dtype);
  if (!(*view)->block->host) clw_raise_expected(L, index, "the array", "host memory");
  if (mode & CLW_WRITES) clw_check_writable(L, *view);
  return clw_host_access(L, (*view)->block, (*view)->offset, clw_view_size(*view), mode);
}

static int private_file_info(lua_State *L) {
  clw_file_info info;
  const char *reason = clw_os_file_info(luaL_checkstring(L, 1), &info);
  if (reason) return push_failure(L, reason);
  lua_pushstring(L, info.kind);
  lua_pushinteger(L, (lua_Integer)info.size);
  lua_pushstring(L, info.real_path);
  return 3;
}

static int private_follow_links(lua_State *L) {
  char target[CLW_PATH_SIZE];
  const char *path = luaL_checkstring(L, 1);
  clw_os_follow_links(path, target);
  lua_pushstring(L, strlen(path) < sizeof target ? target : path);
  return 1;
}

static int private_check_host_room(lua_State *L) {
  size_t size = clw_check_count(L, 1, "the size", CLW_INVALID_SIZE);
  clw_need_host_room(L, size, luaL_checkstring(L, 2));
  return 0;
}

static void need_room_in_file(lua_State *L, FILE *file, size_t size) {
  if (!clw_os_is_in_memory(file)) return;
  clw_need_host_room(L, size, "a file on tmpfs takes memory: use a folder on a disk, also for TMPDIR");
}

static int private_check_file_room(lua_State *L) {
  need_room_in_file(L, check_file(L, 1), clw_check_count(L, 2, "the size", CLW_INVALID_SIZE));
  return 0;
}

static int close_stream(lua_State *L) {
  const luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
  return luaL_fileresult(L, fclose(stream->f) == 0, NULL);
}

// The results go straight into the holder, which cleans up: Ctrl-C during a long reservation discards return values.
static int private_create_replacement(lua_State *L) {
  enum { TARGET = 1, HEADER, SIZE, HOLDER };
  size_t header_size = 0;
  const char *target = clw_check_string(L, TARGET, "the path"), *header = luaL_checklstring(L, HEADER, &header_size);
  size_t size = clw_check_count(L, SIZE, "the size", CLW_INVALID_SIZE);
  luaL_checktype(L, HOLDER, LUA_TTABLE);
  luaL_Stream *stream = lua_newuserdatauv(L, sizeof *stream, 0);
  *stream = (luaL_Stream){0};
  luaL_setmetatable(L, LUA_FILEHANDLE);
  lua_setfield(L, HOLDER, "file");

  char path[CLW_PATH_SIZE];
  const char *reason = clw_os_create_beside(target, path, &stream->f);
  if (reason) return push_failure(L, reason);
  stream->closef = close_stream;
  lua_pushstring(L, path);
  lua_setfield(L, HOLDER, "temporary");
  reason = clw_os_grow(stream->f, size);
  if (!reason) need_room_in_file(L, stream->f, size);
  if (!reason) reason = clw_reserve_in_bulk(clw_state_of(L), stream->f, size);
  return push_outcome(L, reason ? reason : clw_os_write_at(stream->f, 0, header, header_size));
}

static int private_read_file(lua_State *L) {
  const clw_view *view = NULL;
  unsigned char *bytes = host_bytes(L, 3, CLW_WRITES, &view);
  size_t size = clw_view_size(view);
  return push_outcome(L, clw_read_in_bulk(clw_state_of(L), check_file(L, 1), check_offset(L, 2), bytes, size));
}

static int private_write_file(lua_State *L) {
  const clw_view *view = NULL;
  const unsigned char *bytes = host_bytes(L, 3, CLW_READS, &view);
  size_t size = clw_view_size(view);
  return push_outcome(L, clw_write_in_bulk(clw_state_of(L), check_file(L, 1), check_offset(L, 2), bytes, size));
}

static int private_sync_file(lua_State *L) { return push_outcome(L, clw_os_sync(check_file(L, 1))); }

static int private_hold_size_signal(lua_State *L) {
  lua_pushboolean(L, clw_os_hold_size_signal(lua_toboolean(L, 1)));
  return 1;
}

// The caller has made sure that the file holds the array.
static int private_map_file(lua_State *L) {
  enum { STREAM = 1, PATH, WRITABLE, OFFSET, DTYPE, SHAPE };
  const char *path = clw_check_string(L, PATH, "the path");
  bool writable = lua_toboolean(L, WRITABLE);
  const clw_dtype *dtype = clw_check_dtype(L, DTYPE);
  check_storable(L, dtype);
  clw_shape shape = clw_check_shape(L, SHAPE);
  size_t offset = check_offset(L, OFFSET), size = clw_shape_size(L, &shape, dtype);
  clw_block *block = NULL;
  const char *reason = clw_map_file(L, check_file(L, STREAM), path, offset, size, writable, &block);
  if (reason) return push_failure(L, reason);
  clw_push_memory(L, block, dtype, &shape)->readonly = !writable;
  return 1;
}

// Needs no waiting: a command that is using the pages gets them back from the file.
static int memory_evict(lua_State *L) {
  const clw_view *view = clw_peek_view(L, 1, NULL);
  clw_evict_pages(view->block, view->offset, clw_view_size(view), true);
  return 0;
}

static int private_evict_soon(lua_State *L) {
  const clw_view *view = clw_check_view(L, 1, NULL);
  clw_evict_pages(view->block, view->offset, clw_view_size(view), false);
  return 0;
}

static int private_prepare_to_read(lua_State *L) {
  const clw_view *view = clw_check_view(L, 1, NULL);
  clw_prepare_to_read(view->block, view->offset, clw_view_size(view));
  return 0;
}

static int private_prepare_to_write(lua_State *L) {
  const clw_view *view = clw_check_view(L, 1, NULL);
  size_t size = clw_view_size(view), after = view->block->size - view->offset - size;
  clw_prepare_to_write(view->block, view->offset, size, clw_min(check_offset(L, 2), after));
  return 0;
}

// Inlined with a constant `unit`, this becomes the processor's own instruction.
static inline void reverse_each(unsigned char *bytes, size_t size, size_t unit) {
  for (unsigned char *number = bytes; number < bytes + size; number += unit) {
    unsigned char reversed[sizeof(uint64_t)];
    for (size_t i = 0; i < unit; i++) reversed[i] = number[unit - 1 - i];
    memcpy(number, reversed, unit);
  }
}

typedef struct swap {
  unsigned char *bytes;
  size_t unit;
} swap;

static void swap_piece(void *data, size_t offset, size_t size) {
  const swap *job = data;
  if (job->unit == 2) reverse_each(job->bytes + offset, size, 2);
  if (job->unit == 4) reverse_each(job->bytes + offset, size, 4);
  if (job->unit == 8) reverse_each(job->bytes + offset, size, 8);
}

static int private_swap_bytes(lua_State *L) {
  const clw_view *view = NULL;
  unsigned char *bytes = host_bytes(L, 1, CLW_READS | CLW_WRITES, &view);
  size_t size = clw_view_size(view), unit = clw_check_count(L, 2, "the unit", CLW_INVALID_ARGUMENT);
  luaL_argcheck(L, (unit == 2 || unit == 4 || unit == 8) && size % unit == 0, 2, "not the size of a number");
  clw_bulk_job job = {.run = swap_piece, .data = &(swap){bytes, unit}, .stop = size, .piece = CLW_MIB / 2};
  clw_run_in_bulk(clw_state_of(L), job);
  return 0;
}

// Walks the piece with the first index varying fastest, and keeps the offset of each element in row-major order.
static int private_place_fortran(lua_State *L) {
  const clw_view *array = NULL, *piece = NULL;
  unsigned char *to = host_bytes(L, 1, CLW_WRITES, &array);
  const unsigned char *from = host_bytes(L, 2, CLW_READS, &piece);
  size_t before = check_offset(L, 3), element_size = array->dtype->size;
  luaL_argcheck(L, piece->dtype == array->dtype && before < array->count && piece->count <= array->count - before, 2,
                "not a piece of the array");

  const clw_shape *shape = &array->shape;
  size_t indices[CLW_MOST_DIMENSIONS], strides[CLW_MOST_DIMENSIONS], stride = clw_view_size(array), offset = 0;
  for (size_t axis = 0; axis < shape->rank; axis++) {
    strides[axis] = stride /= shape->extents[axis];
    indices[axis] = before % shape->extents[axis];
    before /= shape->extents[axis];
    offset += indices[axis] * stride;
  }
  for (size_t i = 0; i < piece->count; i++) {
    memcpy(to + offset, from + i * element_size, element_size);
    for (size_t axis = 0; axis < shape->rank; axis++) {
      offset += strides[axis];
      if (++indices[axis] < shape->extents[axis]) break;
      offset -= indices[axis] * strides[axis];
      indices[axis] = 0;
    }
  }
  return 0;
}

void clw_open_files(lua_State *L) {
  static const luaL_Reg methods[] = {{"evict", memory_evict}, {NULL, NULL}};
  static const luaL_Reg functions[] = {{"file_info", private_file_info},
                                       {"follow_links", private_follow_links},
                                       {"check_host_room", private_check_host_room},
                                       {"check_file_room", private_check_file_room},
                                       {"create_replacement", private_create_replacement},
                                       {"read_file", private_read_file},
                                       {"write_file", private_write_file},
                                       {"sync_file", private_sync_file},
                                       {"hold_size_signal", private_hold_size_signal},
                                       {"map_file", private_map_file},
                                       {"prepare_to_read", private_prepare_to_read},
                                       {"prepare_to_write", private_prepare_to_write},
                                       {"evict_soon", private_evict_soon},
                                       {"swap_bytes", private_swap_bytes},
                                       {"place_fortran", private_place_fortran},
                                       {NULL, NULL}};
  clw_add_methods(L, &clw_memory_class, methods);
  clw_add_private(L, functions);
}
