// clw.struct: element types laid out as OpenCL C lays them out.
#include <string.h>

#include "base/args.h"
#include "base/module.h"
#include "base/spelling.h"
#include "base/table.h"
#include "types/dtype.h"

enum { SOURCE_VALUE = CLW_PARENT, NAMES_VALUE };
enum { DEEPEST_NESTING = 32 };
#define LARGEST_STRUCT CLW_GIB

typedef struct struct_object {
  clw_object object;
  clw_dtype type;
  int depth;
  clw_member members[];
} struct_object;

// One table finds a struct by its name, its source and its clw_dtype.
static const char structs_key = 0;

const clw_dtype *clw_to_struct(lua_State *L, int index) {
  const struct_object *self = (struct_object *)clw_to_object(L, index, &clw_struct_class);
  return self ? &self->type : NULL;
}

const clw_dtype *clw_find_struct(lua_State *L, const char *name) {
  clw_push_registry_table(L, &structs_key, NULL);
  lua_getfield(L, -1, name);
  const clw_dtype *type = clw_to_struct(L, -1);
  lua_pop(L, 2);
  return type;
}

void clw_push_struct(lua_State *L, const clw_dtype *type) {
  clw_push_registry_table(L, &structs_key, NULL);
  lua_rawgetp(L, -1, type);
  lua_remove(L, -2);
}

const clw_member *clw_check_member(lua_State *L, const clw_dtype *type, int key, const char *code, const char *what) {
  if (lua_type(L, key) != LUA_TSTRING) {
    const char *got = clw_describe(L, key);
    clw_fail(L, code, clw_format(L, "name each field, as in {%s = ...}", type->members[0].name),
             "%s: the fields of struct %s have names, but got %s", what, type->name, got);
  }
  clw_nearest nearest = {.word = lua_tostring(L, key)};
  for (size_t i = 0; i < type->member_count; i++) {
    if (strcmp(type->members[i].name, nearest.word) == 0) return &type->members[i];
  }
  for (size_t i = 0; i < type->member_count; i++) clw_nearest_offer(&nearest, type->members[i].name);
  const char *hint = nearest.name ? clw_format(L, "use '%s'", nearest.name)
                                  : clw_format(L, "use one of its fields, such as '%s'", type->members[0].name);
  clw_fail(L, code, hint, "%s: struct %s has no field '%.60s'%s", what, type->name, nearest.word,
           clw_did_you_mean(L, &nearest));
}

static bool is_among(lua_State *L, const char *name, const char *words) {
  bool found = strstr(words, clw_format(L, " %s ", name));
  lua_pop(L, 1);
  return found;
}

static bool is_plain_name(lua_State *L, const char *name) {
  static const char reserved[] = " void bool struct union enum typedef const global local constant private kernel "
                                 "if else for while do return unsigned signed ";
  return clw_is_identifier(name) && !is_among(L, name, reserved) && !clw_find_c_dtype(name);
}

// The string is kept in the table at `names`.
static const char *check_name(lua_State *L, int index, int names, const char *what, bool any) {
  const char *name = clw_check_string(L, index, what);
  if (!any && !is_plain_name(L, name)) clw_raise_expected(L, index, what, "a C identifier that is not a reserved word");
  lua_pushvalue(L, index);
  clw_append(L, names);
  return name;
}

static void read_member(lua_State *L, struct_object *self, int names, bool any_name) {
  int field = lua_gettop(L);
  size_t parts = lua_istable(L, field) ? clw_check_list(L, field, "a field") : 0;
  if (parts < 2 || parts > 3) clw_raise_expected(L, field, "each field", "a list {name, type} or {name, type, count}");
  clw_dtype *type = &self->type;
  clw_member *member = &self->members[type->member_count];
  for (int i = 1; i <= 3; i++) lua_geti(L, field, i);
  member->name = check_name(L, field + 1, names, "a field's name", any_name);
  member->type = clw_check_dtype(L, field + 2);
  member->length = parts == 3 ? clw_check_count(L, field + 3, "a field's count", CLW_INVALID_ARGUMENT) : 0;
  if (parts == 3 && member->length == 0) clw_raise_expected(L, field + 3, "a field's count", "at least 1");
  for (const clw_member *other = self->members; other < member; other++) {
    if (strcmp(other->name, member->name) != 0) continue;
    clw_fail(L, CLW_INVALID_ARGUMENT, "give each field its own name", "struct %s has two fields named '%s'", type->name,
             member->name);
  }
  if (member->type->scalar == CLW_STRUCT) {
    const struct_object *inner = CLW_ITEM((uintptr_t)member->type, struct_object, type);
    if (inner->depth >= self->depth) self->depth = inner->depth + 1;
  }
  member->offset = clw_round_up(type->size, member->type->align);
  size_t count = clw_max(member->length, 1);
  if (count > LARGEST_STRUCT || member->offset + count * member->type->size > LARGEST_STRUCT ||
      self->depth > DEEPEST_NESTING) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "keep large arrays in memory of their own, and point to them",
             "struct %s is larger than %s or nested more than %d deep", type->name, CLW_SIZE(LARGEST_STRUCT),
             DEEPEST_NESTING);
  }
  type->size = member->offset + count * member->type->size;
  type->align = clw_max(type->align, member->type->align);
  type->has_pointers |= member->type->has_pointers;
  type->member_count++;
  lua_settop(L, field - 1);
}

