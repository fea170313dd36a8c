-- Reads typedefs, structs and variables from source text. Macros and conditionals can mislead it, so it only suggests
-- what to ask the compiler; every size and offset comes from there.
local source = require "clw.internal.program.source"

local declarations = {}

---@class clw.internal.Declaration
---@field name string
---@field base string the type that it is declared with
---@field pointer? boolean
---@field rank? integer how many dimensions it has as an array
---@field conditions? string[] for a field, the directives that open each conditional around it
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

---@param name string such as "struct body"
---@return string
function declarations.bare(name)
  local keyword, tag = name:match("^(%a+) (.*)")
  return (keyword == "struct" or keyword == "union" or keyword == "enum") and tag or name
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
    local rank = select(2, arrays:gsub("@", ""))
    list[#list + 1] = { name = name, base = base, pointer = head:find("*", 1, true) ~= nil, rank = rank }
  end
  return list
end

---Drops a macro that stands for an attribute, as in "int i ALIGN(8)".
---@param text string
---@return string
local function without_last_call(text)
  return (text:gsub("([%w_%]])%s+[%a_][%w_]*%s*%b()%s*$", "%1"))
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
  -- A macro may stand for an attribute before the tag.
  for head, start in code:gmatch("%f[%w_]struct%s([%w_%s()]*)(){") do
    local tag, body = head:match("%f[%w_]([%w_]+)%s*$"), code:match("^%b{}", math.tointeger(start))
    if tag and body then
      add { name = "struct " .. tag, base = "struct", body = body:sub(2, -2) }
    end
  end
  for after in code:gmatch("%f[%w_]typedef%f[^%w_]()") do
    local start = math.tointeger(after)
    local head, body, names = code:match("^([^;{]*)(%b{})([^;]*);", start)
    local keyword = head and declarations.unqualified(head):match("^%a*")
    for _, declaration in ipairs(declarators(without_last_call(names or code:match("^[^;]*", start)), keyword) or {}) do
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
    if declaration.pointer or (declaration.rank or 0) > 0 or not found[declaration.base] then
      break
    end
    declaration = found[declaration.base] --[[@as clw.internal.Declaration]]
  end
  return declaration
end

---Follows typedefs, also those of arrays, to what a declaration's elements are.
---@param found table<string, clw.internal.Declaration|false>
---@param declaration clw.internal.Declaration
---@return clw.internal.Declaration
---@return integer rank of all the arrays on the way
function declarations.element(found, declaration)
  local rank = declaration.rank or 0
  for _ = 1, MAX_ALIASES do
    if declaration.pointer or not found[declaration.base] then
      break
    end
    declaration = found[declaration.base] --[[@as clw.internal.Declaration]]
    rank = rank + (declaration.rank or 0)
  end
  return declaration, rank
end

---@param conditions string[]
---@param line string a directive
---@return string[] conditions in force after it
local function after_directive(conditions, line)
  local changed, word = { table.unpack(conditions) }, line:match("^#%s*(%a*)")
  if word:find("^if") then
    changed[#changed + 1] = line
  elseif word:find("^el") and changed[1] then
    changed[#changed] = changed[#changed] .. line
  elseif word == "endif" then
    changed[#changed] = nil
  end
  return changed
end

---@param body string between a struct's braces
---@return clw.internal.Declaration[]
---@return boolean unread whether some of it is of no form that this reads, as a bit field is
function declarations.fields(body)
  local fields, unread, conditions, at = {}, false, {}, body:find("[^%s;]")
  while at do
    local line, after = body:match("^(#[^\n]*\n)()", at)
    if line then
      conditions = after_directive(conditions, line)
    else
      local head, inner, names
      head, inner, names, after = body:match("^([^;{]*)(%b{})([^;]*)()", at)
      if not head then
        names, after = body:match("^([^;]*)()", at)
      end
      -- A type may be a macro with arguments.
      local text = without_last_call(names):gsub("%b[]", "[]"):gsub("%b()(%s*[%a_*])", "_call %1")
      local list = declarators(text, head and declarations.unqualified(head):match("^%a*"))
      unread = unread or not (list and list[1]) or list[1].base == ""
      for _, field in ipairs(list and list[1] and list[1].base ~= "" and list or {}) do
        field.body, field.conditions, fields[#fields + 1] = inner and inner:sub(2, -2), conditions, field
      end
    end
    at = body:find("[^%s;]", after)
  end
  return fields, unread
end

---@param text string
---@return string
local function blank(text)
  return (" "):rep(#text)
end

---The variables at program scope. `start` is where a variable's statement begins.
---@param text string OpenCL C
---@return {name: string, rank: integer, start: integer, constant: boolean, const: boolean}[]
function declarations.variables(text)
  local code, list = ("\n" .. source.code(text)):gsub("\n[ \t\1]*#[^\n]*", blank):sub(2), {}
  code = code:gsub("\1", " "):gsub("__attribute__%s*%b()", blank):gsub("(%)%s*)(%b{})", function(head, body)
    return head .. blank(body:sub(2)) .. ";"
  end):gsub("%b{}", blank)
  for start, statement in code:gmatch("()([^;%s][^;]*)") do
    local names, words = statement:gsub("%b()", "()"):gsub("=[^,]*", ""), {}
    for word in names:gmatch("[%w_]+") do
      words[word:gsub("^__", "")] = true
    end
    for _, variable in ipairs(not words.typedef and declarators(names) or {}) do
      if variable.base ~= "" and variable.base ~= "struct" and variable.base ~= "enum" and variable.base ~= "union" then
        list[#list + 1] = { name = variable.name, rank = variable.rank, start = start,
          constant = words.constant or false, const = words.const or false }
      end
    end
  end
  return list
end

return declarations
