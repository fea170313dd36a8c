local h = require "spec.support.helper"
local layer = require "spec.support.layer"

local SOURCE = [[
  kernel void spin(global int *x, int n) { while (n--) x[0] = x[0] * x[0] + n; }
  kernel void set(global int *x, int v) { x[get_global_id(0)] = v; }
  kernel void add(global const int *x, global int *y) { y[get_global_id(0)] += x[get_global_id(0)]; }]]

-- Without a poll, which `ctx:memory` makes, clw takes every command for running.
local function run(source)
  layer.run(([[
    local h = require "spec.support.checks"
    local ctx <close> = clw.context()
    local program = ctx:program(%q)
    local spin, set, add = program:kernel "spin", program:kernel "set", program:kernel "add"
    local total, idle = ctx:buffer("int", 64), ctx:buffer("int", 1)
    total:read()
    layer.reset_calls()
  ]]):format(SOURCE) .. source)
end

describe("released storage #layer", function()
  it("serves the next buffer while its commands are still running", function()
    run [[
      for round = 1, 2000 do
        local temporary <close> = ctx:buffer("int", 64)
        add(64, temporary, total) -- Its zeros.
        set(64, temporary, round)
        add(64, temporary, total)
      end
      assert.equal(2000 * 2001 // 2, total[64])
      assert.equal(1, layer.calls("clCreateBuffer"))
      assert.equal(2 * 256 + 4, ctx:memory().peak)]]
  end)

  it("is written from another queue only after those commands, even by an unordered one", function()
    run [[
      local other = ctx:queue()
      spin(1, idle, 20000000)
      do
        local first <close> = ctx:buffer("int", 64)
        set(64, first, 1); add(64, first, total)
      end
      for _ = 1, 100000 do ctx:buffer("int", 64):release() end
      local second = ctx:buffer("int", 64, { uninitialized = true })
      assert.equal(1, layer.calls("clCreateBuffer"))
      set({ 64, queue = other, unordered = true }, second, 7)
      other:finish()
      assert.same({ 1, 7 }, { total[1], second[1] })]]
  end)

  it("does not pass a failure on to its next owner, nor hide it", function()
    run [[
      do
        local first <close> = ctx:buffer("int", 64)
        layer.fail_event { call = "clEnqueueNDRangeKernel" }
        set:launch(64, first, 1); add:launch(64, first, total)
      end
      local second = ctx:buffer("int", 64)
      set(64, second, 7)
      assert.equal(1, layer.calls("clCreateBuffer"))
      assert.equal(7, second[1])
      h.raises("clw-event-failed", total.read, total)]]
  end)
end)

describe("storage behind a user event", function()
  it("is left to its commands", function()
    local ctx = h.context()
    local add, total, event = ctx:program(SOURCE):kernel "add", ctx:buffer("int", 64), ctx:user_event()
    do
      local first <close> = ctx:buffer("int", 64):fill(3)
      add({ 64, wait = { event } }, first, total)
    end
    local queue = ctx:queue()
    ctx:buffer("int", 64):fill(9, { queue = queue })
    queue:finish(10)
    event:complete()
    assert.equal(3, total[64])
  end)
end)
