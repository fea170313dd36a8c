// `reduce` gives each work-group one part of `lines` neighbouring lines, and `finish` merges the parts of as many.
// `lines` is a power of two, and the work-items that share a line are a team. Follows reduce.cl.

#define LOG2(power) (31 - clz((uint)(power)))

// A team's members are `apart` from each other, and `rank` counts them. The result is valid in the first.
HELPER partial merge_team(partial own, uint team, uint rank, uint apart, local partial *shared) {
  uint id = get_local_id(0);
  for (uint active = team / 2; active > 0; active /= 2) {
    if (rank >= active && rank < 2 * active) shared[id] = own;
    SYNC_GROUP();
    if (rank < active) own = merge(own, shared[id + active * apart]);
  }
  return own;
}

#ifdef BY_ROWS

// A team takes a tile at a time. With vector loads, each member has one pack of every row of the tile.
KERNEL(GROUP)
reduce(long kept, long length, uint splits, uint lines, long first_index, OUTPUT_PARAMETERS, X_PARAMETERS) {
  local partial shared[GROUP];
  uint group = get_group_id(0), split = group % splits, team = GROUP >> LOG2(lines), rank = get_local_id(0) & team - 1;
  long line = (long)(group / splits) * lines + (get_local_id(0) >> LOG2(team)), end = line < kept ? length : 0;
  int tile = team * TERMS;
  bool packed = x_is_packed(X_ARGUMENTS) && (kept == 1 || length % WIDTH == 0);
  partial own = nothing();
  for (long start = (long)split * tile; start + rank < end; start += (long)splits * tile) {
    VALUE terms[TERMS];
    int count = TERMS, left = min(end - start, (long)tile);
    spacing places = {first_index + start + rank * WIDTH, WIDTH, 1, team * WIDTH};
    if (packed && left == tile) {
#pragma unroll
      for (int pack = 0; pack < TERMS / WIDTH; pack++)
        x_pack(X_ARGUMENTS, terms + pack * WIDTH, PLACE(line, start + (pack * team + rank) * WIDTH));
    } else {
      count = left - rank + team - 1 >> LOG2(team), places.first = first_index + start + rank, places.step = team;
      EACH_TERM(term)
      terms[term] = term < count ? x_at(X_ARGUMENTS, PLACE(line, start + (term * team + rank))) : IDENTITY;
    }
    own = absorb(own, terms, count, places);
  }
  own = merge_team(own, team, rank, 1, shared);
  if (rank == 0 && line < kept) deliver(OUTPUT_ARGUMENTS, line * splits + split, own);
}

#else

#ifdef QUIRK_UNROLLING_LOSES_STRUCTS // `lines` is at least WIDTH, but the compiler cannot know.
#define EACH_LANE(lane) for (int lane = 0; lane < min((int)lines, WIDTH); lane++)
#else
#define EACH_LANE(lane) _Pragma("unroll") for (int lane = 0; lane < WIDTH; lane++)
#endif

// Each work-item has WIDTH lines: neighbours with vector loads, and otherwise `across` apart. A team shares them.
KERNEL(GROUP)
reduce(long kept, long length, uint splits, uint lines, long first_index, OUTPUT_PARAMETERS, X_PARAMETERS) {
  local partial shared[GROUP];
  uint blocks = (uint)get_num_groups(0) / splits, group = get_group_id(0), split = group / blocks;
  uint across = lines / WIDTH, team = GROUP >> LOG2(across), rank = get_local_id(0) >> LOG2(across);
  // With few terms, it matters more that neighbouring work-items store neighbouring results.
  bool packed = x_is_packed(X_ARGUMENTS) && kept % WIDTH == 0 && length > 16;
  uint apart = packed ? 1 : across;
  long line = (long)(group % blocks) * lines + (get_local_id(0) & across - 1) * (packed ? WIDTH : 1);
  long end = line < kept ? length : 0;
  partial own[WIDTH];
  EACH_LANE(lane) own[lane] = nothing();
  for (long at = (long)split * team * TERMS + rank; at < end; at += (long)splits * team * TERMS) {
    VALUE rows[TERMS][WIDTH];
    int count = min(end - at + team - 1 >> LOG2(team), (long)TERMS);
    if (packed && count == TERMS) {
      EACH_TERM(term) x_pack(X_ARGUMENTS, rows[term], PLACE(line, at + term * team));
    } else {
      EACH_TERM(term) EACH_LANE(lane) {
        bool inside = term < count && line + lane * apart < kept;
        rows[term][lane] = inside ? x_at(X_ARGUMENTS, PLACE(line + lane * apart, at + term * team)) : IDENTITY;
      }
    }
    EACH_LANE(lane) {
      VALUE terms[TERMS];
      EACH_TERM(term) terms[term] = rows[term][lane];
      own[lane] = absorb(own[lane], terms, count, (spacing){first_index + at, 1, 0, team});
    }
  }
  // The lanes take turns in the first place, since indexing them by a variable would move them out of registers.
#pragma nounroll
  for (int turn = 0; turn < WIDTH; turn++, line += apart) {
    partial all = merge_team(own[0], team, rank, across, shared);
    if (rank == 0 && line < kept) deliver(OUTPUT_ARGUMENTS, line * splits + split, all);
    EACH_LANE(lane) own[lane] = own[lane + 1 < WIDTH ? lane + 1 : lane];
    SYNC_GROUP();
  }
}

#endif

KERNEL(GROUP) finish(long kept, uint splits, uint lines, global const void *partials, OUTPUT_PARAMETERS) {
  local partial shared[GROUP];
  uint team = GROUP >> LOG2(lines), rank = get_local_id(0) & team - 1;
  long line = (long)get_group_id(0) * lines + (get_local_id(0) >> LOG2(team));
  partial own = nothing();
#pragma unroll 4
  for (uint split = line < kept ? rank : splits; split < splits; split += team)
    own = merge(own, ((global const partial *)partials)[line * splits + split]);
  own = merge_team(own, team, rank, 1, shared);
  if (rank == 0 && line < kept) deliver(OUTPUT_ARGUMENTS, line, own);
}
