// What every class shares: fields, methods, release, and the record of each in `private.classes`.
#include <string.h>

#include "base/args.h"
#include "base/module.h"
#include "base/object.h"
#include "base/spelling.h"
#include "base/table.h"

// The upvalues of the functions that are made for each class.
#define CLASS_UPVALUE lua_upvalueindex(1)
#define METHODS_UPVALUE lua_upvalueindex(2)
#define MEMBERS_UPVALUE lua_upvalueindex(3)

static const char members_key = 0;

// A table from each name to its clw_field (light userdata) or its position among the queries (an integer).
static void push_members(lua_State *L, const clw_class *class) {
  clw_push_registry_table(L, &members_key, NULL);
  luaL_getsubtable(L, -1, class->name);
  lua_remove(L, -2);
}

static void push_record_part(lua_State *L, const clw_class *class, const char *part) {
  clw_push_private_table(L, "classes");
  luaL_getsubtable(L, -1, class->name);
  luaL_getsubtable(L, -1, part);
  lua_replace(L, -3);
  lua_pop(L, 1);
}

static clw_object *check_self(lua_State *L, const clw_class *class, const char *call) {
  clw_object *object = clw_to_object(L, 1, class);
  if (object) return object;
  clw_fail(L, CLW_INVALID_ARGUMENT, clw_format(L, "call methods with a colon, as in %s:release()", class->name),
           "%s: self must be %s %s object, got %s", call, clw_article(class->name), class->name, clw_describe(L, 1));
}

// Replaces the member on top of the stack by its value.
static void resolve_member(lua_State *L, const clw_class *class, void *target) {
  int member = lua_gettop(L);
  clw_need_stack(L, LUA_MINSTACK);
  if (lua_isinteger(L, member)) {
    if (class->before_asking) class->before_asking(L);
    clw_push_query(L, &class->queries[lua_tointeger(L, member)], class->ask, target);
  } else {
    ((const clw_field *)lua_touserdata(L, member))->get(L, target);
  }
  lua_replace(L, member);
  lua_settop(L, member);
}

static int get_member(lua_State *L) {
  clw_object *object = lua_touserdata(L, 1); // object_index has checked it
  resolve_member(L, object->class, object->class->plain ? object : clw_check_live(L, object));
  return 1;
}

static _Noreturn void raise_unknown_member(lua_State *L, const clw_class *class) {
  const char *help = clw_format(L, "clw.help(%s) lists its fields and methods", class->name);
  if (lua_type(L, 2) != LUA_TSTRING) {
    clw_fail(L, CLW_INVALID_ARGUMENT, help, "cannot index %s with %s", clw_describe(L, 1), clw_describe(L, 2));
  }
  clw_nearest nearest = {.word = lua_tostring(L, 2)};
  const char *recipe = strcmp(class->name, "memory") == 0 ? clw_recipe_hint(L, nearest.word) : NULL;
  if (recipe) {
    clw_fail(L, CLW_INVALID_ARGUMENT, recipe, "%s has no field or method '%s'", clw_describe(L, 1), nearest.word);
  }
  if (!class->plain) clw_nearest_offer(&nearest, "released");
  clw_nearest_offer_keys(L, &nearest, METHODS_UPVALUE);
  clw_nearest_offer_keys(L, &nearest, MEMBERS_UPVALUE);
  clw_fail(L, CLW_INVALID_ARGUMENT, nearest.name ? clw_format(L, "use '%s'; %s", nearest.name, help) : help,
           "%s has no field or method '%.60s'%s", clw_describe(L, 1), nearest.word, clw_did_you_mean(L, &nearest));
}

static int object_index(lua_State *L) {
  const clw_class *class = lua_touserdata(L, CLASS_UPVALUE);
  if (class->get_element && lua_type(L, 2) != LUA_TSTRING) return class->get_element(L);
  lua_settop(L, 2);
  lua_pushvalue(L, 2);
  if (lua_rawget(L, METHODS_UPVALUE) != LUA_TNIL) return 1;
  clw_object *object = check_self(L, class, "__index");
  lua_copy(L, 2, 3);
  if (lua_rawget(L, MEMBERS_UPVALUE) != LUA_TNIL)
    return clw_protected_call(L, object->state, get_member, lua_tostring(L, 2));
  if (class->plain || lua_type(L, 2) != LUA_TSTRING || strcmp(lua_tostring(L, 2), "released") != 0) {
    // The table of methods may have a metatable that loads more of them.
    lua_copy(L, 2, 3);
    if (lua_gettable(L, METHODS_UPVALUE) != LUA_TNIL) return 1;
    raise_unknown_member(L, class);
  }
  lua_pushboolean(L, !clw_is_live(object));
  return 1;
}

static int object_newindex(lua_State *L) {
  const clw_class *class = lua_touserdata(L, CLASS_UPVALUE);
  if (class->set_element && lua_type(L, 2) != LUA_TSTRING) return class->set_element(L);
  check_self(L, class, "__newindex");
  clw_fail(L, CLW_INVALID_ARGUMENT, "keep your own data in a table beside it",
           "cannot set %s on %s: its fields are read-only", clw_describe(L, 2), clw_describe(L, 1));
}

static void drop_claim(clw_object *object) {
  clw_claim *claim = object->claim;
  object->claim = NULL;
  if (claim && !object->state->closed) clw_claim_free(object->state, claim);
}

static int object_gc(lua_State *L) {
  clw_object *object = clw_to_object(L, 1, lua_touserdata(L, CLASS_UPVALUE));
  if (object) drop_claim(object);
  return 0;
}

