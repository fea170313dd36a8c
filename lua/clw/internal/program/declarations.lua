-- Reads typedefs and struct definitions from source text. Macros and conditionals can mislead it, so it only suggests
-- what to ask the compiler; every size and offset comes from there.
local source = require "clw.internal.program.source"

local declarations = {}

---@class clw.internal.Declaration
---@field name string
---@field base string the type that it is declared with
---@field pointer? boolean
---@field array? boolean
---@field body? string between the braces of a struct or union

local MAX_ALIASES = 32

local QUALIFIERS = {}
for word in ([[const volatile restrict global local constant private generic
  read_only write_only read_write pipe]]):gmatch("%S+") do
  QUALIFIERS[word], QUALIFIERS["__" .. word] = "", ""
end

---A type's spelling without its qualifiers and attributes, and with single spaces.
---@param text string
---@return string
function declarations.unqualified(text)
  text = text:gsub("__attribute__%s*%b()", " "):gsub("[%w_]+", QUALIFIERS):gsub("%s+", " ")
  return text:match("^ ?(.-) ?$")
end

---@param text string such as "real x, y[3]"
---@param base? string the type, if `text` has only the names
---@return clw.internal.Declaration[]? nil if it is of no simple form
local function declarators(text, base)
  local list = {}
  for piece in text:gsub("%b[]", "@"):gmatch("[^,]+") do
    local head, name, arrays = declarations.unqualified(piece):match("^([%w_ *]-)([%a_][%w_]*)([ @]*)$")
    if not name then
      return nil
    end
    base = base or declarations.unqualified((head:gsub("%*", "")))
    list[#list + 1] = { name = name, base = base, pointer = head:find("*", 1, true) ~= nil, array = arrays ~= "" }
  end
  return list
end

---@param text string OpenCL C
---@return table<string, clw.internal.Declaration|false> by name; false where there are several that differ
function declarations.scan(text)
  local code, found = source.code(text):gsub("\1", ""):gsub("__attribute__%s*%b()", " "), {}
  local function add(declaration)
    local earlier = found[declaration.name]
    local repeats = earlier and declaration.body and earlier.body == declaration.body
    found[declaration.name] = (earlier == nil or repeats) and declaration or false
  end
  for tag, body in code:gmatch("%f[%w_]struct%s+([%w_]+)%s*(%b{})") do
    add { name = "struct " .. tag, base = "struct", body = body:sub(2, -2) }
  end
  for after in code:gmatch("%f[%w_]typedef%f[^%w_]()") do
    local start = math.tointeger(after)
    local head, body, names = code:match("^([^;{]*)(%b{})([^;]*);", start)
    local keyword = head and declarations.unqualified(head):match("^%a*")
    for _, declaration in ipairs(declarators(names or code:match("^[^;]*", start), keyword) or {}) do
      declaration.body = body and body:sub(2, -2)
      add(declaration)
    end
  end
  return found
end

---Follows typedefs to the declaration that says what `name` is.
---@param found table<string, clw.internal.Declaration|false>
---@param name string
---@return clw.internal.Declaration
function declarations.resolve(found, name)
  local declaration = { name = name, base = name }
  for _ = 1, MAX_ALIASES do
    if declaration.pointer or declaration.array or not found[declaration.base] then
      break
    end
    declaration = found[declaration.base] --[[@as clw.internal.Declaration]]
  end
  return declaration
end

---@param found table<string, clw.internal.Declaration|false>
---@param name string
---@return clw.internal.Declaration[]? nil unless `name` is a struct of plain fields
function declarations.fields(found, name)
  local declaration = declarations.resolve(found, name)
  local body = declaration.base == "struct" and not (declaration.pointer or declaration.array) and declaration.body
  if not body or body:find("[#{]") then
    return nil
  end
  local fields = {}
  for statement in body:gmatch("[^;%s][^;]*") do
    local list = declarators(statement)
    if not list then
      return nil
    end
    table.move(list, 1, #list, #fields + 1, fields)
  end
  return fields[1] and fields
end

return declarations
