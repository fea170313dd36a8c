-- Runs a reduction of a tree along any of its axes.
--
-- The kept axes number the lines, each of which gives one result, and the others number a line's terms. The kernels
-- walk by rows, where neighbours in memory are terms of one line, or by columns, where they are in neighbouring lines.
-- When lines are too few to fill the device, each is split, and a second kernel merges the parts.
--
-- Data that comes in parts is reduced into a state in device memory, which has a partial result for each line:
--
--   local state = reduction.state(call, reducer, lines, dtype)
--   state:add(part, axes, first)    -- `first` counts the terms that came before in each line
--   state:store(out)                -- or `state:value()`, for one line
local Call = require "clw.internal.ops.call"
local Loader = require "clw.internal.array.loader"
local reducers = require "clw.internal.ops.reducers"
local sizes = require "clw.internal.array.sizes"
local streaming = require "clw.internal.array.streaming"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"

local cover, power_of_two, max, min = Call.cover, Call.power_of_two, math.max, math.min

-- What a kernel does with a line's partial result, as in kernels/reduce.cl.
local AS_PARTIALS, INTO_PARTIALS, AS_RESULTS = 0, 1, 2
local CPU_BLOCK = sizes.cpu.block
-- Fewer neighbours than this are not worth walking along.
local SHORT_ROW, SHORT_CPU_COLUMNS = 16, 8
-- Larger trees are unrolled less.
local SMALL_TREE, LIGHT_TREE = 16, 6

local reduction = {}

