-- Runs a seeded random program on small matrices of floats, beside a model in Lua that rounds after every step.
local clw = require "clw"
local private = require("clw.core").private

local ROWS, COLUMNS, SLOTS = 3, 4, 5
local COUNT = ROWS * COLUMNS

local function rounded(value) return (("f"):unpack(("f"):pack(value))) end

local function each(make)
  local values = {}
  for at = 1, COUNT do values[at] = rounded(make(at, (at - 1) // COLUMNS + 1, (at - 1) % COLUMNS + 1)) end
  return values
end

local OPERATORS = {
  function(a, b) return a + b end, function(a, b) return a - b end, function(a, b) return a * b end,
}

--- `eager` computes every result at once. Raises at the first element that differs from the model.
return function(ctx, seed, steps, eager)
  math.randomseed(seed)
  local halve = ctx:kernel "kernel void halve(global float *x) { x[get_global_id(0)] *= 0.5f; }"
  local queues, slots, log = { ctx.default_queue, ctx:queue(), ctx:queue() }, {}, {}

  local function queue() return queues[math.random(#queues)] end
  local function any() return slots[math.random(SLOTS)] end
  local function fresh()
    local values = each(function() return math.random() * 2 - 1 end)
    local bytes = ("f"):rep(COUNT):pack(table.unpack(values))
    return { memory = ctx:buffer("float", { bytes = bytes, shape = { ROWS, COLUMNS } }), values = values }
  end
  local function keep(memory, make, readonly)
    if eager then private.compute_if_room(memory) end
    slots[math.random(SLOTS)] = { memory = memory, values = each(make), readonly = readonly }
  end
  local function writable()
    local at = math.random(SLOTS)
    if slots[at].readonly then slots[at] = { memory = slots[at].memory:copy(), values = slots[at].values } end
    return slots[at]
  end
  local function check(slot)
    local got = slot.memory:read(clw.array("float", COUNT), { queue = queue() })
    for at, wanted in ipairs(slot.values) do
      if ("f"):pack(got[at]) ~= ("f"):pack(wanted) and (wanted == wanted or got[at] == got[at]) then
        error(("seed %d: element %d is %a instead of %a, after %s"):format(seed, at, got[at], wanted,
          table.concat(log, " ", math.max(#log - 30, 1))), 0)
      end
    end
  end

  local actions = {}
  function actions.operator()
    local operator, a, b = OPERATORS[math.random(#OPERATORS)], any(), any()
    keep(operator(a.memory, b.memory), function(at) return operator(a.values[at], b.values[at]) end)
  end
  function actions.scale()
    local a, k = any(), rounded(math.random())
    keep(a.memory * k, function(at) return a.values[at] * k end)
  end
  function actions.flip()
    local a = any()
    keep(a.memory[{ { -1, 1, step = -1 } }],
      function(_, row, column) return a.values[(ROWS - row) * COLUMNS + column] end, true)
  end
  function actions.broadcast()
    local a, b, row = any(), any(), math.random(ROWS)
    keep(a.memory - b.memory[{ row }],
      function(at, _, column) return a.values[at] - b.values[(row - 1) * COLUMNS + column] end)
  end
  function actions.assign()
    local to, a = writable(), any()
    to.memory[{}] = a.memory + to.memory
    to.values = each(function(at) return a.values[at] + to.values[at] end)
  end
  function actions.shift()
    local to = writable()
    local from = math.random(2) == 1 and to or any()
    to.memory[{ {}, { 2 } }] = from.memory[{ {}, { 1, -2 } }]
    to.values = each(function(at, _, column) return column > 1 and from.values[at - 1] or to.values[at] end)
  end
  function actions.kernel()
    local to = writable()
    halve({ COUNT, queue = queue() }, to.memory)
    to.values = each(function(at) return to.values[at] * 0.5 end)
  end
  function actions.expression()
    local to, a = writable(), any()
    clw.ops.map("-a", { a = a.memory }, { out = to.memory, queue = queue() })
    to.values = each(function(at) return -a.values[at] end)
  end
  function actions.fill()
    local to, row = writable(), math.random(ROWS)
    to.memory:rows(row, row):fill(0.25, { queue = queue() })
    to.values = each(function(at, own) return own == row and 0.25 or to.values[at] end)
  end
  function actions.map()
    local to, place = writable(), math.random(COUNT)
    local map <close> = to.memory:map("rw", { queue = queue() })
    map[place] = 0.75
    to.values = each(function(at) return at == place and 0.75 or to.values[at] end)
  end
  function actions.gate()
    local to, gate = writable(), ctx:user_event()
    to.memory:fill(0.5, { queue = queue(), wait = { gate } })
    to.values = each(function() return 0.5 end)
    actions.scale()
    gate:complete()
  end
  function actions.release()
    local at = math.random(SLOTS)
    slots[at].memory:release()
    slots[at] = fresh()
  end
  function actions.renew() slots[math.random(SLOTS)] = fresh() end
  function actions.handle() return any().memory.handle end
  function actions.collect() collectgarbage(math.random(2) == 1 and "step" or "collect") end
  function actions.finish() queue():finish() end
  function actions.check() check(any()) end

  local names = { "operator", "operator", "operator", "scale", "assign", "kernel", "check" }
  for name in pairs(actions) do names[#names + 1] = name end
  table.sort(names)
  for at = 1, SLOTS do slots[at] = fresh() end
  for _ = 1, steps do
    log[#log + 1] = names[math.random(#names)]
    actions[log[#log]]()
  end
  for _, slot in ipairs(slots) do check(slot) end
  ctx:finish()
end
