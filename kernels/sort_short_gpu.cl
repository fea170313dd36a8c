// Sorts rows of at most LONGEST keys in place, `rows` of them for each work-group, by a bitonic network in local
// memory. Each row is padded to LONGEST / rows, a power of two. Ties go by position, so it is stable. Follows sort.cl.

#define KEYS (LONGEST / GROUP)

#define EACH_OWN_SLOT _Pragma("unroll") for (uint own = 0, slot = get_local_id(0); own < KEYS; own++, slot += GROUP)
#define PLACE_OF(slot) (((slot) >> bits) * length + ((slot) & (padded - 1)))
#define IS_REAL(slot) (((slot) & (padded - 1)) < length && PLACE_OF(slot) < present)

// Fetches each of the tile's elements, which lie `stride` apart, from its origin.
#define REARRANGE(type, tile, stride)                                                                                  \
  {                                                                                                                    \
    type moved[KEYS];                                                                                                  \
    EACH_OWN_SLOT moved[own] = IS_REAL(slot) ? (tile)[PLACE_OF(origins[slot]) * (stride)] : 0;                         \
    barrier(CLK_GLOBAL_MEM_FENCE);                                                                                     \
    EACH_OWN_SLOT if (IS_REAL(slot))(tile)[PLACE_OF(slot) * (stride)] = moved[own];                                    \
  }

KERNEL(GROUP) sort_short(SHORT_PARAMETERS) {
  local KEY ranks[LONGEST];
  local ushort origins[LONGEST];
  ulong start = (ulong)get_group_id(0) * rows * length;
  uint padded = LONGEST / rows, bits = 31 - clz(padded), present = min(count - start, (ulong)rows * length);
  global KEY *keys = VIEW(KEY, keys) + start;
  EACH_OWN_SLOT {
    ranks[slot] = IS_REAL(slot) ? rank_of(keys[PLACE_OF(slot)], flip) : ~(KEY)0;
    origins[slot] = slot;
  }
  SYNC_GROUP();

  // Merging two sorted halves begins by comparing one with the mirror image of the other.
  for (uint merged = 1, distance = 1; merged < padded;) {
    uint partner = distance == merged ? 2 * distance - 1 : distance;
#pragma unroll
    for (uint own = 0; own < KEYS / 2; own++) {
      uint pair = own * GROUP + get_local_id(0), low = 2 * pair - (pair & (distance - 1)), high = low ^ partner;
      KEY low_rank = ranks[low], high_rank = ranks[high];
      ushort low_origin = origins[low], high_origin = origins[high];
      if (low_rank > high_rank || (low_rank == high_rank && low_origin > high_origin)) {
        ranks[low] = high_rank, ranks[high] = low_rank;
        origins[low] = high_origin, origins[high] = low_origin;
      }
    }
    SYNC_GROUP();
    merged *= distance == 1 ? 2 : 1;
    distance = distance == 1 ? merged : distance / 2;
  }

  REARRANGE(KEY, keys, 1)
#ifdef ITEM_PART
  for (uint part = 0; part < ITEM_PARTS; part++)
    REARRANGE(ITEM_PART, (global ITEM_PART *)(VIEW(item, values) + start) + part, ITEM_PARTS)
#endif
}
