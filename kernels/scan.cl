// What the scans share. The loader `x` is an array of outers x length x inner, which is scanned along its middle axis.
// Each such line begins with its element of the loader `initial`, and is cut into `parts`. A part needs the sum of
// those before it: `total` sums each part, those sums are scanned into `carries`, and `scan` adds them in.
//
// "Sum" also stands for a product, as OPERATOR and IDENTITY say.

#ifdef FLAT
#define PLACE(outer, at, column) ((outer)*length + (at)) * inner + (column)
#else
#define PLACE(outer, at, column) outer, at, column
#endif

// The output's lines may be longer than those of the input.
#define OUT_PLACE(outer, at, column) (((outer)*out_length + (at)) * inner + (column))

#define SCAN_PARAMETERS                                                                                                \
  long outers, long length, long inner, long part_length, long parts, long batch, global void *carries,                \
      global void *out_base, long out_offset, long out_length, int exclusive, global const void *input_base,           \
      long input_offset, X_PARAMETERS, INITIAL_PARAMETERS
#define SCAN_ARGUMENTS                                                                                                 \
  outers, length, inner, part_length, parts, batch, carries, out_base, out_offset, out_length, exclusive, input_base,  \
      input_offset, X_ARGUMENTS, INITIAL_ARGUMENTS

#define CARRY_OF(outer, part, column) ((global SUM *)carries)[((outer)*parts + (part)) * inner + (column)]
#define SUM_BEFORE(outer, part, column)                                                                                \
  (initial_at(INITIAL_ARGUMENTS, (outer)*inner + (column))                                                             \
       OPERATOR((part) > 0 ? CARRY_OF(outer, part, column) : IDENTITY))
