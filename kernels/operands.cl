// Connects the variables of an expression to a kernel. The generated function `evaluate` takes the index, then the
// arrays, then the scalars. ARRAYS(X, ...) expands to X(name, type, decode, ...) for each array, and SCALARS(X) to
// X(name, type) for each scalar.

#define ARRAY_PARAMETERS(name, type, decode, unused) , global const void *name##_base, ulong name##_offset
#define SCALAR_PARAMETER(name, type) , type name
#define OPERAND_PARAMETERS long first_index ARRAYS(ARRAY_PARAMETERS, 0) SCALARS(SCALAR_PARAMETER)

#define ARRAY_ARGUMENTS(name, type, decode, unused) , name##_base, name##_offset
#define SCALAR_ARGUMENT(name, type) , name
#define OPERAND_ARGUMENTS first_index ARRAYS(ARRAY_ARGUMENTS, 0) SCALARS(SCALAR_ARGUMENT)

#define ELEMENT(name, type, decode, at) , decode(VIEW(const type, name)[at])
#define VALUE_AT(at) evaluate(first_index + (at)ARRAYS(ELEMENT, at) SCALARS(SCALAR_ARGUMENT))

#ifdef GROUP

// A work-group takes a tile of PACKS rows, and each work-item one pack of every row.
#define TILE (PACKS * GROUP * WIDTH)
#define PLACE_IN_TILE(pack, lane) (((pack)*GROUP + (uint)get_local_id(0)) * WIDTH + (lane))

#define AND_ALIGNED(name, type, decode, unused) &&IS_PACK_ALIGNED(VIEW(const type, name))
#define IS_WHOLE_AND_ALIGNED(tile, count) ((tile) + TILE <= (count)ARRAYS(AND_ALIGNED, 0))

#define DECLARE_LANES(name, type, decode, unused) type name##_lanes[PACKS][WIDTH];
#define LOAD_PACK(name, type, decode, at)                                                                              \
  PACK(type) name##_pack = PACK_AT(const type, VIEW(const type, name) + at);                                           \
  UNPACK(name##_lanes[pack], name##_pack);
#define LANE(name, type, decode, unused) , decode(name##_lanes[pack][lane])

// Every load is issued before the first use, to keep many bytes in flight.
HELPER void evaluate_packs(RESULT *values, ulong tile, OPERAND_PARAMETERS) {
  ARRAYS(DECLARE_LANES, 0)
#pragma unroll
  for (int pack = 0; pack < PACKS; pack++) {
    ARRAYS(LOAD_PACK, tile + PLACE_IN_TILE(pack, 0))
  }
#pragma unroll
  for (int pack = 0; pack < PACKS; pack++) {
#pragma unroll
    for (int lane = 0; lane < WIDTH; lane++) {
      long index = first_index + tile + PLACE_IN_TILE(pack, lane);
      values[pack * WIDTH + lane] = evaluate(index ARRAYS(LANE, 0) SCALARS(SCALAR_ARGUMENT));
    }
  }
}

#else

// A work-item takes a run of RUN elements, a block at a time. A private block cannot alias the arrays, so the
// compiler is free to vectorize.
#define BLOCK 128

#ifdef VECTORIZED

// Compilers do not vectorize calls such as sin(), so here `evaluate` itself works on 16 elements.
#define SIXTEEN(name, type, decode, at) , vload16(0, VIEW(const type, name) + (at))

HELPER void evaluate_block(RESULT *values, ulong start, int length, OPERAND_PARAMETERS) {
  int done = 0;
  for (; done + 16 <= length; done += 16)
    vstore16(evaluate(0 ARRAYS(SIXTEEN, start + done) SCALARS(SCALAR_ARGUMENT)), 0, values + done);
  for (; done < length; done++) values[done] = VALUE_AT(start + done).s0;
}

#else

HELPER void evaluate_block(RESULT *values, ulong start, int length, OPERAND_PARAMETERS) {
  for (int done = 0; done < length; done++) values[done] = VALUE_AT(start + done);
}

#endif
#endif
