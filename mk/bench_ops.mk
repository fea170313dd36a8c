bench-ops: $(BUILD)/bench/ops_clblast.so
$(BUILD)/bench/ops_clblast.so: BENCH_LIBS = -lclblast
