local clw = require "clw"
local h = require "spec.support.helper"
local layer = require "spec.support.layer"

local KiB = 1024
local COUNT = 4 * KiB -- Of int, so 16 KiB.
local MIX = [[
  kernel void mix(global const int *a, global int *b) { int i = get_global_id(0); b[i] = b[i] * 3 + a[i] + i; }]]

local function buffers(ctx, count)
  return h.list(count, function(i) return ctx:buffer("int", COUNT):fill(i) end)
end

describe("a context that spills", function()
  local function script(options)
    local ctx = h.context(options)
    local mix, all, other = ctx:kernel(MIX), buffers(ctx, 16), ctx:queue()
    math.randomseed(5)
    for step = 1, 300 do
      local i, j = math.random(#all), math.random(#all)
      local a, b, kind = all[i], all[j], step % 7
      if kind == 0 then
        b:slice(9, 108):write(a:slice(201, 300))
      elseif kind == 1 then
        local value = b[step]
        local map <close> = a:map()
        map[step] = value
      elseif kind == 2 then
        all[i] = all[1] + all[2] + all[3] + all[4] + all[5 + step % 11]
      elseif kind == 3 then
        all[j] = ctx:buffer("int", COUNT)
      elseif kind == 4 then
        mix({ COUNT // 2, queue = other }, a:slice(COUNT // 2 + 1), b:slice(1, COUNT // 2))
      else
        mix(COUNT, a, b)
      end
    end
    return h.list(#all, function(i) return all[i]:tobytes() end), ctx:memory()
  end

  it("gives the same bits with a quarter of the room", function()
    local expected = script {}
    for _, debug in ipairs { false, true } do
      local got, report = script { budget = "64KiB", spill = true, debug = debug }
      assert.is_true(report.peak <= 64 * KiB and report.spilled >= 12 * 16 * KiB)
      for i = 1, #expected do assert.is_true(expected[i] == got[i], i) end
    end
  end)

  it("is what the error for a lack of room suggests, and CLW_SPILL turns it on", function()
    local ctx = h.context { budget = "64KiB" }
    h.contains(h.raises("clw-gpu-oom", buffers, ctx, 5).hint, "spill = true")
    h.exits(h.run_lua([[
      local ctx, kept = require("clw").context { budget = "64KiB" }, {}
      for i = 1, 9 do kept[i] = ctx:buffer("uchar", 16384) end
      assert(ctx.spill and ctx:memory().spilled == 5 * 16384)]], { env = { CLW_SPILL = "1" } }))
  end)

  it("raises only for a command whose own arguments cannot fit, and loses nothing", function()
    local ctx = h.context { budget = "24KiB", spill = true }
    local mix, all = ctx:kernel(MIX), buffers(ctx, 3)
    h.contains(h.raises("clw-gpu-oom", mix, COUNT, all[1], all[2]).hint, "one command's arguments")
    assert.is_true(clw.limits.fits(ctx, "20KiB", "20KiB"))
    assert.is_nil(clw.limits.fits(ctx, "25KiB"))
    assert.same({ 1, 2, 3 }, { all[1][COUNT], all[2][COUNT], all[3][COUNT] })
    for _, buffer in ipairs(all) do buffer:release() end
    assert.same({ 0, 0 }, { ctx:memory().used, ctx:memory().spilled })
  end)

  it("leaves in place what is mapped, handed out, SVM, or behind a user event", function()
    local ctx = h.context { budget = "80KiB", spill = true }
    local fixed, event = buffers(ctx, 3), ctx:user_event()
    local map, handle, svm = fixed[1]:map(), fixed[2].handle, ctx:svm("int", COUNT, { fallback = true })
    fixed[3]:fill(7, { queue = ctx:queue(), wait = { event } })
    local others = buffers(ctx, 4)
    assert.equal(3 * 16 * KiB, ctx:memory().spilled)
    h.raises("clw-gpu-oom", ctx.buffer, ctx, "int", COUNT + 1)
    event:complete()
    map[1] = 9
    map:release()
    local large = ctx:buffer("int", 3 * COUNT)
    assert.same({ 9, 2, 7, 0, 4, 0 }, { fixed[1][1], fixed[2][1], fixed[3][1], svm[1], others[4][1], large[1] })
    assert.equal(handle, fixed[2].handle)
  end)

  it("makes room for tiles", function()
    local ctx = h.context { budget = "64KiB", spill = true }
    local all, rows = buffers(ctx, 4), clw.array("int", 64 * KiB)
    clw.tile.run(ctx:kernel "kernel void one(global int *x) { x[get_global_id(0)] = 1; }", {}, rows)
    assert.same({ 1, 1 }, { rows[#rows], all[1][1] })
  end)

  it("shows its moves in the trace", function()
    local path = h.temp_dir() .. "/trace.json"
    h.exits(h.run_lua([[
      local ctx = require("clw").context { budget = 1024, spill = true }
      local first = ctx:buffer("uchar", 1024, { label = "first" }):fill(1)
      local second = ctx:buffer("uchar", 1024)
      assert(first[1] == 1 and #second)]], { env = { CLW_TRACE = path } }))
    assert.matches('"label":"spill: first".*"spilled":1024.*"label":"unspill: first"', h.read_file(path))
  end)
end)

describe("spilling #layer", function()
  local function run(source, options)
    layer.run(([[
      local ctx <close> = clw.context(%s)
      local mix, all = ctx:kernel(%q), {}
      for i = 1, 16 do all[i] = ctx:buffer("int", 4096):fill(i) end
    ]]):format(options or '{ budget = "128KiB", spill = true }', MIX) .. source)
  end

  it("copies an unchanged buffer out only once, and moves about half of a loop of twice the budget", function()
    run [[
      local function round()
        for i = 2, 16 do mix(4096, all[i], all[1]) end
      end
      for _ = 1, 4 do round() end
      layer.reset_calls()
      for _ = 1, 10 do round() end
      assert.equal(0, layer.calls("clEnqueueReadBuffer"))
      assert.is_true(layer.calls("clEnqueueWriteBuffer") <= 10 * 10, layer.calls("clEnqueueWriteBuffer"))]]
  end)

  it("keeps the buffers that a loop changes, and moves those that it only reads", function()
    run [[
      local add = ctx:kernel "kernel void add(global int *y, global const int *x) { y[0] += x[0]; }"
      local function round()
        for i = 1, 16, 2 do add(1, all[i], all[i + 1]) end
      end
      for _ = 1, 10 do round() end
      layer.reset_calls()
      for _ = 1, 10 do round() end
      assert.is_true(layer.calls("clEnqueueReadBuffer") <= 10 * 2, layer.calls("clEnqueueReadBuffer"))
      assert.is_true(layer.calls("clEnqueueWriteBuffer") <= 10 * 10, layer.calls("clEnqueueWriteBuffer"))]]
  end)

  it("copies nothing for a buffer that was never used", function()
    run [[
      for i = 1, 16 do all[i] = nil end
      collectgarbage(); ctx:finish(); layer.reset_calls()
      for i = 1, 16 do all[i] = ctx:buffer("int", 4096) end
      all[1]:fill(1)
      assert.same({ 0, 0 }, { layer.calls("clEnqueueReadBuffer"), layer.calls("clEnqueueWriteBuffer") })
      assert.equal(0, all[2][4096])]]
  end)

  it("also frees what the driver, and not the budget, lacks", function()
    run([[
      layer.set_capacity(layer.bytes() + 4096)
      local more = {}
      for i = 1, 16 do more[i] = ctx:buffer("int", 4096):fill(-i) end
      for i = 1, 16 do mix(4096, all[i], more[i]) end
      assert.is_true(ctx:memory().spilled > 0)
      for i = 1, 16 do assert.equal(-2 * i, more[i][1]) end]], '(layer.pose("discrete") or { spill = true })')
  end)
end)
