# The specs, on each driver and under each checker, and the C that they need.
# SPECS picks the files, BUSTED_ARGS adds options such as --filter=NAME, and JOBS is how many files run at once.
# SPEC_TIMEOUT is the seconds that a file may take. With STRICT=1 a skip fails unless spec/lacks/DRIVER.txt explains it.

ALL_SPECS = $(sort $(wildcard spec/*_spec.lua spec/*/*_spec.lua))
# These do what the manual tells a user to do. They take a quarter of the time, so `make test` leaves them to test-manual.
MANUAL_SPECS = spec/repl/docs_spec.lua spec/install_spec.lua spec/array/examples_spec.lua spec/examples_spec.lua
# These start first, so that no core is left alone with a long file at the end.
SLOW_SPECS = $(filter-out $(MANUAL_SPECS),$(filter spec/fault_spec.lua spec/ops/% spec/stream/% spec/check/% spec/array/% \
  spec/tile/property_spec.lua spec/runtime/trace_spec.lua,$(ALL_SPECS)))
LIBRARY_SPECS = $(SLOW_SPECS) $(filter-out $(MANUAL_SPECS) $(SLOW_SPECS),$(ALL_SPECS))
DEFAULT_SPECS = $(MANUAL_SPECS) $(LIBRARY_SPECS)
SPECS ?= $(DEFAULT_SPECS)
# These build many kernels to check which element goes where, and PoCL builds them sooner without its optimizer.
# Only `make test` does so. Specs of rounding, or of the same bits by two routes, need the optimizer and stay out.
UNOPTIMIZED_SPECS = $(patsubst %,spec/%_spec.lua,ops/stream seeing/device $(addprefix stream/,pieces property stream) \
  $(addprefix array/,compare creation cumulative indexing manipulation products scatter sorting views))
DRIVER = pocl
RUN_SPECS = $(LUA_ENV) LUA=$(LUA) CLW_SPEC_LUA=$(LUA) $(if $(STRICT),LACKS=spec/lacks/$(DRIVER).txt) \
  scripts/run_specs $(BUSTED_ARGS)

