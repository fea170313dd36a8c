// One pass of the radix sort, one tile for each work-group. Follows sort.cl and group_scan.cl.
//
// `scatter` orders its tile in local memory, then writes the keys of each digit as one run. It needs to know where
// that run starts. Portably, `tally` counts the digits of each tile and the counts are scanned first. With CHAINED
// (the "onesweep" of Adinets and Merrill), `tally` counts once for all passes and tiles tell each other their counts
// while they run, which needs a device on which a started work-group keeps running while another one waits for it.

#define TILE (KEYS * GROUP)
#define TEAM 32 // work-items that rank their keys together, one bit of a uint each
#define TEAMS (GROUP / TEAM)
#define OWN_DIGITS (DIGITS / GROUP)

#ifdef NVIDIA_PTX

// A team is a warp.
#define SYNC_TEAM() __asm__ volatile("bar.warp.sync 0xffffffff;" ::: "memory")
#define EACH_RANKED_KEY _Pragma("unroll") for

// The members of the team that hold the same digit.
HELPER uint find_peers(uint digit) {
  uint peers = ~0U;
#pragma unroll
  for (uint bit = 1; bit < DIGITS; bit *= 2) {
    uint agreeing;
    __asm__ volatile("{ .reg .pred is_set;\n"
                     "  setp.ne.u32 is_set, %1, 0;\n"
                     "  vote.sync.ballot.b32 %0, is_set, 0xffffffff;\n"
                     "  @!is_set not.b32 %0, %0; }"
                     : "=r"(agreeing)
                     : "r"(digit & bit));
    peers &= agreeing;
  }
  return peers;
}

#else

// A team is only a name for 32 work-items, which find their peers through masks in local memory.
#define SYNC_TEAM() SYNC_GROUP()
#define EACH_RANKED_KEY for

#endif

#ifdef CHAINED

#ifdef LONG_INDEX
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#define ADD_TO_INDEX atom_add
#else
#define ADD_TO_INDEX atomic_add
#endif

#define PASSES sizeof(KEY)

// Adds to the zeroed counts[row][pass][digit] of every pass.
KERNEL(GROUP) tally(KEY_PARAMETERS, global INDEX *counts) {
  local uint seen[PASSES * DIGITS];
  uint id = get_local_id(0), row = get_group_id(0) / row_parts, part = get_group_id(0) % row_parts;
  counts += (ulong)row * PASSES * DIGITS;
  for (uint at = id; at < PASSES * DIGITS; at += GROUP) seen[at] = 0;
  SYNC_GROUP();
  for (ulong start = (ulong)part * TILE; start < count; start += (ulong)row_parts * TILE) {
    global const KEY *tile = VIEW(const KEY, keys) + row * count + start;
    uint length = min(count - start, (ulong)TILE);
    KEY keys[KEYS];
#pragma unroll
    for (uint at = 0; at < KEYS; at++) keys[at] = at * GROUP + id < length ? tile[at * GROUP + id] : 0;
#pragma unroll
    for (uint at = 0; at < KEYS; at++) {
      if (at * GROUP + id >= length) break;
#pragma unroll
      for (uint byte = 0; byte < PASSES; byte++) atomic_inc(&seen[byte * DIGITS + digit_of(keys[at], flip, byte)]);
    }
  }
  SYNC_GROUP();
  for (uint at = id; at < PASSES * DIGITS; at += GROUP) ADD_TO_INDEX(&counts[at], (INDEX)seen[at]);
}

// A link holds a tile's count of one digit: at first of that tile alone, and then of its row's tiles up to it.
#define ALONE ((INDEX)1 << (8 * sizeof(INDEX) - 2))
#define CUMULATIVE (ALONE << 1)
#define LINK(tile, digit) links[((ulong)(tile) + 1) * DIGITS + (digit)]

// Adds up the links of earlier tiles, back to a cumulative one. Several are fetched at once to overlap their latency.
HELPER INDEX count_before(int tile, uint digit, volatile global INDEX *links) {
  INDEX before = 0;
  for (int earlier = tile - 1;;) {
    INDEX fetched[LOOK_BACK];
#pragma unroll
    for (int at = 0; at < LOOK_BACK; at++) fetched[at] = earlier >= at ? LINK(earlier - at, digit) : CUMULATIVE;
#pragma unroll
    for (int at = 0; at < LOOK_BACK; at++) {
      if (fetched[at] == 0) break;
      before += fetched[at] % ALONE;
      if (fetched[at] & CUMULATIVE) return before;
      earlier--;
    }
  }
}

#define LINK_PARAMETER , volatile global INDEX *links

#else

KERNEL(GROUP) tally(KEY_PARAMETERS, global INDEX *counts) {
  local uint seen[DIGITS];
  uint id = get_local_id(0), row = get_group_id(0) / row_parts, tile = get_group_id(0) % row_parts;
  ulong start = row * count + (ulong)tile * TILE, end = min(start + TILE, (row + 1) * count);
  for (uint digit = id; digit < DIGITS; digit += GROUP) seen[digit] = 0;
  SYNC_GROUP();
  for (ulong at = start + id; at < end; at += GROUP) atomic_inc(&seen[digit_of(VIEW(const KEY, keys)[at], flip, pass)]);
  SYNC_GROUP();
  for (uint digit = id; digit < DIGITS; digit += GROUP) counts[COUNT_OF(row, tile, digit)] = seen[digit];
}

#define LINK_PARAMETER

#endif

