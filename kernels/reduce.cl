// What the reductions share: a partial result, and how terms and other partial results join it. Nothing depends on
// timing, so a result is the same on every run. It reads the loader `x`.

#define RESULT x_value

#ifdef GROUP
// A work-group takes a tile of PACKS rows, and each work-item one pack of every row.
#define TILE (PACKS * GROUP * WIDTH)
#define PLACE_IN_TILE(pack, lane) (((pack)*GROUP + (uint)get_local_id(0)) * WIDTH + (lane))
#define TERMS (PACKS * WIDTH)
#define PLACE_OF_TERM(term) PLACE_IN_TILE((term) / WIDTH, (term) % WIDTH)
#define EACH_TERM _Pragma("unroll") for
#else
#define TERMS BLOCK
#define PLACE_OF_TERM(term) (term)
#define EACH_TERM for
#endif

#ifdef BEATS // the least or the greatest term, and where it first occurs

typedef struct {
  RESULT value;
  long index;
} partial;

HELPER partial nothing(void) { return (partial){IDENTITY, LONG_MAX}; }

// A NaN beats every number.
HELPER bool beats(RESULT a, RESULT b) { return (a BEATS b) | ((a != a) & (b == b)); }

HELPER RESULT combine(RESULT a, RESULT b) { return beats(b, a) ? b : a; }

HELPER partial merge(partial a, partial b) {
  bool second = beats(b.value, a.value) || (!beats(a.value, b.value) && b.index < a.index);
  return (partial){second ? b.value : a.value, second ? b.index : a.index};
}

#else // the sum, and what rounding took from it (nothing, for integers)

typedef struct {
  RESULT value, error;
} partial;

HELPER partial nothing(void) { return (partial){0, 0}; }

HELPER RESULT combine(RESULT a, RESULT b) { return a + b; }

// Knuth's two-sum finds the exact error of an addition.
HELPER partial merge(partial a, partial b) {
  RESULT sum = a.value + b.value, from_b = sum - a.value;
  RESULT error = (a.value - (sum - from_b)) + (b.value - from_b);
  return (partial){sum, a.error + b.error + error};
}

#endif

// Combines the terms pairwise, which is both accurate and free of long dependency chains.
HELPER RESULT fold(const RESULT *terms) {
  RESULT tree[TERMS / 2];
  EACH_TERM(int at = 0; at < TERMS / 2; at++) tree[at] = combine(terms[at], terms[at + TERMS / 2]);
#pragma unroll
  for (int level = 2; level <= LOG2_TERMS; level++) {
    EACH_TERM(int at = 0; at < TERMS >> level; at++) tree[at] = combine(tree[at], tree[at + (TERMS >> level)]);
  }
  return tree[0];
}

HELPER partial absorb(partial so_far, const RESULT *terms, long start) {
  RESULT folded = fold(terms);
#ifdef BEATS
  if (beats(so_far.value, folded)) return so_far;
  int first = TERMS;
  EACH_TERM(int term = 0; term < TERMS; term++) first = min(first, beats(folded, terms[term]) ? TERMS : term);
  return merge(so_far, (partial){folded, start + PLACE_OF_TERM(first)});
#else
  return merge(so_far, (partial){folded, 0});
#endif
}
