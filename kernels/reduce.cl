// What a reduction computes: a partial result, how terms and other partial results join it, and the result that it
// stands for. Nothing depends on timing, so a result is the same on every run.
//
// The loader `x` has `kept` lines of `length` terms, and each line gives one result. A line is cut into `splits` parts.
// With BY_ROWS, neighbours in memory are in one line, and otherwise in neighbouring lines.

#ifndef FLAT
#define PLACE(line, term) line, term
#elif defined(BY_ROWS)
#define PLACE(line, term) (line) * length + (term)
#else
#define PLACE(line, term) (term) * kept + (line)
#endif

#ifdef SKIP_NAN
#define IS_SKIPPED(term) ((term) != (term))
#else
#define IS_SKIPPED(term) false
#endif

#if defined(BEATS) && defined(SKIP_NAN)
#define COMBINE(a, b) ((b BEATS a) | (a != a) ? b : a)
#elif defined(BEATS)
#define COMBINE(a, b) ((b BEATS a) | (b != b) ? b : a)
#else
#define COMBINE(a, b) (a OPERATOR b)
#endif

// Terms are taken a batch at a time. The first `count` are real, and the others IDENTITY.
#ifdef TERMS

#define EACH_TERM(term) _Pragma("unroll") for (int term = 0; term < TERMS; term++)

// Pairwise, which is both accurate and free of long dependency chains.
HELPER VALUE fold(const VALUE *terms, int count) {
  VALUE tree[TERMS];
  EACH_TERM(term) tree[term] = terms[term];
#pragma unroll
  for (int level = 1; level <= LOG2_TERMS; level++) {
    EACH_TERM(term) if (term < TERMS >> level) tree[term] = COMBINE(tree[term], tree[term + (TERMS >> level)]);
  }
  return tree[0];
}

#else // a CPU's batch of whole vectors

#define EACH_TERM(term) for (int term = 0; term < (count + 15 & ~15); term++)

HELPER VALUE fold(const VALUE *terms, int count) {
  VECTOR(VALUE, 16) sixteen = vload16(0, terms);
#pragma unroll
  for (int term = 16; term < BLOCK; term += 16) {
    if (term >= count) break;
    VECTOR(VALUE, 16) next = vload16(0, terms + term);
    sixteen = COMBINE(sixteen, next);
  }
  VECTOR(VALUE, 8) eight = COMBINE(sixteen.lo, sixteen.hi);
  VECTOR(VALUE, 4) four = COMBINE(eight.lo, eight.hi);
  VECTOR(VALUE, 2) two = COMBINE(four.lo, four.hi);
  return COMBINE(two.lo, two.hi);
}

#endif

// Where a batch lies in its line: in packs of `width` terms that are `step` apart, with `pack_step` between packs.
typedef struct {
  long first;
  int width, step;
  long pack_step;
} spacing;

// Knuth's two-sum: what rounding took from sum = a + b.
HELPER VALUE error_of(VALUE sum, VALUE a, VALUE b) {
  VALUE from_b = sum - a;
  return (a - (sum - from_b)) + (b - from_b);
}

// Once a sum is infinite, its error is not a number.
HELPER VALUE corrected(VALUE sum, VALUE error) { return error - error == 0 ? sum + error : sum; }

// Puts IDENTITY in place of the terms that are skipped, and counts the others.
HELPER int drop_skipped(VALUE *terms, int count) {
  int used = 0;
  EACH_TERM(term) {
    used += term < count & !IS_SKIPPED(terms[term]);
    terms[term] = IS_SKIPPED(terms[term]) ? IDENTITY : terms[term];
  }
  return used;
}

#define DECLARE_FIELD(type, name) type name;

typedef struct {
  FIELDS(DECLARE_FIELD)
} partial;

#if defined(INDEXED) // the least or the greatest term, and where it first occurs

HELPER partial nothing(void) { return (partial){IDENTITY, LONG_MAX}; }

#ifdef SKIP_NAN
HELPER bool beats(VALUE a, VALUE b) { return (a BEATS b) | ((a == a) & (b != b)); }
#else
HELPER bool beats(VALUE a, VALUE b) { return (a BEATS b) | ((a != a) & (b == b)); }
#endif

HELPER partial merge(partial a, partial b) {
  bool second = beats(b.value, a.value) | (!beats(a.value, b.value) & (b.index < a.index));
  return (partial){second ? b.value : a.value, second ? b.index : a.index};
}

