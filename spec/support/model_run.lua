-- Random operations on real memory and on a model of it in plain Lua. Every read must agree with the model.
local clw = require "clw"
local checks = require "spec.support.checks"
local kernels = require "spec.support.kernels"

local random = math.random
local MOST_VIEWS = 12

local function pick(list) return list[random(#list)] end
local function chance(one_in) return random(one_in) == 1 end
local function number() return random(-1000, 1000) end

-- A modelled view is `{real, block, first, count}`; its block is `{values, on_device}`.
local function expected(view) return table.move(view.block.values, view.first, view.first + view.count - 1, 1, {}) end
local function store(view, values) table.move(values, 1, view.count, view.first, view.block.values) end

local function part(view, first, count)
  return {
    real = view.real:slice(first, first + count - 1), block = view.block, first = view.first + first - 1, count = count,
  }
end

local function random_part(view, count)
  count = count or random(0, view.count)
  return part(view, random(view.count - count + 1), count)
end

local function assert_agrees(view, values)
  local want, got = table.concat(expected(view), " "), table.concat(values, " ")
  if want ~= got then error(("%s memory holds\n  %s\nbut the model has\n  %s"):format(view.real.kind, got, want)) end
end

local Run = {}
Run.__index = Run

function Run:open_gates()
  while #self.gates > 0 do table.remove(self.gates, random(#self.gates)):complete() end
end

-- Options for a command that does not block: any queue, and at times a delay that only a dependency would respect.
function Run:options()
  local options = { queue = pick(self.queues) }
  if chance(8) then
    options.wait = { self.ctx:user_event() }
    table.insert(self.gates, options.wait[1])
  elseif chance(8) then
    options.wait = { self.k.fill:launch({ 1, queue = pick(self.queues) }, self.ctx:buffer("int", 1), 1, 0, self.delay) }
  end
  return options
end

function Run:range()
  local range = self:options()
  range[1] = 1
  return range
end

function Run:add_view(view)
  self.views[#self.views < MOST_VIEWS and #self.views + 1 or random(MOST_VIEWS)] = view
end

-- A part of a view that a kernel may take, or nil.
function Run:kernel_argument(view)
  if not view.block.on_device then return nil end
  local step = view.real.kind == "svm" and 1 or self.step
  local skipped = -(view.first - 1) % step + random(0, 1) * step
  return skipped < view.count and part(view, skipped + 1, random(view.count - skipped)) or nil
end

local operations = {}

function operations.allocate(run, view)
  local ctx, values = run.ctx, checks.list(pick { 1, 7, run.step + 5, 2 * run.step }, chance(2) and 0 or number)
  local init = values[1] == 0 and values[#values] == 0 and #values or values
  if init ~= values then values = checks.list(init, 0) end
  if view and chance(4) then
    run:open_gates()
    init, values = view.real, expected(view)
  end
  local real = pick {
    function() return clw.array("int", init) end,
    function() return ctx:pinned("int", init) end,
    function() return ctx:buffer("int", init) end,
    function() return ctx:buffer("int", init, { host = "alloc" }) end,
    function() return ctx:svm("int", init, { mode = pick { "coarse", "best" }, fallback = true }) end,
  }()
  local block = { values = values, on_device = real.kind == "buffer" or real.kind == "svm" }
  run:add_view { real = real, block = block, first = 1, count = #values, owner = true }
end

function operations.share(run, view)
  if view.block.on_device or (view.first - 1) % run.step ~= 0 then return end
  if view.real.address % (4 * run.step) ~= 0 then return end -- a driver may place pinned memory anywhere
  local real, block = run.ctx:buffer(view.real, { host = "use" }), { values = view.block.values, on_device = true }
  run:add_view { real = real, block = block, first = view.first, count = view.count, owner = true }
end

function operations.slice(run, view) run:add_view(random_part(view)) end

function operations.release(run, view)
  if not chance(3) then return end
  view.real:release()
  for i = #run.views, 1, -1 do
    local other = run.views[i]
    if other == view or view.owner and other.block == view.block then
      checks.raises("clw-released", other.real.totable, other.real)
      table.remove(run.views, i)
    end
  end
end

function operations.fill(run, view)
  local target, value = random_part(view), number()
  if not view.block.on_device then run:open_gates() end
  target.real:fill(value, view.block.on_device and run:options() or nil)
  store(target, checks.list(target.count, value))
end

function operations.set(run, view)
  if view.count == 0 then return end
  local index, value = random(view.count), number()
  run:open_gates()
  view.real[index] = value
  view.block.values[view.first + index - 1] = value
end

function operations.copy(run, view)
  local other = pick(run.views)
  local count = random(0, math.min(view.count, other.count))
  local source, dest = random_part(view, count), random_part(other, count)
  if chance(3) or not (view.block.on_device or other.block.on_device) then
    run:open_gates()
    dest.real:write(source.real)
  elseif chance(2) then
    source.real:read_async(dest.real, run:options())
  else
    dest.real:write_async(source.real, run:options()):on_complete(function() run.callbacks = run.callbacks - 1 end)
    run.callbacks = run.callbacks + 1
  end
  store(dest, expected(source))
end

function operations.copy_rectangle(run, view)
  local other, rows, columns = pick(run.views), random(2, 3), random(2, 3)
  local extent = { random(rows), random(columns) }
  if view.count < rows * columns or other.count < extent[1] * extent[2] then return end
  local grid, packed = random_part(view, rows * columns), random_part(other, extent[1] * extent[2])
  local options, reads = run:options(), chance(2)
  options.extent, options.origin = extent, { random(rows - extent[1] + 1), random(columns - extent[2] + 1) }
  local shaped = grid.real:reshape(rows, columns)
  shaped[reads and "read_async" or "write_async"](shaped, packed.real, options)

  local cells, values = expected(grid), expected(packed)
  for i = 0, packed.count - 1 do
    local cell = (options.origin[1] - 1 + i // extent[2]) * columns + options.origin[2] + i % extent[2]
    if reads then values[i + 1] = cells[cell] else cells[cell] = values[i + 1] end
  end
  if reads then store(packed, values) else store(grid, cells) end
end

function operations.add(run, view)
  local data, amount = run:kernel_argument(view), number()
  if not data then return end
  run.k.add(run:range(), data.real, data.count, amount)
  local before = expected(data)
  store(data, checks.list(data.count, function(i) return before[i] + amount end))
end

function operations.copy_by_kernel(run, view)
  local source, dest = run:kernel_argument(view), run:kernel_argument(pick(run.views))
  if not (source and dest) or source.block.values == dest.block.values then return end
  source.count = math.min(source.count, dest.count)
  dest.count = source.count
  run.k.copy(run:range(), source.real, dest.real, source.count, chance(4) and run.delay or 0)
  store(dest, expected(source))
end

function operations.map(run, view)
  if not view.block.on_device then return end
  run:open_gates()
  local target, mode = random_part(view), pick { "r", "w", "rw" }
  local map <close> = target.real:map(mode, { queue = pick(run.queues) })
  assert_agrees(target, map:totable())
  if mode ~= "r" then
    store(target, checks.list(target.count, number))
    map:write(expected(target))
  end
end

function operations.check(run, view)
  run:open_gates()
  local source = random_part(view)
  assert_agrees(source, (chance(2) and source.real or source.real:read { queue = pick(run.queues) }):totable())
end

function operations.housekeep(run)
  if chance(4) then run.ctx:trim() end
  if chance(4) then
    run.queues[random(2, #run.queues)] = run.ctx:queue { out_of_order = run.out_of_order and chance(2) }
  end
  if #run.gates > 0 then table.remove(run.gates, random(#run.gates)):complete() end
  local report = run.ctx:memory()
  assert(report.used + report.pooled <= report.budget, "the ledger is over its budget")
end

local MIX = {
  "allocate", "share", "slice", "release", "fill", "fill", "set", "copy", "copy", "copy", "copy_rectangle",
  "add", "add", "copy_by_kernel", "copy_by_kernel", "map", "check", "housekeep",
}

local function run_steps(ctx, k, steps)
  local run = setmetatable({
    ctx = ctx, k = k, views = {}, gates = {}, callbacks = 0, queues = { ctx.default_queue, ctx:queue(), ctx:queue() },
    step = ctx.device.mem_base_addr_align // 32, delay = k.slow // 10,
    out_of_order = ctx.device.queue_properties.out_of_order_exec_mode_enable or false,
  }, Run)
  local spilled = 0
  for step = 1, steps do
    local name = #run.views < 4 and "allocate" or pick(MIX)
    local ok, err = xpcall(operations[name], debug.traceback, run, run.views[1] and pick(run.views))
    -- Asking for the whole budget sends away all that can go.
    if ctx.spill and chance(5) then
      local _ <close> = clw.try(ctx.buffer, ctx, "uchar", ctx.budget)
      spilled = spilled + ctx:memory().spilled
    end
    if not ok then error(("step %d, %s: %s"):format(step, name, tostring(err)), 0) end
  end
  run:open_gates()
  for _, view in ipairs(run.views) do assert_agrees(view, view.real:totable()) end
  ctx:finish()
  assert(run.callbacks == 0, "a callback was lost")
  assert(spilled > 0 or not ctx.spill, "nothing was spilled")
end

local COLLECTORS = { { "incremental", 1, 1000, 10 }, { "generational", 1, 1 } }

--- Runs `steps` operations for each seed from `first` to `last`, and raises at the first disagreement.
return function(first, last, steps, context_options)
  local ctx <close> = clw.context(context_options)
  local k = kernels.of(ctx)
  for seed = first, last do
    math.randomseed(seed)
    checks.set_collector(table.unpack(COLLECTORS[seed % 2 + 1]))
    local ok, err = pcall(run_steps, ctx, k, steps)
    if not ok then error(("seed %d, %s"):format(seed, tostring(err)), 0) end
    checks.collect()
    ctx:finish()
    assert(ctx:memory().used + ctx:memory().spilled == 0, ("seed %d leaves memory in use"):format(seed))
  end
end
