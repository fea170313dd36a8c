-- Writes docs/reference.md to stdout, from the same annotations as clw.help.
local api = require "clw.internal.help.api"

local lines = {}

---@param format string
---@param ... string
local function add(format, ...)
  lines[#lines + 1] = format:format(...)
end

---@param name string
---@return string
local function link(name)
  return ("[%s](#%s)"):format(name:gsub("^clw%.", ""), name:lower():gsub("%.", ""))
end

---@param type string
---@return string
local function linked(type)
  local escaped = type:gsub("[|<*[]", "\\%0")
  return (escaped:gsub("clw%.[%w_.]+", function(name) return api.by_name[name] and link(name) end))
end

---@param class clw.internal.Entry
local function add_fields(class)
  local started = false
  for _, field in ipairs(class.members) do
    if field.kind == "field" then
      if not started then
        add("\n| Field | Type | Meaning |\n|---|---|---|")
        started = true
      end
      local description = field.description:gsub("|", "\\|")
      add("| `%s`%s | %s | %s |", field.name, field.optional and "?" or "", linked(field.type), description)
    end
  end
end

---@param fn clw.internal.Entry
local function add_function(fn)
  add("\n**`%s`** %s", api.signature(fn), fn.description)
  for _, list in ipairs { fn.params, fn.returns } do
    for _, entry in ipairs(list) do
      local name = entry.kind == "param" and "`" .. entry.name .. "`:" or "Returns"
      add("- %s %s%s", name, linked(entry.type), entry.description ~= "" and ". " .. entry.description or "")
    end
  end
end

---@param entry clw.internal.Entry
local function add_type(entry)
  add("\n## %s%s", entry.name, entry.description ~= "" and "\n\n" .. entry.description or "")
  if entry.kind == "alias" then
    return add("\nType: %s.", linked(entry.type))
  end
  for _, parent in ipairs(entry.parents) do
    add(api.by_name[parent] and "\nIt has all that %s has." or "\nIt is also a %s.", linked(parent))
  end
  add_fields(entry)
  local has_ops = false
  for _, member in ipairs(entry.members) do
    if member.same_as then
      has_ops = true
    elseif member.kind == "function" then
      add_function(member)
    end
  end
  if has_ops then add("\nEach function of %s that takes one first is also its method.", link("clw.ops")) end
end

local objects, tables, links = {}, {}, {}
for _, entry in ipairs(api.types) do
  table.insert(entry.variable and objects or tables, entry)
  links[#links + 1] = entry.variable and link(entry.name)
end

add("<!-- Written by `make reference` from lua/clw/types and the recipes' annotations. Edit those. -->\n")
add("# Reference\n")
add("Every function, field and option. `clw.help` shows the same in a REPL. A field marked ? may be absent.\n")
add("%s", table.concat(links, " ·\n"))
for _, list in ipairs { objects, tables } do
  for _, entry in ipairs(list) do
    add_type(entry)
  end
end
print(table.concat(lines, "\n"))
