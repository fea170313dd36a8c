#include "base/error.h"

#include <string.h>

#include "base/args.h"
#include "base/module.h"
#include "base/status.h"
#include "base/table.h"

static const char metatable_key = 0;

static void set_amount(lua_State *L, const char *key, uint64_t amount) {
  if (amount > LUA_MAXINTEGER) {
    lua_pushnumber(L, (lua_Number)amount);
  } else {
    lua_pushinteger(L, (lua_Integer)amount);
  }
  lua_setfield(L, -2, key);
}

// Leaves the field on the stack.
static const char *get_string(lua_State *L, int error, const char *key) {
  lua_pushstring(L, key);
  return lua_rawget(L, error) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
}

static void set_default(lua_State *L, const char *key, const char *value) {
  bool present = get_string(L, lua_gettop(L), key) != NULL;
  lua_pop(L, 1);
  if (!present) clw_set_text(L, key, value);
}

// Turns the table of fields on top of the stack into an error object.
static void complete(lua_State *L) {
  lua_getfield(L, -1, "status");
  cl_int status = (cl_int)lua_tointeger(L, -1);
  lua_pop(L, 1);
  if (status != CL_SUCCESS) {
    set_default(L, "status_name", clw_status_name(status));
    set_default(L, "code", clw_status_code(status).text);
    set_default(L, "hint", clw_status_hint(status));
  }
  clw_site site;
  int level = clw_find_site(L, &site);
  set_default(L, "where", clw_site_text(&site).text);
  luaL_traceback(L, L, NULL, level);
  lua_setfield(L, -2, "traceback");
  clw_push_registry_table(L, &metatable_key, NULL);
  lua_setmetatable(L, -2);
}

static void set_fault(lua_State *L, const clw_kernel_fault *fault) {
  clw_set_text(L, "kind", fault->kind);
  clw_set_text(L, "kernel", fault->kernel);
  set_amount(L, "count", (uint64_t)fault->count);
  if (!fault->parameter) return;
  clw_set_text(L, "parameter", fault->parameter);
  lua_pushinteger(L, fault->index);
  lua_setfield(L, -2, "index");
}

static void push_error(lua_State *L, const clw_error *error, const char *message) {
  clw_need_stack(L, LUA_MINSTACK);
  lua_createtable(L, 0, 8);
  clw_set_text(L, "code", error->code);
  clw_set_text(L, "message", message);
  clw_set_text(L, "hint", error->hint);
  clw_set_text(L, "call", error->call);
  clw_set_text(L, "device", error->device);
  clw_set_text(L, "limit", error->limit);
  clw_set_text(L, "where", error->where);
  if (error->requested) {
    set_amount(L, "requested", error->requested);
    set_amount(L, "available", error->available);
  }
  if (error->fault) set_fault(L, error->fault);
  if (error->status) {
    lua_pushinteger(L, error->status);
    lua_setfield(L, -2, "status");
  }
  complete(L);
}

static _Noreturn void throw_top(lua_State *L) {
  lua_error(L);
  __builtin_unreachable();
}

void clw_raise(lua_State *L, const clw_error *error, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *message = clw_vformat(L, format, arguments);
  va_end(arguments);
  push_error(L, error, message);
  throw_top(L);
}

static void push_status_error(lua_State *L, cl_int status, const char *call, const char *device) {
  const char *place = device ? clw_format(L, " on '%s'", device) : "";
  push_error(L, &(clw_error){.status = status, .call = call, .device = device},
             clw_format(L, "%s failed%s with %s", call, place, clw_status_text(status).text));
}

void clw_raise_status(lua_State *L, cl_int status, const char *call, const char *device) {
  push_status_error(L, status, call, device);
  throw_top(L);
}

void clw_raise_no_host_memory(lua_State *L, size_t size) {
  const char *hint = clw_status_hint(CL_OUT_OF_HOST_MEMORY);
  if (size == 0) clw_fail(L, CLW_HOST_OOM, hint, "the host is out of memory");
  clw_raise(L, &(clw_error){.code = CLW_HOST_OOM, .hint = hint, .requested = size}, "cannot allocate %s of host memory",
            CLW_SIZE(size));
}

static bool is_error(lua_State *L, int index) {
  if (!lua_istable(L, index) || !lua_getmetatable(L, index)) return false;
  lua_rawgetp(L, LUA_REGISTRYINDEX, &metatable_key);
  bool same = lua_rawequal(L, -1, -2);
  lua_pop(L, 2);
  return same;
}

static void check_error(lua_State *L) {
  if (is_error(L, 1)) return;
  clw_fail(L, CLW_INVALID_ARGUMENT, "call methods with a colon, as in err:is(code)", "expected a clw error, got %s",
           clw_describe(L, 1));
}

