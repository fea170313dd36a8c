-- A script's index memory, as the coordinates that gathers and scatters take.
local apply = require "clw.internal.ops.apply"
local reduce = require "clw.internal.ops.reduce"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"

local indices = {}

---Longs from 0, for a tree of integers that count from `base`. It waits for one pass over them, and raises
---`clw-out-of-range` if any is outside, so that no kernel has to check and the error has the script's line.
---@param call clw.internal.Call
---@param name string What errors call the indices.
---@param node clw.internal.Node
---@param length integer Of what they index.
---@param base integer
---@return clw.internal.Node
function indices.checked(call, name, node, length, base)
  local kind = types.scalars[node.dtype] and types.kind(node.dtype --[[@as string]])
  if kind ~= "signed" and kind ~= "unsigned" then
    call:refuse(("%s hold %s, which is not an integer type"):format(name, kind and node.dtype or "vectors or structs"),
      'convert them with astype("long")')
  end
  local coordinates, bits = apply.named(call, "subtract", tree.cast(node, "long"), base), 8 * types.size(node.dtype)
  if node.shape.count == 0 or kind == "unsigned" and base == 0 and bits < 64 and length >> bits > 0 then
    return coordinates
  end
  -- As unsigned numbers, those below 0 are the greatest.
  local worst, position = reduce.extreme(call, "max", tree.cast(coordinates, "ulong"))
  if not math.ult(worst --[[@as integer]], length) then
    call:refuse(("element %d of %s is %s, which is outside the %d elements"):format(position, name,
      worst + base, length),
      ("indices in memory go from %d to %d, and do not count from the end"):format(base, length + base - 1),
      "clw-out-of-range")
  end
  return coordinates
end

return indices
