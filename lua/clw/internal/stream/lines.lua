-- The lines of a pass along some of its axes, for reductions, scans and quantiles. The boxes go through all terms of
-- some lines before they move on to other lines, so only those lines have a state.
local shapes = require "clw.internal.array.shapes"

-- The largest partial result, that of a variance of doubles.
local STATE_BYTES = 40

---@class clw.internal.Lines
---@field order integer[] The other axes, and then these.
---@field along integer[]
---@field shape clw.internal.Shape With the length 1 along these axes.
---@field length integer
---@field within fun(extents: integer[]): integer, integer How many lines a box has, and how long they are.
---@field scratch fun(extents: integer[]): integer What the states of a box take.

---@param shape clw.internal.Shape
---@param chosen table<integer, true>
---@return clw.internal.Lines
local function lines_of(shape, chosen)
  local order, along, kept = {}, {}, {}
  for axis, extent in ipairs(shape) do
    table.insert(chosen[axis] and along or order, axis)
    kept[axis] = chosen[axis] and 1 or extent
  end
  local function within(extents)
    local count, length = 1, 1
    for axis, extent in ipairs(extents) do
      if chosen[axis] then length = length * extent else count = count * extent end
    end
    return count, length
  end
  local whole_length = select(2, within(shape))
  local function scratch(extents)
    local count, length = within(extents)
    return length < whole_length and 2 * count * STATE_BYTES or 0
  end
  return { order = table.move(along, 1, #along, #order + 1, order), along = along, shape = shapes.of(kept),
    length = whole_length, within = within, scratch = scratch }
end

return lines_of
