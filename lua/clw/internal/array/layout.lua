-- Where the leaves of a tree lie, as C expressions over a kernel's coordinates.
--
-- A kernel sees the axes in groups, and has one flat coordinate for each. Within a group, neighbouring axes merge
-- wherever every leaf allows it; if several dimensions remain, the coordinate is split among them without a division.
-- Strides of 0 and 1 go into the text, so that compilers can vectorize, and all other numbers are arguments. Leaves
-- with equal strides, as in a stencil, share one expression.
--
-- Frame 1 is the root's. The source of each gather has a frame of its own, with a group for each axis.
local division = require "clw.internal.array.division"
local tree = require "clw.internal.array.tree"
local views = require "clw.internal.array.views"

-- A CPU takes longer rows one at a time, and shorter ones element by element.
local LEAST_LONG_ROW = 12

local layout = {}

---One way through memory.
---@class clw.internal.Path
---@field place string
---@field others? string[] If it is contiguous along a pack or a run: its other strides.

---@class clw.internal.Group
---@field split string Statements that declare the coordinates of its dimensions, if it has several.
---@field row? {coordinate: string, length: string, long: boolean} The last of those.

---@class clw.internal.TreeLayout
---@field key string Equal for layouts with the same text.
---@field index "int"|"long"
---@field groups clw.internal.Group[]
---@field along integer
---@field paths clw.internal.Path[] For each load and index, in order.
---@field number_count integer

---@class clw.internal.Frame
---@field shape clw.internal.Shape
---@field [integer] integer The positions of its leaves in the list of all.
---@field leaves clw.internal.Node[] That list.
---@field frames clw.internal.Frame[] All of the tree's.

local FLAT_PATH = { place = "g1_1", others = {} }

---That of any dense tree in one group.
---@type clw.internal.TreeLayout
layout.FLAT = { key = "", index = "long", groups = { { split = "" } }, along = 1, number_count = 0,
  paths = setmetatable({}, { __index = function() return FLAT_PATH end }) }

