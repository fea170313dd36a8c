// The module clw.optional.zip, for internal/files/npz.lua, which checks what it passes.
//
// It works on files that Lua has opened, and leaves them open. A function that libzip or the system fails gives nil and
// the reason. No Lua error passes through libzip.
#define _POSIX_C_SOURCE 200809L // NOLINT: the C library's own switch
#define _FILE_OFFSET_BITS 64    // NOLINT: likewise
#include <errno.h>
#include <fcntl.h>
#include <lauxlib.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

#define ARCHIVE "clw.zip"

enum {
  DEFLATE_LEVEL = 6,       // As NumPy's. libzip's own, 9, takes several times as long for almost nothing.
  FIRST_DAY = 1 << 5 | 1,  // 1 January 1980, so that the same arrays make the same file.
  BUFFER_SIZE = 256 << 10, // libzip writes 8 KiB at a time.
};

typedef struct archive {
  zip_t *zip;
  zip_file_t *member; // The one being read.
} archive;

static int fail(lua_State *L, const char *reason) {
  lua_pushnil(L);
  lua_pushstring(L, reason);
  return 2;
}

static int fail_with_code(lua_State *L, int code) {
  zip_error_t error;
  char reason[200];
  zip_error_init_with_code(&error, code);
  snprintf(reason, sizeof reason, "%s", zip_error_strerror(&error));
  zip_error_fini(&error);
  return fail(L, reason);
}

static int check_descriptor(lua_State *L, int index) {
  const luaL_Stream *stream = luaL_checkudata(L, index, LUA_FILEHANDLE);
  luaL_argcheck(L, stream->closef, index, "closed");
  return fileno(stream->f);
}

static archive *push_archive(lua_State *L) {
  archive *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (archive){0};
  luaL_setmetatable(L, ARCHIVE);
  return self;
}

static archive *check_archive(lua_State *L) {
  archive *self = luaL_checkudata(L, 1, ARCHIVE);
  luaL_argcheck(L, self->zip, 1, "closed");
  return self;
}

static int archive_close(lua_State *L) {
  archive *self = luaL_checkudata(L, 1, ARCHIVE);
  if (self->member) zip_fclose(self->member);
  if (self->zip) zip_discard(self->zip);
  *self = (archive){0};
  return 0;
}

static zip_t *open_copy(int descriptor, int flags, int *code) {
  int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  *code = ZIP_ER_OPEN;
  zip_t *zip = copy < 0 ? NULL : zip_fdopen(copy, flags, code);
  if (!zip && copy >= 0) close(copy);
  return zip;
}

// open(file) gives an archive to read.
static int open_archive(lua_State *L) {
  int descriptor = check_descriptor(L, 1), code = 0;
  archive *self = push_archive(L);
  self->zip = open_copy(descriptor, ZIP_CHECKCONS, &code);
  // The check also refuses a name that occurs twice, which is how Python replaces a member.
  if (!self->zip && code == ZIP_ER_EXISTS) self->zip = open_copy(descriptor, 0, &code);
  return self->zip ? 1 : fail_with_code(L, code);
}

static int archive_count(lua_State *L) {
  lua_pushinteger(L, zip_get_num_entries(check_archive(L)->zip, 0));
  return 1;
}

static void push_size(lua_State *L, zip_uint64_t size) {
  lua_pushinteger(L, size > LUA_MAXINTEGER ? LUA_MAXINTEGER : (lua_Integer)size);
}

// archive:stat(index) gives a member's name, size, size in the file, and "stored", "deflated", "encrypted" or "other".
static int archive_stat(lua_State *L) {
  zip_t *zip = check_archive(L)->zip;
  zip_stat_t stat;
  if (zip_stat_index(zip, (zip_uint64_t)luaL_checkinteger(L, 2) - 1, 0, &stat) != 0) return fail(L, zip_strerror(zip));
  lua_pushstring(L, stat.name);
  push_size(L, stat.size);
  push_size(L, stat.comp_size);
  lua_pushstring(L, stat.encryption_method != ZIP_EM_NONE ? "encrypted"
                    : stat.comp_method == ZIP_CM_STORE    ? "stored"
                    : stat.comp_method == ZIP_CM_DEFLATE  ? "deflated"
                                                          : "other");
  return 4;
}

