// Kernel arguments that are images, samplers and pipes.
#include "compute/binding.h"

bool clw_bind_object(lua_State *L, clw_arguments *arguments, const clw_parameter *parameter, clw_binding *binding,
                     int index) {
  (void)arguments;
  (void)binding;
  if (parameter->kind == CLW_UNKNOWN_PARAMETER) return false;
  clw_raise_wrong_argument(L, parameter, index, "an image, a sampler or a pipe", NULL);
}