// `starts` is the exclusive scan of what `tally` counted.
KERNEL(GROUP)
scatter(KEY_PARAMETERS, global void *sorted_base, ulong sorted_offset,
        global const INDEX *starts LINK_PARAMETER VALUE_PARAMETERS) {
  local union {
    KEY keys[TILE];
#ifdef ITEM_PART
    ITEM_PART parts[TILE];
#endif
  } ordered;
  local uint team_counts[TEAMS][DIGITS], scratch[GROUP_SCAN_SCRATCH];
  local INDEX shifts[DIGITS]; // from a place in `ordered` to a place in the output
#ifndef NVIDIA_PTX
  local uint team_masks[TEAMS][DIGITS];
#endif
  uint id = get_local_id(0), team = id / TEAM, member = id % TEAM;

  for (uint digit = member; digit < DIGITS; digit += TEAM) {
    team_counts[team][digit] = 0;
#ifndef NVIDIA_PTX
    team_masks[team][digit] = 0;
#endif
  }
#ifdef CHAINED
  // Tiles are handed out in order, from a counter before the links, so a tile only waits for tiles that have started.
  local uint ticket;
  if (id == 0) ticket = atomic_inc((volatile global uint *)links);
  SYNC_GROUP();
  uint row = ticket / row_parts, tile = ticket % row_parts;
  links += (ulong)row * row_parts * DIGITS;
#else
  SYNC_GROUP();
  uint row = get_group_id(0) / row_parts, tile = get_group_id(0) % row_parts;
#endif
  ulong start = row * count + (ulong)tile * TILE;
  uint length = min((row + 1) * count - start, (ulong)TILE), first = team * TEAM * KEYS + member;

  // The last tile is filled up with a key of the highest rank, which stays behind all real keys.
  global const KEY *own_keys = VIEW(const KEY, keys) + start + first;
  KEY keys[KEYS], filler = last_key(flip);
#pragma unroll
  for (uint at = 0; at < KEYS; at++) keys[at] = first + at * TEAM < length ? own_keys[at * TEAM] : filler;

  // For each key, count the team's earlier keys with the same digit.
  uint places[KEYS];
  EACH_RANKED_KEY(uint at = 0; at < KEYS; at++) {
    uint digit = digit_of(keys[at], flip, pass);
#ifdef NVIDIA_PTX
    uint peers = find_peers(digit);
#else
    atomic_or(&team_masks[team][digit], 1U << member);
    SYNC_TEAM();
    uint peers = team_masks[team][digit];
#endif
    places[at] = team_counts[team][digit] + popcount(peers & ((1U << member) - 1));
    SYNC_TEAM();
    if (peers >> member == 1) {
      team_counts[team][digit] = places[at] + 1;
#ifndef NVIDIA_PTX
      team_masks[team][digit] = 0;
#endif
    }
    SYNC_TEAM();
  }
  SYNC_GROUP();

  // Turn the counts into the place in `ordered` at which each team's keys of each digit begin.
  uint totals[OWN_DIGITS], begins[OWN_DIGITS], own_total = 0, tile_total;
#pragma unroll
  for (uint own = 0; own < OWN_DIGITS; own++) {
    totals[own] = 0;
#pragma unroll
    for (uint other = 0; other < TEAMS; other++) totals[own] += team_counts[other][id * OWN_DIGITS + own];
    own_total += totals[own];
#ifdef CHAINED
    LINK(tile, id * OWN_DIGITS + own) = ALONE | totals[own];
#endif
  }
  uint running = group_scan(own_total, &tile_total, scratch);
#pragma unroll
  for (uint own = 0; own < OWN_DIGITS; own++) {
    begins[own] = running;
#pragma unroll
    for (uint other = 0; other < TEAMS; other++) {
      uint counted = team_counts[other][id * OWN_DIGITS + own];
      team_counts[other][id * OWN_DIGITS + own] = running;
      running += counted;
    }
  }
  SYNC_GROUP();

#pragma unroll
  for (uint at = 0; at < KEYS; at++) {
    places[at] += team_counts[team][digit_of(keys[at], flip, pass)];
    ordered.keys[places[at]] = keys[at];
  }
#pragma unroll
  for (uint own = 0; own < OWN_DIGITS; own++) {
    uint digit = id * OWN_DIGITS + own;
#ifdef CHAINED
    INDEX before = count_before(tile, digit, links);
    LINK(tile, digit) = CUMULATIVE | (before + totals[own]);
    ulong tallied = row * PASSES + pass; // each earlier row and pass has added `count` to the starts
    shifts[digit] = starts[tallied * DIGITS + digit] - (INDEX)(tallied - row) * (INDEX)count + before - begins[own];
#else
    shifts[digit] = starts[COUNT_OF(row, tile, digit)] - begins[own];
#endif
  }
  SYNC_GROUP();

  INDEX targets[KEYS];
#pragma unroll
  for (uint at = 0; at < KEYS; at++) {
    uint place = at * GROUP + id;
    KEY key = ordered.keys[place];
    targets[at] = shifts[digit_of(key, flip, pass)] + place;
    if (place < length) VIEW(KEY, sorted)[targets[at]] = key;
  }

#ifdef ITEM_PART
  // The values take the same way through local memory, one part at a time.
  global const item *own_values = VIEW(const item, values) + start + first;
  for (uint part = 0; part < ITEM_PARTS; part++) {
    SYNC_GROUP();
#pragma unroll
    for (uint at = 0; at < KEYS; at++)
      ordered.parts[places[at]] = first + at * TEAM < length ? own_values[at * TEAM].part[part] : 0;
    SYNC_GROUP();
#pragma unroll
    for (uint at = 0; at < KEYS; at++)
      if (at * GROUP + id < length) VIEW(item, moved)[targets[at]].part[part] = ordered.parts[at * GROUP + id];
  }
#endif
}
