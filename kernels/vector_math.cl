// A prelude with sin, cos and tan for vectors of 16, such as guarded_sin_float16. PoCL's own give wrong results for
// the small lanes when another lane is huge, so huge lanes are computed one by one. No lane depends on its neighbours.

#define GUARD(guarded, function, type)                                                                                 \
  static inline __attribute__((always_inline)) type##16 guarded##_##type##16(type##16 x) {                             \
    type##16 small = function(fabs(x) >= (type)(1 << 22) ? (type##16)0 : x);                                           \
    if (!any(fabs(x) >= (type)(1 << 22))) return small;                                                                \
    type given[16], lanes[16];                                                                                         \
    vstore16(x, 0, given);                                                                                             \
    vstore16(small, 0, lanes);                                                                                         \
    for (int lane = 0; lane < 16; lane++)                                                                              \
      if (fabs(given[lane]) >= (type)(1 << 22)) lanes[lane] = function(given[lane]);                                   \
    return vload16(0, lanes);                                                                                          \
  }

GUARD(guarded_sin, sin, float)
GUARD(guarded_cos, cos, float)
GUARD(guarded_tan, tan, float)

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
GUARD(guarded_sin, sin, double)
GUARD(guarded_cos, cos, double)
GUARD(guarded_tan, tan, double)
#endif

#undef GUARD
