// Prefix sums of one SUM from each work-item of a group, or what OPERATOR makes of them.

#ifndef OPERATOR
#define OPERATOR +
#define IDENTITY 0
#endif

#define GROUP_SCAN_SCRATCH (2 * GROUP)

// Returns the sum over the work-items before this one in its team, which is a power of two of neighbours, and sets
// `total` to the sum over the last team. A barrier must come before `scratch` is used again.
HELPER SUM team_scan(SUM own, uint team, SUM *total, local SUM *scratch) {
  uint id = get_local_id(0), rank = id & team - 1, side = 0;
  scratch[id] = own;
  SYNC_GROUP();
  for (uint distance = 1; distance < GROUP; distance *= 2) {
    if (rank >= distance) own = own OPERATOR scratch[side + id - distance];
    side ^= GROUP;
    scratch[side + id] = own;
    SYNC_GROUP();
  }
  *total = scratch[side + GROUP - 1];
  return rank > 0 ? scratch[side + id - 1] : IDENTITY;
}

HELPER SUM group_scan(SUM own, SUM *total, local SUM *scratch) { return team_scan(own, GROUP, total, scratch); }