// Adds what a member needs before it to the string on top of the stack.
static void add_prerequisite(lua_State *L, const clw_dtype *type) {
  const char *tag = type->scalar == CLW_POINTER ? strstr(type->c_name, "struct ") : NULL;
  if (tag) {
    clw_format(L, "struct %.*s;\n", (int)strcspn(tag + strlen("struct "), " "), tag + strlen("struct "));
  } else if (type->scalar == CLW_STRUCT) {
    clw_push_struct(L, type);
    lua_getiuservalue(L, -1, SOURCE_VALUE);
    lua_remove(L, -2);
  } else {
    return;
  }
  if (strstr(lua_tostring(L, -2), lua_tostring(L, -1))) {
    lua_pop(L, 1);
  } else {
    lua_concat(L, 2);
  }
}

// Moves the members to where a compiler has put them, as the table at `layout` says. False if they were there already.
static bool place_members(lua_State *L, struct_object *self, int layout) {
  clw_dtype *type = &self->type;
  size_t size = clw_option_count(L, layout, "size", 0), align = clw_option_count(L, layout, "align", 1), end = 0;
  bool moved = size != type->size || align != type->align, sound = align && size % align == 0 && size <= LARGEST_STRUCT;
  for (size_t i = 0; i < type->member_count; i++) {
    clw_member *member = &self->members[i];
    lua_geti(L, layout, (lua_Integer)i + 1);
    size_t offset = clw_check_count(L, -1, "a field's offset", CLW_INVALID_ARGUMENT);
    lua_pop(L, 1);
    // Stored pointers are looked for at multiples of their size.
    bool hides_pointer = member->type->has_pointers && (offset | size) % sizeof(void *) != 0;
    sound &= offset >= end && offset <= size && !hides_pointer;
    moved |= offset != member->offset;
    member->offset = offset;
    end = offset + clw_max(member->length, 1) * member->type->size;
  }
  if (!sound || end > size) clw_raise_expected(L, layout, "the layout", "one with room for each field");
  type->size = size;
  type->align = align;
  return moved;
}

static void add_padding(lua_State *L, size_t from, size_t to) {
  if (from == to) return;
  clw_format(L, "  uchar clw_padding_%zu[%zu];\n", from, to - from);
  lua_concat(L, 2);
}

// A field that OpenCL C cannot name goes by its position. Its own name follows, since equal sources are one type.
static const char *push_declared_name(lua_State *L, const char *name, size_t position) {
  static const char taken[] = " auto break case continue default extern goto inline register restrict sizeof static "
                              "switch volatile true false generic pipe read_only write_only read_write vec_step "
                              "NULL NAN INFINITY ";
  if (is_plain_name(L, name) && !is_among(L, name, taken)) return lua_pushstring(L, name);
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  clw_format(L, "clw_field_%zu /* ", position);
  luaL_addvalue(&text);
  for (const unsigned char *byte = (const unsigned char *)name; *byte; byte++) {
    clw_format(L, *byte >= ' ' && *byte <= '~' && !strchr("%*?\\", *byte) ? "%c" : "%%%02X", *byte);
    luaL_addvalue(&text);
  }
  luaL_addstring(&text, " */");
  luaL_pushresult(&text);
  return lua_tostring(L, -1);
}

// Guarded, so that the sources of several structs can stand together.
static void push_source(lua_State *L, const clw_dtype *type, bool placed) {
  lua_pushliteral(L, "");
  for (size_t i = 0; i < type->member_count; i++) add_prerequisite(L, type->members[i].type);
  clw_format(L, "#ifndef CLW_STRUCT_%s\n#define CLW_STRUCT_%s\ntypedef struct ", type->name, type->name);
  if (placed) clw_format(L, "__attribute__((packed, aligned(%zu))) ", type->align);
  clw_format(L, "%s {\n", type->name);
  lua_concat(L, placed ? 4 : 3);
  size_t end = 0;
  for (const clw_member *member = type->members; member < type->members + type->member_count; member++) {
    if (placed) add_padding(L, end, member->offset);
    end = member->offset + clw_max(member->length, 1) * member->type->size;
    const char *name = push_declared_name(L, member->name, (size_t)(member - type->members) + 1);
    clw_format(L, member->length ? "  %s%s%s[%zu];\n" : "  %s%s%s;\n", member->type->c_name,
               member->type->scalar == CLW_POINTER ? "" : " ", name, member->length);
    lua_remove(L, -2);
    lua_concat(L, 2);
  }
  if (placed) add_padding(L, end, type->size);
  clw_format(L, "} %s;\n#endif\n", type->name);
  lua_concat(L, 2);
}

