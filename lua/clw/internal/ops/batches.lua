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
  if #batch == 0 then return shapes.of { ... } end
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

return batches
