-- Data moves to and from files in pieces, so that no second copy is whole and Ctrl-C is heard between them.
local checks = require "clw.internal.checks"

local pieces = {}

-- A piece that needs no copy is large enough to give every thread a share.
local STAGED_SIZE, DIRECT_SIZE = 8 << 20, 64 << 20

---@param memory clw.Memory
---@param staged? boolean whether each piece takes memory of its own
---@return integer elements in a piece
function pieces.length(memory, staged)
  return math.max((staged and STAGED_SIZE or DIRECT_SIZE) // memory.element_size, 1)
end

---Iterates over the first and last index of each piece.
---@param count integer
---@param step integer
---@return fun(): integer?, integer?
function pieces.each(count, step)
  local last = 0
  return function()
    if last < count then
      local first = last + 1
      last = math.min(last + step, count)
      return first, last
    end
  end
end

---The components of 3-vectors as a matrix, with the options that pick the three that count.
---@param vectors clw.Memory
---@return clw.Memory
---@return table
function pieces.components(vectors)
  local matrix = vectors:reinterpret(checks.type_facts(vectors.dtype).scalar):reshape(#vectors, 4)
  return matrix, { origin = { 1, 1 }, extent = { #vectors, 3 } }
end

return pieces
