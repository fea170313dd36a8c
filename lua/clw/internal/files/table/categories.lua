-- Columns of text that load as numbers: 1 for the first text, 2 for the next one that differs, and so on.
local fail = require "clw.internal.files.fail"
local names = require "clw.internal.files.table.names"
local text = require "clw.internal.text"

local categories = {}

---@param job clw.internal.TableJob
---@param wanted (string|integer)[]
---@return integer[] places among the columns that are read
function categories.places(job, wanted)
  local place_of, places = {}, {}
  for place, column in ipairs(job.picked) do place_of[column] = place end
  for at, column in ipairs(names.pick(job.path, job.outline, wanted)) do
    places[at] = place_of[column] or fail.argument(job.path,
      ("was asked for the categories of %s, which is not read"):format(names.describe(job.outline, column)),
      "list it in the option columns too")
  end
  return places
end

---What the scanner fills.
---@param job clw.internal.TableJob
---@return table<integer, table>?
function categories.new_codes(job)
  if not job.categorical then return nil end
  local codes = {}
  for _, place in ipairs(job.categorical) do codes[place] = {} end
  return codes
end

---The texts of each such column, by its place in the matrix and by its name.
---@param job clw.internal.TableJob
---@param scan clw.core.TableScan
---@param columns? string[]
---@return table<integer|string, string[]>?
function categories.of(job, scan, columns)
  if not scan.codes then return nil end
  local found = {}
  for _, place in ipairs(job.categorical) do
    local codes = scan.codes[place]
    for _, category in ipairs(codes) do
      if not utf8.len(category) then
        fail.argument(job.path, ("is not UTF-8 text in %s, which has %s"):format(
          names.describe(job.outline, job.picked[place]), fail.name(category)), names.ENCODING_HINT)
      end
    end
    found[place] = text.list(table.move(codes, 1, #codes, 1, {}))
    if columns then found[columns[place]] = found[columns[place]] or found[place] end
  end
  return found
end

return categories
