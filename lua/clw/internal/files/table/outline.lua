-- Where a table is in its file: which record has the names, where the rows start, and which columns are in use.
--
-- What stands above the names is a title. All that follows them is a row, so a mistake there is an error and is never
-- passed over. Where a record could be either, the caller is asked for the option `header`.
local fail = require "clw.internal.files.fail"
local Grid = require "clw.internal.files.table.grid"
local text = require "clw.internal.text"

local outline = {}

---@class clw.internal.Outline
---@field separator? string
---@field names? string[] one for each column of the file, as written
---@field header_line? integer
---@field offset integer the bytes of text before the rows
---@field line integer of the first row
---@field starts_with_text? boolean whether that has no number
---@field width integer the cells of a row, with empty ones at its ends
---@field first integer the first column in use
---@field last integer the last
---@field wordy table<integer, true> the columns that have text in the first rows
---@field textual table<integer, true> those that have mostly text

---What is known while the names are looked for.
---@class clw.internal.Search
---@field path string
---@field grid clw.internal.Grid
---@field found clw.internal.Outline
---@field options table

---@param search clw.internal.Search
local function measure_columns(search)
  local found, rows, texts = search.found, search.grid.rows, {}
  for _, row in ipairs(rows) do
    found.first, found.last = math.min(found.first, row.kinds:find("[^e]") or 1), math.max(found.last, row.used)
    for column in row.kinds:gmatch("()[tT]") do texts[column] = (texts[column] or 0) + 1 end
  end
  for column, count in pairs(texts) do
    local numbers = 0
    for _, row in ipairs(rows) do numbers = numbers + (row.kinds:find("^[nN]", column) and 1 or 0) end
    found.textual[column] = count > numbers or nil
  end
end

---@param search clw.internal.Search
---@param record clw.internal.Record
---@return boolean
local function has_text_for_numbers(search, record)
  for column in record.kinds:gmatch("()[tT]") do
    if not search.found.textual[column] then return true end
  end
  return false
end

---Whether it has numbers, and text only where the table has.
---@param search clw.internal.Search
---@param record clw.internal.Record
---@return boolean
local function is_row(search, record)
  local found = search.found
  return not record.comment and record.numbers > 0 and #record.kinds >= found.last and record.used <= found.width
    and not has_text_for_numbers(search, record)
end

---Whether it could be a row whose numbers are all missing.
---@param search clw.internal.Search
---@param record clw.internal.Record
---@return boolean
local function is_row_of_labels(search, record)
  return not record.comment and #record.kinds == search.grid.width and not has_text_for_numbers(search, record)
end

---Whether it has a cell for each column, and names most of them. A spreadsheet pads a title with empty cells.
---@param search clw.internal.Search
---@param record clw.internal.Record
---@return boolean
local function spans(search, record)
  local found, filled = search.found, record.numbers + record.texts
  local columns = found.last - found.first + 1
  return #record.kinds >= found.last and record.used <= found.width
    and (filled * 2 > columns or columns == 2 and record.used == found.last)
end

---@param record clw.internal.Record
---@return boolean
local function is_all_quoted(record) return not record.kinds:find("[ntm]") end

---@param search clw.internal.Search
---@param record clw.internal.Record
---@param problem string
---@param hint string with %d for the line
local function refuse(search, record, problem, hint)
  fail.argument(search.path, ("is ambiguous at line %d: %s"):format(record.line, problem), hint:format(record.line))
end

local NAMES_OR_ROW = "give {header = %d} if that line has the names, or {header = false} if it is a row"

---@param grid clw.internal.Grid
---@param record clw.internal.Record
---@return boolean
local function has_years(grid, record)
  local cells, previous = grid:cells(record), ""
  for column in record.kinds:gmatch("()[nN]") do
    if not cells[column]:find("^[12][089]%d%d$") or cells[column] <= previous then return false end
    previous = cells[column]
  end
  return record.numbers > 1 and previous ~= ""
end

