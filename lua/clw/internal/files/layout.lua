-- Where an array lies in a file, and how that differs from memory.
local fail = require "clw.internal.files.fail"
local checks = require "clw.internal.checks"

local layout = {}

---@class clw.internal.Layout
---@field dtype clw.Dtype
---@field shape integer[]
---@field offset integer of the data
---@field swap? integer the size of each number, if its bytes are in the other order
---@field fortran? boolean the first index varies fastest
---@field tight? boolean 3-vectors lack the fourth component that pads them in memory
---@field bool? boolean the file calls its bytes booleans
---@field header? string for a file that is to be written

layout.MAX_DIMENSIONS = 8
layout.NATIVE_ORDER = ("=I2"):pack(1) == "\1\0" and "<" or ">"

---@param shape integer[]
---@param factor? integer
---@return integer? nil if it overflows
function layout.product(shape, factor)
  local product, empty = factor or 1, false
  for _, length in ipairs(shape) do
    if length > math.maxinteger // product then
      return nil
    end
    product, empty = product * math.max(length, 1), empty or length == 0
  end
  return empty and 0 or product
end

---@param shape integer[]
---@return string
function layout.describe(shape)
  return "{" .. table.concat(shape, ", ") .. "}"
end

---@param where clw.internal.Layout
---@return integer? bytes of data in the file; nil if they overflow
function layout.data_size(where)
  local size = checks.type_facts(where.dtype).size
  return layout.product(where.shape, where.tight and size // 4 * 3 or size)
end

---Refuses a header that claims more than the file holds.
---@param path string
---@param where clw.internal.Layout
---@param file_size integer
function layout.check_complete(path, where, file_size)
  local needed, held = layout.data_size(where), math.max(file_size - where.offset, 0)
  if not needed or needed > held then
    local claim = ("%s, which takes %s bytes"):format(layout.describe(where.shape), needed or "over 2^63")
    fail.damaged(path, ("is truncated: its header gives the shape %s, but %d follow"):format(claim, held))
  end
end

---Applies the option `dtype` to a file that states its own type. A vector type takes up the last dimension.
---@param path string
---@param where clw.internal.Layout
---@param dtype clw.Dtype
function layout.retype(path, where, dtype)
  local stored, wanted, last = checks.type_facts(where.dtype), checks.type_facts(dtype), where.shape[#where.shape]
  if dtype == "bool" and stored.name == "uchar" then
    where.dtype = dtype
    return
  elseif wanted.name == stored.name and type(dtype) == "string" then
    return
  elseif wanted.scalar ~= stored.name or not (last == wanted.width or last == 4 and wanted.width == 3) then
    fail.argument(
      path,
      ("holds %s of shape %s, not %s"):format(stored.name, layout.describe(where.shape), wanted.name),
      "leave out dtype; clw.array(dtype, m) converts the values afterwards"
    )
  end
  where.dtype, where.tight, where.shape = dtype, last == 3, table.move(where.shape, 1, #where.shape - 1, 1, {})
end

---@param path string
---@param where clw.internal.Layout
---@param shape integer[]
function layout.reshape(path, where, shape)
  if layout.product(shape) ~= layout.product(where.shape) then
    local held, wanted = layout.describe(where.shape), layout.describe(shape)
    fail.argument(
      path,
      ("holds %s %s, which does not make the shape %s"):format(held, checks.type_facts(where.dtype).name, wanted),
      "leave out shape, or give one with as many elements"
    )
  end
  where.shape = shape
end

---@param where clw.internal.Layout
---@return string? why the data cannot be used where it lies
function layout.obstacle(where)
  local dtype = checks.type_facts(where.dtype)
  local align = dtype.scalar and checks.type_facts(dtype.scalar).size or 1
  if layout.product(where.shape) == 0 then
    return nil
  end
  return where.swap and ("its numbers are %s-endian"):format(layout.NATIVE_ORDER == "<" and "big" or "little")
    or where.fortran and "it is in Fortran order"
    or where.tight and ("it has three components where %s is padded to four"):format(dtype.name)
    or where.offset % align ~= 0 and ("its data starts at byte %d, which is misaligned"):format(where.offset)
    or nil
end

return layout
