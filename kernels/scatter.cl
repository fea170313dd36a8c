// Writes values to sorted places, of which those from `length` up are left out. Only the work-item that holds the last
// of a run of equal places writes there, so no atomics are needed and the order of additions is fixed.

#define SCATTER_PARAMETERS                                                                                             \
  ulong count, global const PLACE *places, global const void *values, ulong length, global void *out_base,             \
      ulong out_offset

#ifdef ITEM_PART

KERNEL(GROUP) set(SCATTER_PARAMETERS) {
  ulong at = (ulong)get_group_id(0) * CHUNK * GROUP + get_local_id(0), end = min(at + CHUNK * GROUP, count);
  for (; at < end; at += GROUP)
    if (at + 1 == count || places[at + 1] != places[at])
      VIEW(item, out)[places[at]] = ((global const item *)values)[at];
}

#else

// Each work-item sums the runs of one chunk. What it has of a run that goes on is carried to the next launch.
KERNEL(GROUP) add(SCATTER_PARAMETERS, global PLACE *carried_places, global SUM *carried_sums) {
  ulong chunk = get_global_id(0), at = chunk * CHUNK, end = min(at + CHUNK, count);
  if (at >= count) return;
  // Adding -0.0 changes nothing, where adding 0.0 would change -0.0.
  const SUM nothing = -(SUM)0;
  SUM sum = nothing;
  PLACE place = places[at];
  for (; at < end; at++) {
    PLACE next = at + 1 < count ? places[at + 1] : ~place;
    sum += ((global const SUM *)values)[at];
    if (next != place) {
      if (place < length) VIEW(OUT, out)[place] = ENCODE_OUT((SUM)DECODE_OUT(VIEW(OUT, out)[place]) + sum);
      sum = nothing;
    }
    if (at + 1 < end) place = next;
  }
  carried_places[chunk] = place;
  carried_sums[chunk] = sum;
}

#endif
