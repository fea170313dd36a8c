-- Gives the modules of clw that load from now on their own copy of the globals, so that an entry such as
-- `table = clw.load "a.csv"` breaks neither clw nor the REPL.
local globals = setmetatable({}, { __index = _G })
for name, value in pairs(_G) do
  if name ~= "print" then globals[name] = value end -- A script may redirect what clw prints.
end

local search_lua_path, set_upvalue, type = package.searchers[2], debug.setupvalue, type

table.insert(package.searchers, 2, function(name)
  if name ~= "clw" and not name:find("^clw%.") then return nil end
  local loader, path = search_lua_path(name)
  if type(loader) ~= "function" then return nil end
  set_upvalue(loader, 1, globals)
  return loader, path
end)
