local clw = require "clw"
local h = require "spec.support.helper"
local kernels = require "spec.support.kernels"
local memories = require "spec.support.memories"
local script = require "spec.support.script"

describe("debug mode", function()
  local ctx, k
  setup(function()
    ctx = h.shared_context { debug = true }
    k = kernels.of(ctx)
  end)

  it("waits for every command", function()
    assert.is_true(ctx.debug)
    assert.is_true(k.fill:launch(1, ctx:buffer("int", 1), 1, 1, k.slow).done)
    assert.is_true(ctx:buffer("int", 1):read_async(clw.array("int", 1)).done)
  end)

  it("does not wait behind a user event", function()
    local gate, buffer = ctx:user_event(), ctx:buffer("int", 1)
    k.add({ 1, wait = { gate } }, buffer, 1, 2)
    gate:complete()
    assert.equal(2, buffer[1])
  end)

  for _, memory in ipairs(memories) do
    if memory.on_device then
      it("names the kernel, parameter and line that wrote outside " .. memory.name, function()
        h.needs(h.driver ~= "oclgrind", "silence about overruns, which it reports itself")
        for _, index in ipairs { 5, 12, -1 } do
          local data, innocent = memory.new(ctx, "int", h.sequence(5)), ctx:buffer("int", 5)
          local err = h.raises("clw-memory-corruption", function() k.poke(1, innocent, data, index) end)
          assert.matches("debug_spec%.lua:" .. debug.getinfo(1, "l").currentline - 1 .. "$", err.where)
          h.contains(err.message, "poke", "data")
          assert.is_nil(err.message:find("untouched"))
          assert.is_true(err:is("clw-kernel-fault"))
          assert.same({ "write", "poke", "data", index, 1 },
            { err.kind, err.kernel, err.parameter, err.index, err.count })
          k.poke(1, innocent, data, 4)
          assert.same({ 1, 2, 3, 4, 77 }, data:totable())
        end
      end)

      it("changes nothing for correct use of " .. memory.name, function()
        local step = ctx.device.mem_base_addr_align // 32
        local m = memory.new(ctx, "int", { shape = { 2, step } })
        k.add(1, m:rows(2, 2), step, 1)
        m:write(clw.array("int", { 5, 6 }), { origin = { 1, step }, extent = { 2, 1 } })
        local map <close> = m:slice(step, step + 1):map("r")
        assert.same({ 5, 1 }, map:totable())
        assert.same({ 0, 8 * step }, { m.offset, m.size })
      end)
    end
  end

  it("blames the parameter that writes, where memory is passed twice", function()
    h.needs(h.driver ~= "oclgrind", "silence about overruns, which it reports itself")
    local data = ctx:buffer("int", 4)
    h.contains(h.raises("clw-memory-corruption", k.poke, 1, data, data, 4).message, "'data'")
  end)

  it("does not blame the next kernel for one that was held behind a user event", function()
    h.needs(h.driver ~= "oclgrind", "silence about overruns, which it reports itself")
    local data, gate = ctx:buffer("int", 4), ctx:user_event()
    k.poke({ 1, wait = { gate } }, ctx:buffer("int", 1), data, 4)
    local err = h.raises("clw-memory-corruption", function()
      gate:complete()
      ctx:finish()
      k.add(1, data, 4, 1)
    end)
    h.contains(err.message, "poke")
  end)

  it("has guards that read as NaN, and that any write changes", function()
    h.needs(h.driver ~= "oclgrind", "silence about overruns, which it reports itself")
    for _, dtype in ipairs(ctx.device.double_fp_config[1] and { "float", "double" } or { "float" }) do
      local stray = ctx:kernel((([[kernel void stray(global T *x, int i, int how) {
        if (how == 0) x[0] = x[i]; else x[i] = how == 1 ? NAN : how == 2 ? -1 : x[i] + 1; }]]):gsub("T", dtype)))
      local x = ctx:buffer(dtype, 3)
      for _, index in ipairs { 3, 4, -1 } do
        stray(1, x, index, 0)
        assert.is_true(x[1] ~= x[1])
        for how = 1, 3 do
          assert.equal(index, h.raises("clw-memory-corruption", stray, 1, x, index, how).index)
        end
      end
    end
  end)

  it("sees an overrun that comes right after it has mended a guard", function()
    h.needs(h.driver ~= "oclgrind", "silence about overruns, which it reports itself")
    local stray, x = ctx:kernel "kernel void stray(global int *x) { x[3] = 1; }", ctx:buffer("int", 3)
    for _ = 1, 1000 do h.raises("clw-memory-corruption", stray, 1, x) end
  end)

  it("poisons uninitialized memory, and still zeroes the rest", function()
    for _, value in ipairs(ctx:buffer("uint", 16, { uninitialized = true }):totable()) do
      assert.are_not.equal(0, value)
    end
    assert.same(h.list(16, 0), ctx:buffer("uint", 16):totable())
  end)

  it("lets the whole budget be used, guards aside", function()
    local small = h.context { debug = true, budget = "1MiB" }
    assert.equal(0, small:buffer("uchar", 1 << 20)[1])
  end)

  local LEAKY = [[
    local ctx = clw.context(...)
    kept = ctx:buffer("int", 256, { label = "forgotten" })
    ctx:buffer("int", 1, { label = "tidy" }):release()
  ]]

  it("comes from CLW_DEBUG, and lists at exit what was never released", function()
    local report = script.passes(LEAKY, { env = { CLW_DEBUG = "1" } }).stderr
    h.contains(report, "forgotten", "1 KiB", "script.lua:2")
    assert.is_nil(report:find("tidy"))
    h.contains(script.passes(LEAKY .. "os.exit(0)", { env = { CLW_DEBUG = "1" } }).stderr, "forgotten")
  end)

  it("takes CLW_DEBUG as people type it", function()
    for value, on in pairs { ["false"] = false, OFF = false, [" No\r"] = false, True = true, yes = true, all = true } do
      local env = { CLW_DEBUG = value }
      assert.equal(tostring(on), script.passes("io.write(tostring(clw.context().debug))", { env = env }).stdout, value)
    end
  end)

  it("is silent when it is off", function()
    assert.equal("", script.passes(LEAKY, { env = { CLW_DEBUG = "0" } }).stderr)
    assert.equal("", script.passes((LEAKY:gsub("%.%.%.", "{ debug = false }")), { env = { CLW_DEBUG = "1" } }).stderr)
  end)
end)
