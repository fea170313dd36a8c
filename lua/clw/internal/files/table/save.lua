-- Writes memory of any kind as a table, a piece at a time.
local clw = require "clw"
local disk = require "clw.internal.files.disk"
local fail = require "clw.internal.files.fail"
local Grid = require "clw.internal.files.table.grid"
local layout = require "clw.internal.files.layout"
local names = require "clw.internal.files.table.names"
local pieces = require "clw.internal.files.pieces"
local Writer = require "clw.internal.files.writer"
local checks = require "clw.internal.checks"
local text = require "clw.internal.text"
local private = require("clw.core").private

local SEPARATORS = { csv = ",", tsv = "\t", txt = " " }
local BESIDE_DECIMAL_COMMAS = { csv = ";", tsv = "\t", txt = "\t" }
local PRINTED_AT_ONCE = 8192

---@param path string
---@param memory clw.Memory
---@return integer columns
local function check_matrix(path, memory)
  local facts, shape = checks.type_facts(memory.struct or memory.dtype), memory.shape
  if memory.struct or facts.has_pointers then
    fail.unsupported(path, ("is a table of numbers, which cannot hold %s"):format(facts.name), "save structs as .npy")
  elseif #shape > 2 then
    fail.unsupported(path, ("is a table, which cannot hold the shape %s"):format(layout.describe(shape)),
      ("save m:reshape(-1, %d), or use .npy"):format(shape[#shape]))
  end
  local width = (shape[2] or 1) * facts.width
  if width > Grid.MOST_COLUMNS then
    fail.unsupported(path, ("would have %d columns, and the limit is %d"):format(width, Grid.MOST_COLUMNS), "use .npy")
  end
  return width
end

---@param path string
---@param columns string[]
---@param style {separator: string, decimal: string, width: integer}
---@return string
local function header_line(path, columns, style)
  if #columns ~= style.width then
    fail.argument(path, ("was given %s for %s"):format(text.count(#columns, "name"), text.count(style.width, "column")),
      "give one name for each column; a flat array is one column")
  end
  local cells, quoted = {}, false
  for at, name in ipairs(columns) do
    if not utf8.len(name) or name:find("\0", 1, true) then
      fail.argument(path, ("was given a name that is not UTF-8 text, for column %d"):format(at), "give it in UTF-8")
    end
    cells[at] = '"' .. names.protect(name):gsub('"', '""') .. '"'
    quoted = quoted or not name:find("^[A-Za-z][A-Za-z0-9_.]*$") or name:find(style.separator, 1, true) ~= nil
  end
  -- Quotes round all of the names tell those that read as numbers from a row.
  local line = table.concat(cells, style.separator) .. "\n"
  local kinds = line ~= "\n" and private.survey_table(line, true, { separator = style.separator })[1].kinds or ""
  if kinds:find("[NM]") and style.width == 1 and style.decimal == "," then
    fail.argument(path, "would have a name that reads as a row", "start the name with a letter, or use decimal points")
  end
  return (quoted or kinds:find("[NM]")) and line or table.concat(columns, style.separator) .. "\n"
end

---@param path string
---@param memory any
---@param options table
return function(path, memory, options)
  if type(memory) == "table" then
    fail.argument(path, "is saved from one matrix, not from a Lua table", "join columns with "
      .. 'clw.ops.stack({x, y}, {axis = 2}), or make an array of a list with clw.array("double", list)')
  end
  checks.check_object(memory, "memory", "what clw.save writes")
  local decimal = options.decimal or "."
  local style = { decimal = decimal, width = check_matrix(path, memory),
    separator = options.separator or (decimal == "," and BESIDE_DECIMAL_COMMAS or SEPARATORS)[options.format] }
  if decimal == "," and style.separator:find("[, ]") or #style.separator > 1 then
    fail.argument(path, ("cannot have the separator %q and the decimal mark %q"):format(style.separator, decimal),
      'give {separator = ";"}')
  end
  local columns = options.columns or memory.columns
  local header = columns and header_line(path, columns, style) or ""

  local replacement <close> = disk.replace(path, "", 0)
  local file, lanes = replacement.file, checks.type_facts(memory.dtype).width
  replacement:check("written", file:write(header))
  -- A stream is computed in one pass, whose tiles come in any order, so it goes through a temporary file.
  local computed = memory.kind == "stream" and not require("clw.internal.stream").array_of(memory)
  local spool <close> = computed and Writer.new(path, memory.dtype, memory.shape, "raw")
  if spool then spool:write_all(memory) end
  local step = pieces.length(memory, true)
  local staging <close> = clw.array(memory.dtype, math.min(step, #memory), { uninitialized = true })
  for first, last in pieces.each(#memory, step) do
    local from <close>, piece = memory:slice(first, last), staging:slice(1, last - first + 1)
    if spool then spool:read_into(first, piece) else from:read(piece) end
    if memory.path then from:evict() end
    for start, stop in pieces.each(#piece, PRINTED_AT_ONCE) do
      local cells = private.print_cells(piece:slice(start, stop), (first + start - 2) * lanes, style)
      private.check_file_room(file, #cells)
      replacement:check("written", file:write(cells))
    end
  end
  replacement:commit()
end
