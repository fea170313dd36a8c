-- The public API as data, read from the definitions and from the annotations of the recipes.
local parser = require "clw.internal.help.parser"
local text = require "clw.internal.text"

local api = {}

api.DEFINITIONS = { "clw", "device", "context", "memory", "program", "command", "image", "error", "elementwise" }
api.RECIPES = { "limits", "tile", "ops", "tune" }

---@type clw.internal.Entry[] Classes and aliases, in the order of the files.
api.types = {}

---@type table<string, clw.internal.Entry>
api.by_name = {}

local FOLDER = debug.getinfo(1, "S").source:match("^@(.*)internal[/\\]help[/\\]api%.lua$") or ""

---@type clw.internal.Entry[] The parts of clw.ops, which many files declare.
local parts_of_ops = {}
local HOLDERS = { ["clw.ops.Methods"] = "clw.Memory", ["clw.ops.Creation"] = "clw.Context" }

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
    if HOLDERS[entry.name] or entry.name == "clw.ops" and entry.description == "" then
      parts_of_ops[#parts_of_ops + 1] = entry
    elseif not entry.name:find("^clw%.internal%.") then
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
  return api.by_name["clw." .. ("_" .. core_name):gsub("_(%l)", text.upper)]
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

for _, name in ipairs(require "clw.internal.ops.groups") do read("internal/ops/" .. name .. ".lua") end

---A function of clw.ops as a method, whose first parameter is the object.
---@param fn clw.internal.Entry
---@param class clw.internal.Entry
---@return clw.internal.Entry
local function as_method(fn, class)
  return { kind = "function", name = fn.name, description = fn.description, owner = class, separator = ":",
    params = table.move(fn.params, 2, #fn.params, 1, {}), returns = fn.returns, same_as = fn }
end

local ops = api.by_name["clw.ops"]
for _, part in ipairs(parts_of_ops) do
  local holder = api.by_name[HOLDERS[part.name]]
  for _, fn in ipairs(part.members) do
    fn.owner = ops
    table.insert(ops.members, fn)
    if holder then table.insert(holder.members, as_method(fn, holder)) end
  end
end
table.sort(ops.members, function(a, b) return a.name < b.name end)
for _, class in ipairs { ops, api.by_name["clw.Memory"], api.by_name["clw.Context"] } do
  for at = #class.parents, 1, -1 do
    if HOLDERS[class.parents[at]] then table.remove(class.parents, at) end
  end
end

return api
