#include "image/sampler.h"

#include "base/args.h"
#include "base/module.h"
#include "image/image_format.h"

// Both are in the order of OpenCL's numbers, from CL_ADDRESS_NONE and CL_FILTER_NEAREST.
static const char *const addressings[] = {"none", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat", NULL};
static const char *const filters[] = {"nearest", "linear", NULL};

static void destroy(clw_counted *counted) {
  const clw_sampler *sampler = (clw_sampler *)counted;
  if (sampler->handle) clReleaseSampler(sampler->handle);
}

static int context_sampler(lua_State *L) {
  static const char *const names[] = {"normalized", "addressing", "filter", NULL};
  static const clw_lifetime lifetime = {.destroy = destroy};
  clw_context *context = clw_check(L, 1, &clw_context_class, NULL);
  lua_settop(L, 2);
  clw_check_options(L, 2, names);
  clw_sampler *sampler = clw_new(L, &lifetime, sizeof *sampler, context);
  sampler->context = context;
  sampler->serial = ++context->counted.state->scheduler->serial;
  sampler->normalized = clw_option_flag(L, 2, "normalized", false);
  sampler->addressing = clw_option_choice(L, 2, "addressing", addressings, CL_ADDRESS_CLAMP_TO_EDGE - CL_ADDRESS_NONE);
  sampler->filter = clw_option_choice(L, 2, "filter", filters, 0);
  cl_addressing_mode addressing = CL_ADDRESS_NONE + (cl_uint)sampler->addressing;
  if (!sampler->normalized && (addressing == CL_ADDRESS_REPEAT || addressing == CL_ADDRESS_MIRRORED_REPEAT)) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "pass normalized = true, and read at coordinates that run from 0 to 1",
             "sampler: addressing \"%s\" works only with normalized coordinates", addressings[sampler->addressing]);
  }
  clw_check_image_support(L, context);
  clw_check_open(L, context);
  cl_int status = CL_SUCCESS;
  cl_sampler handle = clCreateSampler(context->handle, sampler->normalized, addressing,
                                      CL_FILTER_NEAREST + (cl_uint)sampler->filter, &status);
  clw_check_status(L, status, "clCreateSampler", context->device->name);
  sampler->handle = handle;
  clw_push_owned(L, &clw_sampler_class, sizeof(clw_object), sampler, context);
  return 1;
}

static void get_normalized(lua_State *L, void *sampler) { lua_pushboolean(L, ((clw_sampler *)sampler)->normalized); }

static void get_addressing(lua_State *L, void *sampler) {
  lua_pushstring(L, addressings[((clw_sampler *)sampler)->addressing]);
}

static void get_filter(lua_State *L, void *sampler) { lua_pushstring(L, filters[((clw_sampler *)sampler)->filter]); }

static void *native(void *sampler) { return ((clw_sampler *)sampler)->handle; }

static cl_int ask(void *sampler, cl_uint id, size_t size, void *value, size_t *size_returned) {
  return clGetSamplerInfo(native(sampler), id, size, value, size_returned);
}

static const clw_constant addressing_modes[] = {
    CLW_CONSTANT(CL_ADDRESS_, NONE),   CLW_CONSTANT(CL_ADDRESS_, CLAMP_TO_EDGE),   CLW_CONSTANT(CL_ADDRESS_, CLAMP),
    CLW_CONSTANT(CL_ADDRESS_, REPEAT), CLW_CONSTANT(CL_ADDRESS_, MIRRORED_REPEAT), {0}};
static const clw_constant filter_modes[] = {CLW_CONSTANT(CL_FILTER_, NEAREST), CLW_CONSTANT(CL_FILTER_, LINEAR), {0}};

static const clw_query queries[] = {
    CLW_QUERY(CL_SAMPLER_, NORMALIZED_COORDS, CLW_BOOL),
    CLW_QUERY_OF(CL_SAMPLER_, ADDRESSING_MODE, CLW_ENUM, addressing_modes),
    CLW_QUERY_OF(CL_SAMPLER_, FILTER_MODE, CLW_ENUM, filter_modes),
    CLW_QUERY(CL_SAMPLER_, CONTEXT, CLW_HANDLE),
    CLW_QUERY(CL_SAMPLER_, REFERENCE_COUNT, CLW_NUMBER),
    CLW_QUERY(CL_SAMPLER_, PROPERTIES, CLW_ENUMS),
    {0},
};

static const clw_field fields[] = {{"normalized", get_normalized}, {"addressing", get_addressing},
                                   {"filter", get_filter},         {"context", clw_get_parent},
                                   {"handle", clw_get_handle},     {0}};

const clw_class clw_sampler_class = {
    .name = "sampler", .fields = fields, .queries = queries, .ask = ask, .native = native};

void clw_open_samplers(lua_State *L) {
  static const luaL_Reg context_methods[] = {{"sampler", context_sampler}, {NULL, NULL}};
  clw_define_class(L, &clw_sampler_class);
  clw_add_methods(L, &clw_context_class, context_methods);
}