static int push_defined(lua_State *L, bool any_field_names) {
  enum { NAME = 1, FIELDS, LAYOUT, NAMES, STRUCT, STRUCTS, SOURCE };
  lua_settop(L, LAYOUT);
  lua_newtable(L);
  const char *name = check_name(L, NAME, NAMES, "the struct's name", false);
  const clw_dtype *namesake = clw_find_dtype(L, name);
  if (namesake && namesake->scalar != CLW_STRUCT)
    clw_raise_expected(L, NAME, "the struct's name", "a name that no other type has");
  size_t count = clw_check_list(L, FIELDS, "the fields");
  if (count == 0 || count > UINT16_MAX) clw_raise_expected(L, FIELDS, "the fields", "a list of 1 to 65535 fields");
  struct_object *self = clw_push_object(L, &clw_struct_class, sizeof *self + count * sizeof(clw_member), NULL, 0);
  self->type =
      (clw_dtype){.name = name, .c_name = name, .scalar = CLW_STRUCT, .width = 1, .align = 1, .members = self->members};
  for (size_t i = 0; i < count; i++) {
    lua_geti(L, FIELDS, (lua_Integer)i + 1);
    read_member(L, self, NAMES, any_field_names);
  }
  self->type.size = clw_round_up(self->type.size, self->type.align);
  bool placed = lua_istable(L, LAYOUT) && place_members(L, self, LAYOUT);
  lua_settop(L, STRUCT);
  lua_pushvalue(L, NAMES);
  lua_setiuservalue(L, STRUCT, NAMES_VALUE);
  clw_push_registry_table(L, &structs_key, NULL);
  push_source(L, &self->type, placed);
  lua_pushvalue(L, SOURCE);
  lua_setiuservalue(L, STRUCT, SOURCE_VALUE);

  // The same definition again is the same type.
  lua_pushvalue(L, SOURCE);
  if (lua_rawget(L, STRUCTS) == LUA_TNIL) {
    lua_pushvalue(L, STRUCT);
    lua_rawsetp(L, STRUCTS, &self->type);
    lua_pushvalue(L, SOURCE);
    lua_pushvalue(L, STRUCT);
    lua_rawset(L, STRUCTS);
    lua_pushvalue(L, STRUCT);
  }
  return 1;
}

static int lua_struct(lua_State *L) {
  lua_settop(L, 2);
  push_defined(L, false);
  clw_push_registry_table(L, &structs_key, NULL);
  lua_pushvalue(L, -2);
  lua_setfield(L, -2, clw_to_struct(L, -1)->name);
  lua_pop(L, 1);
  return 1;
}

static int private_unnamed_struct(lua_State *L) { return push_defined(L, true); }

static int struct_offset(lua_State *L) {
  const struct_object *self = clw_check(L, 1, &clw_struct_class, NULL);
  lua_settop(L, 2);
  lua_pushinteger(L, (lua_Integer)clw_check_member(L, &self->type, 2, CLW_INVALID_ARGUMENT, "offset")->offset);
  return 1;
}

static const clw_dtype *type_of(void *self) { return &((struct_object *)self)->type; }

static void get_name(lua_State *L, void *self) { lua_pushstring(L, type_of(self)->name); }

static void get_size(lua_State *L, void *self) { lua_pushinteger(L, (lua_Integer)type_of(self)->size); }

static void get_align(lua_State *L, void *self) { lua_pushinteger(L, (lua_Integer)type_of(self)->align); }

static void get_fields(lua_State *L, void *self) {
  const clw_dtype *type = type_of(self);
  lua_newtable(L);
  for (const clw_member *member = type->members; member < type->members + type->member_count; member++) {
    lua_createtable(L, 3, 0);
    lua_pushstring(L, member->name);
    clw_append(L, -2);
    if (member->type->scalar == CLW_STRUCT) {
      clw_push_struct(L, member->type);
    } else {
      lua_pushstring(L, member->type->name);
    }
    clw_append(L, -2);
    if (member->length) lua_pushinteger(L, (lua_Integer)member->length);
    if (member->length) clw_append(L, -2);
    clw_append(L, -2);
  }
  clw_set_printer(L, "list");
}

static const luaL_Reg methods[] = {{"offset", struct_offset}, {NULL, NULL}};
static const clw_field fields[] = {{"name", get_name},     {"size", get_size},         {"align", get_align},
                                   {"fields", get_fields}, {"source", clw_get_parent}, {0}};

const clw_class clw_struct_class = {
    .name = "struct", .methods = methods, .fields = fields, .user_values = NAMES_VALUE, .plain = true};

void clw_open_structs(lua_State *L) {
  static const luaL_Reg functions[] = {{"struct", lua_struct}, {NULL, NULL}};
  // For structs that clw finds in sources and files, which must not take over a name that the script uses.
  static const luaL_Reg private_functions[] = {{"unnamed_struct", private_unnamed_struct}, {NULL, NULL}};
  clw_add_private(L, private_functions);
  clw_define_class(L, &clw_struct_class);
  clw_add_public(L, functions);
}
