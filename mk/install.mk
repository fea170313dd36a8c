# Installing without LuaRocks, the part of it that the rockspec uses, and packing a rock.

PREFIX ?= /usr/local
LUADIR ?= $(PREFIX)/share/lua/$(LUA_VERSION)
LIBDIR ?= $(PREFIX)/lib/lua/$(LUA_VERSION)
BINDIR ?= $(PREFIX)/bin

ROCKSPEC = $(wildcard rockspec/*.rockspec)
ROCK = $(basename $(notdir $(ROCKSPEC)))
# The rock's name without its revision, which the rockspec's source.url also has.
ARCHIVE = $(word 1,$(subst -, ,$(ROCK)))-$(word 2,$(subst -, ,$(ROCK)))

.PHONY: install install-modules uninstall rock

# The shell does not expand the ~ of PREFIX=~/x everywhere, and make's own functions split paths at spaces.
install_files = scripts/install_files $(1) $(LUA) $(call quote,$(BUILD)) $(call quote,$(DESTDIR)) \
  $(call quote,$(LUADIR)) $(call quote,$(LIBDIR)) $(call quote,$(BINDIR))

install: install-modules ## Install the library and the clw command under PREFIX
	@$(call install_files,command)

install-modules: all
	@$(call install_files,modules) $(OPTIONAL_MODULES:$(BUILD)/%=%)

uninstall: ## Remove what install put under PREFIX
	@$(call install_files,remove)

# A source rock is a zip of the rockspec and its archive. `luarocks pack` would want the archive at an absolute URL.
rock: | $(FIRST) ## Pack the sources into build/clw-VERSION.src.rock
	@mkdir -p $(BUILD)
	tar -czf $(BUILD)/$(ARCHIVE).tar.gz --transform 's,^,$(ARCHIVE)/,' \
	  $(wildcard Makefile mk scripts src lua kernels bin rockspec docs examples README.md LICENSE)
	zip --quiet --junk-paths --filesync $(BUILD)/$(ROCK).src.rock $(ROCKSPEC) $(BUILD)/$(ARCHIVE).tar.gz
