#include "device/platform.h"

#include "base/error.h"
#include "base/module.h"
#include "base/os.h"
#include "base/os_stacks.h"

enum { MOST_PLATFORMS = 32 };

typedef struct listing {
  cl_platform_id platform; // NULL for the list of platforms.
  cl_uint room, *count;
  void *ids;
  cl_int status;
} listing;

static void ask_for_ids(void *data) {
  listing *job = data;
  job->status = job->platform ? clGetDeviceIDs(job->platform, CL_DEVICE_TYPE_ALL, job->room, job->ids, job->count)
                              : clGetPlatformIDs(job->room, job->ids, job->count);
}

// Under CLW_LOCK_DISCOVERY.
static bool is_first_call(cl_platform_id platform) {
  static cl_platform_id asked[MOST_PLATFORMS];
  static size_t count;
  for (size_t i = 0; i < count; i++) {
    if (asked[i] == platform) return false;
  }
  if (count < MOST_PLATFORMS) asked[count++] = platform;
  return true;
}

// Loaders and drivers set themselves up in their first call, and a second thread that arrives meanwhile sees nothing.
static cl_int discover(cl_platform_id platform, cl_uint room, void *ids, cl_uint *count) {
  clw_os_lock(CLW_LOCK_DISCOVERY);
  // PoCL-Remote starts its network threads here, and their write to a dead server would kill the process.
  bool was_blocked = clw_os_block_sigpipe(true);
  listing job = {.platform = platform, .room = room, .ids = ids};
  job.count = count;
  if (is_first_call(platform)) {
    clw_os_with_large_stacks(ask_for_ids, &job);
  } else {
    ask_for_ids(&job);
  }
  clw_os_block_sigpipe(was_blocked);
  clw_os_unlock(CLW_LOCK_DISCOVERY);
  return job.status;
}

static void *list_ids(lua_State *L, cl_platform_id platform, cl_uint *count) {
  cl_int status = discover(platform, 0, NULL, count);
  if (status == CL_PLATFORM_NOT_FOUND_KHR || status == CL_DEVICE_NOT_FOUND) {
    *count = 0;
    return NULL;
  }
  void *ids = status == CL_SUCCESS ? clw_scratch(L, *count, sizeof(void *)) : NULL;
  if (ids && *count) status = discover(platform, *count, ids, NULL);
  clw_check_status(L, status, platform ? "clGetDeviceIDs" : "clGetPlatformIDs", NULL);
  return ids;
}

cl_platform_id *clw_platform_ids(lua_State *L, cl_uint *count) { return list_ids(L, NULL, count); }

cl_device_id *clw_device_ids(lua_State *L, cl_platform_id platform, cl_uint *count) {
  return list_ids(L, platform, count);
}

static cl_int ask(void *platform, cl_uint id, size_t size, void *value, size_t *size_returned) {
  return clGetPlatformInfo(((clw_platform *)platform)->id, id, size, value, size_returned);
}

const char *clw_platform_name(lua_State *L, cl_platform_id id) {
  size_t size = 0;
  const char *name = clw_ask_raw(L, ask, &(clw_platform){.id = id}, CL_PLATFORM_NAME, &size);
  return name ? name : "";
}

void clw_push_platform(lua_State *L, cl_platform_id id) {
  static const clw_lifetime lifetime = {0};
  clw_platform *platform = clw_new(L, &lifetime, sizeof *platform, NULL);
  platform->id = id;
  clw_push_object(L, &clw_platform_class, sizeof(clw_object), platform, 0);
}

static int lua_platforms(lua_State *L) {
  cl_uint count = 0;
  cl_platform_id *ids = clw_platform_ids(L, &count);
  lua_newtable(L);
  for (cl_uint i = 0; i < count; i++) {
    clw_push_platform(L, ids[i]);
    lua_rawseti(L, -2, i + 1);
  }
  clw_set_printer(L, "platforms");
  return 1;
}

static void *native(void *platform) { return ((clw_platform *)platform)->id; }

static const clw_query queries[] = {
    CLW_QUERY(CL_PLATFORM_, NAME, CLW_STRING),
    CLW_QUERY(CL_PLATFORM_, VENDOR, CLW_STRING),
    CLW_QUERY(CL_PLATFORM_, VERSION, CLW_STRING),
    CLW_QUERY(CL_PLATFORM_, NUMERIC_VERSION, CLW_VERSION),
    CLW_QUERY(CL_PLATFORM_, PROFILE, CLW_STRING),
    CLW_QUERY(CL_PLATFORM_, EXTENSIONS, CLW_WORDS),
    CLW_QUERY(CL_PLATFORM_, EXTENSIONS_WITH_VERSION, CLW_VERSIONS),
    CLW_QUERY(CL_PLATFORM_, HOST_TIMER_RESOLUTION, CLW_NUMBER),
    CLW_QUERY(CL_PLATFORM_, ICD_SUFFIX_KHR, CLW_STRING),
    {0},
};

const clw_class clw_platform_class = {.name = "platform",
                                      .fields = (const clw_field[]){{"handle", clw_get_handle}, {0}},
                                      .queries = queries,
                                      .ask = ask,
                                      .native = native};

void clw_open_platforms(lua_State *L) {
  static const luaL_Reg functions[] = {{"platforms", lua_platforms}, {NULL, NULL}};
  clw_define_class(L, &clw_platform_class);
  clw_define_printer(L, "platforms");
  clw_add_public(L, functions);
}