static int release_live(lua_State *L) {
  clw_object *object = clw_to_object(L, 1, NULL);
  void *target = clw_check(L, 1, object->class, NULL);
  if (object->class->release) object->class->release(L, target);
  drop_claim(object);
  return 0;
}

static int release_object(lua_State *L) {
  clw_object *object = clw_to_object(L, 1, NULL);
  return clw_is_live(object) ? clw_protected_call(L, object->state, release_live, "release") : 0;
}

static int object_release(lua_State *L) {
  check_self(L, lua_touserdata(L, CLASS_UPVALUE), "release");
  return release_object(L);
}

static int object_close(lua_State *L) {
  check_self(L, lua_touserdata(L, CLASS_UPVALUE), "__close");
  bool error_in_flight = !lua_isnoneornil(L, 2);
  lua_settop(L, 1);
  if (!error_in_flight) return release_object(L);
  lua_pushcfunction(L, release_object);
  lua_insert(L, 1);
  lua_pcall(L, 1, 0, 0);
  return 0;
}

static int object_eq(lua_State *L) {
  const clw_class *class = lua_touserdata(L, CLASS_UPVALUE);
  const clw_object *a = clw_to_object(L, 1, class), *b = clw_to_object(L, 2, class);
  void *handle = a && b && clw_is_live(a) && clw_is_live(b) ? class->native(a->claim->target) : NULL;
  lua_pushboolean(L, handle && handle == class->native(b->claim->target));
  return 1;
}

// lua/clw replaces this with something richer.
static int object_tostring(lua_State *L) {
  const clw_class *class = lua_touserdata(L, CLASS_UPVALUE);
  lua_pushfstring(L, "clw.%s%s", class->name, clw_is_live(check_self(L, class, "__tostring")) ? "" : " (released)");
  return 1;
}

static int collect_info(lua_State *L) {
  const clw_class *class = clw_to_object(L, 1, NULL)->class;
  void *target = clw_check(L, 1, class, NULL);
  lua_settop(L, 1);
  push_members(L, class);
  lua_newtable(L);
  for (const clw_query *query = class->queries; query->name; query++) {
    const char *name = clw_push_lower(L, query->name);
    lua_getfield(L, 2, name);
    resolve_member(L, class, target);
    lua_rawset(L, 3);
  }
  clw_set_printer(L, "info");
  return 1;
}

static int object_info(lua_State *L) {
  return clw_protected_call(L, check_self(L, lua_touserdata(L, CLASS_UPVALUE), "info")->state, collect_info, "info");
}

static void set_class_functions(lua_State *L, const clw_class *class, const luaL_Reg *functions) {
  lua_pushlightuserdata(L, (void *)(uintptr_t) class);
  push_record_part(L, class, "methods");
  push_members(L, class);
  luaL_setfuncs(L, functions, 3);
}

// Pops the member on top of the stack into the members, and lists its name in the record's `part`.
static void add_member(lua_State *L, const clw_class *class, const char *part, const char *name) {
  push_members(L, class);
  lua_insert(L, -2);
  lua_setfield(L, -2, name);
  push_record_part(L, class, part);
  lua_pushstring(L, name);
  clw_append(L, -2);
  lua_pop(L, 2);
}

static void define_members(lua_State *L, const clw_class *class) {
  push_record_part(L, class, "queries");
  push_record_part(L, class, "fields");
  if (!class->plain) {
    lua_pushliteral(L, "released");
    lua_rawseti(L, -2, 1);
  }
  lua_pop(L, 2);
  for (const clw_query *query = class->queries; query && query->name; query++) {
    const char *name = clw_push_lower(L, query->name);
    lua_pushinteger(L, query - class->queries);
    add_member(L, class, "queries", name);
    lua_pop(L, 1);
  }
  // Second, so that a field wins over a query of its name.
  for (const clw_field *field = class->fields; field && field->name; field++) {
    lua_pushlightuserdata(L, (void *)(uintptr_t)field);
    add_member(L, class, "fields", field->name);
  }
}

void clw_define_class(lua_State *L, const clw_class *class) {
  static const luaL_Reg common[] = {
      {"__index", object_index}, {"__newindex", object_newindex}, {"__tostring", object_tostring}, {NULL, NULL}};
  static const luaL_Reg owning[] = {{"__gc", object_gc}, {"__close", object_close}, {NULL, NULL}};
  static const luaL_Reg equality[] = {{"__eq", object_eq}, {NULL, NULL}};
  static const luaL_Reg release[] = {{"release", object_release}, {NULL, NULL}};
  static const luaL_Reg info[] = {{"info", object_info}, {NULL, NULL}};
  define_members(L, class);

  push_record_part(L, class, "methods");
  if (!class->plain) set_class_functions(L, class, release);
  if (class->queries) set_class_functions(L, class, info);
  clw_set_functions(L, class->methods);
  lua_pop(L, 1);

  push_record_part(L, class, "metatable");
  set_class_functions(L, class, common);
  if (!class->plain) set_class_functions(L, class, owning);
  if (class->native) set_class_functions(L, class, equality);
  clw_set_functions(L, class->metamethods);
  lua_pushfstring(L, "clw.%s", class->name);
  lua_setfield(L, -2, "__name");
  lua_rawsetp(L, LUA_REGISTRYINDEX, class);
}

void clw_add_methods(lua_State *L, const clw_class *class, const luaL_Reg *methods) {
  push_record_part(L, class, "methods");
  clw_set_functions(L, methods);
  lua_pop(L, 1);
}

void clw_add_metamethods(lua_State *L, const clw_class *class, const luaL_Reg *metamethods) {
  push_record_part(L, class, "metatable");
  clw_set_functions(L, metamethods);
  lua_pop(L, 1);
}