---@param target clw.internal.Target
---@param form clw.internal.Form
---@param op clw.internal.ReduceOp
---@param skip_nan boolean
---@param out string
---@param by_rows boolean
---@param flat boolean
---@param singly boolean The lines are too short to fill a batch of terms.
local function plan_reduction(target, form, op, skip_nan, out, by_rows, flat, singly)
  local defines, layout = reducers.describe(op, types.computed(form.dtype), skip_nan)
  local plan = { layout = layout, partial_size = layout:packsize(), by_rows = by_rows }
  if target.shape == "cpu" then
    local roomy = target.private_memory >= sizes.cpu.strip_bytes
    plan.group, plan.terms = 1, not by_rows and (roomy and sizes.cpu.reduce_column_terms or 2)
    defines.LIGHT = flat and form.size <= LIGHT_TREE and not form.staged
    plan.strip = roomy and sizes.cpu.strip_bytes // power_of_two(max(plan.partial_size, 8)) or CPU_BLOCK
  else
    local bytes = sizes.gpu.reduce_term_bytes // (form.size > SMALL_TREE and 2 or 1)
    plan.group, plan.width = target.group, min(sizes.gpu.pack_bytes // form.largest, by_rows and 8 or 4)
    plan.terms = max(bytes // max(form.largest, 4) // plan.width, 1) * (by_rows and plan.width or 1)
    defines.GROUP, defines.WIDTH = plan.group, plan.width
  end
  if singly then plan.terms = 1 end
  defines.TERMS, defines.MOST_TERMS, defines.STRIP = plan.terms, plan.terms or CPU_BLOCK, plan.strip
  defines.LOG2_TERMS = plan.terms and math.floor(math.log(plan.terms, 2))
  defines.BY_ROWS, defines.FLAT = by_rows, flat
  local kernels = target:build { files = { "reduce", "reduce_" .. target.shape }, loaders = { x = form },
    defines = types.define(defines, "OUT", out) }
  plan.reduce, plan.finish = kernels.reduce, kernels.finish
  return plan
end

---@class clw.internal.Walk
---@field kept integer The lines.
---@field length integer The terms of each.
---@field neighbours integer How many elements follow each other in memory, either all kept or all reduced.
---@field by_rows boolean
---@field loading? clw.internal.LoaderOptions Nil if the tree is a dense matrix, of lines by terms or the other way.

---@param target clw.internal.Target
---@param node clw.internal.Node
---@param reduced table<integer, true>? Nil for all axes.
---@param ordered boolean? The terms must come in flat order.
---@return clw.internal.Walk
local function choose_walk(target, node, reduced, ordered)
  local shape = node.shape
  if not reduced and node.dense then
    return { kept = 1, length = shape.count, neighbours = shape.count, by_rows = true }
  end

  local groups, counts, changes, previous = { {}, {} }, { 1, 1 }, 0, nil
  local contiguous, neighbours, contiguous_group = node.dense and #shape or Loader.contiguous_axis(node), 1, 2
  for axis, extent in ipairs(shape) do
    local group = (not reduced or reduced[axis]) and 2 or 1
    table.insert(groups[group], axis)
    if extent > 1 then
      counts[group], changes = counts[group] * extent, changes + (previous and group ~= previous and 1 or 0)
      if axis <= contiguous then
        neighbours, contiguous_group = (group == previous and neighbours or 1) * extent, group
      end
      previous = group
    end
  end

  local kept, length = counts[1], counts[2]
  local by_rows
  if contiguous_group == 2 then
    by_rows = neighbours >= SHORT_ROW or kept < SHORT_ROW
  else
    by_rows = target.shape == "cpu" and neighbours < SHORT_CPU_COLUMNS and length >= 2 * SHORT_ROW
  end
  local walk = { kept = kept, length = length, neighbours = neighbours, by_rows = by_rows }
  if node.dense and changes <= 1 and by_rows == (contiguous_group == 2) then return walk end
  for at, axis in ipairs(ordered and {} or groups[2]) do
    if axis == contiguous then table.insert(groups[2], (table.remove(groups[2], at))) end
  end
  if not by_rows and contiguous_group == 2 then walk.neighbours = 1 end
  walk.loading = { groups = groups, along = by_rows and 2 or 1 }
  return walk
end

---@param target clw.internal.Target
---@param plan table
---@param walk clw.internal.Walk
---@return integer lines That a work-group takes.
---@return integer splits Of each line.
local function share_out(target, plan, walk)
  local kept, length, group = walk.kept, walk.length, plan.group
  if target.shape == "cpu" then
    local run = sizes.cpu.run
    if plan.by_rows then return max(run // length, 1), min(cover(length, run), sizes.cpu.reduce_most_splits) end
    local lines = min(kept, plan.strip)
    local wanted = cover(sizes.cpu.reduce_runs_per_unit * target.units, cover(kept, lines))
    return lines, min(wanted, cover(length, max(run // lines, CPU_BLOCK)))
  end
  local team = min(power_of_two(cover(length, plan.terms)), group)
  local lines = group // team
  if not plan.by_rows then
    local across = min(power_of_two(cover(walk.neighbours, plan.width)), sizes.gpu.reduce_columns_across)
    team = min(team, group // across)
    lines = group // team * plan.width
  end
  local wanted = max(sizes.gpu.reduce_groups_per_unit * target.units // cover(kept, lines), 1)
  return lines, min(wanted, cover(length, team * plan.terms))
end

---@param call clw.internal.Call
---@param plan table
---@param kept integer
---@param splits integer
---@param ... any The partial results, and the kernel's output arguments.
local function finish(call, plan, kept, splits, ...)
  local lines = plan.group == 1 and cover(sizes.cpu.run, splits) or max(plan.group // power_of_two(splits), 1)
  call:launch(plan.finish, cover(kept, lines), plan.group, kept, splits, lines, ...)
end

---@param call clw.internal.Call
---@param reducer clw.internal.Reducer
---@param node clw.internal.Node
---@param reduced table<integer, true>?
---@param dtype string Of the results.
---@return table plan
---@return clw.internal.Walk
---@return clw.internal.Loader
local function prepare(call, reducer, node, reduced, dtype)
  if node.dtype == "char" and not call.target.reduces_chars then node = tree.cast(node, "int") end
  local walk = choose_walk(call.target, node, reduced, reducers.INDEXED[reducer.op])
  local x = call:loader(node, walk.loading)
  local singly = not walk.by_rows and walk.length <= 2
  return call.target:plan(plan_reduction, x.form, reducer.op, reducer.skip_nan or false,
    dtype == "long" and "ulong" or dtype, walk.by_rows, not walk.loading, singly), walk, x
end

---@param call clw.internal.Call
---@param plan table
---@param walk clw.internal.Walk
---@param x clw.internal.Loader
---@param first integer
---@param out clw.Memory
---@param offset integer
---@param delivery integer
---@param adjustment number
local function launch(call, plan, walk, x, first, out, offset, delivery, adjustment)
  local kept, lines, splits = walk.kept, share_out(call.target, plan, walk)
  local groups = cover(kept, lines) * splits
  if splits == 1 then
    return call:launch(plan.reduce, groups, plan.group, kept, walk.length, 1, lines, first, out, offset, delivery,
      adjustment, x:arguments())
  end
  local partials <close> = call:buffer("uchar", kept * splits * plan.partial_size)
  call:launch(plan.reduce, groups, plan.group, kept, walk.length, splits, lines, first, partials, 0, AS_PARTIALS,
    adjustment, x:arguments())
  finish(call, plan, kept, splits, partials, out, offset, delivery, adjustment)
end

---Reduces a tree that has elements, in the type that it is computed in. Nothing waits.
---@param call clw.internal.Call
---@param reducer clw.internal.Reducer
---@param node clw.internal.Node
---@param reduced table<integer, true>? The axes. Default: all.
---@param out clw.Memory With an element for each line.
function reduction.store(call, reducer, node, reduced, out)
  local plan, walk, x = prepare(call, reducer, node, reduced, out.dtype)
  launch(call, plan, walk, x, 0, out, out.offset, AS_RESULTS, reducer.adjustment or 1)
end

---@class clw.internal.ReductionState
---@field private call clw.internal.Call
---@field private reducer clw.internal.Reducer
---@field private dtype? string
---@field private lines integer
---@field private plan table
---@field private partials clw.Memory
local State = {}
State.__index = State

---@param call clw.internal.Call
---@param reducer clw.internal.Reducer
---@param lines integer
---@param dtype? string Of what `store` gives. Default: that of the parts, or long for an index.
---@return clw.internal.ReductionState
function reduction.state(call, reducer, lines, dtype)
  return setmetatable({ call = call, reducer = reducer, lines = lines, dtype = dtype }, State)
end

---Merges in further terms of every line. Those of the first part of a line replace whatever the state held.
---@param part clw.internal.Node With elements, and of the same type each time. A streamed one is reduced whole.
---@param reduced table<integer, true>? The axes. Default: all.
---@param first integer How many terms of each line came before.
function State:add(part, reduced, first)
  local call, reducer = self.call, self.reducer
  if part.streamed then
    return streaming.each_part(call, { part }, function(tile)
      self:add(tile, nil, first)
      first = first + tile.shape.count
    end, { flat = reducers.INDEXED[reducer.op] })
  end
  local plan, walk, x = prepare(call, reducer, part, reduced,
    self.dtype or reducers.INDEXED[reducer.op] and "long" or part.dtype)
  self.plan, self.partials = plan, self.partials or call:buffer("uchar", self.lines * plan.partial_size)
  launch(call, plan, walk, x, first, self.partials, 0, first > 0 and INTO_PARTIALS or AS_PARTIALS, 1)
end

---@param out clw.Memory With an element for each line.
function State:store(out)
  finish(self.call, self.plan, self.lines, 1, self.partials, out, out.offset, AS_RESULTS, self.reducer.adjustment or 1)
end

---Waits for the result of the only line.
---@return number value
---@return integer? index From 1, for `argmin` and `argmax`.
function State:value()
  local queue = self.call.queue
  local partials = queue and self.partials:read { queue = queue } or self.partials
  return reducers.value_of(self.reducer, self.plan.layout, partials:tobytes())
end

function State:__close()
  if self.partials then self.partials:release() end
end

return reduction
