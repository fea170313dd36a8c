// A prelude with the math functions that some drivers get wrong on vectors of 16, such as guarded_sin_float16. Here no
// lane depends on its neighbours. The quirks arrive as build options.

#define DEFINE(name, type) static inline __attribute__((always_inline)) type##16 name##_##type##16

#ifdef QUIRK_WRONG_VECTOR_SINES
// A huge lane spoils the small ones, so huge lanes are computed one by one.
#define GUARD_SINE(name, function, type)                                                                               \
  DEFINE(name, type)(type##16 x) {                                                                                     \
    type##16 small = function(fabs(x) >= (type)(1 << 22) ? (type##16)0 : x);                                           \
    if (!any(fabs(x) >= (type)(1 << 22))) return small;                                                                \
    type given[16], lanes[16];                                                                                         \
    vstore16(x, 0, given);                                                                                             \
    vstore16(small, 0, lanes);                                                                                         \
    for (int lane = 0; lane < 16; lane++)                                                                              \
      if (fabs(given[lane]) >= (type)(1 << 22)) lanes[lane] = function(given[lane]);                                   \
    return vload16(0, lanes);                                                                                          \
  }
#else
#define GUARD_SINE(name, function, type)                                                                               \
  DEFINE(name, type)(type##16 x) { return function(x); }
#endif

GUARD_SINE(guarded_sin, sin, float)
GUARD_SINE(guarded_cos, cos, float)
GUARD_SINE(guarded_tan, tan, float)
#define guarded_pow_float16 pow
#define guarded_powr_float16 powr
#define guarded_fmod_float16 fmod
#define guarded_remainder_float16 remainder

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

// Those for processors whose widest vectors are AVX2's are known to be right.
#if defined(QUIRK_WRONG_VECTOR_POWERS) && (defined(__AVX512F__) || !defined(__AVX2__))
#define GUARD_POWER(name, function)                                                                                    \
  DEFINE(name, double)(double16 x, double16 y) {                                                                       \
    double left[16], right[16];                                                                                        \
    vstore16(x, 0, left);                                                                                              \
    vstore16(y, 0, right);                                                                                             \
    for (int lane = 0; lane < 16; lane++) left[lane] = function(left[lane], right[lane]);                              \
    return vload16(0, left);                                                                                           \
  }
#else
#define GUARD_POWER(name, function)                                                                                    \
  DEFINE(name, double)(double16 x, double16 y) { return function(x, y); }
#endif

GUARD_SINE(guarded_sin, sin, double)
GUARD_SINE(guarded_cos, cos, double)
GUARD_SINE(guarded_tan, tan, double)
GUARD_POWER(guarded_pow, pow)
GUARD_POWER(guarded_powr, powr)
GUARD_POWER(guarded_fmod, fmod)
GUARD_POWER(guarded_remainder, remainder)
#undef GUARD_POWER
#endif

#undef GUARD_SINE
#undef DEFINE
