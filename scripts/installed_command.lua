-- Prints bin/clw as `make install` installs it, or what a shell needs so that other scripts find clw too.
--   LUADIR=... LIBDIR=... INTERPRETER=... lua5.4 -E scripts/installed_command.lua command|advice
local luadir = os.getenv("LUADIR")
local path, cpath = ("%s/?.lua;%s/?/init.lua;"):format(luadir, luadir), os.getenv("LIBDIR") .. "/?.so;"

if arg[1] == "command" then
  local command <close> = assert(io.open("bin/clw"))
  print("#!" .. os.getenv("INTERPRETER"))
  print(("package.path = %q .. package.path\npackage.cpath = %q .. package.cpath"):format(path, cpath))
  io.write(select(2, command:read("l", "a")))
elseif not (package.path:find(luadir .. "/?/init.lua", 1, true) and (package.cpath .. ";"):find(cpath, 1, true)) then
  print("Lua does not look there by itself. So that your scripts find clw, add this to your shell's profile:")
  for _, variable in ipairs { { "LUA_PATH", path }, { "LUA_CPATH", cpath } } do
    local name = variable[1] .. "_" .. _VERSION:sub(5):gsub("%.", "_")
    print(("  export %s='%s;'"):format(name, (variable[2]:gsub("'", [['\'']]))))
  end
end
