-- The codec of .csv, .tsv and .txt files. A load looks at the start of the file to find the table (outline.lua), and
-- then goes through the text twice, a piece at a time: to count the rows, and to read them into the result.
local categories = require "clw.internal.files.table.categories"
local clw = require "clw"
local fail = require "clw.internal.files.fail"
local faults = require "clw.internal.files.table.faults"
local Grid = require "clw.internal.files.table.grid"
local names = require "clw.internal.files.table.names"
local outline = require "clw.internal.files.table.outline"
local Source = require "clw.internal.files.table.source"
local checks = require "clw.internal.checks"
local private = require("clw.core").private

local separator = checks.kind('one character that is no part of a number, such as ";", "\\t" or " "', function(value)
  return (value == "  " or type(value) == "string" and value:find("^" .. Grid.SEPARATOR .. "$")) and value or nil
end)
local decimal = checks.choice(".", ",")
local column_list = checks.described(checks.one_or_list(checks.either(checks.string, checks.integer())),
  'a list of names or numbers, such as {"mass", 3}')

local MARGIN, MOST_MISSING = -1, 32 -- as in src/table/scan.c

local words = checks.one_or_list(checks.string)
local missing = checks.kind(('a list of up to %d strings, such as {"-", "-999"}'):format(MOST_MISSING), function(value)
  local list = words.accept(value)
  return list and #list <= MOST_MISSING and list or nil
end)

---@class clw.internal.TableCodec: clw.internal.Codec
local codec = {
  load_options = {
    columns = column_list,
    categories = column_list,
    missing = missing,
    header = checks.described(checks.either(checks.flag, checks.integer(1)), "true, false, or the line of the names"),
    rows = checks.integer(0),
    separator = separator,
    decimal = decimal,
    encoding = checks.string,
  },
  save_options = {
    columns = checks.described(checks.one_or_list(checks.string), 'a list of names, such as {"x", "y"}'),
    separator = separator,
    decimal = decimal,
  },
  save = require "clw.internal.files.table.save",
}

---One load.
---@class clw.internal.TableJob
---@field path string
---@field source clw.internal.TableSource
---@field outline clw.internal.Outline
---@field dtype string
---@field decimal? string
---@field most? integer rows
---@field missing? string[]
---@field picked integer[] the columns of the file that are read
---@field categorical? integer[] the places among those of the ones whose texts are numbered

---@param job clw.internal.TableJob
---@return clw.core.TableScan
local function new_scan(job)
  local found = job.outline
  return { separator = found.separator, decimal = job.decimal, booleans = job.dtype == "bool", width = found.last,
    line = found.line, rows = 0, most = job.most, missing = job.missing, forms = {}, codes = categories.new_codes(job) }
end

---@param job clw.internal.TableJob
---@return integer
local function count_rows(job)
  local scan = new_scan(job)
  job.source:scan(job.outline.offset, scan, function(text, last)
    local used, faulty = private.count_rows(text, last, scan)
    return used, faulty or scan.rows == job.most
  end)
  return scan.rows
end

---@param job clw.internal.TableJob
---@param matrix clw.Memory
---@param dry? "start"|"all" only checks so much of the file
---@return clw.core.TableScan
local function read_rows(job, matrix, dry)
  local found, scan = job.outline, new_scan(job)
  local places <close> = clw.array("int", found.width)
  places:slice(1, found.first - 1):fill(MARGIN)
  places:slice(found.last + 1):fill(MARGIN)
  for place, column in ipairs(job.picked) do places[column] = place end
  scan.dry = dry ~= nil
  job.source:scan(found.offset, scan, function(text, last)
    local used = private.read_rows(text, last, scan, places, matrix)
    return used, scan.fault or scan.rows == job.most or dry == "start" and scan.rows > 0
  end)
  return scan
end

---@param job clw.internal.TableJob
---@return clw.Memory? matrix unless there is a fault
---@return clw.core.TableScan
local function read_matrix(job)
  local count = #job.picked
  local empty <close> = clw.array(job.dtype, { shape = { 0, count } })
  local scan = read_rows(job, empty, "start")
  if scan.fault then return nil, scan end

  local rows = count_rows(job)
  -- Every cell takes a byte, so some rows are short, and nothing is allocated for them.
  if rows * job.outline.last > job.source.opened.size + 1 then return nil, read_rows(job, empty, "all") end
  local matrix = clw.array(job.dtype, { shape = { rows, count } }, { uninitialized = true })
  scan = read_rows(job, matrix)
  if not scan.fault and scan.rows == rows then return matrix, scan end
  matrix:release()
  return nil, scan
end

---Changes the job if the rows have shown what the start of the file did not.
---@param job clw.internal.TableJob
---@param scan clw.core.TableScan
---@return boolean changed
local function revise(job, scan)
  local found, forms, fault = job.outline, assert(scan.forms), scan.fault
  if fault and fault.kind == "long_row" and fault.column <= found.width then
    found.first = fault.column < found.first and 1 or found.first
    found.last = fault.column > found.last and found.width or found.last
    return true
  elseif not job.decimal then
    job.decimal = forms.comma_groups and forms.doubtful_comma and "."
      or forms.point_groups and forms.doubtful_point and ","
      or nil
    return job.decimal ~= nil
  end
  return false
end

---@param opened clw.internal.OpenFile
---@param options table
---@return clw.Memory
function codec.load(opened, options)
  local path, facts = opened.path, checks.type_facts(options.dtype or "double")
  local dtype = facts.name == "bool" and "bool" or facts.scalar
  if not dtype or facts.has_pointers then
    fail.argument(path, "is a table, which cannot be loaded as structs", 'give a type such as {dtype = "float"}')
  end
  local source = Source.new(opened, options.encoding)
  local job = { path = path, source = source, outline = outline.find(source, options), dtype = dtype,
    decimal = options.decimal, most = options.rows, missing = options.missing }
  while true do
    job.picked = names.pick(path, job.outline, options.columns)
    job.categorical = options.categories and categories.places(job, options.categories)
    local columns = names.of(path, job.outline, job.picked)
    local matrix, scan = read_matrix(job)
    if not revise(job, scan) then
      faults.check(job, scan, matrix ~= nil)
      private.name_columns(assert(matrix), { columns = columns, categories = categories.of(job, scan, columns) })
      return assert(matrix)
    end
    if matrix then matrix:release() end
  end
end

return codec