// archive:start(index) starts to read a member.
static int archive_start(lua_State *L) {
  archive *self = check_archive(L);
  zip_uint64_t index = (zip_uint64_t)luaL_checkinteger(L, 2) - 1;
  if (self->member) zip_fclose(self->member);
  self->member = zip_fopen_index(self->zip, index, 0);
  if (!self->member) return fail(L, zip_strerror(self->zip));
  lua_pushboolean(L, true);
  return 1;
}

// archive:read(size [, address]) gives the member's next bytes, fewer at its end; or puts them at the address, and
// gives their number. libzip compares the checksum when a read finds the end.
static int archive_read(lua_State *L) {
  const archive *self = check_archive(L);
  luaL_argcheck(L, self->member, 1, "no member is started");
  size_t size = (size_t)luaL_checkinteger(L, 2), done = 0;
  uintptr_t address = (uintptr_t)luaL_optinteger(L, 3, 0);
  char *bytes = address ? (char *)address : lua_newuserdatauv(L, size, 0); // NOLINT(performance-no-int-to-ptr)
  for (zip_int64_t count = 1; done < size && count > 0; done += (size_t)count) {
    // In pieces that are still in the cache for the checksum.
    count = zip_fread(self->member, bytes + done, size - done < BUFFER_SIZE ? size - done : BUFFER_SIZE);
    if (count < 0) return fail(L, zip_file_strerror(self->member));
  }
  if (address) {
    lua_pushinteger(L, (lua_Integer)done);
  } else {
    lua_pushlstring(L, bytes, done);
  }
  return 1;
}

// Writing. libzip asks one source for the bytes of each member, and gives the archive's bytes to another.

enum { OUTPUT_FILE = 1, MEMBERS, COMPRESS, NEXT_PIECE, PIECE };

typedef struct output {
  lua_State *L;
  bool raised; // NEXT_PIECE did, and its error is at PIECE.
  int descriptor;
  zip_error_t error;
  zip_uint64_t position, end;
  size_t buffered; // The bytes just before `position`.
  char buffer[BUFFER_SIZE];
} output;

typedef struct input {
  output *to;
  lua_Integer index;
  zip_uint64_t size;
  const char *unread; // Of the string at PIECE.
  size_t unread_size;
} input;

static int refuse(output *self, int code, int system_error) {
  zip_error_set(&self->error, code, system_error);
  return -1;
}

static int flush(output *self) {
  for (const char *next = self->buffer; self->buffered > 0;) {
    ssize_t count = pwrite(self->descriptor, next, self->buffered, (off_t)(self->position - self->buffered));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return refuse(self, ZIP_ER_WRITE, count < 0 ? errno : ENOSPC);
    next += count;
    self->buffered -= (size_t)count;
  }
  return 0;
}

static zip_int64_t append(output *self, const void *data, size_t size) {
  if (size > BUFFER_SIZE) return refuse(self, ZIP_ER_INTERNAL, 0); // The longest is a name, of 64 KiB.
  if (size > BUFFER_SIZE - self->buffered && flush(self) != 0) return -1;
  memcpy(self->buffer + self->buffered, data, size);
  self->buffered += size;
  self->position += size;
  if (self->position > self->end) self->end = self->position;
  return (zip_int64_t)size;
}

static zip_int64_t serve_output(void *state, void *data, zip_uint64_t size, zip_source_cmd_t command) {
  output *self = state;
  if (command == ZIP_SOURCE_WRITE) return append(self, data, size);
  if (command == ZIP_SOURCE_TELL_WRITE) return (zip_int64_t)self->position;
  if (command == ZIP_SOURCE_COMMIT_WRITE) return flush(self);
  if (command == ZIP_SOURCE_SUPPORTS) return ZIP_SOURCE_SUPPORTS_WRITABLE;
  if (command == ZIP_SOURCE_ERROR) return zip_error_to_data(&self->error, data, size);
  if (command == ZIP_SOURCE_STAT) return refuse(self, ZIP_ER_READ, ENOENT); // There is no old archive.
  if (command != ZIP_SOURCE_SEEK_WRITE) return 0;
  zip_int64_t position = zip_source_seek_compute_offset(self->position, self->end, data, size, &self->error);
  if (position < 0 || flush(self) != 0) return -1;
  self->position = (zip_uint64_t)position;
  return 0;
}

