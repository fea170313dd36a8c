bench-tile: $(BUILD)/bench/tile_baseline.so