HELPER partial absorb(partial so_far, VALUE *terms, int count, spacing places) {
  VALUE best = fold(terms, count);
  if (beats(so_far.value, best) | (!beats(best, so_far.value) & (so_far.index < places.first))) return so_far;
  int at = count;
  EACH_TERM(term) {
    int candidate = beats(best, terms[term]) ? count : term;
    at = candidate < at ? candidate : at;
  }
  long index = places.first + at / places.width * places.pack_step + at % places.width * places.step;
  return merge(so_far, (partial){best, index});
}

HELPER long result_of(partial all, VALUE adjustment) { return all.index + 1; }

#elif defined(MOMENTS) // a variance, by Chan's formula. The mean is measured from one of the terms, to keep its digits.

HELPER partial nothing(void) { return (partial){0, 0, 0, 0, 0}; }

HELPER partial merge(partial a, partial b) {
  VALUE count = a.count + b.count, share = b.count / (count > 0 ? count : 1),
        origin = a.count > 0 ? a.origin : b.origin;
  VALUE gap = b.count > 0 ? (b.origin - origin) + (b.mean - a.mean) : 0;
  VALUE more = b.value + gap * (gap * (a.count * share)), squares = a.value + more;
  return (partial){squares, a.error + b.error + error_of(squares, a.value, more), count, origin, a.mean + gap * share};
}

HELPER partial absorb(partial so_far, VALUE *terms, int count, spacing places) {
  VALUE origin = terms[0], deviations[MOST_TERMS];
  int used = count;
#ifdef SKIP_NAN
  EACH_TERM(term) {
    origin = IS_SKIPPED(origin) ? terms[term] : origin;
    used -= IS_SKIPPED(terms[term]);
  }
#endif
#define IS_USED(term) (term < count & !IS_SKIPPED(terms[term]))
  EACH_TERM(term) deviations[term] = IS_USED(term) ? terms[term] - origin : 0;
  VALUE mean = fold(deviations, count) * (1 / (VALUE)(used > 0 ? used : 1));
  EACH_TERM(term) deviations[term] = IS_USED(term) ? (deviations[term] - mean) * (deviations[term] - mean) : 0;
  return merge(so_far, (partial){fold(deviations, count), 0, used, origin, mean});
}

HELPER VALUE result_of(partial all, VALUE correction) {
  VALUE variance = all.count > correction ? corrected(all.value, all.error) / (all.count - correction) : NAN;
#ifdef ROOTED
  return sqrt(variance);
#else
  return variance;
#endif
}

#elif defined(COMPENSATED) // a sum of floats, and what rounding took from it. With COUNTED, also how many they are.

HELPER partial nothing(void) { return (partial){0}; }

HELPER partial merge(partial a, partial b) {
  partial both = {a.value + b.value};
  both.error = a.error + b.error + error_of(both.value, a.value, b.value);
#ifdef COUNTED
  both.count = a.count + b.count;
#endif
  return both;
}

HELPER partial absorb(partial so_far, VALUE *terms, int count, spacing places) {
  partial batch = nothing();
#ifdef COUNTED
  batch.count = drop_skipped(terms, count);
#elif defined(SKIP_NAN)
  drop_skipped(terms, count);
#endif
  batch.value = fold(terms, count);
  return merge(so_far, batch);
}

HELPER VALUE result_of(partial all, VALUE divisor) {
#ifdef COUNTED
  divisor = all.count;
#endif
  return corrected(all.value, all.error) / divisor;
}

#else // one value

HELPER partial nothing(void) { return (partial){IDENTITY}; }

HELPER partial merge(partial a, partial b) { return (partial){COMBINE(a.value, b.value)}; }

HELPER partial absorb(partial so_far, VALUE *terms, int count, spacing places) {
#if defined(SKIP_NAN) && !defined(BEATS)
  drop_skipped(terms, count);
#endif
  return merge(so_far, (partial){fold(terms, count)});
}

HELPER VALUE result_of(partial all, VALUE adjustment) { return all.value; }

#endif

// As in reduction.lua.
enum { AS_PARTIALS, INTO_PARTIALS, AS_RESULTS };

#define OUTPUT_PARAMETERS global void *out_base, long out_offset, int delivery, VALUE adjustment
#define OUTPUT_ARGUMENTS out_base, out_offset, delivery, adjustment

HELPER void deliver(OUTPUT_PARAMETERS, long at, partial own) {
  if (delivery == AS_RESULTS) {
    VIEW(OUT, out)[at] = ENCODE_OUT(result_of(own, adjustment));
  } else {
    if (delivery == INTO_PARTIALS) own = merge(VIEW(partial, out)[at], own);
    VIEW(partial, out)[at] = own;
  }
}