static bool limit_is(const char *limit, const char *code) {
  if (strcmp(limit, "max_mem_alloc_size") == 0) return clw_status_is(CL_INVALID_BUFFER_SIZE, code);
  bool about_groups = strstr(limit, "work_group_size") || strcmp(limit, "max_work_item_sizes") == 0;
  return about_groups && strcmp(code, CLW_INVALID_GROUP) == 0;
}

static int error_is(lua_State *L) {
  check_error(L);
  const char *asked = clw_check_string(L, 2, "the code");
  const char *code = get_string(L, 1, "code"), *limit = get_string(L, 1, "limit");
  lua_getfield(L, 1, "status");
  cl_int status = (cl_int)lua_tointeger(L, -1);
  bool exceeded = code && limit && strcmp(code, CLW_LIMIT_EXCEEDED) == 0;
  bool stray_write = code && strcmp(code, CLW_MEMORY_CORRUPTION) == 0;
  lua_pushboolean(L, (code && strcmp(code, asked) == 0) || (exceeded && limit_is(limit, asked)) ||
                         (stray_write && strcmp(asked, CLW_KERNEL_FAULT) == 0) ||
                         (status && clw_status_is(status, asked)));
  return 1;
}

static int error_tostring(lua_State *L) {
  check_error(L);
  const char *where = get_string(L, 1, "where"), *code = get_string(L, 1, "code");
  const char *message = get_string(L, 1, "message"), *hint = get_string(L, 1, "hint");
  bool placed = where && strcmp(where, "?") != 0;
  lua_pushfstring(L, "%s%s%s: %s%s%s", placed ? where : "", placed ? ": " : "", code ? code : "clw-error",
                  message ? message : "", hint ? "\n  hint: " : "", hint ? hint : "");
  return 1;
}

static int error_concat(lua_State *L) {
  lua_settop(L, 2);
  luaL_tolstring(L, 1, NULL);
  luaL_tolstring(L, 2, NULL);
  lua_concat(L, 2);
  return 1;
}

static int lua_is_error(lua_State *L) {
  lua_pushboolean(L, is_error(L, 1));
  return 1;
}

static int finish_try(lua_State *L, int status, lua_KContext unused) {
  (void)unused;
  if (status != LUA_OK && status != LUA_YIELD) {
    if (!is_error(L, -1)) return lua_error(L);
    lua_pushnil(L);
    lua_insert(L, -2);
    return 2;
  }
  if (lua_gettop(L) == 0) lua_pushboolean(L, true);
  return lua_gettop(L);
}

// Not protected, so that the function may yield.
static int lua_try(lua_State *L) {
  if (!lua_isfunction(L, 1)) {
    if (lua_isnone(L, 1) || luaL_getmetafield(L, 1, "__call") == LUA_TNIL) {
      clw_fail(L, CLW_INVALID_ARGUMENT, "pass the function and then its arguments: clw.try(ctx.buffer, ctx, ...)",
               "clw.try needs a function, got %s", clw_describe(L, 1));
    }
    lua_pop(L, 1);
  }
  return finish_try(L, lua_pcallk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, 0, finish_try), 0);
}

static int private_new_error(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_settop(L, 1);
  complete(L);
  return 1;
}

static int private_raise(lua_State *L) {
  private_new_error(L);
  return lua_error(L);
}

// Lets the specs check every status without a driver that returns it.
static int private_status_error(lua_State *L) {
  push_status_error(L, (cl_int)luaL_checkinteger(L, 1), luaL_optstring(L, 2, "an OpenCL call"), NULL);
  return 1;
}

// Errors stay usable after the state has begun to close, so nothing of theirs is protected.
void clw_open_errors(lua_State *L) {
  static const luaL_Reg metamethods[] = {{"__tostring", error_tostring}, {"__concat", error_concat}, {NULL, NULL}};
  static const luaL_Reg methods[] = {{"is", error_is}, {NULL, NULL}};
  static const luaL_Reg functions[] = {{"is_error", lua_is_error}, {"try", lua_try}, {NULL, NULL}};
  static const luaL_Reg private_functions[] = {
      {"new_error", private_new_error}, {"raise", private_raise}, {"status_error", private_status_error}, {NULL, NULL}};
  clw_push_registry_table(L, &metatable_key, NULL);
  luaL_setfuncs(L, metamethods, 0);
  clw_set_text(L, "__name", "clw.error");
  luaL_newlib(L, methods);
  lua_setfield(L, -2, "__index");
  clw_push_module(L);
  luaL_setfuncs(L, functions, 0);
  lua_pop(L, 2);
  clw_add_private(L, private_functions);
}
