// `reduce` leaves one partial result for each work-group, and `finish` merges those. Follows reduce.cl.

// The result is valid in work-item 0.
HELPER partial merge_group(partial own, local partial *shared) {
  uint id = get_local_id(0);
  for (uint active = GROUP / 2; active > 0; active /= 2) {
    if (id >= active && id < 2 * active) shared[id] = own;
    SYNC_GROUP();
    if (id < active) own = merge(own, shared[id + active]);
  }
  return own;
}

KERNEL(GROUP) reduce(ulong count, global void *partials, long first_index, X_PARAMETERS) {
  local partial shared[GROUP];
  partial own = nothing();
  for (ulong tile = (ulong)get_group_id(0) * TILE; tile < count; tile += (ulong)get_num_groups(0) * TILE) {
    RESULT terms[TERMS];
    if (tile + TILE <= count && x_is_packed(X_ARGUMENTS)) {
      EACH_TERM(int pack = 0; pack < PACKS; pack++) {
        x_pack(X_ARGUMENTS, terms + pack * WIDTH, tile + PLACE_IN_TILE(pack, 0));
      }
    } else {
      EACH_TERM(int term = 0; term < TERMS; term++) {
        ulong at = tile + PLACE_OF_TERM(term);
        terms[term] = at < count ? x_at(X_ARGUMENTS, at) : IDENTITY;
      }
    }
    own = absorb(own, terms, first_index + tile);
  }
  own = merge_group(own, shared);
  if (get_local_id(0) == 0) ((global partial *)partials)[get_group_id(0)] = own;
}

// With `resume`, the result already holds that of earlier data.
KERNEL(GROUP) finish(uint count, global const void *partials, global void *result, int resume) {
  local partial shared[GROUP];
  partial own = nothing();
#pragma unroll 4
  for (uint at = get_local_id(0); at < count; at += GROUP) own = merge(own, ((global const partial *)partials)[at]);
  own = merge_group(own, shared);
  if (get_local_id(0) == 0) *(global partial *)result = resume ? merge(*(global partial *)result, own) : own;
}
