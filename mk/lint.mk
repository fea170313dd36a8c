# The linters, the type checker and the formatter.

C_FILES = $(sort $(wildcard src/*.[ch] src/*/*.[ch] spec/*/*.[ch] bench/*.[ch] examples/*/*.[ch]))
SHELL_FILES = .ci/run $(shell grep -lE '^.!.*(/| )(ba)?sh$$' scripts/*)
TIDY_TARGETS = $(addprefix tidy/,$(filter %.c,$(C_FILES)))
LUA_LANGUAGE_SERVER ?= $(TOOLS)/lua-language-server/bin/lua-language-server

# Shows a command's output only if it fails, and then without its progress bars.
quietly = output=$$($(1) 2>&1) || { printf '%s\n' "$$output" | tr '\r' '\n' | grep -vE '^ *$$|^[>=]+ [0-9]'; exit 1; }

.PHONY: lint lint-tools lint-format lint-lua lint-types lint-shell lint-layers lint-c $(TIDY_TARGETS) format reference

lint: lint-format lint-lua lint-shell lint-layers lint-types lint-c ## Run the linters and the type checker, installing them if need be

lint-tools: | $(FIRST)
	@scripts/install_packages build lint

lint-format: lint-tools
	@clang-format --dry-run --Werror $(C_FILES)

lint-lua: lint-tools
	luacheck --quiet .

lint-shell: lint-tools
	shellcheck $(SHELL_FILES)

# The folders of src/, lowest first. Each uses only those before it.
LAYERS = base device runtime types memory table svm image program launch check optional

lint-layers: $(CORE_OBJECTS)
	@echo "  LAYERS"
	@scripts/check_layers "$(LAYERS)" $^

$(TOOLS)/lua-language-server/bin/lua-language-server:
	@scripts/install_conda_tool "$(abspath $(TOOLS))/lua-language-server" lua-language-server=3.17.1

lint-types: $(LUA_LANGUAGE_SERVER) | $(FIRST)
	@echo "  TYPES"
	@$(call quietly,$(LUA_LANGUAGE_SERVER) --check=. --checklevel=Warning --logpath="$(abspath $(BUILD))/types")

lint-c: $(TIDY_TARGETS)

$(TIDY_TARGETS): tidy/%: lint-tools
	@echo "  TIDY $*"
	@$(call quietly,clang-tidy --quiet $* -- $(C_OPTIONS) -Isrc)

format: lint-tools ## Format the C sources
	@clang-format -i $(C_FILES)

reference: ## Write docs/reference.md from the type definitions
	$(RUN_LUA) scripts/elementwise_types.lua >lua/clw/types/elementwise.d.lua
	$(RUN_LUA) scripts/reference.lua >docs/reference.md
