-- How much work each kernel takes at a time, as found fastest. Kernels scale these down to a device's limits.
return {
  gpu = {
    pack_bytes = 16, -- the widest load
    map_packs = 1,
    strided_map_packs = 2,
    reduce_term_bytes = 64, -- for each work-item
    reduce_groups_per_unit = 12,
    reduce_columns_across = 32, -- work-items of a group that lie side by side
    scan_packs = 16,
    scan_column_steps = 8,
    scan_column_items_per_unit = 2048,
    -- Fetching a tile ahead for each compute unit takes a large cache, which NVIDIA's cards of this size all have.
    scan_prefetch_least_units = 100,
    random_packs = 4,
    sort_key_bytes = 128, -- for each work-item
    sort_pair_bytes = 96, -- the same when values move too, which takes more registers
    sort_look_back = 4,
    sort_tally_groups_per_unit = 8,
    sort_short_keys = 8, -- for each work-item
    bin_slots = 4096,
    bin_groups_per_unit = 8,
    scatter_chunk = 8,
    search_batch = 4,
    -- `speed` is that of full tiles on a busy device, as a share of the best.
    matmul_tiles = {
      { TILE_M = 128, TILE_N = 128, TILE_K = 8, ITEM_M = 8, ITEM_N = 8, largest_sum = 4, speed = 1 },
      { TILE_M = 64, TILE_N = 64, TILE_K = 16, ITEM_M = 4, ITEM_N = 4, largest_sum = 8, speed = 0.7 },
      { TILE_M = 32, TILE_N = 32, TILE_K = 8, ITEM_M = 4, ITEM_N = 4, largest_sum = 8, speed = 0.5 },
      { TILE_M = 128, TILE_N = 16, TILE_K = 8, ITEM_M = 4, ITEM_N = 4, largest_sum = 8, speed = 0.45 },
      { TILE_M = 16, TILE_N = 128, TILE_K = 16, ITEM_M = 4, ITEM_N = 4, largest_sum = 8, speed = 0.45 },
    },
    matmul_small_tile = { TILE_M = 4, TILE_N = 4, TILE_K = 1, speed = 0.1 },
    matmul_items_per_unit = 1024, -- the depth is split until there are this many
  },
  cpu = {
    block = 128, -- BLOCK in kernels/common.cl
    run = 1 << 14, -- elements for each work-item
    reduce_runs_per_unit = 16,
    reduce_most_splits = 1024,
    reduce_column_terms = 8,
    strip_bytes = 16 * 1024, -- what a work-item keeps of the columns that it reduces or scans
    sort_run = 1 << 18,
    sort_short_row = 128,
    scatter_chunk = 128,
    search_batch = 32,
  },
}
