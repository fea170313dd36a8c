-- The functions that use an array's elements again, or in turn: tile, repeat_, roll and pad.
local Call = require "clw.internal.ops.call"
local apply = require "clw.internal.ops.apply"
local assigned = require "clw.internal.ops.assigned"
local checks = require "clw.internal.checks"
local core = require "clw.core"
local remap = require "clw.internal.array.remap"
local shapes = require "clw.internal.array.shapes"
local streaming = require "clw.internal.array.streaming"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

-- Sums of a few such numbers stay far from overflowing, and shapes.of refuses what is too large.
local MOST = 1 << 59
local COUNT = checks.described(checks.integer(0, MOST), "a whole number, 0 or more")
local INTEGERS, COUNTS = checks.one_or_list(checks.integer()), checks.one_or_list(COUNT)
local WIDTHS = checks.described(checks.either(COUNT, checks.list_of(COUNTS)),
  "a whole number, 0 or more, or a list with such a number or {before, after} for each dimension")
local MODE = checks.default(checks.choice("constant", "edge", "reflect", "wrap"), "constant")
local DEFERRED = { deferred = true }
local REPEAT = Call.accepting({ axis = checks.integer() }, DEFERRED)
local ROLL = Call.accepting({ axis = INTEGERS }, DEFERRED)
local PAD = Call.accepting({ mode = MODE, value = checks.any }, DEFERRED)

---@class clw.ops.Methods
local methods = {}

---@param call clw.internal.Call
---@param length integer
---@param times integer
local function check_product(call, length, times)
  if times > MOST // math.max(length, 1) then
    call:refuse(("%d times %d elements are too many"):format(times, length), "work on smaller parts",
      "clw-invalid-size")
  end
end

---As `remap.pad`, and tile by tile for a stream.
---@param call clw.internal.Call
---@param node clw.internal.Node
---@param widths integer[][]
---@param mode clw.internal.PadMode
---@param fill? clw.internal.Node
---@return clw.internal.Node
local function padded(call, node, widths, mode, fill)
  local gathered = remap.pad(node, widths, mode, fill)
  if not node.streamed or node.shape.count == 0 then return gathered end
  local box = {}
  for axis, width in ipairs(widths) do box[axis] = { -width[1], gathered.shape[axis] } end
  return streaming.extended(call, node, box, mode, fill) or gathered
end