LAYER = $(BUILD)/spec/layer.so
LAYER_OBJECTS = $(patsubst %.c,$(BUILD)/obj/%.o,$(sort $(wildcard spec/layer/*.c)))
SUPPORT_MODULES = $(patsubst %.c,$(BUILD)/%.so,$(wildcard spec/support/*.c))
EMBEDDING_HOST = $(BUILD)/examples/embedding/host
LUA_LIBS ?= -llua5.4

.PHONY: spec-support test test-manual soak test-oclgrind test-pocl7 test-intel test-rusticl sanitize sanitize-threads checked-specs

spec-support: all $(LAYER) $(SUPPORT_MODULES) $(EMBEDDING_HOST)

test: DEFAULT_SPECS = $(LIBRARY_SPECS)
test: spec-support ## Run the library's specs on the default device
	@UNOPTIMIZED="$(UNOPTIMIZED_SPECS)" $(RUN_SPECS) -- $(SPECS)

test-manual: spec-support ## Run the manual's code, the examples, and each way of installing
	@$(RUN_SPECS) -- $(MANUAL_SPECS)

soak: spec-support ## Run the specs with their exhaustive, long and huge cases
	@CLW_SOAK=1 JOBS=$${JOBS:-1} SPEC_TIMEOUT=$${SPEC_TIMEOUT:-0} $(RUN_SPECS) -- $(SPECS)

# Other drivers

OCLGRIND_ICD ?= /usr/lib/oclgrind/liboclgrind-rt-icd.so
POCL7 = $(TOOLS)/pocl7
INTEL = $(TOOLS)/intel
RUSTICL = $(TOOLS)/rusticl

test-oclgrind: DRIVER = oclgrind
test-pocl7: DRIVER = pocl7
test-intel: DRIVER = intel
test-rusticl: DRIVER = rusticl

$(OCLGRIND_ICD):
	@scripts/install_packages optional test

test-oclgrind: spec-support $(OCLGRIND_ICD) ## Run the specs on Oclgrind, an OpenCL 1.2 simulator
	@mkdir -p $(BUILD)/oclgrind && echo $(OCLGRIND_ICD) >$(BUILD)/oclgrind/oclgrind.icd
	@OCL_ICD_VENDORS="$(abspath $(BUILD))/oclgrind" $(RUN_SPECS) --exclude-tags=heavy,layer,rss,install -- $(SPECS)

$(POCL7)/etc/OpenCL/vendors:
	@scripts/install_conda_tool "$(abspath $(POCL7))" pocl-core=7.1 pocl-cpu=7.1

test-pocl7: spec-support $(POCL7)/etc/OpenCL/vendors ## Run the specs on PoCL 7.1, from conda-forge
	@OCL_ICD_VENDORS="$(abspath $(POCL7))/etc/OpenCL/vendors" $(RUN_SPECS) -- $(SPECS)

$(INTEL)/etc/OpenCL/vendors:
	@scripts/install_conda_tool "$(abspath $(INTEL))" intel-opencl-rt=2026.2

test-intel: spec-support $(INTEL)/etc/OpenCL/vendors ## Run the specs on Intel's CPU runtime, from conda-forge
	@OCL_ICD_VENDORS="$(abspath $(INTEL))/etc/OpenCL/vendors" $(RUN_SPECS) --exclude-tags=install -- $(SPECS)

test-rusticl: spec-support ## Run the specs on Mesa's rusticl: the system's, or else Debian 13's
	@scripts/with_rusticl "$(abspath $(RUSTICL))" $(RUN_SPECS) --exclude-tags=install -- $(SPECS)

# Sanitizers. The interpreter is not built with them, so their run-time library is preloaded. A finding aborts, which
# no spec can take for an ordinary failure. Leaks are counted by the layer and by spec/fault_spec.lua instead.

sanitized = $(MAKE) --no-print-directory checked-specs BUILD=$(BUILD)/$@ \
  CFLAGS="-O1 -g -fno-omit-frame-pointer -fsanitize=$(1) -fno-sanitize-recover=all" \
  PRELOAD="$$($(CC) -print-file-name=$(2)) libstdc++.so.6"

sanitize: | $(FIRST) ## Run the specs under ASan and UBSan, behind the layer that checks OpenCL's rules
	+@ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:abort_on_error=1:protect_shadow_gap=0 \
	  UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1 \
	  $(call sanitized,address$(COMMA)undefined$(COMMA)float-cast-overflow,libasan.so) TAGS=--exclude-tags=rss,install

sanitize-threads: | $(FIRST) ## Run the specs that use threads under ThreadSanitizer
	+@TSAN_OPTIONS=ignore_noninstrumented_modules=1:halt_on_error=1:abort_on_error=1 \
	  $(call sanitized,thread,libtsan.so) TAGS="--tags=threads --exclude-tags=rss"

COMMA = ,
VIOLATIONS = $(abspath $(BUILD))/violations.log

checked-specs: spec-support
	@rm -f "$(VIOLATIONS)"
	@OPENCL_LAYERS="$(abspath $(LAYER))" CLW_LAYER_LOG="$(VIOLATIONS)" $(RUN_SPECS) $(TAGS) -- $(SPECS)
	@test ! -s "$(VIOLATIONS)" || { sort "$(VIOLATIONS)" | uniq -c; exit 1; }

# What the specs load

# Lazy binding lets a process without Lua load the layer.
$(LAYER): $(LAYER_OBJECTS)
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(LINK_MODULE) -Wl,-z,lazy -o $@ $^ $(OPENCL_LIBS)

# spec/support/NAME.c becomes the Lua module spec.support.NAME.
$(BUILD)/spec/support/%.so: spec/support/%.c $(FLAGS_STAMP)
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(COMPILE) -fPIC -shared -Wl,-z,nodelete $(LDFLAGS) -o $@ $< $(OPENCL_LIBS)

# -E lets clw.core find Lua's functions when Lua is linked statically.
$(EMBEDDING_HOST): examples/embedding/host.c $(FLAGS_STAMP)
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(COMPILE) -Wl,-E $(LDFLAGS) -o $@ $< $(LUA_LIBS) $(OPENCL_LIBS) -lm -ldl

-include $(LAYER_OBJECTS:.o=.d)
