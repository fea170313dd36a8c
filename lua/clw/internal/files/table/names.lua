-- The names of a table's columns: how they are written, read back, and looked up.
local fail = require "clw.internal.files.fail"
local checks = require "clw.internal.checks"
local text = require "clw.internal.text"
local private = require("clw.core").private

local names = {}

names.ENCODING_HINT = 'give the encoding that it was saved in; from Excel that is often {encoding = "windows-1252"}'

local MOST_LISTED = 24

---A spreadsheet would run such a name as a formula, and a reader would take an empty one for an index. An apostrophe
---before it prevents both, and so a name that already has some there needs one more.
---@param name string
---@return boolean
local function needs_apostrophe(name)
  local rest = name:match("^'*(.*)")
  return rest:find("^[ \n]*[=+@\t\r-]") ~= nil or not rest:find("[^ \t\xC2\xA0\x1A]")
end

---@param name string
---@return string
function names.protect(name) return needs_apostrophe(name) and "'" .. name or name end

---@param written string
---@return string
local function restore(written)
  return written:byte() == ("'"):byte() and needs_apostrophe(written) and written:sub(2) or written
end

---@param found clw.internal.Outline
---@param column integer
---@return string
function names.describe(found, column)
  local name = found.names and found.names[column] or ""
  return ("column %d%s"):format(column, name ~= "" and (" (%s)"):format(fail.name(restore(name))) or "")
end

---Columns as the option `columns` takes them: by name where that picks them, and else by number.
---@param found clw.internal.Outline
---@param columns integer[]
---@return string
function names.list(found, columns)
  local uses, listed = {}, {}
  for _, name in ipairs(found.names or {}) do uses[name] = (uses[name] or 0) + 1 end
  for at = 1, math.min(#columns, MOST_LISTED) do
    local name = found.names and found.names[columns[at]] or ""
    local usable = uses[name] == 1 and name ~= "" and #name <= fail.LONGEST_NAME and utf8.len(name)
    listed[at] = usable and text.quote(restore(name)) or tostring(columns[at])
  end
  local more = #columns - #listed
  return ("{%s}%s"):format(table.concat(listed, ", "), more > 0 and (" and %d more"):format(more) or "")
end

---The columns that are read unless others are asked for. A first one with no name has the labels of the rows.
---@param found clw.internal.Outline
---@return integer[]
function names.all(found)
  local labelled = found.names and found.names[found.first] == "" and found.first < found.last
  local columns = {}
  for column = found.first + (labelled and 1 or 0), found.last do columns[#columns + 1] = column end
  return columns
end

---@param path string
---@param found clw.internal.Outline
---@param column integer
---@return string
local function name_at(path, found, column)
  local name = found.names[column] or ""
  if not utf8.len(name) then
    fail.argument(path, ("is not UTF-8 text at line %d, %s"):format(found.header_line, names.describe(found, column)),
      names.ENCODING_HINT)
  end
  return restore(name)
end

---@param name string
---@return string
local function fold(name)
  name = text.lower(name:match("[^ \t].*") or ""):match("^.*[^ \t]") or ""
  if not utf8.len(name) then return name end
  return (name:gsub("[\xC2-\xF4][\x80-\xBF]+", function(character)
    return utf8.char(private.lower_case(utf8.codepoint(character)))
  end))
end

---Gives a function that finds a column by its name, or failing that by its name in any case.
---@param path string
---@param found clw.internal.Outline
---@return fun(name: string): integer
local function finder(path, found)
  local exact, folded = {}, {}
  local function add(index, key, column)
    index[key] = index[key] or {}
    table.insert(index[key], column)
  end
  for column, written in ipairs(found.names or {}) do
    add(exact, restore(written), column)
    add(folded, fold(restore(written)), column)
  end
  return function(name)
    local columns = exact[name] or folded[fold(name)]
    if columns and not columns[2] then return columns[1] end
    if columns then
      fail.argument(path, ("has the name %s at line %d in both column %d and column %d"):format(fail.name(name),
        found.header_line, columns[1], columns[2]), ("pick one by its number: {columns = {%d}}"):format(columns[1]))
    elseif found.last == 0 then
      fail.io(path, ("is empty, so no column is named %s"):format(fail.name(name)), "write or copy the file again")
    elseif not found.names then
      fail.argument(path, ("has no names above its rows, so no column is named %s"):format(fail.name(name)),
        ("pick columns by number, or give {header = %d} if that line has the names"):format(found.line))
    end
    local all, known = names.all(found), {}
    for at, column in ipairs(all) do known[at] = name_at(path, found, column) end
    local nearest = not name:find("\0") and checks.nearest(name, known)
    fail.argument(path, ("has no column named %s at line %d"):format(fail.name(name), found.header_line),
      ("%sits columns are %s"):format(nearest and ("did you mean %s? "):format(fail.name(nearest)) or "",
        names.list(found, all)))
    return 0
  end
end

---@param path string
---@param found clw.internal.Outline
---@param wanted? (string|integer)[]
---@return integer[] columns of the file
function names.pick(path, found, wanted)
  if not wanted then return names.all(found) end
  local find, picked, taken = nil, {}, {}
  for at, key in ipairs(wanted) do
    find = find or type(key) == "string" and finder(path, found) or nil
    local column = find and type(key) == "string" and find(key) or key < 0 and found.last + 1 + key or key
    if column < 1 or column > found.last then
      fail.argument(path, ("has %s, so it has no column %s"):format(text.count(found.last, "column"), key),
        "count columns from 1, or from -1 backwards")
    elseif taken[column] then
      fail.argument(path, ("was asked for %s twice"):format(names.describe(found, column --[[@as integer]])),
        "list each column once")
    end
    picked[at], taken[column] = column, true
  end
  return picked
end

---Names print in quotes, since a file may put anything into them.
local PRINTED = {
  __tostring = function(list)
    local shown = {}
    for at, name in ipairs(list) do shown[at] = fail.name(tostring(name)) end
    return text.items(shown)
  end,
}

---@param path string
---@param found clw.internal.Outline
---@param picked integer[]
---@return string[]?
function names.of(path, found, picked)
  if not found.names then return nil end
  local list = {}
  for at, column in ipairs(picked) do list[at] = name_at(path, found, column) end
  return setmetatable(list, PRINTED)
end

return names
