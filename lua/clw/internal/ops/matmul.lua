-- ops.matmul: its checks, and the product of matrices that do not fit the device.
local limits = require "clw.limits"
local Call = require "clw.internal.ops.call"
local checks = require "clw.internal.checks"
local private = require("clw.core").private
local product = require "clw.internal.ops.product"
local progress = require "clw.internal.progress"
local results = require "clw.internal.array.results"
local shapes = require "clw.internal.array.shapes"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"

local OPTIONS = Call.accepting({ out = checks.any }, { streams = true })
local LARGEST_BLOCK = 256 << 20 -- larger ones are no faster, and keep more of a mapped file resident
local WHOLE_TILES = 128

---@class clw.ops.Methods
local methods = {}

---The sides of the blocks, found by halving the longest until a block of each matrix fits.
---@param call clw.internal.Call
---@param sides {m: integer, n: integer, k: integer} Those of the whole product, which are changed.
---@param bytes {a: integer, b: integer, out: integer} For each element of a block.
local function fit_blocks(call, sides, bytes)
  local context = call.context
  collectgarbage()
  local room = private.free_room(context, context.budget) * 0.7
  local largest = math.min(limits.of(context).safe_alloc, LARGEST_BLOCK)
  while true do
    local a, b, out = sides.m * sides.k * bytes.a, sides.k * sides.n * bytes.b, sides.m * sides.n * bytes.out
    local longest = sides.k >= math.max(sides.m, sides.n) and "k" or sides.m >= sides.n and "m" or "n"
    if a + b + out <= room and math.max(a, b, out) <= largest or sides[longest] == 1 then return end
    local half = Call.cover(sides[longest], 2)
    sides[longest] = half > WHOLE_TILES and Call.cover(half, WHOLE_TILES) * WHOLE_TILES or half
  end
end

---Copies a rectangle between a matrix and the start of `scratch`, and returns that part of `scratch`.
---@param call clw.internal.Call
---@param method "read"|"write" What is done to the matrix.
---@param matrix clw.Memory
---@param scratch clw.Memory
---@param rows integer[] The first row, from 1, and their number.
---@param columns integer[]
---@return clw.Memory
local function move_block(call, method, matrix, scratch, rows, columns)
  local block = scratch:slice(1, rows[2] * columns[2]):reshape(rows[2], columns[2])
  matrix[method](matrix, block, call:command { origin = { rows[1], columns[1] }, extent = { rows[2], columns[2] } })
  if matrix.path then matrix:rows(rows[1], rows[1] + rows[2] - 1):evict() end
  return block
end

---Cuts 1 to `length` into spans of `side`, each its first index and its length.
---@param length integer
---@param side integer
---@return integer[][]
local function spans(length, side)
  local list = {}
  for first = 1, length, side do list[#list + 1] = { first, math.min(side, length - first + 1) } end
  return list
end

---Multiplies block by block. Rows alone would not do, since a single row may be larger than the budget.
---@param call clw.internal.Call
---@param a clw.Memory
---@param b clw.Memory
---@param out clw.Memory
local function stream_blocks(call, a, b, out)
  local m, k, n = a.shape[1], table.unpack(b.shape)
  -- Halves are rounded once, when a block is complete.
  local summed, sides = types.computed(out.dtype), { m = m, n = n, k = k }
  local rounds = summed ~= out.dtype
  fit_blocks(call, sides, { a = a.element_size, b = b.element_size, out = out.element_size * (rounds and 3 or 1) })
  local a_scratch <close> = call:buffer(a.dtype, sides.m * sides.k)
  local b_scratch <close> = call:buffer(b.dtype, sides.k * sides.n)
  local sums <close> = call:buffer(summed, sides.m * sides.n)
  local rounded <close> = rounds and call:buffer(out.dtype, #sums) or nil
  local bar <close> = progress.new(call.options.progress or false, { total = m * n, label = "matmul" })

  local done = 0
  for _, rows in ipairs(spans(m, sides.m)) do
    for _, columns in ipairs(spans(n, sides.n)) do
      local block = sums:slice(1, rows[2] * columns[2]):reshape(rows[2], columns[2])
      for step, depths in ipairs(spans(k, sides.k)) do
        local left = move_block(call, "read", a, a_scratch, rows, depths)
        product(call, left, move_block(call, "read", b, b_scratch, depths, columns), block, step > 1)
      end
      if rounded then
        call:assign(rounded:slice(1, #block), tree.cast(results.node(sums:slice(1, #block)), out.dtype))
      end
      move_block(call, "write", out, rounded or sums, rows, columns)
      done = done + #block
      bar:update(done)
    end
  end
end

---The sides of the product and the shape of its result. A vector stands for one row of a, or one column of b.
---@param call clw.internal.Call
---@param a integer[]
---@param b integer[]
---@return integer m
---@return integer k
---@return integer n
---@return integer[] shape
local function measure(call, a, b)
  local both = ("a has the shape %s and b has %s"):format(shapes.show(a), shapes.show(b))
  if #a > 2 or #b > 2 or #a + #b < 3 then
    call:refuse(both .. ", but it takes two matrices, or a matrix and a vector",
      "give them two dimensions with m:reshape(rows, columns); ops.dot multiplies two vectors")
  elseif a[#a] ~= b[1] then
    call:refuse(("%s, so rows of %d meet columns of %d"):format(both, a[#a], b[1]),
      "a needs as many columns as b has rows; ops.transpose turns a matrix")
  end
  return #a == 2 and a[1] or 1, b[1], b[2] or 1, #a == 2 and { a[1], b[2] } or { b[2] }
end

---@class clw.ops.MatmulOptions: clw.ops.Options
---@field out? clw.Memory Where the product goes, in the type that `a` and `b` promote to or a wider one.

---The product of two row-major matrices. One of them may be a vector, which gives a vector.
---@param a clw.Memory
---@param b clw.Memory
---@param options? clw.ops.MatmulOptions
---@return clw.Memory out
function methods.matmul(a, b, options)
  local call = Call.new("ops.matmul", OPTIONS, options)
  local a_type, b_type, out = call:admit("a", a), call:admit("b", b), call.options.out
  if out ~= nil then call:admit("out", out) end
  local m, k, n, shape = measure(call, a.shape, b.shape)
  local dtype = types.promote(a_type, b_type, call.target.widest)
  if out then
    call:require_writable("out", out)
    call:require_shape("out", out, shape, "the product")
    call:require_holds(out, dtype)
    call:require_apart("out", out, "a", a)
    call:require_apart("out", out, "b", b)
  end
  out = out or call:output(dtype, shape)
  if k == 0 or #out == 0 then return out:fill(0, call:command()) end
  local multiply = call.streams and stream_blocks or product
  multiply(call, a:reshape(m, k), b:reshape(k, n), out:reshape(m, n), false)
  return out
end

return { methods = methods }
