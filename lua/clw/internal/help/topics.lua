-- Finds what clw.help was asked about.
local api = require "clw.internal.help.api"
local codes = require "clw.internal.help.codes"
local private = require("clw.core").private
local text = require "clw.internal.text"

local topics = {}

---"clw.tile.run", "Context.buffer" and "ctx:buffer()" are all spelt in one way.
---@param name string
---@return string
local function normalized(name)
  return (text.lower(name):gsub("%(.*", ""):gsub("%s", ""):gsub(":", "."):gsub("^clw%.", ""))
end

---@type table<string, clw.internal.Entry[]>
local by_name = {}
---@type table<string, clw.internal.Entry[]>
local by_bare_name = {}
local suggestions = {}

---@param index table<string, clw.internal.Entry[]>
---@param name string
---@param entry clw.internal.Entry
local function add(index, name, entry)
  local key = normalized(name)
  index[key] = index[key] or {}
  for _, known in ipairs(index[key]) do
    if known == entry then
      return
    end
  end
  table.insert(index[key], entry)
  suggestions[#suggestions + 1] = name
end

for _, class in ipairs(api.types) do
  for _, name in ipairs { (class.name:gsub("^clw%.", "")), class.variable } do
    add(by_name, name, class)
    for _, member in ipairs(api.members(class)) do
      if not api.by_name[class.name .. "." .. member.name] then
        add(by_name, name .. member.separator .. member.name, member)
        if not member.same_as then add(by_bare_name, member.name, member) end
      end
    end
  end
end

for name, code in pairs(codes) do add(by_name, name, code) end

---@param name string
---@return clw.internal.Entry[]
local function named(name)
  local key = normalized(name)
  local found = by_name[key] or by_bare_name[key]
  if not found then
    local nearest = private.nearest(name:gsub("^clw%.", ""), suggestions)
    private.raise {
      code = "clw-invalid-argument",
      message = ("there is no help on '%s'"):format(name),
      hint = (nearest and ("did you mean '%s'? "):format(nearest) or "")
        .. (name:find("^clw%-") and "the manual's errors.md lists the codes" or "clw.help() lists what there is"),
    }
  end
  -- "clw.context" and "Context" share a key, and their spelling tells them apart.
  local exact = api.by_name[name] or name:find("^%u") and api.by_name["clw." .. name]
    or name:find("^clw%.") and api.member(api.by_name.clw, name:sub(5))
  return exact and { exact } or found
end

---The tables that hold the public functions, by the class that describes them. No recipe is loaded for this.
---@return table<clw.internal.Entry, table>
local function holders()
  local tables = { [api.by_name.clw] = require "clw" }
  for name, class in pairs(private.classes) do
    tables[api.class_for(name)] = class.methods
  end
  for _, name in ipairs(api.RECIPES) do
    local class = api.by_name["clw." .. name]
    if class then
      tables[class] = package.loaded[class.name]
    end
  end
  return tables
end

---@param value any
---@return clw.internal.Entry?
local function describing(value)
  local class_name = private.class_of(value) or require("clw").is_error(value) and "error"
  if class_name then
    return api.class_for(class_name)
  end
  for class, holder in pairs(holders()) do
    if rawequal(holder, value) then
      return class
    end
    for name, held in next, holder do
      if rawequal(held, value) and type(held) == "function" then
        local member = api.member(class, name)
        return member and member.same_as or member
      end
    end
  end
end

---Every name that there is help on.
---@return string[]
function topics.names() return table.move(suggestions, 1, #suggestions, 1, {}) end

---The entries that a name, an object or a function stands for. A bare name such as "read" may have several.
---@param topic any
---@return clw.internal.Entry[]
function topics.find(topic)
  if type(topic) == "string" then
    return named(topic)
  end
  return { describing(topic) or private.raise {
    code = "clw-invalid-argument",
    message = ("there is no help on this %s"):format(type(topic)),
    hint = 'pass a clw object, a clw function, or a name such as "tile.run"',
  } }
end

return topics
