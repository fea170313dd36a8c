#include "base/object.h"

#include <string.h>

#include "base/args.h"

static const char object_tag = 0;

void *clw_push_object(lua_State *L, const clw_class *class, size_t size, void *target, int parent) {
  if (parent) parent = lua_absindex(L, parent);
  clw_need_stack(L, 4);
  clw_object *object = lua_newuserdatauv(L, size, class->user_values > CLW_PARENT ? class->user_values : CLW_PARENT);
  memset(object, 0, size);
  lua_rawgetp(L, LUA_REGISTRYINDEX, class);
  clw_state *state = target ? ((clw_counted *)target)->state : clw_state_of(L);
  *object = (clw_object){&object_tag, lua_topointer(L, -1), class, state, NULL};
  lua_setmetatable(L, -2);
  if (parent) {
    lua_pushvalue(L, parent);
    lua_setiuservalue(L, -2, CLW_PARENT);
  }
  if (!target) return object;
  // A finalizer or a metamethod may have released it, or its context, since the call began.
  if (((clw_counted *)target)->revoked) clw_raise_released(L, class->name);
  object->claim = clw_claim_new(L, target);
  return object;
}

clw_object *clw_to_object(lua_State *L, int index, const clw_class *class) {
  clw_object *object = lua_touserdata(L, index);
  if (!object || lua_rawlen(L, index) < sizeof *object || !lua_getmetatable(L, index)) return NULL;
  bool genuine = object->metatable == lua_topointer(L, -1) && object->tag == &object_tag;
  lua_pop(L, 1);
  return genuine && (!class || object->class == class) ? object : NULL;
}

const char *clw_article(const char *noun) { return strchr("aeio", noun[0]) ? "an" : "a"; }

void clw_raise_released(lua_State *L, const char *name) {
  clw_fail(L, CLW_RELEASED,
           "release it, and the memory or context that it came from, only after its last use; `.released` tells",
           "%s: the %s was released", clw_state_of(L)->call, name);
}

void *clw_check_live(lua_State *L, const clw_object *object) {
  if (!clw_is_live(object)) clw_raise_released(L, object->class->name);
  clw_borrow(L, object->claim->target);
  return object->claim->target;
}

void *clw_check(lua_State *L, int index, const clw_class *class, const char *what) {
  clw_object *object = clw_to_object(L, index, class);
  if (!object) {
    index = lua_absindex(L, index);
    const char *got = clw_describe(L, index), *call = clw_state_of(L)->call;
    const char *expected = clw_format(L, "%s %s object", clw_article(class->name), class->name);
    const char *hint = what ? clw_format(L, "pass %s", expected)
                            : clw_format(L, "call methods with a colon, as in %s:%s(...)", class->name, call);
    clw_fail(L, CLW_INVALID_ARGUMENT, hint, "%s: %s must be %s, got %s", call, what ? what : "self", expected, got);
  }
  return class->plain ? object : clw_check_live(L, object);
}

void clw_get_parent(lua_State *L, void *target) {
  (void)target;
  lua_getiuservalue(L, 1, CLW_PARENT);
}

void clw_get_handle(lua_State *L, void *target) {
  void *handle = clw_to_object(L, 1, NULL)->class->native(target);
  if (handle) {
    lua_pushlightuserdata(L, handle);
  } else {
    lua_pushnil(L);
  }
}
