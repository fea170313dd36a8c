// The Box-Muller transform, from two words of the type BITS to two normal numbers of the type REAL.
//
// OpenCL lets log, sqrt, sin and division differ between devices. Only addition, multiplication and fma are exact, so
// everything here is made of those, and a seed gives the same bits everywhere.

#pragma OPENCL FP_CONTRACT OFF

#define AS_REAL JOIN(as_, REAL)
#define AS_BITS JOIN(as_, BITS)
#define WORD_BITS (8 * (int)sizeof(BITS))

#ifdef DOUBLE_PRECISION
#define FRACTION_BITS 52
#define NEWTON_STEPS 5
#define SERIES_TERMS 10
#define INVERSE_ROOT_GUESS 0x5FE6EB50C7B537A9UL
#define CONSTANT(name) name
#else
#define FRACTION_BITS 23
#define NEWTON_STEPS 3
#define SERIES_TERMS 5
#define INVERSE_ROOT_GUESS 0x5F375A86U
#define CONSTANT(name) name##_F
#endif

#define ONE ((REAL)1)
#define OVER(a, b) ONE / a, ONE / b
constant REAL inverses[] = {0,
                            ONE,
                            OVER(2, 3),
                            OVER(4, 5),
                            OVER(6, 7),
                            OVER(8, 9),
                            OVER(10, 11),
                            OVER(12, 13),
                            OVER(14, 15),
                            OVER(16, 17),
                            OVER(18, 19),
                            OVER(20, 21)};

// For x between 1.7 and 2.5.
HELPER REAL inverse(REAL x) {
  REAL guess = fma(x, (REAL)-0.234375f, (REAL)0.96875f);
#pragma unroll
  for (int turn = 0; turn < NEWTON_STEPS; turn++) guess = fma(guess, fma(-x, guess, ONE), guess);
  return guess;
}

HELPER REAL square_root(REAL x) {
  REAL guess = AS_REAL(INVERSE_ROOT_GUESS - (AS_BITS(x) >> 1)); // of 1 / sqrt(x)
#pragma unroll
  for (int turn = 0; turn < NEWTON_STEPS; turn++) guess = fma(guess * (REAL)0.5f, fma(-x * guess, guess, ONE), guess);
  return x * guess;
}

// -log(x / 2^WORD_BITS). With x = m * 2^e and m near 1, log(m) is the series of 2 atanh((m - 1) / (m + 1)).
HELPER REAL minus_log_of_fraction(REAL x) {
  BITS exponent = (AS_BITS(x) - AS_BITS((REAL)CONSTANT(M_SQRT1_2))) >> FRACTION_BITS;
  REAL m = AS_REAL(AS_BITS(x) - (exponent << FRACTION_BITS));
  REAL ratio = (ONE - m) * inverse(ONE + m), square = ratio * ratio, series = 0;
#pragma unroll
  for (int term = SERIES_TERMS; term >= 0; term--) series = fma(series, square, inverses[2 * term + 1]);
  return fma((REAL)(WORD_BITS - (int)exponent), (REAL)CONSTANT(M_LN2), 2 * ratio * series);
}

// Taylor's series for |x| <= pi / 4: cos(x) when `odd` is 0, and sin(x) / x when it is 1.
HELPER REAL taylor(REAL x, int odd) {
  REAL series = ONE;
#pragma unroll
  for (int term = 2 * SERIES_TERMS + odd; term > 1; term -= 2)
    series = fma(series * (x * x), -inverses[term] * inverses[term - 1], ONE);
  return series;
}

// The radius comes from u = (first | 1) / 2^WORD_BITS, and the angle is 2 pi (second / 2^WORD_BITS - 1 / 8).
HELPER void box_muller(BITS first, BITS second, REAL *normals) {
  REAL radius = square_root(2 * minus_log_of_fraction((REAL)(first | 1)));
  uint quadrant = second >> (WORD_BITS - 2);
  REAL within = fma((REAL)(BITS)(second << 2 >> 1), ONE / ((BITS)1 << (WORD_BITS - 1)), (REAL)-0.5f);
  REAL angle = within * (REAL)CONSTANT(M_PI_2), cosine = taylor(angle, 0), sine = angle * taylor(angle, 1);
  radius = quadrant & 2 ? -radius : radius;
  normals[0] = radius * (quadrant & 1 ? -sine : cosine);
  normals[1] = radius * (quadrant & 1 ? cosine : sine);
}
