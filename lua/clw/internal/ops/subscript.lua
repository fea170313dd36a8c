-- Reads the list in `m[{...}]`. It needs no device, so host arrays share it.
local checks = require "clw.internal.checks"
local shapes = require "clw.internal.array.shapes"

local math_type, next, type = math.type, next, type

local subscript = { NAME = "m[{...}]" }

local FORMS = "each entry is a number, a range {first, last, step = k}, {} for a whole dimension, or memory"
local LISTED = "to pick several positions, write m:take({i, j, k}, {axis = 1})"

---@param message string
---@param hint string
---@param code? string
local function refuse(message, hint, code) checks.refuse(subscript.NAME .. ": " .. message, hint, code) end

---Refuses what can be neither a key nor an entry of one.
---@param what string
---@param value any
function subscript.refuse_kind(what, value)
  refuse(("%s is %s"):format(what, checks.show(value)),
    type(value) == "boolean" and "== never compares elements: write x:equal(y)" or FORMS)
end

---A position from 1, which may lie outside.
---@param given any
---@param length integer
---@param axis integer
---@return integer
local function position_of(given, length, axis)
  if math_type(given) == "integer" then return given < 0 and given + length + 1 or given end
  if type(given) ~= "number" then subscript.refuse_kind(("an end of the range for axis %d"):format(axis), given) end
  local position = math.tointeger(given)
  if position then return position_of(position, length, axis) end
  if given % 1 ~= 0 then
    refuse(("the index %s for axis %d is not a whole number"):format(given, axis), "round it, or divide with //")
  end
  return given < 0 and math.mininteger or math.maxinteger
end

---@param given number
---@param shape clw.internal.Shape
---@param axis integer
local function refuse_outside(given, shape, axis)
  refuse(("index %s is outside axis %d of the shape %s"):format(given, axis, shapes.show(shape)),
    shape[axis] == 0 and "that axis is empty"
    or ("positions there go from 1 to %d, or from -1 backwards"):format(shape[axis]), "clw-out-of-range")
end

---@param range table
---@param shape clw.internal.Shape
---@param axis integer
---@return integer[]? pick `{first, count, step}`, or nil for the whole axis.
local function read_range(range, shape, axis)
  local from, to, by = range[1], range[2], range.step
  for key in next, range do
    if key ~= 1 and key ~= 2 and key ~= "step" then
      if math_type(key) then
        refuse(("the range for axis %d has more than two numbers"):format(axis),
          "name a step, as in {1, -1, step = 2}; " .. LISTED)
      end
      refuse(("the range for axis %d has the field %s"):format(axis, checks.show(key)), FORMS)
    end
  end
  if from == nil and to == nil and by == nil then return nil end
  local length, step = shape[axis], by == nil and 1 or math_type(by) and math.tointeger(by)
  if not step or step == 0 then
    refuse(("the step for axis %d is %s"):format(axis, checks.show(by)), "give a whole number other than 0")
  end
  local first, last = 1, length
  if step < 0 then first, last = length, 1 end
  if from ~= nil then first = position_of(from, length, axis) end
  if to ~= nil then last = position_of(to, length, axis) end
  if step > 0 and last < first or step < 0 and last > first then return { 0, 0, 1 } end
  if first < 1 or first > length then refuse_outside(from or first, shape, axis) end
  if last < 1 or last > length then refuse_outside(to or last, shape, axis) end
  local count = (last - first) // step + 1
  return { first - 1, count, count > 1 and step or 1 }
end

---Index memory or a mask, with the first axis that it picks along.
---@class clw.internal.Selector
---@field memory clw.Memory
---@field axis integer

---@param key table
---@param shape clw.internal.Shape
---@return table<integer, integer|integer[]> picks As `views.slice` takes them. Axes with memory are whole.
---@return clw.internal.Selector[]? selectors
---@return integer? element The flat position, from 1, if there is a number for each axis.
function subscript.read(key, shape)
  local entries = 0
  for at in next, key do
    if math_type(at) ~= "integer" or at < 1 then
      refuse(("the list has the field %s"):format(checks.show(at)),
        "a range has braces of its own, as in m[{{1, -1, step = 2}}]")
    end
    if at > entries then entries = at end
  end
  local picks, selectors, axis, numbers, element = { nil, nil }, nil, 1, 0, 1
  for at = 1, entries do
    local entry, width = key[at], 1
    local kind = type(entry)
    local is_memory = kind == "userdata" and checks.class_of(entry) == "memory"
    ---@cast entry any
    if is_memory and entry.dtype == "bool" then width = #entry.shape end
    if axis + width - 1 > #shape then
      refuse(("there are too many indices for the shape %s"):format(shapes.show(shape)),
        "give one for each dimension: a range has braces of its own, as in m[{{2, 5}}]; " .. LISTED)
    elseif kind == "number" then
      local position = position_of(entry, shape[axis], axis)
      if position < 1 or position > shape[axis] then refuse_outside(entry, shape, axis) end
      picks[axis], numbers, element = position - 1, numbers + 1, element + (position - 1) * shape.strides[axis]
    elseif kind == "table" then
      picks[axis] = read_range(entry, shape, axis)
    elseif is_memory then
      selectors = selectors or {}
      selectors[#selectors + 1] = { memory = entry, axis = axis }
    elseif entry ~= nil then
      subscript.refuse_kind(("entry %d"):format(at), entry)
    end
    axis = axis + width
  end
  return picks, selectors, numbers == #shape and not selectors and element or nil
end

return subscript
