// The entry points that the ICD loader calls.
#include "layer.h"

#include <CL/cl_layer.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

cl_icd_dispatch hooks, driver;
const char *call_names[SLOTS];
bool layer_is_active;

EXPORT cl_int CL_API_CALL clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
                                         size_t *param_value_size_ret) {
  cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (param_name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  return answer(&version, sizeof version, param_value_size, param_value, param_value_size_ret);
}

// The loader sends the calls whose slots are empty straight to the driver.
EXPORT cl_int CL_API_CALL clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                                      cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret) {
  size_t slots = num_entries < SLOTS ? num_entries : SLOTS;
  memcpy(&driver, target_dispatch, slots * sizeof(void *));
  *num_entries_ret = (cl_uint)slots;
  *layer_dispatch_ret = &hooks;
  layer_is_active = true;
  return CL_SUCCESS;
}

void violation(const char *format, ...) {
  char message[256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  fprintf(stderr, "layer violation: %s\n", message);

  const char *path = getenv("CLW_LAYER_LOG");
  FILE *log = path ? fopen(path, "a") : NULL;
  if (!log) return;
  fprintf(log, "layer violation: %s\n", message);
  fclose(log);
}

void *allocate_zeroed(size_t size) {
  void *memory = calloc(1, size);
  if (!memory) abort();
  return memory;
}
