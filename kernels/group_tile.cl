// A work-group's tile of a loader, of which each work-item holds PACKS packs, GROUP packs apart.

#define STEPS (PACKS * WIDTH)
#define TILE (STEPS * GROUP)

#define PLACE_OF_STEP(step) (((step) / WIDTH * GROUP + (uint)get_local_id(0)) * WIDTH + (step) % WIDTH)
#define TILE_LENGTH(tile, count) (uint) min((count) - (tile), (long)TILE)
#define IS_INSIDE(step, tile, count) (PLACE_OF_STEP(step) < TILE_LENGTH(tile, count))

// Past the end it repeats the last element, so that no branch keeps a load from starting early.
#define LOAD_TILE(loader, arguments, values, tile, count)                                                              \
  if (tile + TILE <= count && loader##_is_packed(arguments)) {                                                         \
    _Pragma("unroll") for (int step = 0; step < STEPS; step += WIDTH)                                                  \
        loader##_pack(arguments, values + step, tile + PLACE_OF_STEP(step));                                           \
  } else {                                                                                                             \
    _Pragma("unroll") for (int step = 0; step < STEPS; step++) values[step] =                                          \
        loader##_at(arguments, tile + min(PLACE_OF_STEP(step), TILE_LENGTH(tile, count) - 1));                         \
  }
