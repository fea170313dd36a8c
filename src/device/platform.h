#ifndef CLW_PLATFORM_H
#define CLW_PLATFORM_H

#include "base/object.h"

typedef struct clw_platform {
  clw_counted counted;
  cl_platform_id id;
} clw_platform;

extern const clw_class clw_platform_class;

// These return scratch memory, and a count of 0 when there are none.
cl_platform_id *clw_platform_ids(lua_State *L, cl_uint *count);
cl_device_id *clw_device_ids(lua_State *L, cl_platform_id platform, cl_uint *count);

const char *clw_platform_name(lua_State *L, cl_platform_id id);
void clw_push_platform(lua_State *L, cl_platform_id id);

#endif
