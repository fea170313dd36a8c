-- Binary searches in a sorted table.
local Call = require "clw.internal.ops.call"
local apply = require "clw.internal.ops.apply"
local checks = require "clw.internal.checks"
local indices = require "clw.internal.ops.indices"
local results = require "clw.internal.array.results"
local shapes = require "clw.internal.array.shapes"
local sizes = require "clw.internal.array.sizes"
local sort_rows = require "clw.internal.ops.sort_rows"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"

local SEARCHSORTED = Call.accepting { side = checks.choice("left", "right"), sorter = checks.any }
local ISIN = Call.accepting { invert = checks.flag }
local NAMES = { "x1", "x2" }

local search = { methods = {} }

---@class clw.ops.Methods
local methods = search.methods

---@param target clw.internal.Target
---@param x clw.internal.Form
---@param sorted clw.internal.Form
---@param membership boolean
local function plan_search(target, x, sorted, membership)
  local defines = { GROUP = target.shape == "cpu" and 1 or target.group, BATCH = sizes[target.shape].search_batch,
    MEMBERSHIP = membership }
  local kernels = target:build { files = { "search" }, defines = defines, loaders = { x = x, table = sorted } }
  return { kernel = kernels.search, group = defines.GROUP, tile = defines.GROUP * defines.BATCH }
end

---@param call clw.internal.Call
---@param sorted clw.internal.Node
---@param node clw.internal.Node
---@param dtype "long"|"bool"
---@param flag? boolean As in kernels/search.cl.
---@return clw.Memory
local function look_up(call, sorted, node, dtype, flag)
  local count, length = node.shape.count, sorted.shape.count
  if count == 0 or length == 0 then
    return call:compute(tree.scalar(dtype == "long" and 1 or flag or false, dtype, node.shape))
  end
  local copy <close> = not sorted.memory and call:compute(sorted) or nil
  local x, entries = call:loader(node), call:loader(copy and results.node(copy) or sorted)
  local plan = call.target:plan(plan_search, x.form, entries.form, dtype == "bool")
  local out = call:buffer(dtype, node.shape)
  call:launch(plan.kernel, Call.cover(count, plan.tile), plan.group, count, length, flag and 1 or 0, out,
    x:arguments(entries))
  return out
end

---The place from 1 that each element would get in a sorted tree of its type, in a new buffer.
---@param call clw.internal.Call
---@param sorted clw.internal.Node
---@param node clw.internal.Node
---@param after? boolean It goes after the equal ones.
---@return clw.Memory
function search.places(call, sorted, node, after) return look_up(call, sorted, node, "long", after) end

---@param value any
---@param dtype string
---@return boolean
local function is_beyond(value, dtype)
  if math.type(value) == "integer" then return not types.holds(dtype, value) end
  for _, item in ipairs(type(value) == "table" and value or {}) do
    if is_beyond(item, dtype) then return true end
  end
  return false
end

---Both operands in one type. As in a comparison, a Lua integer need not fit the type of the memory.
---@param call clw.internal.Call
---@param x1 any
---@param x2 any
---@return clw.internal.Node
---@return clw.internal.Node
local function comparable(call, x1, x2)
  local operands = { x1, x2 }
  local dtype = apply.common_type(call, NAMES, operands)
  if not types.scalars[dtype].float and (is_beyond(x1, dtype) or is_beyond(x2, dtype)) then dtype = "long" end
  return apply.converted(call, "x1", operands[1], dtype), apply.converted(call, "x2", operands[2], dtype)
end

---@class clw.ops.SearchOptions: clw.ops.DeviceOptions
---@field side? "left"|"right" Whether a value goes before its equals, which is the default, or after them.
---@field sorter? clw.Memory The indices that sort `x1`, if it is not sorted itself.

---For each value of `x2`, the index from 1 at which inserting it would keep `x1` sorted.
---@param x1 clw.Memory Ascending, with one dimension.
---@param x2 clw.Memory|number[]|number
---@param options? clw.ops.SearchOptions
---@return clw.Memory
function methods.searchsorted(x1, x2, options)
  local call = Call.new("ops.searchsorted", SEARCHSORTED, options)
  local sorted, node = comparable(call, x1, x2)
  local sorter = call.options.sorter
  if #sorted.shape ~= 1 then
    call:refuse(("x1 has the shape %s, but must have one dimension"):format(shapes.show(sorted.shape)),
      "search one row at a time, or all elements with x1:reshape(#x1)")
  elseif sorter ~= nil then
    local order = call:operand("sorter", sorter)
    call:require_shape("sorter", sorter, sorted.shape, "x1")
    sorted = tree.gather(sorted, indices.checked(call, "the indices of sorter", order, #sorter, 1))
  end
  return search.places(call, sorted, node, call.options.side == "right")
end

---@class clw.ops.IsinOptions: clw.ops.DeviceOptions
---@field invert? boolean Gives the opposite.

---Whether each element of `x1` equals any of `x2`. NaN equals nothing.
---@param x1 clw.Memory|number
---@param x2 clw.Memory|number[]|number
---@param options? clw.ops.IsinOptions
---@return clw.Memory
function methods.isin(x1, x2, options)
  local call = Call.new("ops.isin", ISIN, options)
  if type(x2) == "table" and next(x2) == nil then
    return call:compute(tree.scalar(call.options.invert or false, "bool", call:operand("x1", x1).shape))
  end
  local node, members = comparable(call, x1, x2)
  local sorted <close> = call:compute(members)
  sort_rows.sort(call, { keys = sorted })
  return look_up(call, results.node(sorted), node, "bool", call.options.invert)
end

return search
