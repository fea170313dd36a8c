-- Batches of matrices. The last two axes of an array are those of its matrices, and the axes before them are its batch.
local shapes = require "clw.internal.array.shapes"

local batches = {}

---@param shape integer[]
---@return clw.internal.Shape
function batches.of(shape) return shapes.of(table.move(shape, 1, #shape - 2, 1, {})) end

---A batch's shape, followed by more axes.
---@param batch integer[]
---@param ... integer
---@return clw.internal.Shape
function batches.shape(batch, ...)
  return shapes.of(table.move({ ... }, 1, select("#", ...), #batch + 1, { table.unpack(batch) }))
end

---The batch to which those of two arrays stretch.
---@param call clw.internal.Call
---@param a integer[]
---@param b integer[]
---@return clw.internal.Shape
function batches.broadcast(call, a, b)
  if #a <= 2 and #b <= 2 then return shapes.SCALAR end
  return shapes.broadcast(batches.of(a), batches.of(b),
    ("%s, in the batches of %s and %s"):format(call.name, shapes.show(a), shapes.show(b)))
end

---@param memory clw.Memory
---@param batch clw.internal.Shape
---@param number integer From 0.
---@return clw.Memory
local function matrix_at(memory, batch, number)
  local shape = shapes.of(memory.shape)
  local rows, columns, first = shape[#shape - 1], shape[#shape], 0
  for back = 0, #shape - 3 do
    local length = batch[#batch - back]
    first, number = first + number % length * shape.strides[#shape - 2 - back], number // length
  end
  return memory:slice(first + 1, first + rows * columns):reshape(rows, columns)
end

---Iterates over a batch, with a view of one matrix of up to 3 arrays. Their batches must stretch to it.
---@param batch clw.internal.Shape
---@param ... clw.Memory
---@return fun(): clw.Memory?, clw.Memory, clw.Memory
function batches.each(batch, ...)
  local arrays, number = { ... }, -1
  return function()
    number = number + 1
    local matrices = {}
    for at = 1, number < batch.count and #arrays or 0 do matrices[at] = matrix_at(arrays[at], batch, number) end
    return matrices[1], matrices[2], matrices[3]
  end
end

return batches
