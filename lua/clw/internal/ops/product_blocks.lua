-- The product of matrices that are on the host, and need not fit the device.
local limits = require "clw.limits"
local Call = require "clw.internal.ops.call"
local batches = require "clw.internal.ops.batches"
local private = require("clw.core").private
local product = require "clw.internal.ops.product"
local progress = require "clw.internal.progress"
local results = require "clw.internal.array.results"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"

local LARGEST_BLOCK = 256 << 20 -- larger ones are no faster, and keep more of a mapped file resident
local WHOLE_TILES = 128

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
---@param a clw.Memory Its last axes are {m, k}, and those before them broadcast with b's.
---@param b clw.Memory Its last axes are {k, n}.
---@param out clw.Memory With the shape of the batch, and then {m, n}.
local function stream_blocks(call, a, b, out)
  local m, k, n = a.shape[#a.shape - 1], table.unpack(b.shape, #b.shape - 1)
  -- Halves are rounded once, when a block is complete.
  local summed, sides = types.computed(out.dtype), { m = m, n = n, k = k }
  local rounds = summed ~= out.dtype
  fit_blocks(call, sides, { a = a.element_size, b = b.element_size, out = out.element_size * (rounds and 3 or 1) })
  local a_scratch <close> = call:buffer(a.dtype, sides.m * sides.k)
  local b_scratch <close> = call:buffer(b.dtype, sides.k * sides.n)
  local sums <close> = call:buffer(summed, sides.m * sides.n)
  local rounded <close> = rounds and call:buffer(out.dtype, #sums) or nil
  local bar <close> = progress.new(call.options.progress or false, { total = #out, label = "matmul" })

  local done = 0
  for a_matrix, b_matrix, out_matrix in batches.each(batches.of(out.shape), a, b, out) do
    for _, rows in ipairs(spans(m, sides.m)) do
      for _, columns in ipairs(spans(n, sides.n)) do
        local block = sums:slice(1, rows[2] * columns[2]):reshape(rows[2], columns[2])
        for step, depths in ipairs(spans(k, sides.k)) do
          local left = move_block(call, "read", a_matrix, a_scratch, rows, depths)
          local right = move_block(call, "read", b_matrix, b_scratch, depths, columns)
          product.matrices(call:on_device(), results.node(left), results.node(right), block, step > 1)
        end
        if rounded then
          call:assign(rounded:slice(1, #block), tree.cast(results.node(sums:slice(1, #block)), out.dtype))
        end
        move_block(call, "write", out_matrix, rounded or sums, rows, columns)
        done = done + #block
        bar:update(done)
      end
    end
  end
end

return stream_blocks
