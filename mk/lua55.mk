# The specs on Lua 5.5, which comes from conda-forge with a LuaRocks that knows it.

LUA55 = $(abspath $(TOOLS))/lua55
LUA55_BUSTED = $(LUA55)/share/lua/5.5/busted.lua

.PHONY: test-lua55 compiles-on-lua55

$(LUA55)/bin/luarocks:
	@scripts/install_conda_tool "$(LUA55)" lua=5.5 luarocks=3.13

$(LUA55_BUSTED): | $(LUA55)/bin/luarocks $(FIRST)
	@CC="$(CC)" scripts/install_busted55 "$(LUA55)"

compiles-on-lua55: | $(LUA55)/bin/luarocks
	@find bench bin/clw examples lua scripts spec -name '*.lua' -o -path bin/clw | "$(LUA55)/bin/lua" -E -e \
	  'local ok = true for file in io.lines() do local _, e = loadfile(file) if e then print(e) ok = false end end os.exit(ok)'

# The paths that the shell has for 5.4 would bring in 5.4's C modules.
test-lua55: compiles-on-lua55 $(LUA55_BUSTED) ## Run the specs on Lua 5.5, from conda-forge
	+@LUA_PATH_5_5=";" LUA_CPATH_5_5=";" CLW_SPEC_LUAROCKS="$(LUA55)/bin/luarocks" \
	  $(MAKE) --no-print-directory test SPECS="$(SPECS)" BUILD=$(BUILD)/lua55 \
	  LUA="$(LUA55)/bin/lua" LUA_INCDIR="$(LUA55)/include" \
	  LUA_LIBS="-L$(LUA55)/lib -llua -Wl,--enable-new-dtags,-rpath,$(LUA55)/lib"
