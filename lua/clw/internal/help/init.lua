-- clw.help: the API as text for a terminal.
local api = require "clw.internal.help.api"
local text = require "clw.internal.text"
local topics = require "clw.internal.help.topics"

local WIDTH = 100
local OVERVIEW_FOOTER = [[More: clw.help(object), clw.help("tile.run"), clw.help("ctx:buffer"), clw.help("Memory").]]

---The lines under a title, if there are any words.
---@param words string
---@return string
local function paragraph(words)
  return words ~= "" and "\n" .. text.indent(table.concat(text.wrap(words, WIDTH - 2), "\n"), "  ") or ""
end

---@param type string
---@return string
local function short(type)
  return (type:gsub("clw%.", ""))
end

---@param rows string[][]
---@return string
local function listing(rows)
  return text.indent(text.columns(rows, { wrap = true }), "  ")
end

---@param entry clw.internal.Entry
---@return string
local function typed_description(entry)
  return short(entry.type) .. (entry.description ~= "" and ": " .. entry.description or "")
end

---@param entry clw.internal.Entry
---@return string
local function summary(entry)
  return entry.description:match("^(.-%.) [%u`]") or entry.description
end

local pages = {}

---@param class clw.internal.Entry
function pages.class(class)
  local fields, functions, of_ops = {}, {}, {}
  for _, member in ipairs(api.members(class)) do
    if member.same_as then
      of_ops[#of_ops + 1] = ":" .. member.name
    elseif member.kind == "function" then
      functions[#functions + 1] = { api.signature(member, member.separator .. member.name), summary(member) }
    elseif class.variable then
      fields[#fields + 1] = { "." .. member.name, member.description }
    else
      fields[#fields + 1] = { member.name, typed_description(member) }
    end
  end
  local parts = { text.paint("bold", class.name) .. paragraph(class.description) }
  for _, rows in ipairs { fields, functions } do
    parts[#parts + 1] = #rows > 0 and listing(rows) or nil
  end
  parts[#parts + 1] = of_ops[1] and "  From clw.ops:" .. paragraph(table.concat(of_ops, " "))
  return table.concat(parts, class.variable and "\n\n" or "\n")
end

---@param alias clw.internal.Entry
function pages.alias(alias)
  return ("%s = %s%s"):format(text.paint("bold", alias.name), short(alias.type), paragraph(alias.description))
end

---@param code clw.internal.Entry
function pages.code(code)
  return text.paint("bold", code.name) .. paragraph(code.description)
end

---@param field clw.internal.Entry
function pages.field(field)
  local type = short(field.type) .. (field.optional and " or nil" or "")
  return ("%s: %s%s"):format(text.paint("bold", api.full_name(field)), type, paragraph(field.description))
end

---Adds the pages of the aliases and plain tables that a type mentions, so that a call's options are seen with it.
---@param type string
---@param parts string[]
---@param seen table<clw.internal.Entry, boolean>
local function explain_types(type, parts, seen)
  for name in type:gmatch("clw%.[%w_.]+") do
    local entry = api.by_name[name]
    if entry and not entry.variable and not seen[entry] and (entry.type or #api.members(entry) > 0) then
      seen[entry] = true
      parts[#parts + 1] = pages[entry.kind](entry)
      explain_types(entry.type or "", parts, seen)
    end
  end
end

---@param fn clw.internal.Entry
pages["function"] = function(fn)
  local rows, types, seen = {}, {}, {}
  for _, list in ipairs { fn.params, fn.returns } do
    for _, entry in ipairs(list) do
      rows[#rows + 1] = { entry.kind == "param" and entry.name or "returns", typed_description(entry) }
      explain_types(entry.type, types, seen)
    end
  end
  local parts = { text.paint("bold", api.signature(fn)) .. paragraph(fn.description) }
  parts[2] = #rows > 0 and listing(rows) or nil
  return table.concat(table.move(types, 1, #types, #parts + 1, parts), "\n\n")
end

---@param topic? any
local function help(topic)
  local parts = {}
  for index, entry in ipairs(topics.find(topic == nil and "clw" or topic)) do
    parts[index] = pages[entry.kind](entry)
  end
  parts[#parts + 1] = topic == nil and OVERVIEW_FOOTER or nil
  print(table.concat(parts, "\n\n"))
end

return help