static zip_int64_t take(input *self, void *data, size_t size) {
  lua_State *L = self->to->L;
  if (self->unread_size == 0) {
    lua_pushvalue(L, NEXT_PIECE);
    lua_pushinteger(L, self->index);
    self->to->raised = lua_pcall(L, 1, 1, 0) != LUA_OK;
    lua_replace(L, PIECE);
    if (self->to->raised) return refuse(self->to, ZIP_ER_READ, ECANCELED);
    if (lua_type(L, PIECE) != LUA_TSTRING) return 0;
    self->unread = lua_tolstring(L, PIECE, &self->unread_size);
  }
  size_t count = size < self->unread_size ? size : self->unread_size;
  memcpy(data, self->unread, count);
  self->unread += count;
  self->unread_size -= count;
  return (zip_int64_t)count;
}

static zip_int64_t serve_input(void *state, void *data, zip_uint64_t size, zip_source_cmd_t command) {
  input *self = state;
  if (command == ZIP_SOURCE_READ) return self->to->raised ? -1 : take(self, data, size);
  if (command == ZIP_SOURCE_SUPPORTS) return ZIP_SOURCE_SUPPORTS_READABLE;
  if (command == ZIP_SOURCE_ERROR) return zip_error_to_data(&self->to->error, data, size);
  if (command != ZIP_SOURCE_STAT) return 0;
  zip_stat_t *stat = data;
  stat->size = self->size; // From which libzip knows whether the member needs ZIP64.
  stat->valid |= ZIP_STAT_SIZE;
  return sizeof *stat;
}

static bool add_member(lua_State *L, zip_t *zip, input *member) {
  lua_geti(L, MEMBERS, member->index);
  lua_getfield(L, -1, "size");
  lua_getfield(L, -2, "name");
  member->size = (zip_uint64_t)luaL_checkinteger(L, -2);
  const char *name = luaL_checkstring(L, -1);
  zip_source_t *source = zip_source_function(zip, serve_input, member);
  zip_int64_t index = source ? zip_file_add(zip, name, source, ZIP_FL_ENC_UTF_8) : -1;
  lua_pop(L, 3);
  if (index < 0) zip_source_free(source);
  bool compress = lua_toboolean(L, COMPRESS);
  return index >= 0 && zip_file_set_dostime(zip, (zip_uint64_t)index, 0, FIRST_DAY, 0) == 0 &&
         zip_set_file_compression(zip, (zip_uint64_t)index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                  compress ? DEFLATE_LEVEL : 0) == 0;
}

// write(file, members, compress, next_piece) writes an archive of at least one member, each with a `name` and a `size`.
// next_piece(index) gives the next bytes of one member after another, and nil at the end of each. It may raise.
static int write_archive(lua_State *L) {
  int descriptor = check_descriptor(L, OUTPUT_FILE);
  size_t count = (size_t)luaL_len(L, MEMBERS);
  lua_settop(L, PIECE);
  input *members = lua_newuserdatauv(L, count * sizeof *members, 0);
  output *to = lua_newuserdatauv(L, sizeof *to, 0);
  memset(to, 0, offsetof(output, buffer));
  to->L = L;
  to->descriptor = descriptor;
  archive *self = push_archive(L);
  lua_toclose(L, -1); // While the sources' memory is still on the stack.

  zip_source_t *source = zip_source_function_create(serve_output, to, &to->error);
  self->zip = source ? zip_open_from_source(source, ZIP_CREATE, &to->error) : NULL;
  if (!self->zip) {
    zip_source_free(source);
    return fail_with_code(L, zip_error_code_zip(&to->error));
  }
  for (size_t i = 0; i < count; i++) {
    members[i] = (input){.to = to, .index = (lua_Integer)i + 1};
    if (!add_member(L, self->zip, &members[i])) return fail(L, zip_strerror(self->zip));
  }
  if (zip_close(self->zip) == 0) self->zip = NULL;
  lua_pushvalue(L, PIECE);
  if (to->raised) return lua_error(L);
  if (self->zip) return fail(L, zip_strerror(self->zip));
  lua_pushboolean(L, true);
  return 1;
}

__attribute__((visibility("default"))) int luaopen_clw_optional_zip(lua_State *L);

int luaopen_clw_optional_zip(lua_State *L) {
  static const luaL_Reg functions[] = {{"open", open_archive}, {"write", write_archive}, {NULL, NULL}};
  static const luaL_Reg methods[] = {{"count", archive_count},
                                     {"stat", archive_stat},
                                     {"start", archive_start},
                                     {"read", archive_read},
                                     {"__close", archive_close},
                                     {"__gc", archive_close},
                                     {NULL, NULL}};
  luaL_newmetatable(L, ARCHIVE);
  luaL_setfuncs(L, methods, 0);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  luaL_newlib(L, functions);
  return 1;
}
