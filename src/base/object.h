// The userdata that scripts hold, their classes, and the one gate that checks them.
#ifndef CLW_OBJECT_H
#define CLW_OBJECT_H

#include "base/counted.h"
#include "base/info.h"

typedef struct clw_object clw_object;

// `get` pushes one value. The object is at stack index 1, alive, and `target` is what it claims.
typedef struct clw_field {
  const char *name;
  void (*get)(lua_State *L, void *target);
} clw_field;

// Lists end with a zeroed entry. All but `name` are optional.
typedef struct clw_class {
  const char *name;
  const luaL_Reg *methods, *metamethods;
  const clw_field *fields;
  const clw_query *queries;
  clw_ask ask;
  int user_values; // At least CLW_PARENT.
  bool plain;      // Owns nothing, so it has no target and cannot be released.

  // The OpenCL handle behind a target, or NULL. Objects with the same one are equal.
  void *(*native)(void *target);
  // Runs before an explicit release drops the claim of the object at index 1. May wait and raise.
  void (*release)(lua_State *L, void *target);
  // Runs before `ask`, with the object at index 1. May raise.
  void (*before_asking)(lua_State *L);
  // Pushes and returns a phrase for messages, such as "a buffer of 3 float".
  const char *(*describe)(lua_State *L, const clw_object *object);
  // __index and __newindex for all keys but strings. Not protected, for speed.
  lua_CFunction get_element, set_element;
} clw_class;

struct clw_object {
  const void *tag, *metatable; // Together they tell a clw object from any other userdata.
  const clw_class *class;
  clw_state *state;
  clw_claim *claim;
};

// The first user value is the object that this one keeps alive: its context, for most.
enum { CLW_PARENT = 1 };

void clw_define_class(lua_State *L, const clw_class *class);
// For upper layers, which add methods to the classes below them.
void clw_add_methods(lua_State *L, const clw_class *class, const luaL_Reg *methods);
void clw_add_metamethods(lua_State *L, const clw_class *class, const luaL_Reg *metamethods);

// Pushes a zeroed userdata of `size` bytes that starts with a clw_object and claims `target` (NULL if plain).
// The value at `parent` (0 for none) becomes its CLW_PARENT.
void *clw_push_object(lua_State *L, const clw_class *class, size_t size, void *target, int parent);

// NULL unless the value is an object of `class`, or of any class if that is NULL. It may be released.
clw_object *clw_to_object(lua_State *L, int index, const clw_class *class);

static inline bool clw_is_live(const clw_object *object) {
  return object->class->plain || (!object->state->closed && object->claim && object->claim->target);
}

// The gate: raises unless the value is a live object of `class`, and returns its target, borrowed (the object itself if
// it is plain). `what` names the argument; NULL means the object that a method is called on.
void *clw_check(lua_State *L, int index, const clw_class *class, const char *what);

// The gate's second half, for an object that is known and not plain.
void *clw_check_live(lua_State *L, const clw_object *object);

_Noreturn void clw_raise_released(lua_State *L, const char *name);

// "a" or "an".
const char *clw_article(const char *noun);

// Fields that return CLW_PARENT, and the class's `native`.
void clw_get_parent(lua_State *L, void *target);
void clw_get_handle(lua_State *L, void *target);

#endif
