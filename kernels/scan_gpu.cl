// Scans of lines whose elements are neighbours, one tile for each work-group. A tile is a part of one line, or else a
// `batch` of whole lines, each padded to `part_length`, a power of two. Follows scan.cl and group_scan.cl.
//
// With CHAINED, tiles tell each other their sums while they run, so the data is read only once. That needs a device
// on which a started work-group keeps running while another one waits for it.

#define TILE (PACKS * GROUP * WIDTH)
#define PLACE_IN_TILE(pack) (((pack)*GROUP + (uint)get_local_id(0)) * WIDTH)
#define SKEWED(at) ((at) + (at) / 32) // spreads a strided walk over the banks of local memory

typedef struct {
  long outer, start;
  uint part, lines, count, span, log2_span; // `count` elements of each of `lines`, which are `span` apart
} tile;

HELPER tile tile_at(SCAN_PARAMETERS, uint number) {
  uint part = number % (uint)parts, span = part_length;
  long outer = number / (uint)parts * batch, start = (long)part * TILE;
  return (tile){outer, start, part, min(outers - outer, batch), min(length - start, (long)TILE), span, 31 - clz(span)};
}

#define IS_WHOLE(own) (own.lines * own.count == TILE)
#define LINE_OF(own, pack) (PLACE_IN_TILE(pack) >> own.log2_span)
#define START_OF(own, pack) (PLACE_IN_TILE(pack) & own.span - 1)
#define IS_INSIDE(own, pack, lane) (LINE_OF(own, pack) < own.lines && START_OF(own, pack) + lane < own.count)
#define PLACE_OF(own, pack, lane) PLACE(own.outer + LINE_OF(own, pack), own.start + (START_OF(own, pack) + lane), 0)

HELPER void load_tile(SCAN_PARAMETERS, tile own, SUM values[PACKS][WIDTH]) {
  inner = 1; // which spares the multiplications
  if (IS_WHOLE(own) && x_is_packed(X_ARGUMENTS) && (outers == 1 || length % WIDTH == 0)) {
#pragma unroll
    for (int pack = 0; pack < PACKS; pack++) {
#ifdef FLAT
      x_pack(X_ARGUMENTS, values[pack], PLACE(own.outer, own.start, PLACE_IN_TILE(pack)));
#else
      x_pack(X_ARGUMENTS, values[pack], PLACE_OF(own, pack, 0));
#endif
    }
  } else {
#pragma unroll
    for (int at = 0; at < PACKS * WIDTH; at++) {
      int pack = at / WIDTH, lane = at % WIDTH;
      values[pack][lane] = IS_INSIDE(own, pack, lane) ? x_at(X_ARGUMENTS, PLACE_OF(own, pack, lane)) : IDENTITY;
    }
  }
}

HELPER SUM sum_of_pack(const SUM *values) {
  SUM sum = values[0];
#pragma unroll
  for (int lane = 1; lane < WIDTH; lane++) sum = sum OPERATOR values[lane];
  return sum;
}

#ifdef PREFETCH_TILES

#define LINE_BYTES 128

// A tile waits for the slowest load of all the tiles before it. Fetching a later tile into the cache shortens that.
HELPER void prefetch_ahead(global const INPUT *from, long remaining) {
#pragma unroll
  for (uint line = 0; line < TILE; line += GROUP * LINE_BYTES / sizeof(INPUT)) {
    uint at = PREFETCH_TILES * TILE + line + get_local_id(0) * (LINE_BYTES / sizeof(INPUT));
    if (at < remaining) __asm__ volatile("prefetch.global.L2 [%0];" ::"l"(from + at));
  }
}

#endif

#ifdef CHAINED

// A link carries a SUM in 32-bit pieces, each in one word with its own flag, so no fence is needed.
#define PIECES (sizeof(SUM) / 4)
#define READY (1UL << 32)

typedef union {
  SUM sum;
  uint piece[PIECES];
} pieces;

HELPER void publish(volatile global ulong *links, uint link, SUM sum) {
  pieces sent = {sum};
#pragma unroll
  for (uint at = 0; at < PIECES; at++) links[link * PIECES + at] = READY | sent.piece[at];
}

HELPER SUM await(volatile global ulong *links, uint link) {
  pieces received;
#pragma unroll
  for (uint at = 0; at < PIECES; at++) {
    ulong word;
    while ((word = links[link * PIECES + at]) < READY) continue;
    received.piece[at] = (uint)word;
  }
  return received.sum;
}

