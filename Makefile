# Builds clw.core and the Lua module of kernel sources. The other targets are in mk/; `make help` lists them all.

BUILD ?= build
CFLAGS ?= -O2 -g
LIBFLAG ?= -shared
# The interpreter to build for: Lua 5.4 or 5.5.
LUA ?= lua5.4
# Tools that come from conda-forge are installed here.
TOOLS ?= .tools

# Looked up on first use, because `make deps` may install Lua during this same run.
LUA_INCDIR ?= $(eval LUA_INCDIR := $(shell scripts/find_lua_headers $(LUA)))$(LUA_INCDIR)
LUA_VERSION = $(eval LUA_VERSION := $(shell $(LUA) -E -e 'print(_VERSION:sub(5))'))$(LUA_VERSION)

WARNINGS = -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wpointer-arith -Wwrite-strings \
  -Wformat=2 -Wundef -Wvla -Werror=implicit-function-declaration $(if $(WERROR),-Werror)
C_OPTIONS = -std=c11 $(WARNINGS) $(addprefix -isystem ,$(LUA_INCDIR)) $(CPPFLAGS)
COMPILE = $(CC) $(C_OPTIONS) -pthread $(CFLAGS)
COMPILE_MODULE = $(COMPILE) -fPIC -fvisibility=hidden -fno-plt
# nodelete: a driver's thread may still run one of the module's callbacks after lua_close has unloaded it.
LINK_MODULE = $(CC) $(LIBFLAG) -pthread -Wl,-z,nodelete $(CFLAGS) $(LDFLAGS)
OPENCL_LIBS ?= -lOpenCL

CORE = $(BUILD)/clw/core.so
CORE_SOURCES = $(sort $(filter-out src/optional/%,$(wildcard src/*.c src/*/*.c)))
CORE_OBJECTS = $(CORE_SOURCES:%.c=$(BUILD)/obj/%.o)
KERNELS = $(sort $(wildcard kernels/*.cl))
KERNEL_MODULE = $(BUILD)/lua/clw/internal/kernel_sources.lua
ERRORS_MODULE = $(BUILD)/lua/clw/internal/error_sections.lua

# Scripts started by a target load clw from the checkout and $(BUILD), before any installed copy.
LUA_SUFFIX = $(subst .,_,$(LUA_VERSION))
LUA_ENV = env -u LUA_PATH_$(LUA_SUFFIX) -u LUA_CPATH_$(LUA_SUFFIX) \
  LUA_PATH="$(CURDIR)/lua/?.lua;$(CURDIR)/lua/?/init.lua;$(abspath $(BUILD))/lua/?.lua;$(CURDIR)/?.lua;$${LUA_PATH_$(LUA_SUFFIX):-$${LUA_PATH:-;}}" \
  LUA_CPATH="$(abspath $(BUILD))/?.so;$${LUA_CPATH_$(LUA_SUFFIX):-$${LUA_CPATH:-;}}"
RUN_LUA = $(LUA_ENV) $(LUA)

# With -j, `make deps test` and `make clean all` must still do their first goal first.
FIRST = $(filter clean deps,$(MAKECMDGOALS))

# A stamp's date changes when its text does, so that new flags or a deleted source rebuild what they affect.
quote = '$(subst ','\'',$(1))'
stamp = mkdir -p $(@D) && printf '%s\n' $(call quote,$(1)) >$@.$$$$ && { cmp -s $@.$$$$ $@ && rm $@.$$$$ || mv $@.$$$$ $@; }
FLAGS_STAMP = $(BUILD)/stamps/flags

.DELETE_ON_ERROR:
.PHONY: all deps demo clean help FORCE

all: $(CORE) $(KERNEL_MODULE) $(ERRORS_MODULE) ## Build the library into build/

$(FLAGS_STAMP): FORCE | $(FIRST)
	@$(call stamp,$(LUA_VERSION) $(COMPILE_MODULE) $(LINK_MODULE) $(OPENCL_LIBS))

$(BUILD)/stamps/sources: FORCE | $(FIRST)
	@$(call stamp,$(CORE_SOURCES) $(KERNELS))

$(BUILD)/obj/%.o: %.c $(FLAGS_STAMP)
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(COMPILE_MODULE) -Isrc -MMD -MP -c -o $@ $<

$(CORE): $(CORE_OBJECTS) $(BUILD)/stamps/sources
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(LINK_MODULE) -o $@ $(CORE_OBJECTS) $(OPENCL_LIBS) -lm -ldl

$(KERNEL_MODULE): scripts/embed_kernels.lua $(KERNELS) $(BUILD)/stamps/sources
	@mkdir -p $(@D)
	@echo "  GEN $@"
	@$(LUA) scripts/embed_kernels.lua $@ $(KERNELS)

$(ERRORS_MODULE): scripts/embed_errors.lua docs/errors.md
	@mkdir -p $(@D)
	@echo "  GEN $@"
	@$(LUA) scripts/embed_errors.lua $@ docs/errors.md

deps: | $(filter clean,$(MAKECMDGOALS)) ## Install what is missing to build, run and test clw
	@scripts/install_packages build optional test

demo: all ## Map, standardize and rank a 1 GiB file within 64 MiB of device memory
	@$(RUN_LUA) examples/larger_than_memory.lua 1GiB 64MiB

clean: ## Remove build/
	rm -rf $(BUILD)

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-15s %s\n", $$1, $$2 }' Makefile $(sort $(wildcard mk/*.mk))

include $(sort $(wildcard mk/*.mk))
-include $(CORE_OBJECTS:.o=.d)
