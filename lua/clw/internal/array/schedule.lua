-- From trees to launches: cuts a tree that is too large for one kernel, and stores a tree's elements in memory.
local Loader = require "clw.internal.array.loader"
local checks = require "clw.internal.checks"
local renew = require("clw.core").private.renew
local shapes = require "clw.internal.array.shapes"
local sizes = require "clw.internal.array.sizes"
local streaming = require "clw.internal.array.streaming"
local tiles = require "clw.internal.array.tiles"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"

-- The time of a build grows faster than its tree.
local MOST_NODES = 160
-- What a kernel may need for arguments besides those of its loaders.
local OWN_PARAMETER_BYTES, LEAST_OWN_PARAMETER_BYTES = 128, 32
-- Shorter rows of a strided output are stored element by element.
local LEAST_ROW = 12
-- Larger trees are unrolled less.
local SMALL_TREE = 16

local schedule = { MOST_NODES = MOST_NODES }

---On whose behalf, and where, commands run. A call of clw.ops is one.
---Name its variable `work` or `call`: by those names src/runtime/slice.c finds the op for a trace or a profile.
---@class clw.internal.Work
---@field name string
---@field target clw.internal.Target
---@field queue? clw.Queue
---@field wait? clw.Event[]

---@param work clw.internal.Work
---@param kernel clw.Kernel
---@param groups integer
---@param group integer
---@param ... any
function schedule.launch(work, kernel, groups, group, ...)
  kernel({ groups * group, group = group, queue = work.queue, wait = work.wait }, ...)
end

---New device memory that holds anything.
---@param work clw.internal.Work
---@param dtype clw.Dtype
---@param size integer|integer[] A count or a shape.
---@return clw.Memory
function schedule.buffer(work, dtype, size)
  local init = type(size) == "table" and { shape = { table.unpack(size) } } or size
  return work.target.context:buffer(dtype, init, { uninitialized = true, label = work.name })
end

---Computes the tree now, into a new buffer.
---@param work clw.internal.Work
---@param node clw.internal.Node
---@return clw.Memory
function schedule.compute(work, node)
  if node.streamed then return streaming.compute(work, node) end
  local out = schedule.buffer(work, node.dtype, node.shape)
  schedule.store(work, node, out, 0)
  return out
end

---A streamed tree as one that kernels can read, by computing it whole.
---@param work clw.internal.Work
---@param node clw.internal.Node
---@return clw.internal.Node
local function on_device(work, node)
  return tree.load(streaming.compute(work, node), node.dtype, node.shape, 0, node.shape.strides)
end

