# The modules over libraries that clw can do without. src/optional/NAME.c becomes clw.optional.NAME if its headers and the
# libraries in NAME_LIBS are there, and is left out otherwise. lua/clw/internal/optional.lua loads them.

jpeg_LIBS ?= -ljpeg
png_LIBS ?= -lpng
editline_LIBS ?= -ledit
lapack_LIBS ?= -llapack
zip_LIBS ?= -lzip

OPTIONAL_MODULES = $(patsubst src/%.c,$(BUILD)/clw/%.so,$(sort $(wildcard src/optional/*.c)))

all: $(OPTIONAL_MODULES)

$(OPTIONAL_MODULES:$(BUILD)/clw/optional/%.so=$(BUILD)/stamps/optional/%): $(BUILD)/stamps/optional/%: FORCE | $(FIRST)
	@$(call stamp,$($*_LIBS))

# A module that is left out has no file, so the next make tries again. Any other error in its source fails the build.
$(BUILD)/clw/optional/%.so: src/optional/%.c $(FLAGS_STAMP) $(BUILD)/stamps/optional/%
	@mkdir -p $(@D) && rm -f $@
	@if ! $(COMPILE_MODULE) -w -E -MMD -MP -MT $@ -MF $(@:.so=.d) $< >/dev/null 2>&1; then \
	  echo "  --  $< is left out: its library's headers are missing"; \
	elif ! $(LINK_MODULE) -o $@.probe -x c /dev/null $($*_LIBS) 2>/dev/null; then \
	  echo "  --  $< is left out: there is no $($*_LIBS)"; \
	else \
	  rm $@.probe && echo "  CC  $<" && \
	  $(COMPILE_MODULE) $(LIBFLAG) -Wl,-z,nodelete $(LDFLAGS) -o $@ $< $($*_LIBS); \
	fi

-include $(OPTIONAL_MODULES:.so=.d)
