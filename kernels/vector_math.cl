// Goes before an expression that works on vectors of 16 LANE_TYPE. PoCL's vector sin, cos and tan give wrong results
// for the small lanes when another lane is huge, so such vectors are computed lane by lane.

#define GUARD(guarded, function)                                                                                       \
  static inline __attribute__((always_inline)) LANES_TYPE guarded(LANES_TYPE x) {                                      \
    if (!any(fabs(x) >= (LANE_TYPE)(1 << 22))) return function(x);                                                     \
    LANE_TYPE lanes[16];                                                                                               \
    vstore16(x, 0, lanes);                                                                                             \
    for (int lane = 0; lane < 16; lane++) lanes[lane] = function(lanes[lane]);                                         \
    return vload16(0, lanes);                                                                                          \
  }

GUARD(guarded_sin, sin)
GUARD(guarded_cos, cos)
GUARD(guarded_tan, tan)

#undef sin
#undef cos
#undef tan
#define sin(x) guarded_sin(x)
#define cos(x) guarded_cos(x)
#define tan(x) guarded_tan(x)
