-- Checks the options of a build and turns them into what the compiler needs. Macros and folders never travel in the
-- driver's option string, where quotes, commas and spaces are misread and a missing value is fatal.
local checks = require "clw.internal.checks"
local source = require "clw.internal.program.source"

local refuse = checks.refuse

local settings = {}

settings.TEXT = checks.kind("a string without zero bytes", function(value)
  return type(value) == "string" and not value:find("\0", 1, true) and value or nil
end)

local read_options = checks.options {
  defines = checks.described(checks.table, "a table such as {NAME = value}"),
  include = checks.one_or_list(checks.described(settings.TEXT, "a folder's name")),
  types = checks.one_or_list(checks.described(checks.object("struct"), "a clw.struct type")),
  options = checks.default(checks.described(settings.TEXT, 'a string such as "-cl-mad-enable"'), ""),
  compile_only = checks.default(checks.flag, false),
}

-- Any other word without a dash is taken for a second source file, which crashes Oclgrind.
local TAKES_VALUE = { ["-x"] = true, ["-s"] = true, ["-include"] = true, ["-Xclang"] = true, ["-mllvm"] = true }

---@class clw.internal.BuildSettings
---@field defines string #define and #undef lines
---@field whole_floats string[] defines such as 16.0, which C does not take for integers
---@field folders string[]
---@field types table[] structs
---@field flags string[] for the driver
---@field compile_only boolean
---@field is_own? boolean whether clw wrote the source itself

---The shortest literal that reads back as the same double, whatever the locale's decimal mark.
---@param value number finite and not negative
---@return string
local function float_literal(value)
  local text
  for digits = 15, 17 do
    text = ("%." .. digits .. "g"):format(value)
    if tonumber(text) == value then
      break
    end
  end
  text = text:gsub("[^%de+-]+", ".")
  return text:find("[.e]") and text or text .. ".0"
end

---@param value number
---@return string
local function number_literal(value)
  if value ~= value then
    return "NAN"
  elseif math.type(value) == "integer" then
    return value == math.mininteger and "(-9223372036854775807L - 1)" or (value < 0 and "(%d)" or "%d"):format(value)
  end
  local magnitude = math.abs(value) == math.huge and "INFINITY" or float_literal(math.abs(value))
  return (value < 0 or 1 / value < 0) and "(-" .. magnitude .. ")" or magnitude
end

---@param name any
---@param value any
---@return string
local function define_line(name, value)
  if type(name) ~= "string" or not (name:find("^[%a_][%w_]*$") or name:find("^[%a_][%w_]*%([%w_,. ]*%)$")) then
    refuse(("'%s' is not a macro name"):format(tostring(name)), "write defines = {NAME = value}")
  end
  if type(value) == "number" then
    value = number_literal(value)
  elseif type(value) == "boolean" then
    value = value and "1" or "0"
  elseif type(value) ~= "string" then
    refuse(("the define %s is a %s"):format(name, type(value)), "give a number, a boolean, or a string of OpenCL C")
  end
  if value:find("[\r\n]") then
    -- On one line, a // comment would swallow the lines after it.
    local code, complete = source.code(source.clean(value))
    value = complete and code:gsub("\1", ""):gsub("\n", " ") or "/*"
  end
  if value:find("\0", 1, true) or value:find("\\%s*$") or not select(2, source.code(value)) then
    refuse(
      ("the define %s has a zero byte, an open comment or a final backslash"):format(name),
      "give a complete piece of OpenCL C"
    )
  end
  return ("#define %s %s\n"):format(name, value)
end

---Splits at white space, as a shell does.
---@param text string
---@return string[]
local function split_words(text)
  local words, at = {}, text:find("%S")
  while at do
    local word = {}
    while text:find("^%S", at) do
      local piece, after = text:match("^\\([\"' ])()", at)
      if not piece then
        piece, after = select(2, text:match("^([\"'])(.-)%1()", at))
      end
      if not piece then
        piece, after = text:match("^([^\"'][^%s\"'\\]*)()", at)
      end
      if not piece then
        refuse("the build options have an unclosed quote: " .. text, "close it, or use 'defines' and 'include'")
      end
      word[#word + 1], at = piece, after
    end
    words[#words + 1], at = table.concat(word), text:find("%S", at)
  end
  return words
end

---@param text string
---@return string[] flags
---@return string[] define_lines
---@return string[] folders
local function parse_flags(text)
  local words, flags, lines, folders = split_words(text), {}, {}, {}
  local index = 1
  while words[index] do
    local letter, value = words[index]:match("^%-([DUI])(.*)")
    if value == "" then
      index, value = index + 1, words[index + 1]
      if not value or value:find("^%-") then
        refuse(("the build option -%s has no value"):format(letter), "give one, or use 'defines' and 'include'")
      end
    end
    if letter == "D" then
      lines[#lines + 1] = define_line(value:match("^[^=]*"), value:match("=(.*)") or 1)
    elseif letter == "U" then
      lines[#lines + 1] = define_line(value, ""):gsub("^#define", "#undef")
    elseif letter == "I" then
      folders[#folders + 1] = value
    elseif words[index]:find("[%s\"']") or not (TAKES_VALUE[flags[#flags]] or words[index]:find("^%-.")) then
      refuse(("'%s' is not a build option"):format(words[index]), "options start with '-' and hold no spaces")
    else
      flags[#flags + 1] = words[index]
    end
    index = index + 1
  end
  return flags, lines, folders
end

---Adds a struct and those inside it. Of two namesakes the source would see only the first.
---@param structs table a list that is also keyed by name
---@param struct clw.Struct
local function add_struct(structs, struct)
  if structs[struct.name] == nil then
    for _, field in ipairs(struct.fields) do
      if type(field[2]) ~= "string" then
        add_struct(structs, field[2] --[[@as clw.Struct]])
      end
    end
  end
  if structs[struct.name] == nil then
    structs[struct.name], structs[#structs + 1] = struct, struct
  elseif structs[struct.name] ~= struct then
    refuse(("the option 'types' has two different structs named '%s'"):format(struct.name), "rename one of them")
  end
end

---@param options any
---@param call string
---@return clw.internal.BuildSettings
function settings.parse(options, call)
  options = read_options(options, call)

  local lines, whole_floats = {}, {}
  for name, value in pairs(options.defines or {}) do
    lines[#lines + 1] = define_line(name, value)
    if math.type(value) == "float" and math.tointeger(value) then
      whole_floats[#whole_floats + 1] = name
    end
  end
  -- The same options must give the same text, or the driver's cache would miss.
  table.sort(lines)
  table.sort(whole_floats)

  local flags, flag_lines, flag_folders = parse_flags(options.options)
  local folders, structs = options.include or {}, {}
  table.move(flag_folders, 1, #flag_folders, #folders + 1, folders)
  for index, folder in ipairs(folders) do
    folders[index] = folder:gsub("[^/]$", "%0/")
  end
  for _, struct in ipairs(options.types or {}) do
    add_struct(structs, struct)
  end

  return {
    defines = table.concat(lines) .. table.concat(flag_lines),
    whole_floats = whole_floats,
    folders = folders,
    types = structs,
    flags = flags,
    compile_only = options.compile_only,
  }
end

return settings
