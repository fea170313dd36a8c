#include "base/info.h"

#include <string.h>

#include "base/counted.h"
#include "base/error.h"
#include "base/module.h"
#include "base/table.h"

void *clw_ask_raw(lua_State *L, clw_ask ask, void *target, cl_uint id, size_t *size) {
  *size = 0;
  cl_int status = ask(target, id, 0, NULL, size);
  void *answer = status == CL_SUCCESS ? clw_scratch(L, *size + sizeof(cl_ulong), 1) : NULL;
  if (answer && *size) status = ask(target, id, *size, answer, size);
  // These say that the driver is in trouble, where the others say that it has no such query.
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES || status == CL_OUT_OF_HOST_MEMORY) {
    clw_raise_status(L, status, "clGet*Info", NULL);
  }
  return status == CL_SUCCESS ? answer : NULL;
}

cl_ulong clw_answer_number(const void *answer, size_t size) {
  return size == sizeof(cl_uint) ? *(const cl_uint *)answer : *(const cl_ulong *)answer;
}

void clw_push_constant(lua_State *L, const clw_constant *constants, cl_ulong value) {
  for (; constants && constants->name; constants++) {
    if (constants->value != value) continue;
    clw_push_lower(L, constants->name);
    return;
  }
  lua_pushinteger(L, (lua_Integer)value);
}

static void append(lua_State *L) { clw_append(L, -2); }

static void add_to_set(lua_State *L) {
  lua_pushboolean(L, true);
  lua_rawset(L, -3);
}

static void push_split(lua_State *L, const char *text, const char *separators, void (*add)(lua_State *)) {
  lua_newtable(L);
  for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
    size_t length = strcspn(text, separators);
    lua_pushlstring(L, text, length);
    add(L);
    text += length;
  }
}

static void push_bits(lua_State *L, const clw_constant *constants, cl_ulong bits) {
  lua_newtable(L);
  for (; constants->name; constants++) {
    if (!(bits & constants->value)) continue;
    clw_push_lower(L, constants->name);
    add_to_set(L);
  }
}

static void push_numbers(lua_State *L, const clw_query *query, const size_t *numbers, size_t count) {
  while (query->answer == CLW_ENUMS && count && numbers[count - 1] == 0) count--;
  lua_newtable(L);
  for (size_t i = 0; i < count; i++) {
    clw_push_constant(L, query->constants, numbers[i]);
    append(L);
  }
}

static void push_version(lua_State *L, cl_version version) {
  clw_format(L, "%u.%u.%u", CL_VERSION_MAJOR(version), CL_VERSION_MINOR(version), CL_VERSION_PATCH(version));
}

static void push_versions(lua_State *L, const cl_name_version *items, size_t count) {
  lua_newtable(L);
  for (size_t i = 0; i < count; i++) {
    lua_createtable(L, 0, 2);
    clw_format(L, "%.*s", (int)sizeof items[i].name, items[i].name);
    lua_setfield(L, -2, "name");
    push_version(L, items[i].version);
    lua_setfield(L, -2, "version");
    append(L);
  }
}

void clw_push_query(lua_State *L, const clw_query *query, clw_ask ask, void *target) {
  size_t size = 0;
  void *answer = clw_ask_raw(L, ask, target, query->id, &size);
  if (!answer || (query->answer == CLW_HANDLE && !*(void **)answer)) {
    lua_pushnil(L);
    return;
  }
  switch (query->answer) {
    case CLW_STRING: lua_pushstring(L, answer); break;
    case CLW_NUMBER: lua_pushinteger(L, (lua_Integer)clw_answer_number(answer, size)); break;
    case CLW_BOOL: lua_pushboolean(L, clw_answer_number(answer, size) != 0); break;
    case CLW_SIZES:
    case CLW_ENUMS: push_numbers(L, query, answer, size / sizeof(size_t)); break;
    case CLW_WORDS: push_split(L, answer, " ", add_to_set); break;
    case CLW_NAMES: push_split(L, answer, ";", append); break;
    case CLW_BITS: push_bits(L, query->constants, clw_answer_number(answer, size)); break;
    case CLW_ENUM: clw_push_constant(L, query->constants, clw_answer_number(answer, size)); break;
    case CLW_VERSION: push_version(L, (cl_version)clw_answer_number(answer, size)); break;
    case CLW_VERSIONS: push_versions(L, answer, size / sizeof(cl_name_version)); break;
    case CLW_HANDLE: lua_pushlightuserdata(L, *(void **)answer); break;
  }
  if (lua_istable(L, -1)) clw_set_printer(L, query->answer == CLW_WORDS || query->answer == CLW_BITS ? "set" : "list");
}