// A line's tiles form rounds of GROUP. Link t + 1 holds the sum of tile t or, after the last tile of a round, of the
// line so far. Each tile adds up the links of its round in a fixed order, so floats come out the same on every run.
HELPER SUM sum_before(uint number, uint part, bool is_last, SUM own_total, volatile global ulong *links,
                      local SUM *scratch) {
  uint id = get_local_id(0), place = part % GROUP;
  bool publishes = id == 0 && !is_last;
  if (publishes && place < GROUP - 1) publish(links, number + 1, own_total);
  SUM before, received = id <= place && part - place + id > 0 ? await(links, number - place + id) : IDENTITY;
  SYNC_GROUP();
  group_scan(received, &before, scratch);
  if (publishes && place == GROUP - 1) publish(links, number + 1, before OPERATOR own_total);
  return before;
}

#else

KERNEL(GROUP) total(SCAN_PARAMETERS) {
  local SUM scratch[GROUP_SCAN_SCRATCH];
  SUM values[PACKS][WIDTH], sum = IDENTITY, all;
  load_tile(SCAN_ARGUMENTS, tile_at(SCAN_ARGUMENTS, get_group_id(0)), values);
#pragma unroll
  for (int pack = 0; pack < PACKS; pack++) sum = sum OPERATOR sum_of_pack(values[pack]);
  group_scan(sum, &all, scratch);
  if (get_local_id(0) == 0) ((global SUM *)carries)[get_group_id(0)] = all;
}

#endif

// With CHAINED, `carries` is the zeroed links.
KERNEL(GROUP) scan(SCAN_PARAMETERS) {
  local SUM pack_sums[SKEWED(PACKS * GROUP)], scratch[GROUP_SCAN_SCRATCH];
  uint id = get_local_id(0);
#ifdef CHAINED
  // Tiles are handed out in order, from a counter in link 0, so a tile only waits for tiles that have started.
  local uint ticket;
  if (id == 0) ticket = parts > 1 ? atomic_inc((volatile global uint *)carries) : get_group_id(0);
  SYNC_GROUP();
  uint number = ticket;
#else
  uint number = get_group_id(0);
#endif
  tile own = tile_at(SCAN_ARGUMENTS, number);

  SUM values[PACKS][WIDTH];
  load_tile(SCAN_ARGUMENTS, own, values);
#ifdef PREFETCH_TILES
  long first = own.outer * length + own.start;
  if (parts > 1) prefetch_ahead(VIEW(const INPUT, input) + first, outers * length - first);
#endif
#pragma unroll
  for (int pack = 0; pack < PACKS; pack++) pack_sums[SKEWED(pack * GROUP + id)] = sum_of_pack(values[pack]);
  SYNC_GROUP();

  // Each work-item turns PACKS neighbouring sums into the sums before them in their lines.
  SUM own_total = IDENTITY, tile_total;
#pragma unroll
  for (int at = 0; at < PACKS; at++) own_total = own_total OPERATOR pack_sums[SKEWED(id * PACKS + at)];
  SUM running = team_scan(own_total, max(own.span / (PACKS * WIDTH), 1U), &tile_total, scratch);
#pragma unroll
  for (int at = 0; at < PACKS; at++) {
    if (at > 0 && (at * WIDTH & own.span - 1) == 0) running = IDENTITY;
    SUM sum = pack_sums[SKEWED(id * PACKS + at)];
    pack_sums[SKEWED(id * PACKS + at)] = running;
    running = running OPERATOR sum;
  }
#ifdef CHAINED
  SUM earlier = sum_before(number, own.part, own.part == parts - 1, tile_total, carries, scratch);
#else
  SUM earlier = own.part > 0 ? ((global const SUM *)carries)[number] : IDENTITY;
  SYNC_GROUP();
#endif

  global OUT *out = VIEW(OUT, out) + own.outer * out_length + own.start;
  bool whole = IS_WHOLE(own) && IS_PACK_ALIGNED(out) && (own.lines == 1 || out_length == length);
  uint apart = own.lines > 1 ? out_length : 0;
#pragma unroll
  for (int pack = 0; pack < PACKS; pack++) {
    OUT encoded[WIDTH];
    SUM carry = initial_at(INITIAL_ARGUMENTS, own.outer + min(LINE_OF(own, pack), own.lines - 1)) OPERATOR earlier;
    SUM before = pack_sums[SKEWED(pack * GROUP + id)];
#pragma unroll
    for (int lane = 0; lane < WIDTH; lane++) {
      SUM after = before OPERATOR values[pack][lane];
      encoded[lane] = ENCODE_OUT(carry OPERATOR(exclusive ? before : after));
      before = after;
    }
    if (whole) {
      PACK_AT(OUT, out + PLACE_IN_TILE(pack)) = PACK_OF(OUT, encoded);
    } else {
#pragma unroll
      for (int lane = 0; lane < WIDTH; lane++)
        if (IS_INSIDE(own, pack, lane)) out[LINE_OF(own, pack) * apart + START_OF(own, pack) + lane] = encoded[lane];
    }
  }
}
