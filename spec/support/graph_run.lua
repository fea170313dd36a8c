-- Random changes to a graph of SVM nodes and to a model of it in plain Lua. Every walk must agree with the model, and
-- behind the layer a node that was freed, left mapped or not declared holds other values.
local clw = require "clw"
local checks = require "spec.support.checks"
local list = require "spec.support.linked_list"

local random = math.random
local MOST_HANDLES, WALK_LENGTH = 6, 8

local function pick(items) return items[random(#items)] end

local function expected_sum(node)
  local sum = 0
  for _ = 1, WALK_LENGTH do
    if node then sum, node = sum + node.value, node.next end
  end
  return sum
end

local function open_gates(run)
  while #run.gates > 0 do table.remove(run.gates):complete() end
end

-- Enqueues `command(options)` on any queue, at times behind a user event. Returns false if that event made it fail.
local function enqueue(run, command)
  local options, fate = { queue = pick(run.queues) }, random(8)
  if fate == 1 then
    open_gates(run)
    run.ctx:finish()
  end
  if fate <= 3 then options.wait = { run.ctx:user_event() } end
  command(options)
  if fate == 1 then
    options.wait[1]:fail()
    local _, err = clw.try(clw.wait, options.wait)
    clw.try(run.ctx.finish, run.ctx)
    assert(err:is("clw-event-failed"))
  elseif fate <= 3 then
    table.insert(run.gates, options.wait[1])
  end
  return fate ~= 1
end

local function launch(run, name, ...)
  local arguments = table.pack(...)
  return enqueue(run, function(options)
    options[1] = 1
    run.k[name](options, table.unpack(arguments))
  end)
end

-- A handle is `{real, node}`: a view of one element, and its model `{value, next}`.
local operations = {}

function operations.allocate(run)
  local values = checks.list(random(2), function() return { value = random(1000) } end)
  local memory = run.ctx:svm(list.node, values, { mode = "best" })
  for i, node in ipairs(values) do
    run.handles[math.min(#run.handles + 1, random(MOST_HANDLES))] = { real = memory:slice(i, i), node = node }
  end
end

function operations.store(run, a, b)
  open_gates(run)
  local linked = random(5) > 1
  a.real:set(1, "next", linked and b.real:pointer(1) or clw.null)
  a.node.next = linked and b.node or nil
end

function operations.set_value(run, a)
  open_gates(run)
  a.node.value = random(1000)
  a.real:set(1, "value", a.node.value)
end

function operations.fill(run, a, b)
  local value = random(1000)
  if enqueue(run, function(options) a.real:fill({ value = value, next = b.real:pointer(1) }, options) end) then
    a.node.value, a.node.next = value, b.node
  end
end

function operations.copy(run, a, b)
  if enqueue(run, function(options) a.real:write_async(b.real, options) end) then
    a.node.value, a.node.next = b.node.value, b.node.next
  end
end

function operations.copy_by_detour(run, a, b)
  open_gates(run)
  local copy <close> = random(2) == 1 and b.real:read() or run.ctx:buffer(b.real)
  a.real:write(copy)
  a.node.value, a.node.next = b.node.value, b.node.next
end

function operations.link(run, a, b)
  if launch(run, "link", a.real, b.real) then a.node.next = b.node end
end

function operations.copy_next(run, a, b)
  if launch(run, "copy_next", a.real, b.real) then a.node.next = b.node.next end
end

function operations.unlink_next(run, a)
  if launch(run, "unlink_next", a.real) and a.node.next then a.node.next = a.node.next.next end
end

function operations.walk_on_device(run, a)
  local total = run.ctx:buffer("int", 1)
  if launch(run, "sum", a.real, total, WALK_LENGTH, 0) then
    table.insert(run.sums, { total, expected_sum(a.node) })
  end
end

function operations.walk_in_lua(run, a)
  open_gates(run)
  local sum, element = 0, a.real[1]
  for _ = 1, WALK_LENGTH do
    if element then sum, element = sum + element.value, element.next ~= clw.null and element.next:get() end
  end
  assert(sum == expected_sum(a.node), "Lua's walk disagrees with the model")
  while #run.sums > 0 do
    local total, expected = table.unpack(table.remove(run.sums))
    assert(total[1] == expected, "a kernel's walk disagrees with the model")
  end
end

local NAMES = {}
for name in pairs(operations) do NAMES[#NAMES + 1] = name end
table.sort(NAMES)

local function run_steps(ctx, k, steps)
  local run = { ctx = ctx, k = k, queues = { ctx.default_queue, ctx:queue() }, handles = {}, gates = {}, sums = {} }
  for step = 1, steps do
    local name = step < MOST_HANDLES and "allocate" or step == steps and "walk_in_lua" or pick(NAMES)
    local a, b = run.handles[1] and pick(run.handles), run.handles[1] and pick(run.handles)
    local ok, err = xpcall(operations[name], debug.traceback, run, a, b)
    if not ok then error(("step %d, %s: %s"):format(step, name, tostring(err)), 0) end
    collectgarbage()
  end
end

--- Runs `steps` operations for each seed from `first` to `last`, and raises at the first disagreement.
return function(first, last, steps)
  local ctx <close> = clw.context()
  local k = list.kernels(ctx)
  for seed = first, last do
    math.randomseed(seed)
    local ok, err = pcall(run_steps, ctx, k, steps)
    if not ok then error(("seed %d, %s"):format(seed, tostring(err)), 0) end
    ctx:finish()
    checks.collect()
    assert(ctx:memory().used == 0, ("seed %d leaves memory in use"):format(seed))
  end
end
