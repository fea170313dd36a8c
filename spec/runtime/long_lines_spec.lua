-- Many of everything at once. `make bench-core` measures how the time grows.
local clw = require "clw"
local h = require "spec.support.helper"
local layer = require "spec.support.layer"

describe("thousands of", function()
  local COUNT = 3000

  it("user events let their commands go in any order of setting", function()
    local ctx = h.context()
    local queue, x, events = ctx:queue { out_of_order = true }, ctx:buffer("int", COUNT), {}
    for i = 1, COUNT do
      events[i] = ctx:user_event()
      x:slice(i, i):fill(i, { queue = queue, wait = { events[i] } })
    end
    local all = queue:marker()
    math.randomseed(7)
    for left = COUNT, 1, -1 do
      assert(left % 500 ~= 1 or not all.done)
      table.remove(events, math.random(left)):complete()
    end
    all:wait(60)
    assert.same(h.sequence(COUNT), x:totable())
  end)

  it("overlapping slices are written in program order", function()
    local ctx = h.context()
    local queue, event = ctx:queue { out_of_order = true }, ctx:user_event()
    local x, expected = ctx:buffer("int", 5000):fill(0, { wait = { event } }), h.list(5000, 0)
    math.randomseed(11)
    for round = 1, COUNT do
      local first = math.random(#x)
      local last = math.min(first + math.random(0, 20), #x)
      x:slice(first, last):fill(round, { queue = queue })
      for i = first, last do expected[i] = round end
    end
    event:complete()
    assert.same(expected, x:totable())
  end)

  it("callbacks run in the order in which they were added", function()
    local ctx, events, calls = h.context(), {}, {}
    for i = 1, COUNT do events[i] = ctx:user_event() end
    for i = 1, 2 * COUNT do events[(i - 1) % COUNT + 1]:on_complete(function() calls[#calls + 1] = i end) end
    for i = COUNT, 1, -1 do events[i]:complete() end
    assert.equal(2 * COUNT, clw.poll())
    assert.same(h.sequence(2 * COUNT), calls)
  end)

  it("queues that are closed without finish do not pile up #layer", function()
    layer.run [[
      local ctx <close> = clw.context()
      local add, x = ctx:kernel "kernel void add(global int *x) { x[0]++; }", ctx:buffer("int", 1)
      for _ = 1, 1500 do
        local queue <close> = ctx:queue()
        add({ 1, queue = queue }, x)
        assert(layer.live("queue") < 600)
      end
      assert.equal(1500, x[1])
      ctx:finish()
      assert.equal(2, layer.live("queue"))]]
  end)
end)
