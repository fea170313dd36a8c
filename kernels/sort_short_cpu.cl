// Sorts rows of at most LONGEST keys in place, `rows` of them for each work-item. A key's place is the number of keys
// that go before it, and counting those vectorizes and never branches. Follows sort.cl.

// Moves each of a row's elements, which lie `stride` apart, to its place.
#define REARRANGE(type, row, stride)                                                                                   \
  {                                                                                                                    \
    type moved[LONGEST];                                                                                               \
    for (uint at = 0; at < length; at++) moved[places[at]] = (row)[at * (stride)];                                     \
    for (uint at = 0; at < length; at++) (row)[at * (stride)] = moved[at];                                             \
  }

typedef VECTOR(KEY, 8) eight_keys;
// Counts are kept negative, since Oclgrind miscomputes what a compiler makes of counting these up.
#define MINUS_ONE_WHERE(comparison) JOIN(as_, VECTOR(KEY, 8))(comparison)

KERNEL(1) sort_short(SHORT_PARAMETERS) {
  ulong start = (ulong)get_global_id(0) * rows * length, end = min(start + rows * length, count);
  for (; start < end; start += length) {
    global KEY *keys = VIEW(KEY, keys) + start;
    KEY ranks[LONGEST], places[LONGEST];
    for (uint at = 0; at < length; at++) ranks[at] = rank_of(keys[at], flip);
    for (uint at = length; at % 8; at++) ranks[at] = 0;
    for (uint first = 0; first < length; first += 8) {
      eight_keys own = vload8(0, ranks + first), before = 0, lanes = (eight_keys)(0, 1, 2, 3, 4, 5, 6, 7);
      uint at = 0;
      for (; at < first; at++) before += MINUS_ONE_WHERE(ranks[at] <= own);
      for (; at < min(first + 8, length); at++)
        before += MINUS_ONE_WHERE((ranks[at] < own) | ((ranks[at] == own) & ((KEY)(at - first) < lanes)));
      for (; at < length; at++) before += MINUS_ONE_WHERE(ranks[at] < own);
      vstore8(-before, 0, places + first);
    }
    REARRANGE(KEY, keys, 1)
#ifdef ITEM_PART
    for (uint part = 0; part < ITEM_PARTS; part++)
      REARRANGE(ITEM_PART, (global ITEM_PART *)(VIEW(item, values) + start) + part, ITEM_PARTS)
#endif
  }
}
