-- Runs a scan of a tree along one axis: the Lua side of kernels/scan.cl.
--
-- A stream is scanned box by box with `initial`, which carries in what each line has come to so far.
local Call = require "clw.internal.ops.call"
local results = require "clw.internal.array.results"
local sizes = require "clw.internal.array.sizes"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"

local cover, max, min = Call.cover, math.max, math.min

-- A CPU takes fewer neighbours than this one at a time.
local SHORT_ROW, SHORT_COLUMNS = 16, 8
-- Parts of a line are no shorter, or there would be nearly as many carries as elements.
local LEAST_PART = 32
local CPU_BLOCK = sizes.cpu.block
-- Larger trees are unrolled less.
local SMALL_TREE = 8

local prefix = {}

---How the kernels walk: along neighbours, across them, or through one line an element at a time.
---@alias clw.internal.ScanWalk "rows"|"columns"|"lines"

---@param target clw.internal.Target
---@param form clw.internal.Form
---@param defines table
---@return integer tile
local function define_tiles(target, form, defines)
  local size, packs = types.size(form.dtype), sizes.gpu.scan_packs // (form.size > SMALL_TREE and 4 or 1)
  while (packs + 3) * target.group * size > target.local_memory do packs = packs // 2 end
  defines.PACKS, defines.WIDTH, defines.CHAINED = packs, sizes.gpu.pack_bytes // size, target.chained
  if target.ptx and target.units >= sizes.gpu.scan_prefetch_least_units and defines.FLAT and form.loads > 0 then
    defines.PREFETCH_TILES, defines.INPUT = target.units, types.unsigned(form.largest)
  end
  return target.group * packs * defines.WIDTH
end

