// Prefix sums, one tile for each work-group. Follows group_scan.cl.
//
// A tile needs the sum of all tiles before it. Portably, `total` sums each tile and those sums are scanned first.
// With CHAINED, tiles tell each other their sums while they run, so the data is read only once. That needs a device
// on which a started work-group keeps running while another one waits for it.

#define TILE (PACKS * GROUP * WIDTH)
#define PLACE_IN_TILE(pack) (((pack)*GROUP + (uint)get_local_id(0)) * WIDTH)
#define SKEWED(at) ((at) + (at) / 32) // spreads a strided walk over the banks of local memory

HELPER void load_tile(SUM values[PACKS][WIDTH], global const IN *in, ulong remaining) {
  if (remaining >= TILE && IS_PACK_ALIGNED(in)) {
#pragma unroll
    for (int pack = 0; pack < PACKS; pack++) {
      IN lanes[WIDTH];
      PACK(IN) loaded = PACK_AT(const IN, in + PLACE_IN_TILE(pack));
      UNPACK(lanes, loaded);
#pragma unroll
      for (int lane = 0; lane < WIDTH; lane++) values[pack][lane] = DECODE_IN(lanes[lane]);
    }
  } else {
#pragma unroll
    for (int at = 0; at < PACKS * WIDTH; at++) {
      uint place = PLACE_IN_TILE(at / WIDTH) + at % WIDTH;
      values[at / WIDTH][at % WIDTH] = place < remaining ? (SUM)DECODE_IN(in[place]) : 0;
    }
  }
}

HELPER SUM sum_of_pack(const SUM *values) {
  SUM sum = values[0];
#pragma unroll
  for (int lane = 1; lane < WIDTH; lane++) sum += values[lane];
  return sum;
}

#ifdef PREFETCH_TILES

#define LINE_BYTES 128

// A tile waits for the slowest load of all the tiles before it. Fetching a later tile into the cache shortens that.
HELPER void prefetch_ahead(global const IN *tile, ulong remaining) {
#pragma unroll
  for (uint line = 0; line < TILE; line += GROUP * LINE_BYTES / sizeof(IN)) {
    uint at = PREFETCH_TILES * TILE + line + get_local_id(0) * (LINE_BYTES / sizeof(IN));
    if (at < remaining) __asm__ volatile("prefetch.global.L2 [%0];" ::"l"(tile + at));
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

// Tiles form rounds of GROUP. Link t + 1 holds the sum of tile t or, after the last tile of a round, of everything so
// far. Each tile adds up the links of its round in a fixed order, so floats come out the same on every run.
HELPER SUM sum_before(uint tile, SUM own_total, volatile global ulong *links, local SUM *scratch) {
  uint id = get_local_id(0), place = tile % GROUP, link = tile - place + id;
  if (id == 0 && place < GROUP - 1) publish(links, tile + 1, own_total);
  SUM before, received = id <= place && link > 0 ? await(links, link) : 0;
  SYNC_GROUP();
  group_scan(received, &before, scratch);
  if (id == 0 && place == GROUP - 1) publish(links, tile + 1, before + own_total);
  return before;
}

#else

KERNEL(GROUP) total(ulong count, global const void *in_base, ulong in_offset, global SUM *totals) {
  local SUM scratch[GROUP_SCAN_SCRATCH];
  ulong start = (ulong)get_group_id(0) * TILE;
  SUM values[PACKS][WIDTH], own = 0, all;
  load_tile(values, VIEW(const IN, in) + start, count - start);
#pragma unroll
  for (int pack = 0; pack < PACKS; pack++) own += sum_of_pack(values[pack]);
  group_scan(own, &all, scratch);
  if (get_local_id(0) == 0) totals[get_group_id(0)] = all;
}

#endif

// `carries` is the zeroed links with CHAINED, and otherwise the sum before each tile but the first.
KERNEL(GROUP)
scan(ulong count, global const void *in_base, ulong in_offset, global void *out_base, ulong out_offset,
     global void *carries, SUM initial, int exclusive) {
  local SUM pack_sums[SKEWED(PACKS * GROUP)], scratch[GROUP_SCAN_SCRATCH];
  uint id = get_local_id(0);
#ifdef CHAINED
  // Tiles are handed out in order, from a counter in link 0, so a tile only waits for tiles that have started.
  local uint ticket;
  if (id == 0) ticket = atomic_inc((volatile global uint *)carries);
  SYNC_GROUP();
  uint tile = ticket;
#else
  uint tile = get_group_id(0);
#endif
  ulong start = (ulong)tile * TILE, remaining = count - start;

  SUM values[PACKS][WIDTH];
  load_tile(values, VIEW(const IN, in) + start, remaining);
#ifdef PREFETCH_TILES
  prefetch_ahead(VIEW(const IN, in) + start, remaining);
#endif
#pragma unroll
  for (int pack = 0; pack < PACKS; pack++) pack_sums[SKEWED(pack * GROUP + id)] = sum_of_pack(values[pack]);
  SYNC_GROUP();

  // Each work-item turns PACKS neighbouring sums into the sums before them.
  SUM own = 0, tile_total;
#pragma unroll
  for (int at = 0; at < PACKS; at++) own += pack_sums[SKEWED(id * PACKS + at)];
  SUM running = group_scan(own, &tile_total, scratch);
#pragma unroll
  for (int at = 0; at < PACKS; at++) {
    SUM sum = pack_sums[SKEWED(id * PACKS + at)];
    pack_sums[SKEWED(id * PACKS + at)] = running;
    running += sum;
  }
#ifdef CHAINED
  SUM carry = initial + sum_before(tile, tile_total, carries, scratch);
#else
  SUM carry = initial + (tile > 0 ? ((global const SUM *)carries)[tile] : 0);
  SYNC_GROUP();
#endif

  global OUT *out = VIEW(OUT, out) + start;
  bool whole = remaining >= TILE && IS_PACK_ALIGNED(out);
#pragma unroll
  for (int pack = 0; pack < PACKS; pack++) {
    OUT encoded[WIDTH];
    SUM before = pack_sums[SKEWED(pack * GROUP + id)];
#pragma unroll
    for (int lane = 0; lane < WIDTH; lane++) {
      SUM after = before + values[pack][lane];
      encoded[lane] = ENCODE_OUT(carry + (exclusive ? before : after));
      before = after;
    }
    if (whole) {
      PACK_AT(OUT, out + PLACE_IN_TILE(pack)) = PACK_OF(OUT, encoded);
    } else {
#pragma unroll
      for (int lane = 0; lane < WIDTH; lane++)
        if (PLACE_IN_TILE(pack) + lane < remaining) out[PLACE_IN_TILE(pack) + lane] = encoded[lane];
    }
  }
}
