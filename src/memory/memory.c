// The class of all memory objects, and its fields.
#include "base/args.h"
#include "base/module.h"
#include "base/table.h"
#include "memory/deferred.h"
#include "memory/links.h"
#include "memory/mapping.h"
#include "memory/spill.h"
#include "memory/stream.h"
#include "runtime/ending.h"
#include "runtime/failure.h"

const char clw_link_operations_key = 0;

static const char *const modes[] = {"r", "w", "rw", NULL};

unsigned clw_check_mode(lua_State *L, int index, const char *what) {
  return (unsigned)clw_check_choice(L, index, what, modes) + 1;
}

const char *clw_mode_name(unsigned mode) { return modes[mode - 1]; }

clw_view *clw_peek_view(lua_State *L, int index, const char *what) {
  clw_check(L, index, &clw_memory_class, what);
  return lua_touserdata(L, index);
}

clw_view *clw_check_view(lua_State *L, int index, const char *what) {
  clw_view *view = clw_peek_view(L, index, what);
  if (view->block->pending) clw_compute(L, index);
  if (clw_is_stream(view->block)) return clw_replace_by_buffer(L, index);
  clw_need_storage(L, view->block);
  return view;
}

void clw_check_writable(lua_State *L, const clw_view *view) {
  if (!view->readonly) return;
  const char *hint = view->block->host && !clw_is_device_memory(view->block)
                         ? "open the file with mode \"r+\", map with mode \"rw\", or work on a copy from m:read(); to "
                           "change a part of m, assign to it in one step, as in m[{2, 3}] = v"
                         : "to change a part of m, assign to it in one step, as in m[{2, 3}] = v; or work on a copy "
                           "from m:copy(). Under clw.tile, wrap the array in tile.inout; for a stream, open its file "
                           "with mode \"r+\"";
  clw_fail(L, CLW_INVALID_ARGUMENT, hint, "%s: the memory is read-only", clw_state_of(L)->call);
}

clw_view *clw_push_memory(lua_State *L, clw_block *block, const clw_dtype *dtype, const clw_shape *shape) {
  clw_view *view = clw_push_owned(L, &clw_memory_class, sizeof *view, block, block->context);
  *view = (clw_view){view->object, block, dtype, 0, clw_shape_count(shape), *shape, .origin = true};
  block->holds_pointers = dtype->has_pointers;
  if (dtype->has_pointers || block->type->pointer_target) clw_links(L)->add_anchor(L);
  if (block->context && block->context->debug) clw_list_leaks_at_close(L);
  return view;
}

clw_view *clw_push_array(lua_State *L, const clw_dtype *dtype, const clw_shape *shape, const char *label) {
  return clw_push_memory(L, clw_array_new(L, clw_shape_size(L, shape, dtype), label), dtype, shape);
}

clw_view *clw_push_view(lua_State *L, const clw_view *model, int source) {
  source = lua_absindex(L, source);
  lua_getiuservalue(L, source, CLW_PARENT);
  clw_view *view = clw_push_object(L, &clw_memory_class, sizeof *view, model->block, -1);
  lua_remove(L, -2);
  lua_getiuservalue(L, source, CLW_ANCHOR);
  lua_setiuservalue(L, -2, CLW_ANCHOR);
  if (model->block->pending) {
    clw_push_origin(L, source);
    lua_setiuservalue(L, -2, CLW_TREE);
  } else if (clw_is_stream(model->block)) {
    lua_getiuservalue(L, source, CLW_TREE);
    lua_setiuservalue(L, -2, CLW_TREE);
  }
  *view = (clw_view){view->object, model->block,    model->dtype,   model->offset, clw_shape_count(&model->shape),
                     model->shape, model->readonly, .origin = false};
  return view;
}

static const clw_view *self(lua_State *L) { return lua_touserdata(L, 1); }

static void release(lua_State *L, void *target) {
  clw_block *block = target;
  if (!self(L)->origin) return;
  clw_revoke(block);
  lua_pushnil(L);
  lua_setiuservalue(L, 1, CLW_TREE);
  if (block->holds_pointers) clw_links(L)->drop(L, 1);
  if (block->type->released) block->type->released(L, block);
}

static const char *describe(lua_State *L, const clw_object *object) {
  const clw_view *view = (const clw_view *)object;
  const char *noun = view->block->type->noun;
  return clw_format(L, "%s of %zu %s", noun ? noun : "a host array", view->count, view->dtype->name);
}

static void get_size(lua_State *L, void *block) {
  (void)block;
  lua_pushinteger(L, (lua_Integer)clw_view_size(self(L)));
}

