-- Makes a host array from the data of a file, which it takes in order, a piece at a time.
local clw = require "clw"
local pieces = require "clw.internal.files.pieces"
local private = require("clw.core").private

local reader = {}

---Fills `piece` with the file's bytes from `offset` on.
---@alias clw.internal.Fill fun(offset: integer, piece: clw.Memory)

---@param where clw.internal.Layout
---@param array clw.Memory
---@param fill clw.internal.Fill
local function read_data(where, array, fill)
  local step = pieces.length(array, where.fortran)
  local staging <close> = where.fortran and clw.array(where.dtype, math.min(step, #array), { uninitialized = true })
  for first, last in pieces.each(#array, step) do
    local piece <close> = staging and staging:slice(1, last - first + 1) or array:slice(first, last)
    fill(where.offset + (first - 1) * array.element_size, piece)
    if where.swap then
      private.swap_bytes(piece, where.swap)
    end
    if staging then
      private.place_fortran(array, piece, first - 1)
    end
  end
end

---@param array clw.Memory which is given up
---@param wanted clw.internal.Layout
---@return clw.Memory arranged the same numbers, with that type and shape
function reader.arrange(array, wanted)
  if wanted.tight or #array == 0 then
    local numbers <close>, vectors = array, clw.array(wanted.dtype, { shape = wanted.shape })
    if #vectors > 0 then
      local matrix, rectangle = pieces.components(vectors)
      matrix:write(numbers:reshape(#vectors, 3), rectangle)
    end
    return vectors
  end
  return array:reinterpret(wanted.dtype):reshape(wanted.shape)
end

---@param stored clw.internal.Layout as the file describes itself
---@param wanted clw.internal.Layout with the options applied
---@param fill clw.internal.Fill
---@return clw.Memory
function reader.load(stored, wanted, fill)
  local made = wanted.tight and stored or wanted
  local array = clw.array(made.dtype, { shape = made.shape }, { uninitialized = true })
  if #array > 0 then
    read_data(stored, array:reinterpret(stored.dtype):reshape(stored.shape), fill)
  end
  return wanted.tight and reader.arrange(array, wanted) or array
end

return reader
