// `reduce` gives each work-item one part of `lines` neighbouring lines, and `finish` merges the parts of as many.
// A LIGHT loader is dense and has little code, so it is unrolled, and its terms stay in registers. Follows reduce.cl.

// Work-items that follow each other take the same part, which they may find in the cache.
#define FIND_OWN_WORK()                                                                                                \
  long blocks = get_global_size(0) / splits, split = get_global_id(0) / blocks;                                        \
  long first_line = get_global_id(0) % blocks * lines, end_line = min(first_line + lines, kept);                       \
  long part = ((length + splits - 1) / splits + MOST_TERMS - 1) / MOST_TERMS * MOST_TERMS;                             \
  long start = min(split * part, length), end = min(start + part, length)

#ifdef BY_ROWS

// Counts through two halves in turns, since a core reads two streams faster than one.
HELPER long interleaved(long turn, long count) { return (turn & 1 ? count + 1 >> 1 : 0) + (turn >> 1); }

#ifdef LIGHT
#define PIECE (sizeof(VALUE) < 4 ? 32 : 8)
#else
#define PIECE BLOCK
#endif

KERNEL(1) reduce(long kept, long length, uint splits, uint lines, long first_index, OUTPUT_PARAMETERS, X_PARAMETERS) {
  FIND_OWN_WORK();
  long own_lines = end_line - first_line, whole_blocks = (end - start) / BLOCK;
  for (long line_turn = 0; line_turn < own_lines; line_turn++) {
    long line = first_line + interleaved(line_turn, own_lines);
    partial own = nothing();
    for (long turn = 0; turn < whole_blocks; turn++) {
      long at = start + interleaved(turn, whole_blocks) * BLOCK;
      VALUE terms[BLOCK];
#pragma unroll
      for (int done = 0; done < BLOCK; done += PIECE) x_run(X_ARGUMENTS, terms + done, PIECE, PLACE(line, at + done));
      own = absorb(own, terms, BLOCK, (spacing){first_index + at, 1, 0, 1});
    }
    long at = start + whole_blocks * BLOCK;
    if (at < end) {
      VALUE terms[BLOCK];
      int count = end - at;
      vstore16((VECTOR(VALUE, 16))(IDENTITY), count / 16, terms);
      x_run(X_ARGUMENTS, terms, count, PLACE(line, at));
      own = absorb(own, terms, count, (spacing){first_index + at, 1, 0, 1});
    }
    deliver(OUTPUT_ARGUMENTS, line * splits + split, own);
  }
}

#else

// Each field of the partial results has an array, so that the loop over the lines vectorizes.
#define DECLARE_ARRAY(type, name) type name##s[STRIP];
#define GET_FIELD(type, name) own.name = name##s[line];
#define SET_FIELD(type, name) name##s[line] = own.name;

KERNEL(1) reduce(long kept, long length, uint splits, uint lines, long first_index, OUTPUT_PARAMETERS, X_PARAMETERS) {
  FIND_OWN_WORK();
  int own_lines = end_line - first_line;
  FIELDS(DECLARE_ARRAY)
  for (int line = 0; line < own_lines; line++) {
    partial own = nothing();
    FIELDS(SET_FIELD)
  }
  // The rows of a batch lie far apart, so that each is a stream that the processor reads ahead.
  long apart = (end - start + TERMS - 1) / TERMS;
  int count = TERMS;
  for (long at = start; at < start + apart; at++) {
    while (at + (count - 1) * apart >= end) count--;
    for (int block = 0; block < own_lines; block += BLOCK) {
      int width = min(own_lines - block, BLOCK);
#ifdef LIGHT
#define TERM_AT(term, column) x_at(X_ARGUMENTS, PLACE(first_line + block + column, at + term * apart))
#else
#define TERM_AT(term, column) rows[term][column]
      VALUE rows[TERMS][BLOCK];
#pragma nounroll
      for (int term = 0; term < count; term++)
        x_run(X_ARGUMENTS, rows[term], width, PLACE(first_line + block, at + term * apart));
#endif
      for (int column = 0; column < width; column++) {
        int line = block + column;
        VALUE terms[TERMS];
        EACH_TERM(term) {
          // Past the end it reads the first row again, since a branch would keep the loop from vectorizing.
          int row = term < count ? term : 0;
          VALUE value = TERM_AT(row, column);
          terms[term] = term < count ? value : IDENTITY;
        }
        partial own;
        FIELDS(GET_FIELD)
        own = absorb(own, terms, count, (spacing){first_index + at, 1, 0, apart});
        FIELDS(SET_FIELD)
      }
    }
  }
  for (int line = 0; line < own_lines; line++) {
    partial own;
    FIELDS(GET_FIELD)
    deliver(OUTPUT_ARGUMENTS, (first_line + line) * splits + split, own);
  }
}

#endif

KERNEL(1) finish(long kept, uint splits, uint lines, global const void *partials, OUTPUT_PARAMETERS) {
  for (long line = get_global_id(0) * lines, end = min(line + lines, kept); line < end; line++) {
    partial all = nothing();
    for (uint split = 0; split < splits; split++)
      all = merge(all, ((global const partial *)partials)[line * splits + split]);
    deliver(OUTPUT_ARGUMENTS, line, all);
  }
}