---The same values, with parts computed into buffers until at most `most` nodes are left, or only leaves below the root.
---@param work clw.internal.Work
---@param node clw.internal.Node
---@param most integer
---@param done table<clw.internal.Node, clw.internal.Node>
---@return clw.internal.Node
local function cut(work, node, most, done)
  if node.size <= most or done[node] then return done[node] or node end
  local parts, size = table.move(node, 1, #node, 1, { [#node + 1] = node.source }), 1
  for at, part in ipairs(parts) do
    parts[at] = cut(work, part, most, done)
    size = size + parts[at].size
  end
  while size > most do
    local largest = parts[1]
    for _, part in ipairs(parts) do largest = part.size > largest.size and part or largest end
    if largest.size == 1 then break end
    local load = tree.load(schedule.compute(work, largest), largest.dtype, largest.shape, 0, largest.shape.strides)
    for at, part in ipairs(parts) do
      if part == largest then parts[at], size = load, size - largest.size + 1 end
    end
  end
  local source = node.source and table.remove(parts)
  done[node] = tree.rebuild(node, parts, node.shape, source)
  return done[node]
end

---A loader of the tree, for a kernel that has at most one more.
---@param work clw.internal.Work
---@param node clw.internal.Node
---@param options? clw.internal.LoaderOptions
---@param room? integer The bytes that its arguments may take. Default: half of what the kernel has.
---@return clw.internal.Loader
function schedule.loader(work, node, options, room)
  if node.streamed then node = on_device(work, node) end
  local target = work.target
  room = room or (target.parameter_bytes - OWN_PARAMETER_BYTES) // 2
  if node.size > MOST_NODES then node = cut(work, node, MOST_NODES, {}) end
  local loader = Loader.new(target, node, options)
  while loader.form.bytes > room do
    local smaller = cut(work, node, node.size * 2 // 3, {})
    if smaller.size == node.size then
      local available = target.parameter_bytes - LEAST_OWN_PARAMETER_BYTES
      if loader.form.bytes <= available then break end
      checks.raise { code = "clw-limit-exceeded", limit = "max_parameter_size", requested = loader.form.bytes,
        available = available, device = target.context.device.name,
        message = ("%s: %d operands need more than the %d bytes of arguments that a kernel has (max_parameter_size)")
          :format(work.name, #node, target.parameter_bytes), hint = "compute it in several steps, of fewer operands" }
    end
    node, loader = smaller, Loader.new(target, smaller, options)
  end
  return loader
end

---@param target clw.internal.Target
---@param form clw.internal.Form
---@param place clw.internal.Form|false
---@param in_rows boolean
local function plan_store(target, form, place, in_rows)
  local defines = types.define({ PLACED = place and true, IN_ROWS = in_rows }, "OUT", form.dtype)
  local recipe, plan = { defines = defines, loaders = { x = form, place = place or nil } }, {}
  defines.ITEMS, defines.HALVES = not types.scalars[form.dtype], form.dtype == "half"
  if target.shape == "cpu" then
    defines.RUN, recipe.files = sizes.cpu.run, { "store_cpu", "map_cpu" }
    plan.group, plan.tile = 1, defines.RUN
  else
    local width = sizes.gpu.pack_bytes // math.min(math.max(form.largest, types.size(form.dtype)), 8)
    if form.size > SMALL_TREE or not form.dense then width = math.min(width, 4) end
    defines.GROUP, defines.WIDTH = target.group, width
    defines.PACKS, recipe.files = form.dense and sizes.gpu.map_packs or sizes.gpu.strided_map_packs, { "map_gpu" }
    plan.group, plan.tile = target.group, target.group * defines.PACKS * defines.WIDTH
  end
  plan.kernel = target:build(recipe).map
  return plan
end

---Writes the tree's elements to memory of its type: in flat order, or each where a tree of longs of its shape says.
---No two places may be equal, and the tree may read no element of `out` but the one that it is about to write.
---@param work clw.internal.Work
---@param node clw.internal.Node
---@param out clw.Memory
---@param offset integer Of place 0, in the whole buffer of `out`.
---@param place? clw.internal.Node
---@param renews? boolean Whether `out` first gets new storage, by `private.renew`.
---@param kept? integer[] What that copies from the old storage.
---@return boolean? renewed If it was asked to and could not, nothing is written.
function schedule.store(work, node, out, offset, place, renews, kept)
  local count, target = node.shape.count, work.target
  if count == 0 then return end
  if node.streamed then node = on_device(work, node) end
  if place and place.dense and place.offset then offset, place = offset + place.offset, nil end
  local tiled = not (place or node.dense) and tiles.launch_for(work, node, out, offset, schedule.loader)
  if tiled and renews then return renew(out, kept, table.unpack(tiled)) end
  if tiled then return tiled[1](table.unpack(tiled, 2)) end
  local places = place and schedule.loader(work, place)
  local room = target.parameter_bytes - OWN_PARAMETER_BYTES - (places and places.form.bytes or 0)
  local x = schedule.loader(work, node, nil, room)
  local row = place and place.strides and shapes.run_of(place.shape, place.strides) or place and 1 or 0
  local plan = target:plan(plan_store, x.form, places and places.form or false, row >= LEAST_ROW)
  local items, range = (count + plan.tile - 1) // plan.tile * plan.group, plan.range
  if work.queue or work.wait then
    range = { items, group = plan.group, queue = work.queue, wait = work.wait }
  elseif not range or range[1] ~= items then
    range = { items, group = plan.group }
    plan.range = range
  end
  if renews then return renew(out, kept, plan.kernel, range, count, out, offset, row, x:arguments(places)) end
  plan.kernel(range, count, out, offset, row, x:arguments(places))
end

return schedule
