# The modules over libraries that clw can do without. src/optional/NAME.c becomes clw.optional.NAME if the libraries in
# NAME_LIBS are there to link with, and is left out otherwise. lua/clw/internal/optional.lua loads them.

lapack_LIBS ?= -llapack

OPTIONAL_MODULES = $(patsubst src/%.c,$(BUILD)/clw/%.so,$(sort $(wildcard src/optional/*.c)))

all: $(OPTIONAL_MODULES)

$(BUILD)/clw/optional/%.so: src/optional/%.c $(FLAGS_STAMP)
	@mkdir -p $(@D) && rm -f $@
	@if $(LINK_MODULE) -o $@.probe -x c /dev/null $($*_LIBS) 2>/dev/null; then \
	  rm $@.probe && echo "  CC  $<" && $(COMPILE_MODULE) -shared -Wl,-z,nodelete $(LDFLAGS) -o $@ $< $($*_LIBS); \
	fi
