-- The public API as data, read from the definitions and from the annotations of the recipes.
local parser = require "clw.internal.help.parser"

local api = {}

api.DEFINITIONS = { "clw", "device", "context", "memory", "program", "command", "image", "error" }
api.RECIPES = { "limits", "tile", "ops", "tune" }

---@type clw.internal.Entry[] Classes and aliases, in the order of the files.
api.types = {}

---@type table<string, clw.internal.Entry>
api.by_name = {}

local FOLDER = debug.getinfo(1, "S").source:match("^@(.*)internal[/\\]help[/\\]api%.lua$") or ""

---@param path string
---@return table<string, clw.internal.Entry> locals
local function read(path)
  local file <close>, problem = io.open(FOLDER .. path, "rb")
  if not file then
    error(require("clw.core").private.new_error {
      code = "clw-io",
      message = "cannot read the help: " .. problem,
      hint = "install all of lua/clw as source files, the folder types included",
    })
  end
  local types, locals = parser.parse(file:read("a"))
  for _, entry in ipairs(types) do
    if not entry.name:find("^clw%.internal%.") then
      api.types[#api.types + 1], api.by_name[entry.name] = entry, entry
    end
  end
  return locals
end

---The fields and functions of a class, its own first and then those that it inherits.
---@param class clw.internal.Entry
---@return clw.internal.Entry[]
function api.members(class)
  local members, seen = {}, {}
  local function add(from)
    for _, member in ipairs(from.members or {}) do
      members[#members + 1] = not seen[member.name] and member or nil
      seen[member.name] = true
    end
    for _, parent in ipairs(from.parents or {}) do
      add(api.by_name[parent] or {})
    end
  end
  add(class)
  return members
end

---@param class clw.internal.Entry
---@param name string
---@return clw.internal.Entry?
function api.member(class, name)
  for _, member in ipairs(api.members(class)) do
    if member.name == name then
      return member
    end
  end
end

---The class of the definitions for a class of the core: "local_mem" is clw.LocalMem.
---@param core_name string
---@return clw.internal.Entry
function api.class_for(core_name)
  return api.by_name["clw." .. ("_" .. core_name):gsub("_(%l)", string.upper)]
end

---"ctx:buffer", "tile.run", "device.name".
---@param member clw.internal.Entry
---@return string
function api.full_name(member)
  return (member.owner.variable or member.owner.name) .. member.separator .. member.name
end

---"ctx:buffer(dtype, init [, options])".
---@param fn clw.internal.Entry
---@param name? string Default: its full name.
---@return string
function api.signature(fn, name)
  local list, may_end = "", true
  for index = #fn.params, 1, -1 do
    local item = (index > 1 and ", " or "") .. fn.params[index].name
    -- Before a required parameter, an optional one may be nil but cannot be left out.
    may_end = may_end and fn.params[index].optional == true
    list = (may_end and (index > 1 and " [" or "[") .. item .. "]" or item) .. list
  end
  return ("%s(%s)"):format(name or api.full_name(fn), list)
end

for _, name in ipairs(api.DEFINITIONS) do
  read("types/" .. name .. ".d.lua")
end

-- A recipe is a field of clw that is described in its own file: as a class, or as one function.
for _, name in ipairs(api.RECIPES) do
  local locals, field = read(name .. ".lua"), assert(api.member(api.by_name.clw, name))
  local module = api.by_name["clw." .. name]
  if module then
    field.description = module.description
  else
    for key, value in pairs(locals[name]) do
      field[key] = value
    end
  end
end

return api
