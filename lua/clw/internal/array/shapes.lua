-- Shapes. Equal ones are the same table, so they compare with `==`, and nobody may change one.
local checks = require "clw.internal.checks"

local shapes = { MOST_DIMENSIONS = 8 }

---@class clw.internal.Shape
---@field [integer] integer
---@field count integer
---@field strides integer[] Those of dense memory, in elements. An axis of length 1 has the stride 0.
---@field package path table[]

-- A shape is found by the path of its extents, whose branches last for as long as a shape holds them.
local WEAK_VALUES = { __mode = "v" }
local known = setmetatable({}, WEAK_VALUES)

---A shape as errors show it.
---@param extents integer[]
---@return string
function shapes.show(extents) return "{" .. table.concat(extents, ", ") .. "}" end

---@param extents integer[]
---@return clw.internal.Shape
local function make(extents)
  local shape, strides, count, room = {}, {}, 1, 1.0
  for axis = #extents, 1, -1 do
    strides[axis] = extents[axis] == 1 and 0 or count
    count, room = count * extents[axis], room * math.max(extents[axis], 1)
  end
  if #extents > shapes.MOST_DIMENSIONS then
    checks.refuse(("the shape %s has %d dimensions, and the most is %d"):format(shapes.show(extents), #extents,
      shapes.MOST_DIMENSIONS), "merge some of them with m:reshape", "clw-invalid-size")
  elseif room > 2 ^ 59 then
    checks.refuse(("the shape %s has too many elements"):format(shapes.show(extents)), "work on smaller parts",
      "clw-invalid-size")
  end
  local path, branch = {}, known
  for axis, extent in ipairs(extents) do
    path[axis] = branch[extent] or setmetatable({}, WEAK_VALUES)
    shape[axis], branch[extent], branch = math.tointeger(extent), path[axis], path[axis]
  end
  shape.count, shape.strides, shape.path = count, strides, path
  branch.shape = branch.shape or shape
  return branch.shape
end

---@param extents integer[]
---@return clw.internal.Shape
function shapes.of(extents)
  local branch = known
  for axis = 1, #extents do
    branch = branch[extents[axis]]
    if not branch then return make(extents) end
  end
  return branch.shape or make(extents)
end

shapes.SCALAR = shapes.of {}

---A new list of the numbers of all its axes.
---@param shape integer[]
---@return integer[]
function shapes.axes(shape)
  local axes = {}
  for axis = 1, #shape do axes[axis] = axis end
  return axes
end

---How many elements that follow each other in flat order lie side by side.
---@param shape integer[]
---@param strides integer[]
---@return integer length
---@return integer axis The last one that is not part of such a run, or 0.
function shapes.run_of(shape, strides)
  local length = 1
  for axis = #shape, 1, -1 do
    if shape[axis] > 1 and strides[axis] ~= length then return length, axis end
    length = length * shape[axis]
  end
  return length, 0
end

---The shape to which two others stretch, once their last axes are lined up.
---@param a clw.internal.Shape
---@param b clw.internal.Shape
---@param call? string For the error.
---@return clw.internal.Shape
function shapes.broadcast(a, b, call)
  if a == b or b == shapes.SCALAR then return a end
  if a == shapes.SCALAR then return b end
  local rank, extents = math.max(#a, #b), {}
  for axis = rank, 1, -1 do
    local left, right = a[axis - rank + #a] or 1, b[axis - rank + #b] or 1
    if left ~= right and left ~= 1 and right ~= 1 then
      checks.refuse(("%s: the shapes %s and %s do not broadcast: axis %d has the lengths %d and %d")
        :format(call or "clw.ops", shapes.show(a), shapes.show(b), axis, left, right),
        "shapes line up at their last axes, where lengths must be equal or 1; m:reshape can add an axis of length 1")
    end
    extents[axis] = left == 1 and right or left
  end
  return shapes.of(extents)
end

---Raises unless `from` stretches to exactly `to`.
---@param from clw.internal.Shape
---@param to clw.internal.Shape
---@param call string
function shapes.check_stretches(from, to, call)
  if from == to then return end
  for own = #from, 1, -1 do
    local axis = own - #from + #to
    if axis < 1 or from[own] ~= 1 and from[own] ~= to[axis] then
      local reason = axis < 1 and "it has more dimensions"
        or ("axis %d has the lengths %d and %d"):format(axis, from[own], to[axis])
      checks.refuse(("%s: the shape %s does not broadcast to %s: %s"):format(call, shapes.show(from), shapes.show(to),
        reason), "shapes line up at their last axes, and only a length of 1 stretches; m:reshape gives another shape")
    end
  end
end

return shapes