---@param target clw.internal.Target
---@param form clw.internal.Form
---@param initial clw.internal.Form
---@param op "sum"|"prod"
---@param out string
---@param walk clw.internal.ScanWalk
---@param flat boolean
local function plan_scan(target, form, initial, op, out, walk, flat)
  local on_cpu = target.shape == "cpu"
  local plan, files = { group = on_cpu and 1 or target.group, strip = 1 }, { "scan", "scan_serial" }
  local defines = { SUM = form.dtype, OPERATOR = op == "sum" and "+" or "*", IDENTITY = op == "sum" and 0 or 1,
    GROUP = plan.group, FLAT = flat, STEPS = on_cpu and 1 or sizes.gpu.scan_column_steps }
  if walk == "rows" and not on_cpu then
    plan.tile, files = define_tiles(target, form, defines), { "scan", "group_scan", "scan_gpu" }
    plan.width, plan.chained, plan.prefetches = defines.WIDTH, target.chained, defines.PREFETCH_TILES
  elseif walk == "rows" then
    defines.BY_ROWS, files = true, { "scan", "store_cpu", "scan_serial" }
  elseif walk == "columns" then
    plan.strip = max(min(sizes.cpu.strip_bytes, target.private_memory) // (2 * types.size(form.dtype)), CPU_BLOCK)
  end
  defines.STRIP = plan.strip
  plan.kernels = target:build { files = files, defines = types.define(defines, "OUT", out),
    loaders = { x = form, initial = initial } }
  return plan
end

---@param target clw.internal.Target
---@param plan table
---@param outers integer
---@param length integer
---@param inner integer
---@return integer part_length
---@return integer batch The lines of a tile, or the tasks of a work-item.
---@return integer groups
local function share_out(target, plan, outers, length, inner)
  if plan.tile then
    local span = min(max(Call.power_of_two(length), plan.width), plan.tile)
    return span, plan.tile // span, cover(outers, plan.tile // span) * cover(length, span)
  end
  local strips, width, part_length = outers * cover(inner, plan.strip), min(inner, plan.strip), length
  if target.shape == "gpu" then
    local wanted = max(sizes.gpu.scan_column_items_per_unit * target.units // strips, 1)
    part_length = max(cover(length, wanted), LEAST_PART)
    return part_length, 1, cover(strips * cover(length, part_length), plan.group)
  end
  -- Parts cost a second pass, so lines stay whole if they are enough to share out.
  if (plan.strip > 1 and strips or outers) < target.units then
    part_length = min(length, max(sizes.cpu.run // width, CPU_BLOCK))
  end
  local batch = max(sizes.cpu.run // (part_length * width), plan.strip == 1 and inner or 1)
  return part_length, batch, cover(strips * cover(length, part_length), batch)
end

---A load of the largest elements.
---@param node clw.internal.Node
---@return clw.internal.Node
local function widest_load(node)
  local widest
  tree.each_load(node, function(load)
    if not widest or types.size(load.dtype) > types.size(widest.dtype) then widest = load end
  end)
  return widest
end

---@class clw.internal.ScanOptions
---@field op? "sum"|"prod" Default: "sum".
---@field exclusive? boolean
---@field initial? clw.internal.Node What each line begins with: a scalar, or an element for each line in flat order.
---@field margin? integer How many elements at the start of each line of the output are left as they are.

---Scans a tree that has elements, in the type that sums bound for `out` are kept in. Nothing waits. The tree may read
---no element of `out` but the one that is about to be written.
---@param call clw.internal.Call
---@param node clw.internal.Node
---@param axis integer? Default: all elements, in flat order.
---@param out clw.Memory
---@param how clw.internal.ScanOptions
function prefix.store(call, node, axis, out, how)
  local target, sum, op, margin = call.target, types.accumulated(out.dtype), how.op or "sum", how.margin or 0
  local groups, counts = { {}, {}, {} }, { 1, 1, 1 }
  for at, extent in ipairs(node.shape) do
    local group = (not axis or at == axis) and 2 or at < axis and 1 or 3
    groups[group][#groups[group] + 1], counts[group] = at, counts[group] * extent
  end
  local outers, length, inner = counts[1], counts[2], counts[3]
  local walk = inner == 1 and "rows" or "lines"
  if target.shape == "cpu" then
    walk = inner >= SHORT_COLUMNS and "columns" or length < SHORT_ROW and outers > SHORT_ROW and "lines" or walk
  end

  local x = call:loader(tree.cast(node, sum),
    not node.dense and { groups = groups, along = walk == "rows" and 2 or 3 } or nil)
  local initial = call:loader(tree.cast(how.initial or tree.scalar(op == "sum" and 0 or 1, sum), sum))
  local plan = target:plan(plan_scan, x.form, initial.form, op, out.dtype == "long" and "ulong" or out.dtype, walk,
    node.dense)
  local part_length, batch, group_count = share_out(target, plan, outers, length, inner)
  local parts = cover(length, part_length)
  local carries <close> = parts > 1 and (plan.chained and call:buffer("ulong", (group_count + 1) * types.size(sum) // 4)
    or call:buffer(sum, { outers, parts, inner })) or nil
  local input = plan.prefetches and parts > 1 and widest_load(node)

  local function launch(kernel)
    call:launch(kernel, group_count, plan.group, outers, length, inner, part_length, parts, batch, carries or out, out,
      out.offset + margin * inner, length + margin, how.exclusive and 1 or 0, input and input.memory or out,
      input and input.offset or 0, x:arguments(initial))
  end
  if carries and plan.chained then
    carries:fill(0, call:command())
  elseif carries then
    launch(plan.kernels.total)
    prefix.store(call, results.node(carries), 2, carries, { op = op, exclusive = true })
  end
  launch(plan.kernels.scan)
end

---Replaces the elements of a buffer that is not empty by their sums in flat order.
---@param call clw.internal.Call
---@param memory clw.Memory
---@param exclusive? boolean
function prefix.sum_in_place(call, memory, exclusive)
  prefix.store(call, results.node(memory), nil, memory, { exclusive = exclusive })
end

return prefix