---Whether a record of numbers has the names: quoted above numbers that are not, or pandas' 0, 1, 2 beside its index.
---@param search clw.internal.Search
---@param record clw.internal.Record
---@return boolean
local function has_numbers_for_names(search, record)
  local grid = search.grid
  if record.kinds:find("^en+$") and grid.rows[2] and grid.rows[2].kinds:find("^[^e]") then
    local cells = grid:cells(record)
    for column = 2, #cells do
      if cells[column] ~= tostring(column - 2) then return false end
    end
    return true
  elseif not is_all_quoted(record) then
    if record.texts > 0 and has_years(grid, record) and not (grid.rows[2] and has_years(grid, grid.rows[2])) then
      refuse(search, record, "its numbers are years, which may be names", NAMES_OR_ROW)
    end
    return false
  end
  for _, row in ipairs(grid.rows) do
    if row ~= record and row.kinds:find("N") then return false end
  end
  local doubtful = not grid.rows[2] or record.texts > 0 or table.concat(grid:cells(record), " "):find("%d,%d")
  if doubtful and not has_years(grid, record) then
    refuse(search, record, "quoted numbers may be names", NAMES_OR_ROW)
  end
  return true
end

---The names in a comment, as numpy.savetxt writes them.
---@param search clw.internal.Search
---@param record? clw.internal.Record
---@return string[]?
local function commented_names(search, record)
  local grid = search.grid
  if not record or not (record.comment or grid.text:find("^%s*#", record.first)) then return nil end
  local first = grid.text:match("^%s*[#%%]+ *()", record.first)
  local is_a_name = first == record.first + 1 and grid.text:sub(first, first) == grid.separator
  local cells = grid:cells(is_a_name and record or setmetatable({ first = first }, { __index = record }))
  if #cells ~= grid.width or not table.concat(cells):find("[A-Za-z\x80-\xFF]") then return nil end
  return (#cells > 1 or not cells[1]:find(" ")) and cells or nil
end

---The last record of text alone that spans the table.
---@param search clw.internal.Search
---@param row integer the position of the first row
---@return integer?
local function find_text_header(search, row)
  local records = search.grid.records
  local function qualifies(record)
    return record and not record.comment and record.numbers == 0 and spans(search, record)
      and has_text_for_numbers(search, record)
  end
  local function is_prose(record) return search.grid.text:sub(record.first, record.last):find(", ", 1, true) end
  for at = row - 1, 1, -1 do
    local record, above = records[at], records[at - 1]
    if qualifies(record) then
      local as_full = qualifies(above) and above.texts >= record.texts
      if as_full and not record.apart and not (is_prose(above) and not is_prose(record)) then
        refuse(search, above, ("it and line %d both have text for every column"):format(record.line),
          ("give the line of the names: {header = %%d} or {header = %d}"):format(record.line))
      end
      return at
    end
  end
end

-- Two cells that could be one number, by the separator.
local ONE_NUMBER = { [","] = "^%s*[-+]?[%d.]+,%d+%f[^%d.]", [" "] = "^%s*[-+]?%d%d?%d? %d%d%d%f[%D]" }

---Raises if text right above the rows may be their names although it does not span them.
---@param search clw.internal.Search
---@param record clw.internal.Record
---@param row clw.internal.Record
local function check_title(search, record, row)
  local grid, count = search.grid, record.numbers + record.texts
  if count > 1 and not row.apart and not (grid.separator or " "):find(" ") then
    refuse(search, record, ("it has %d names, but line %d has %d cells"):format(count, row.line, search.found.last),
      "give {header = false} if it is a title; otherwise give the right separator, or correct the line")
  elseif count == 1 and grid.width == 2 and ONE_NUMBER[grid.separator] and not search.options.separator then
    for _, other in ipairs(grid.rows) do
      if not grid.text:find(ONE_NUMBER[grid.separator], other.first) then return end
    end
    refuse(search, row, "it may be two cells under a title, or one number under its name",
      ('give %s for one column, or {separator = "%s"} for two'):format(
        grid.separator == "," and '{decimal = ","}' or '{separator = ";"}', grid.separator))
  end
end

---@param record clw.internal.Record
---@return boolean
local function is_mostly_numbers(record) return not record.comment and record.numbers > record.texts end

---@param search clw.internal.Search
---@param row integer the position of the first record that is surely a row
---@return integer? header its position
---@return integer? start of the rows, if there is no header
local function find_header(search, row)
  local grid, wanted = search.grid, search.options.header
  local records, at = grid.records, find_text_header(search, row)
  if at then return at end
  at = row - 1
  while records[at] and records[at].comment do at = at - 1 end
  local above = records[at]
  if above and not wanted and not records[row].apart and is_row_of_labels(search, above) then
    refuse(search, above, "it may be a title, or a row whose numbers are missing",
      "give {header = false} if line %d is a row; put an empty line below a title")
  elseif above and spans(search, above) then
    local starts_with_word = (grid:cells(above)[above.kinds:find("[^e]")] or ""):find("^[A-Za-z]%D*$")
    if wanted or is_all_quoted(above) or starts_with_word then return at end
    refuse(search, above, ("column %d has text above numbers"):format(above.kinds:find("[tT]") or 1), NAMES_OR_ROW)
  elseif above and #above.kinds == grid.width - 1 and above.numbers == 0 then
    -- R, and pandas when it aligns columns, write nothing above the labels of the rows.
    local indented = grid.text:find("^  ", above.first) and grid.text:find("^%S", records[row].first)
    if wanted or indented or is_all_quoted(above) and records[row].kinds:find("^[NT]") then return at end
  end
  if above and is_mostly_numbers(above) then return nil, at end
  if at < row - 1 and commented_names(search, records[row - 1]) then return row - 1 end
  if wanted or has_numbers_for_names(search, records[row]) then return row end
  if above then check_title(search, above, records[row]) end
  return nil, row
end

---@param search clw.internal.Search
---@return integer? header its position
---@return integer start the position of the first row
local function find_start(search)
  local records, wanted = search.grid.records, search.options.header
  if type(wanted) == "number" then
    if not records[1] or records[1].line ~= wanted then
      fail.argument(search.path, ("has no names at line %d"):format(wanted),
        "give the number of a line that is not empty, among the first 1000, or leave out header")
    end
    local start = 2 -- after lines of units
    while search.grid.rows[1] and records[start] and records[start].numbers == 0
      and (records[start].comment or has_text_for_numbers(search, records[start])) do
      start = start + 1
    end
    return 1, start
  end

  local row = 1
  while records[row] and not is_row(search, records[row]) do row = row + 1 end
  if not records[row] then -- names alone, or no numbers at all
    row = 1
    while records[row] and (records[row].comment or #records[row].kinds ~= search.grid.width) do row = row + 1 end
    if not records[row] or wanted == false then return nil, row end
    return row, row + 1
  elseif wanted == false then
    while row > 1 and (is_mostly_numbers(records[row - 1]) or not records[row].apart and not records[row - 1].comment
      and (spans(search, records[row - 1]) or is_row_of_labels(search, records[row - 1]))) do
      row = row - 1
    end
    return nil, row
  end

  local header, start = find_header(search, row)
  for at = 1, (header or start) - 1 do
    if is_mostly_numbers(records[at]) and records[at].numbers > 1 then
      if not header then return nil, at end
      refuse(search, records[at], ("it has numbers, above the names at line %d"):format(records[header].line),
        ("give {header = %d} to start there; for an earlier table, give its header and rows"):format(
          records[header].line))
    end
  end
  return header, header and header + 1 or start --[[@as integer]]
end

---@param search clw.internal.Search
---@param record clw.internal.Record
local function take_names(search, record)
  local found, grid = search.found, search.grid
  local names = commented_names(search, record) or grid:cells(record)
  if #names == found.last - 1 and #names == grid.width - 1 then table.insert(names, 1, "") end
  local first, last = 1, #names
  while last > 0 and names[last] == "" do last = last - 1 end
  while first < last and names[first] == "" do first = first + 1 end
  if #names < found.last then
    local problem = ("has %s at line %d, above rows of %d cells"):format(text.count(#names, "name"), record.line,
      found.last)
    fail.argument(search.path, problem, "give the line of the names as header, or the right separator")
  end
  found.first, found.last = math.min(found.first, first), math.max(found.last, last)
  found.width = math.max(found.last, math.min(found.width, #names))
  found.names, found.header_line = names, record.line
end

---@param source clw.internal.TableSource
---@param options table of clw.load
---@return clw.internal.Outline
function outline.find(source, options)
  local grid = Grid.read(source, options)
  local found = { separator = grid.separator, width = grid.width, first = grid.width, last = 0, wordy = {},
    textual = {} }
  local search = { path = source.opened.path, grid = grid, found = found, options = options }
  measure_columns(search)
  if not grid.rows[1] then found.first = 1 end

  local header, start = find_start(search)
  if header then take_names(search, grid.records[header]) end
  if found.last == 0 then found.last = found.width end
  for at = start, #grid.records do
    local record = grid.records[at]
    for column in (record.comment and "" or record.kinds):gmatch("()[tT]") do
      found.wordy[column], found.textual[column] = true, found.textual[column] or not grid.rows[1] or nil
    end
  end

  local row, final = grid.records[start], grid.records[#grid.records] or { last = #grid.text, line = 0 }
  found.starts_with_text = row and row.numbers == 0
  found.offset, found.line = row and row.first - 1 or final.last, row and row.line or final.line + 1
  return found
end

return outline
