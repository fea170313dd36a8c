-- The first records of a file, split at the separator that makes the best table of them.
--
-- A record has a letter for each cell: e for empty, n for a number, m for a missing value and t for text, in upper case
-- if the cell is quoted.
local fail = require "clw.internal.files.fail"
local private = require("clw.core").private

local MOST_RECORDS = 1000

---@class clw.internal.Record: clw.core.Record
---@field numbers integer missing values included
---@field texts integer
---@field used integer the last cell that is not empty

---@class clw.internal.Grid
---@field text string
---@field separator? string unless each line is one cell
---@field records clw.internal.Record[]
---@field full boolean whether more text would give no more records
---@field width integer the cells of most rows
---@field rows clw.internal.Record[] the records with so many cells and a number among them
---@field numbers integer in those rows
---@field texts integer
---@field ragged boolean whether another record with numbers follows the first row
---@field headed boolean whether a record of text alone, as wide as the rows, stands above them
local Grid = { MOST_COLUMNS = 1 << 20, SEPARATOR = "[\t !$%%&*,/:;<=>?@\\^_|~]" }
Grid.__index = Grid

---@param kinds string
---@param class string
---@return integer
local function count(kinds, class) return select(2, kinds:gsub(class, "")) end

---@param sample string
---@param record clw.core.Record
---@return boolean
local function is_rule(sample, record)
  local _, last = sample:find("^[-=_+:|,; \t]+[\r\n]", record.first)
  return last ~= nil and sample:sub(record.first, last):find("[-=_][-=_][-=_]") ~= nil
end

