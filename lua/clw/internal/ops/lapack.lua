-- ops.solve and ops.eigh. The host's LAPACK computes them in double, wherever their operands are.
local Call = require "clw.internal.ops.call"
local batches = require "clw.internal.ops.batches"
local checks = require "clw.internal.checks"
local optional = require "clw.internal.optional"
local private = require("clw.core").private
local shapes = require "clw.internal.array.shapes"
local types = require "clw.internal.array.types"

local SMALLER = "LAPACK works on copies in host memory: release what is no longer needed, or give it smaller matrices"
local OPTIONS = Call.accepting {}
-- LAPACK counts in 32 bits, also its work space of two matrices.
local LARGEST_MATRIX = 1 << 28

---@class clw.ops.Methods
local methods = {}

local function array(...) return require("clw").array(...) end

---Admits memory of a scalar type, on the host or a device, and returns that type.
---@param call clw.internal.Call
---@param name string
---@param memory any
---@return string
local function admit(call, name, memory)
  if not checks.is_host_array(memory) or memory.released then
    return call:admit(name, memory)
  elseif not types.scalars[memory.dtype] then
    call:refuse(("%s holds %s, which is not a scalar type"):format(name, memory.dtype), "give an array of numbers")
  end
  return memory.dtype
end

---@param call clw.internal.Call
---@param a string
---@param b string
---@return string
local function result_type(call, a, b)
  local widest = call.target and call.target.widest or "double"
  local dtype = types.promote(a, b, widest)
  return types.scalars[dtype].float and dtype or widest
end

---@param call clw.internal.Call
---@param rows integer
---@param columns integer
local function require_small(call, rows, columns)
  if rows * columns <= LARGEST_MATRIX then return end
  call:refuse(("a matrix of %d by %d has more than %d elements"):format(rows, columns, LARGEST_MATRIX),
    "it is meant for the small matrices that reductions leave", "clw-invalid-size")
end

---@param call clw.internal.Call
---@param shape integer[]
---@return integer side
local function square_side(call, shape)
  local side = shape[#shape]
  if #shape < 2 or shape[#shape - 1] ~= side then
    call:refuse(("a has the shape %s, which is not that of a square matrix"):format(shapes.show(shape)),
      "its last two axes need one length; for least squares, solve X:transpose():matmul(X) and X:transpose():matmul(y)")
  end
  require_small(call, side, side)
  return side
end

---The elements as the bytes of doubles, with each matrix repeated as the batch needs.
---@param call clw.internal.Call
---@param lapack table
---@param name string
---@param memory clw.Memory
---@param batch clw.internal.Shape
---@return string
local function doubles_of(call, lapack, name, memory, batch)
  local copy <close> = not checks.is_host_array(memory) and memory:read(nil, call:command()) or nil
  local doubles <close> = array("double", copy or memory)
  local bytes = doubles:tobytes()
  local bad = lapack.find_not_finite(bytes)
  if bad then
    call:refuse(("%s[%d] is %s"):format(name, bad, doubles[bad] ~= doubles[bad] and "NaN" or "infinite"),
      "it takes finite numbers only; ops.isfinite shows where the others are")
  end
  local own = batches.of(memory.shape)
  if own.count == batch.count then return bytes end
  local matrices, size = {}, #bytes // math.max(own.count, 1)
  for number = 0, batch.count - 1 do
    local rest, first = number, 0
    for back = 0, #own - 1 do
      local length = batch[#batch - back]
      first, rest = first + rest % length * own.strides[#own - back] * size, rest // length
    end
    matrices[number + 1] = bytes:sub(first + 1, first + size)
  end
  return table.concat(matrices)
end

---New memory where the operands are: on the device, if any is.
---@param call clw.internal.Call
---@param dtype string
---@param shape clw.internal.Shape
---@param bytes string Doubles.
---@return clw.Memory
local function result_of(call, dtype, shape, bytes)
  local doubles <close> = array("double", { bytes = bytes, shape = { table.unpack(shape) } })
  if not call.context then return array(dtype, doubles) end
  local rounded <close> = array(dtype, doubles)
  return call.context:buffer(rounded, { label = call.name })
end

---@param batch clw.internal.Shape
---@param number integer From 0.
---@return string
local function which(batch, number) return #batch == 0 and "a" or ("matrix %d of a"):format(number + 1) end

---The `x` for which `a:matmul(x)` is `b`, by the host's LAPACK. It takes host arrays too, and waits for device memory.
---A matrix that is singular to the precision of `double` raises. Integers give what `/` gives.
---@param a clw.Memory A square matrix, or a batch of them.
---@param b clw.Memory A vector, a matrix with a right-hand side in each column, or a batch of matrices.
---@param options? clw.ops.DeviceOptions
---@return clw.Memory x
function methods.solve(a, b, options)
  local call = Call.new("ops.solve", OPTIONS, options)
  local dtype = result_type(call, admit(call, "a", a), admit(call, "b", b))
  local n, is_vector = square_side(call, a.shape), #b.shape == 1
  local sides = is_vector and b:reshape(#b, 1) or b
  local rows, columns = sides.shape[#sides.shape - 1], sides.shape[#sides.shape]
  if rows ~= n then
    call:refuse(("a has the shape %s and b has %s"):format(shapes.show(a.shape), shapes.show(b.shape)),
      ("b must be a vector of %d elements, or a matrix of %d rows"):format(n, n))
  end
  require_small(call, n, columns)
  local batch, lapack = batches.broadcast(call, a.shape, b.shape), optional("lapack", call.name)
  local shape = is_vector and batches.shape(batch, n) or batches.shape(batch, n, columns)
  if shape.count == 0 then return result_of(call, dtype, shape, "") end
  local matrices, targets = doubles_of(call, lapack, "a", a, batch), doubles_of(call, lapack, "b", sides, batch)
  private.check_host_room(#matrices + 2 * #targets + (#matrices + #targets) // batch.count, SMALLER)
  local x, failed = lapack.solve(batch.count, n, columns, matrices, targets)
  if not x then
    call:refuse(which(batch, failed) .. " is singular, so there is no single solution",
      "leave out rows and columns that depend on the others, or add a small number to the diagonal")
  end
  return result_of(call, dtype, shape, x)
end

---The eigenvalues of a symmetric matrix in ascending order, and its unit eigenvectors as columns, by the host's LAPACK.
---Only the lower triangle counts. It takes host arrays too, and waits for device memory. Integers give what `/` gives.
---@param a clw.Memory A square matrix, or a batch of them.
---@param options? clw.ops.DeviceOptions
---@return clw.Memory values
---@return clw.Memory vectors
function methods.eigh(a, options)
  local call = Call.new("ops.eigh", OPTIONS, options)
  local own = admit(call, "a", a)
  local dtype, n, batch = result_type(call, own, own), square_side(call, a.shape), batches.of(a.shape)
  local lapack, values, vectors = optional("lapack", call.name), "", ""
  if #a > 0 then
    local matrices = doubles_of(call, lapack, "a", a, batch)
    private.check_host_room(2 * (#matrices + #matrices // batch.count), SMALLER)
    values, vectors = lapack.eigh(batch.count, n, matrices)
  end
  if not values then
    call:refuse(("LAPACK found no eigenvalues for %s"):format(which(batch, vectors --[[@as integer]])),
      "scale the matrix so that its largest element is near 1")
  end
  return result_of(call, dtype, batches.shape(batch, n), values),
    result_of(call, dtype, batches.shape(batch, n, n), vectors)
end

return { methods = methods }
