-- Numbers with no header, in the machine's own order.
local fail = require "clw.internal.files.fail"
local layout = require "clw.internal.files.layout"
local checks = require "clw.internal.checks"

local raw = {}

---@param path string
---@param file_size integer
---@param options clw.internal.FileOptions
---@return clw.internal.Layout
function raw.read_layout(path, file_size, options)
  if not options.dtype then
    local problem = options.format and "needs a type to be read raw" or "is in no format that clw recognizes"
    fail.argument(path, problem, 'if it is raw numbers, give their type, such as {dtype = "float"}')
  end
  local element = checks.type_facts(options.dtype)
  local where = { dtype = options.dtype, shape = { file_size // element.size }, offset = 0 }
  local needed = options.shape and layout.product(options.shape, element.size)
  if needed and needed > file_size then
    local problem = "is truncated, or the shape is wrong: %s %s takes %d bytes, and it has %d"
    fail.io(path, problem:format(layout.describe(options.shape), element.name, needed, file_size), "check the shape")
  elseif file_size % element.size ~= 0 then
    local problem = "has %d bytes, which is no whole number of %s (%d bytes each)"
    fail.io(path, problem:format(file_size, element.name, element.size), "check dtype, or whether it is truncated")
  end
  return where
end

return raw
