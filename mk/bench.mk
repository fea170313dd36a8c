# Benchmarks. bench/NAME.lua runs as `make bench-NAME`; what it needs built is a prerequisite of that target.

BENCHES = core tile ops files npz tables pictures tune
BENCH_TARGETS = $(BENCHES:%=bench-%)

.PHONY: bench bench-deps $(BENCH_TARGETS)

bench-deps: ## Install the libraries that the benchmarks compare with
	@scripts/install_packages build bench

# One at a time, also with -j: they would slow each other.
bench: all ## Measure clw beside plain C and other libraries (one part: bench-core, -tile, -ops, -files, -npz, -tables, -pictures, -tune)
	@for target in $(BENCH_TARGETS); do $(MAKE) --no-print-directory $$target || exit; done

$(BENCH_TARGETS): bench-%: all
	@$(RUN_LUA) bench/$*.lua $(BENCH_ARGS)

# bench/NAME.c becomes the Lua module bench.NAME, so that a C baseline runs in the same process as clw.
$(BUILD)/bench/%.so: bench/%.c $(FLAGS_STAMP)
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(COMPILE) -fPIC -shared $(LDFLAGS) -o $@ $< $(BENCH_LIBS) $(OPENCL_LIBS) -lm

bench-core: $(BUILD)/bench/core_baseline.so
bench-files: $(BUILD)/bench/files_baseline.so $(BUILD)/bench/tile_baseline.so
