-- The errors for what the scanner finds in a table's rows.
local fail = require "clw.internal.files.fail"
local names = require "clw.internal.files.table.names"
local text = require "clw.internal.text"

local faults = {}

local FEW_ROWS = 100
local FEW_BYTES = 40
local NO_NUMBERS = "no column has numbers alone: "
  .. "if the table starts further down, within 1000 lines, give the line of its names as header"
local TOTALS = { total = true, totals = true, ["grand total"] = true, sum = true }

---@param job clw.internal.TableJob
---@param finding clw.core.Finding
---@return string
local function quote(job, finding)
  return ("%s at line %d, %s"):format(fail.name(finding.cell), finding.line,
    names.describe(job.outline, finding.column))
end

---Raises unless the numbers agree on a decimal mark, and leave no doubt that 1,234 and 1.234 are fractions.
---@param job clw.internal.TableJob
---@param forms table<string, clw.core.Finding>
local function check_marks(job, forms)
  local point, comma = forms.point or forms.comma_groups, forms.comma or forms.point_groups
  if point and comma then
    fail.argument(job.path, ("mixes decimal marks: it has %s, and %s"):format(quote(job, point), quote(job, comma)),
      "correct one of them, or load such columns apart with the option columns")
  end
  -- Semicolons are the separator of the countries that write 1.234 for a thousand and more.
  local doubtful = not comma and forms.doubtful_comma
    or (comma or not point and job.outline.separator == ";") and forms.doubtful_point
  if doubtful then
    local mark, other = doubtful == forms.doubtful_comma and "," or ".", doubtful == forms.doubtful_comma and "." or ","
    local as_thousands = ('{decimal = "%s"} if it is %s'):format(other, (doubtful.cell:gsub("[.,]", "")))
    local hint = (point or comma) and ("give %s; otherwise correct the cell"):format(as_thousands)
      or ('give {decimal = "%s"} if it is a fraction, or %s'):format(mark, as_thousands)
    fail.argument(job.path, ("is ambiguous: in %s, the mark may be decimal or part thousands"):format(
      quote(job, doubtful)), hint)
  end
end

