// What the sorts share. Keys move as the unsigned type KEY and are never altered. A radix sort orders each row of
// `count` keys, which `row_parts` work-groups share, by one byte of their rank in each pass, from the lowest up.

#define DIGITS 256
#define TOP_BIT ((KEY)1 << (8 * sizeof(KEY) - 1))

// Maps a key to an unsigned number of the same order. `flip` is all ones for a descending sort, and otherwise 0.
HELPER KEY rank_of(KEY key, KEY flip) {
#if defined(INFINITY_BITS)
  // The two zeros rank alike, and every NaN ranks last in both directions.
  KEY magnitude = key & (KEY)~TOP_BIT;
  KEY rank = key & TOP_BIT ? TOP_BIT - magnitude : TOP_BIT + magnitude;
  return magnitude > INFINITY_BITS ? (KEY) ~(KEY)0 : rank ^ flip;
#elif defined(SIGNED)
  return key ^ TOP_BIT ^ flip;
#else
  return key ^ flip;
#endif
}

// A key whose rank is all ones.
HELPER KEY last_key(KEY flip) {
#if defined(INFINITY_BITS)
  return ~(KEY)0;
#else
  return rank_of(~(KEY)0, flip);
#endif
}

HELPER uint digit_of(KEY key, KEY flip, uint pass) { return (uint)(rank_of(key, flip) >> (8 * pass)) % DIGITS; }

#define KEY_PARAMETERS ulong count, uint row_parts, uint pass, KEY flip, global const void *keys_base, ulong keys_offset

// Where a part's count of a digit goes, so that a scan of all the counts gives the place of its first such key.
#define COUNT_OF(row, part, digit) (((ulong)(row)*DIGITS + (digit)) * row_parts + (part))

#ifdef ITEM_PART
#define VALUE_PARAMETERS                                                                                               \
  , global const void *values_base, ulong values_offset, global void *moved_base, ulong moved_offset
#define SHORT_VALUE_PARAMETERS , global void *values_base, ulong values_offset
#else
#define VALUE_PARAMETERS
#define SHORT_VALUE_PARAMETERS
#endif

#define SHORT_PARAMETERS                                                                                               \
  ulong count, uint length, uint rows, KEY flip, global void *keys_base, ulong keys_offset SHORT_VALUE_PARAMETERS
