# Without CLBlast (`make bench-deps` installs it), matmul is measured alone. The search runs only for a benchmark.
ifneq ($(filter bench-ops,$(MAKECMDGOALS)),)
ifeq ($(shell $(CC) $(CPPFLAGS) -E -include clblast_c.h -x c /dev/null >/dev/null 2>&1 && echo found),found)
bench-ops: $(BUILD)/bench/ops_clblast.so
endif
endif
$(BUILD)/bench/ops_clblast.so: BENCH_LIBS = -lclblast
