-- Reads the LuaCATS annotations of one file: the part of that language which clw's public files use.
local parser = {}

---@class clw.internal.Entry
---@field kind "class"|"alias"|"function"|"field"|"param"|"return"|"code"
---@field name string
---@field description string
---@field type? string
---@field optional? boolean
---@field parents? string[] Of a class.
---@field members? clw.internal.Entry[] Of a class: its fields and functions.
---@field variable? string Of a class: what the source calls it, as in `ctx`.
---@field owner? clw.internal.Entry Of a member: its class.
---@field separator? string Of a member: ":" for a method, else ".".
---@field params? clw.internal.Entry[]
---@field returns? clw.internal.Entry[]
---@field overloads? string[] The types of a function's other forms.
---@field same_as? clw.internal.Entry Of a method: the function of clw.ops that it is.

---Splits "type and then words". A space is part of the type inside brackets or quotes, and next to `|`, `:` or `,`.
---@param s string
---@return string type
---@return string rest
local function split_type(s)
  local position = 1
  while true do
    local piece = s:match("^%b()", position) or s:match("^%b{}", position) or s:match("^%b<>", position)
      or s:match('^%b""', position) or s:match("^%s*[|:,]%s*", position) or s:match("^%S", position)
    if not piece then
      return s:sub(1, position - 1), s:match("^%s*#?%s*(.*)", position)
    end
    position = position + #piece
  end
end

---@param kind "field"|"param"
---@param s string "name? type words"
---@param before string Comment lines that stood before it.
---@return clw.internal.Entry
local function named_entry(kind, s, before)
  local name, optional, rest = s:match("^(%S-)(%??)%s+(.*)")
  local type, words = split_type(rest)
  return { kind = kind, name = name, optional = optional == "?" or type:match("^[^(]*%?$") ~= nil,
    type = type:match("^([^(]*)%?$") or type, description = (before .. " " .. words):match("^%s*(.-)%s*$") }
end

---@param s string "type name words", where a name is a lower-case word that stands alone or before a sentence.
---@return clw.internal.Entry
local function return_entry(s)
  local type, rest = split_type(s)
  local name, words = rest:match("^([%l_.]+)$"), ""
  if not name then
    name, words = rest:match("^([%l_.]+)%s+#?%s*([%u`\"].*)")
  end
  return { kind = "return", type = type, name = name or "", description = words or rest }
end

---@param class clw.internal.Entry
---@param member clw.internal.Entry
local function add_member(class, member)
  member.owner, member.separator = class, member.separator or "."
  table.insert(class.members, member)
end

---Reads one run of `---` lines.
---@param lines string[]
---@param types clw.internal.Entry[] Classes and aliases are added here.
---@return clw.internal.Entry? class The last class declared.
---@return clw.internal.Entry fn What the lines say about a function that follows them.
local function read_comment(lines, types)
  local class, words = nil, {}
  local fn = { kind = "function", name = "", params = {}, returns = {}, overloads = {} }
  local function take_words()
    local joined = table.concat(words, " ")
    words = {}
    return joined
  end
  for _, line in ipairs(lines) do
    local tag, rest = line:match("^@(%a+)%s*(.*)")
    if not tag then
      words[#words + 1] = line ~= "" and line or nil
    elseif tag == "class" then
      local name, parents = rest:gsub("^%(exact%)%s*", ""):match("^([%w_.]+):?(.*)")
      class = { kind = "class", name = name, description = take_words(), parents = {}, members = {} }
      for parent in parents:gmatch("[^%s,]+") do
        table.insert(class.parents, parent)
      end
      types[#types + 1] = class
    elseif tag == "alias" then
      local name, type = rest:match("^(%S+)%s*(.*)")
      types[#types + 1] = { kind = "alias", name = name, type = split_type(type), description = take_words() }
    elseif tag == "field" and class and not rest:find("^%b[] %S+$") then
      add_member(class, named_entry("field", rest, take_words()))
    elseif tag == "param" then
      table.insert(fn.params, named_entry("param", rest, ""))
    elseif tag == "overload" then
      table.insert(fn.overloads, rest)
    elseif tag == "return" and rest ~= "nil" then
      table.insert(fn.returns, return_entry(rest))
    end
  end
  fn.description = take_words()
  return class, fn
end

---@param source string
---@return clw.internal.Entry[] types Its classes and aliases, in order.
---@return table<string, clw.internal.Entry> locals Its local functions, by name.
function parser.parse(source)
  local types, locals, class_of_variable, comment = {}, {}, {}, {}
  for line in (source .. "\n\n"):gmatch("(.-)\r?\n") do
    local words = line:match("^%-%-%-%s*(.-)%s*$")
    if words then
      comment[#comment + 1] = words
    else
      local class, fn = read_comment(comment, types)
      local variable, separator, name = line:match("^function ([%w_]+)([.:])([%w_]+)")
      local local_function = line:match("^local function ([%w_]+)")
      if class_of_variable[variable] then
        fn.name, fn.separator = name, separator
        add_member(class_of_variable[variable], fn)
      elseif local_function then
        fn.name, locals[local_function] = local_function, fn
      elseif class and line:find("^local [%w_]+ =") then
        class.variable = line:match("^local ([%w_]+)")
        class_of_variable[class.variable] = class
      end
      comment = {}
    end
  end
  return types, locals
end

return parser