static void get_dtype(lua_State *L, void *block) {
  (void)block;
  lua_pushstring(L, self(L)->dtype->name);
}

static void get_struct(lua_State *L, void *block) {
  (void)block;
  clw_push_struct(L, self(L)->dtype);
}

static void get_element_size(lua_State *L, void *block) {
  (void)block;
  lua_pushinteger(L, (lua_Integer)self(L)->dtype->size);
}

static void get_shape(lua_State *L, void *block) {
  (void)block;
  clw_push_counts(L, self(L)->shape.extents, self(L)->shape.rank);
  clw_set_printer(L, "list");
}

static void get_readonly(lua_State *L, void *block) {
  (void)block;
  lua_pushboolean(L, self(L)->readonly);
}

// A kernel gets a view of a stream as a buffer of its own.
static void get_offset(lua_State *L, void *block) {
  lua_pushinteger(L, clw_is_stream(block) ? 0 : (lua_Integer)(self(L)->offset / self(L)->dtype->size));
}

static void get_base(lua_State *L, void *block) {
  clw_view model = *self(L);
  size_t count = ((clw_block *)block)->size / model.dtype->size;
  model.offset = 0;
  if (count != model.count) model.shape = clw_flat(count);
  clw_push_view(L, &model, 1);
}

static void get_kind(lua_State *L, void *block) { lua_pushstring(L, ((clw_block *)block)->type->kind); }

static void get_label(lua_State *L, void *block) { lua_pushstring(L, ((clw_block *)block)->allocation.label); }

static void get_path(lua_State *L, void *block) { lua_pushstring(L, ((clw_block *)block)->path); }

// The names of a loaded table's columns and categories, by its memory object. Few have any, so they are not worth a
// user value.
static const char columns_key = 0;

static void push_names(lua_State *L, const char *field) {
  clw_push_registry_table(L, &columns_key, "k");
  lua_pushvalue(L, 1);
  if (lua_rawget(L, -2) == LUA_TTABLE) {
    lua_getfield(L, -1, field);
    lua_remove(L, -2);
  }
  lua_remove(L, -2);
}

static void get_columns(lua_State *L, void *block) {
  (void)block;
  push_names(L, "columns");
}

static void get_categories(lua_State *L, void *block) {
  (void)block;
  push_names(L, "categories");
}

static int private_name_columns(lua_State *L) {
  clw_peek_view(L, 1, "the memory");
  lua_settop(L, 2);
  clw_push_registry_table(L, &columns_key, "k");
  lua_insert(L, 1);
  lua_rawset(L, 1);
  return 0;
}

static void get_mode(lua_State *L, void *target) {
  const clw_block *block = target;
  lua_pushstring(L, block->type->mode ? block->type->mode(block) : NULL);
}

static void get_access(lua_State *L, void *target) {
  const clw_block *block = target;
  lua_pushstring(L, clw_is_device_memory(block) ? clw_mode_name(block->kernel_access) : NULL);
}

static void get_address(lua_State *L, void *target) {
  const clw_block *block = target;
  if (block->host) {
    lua_pushinteger(L, (lua_Integer)(uintptr_t)(block->host + self(L)->offset));
  } else {
    lua_pushnil(L);
  }
}

static void get_handle(lua_State *L, void *target) {
  clw_block *block = target;
  if (clw_is_stream(block)) {
    lua_pushnil(L);
    return;
  }
  const clw_view *view = clw_check_view(L, 1, NULL);
  lua_pushlightuserdata(L, block->type->handle
                               ? block->type->handle(L, view)
                               : clw_host_access(L, block, view->offset, clw_view_size(view), CLW_READS | CLW_WRITES));
}

void clw_raise_misaligned(lua_State *L, clw_misalignment fault, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *message = clw_vformat(L, format, arguments);
  va_end(arguments);
  clw_error error = {.code = CLW_MISALIGNED,
                     .device = fault.device ? fault.device->name : NULL,
                     .limit = fault.device ? "mem_base_addr_align" : NULL,
                     .requested = fault.needed,
                     .available = clw_alignment_of(fault.address),
                     .hint = fault.hint};
  clw_raise(L, &error, "%s", message);
}

static int memory_len(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)clw_peek_view(L, 1, NULL)->count);
  return 1;
}

static int next_element(lua_State *L) {
  lua_Integer position = (lua_Integer)((lua_Unsigned)luaL_checkinteger(L, 2) + 1);
  lua_pushinteger(L, position);
  return lua_geti(L, 1, position) == LUA_TNIL ? 1 : 2;
}

static int memory_pairs(lua_State *L) {
  clw_check_host_readable(L, 1, NULL);
  lua_pushcfunction(L, next_element);
  lua_pushvalue(L, 1);
  lua_pushinteger(L, 0);
  return 3;
}

