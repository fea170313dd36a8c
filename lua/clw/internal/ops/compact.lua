-- Selection by a mask, in order.
local Call = require "clw.internal.ops.call"
local prefix = require "clw.internal.ops.prefix"
local results = require "clw.internal.array.results"
local sizes = require "clw.internal.array.sizes"
local sort = require "clw.internal.ops.sort"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

local OPTIONS = Call.accepting {}

local compact = { methods = {} }

---@class clw.ops.Methods
local methods = compact.methods

---@param target clw.internal.Target
---@param mask clw.internal.Form
---@param x clw.internal.Form
local function plan_compact(target, mask, x)
  local defines = types.define({}, "OUT", x.dtype)
  local recipe = { defines = defines, loaders = { mask = mask, x = x } }
  if target.shape == "cpu" then
    defines.RUN, recipe.files = sizes.cpu.run, { "compact_cpu" }
    return { kernels = target:build(recipe), group = 1, tile = defines.RUN }
  end
  defines.GROUP, defines.WIDTH, defines.PACKS, defines.SUM = target.group, 4, 4, "ulong"
  recipe.files = { "group_tile", "group_scan", "compact_gpu" }
  return { kernels = target:build(recipe), group = target.group, tile = target.group * defines.WIDTH * defines.PACKS }
end

---The values where the mask is true, in a new flat buffer. It waits until they are counted.
---@param call clw.internal.Call
---@param mask clw.internal.Node Of bools.
---@param values clw.internal.Node Of the same shape.
---@return clw.Memory
function compact.selected(call, mask, values)
  local count = mask.shape.count
  if count == 0 then return call:buffer(values.dtype, 0) end
  local flags, x = call:loader(mask), call:loader(values)
  local plan = call.target:plan(plan_compact, flags.form, x.form)
  local tiles = Call.cover(count, plan.tile)
  local ends <close> = call:buffer("long", tiles)
  call:launch(plan.kernels.tally, tiles, plan.group, count, ends, flags:arguments())
  if tiles > 1 then prefix.sum_in_place(call, ends) end
  local out = call:buffer(values.dtype, ends:slice(tiles):read(nil, call:command())[1])
  if #out > 0 then call:launch(plan.kernels.compact, tiles, plan.group, count, ends, out, flags:arguments(x)) end
  return out
end

---The flat places from 0 where the mask is true, as longs.
---@param call clw.internal.Call
---@param mask clw.internal.Node
---@return clw.Memory
function compact.places(call, mask) return compact.selected(call, mask, tree.index(mask.shape)) end

---Where the elements are true or not zero, in flat order: a list of indices from 1 for each dimension.
---@param x clw.Memory
---@param options? clw.ops.DeviceOptions
---@return clw.Memory[]
function methods.nonzero(x, options)
  local call = Call.new("ops.nonzero", OPTIONS, options)
  local mask = tree.cast(call:operand("x", x), "bool")
  local shape = mask.shape
  if #shape == 0 then call:refuse("x has no dimensions", "x:reshape(1) gives it one") end
  if #shape == 1 then return { compact.selected(call, mask, tree.index(shape, 1)) } end
  local places <close>, indices, stride = compact.places(call, mask), {}, 1
  for axis = #shape, 1, -1 do
    local extent = math.max(shape[axis], 1)
    local line = views.divide(results.node(places), stride, shape.count)
    indices[axis] = call:compute(sort.from_one((select(2, views.divide(line, extent, shape.count)))))
    stride = stride * extent
  end
  return indices
end

return compact