---The option `categories` with which every column of text that is read would load.
---@param job clw.internal.TableJob
---@return string
local function all_categories(job)
  local numbered, columns = {}, {}
  for _, place in ipairs(job.categorical or {}) do numbered[place] = true end
  for place, column in ipairs(job.picked) do
    columns[#columns + 1] = (numbered[place] or job.outline.textual[column]) and column or nil
  end
  return "categories = " .. names.list(job.outline, columns)
end

---The option `missing` with one more word.
---@param job clw.internal.TableJob
---@param word string
---@return string
local function also_missing(job, word)
  local words = {}
  for at, known in ipairs(job.missing or {}) do words[at] = text.quote(known) end
  words[#words + 1] = text.quote(word)
  return ("missing = {%s}"):format(table.concat(words, ", "))
end

---@param job clw.internal.TableJob
---@param fault clw.core.Finding
---@param before integer rows
local function refuse_text(job, fault, before)
  local found, cell, numeric = job.outline, fault.cell, {}
  for _, column in ipairs(names.all(found)) do
    if column ~= fault.column and not found.wordy[column] then numeric[#numeric + 1] = column end
  end
  local cures = {}
  if job.decimal and cell:find("^[-+]?%d*[.,]%d+$") then
    cures[1] = ('give {decimal = "%s"} if that is its decimal mark'):format(cell:match("[.,]"))
  elseif not utf8.len(cell) then
    cures[1] = 'give the encoding that it was saved in, such as {encoding = "windows-1252"}'
  elseif found.width == 1 and cell:find("[\t ,;:|]") then
    cures[1] = "give the option separator if the line has several cells"
  end
  if numeric[1] then
    cures[#cures + 1] = "pick among the numeric columns with the option columns = " .. names.list(found, numeric)
  end
  if found.textual[fault.column] then
    cures[1] = cures[1] or NO_NUMBERS
    cures[#cures + 1] = "number the texts with the option " .. all_categories(job)
  else
    cures[#cures + 1] = "correct the cell (a missing value is empty or NA)"
    if #cell <= FEW_BYTES and utf8.len(cell) and not cell:find('[%d"]') then
      local cure = ("give {%s} if it stands for no value"):format(also_missing(job, cell:match("^%s*(.-)%s*$")))
      table.insert(cures, numeric[1] and #cures - 1 or #cures, cure)
    end
    if before > 0 then cures[#cures + 1] = ("give {rows = %d} if the table ends above it"):format(before) end
    if before > 0 and before < FEW_ROWS and not numeric[1] then
      cures[#cures + 1] = ("{header = %d} if it starts there"):format(fault.line)
    elseif before == 0 and found.header_line and found.starts_with_text then
      cures[#cures + 1] = ("give {header = %d} if that is a line of units"):format(found.header_line)
    end
  end
  fail.argument(job.path, "has the text " .. quote(job, fault), table.concat(cures, ", or "))
end

---@param job clw.internal.TableJob
---@param fault clw.core.Finding
---@param before integer rows
local function refuse_length(job, fault, before)
  local found, line = job.outline, fault.line
  local expected = text.count(found.last, "column")
  if fault.kind == "long_row" then
    fail.io(job.path, ("has %s, but the table has %s"):format(quote(job, fault), expected),
      "put quotes round a cell that has the separator in it, or give the right separator and decimal")
  end
  local problem = ("ends line %d after column %d, but the table has %s"):format(line, fault.column, expected)
  local if_no_row = before > 0 and ("give {rows = %d} if the table ends above it"):format(before)
    or 'start the line with "# " if it is no row'
  fail.io(job.path, problem, ("write NA for each missing value, or %s; "
    .. "if the columns are split wrongly, give the right separator and decimal"):format(if_no_row))
end

---@param job clw.internal.TableJob
---@param fault? clw.core.Finding none if the rows were not as counted
---@param before integer rows
local function raise(job, fault, before)
  local path = job.path
  if not fault or fault.kind == "extra_row" then
    return fail.io(path, "changed while it was read", "load it again once it is written")
  elseif fault.kind == "text" then
    refuse_text(job, fault, before)
  elseif fault.kind == "long_row" or fault.kind == "short_row" then
    refuse_length(job, fault, before)
  elseif fault.kind == "missing" then
    local problem = "has a missing value at line %d, %s, which %s cannot hold"
    fail.argument(path, problem:format(fault.line, names.describe(job.outline, fault.column), job.dtype),
      'load it as {dtype = "double"}, in which it is NaN')
  elseif fault.kind == "unfit_category" then
    fail.argument(path, ("has more categories than %s can number, from %s"):format(job.dtype, quote(job, fault)),
      'load it as {dtype = "double"}')
  elseif fault.kind == "unfit" then
    fail.argument(path, ("has %s, which does not fit %s"):format(quote(job, fault), job.dtype),
      job.dtype == "double" and "correct the cell, or write Inf" or 'load it as {dtype = "double"}')
  end
  fail.io(path, ("has a quote at line %d, column %d, that is not closed"):format(fault.line, fault.column),
    'close it; a quote inside a quoted cell is written twice, as in "5"" nail"')
end

---Raises unless a pass has read all of the rows, and they can mean only one thing.
---@param job clw.internal.TableJob
---@param scan clw.core.TableScan
---@param complete boolean
function faults.check(job, scan, complete)
  local fault, label, rows = scan.fault, scan.label, assert(scan.rows)
  if not job.decimal and (complete or fault and fault.kind == "unfit") then check_marks(job, assert(scan.forms)) end
  if not complete then raise(job, fault, rows) end
  if label and rows > 1 and not job.most and TOTALS[text.lower(label.cell):match("^(.-):?$")] then
    fail.argument(job.path, ("is ambiguous: its last row has %s, and may be a total"):format(quote(job, label)),
      ("give {rows = %d} to leave it out, or {rows = %d} to keep it"):format(rows - 1, rows))
  end
end

return faults