function Grid:measure()
  local votes, most = {}, 0
  for _, record in ipairs(self.records) do
    local width = #record.kinds
    -- Text alone only breaks a tie.
    votes[width] = (votes[width] or 0) + (record.comment and 0 or record.numbers > 0 and MOST_RECORDS or 1)
    if votes[width] > most then self.width, most = width, votes[width] end
  end
  for _, record in ipairs(self.records) do
    local fits = #record.kinds == self.width
    if not record.comment and fits and record.numbers > 0 then
      self.rows[#self.rows + 1] = record
      self.numbers, self.texts = self.numbers + record.numbers, self.texts + record.texts
    elseif not record.comment then
      self.ragged = self.ragged or record.numbers > 0 and self.rows[1] ~= nil
      self.headed = self.headed or fits and not self.rows[1]
    end
  end
end

---@param sample string
---@param last boolean whether the file ends with it
---@param separator? string
---@param options table of clw.load
---@param first_line integer those before it are left out
---@return clw.internal.Grid
local function split(sample, last, separator, options, first_line)
  local surveyed = private.survey_table(sample, last,
    { separator = separator, booleans = options.dtype == "bool", missing = options.missing, most = MOST_RECORDS })
  local grid = setmetatable({ text = sample, separator = separator, records = {}, width = 0, rows = {}, numbers = 0,
    texts = 0, ragged = false, headed = false, full = last or #surveyed >= MOST_RECORDS }, Grid)
  -- With these two options the table's end is known, and what follows has no say in its width.
  local most = options.rows and type(options.header) == "number" and math.max(options.rows, 2) or MOST_RECORDS
  for _, record in ipairs(surveyed --[=[@as clw.internal.Record[]]=]) do
    if record.line >= first_line and #grid.records <= most and not is_rule(sample, record) then
      record.numbers, record.texts = count(record.kinds, "[nNmM]"), count(record.kinds, "[tT]")
      record.used = record.kinds:match("^.*()[^e]") or #record.kinds
      -- Like the scanner, this takes "#N/A,1", "#ff0000,1" and "####,1" for rows.
      local is_row = record.numbers > 0 and (sample:find("^%s*#N/A", record.first)
        or separator and not separator:find(" ") and (sample:find("^%s*#[^ #]", record.first)
          or sample:match("^%s*#+(.)", record.first) == separator))
      local is_remark = record.comment or separator == " " and sample:find("^%% ", record.first) ~= nil -- MATLAB's
      record.comment = is_remark and record.line ~= options.header and not is_row
      grid.records[#grid.records + 1] = record
    end
  end
  grid:measure()
  return grid
end

---Whether spaces part the columns, although the other grid's separator occurs: in text, or as a decimal comma.
---@param spaced clw.internal.Grid
---@param other clw.internal.Grid
---@return boolean
local function prefers_spaces(spaced, other)
  if other.separator == "\t" and not spaced.ragged and spaced.headed and (other.ragged or not other.headed) then
    return true -- tabs for alignment
  elseif other.numbers == 0 then
    return spaced.numbers > 0
  end
  local doubtful = other.ragged or other.texts > 0 and (not other.headed or spaced.numbers > 2 * other.numbers)
  return doubtful and not spaced.ragged and spaced.numbers - spaced.texts > other.numbers - other.texts
end

---@param sample string
---@param last boolean
---@param options table
---@param first_line integer
---@return clw.internal.Grid
local function choose(sample, last, options, first_line)
  local function split_at(separator)
    local grid = sample:find(separator, 1, true) and split(sample, last, separator, options, first_line)
    return grid and grid.width > 1 and grid or nil
  end
  local best
  for separator in ("\t;|,"):gmatch(".") do
    -- Beside decimal commas, a comma only separates if they are quoted.
    local possible = separator ~= "," or options.decimal ~= "," or sample:find('",') or sample:find(',"')
    local grid = possible and split_at(separator)
    if grid and (not best or grid.numbers > best.numbers) then best = grid end
  end
  if best and best.headed and best.numbers > best.texts and not best.ragged then return best end

  local spaced = split_at(" ") or best and best.separator == "\t" and split(sample, last, " ", options, first_line)
  -- In aligned columns, a name or a text may have single spaces in it.
  local aligned = split_at("  ")
  if aligned and (not spaced or aligned.numbers > spaced.numbers or aligned.numbers > 0 and aligned.headed
    and not spaced.headed) then
    spaced = aligned
  end
  best = spaced and (not best or prefers_spaces(spaced, best)) and spaced or best
  local single = split(sample, last, nil, options, first_line)
  -- One column can look like two if its name or its numbers have spaces. With commas, it may be a row cut short.
  local may_be_single = best and (not best.rows[1] or best == spaced and single.headed and not best.headed)
  return best and not (may_be_single and #single.rows > #best.rows) and best or single
end

---The cells of a record.
---@param record clw.internal.Record
---@return string[]
function Grid:cells(record)
  return private.split_record(self.text:sub(record.first, record.last), true, { separator = self.separator })
end

---@param source clw.internal.TableSource
---@param options table of clw.load
---@return clw.internal.Grid
function Grid.read(source, options)
  local path = source.opened.path
  local found = source:scan(0, { line = 1 }, function(sample, last)
    if sample:find("\0", 1, true) then
      fail.io(path, "has zero bytes, so it is no table, or its text is UTF-16 with no byte-order mark",
        'for such text give {encoding = "utf-16le"}; for raw numbers give {format = "raw"} and a dtype')
    end
    local declared = sample:match("^[sS][eE][pP]=(" .. Grid.SEPARATOR .. ")[\r\n]") -- for Excel
    local first_line = math.max(declared and 2 or 1, math.tointeger(options.header) or 1)
    local separator = options.separator or declared
    local grid = separator and split(sample, last, separator, options, first_line)
      or choose(sample, last, options, first_line)
    if grid.width > Grid.MOST_COLUMNS then
      local problem = ("has %d columns, and the limit is %d"):format(grid.width, Grid.MOST_COLUMNS)
      fail.io(path, problem, "use .npy for such data")
    end
    return 0, (grid.full or #grid.rows >= (#sample < 1 << 20 and 8 or 1)) and grid
  end)
  return found
end

return Grid
