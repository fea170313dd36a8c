-- ops.matmul: its checks, and the product of matrices that do not fit the device.
local limits = require "clw.limits"
local Job = require "clw.internal.ops.job"
local Variables = require "clw.internal.ops.variables"
local map = require "clw.internal.ops.map"
local private = require("clw.core").private
local product = require "clw.internal.ops.product"
local progress = require "clw.internal.progress"
local types = require "clw.internal.ops.types"

local OPTIONS = Job.accepting({ "out" }, true)
local LARGEST_BLOCK = 256 << 20 -- larger ones are no faster, and keep more of a mapped file resident
local WHOLE_TILES = 128

local matmul = {}

---The sides of the blocks, found by halving the longest until a block of each matrix fits.
---@param job clw.internal.OpsJob
---@param sides {m: integer, n: integer, k: integer} Those of the whole product, which are changed.
---@param bytes {a: integer, b: integer, out: integer} For each element of a block.
local function fit_blocks(job, sides, bytes)
  local context = job.context
  collectgarbage()
  local room = private.free_room(context, context.budget) * 0.7
  local largest = math.min(limits.of(context).safe_alloc, LARGEST_BLOCK)
  while true do
    local a, b, out = sides.m * sides.k * bytes.a, sides.k * sides.n * bytes.b, sides.m * sides.n * bytes.out
    local longest = sides.k >= math.max(sides.m, sides.n) and "k" or sides.m >= sides.n and "m" or "n"
    if a + b + out <= room and math.max(a, b, out) <= largest or sides[longest] == 1 then return end
    local half = Job.cover(sides[longest], 2)
    sides[longest] = half > WHOLE_TILES and Job.cover(half, WHOLE_TILES) * WHOLE_TILES or half
  end
end

---Copies a rectangle between a matrix and the start of `scratch`, and returns that part of `scratch`.
---@param job clw.internal.OpsJob
---@param method "read"|"write" What is done to the matrix.
---@param matrix clw.Memory
---@param scratch clw.Memory
---@param rows integer[] The first row, from 1, and their number.
---@param columns integer[]
---@return clw.Memory
local function move_block(job, method, matrix, scratch, rows, columns)
  local block = scratch:slice(1, rows[2] * columns[2]):reshape(rows[2], columns[2])
  matrix[method](matrix, block, job:command { origin = { rows[1], columns[1] }, extent = { rows[2], columns[2] } })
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
---@param job clw.internal.OpsJob
---@param a clw.Memory
---@param b clw.Memory
---@param out clw.Memory
local function stream_blocks(job, a, b, out)
  local m, k, n = a.shape[1], table.unpack(b.shape)
  -- Halves are rounded once, when a block is complete.
  local summed, sides = types.computed(out.dtype), { m = m, n = n, k = k }
  local rounds = summed ~= out.dtype
  fit_blocks(job, sides, { a = a.element_size, b = b.element_size, out = out.element_size * (rounds and 3 or 1) })
  local a_scratch <close> = job:buffer(a.dtype, sides.m * sides.k)
  local b_scratch <close> = job:buffer(b.dtype, sides.k * sides.n)
  local sums <close> = job:buffer(summed, sides.m * sides.n)
  local rounded <close> = rounds and job:buffer(out.dtype, #sums) or nil
  local bar <close> = progress.new(job.options.progress or false, { total = m * n, label = "matmul" })

  local on_device, done = job:on_device(), 0
  for _, rows in ipairs(spans(m, sides.m)) do
    for _, columns in ipairs(spans(n, sides.n)) do
      local block = sums:slice(1, rows[2] * columns[2]):reshape(rows[2], columns[2])
      for step, depths in ipairs(spans(k, sides.k)) do
        local left = move_block(job, "read", a, a_scratch, rows, depths)
        product(job, left, move_block(job, "read", b, b_scratch, depths, columns), block, step > 1)
      end
      if rounded then
        local variables = Variables.admit(on_device, "x", { x = block })
        map.compute(on_device, variables, variables:formula(), out.dtype, rounded:slice(1, #block))
      end
      move_block(job, "write", out, rounded or sums, rows, columns)
      done = done + #block
      bar:update(done)
    end
  end
end

---The sides of the product and the shape of its result. A vector stands for one row of a, or one column of b.
---@param job clw.internal.OpsJob
---@param a integer[]
---@param b integer[]
---@return integer m
---@return integer k
---@return integer n
---@return integer[] shape
local function measure(job, a, b)
  local shapes = ("a has the shape %s and b has %s"):format(Job.show(a), Job.show(b))
  if #a > 2 or #b > 2 or #a + #b < 3 then
    job:refuse(shapes .. ", but it takes two matrices, or a matrix and a vector",
      "give them two dimensions with m:reshape(rows, columns); ops.dot multiplies two vectors")
  elseif a[#a] ~= b[1] then
    job:refuse(("%s, so rows of %d meet columns of %d"):format(shapes, a[#a], b[1]),
      "a needs as many columns as b has rows; ops.transpose turns a matrix")
  end
  return #a == 2 and a[1] or 1, b[1], b[2] or 1, #a == 2 and { a[1], b[2] } or { b[2] }
end

---@param a clw.Memory
---@param b clw.Memory
---@param options? clw.ops.MatmulOptions
---@return clw.Memory
function matmul.run(a, b, options)
  local job = Job.new("ops.matmul", options, OPTIONS)
  local a_type, b_type, out = job:admit("a", a), job:admit("b", b), job.options.out
  if out ~= nil then job:admit("out", out) end
  local m, k, n, shape = measure(job, a.shape, b.shape)
  local dtype = types.promote(a_type, b_type, job:start().widest)
  if out then
    job:require_writable("out", out)
    job:require_shape("out", out, shape, "the product")
    job:require_holds(out, dtype)
    job:require_apart("out", out, "a", a)
    job:require_apart("out", out, "b", b)
  end
  out = out or job:result(dtype, shape)
  if k == 0 or #out == 0 then return out:fill(0, job:command()) end
  local multiply = job.streams and stream_blocks or product
  multiply(job, a:reshape(m, k), b:reshape(k, n), out:reshape(m, n), false)
  return out
end

return matmul
