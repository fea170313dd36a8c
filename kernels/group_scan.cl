// Prefix sums of one SUM from each work-item of a group.

#define GROUP_SCAN_SCRATCH (2 * GROUP)

// Returns the sum over the work-items before this one, and sets `total` to the sum over all. A barrier must come
// before `scratch` is used again.
HELPER SUM group_scan(SUM own, SUM *total, local SUM *scratch) {
  uint id = get_local_id(0), side = 0;
  scratch[id] = own;
  SYNC_GROUP();
  for (uint distance = 1; distance < GROUP; distance *= 2) {
    if (id >= distance) own += scratch[side + id - distance];
    side ^= GROUP;
    scratch[side + id] = own;
    SYNC_GROUP();
  }
  *total = scratch[side + GROUP - 1];
  return id > 0 ? scratch[side + id - 1] : 0;
}