---The dimensions of one group, each with its length and a stride for every list.
---@param shape clw.internal.Shape
---@param axes integer[]
---@param lists integer[][]
---@return table[]
local function merge(shape, axes, lists)
  local dimensions = {}
  for _, axis in ipairs(axes) do
    local length, last = shape[axis], dimensions[#dimensions]
    if length > 1 then
      for at = 1, #lists do last = last and last[at] == lists[at][axis] * length and last end
      if not last then
        last = { length = 1 }
        dimensions[#dimensions + 1] = last
      end
      last.length = last.length * length
      for at = 1, #lists do last[at] = lists[at][axis] end
    end
  end
  return dimensions
end

---@param dimensions table[]
---@param at integer
---@return boolean
local function runs_through(dimensions, at)
  for inner = 2, #dimensions do
    if dimensions[inner - 1][at] ~= dimensions[inner][at] * dimensions[inner].length then return false end
  end
  return true
end

---@param numbers integer[]
---@param number integer
---@return string parameter
local function pass(numbers, number)
  numbers[#numbers + 1] = number
  return "@n" .. #numbers
end

---@param dimensions table[]
---@param group integer
---@param long boolean
---@param numbers integer[]
---@return clw.internal.Group
local function split(dimensions, group, long, numbers)
  local rest, lines, row = "g1_" .. group, "", nil
  for at = #dimensions, 2, -1 do
    local multiplier, shift = division.magic(dimensions[at].length, long)
    local length, own = pass(numbers, dimensions[at].length), "c" .. group .. "_" .. at
    local outer = (at == 2 and "c" or "q") .. group .. "_" .. at - 1
    lines = ("%sconst @index %s = %s(%s, %s, %s), %s = %s - %s * %s;\n"):format(lines, outer,
      long and "DIVIDE_LONG" or "DIVIDE_INT", rest, pass(numbers, multiplier), pass(numbers, shift), own, rest, outer,
      length)
    rest, row = outer, row or { coordinate = own, length = length, long = dimensions[at].length >= LEAST_LONG_ROW }
  end
  return { split = lines, row = row }
end

---@param merged table[][] The dimensions of each group.
---@param at integer Which of their strides.
---@param frame integer
---@param along integer?
---@param numbers integer[]
---@return clw.internal.Path
local function path_through(merged, at, frame, along, numbers)
  local terms, others, contiguous = {}, {}, false
  for group, dimensions in ipairs(merged) do
    local whole = runs_through(dimensions, at)
    for dimension = whole and math.max(#dimensions, 1) or 1, #dimensions do
      local stride = dimensions[dimension][at]
      if stride ~= 0 then
        local coordinate = whole and "g" .. frame .. "_" .. group or "c" .. group .. "_" .. dimension
        local factor = stride == 1 and "1" or pass(numbers, stride)
        terms[#terms + 1] = stride == 1 and coordinate or coordinate .. " * " .. factor
        if stride == 1 and group == along and dimension == #dimensions then
          contiguous = true
        else
          others[#others + 1] = factor
        end
      end
    end
  end
  return { place = terms[1] and table.concat(terms, " + ") or "0", others = contiguous and others or nil }
end

---The different strides among a frame's leaves, and for each leaf which of them it has.
---@param frame clw.internal.Frame
---@param leaves clw.internal.Node[]
---@return integer[][] lists
---@return integer[] choices
local function distinct_strides(frame, leaves)
  local lists, choices, rank = {}, {}, #frame.shape
  for at, position in ipairs(frame) do
    local strides = views.strides_in(leaves[position], rank)
    for choice, list in ipairs(lists) do
      local axis = rank
      while axis > 0 and list[axis] == strides[axis] do axis = axis - 1 end
      if axis == 0 then choices[at] = choice end
    end
    if not choices[at] then lists[#lists + 1], choices[at] = strides, #lists + 1 end
  end
  return lists, choices
end

---@param frames clw.internal.Frame[]
---@param leaves clw.internal.Node[]
---@return boolean
local function needs_longs(frames, leaves)
  for _, frame in ipairs(frames) do
    if frame.shape.count > division.INT_LIMIT then return true end
  end
  for _, leaf in ipairs(leaves) do
    local least, greatest = tree.span(leaf)
    if math.ult(division.INT_LIMIT, greatest - least) then return true end
  end
  return false
end

local EACH_AXIS = { [0] = {} }
for rank = 1, 8 do EACH_AXIS[rank] = table.move(EACH_AXIS[rank - 1], 1, rank - 1, 1, { [rank] = { rank } }) end

---@param frames clw.internal.Frame[]
---@param leaves clw.internal.Node[]
---@param groups integer[][]
---@param along integer
---@return clw.internal.TreeLayout
---@return integer[] numbers The arguments that its text needs.
function layout.of(frames, leaves, groups, along)
  local long, numbers, splits, paths = needs_longs(frames, leaves), {}, {}, {}
  local key = { long and "long" or "int", along }
  for number, frame in ipairs(frames) do
    local lists, choices = distinct_strides(frame, leaves)
    local merged, distinct = {}, {}
    for group, axes in ipairs(number == 1 and groups or EACH_AXIS[#frame.shape]) do
      merged[group] = merge(frame.shape, axes, lists)
      if number == 1 then
        splits[group] = split(merged[group], group, long, numbers)
        key[#key + 1] = splits[group].row and (splits[group].row.long and 1 or -1) * #merged[group] or 0
      end
    end
    for at = 1, #lists do distinct[at] = path_through(merged, at, number, number == 1 and along or nil, numbers) end
    for at, position in ipairs(frame) do
      paths[position] = distinct[choices[at]]
      key[#key + 1] = paths[position].place
    end
  end
  return { key = table.concat(key, ";"), index = long and "long" or "int", groups = splits, along = along,
    paths = paths, number_count = #numbers }, numbers
end

return layout