---Lays copies of `x` side by side.
---@param x clw.Memory
---@param repetitions integer|integer[] How many along each axis. The list and the shape line up at their ends.
---@return clw.Memory
function methods.tile(x, repetitions)
  local call = Call.new("ops.tile", Call.NO_OPTIONS)
  local node, times = call:items("x", x), checks.argument(COUNTS, repetitions, "the repetitions", call.name)
  local rank, extents, picks, widths = math.max(#node.shape, #times), {}, {}, {}
  for axis = 1, rank do
    local length, count = node.shape[axis - rank + #node.shape] or 1, times[axis - rank + #times] or 1
    check_product(call, length, count)
    extents[axis], picks[axis] = length, count == 0 and { 0, 0 } or nil
    widths[axis] = { 0, length * math.max(count - 1, 0) }
  end
  return call:result(padded(call, views.slice(views.reshape(node, shapes.of(extents)), picks), widths, "wrap"), true)
end

---For each element of the result, the coordinate that it repeats. It waits for their number.
---@param call clw.internal.Call
---@param repeats any
---@param length integer
---@return clw.internal.Node
local function repeated_coordinates(call, repeats, length)
  local list = type(repeats) == "table" and checks.argument(COUNTS, repeats, "repeats", call.name)
  local node = call:operand("repeats", list and call.context:buffer(core.array("long", list)) or repeats)
  if types.scalars[node.dtype].float then
    call:refuse("repeats holds " .. node.dtype, 'give whole numbers, as repeats:astype("long") does')
  end
  shapes.check_stretches(node.shape, shapes.of { length }, call.name)
  local counts <close> = call:compute(views.broadcast(tree.cast(node, "long"), shapes.of { length }))
  if length == 0 then return tree.index(shapes.of { 0 }) end
  if counts:min() < 0 then call:refuse("repeats holds " .. counts:min(), "give counts of 0 or more") end
  check_product(call, length, counts:max() --[[@as integer]])
  local ends <close> = counts:scan()
  local places <close> = call:result(tree.index(shapes.of { ends[length] }))
  return apply.named(call, "subtract", ends:searchsorted(places, { side = "right" }), 1)
end

---@class clw.ops.RepeatOptions
---@field axis? integer Without it, `x` is flattened first.

---Repeats each element, or each slice along an axis. (`repeat` is a keyword of Lua.)
---@param x clw.Memory
---@param repeats integer|integer[]|clw.Memory One count, or one for each; the call then waits for their sum.
---@param options? clw.ops.RepeatOptions
---@return clw.Memory
function methods.repeat_(x, repeats, options)
  local call = Call.new("ops.repeat_", REPEAT, options)
  local node, axis = call:items("x", x), call.options.axis
  if not axis then node = call:flattened(node) end
  axis = call:axis(axis or 1, #node.shape)
  if type(repeats) == "table" or type(repeats) == "userdata" then
    return call:result(views.take(node, axis, repeated_coordinates(call, repeats, node.shape[axis])), true)
  end
  local times = checks.argument(COUNT, repeats, "repeats", call.name)
  check_product(call, node.shape[axis], times)
  local repeated = remap.repeated(node, axis, times)
  if node.streamed and repeated.shape.count > 0 and #node.shape < shapes.MOST_DIMENSIONS then
    local extents = { table.unpack(node.shape) }
    table.insert(extents, axis + 1, 1)
    local stretched = views.slice(views.reshape(node, shapes.of(extents)), { [axis + 1] = { 0, times, 0 } })
    repeated = streaming.reshaped(call, stretched, repeated.shape)
  end
  return call:result(repeated, true)
end

---Shifts the elements along axes; those that leave at one end come in at the other. Without `axis`, in flat order.
---@param x clw.Memory
---@param shift integer|integer[] Towards the end; one for all the axes, or one for each.
---@param options? clw.ops.AxesOption
---@return clw.Memory
function methods.roll(x, shift, options)
  local call = Call.new("ops.roll", ROLL, options)
  local node, given = call:items("x", x), checks.argument(INTEGERS, shift, "the shift", call.name)
  local shape, axes, shifts = node.shape, call.options.axis or { 1 }, {}
  if not call.options.axis then node = call:flattened(node) end
  if #given ~= 1 and #given ~= #axes then
    call:refuse(("%d shifts do not match the axes"):format(#given),
      "give one shift, or one for each axis, as in x:roll({1, -1}, {axis = {1, 2}})")
  end
  for at, axis in ipairs(axes) do
    axis = call:axis(axis, #node.shape)
    shifts[axis] = (shifts[axis] or 0) + (given[at] or given[1]) % math.max(node.shape[axis], 1)
  end
  local in_pieces, box = node.streamed and shape.count > 0, {}
  for axis, length in ipairs(in_pieces and node.shape or {}) do box[axis] = { -(shifts[axis] or 0), length } end
  local rolled = in_pieces and streaming.extended(call, node, box, "wrap") or remap.roll(node, shifts)
  return call:result(views.reshape(rolled, shape), true)
end

---Checks the call's options `mode` and `value` against the widths. Returns the constant, if the mode has one.
---@param call clw.internal.Call
---@param node clw.internal.Node
---@param widths integer[][]
---@return clw.internal.Node?
local function read_fill(call, node, widths)
  local mode, value, fill = call.options.mode, call.options.value, nil
  if mode == "constant" then
    if value == nil then value = core.array(node.dtype, 1)[1] end
    fill = assigned.fitted(assigned.node(call, value, node.dtype), shapes.SCALAR)
    if #fill.shape > 0 then call:refuse("the value has the shape " .. shapes.show(fill.shape), "give one element") end
  elseif value ~= nil then
    call:refuse(("the mode %q takes no value"):format(mode), 'leave it out, or use the mode "constant"')
  end
  for axis, width in ipairs(widths) do
    if not fill and node.shape[axis] == 0 and width[1] + width[2] > 0 then
      call:refuse(("axis %d is empty, so the mode %q has nothing to repeat"):format(axis, mode),
        'use the mode "constant"')
    end
  end
  return fill
end

---@class clw.ops.PadOptions
---@field mode? "constant"|"edge"|"reflect"|"wrap" Beyond `a b c` lie: the value (the default); `c c`; `b a`; `a b`.
---@field value? clw.Element For `"constant"`. Default: 0.

---Adds a border.
---@param x clw.Memory
---@param widths integer|(integer|integer[])[] A number, or a number or `{before, after}` for each dimension.
---@param options? clw.ops.PadOptions
---@return clw.Memory
function methods.pad(x, widths, options)
  local call = Call.new("ops.pad", PAD, options)
  local node, given, sides = call:items("x", x), checks.argument(WIDTHS, widths, "the widths", call.name), {}
  for axis = 1, math.max(#node.shape, type(given) == "table" and #given or 0) do
    local width = type(given) == "number" and { given } or given[axis]
    if not width or axis > #node.shape or #width < 1 or #width > 2 then
      call:refuse(("the widths %s do not fit the shape %s"):format(checks.show(widths), shapes.show(node.shape)),
        "give a number or {before, after} for each dimension, as in {{1, 2}} for a vector")
    end
    sides[axis] = { width[1], width[#width] }
  end
  return call:result(padded(call, node, sides, call.options.mode, read_fill(call, node, sides)), true)
end

return { methods = methods, read_fill = read_fill, MODE = MODE }
