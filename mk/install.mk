# Installing without LuaRocks, the part of it that the rockspec uses, and packing a rock.

PREFIX ?= /usr/local
LUADIR ?= $(PREFIX)/share/lua/5.4
LIBDIR ?= $(PREFIX)/lib/lua/5.4
BINDIR ?= $(PREFIX)/bin

ROCKSPEC = $(wildcard rockspec/*.rockspec)
ROCK = $(basename $(notdir $(ROCKSPEC)))
# The rock's name without its revision, which the rockspec's source.url also has.
ARCHIVE = $(word 1,$(subst -, ,$(ROCK)))-$(word 2,$(subst -, ,$(ROCK)))

.PHONY: install install-modules uninstall rock

install: install-modules ## Install the library and the clw command under PREFIX
	install -D -m 755 bin/clw "$(DESTDIR)$(BINDIR)/clw"

install-modules: all
	install -D -m 755 $(CORE) "$(DESTDIR)$(LIBDIR)/clw/core.so"
	@for module in $(OPTIONAL_MODULES:$(BUILD)/%=%); do \
	  [ ! -f "$(BUILD)/$$module" ] || install -D -m 755 "$(BUILD)/$$module" "$(DESTDIR)$(LIBDIR)/$$module" || exit; \
	done
	install -D -m 644 $(KERNEL_MODULE) "$(DESTDIR)$(LUADIR)/clw/internal/kernel_sources.lua"
	@for file in $(patsubst lua/%,%,$(shell find lua -name '*.lua')); do \
	  install -D -m 644 lua/$$file "$(DESTDIR)$(LUADIR)/$$file" || exit; \
	done

uninstall: ## Remove what install put under PREFIX
	rm -rf "$(DESTDIR)$(LIBDIR)/clw" "$(DESTDIR)$(LUADIR)/clw" "$(DESTDIR)$(BINDIR)/clw"

# A source rock is a zip of the rockspec and its archive. `luarocks pack` would want the archive at an absolute URL.
rock: | $(FIRST) ## Pack the sources into build/clw-VERSION.src.rock
	@mkdir -p $(BUILD)
	tar -czf $(BUILD)/$(ARCHIVE).tar.gz --transform 's,^,$(ARCHIVE)/,' \
	  $(wildcard Makefile mk scripts src lua kernels bin rockspec docs examples README.md LICENSE)
	zip --quiet --junk-paths --filesync $(BUILD)/$(ROCK).src.rock $(ROCKSPEC) $(BUILD)/$(ARCHIVE).tar.gz