static int memory_eq(lua_State *L) {
  const clw_view *a = clw_to_view(L, 1), *b = clw_to_view(L, 2);
  bool same = a && b && clw_is_live(&a->object) && clw_is_live(&b->object) && a->block == b->block &&
              a->dtype == b->dtype && a->offset == b->offset && a->count == b->count;
  lua_pushboolean(L, same);
  return 1;
}

static int private_is_settled(lua_State *L) {
  const clw_view *view = clw_check_view_or_stream(L, 1, "the memory");
  clw_block *block = view->block;
  if (clw_is_stream(block)) return clw_ask_streams(L, "is_settled", lua_gettop(L)), 1;
  const clw_resource *root = block->resource.root;
  clw_poll(root->counted.state->scheduler);
  clw_access access = clw_block_access(block, view->offset, clw_view_size(view), CLW_READS);
  clw_access whole = clw_block_access(block, 0, block->size, CLW_WRITES | CLW_STRICT);
  bool blocked = block->memory && (clw_is_mapped(&access) || clw_default_queue(L, block->context)->held_count > 0);
  lua_pushboolean(L, !blocked && !clw_is_in_use(block->host_closed ? &whole : &access, true) &&
                         !clw_spoiled_by(root, 0, SIZE_MAX));
  return 1;
}

static int private_make_readonly(lua_State *L) {
  clw_peek_view(L, 1, "the memory")->readonly = true;
  return 0;
}

static void before_asking(lua_State *L) { clw_check_view_or_stream(L, 1, NULL); }

static cl_int ask(void *target, cl_uint id, size_t size, void *value, size_t *size_returned) {
  const clw_block *block = target;
  return block->memory ? clGetMemObjectInfo(block->memory, id, size, value, size_returned) : CL_INVALID_MEM_OBJECT;
}

#define OBJECT(name) CLW_CONSTANT(CL_MEM_OBJECT_, name)
#define FLAG(name) CLW_CONSTANT(CL_MEM_, name)
const clw_constant clw_memory_types[] = {OBJECT(BUFFER),         OBJECT(IMAGE1D), OBJECT(IMAGE1D_ARRAY),
                                         OBJECT(IMAGE1D_BUFFER), OBJECT(IMAGE2D), OBJECT(IMAGE2D_ARRAY),
                                         OBJECT(IMAGE3D),        OBJECT(PIPE),    {0}};
const clw_constant clw_memory_flags[] = {
    FLAG(READ_WRITE),    FLAG(WRITE_ONLY),      FLAG(READ_ONLY),      FLAG(USE_HOST_PTR),   FLAG(ALLOC_HOST_PTR),
    FLAG(COPY_HOST_PTR), FLAG(HOST_WRITE_ONLY), FLAG(HOST_READ_ONLY), FLAG(HOST_NO_ACCESS), {0}};

static const clw_query queries[] = {
    CLW_MEMORY_QUERIES,
    {0},
};
static const clw_field fields[] = {{"size", get_size},
                                   {"dtype", get_dtype},
                                   {"struct", get_struct},
                                   {"element_size", get_element_size},
                                   {"shape", get_shape},
                                   {"kind", get_kind},
                                   {"readonly", get_readonly},
                                   {"base", get_base},
                                   {"offset", get_offset},
                                   {"label", get_label},
                                   {"path", get_path},
                                   {"columns", get_columns},
                                   {"categories", get_categories},
                                   {"mode", get_mode},
                                   {"access", get_access},
                                   {"address", get_address},
                                   {"context", clw_get_parent},
                                   {"handle", get_handle},
                                   {0}};
static const luaL_Reg metamethods[] = {
    {"__len", memory_len}, {"__eq", memory_eq}, {"__pairs", memory_pairs}, {NULL, NULL}};

const clw_class clw_memory_class = {.name = "memory",
                                    .methods = clw_access_methods,
                                    .metamethods = metamethods,
                                    .fields = fields,
                                    .queries = queries,
                                    .ask = ask,
                                    .before_asking = before_asking,
                                    .user_values = CLW_TREE,
                                    .release = release,
                                    .describe = describe,
                                    .get_element = clw_get_element,
                                    .set_element = clw_set_element};

void clw_open_memory(lua_State *L) {
  static const luaL_Reg private_functions[] = {{"is_settled", private_is_settled},
                                               {"make_readonly", private_make_readonly},
                                               {"name_columns", private_name_columns},
                                               {NULL, NULL}};
  clw_define_class(L, &clw_memory_class);
  clw_add_private(L, private_functions);
}
