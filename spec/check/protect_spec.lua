-- Every case runs in a child, which a broken guard would crash.
local h = require "spec.support.helper"
local layer = require "spec.support.layer"
local script = require "spec.support.script"

-- One line, so that each script's own line numbers stay true.
local PRELUDE = ([[
local assert = require "luassert";
local SOURCE = "kernel void peek(global const float *in, global float *out, long i) { out[0] = in[i]; }
  kernel void poke(global const float *in, global float *out, long i) { out[i] = in[0]; }
  kernel void add(global const float *in, global float *out) { out[get_global_id(0)] += in[get_global_id(0)]; }
  kernel void sum(global const float *in, global float *out) { if (in[get_global_id(0)] == 7) out[0] = 1; }";
local function open(options)
  options.protect = true;
  local ctx = clw.context(options);
  local program = ctx:program(SOURCE);
  return ctx, setmetatable({}, { __index = function(_, name) return program:kernel(name) end })
end;
local function fails(fn, ...)
  local _, err = clw.try(fn, ...);
  assert.is_true(clw.is_error(err) and err:is("clw-kernel-fault"), tostring(err));
  return err
end; ]]):gsub("\n", " ")

local function needs_guard_pages()
  local probe = require("clw").context { protect = true }
  local protected = probe.protect
  probe:release()
  h.needs(protected, "guard pages")
end

local function passes(source, options)
  needs_guard_pages()
  return script.passes(PRELUDE .. source, options)
end

local function dies(source)
  needs_guard_pages()
  local result = script.run(PRELUDE .. source)
  assert.is_true(result.signal ~= nil and not result.timed_out, result.stderr)
  return result
end

describe("protect", function()
  it("lets clw.tune skip a combination that strays, and raises that no more", function()
    passes [[
      local ctx = open {}
      local x, y = ctx:buffer("float", 32), ctx:buffer("float", 32)
      local result = clw.tune { context = ctx, source = SOURCE, name = "peek", groups = { 1 }, range = 1,
        args = { x, y, 5000 } }
      assert.equal("clw-kernel-fault", result.skipped[1].error.code)
      ctx:finish()
    ]]
  end)

  it("names the parameter, the index and the line of a stray read or write, and goes on", function()
    local result = passes [[
      local ctx, k = open {}
      local x, y = ctx:buffer("float", 1024, { label = "image" }):fill(3), ctx:buffer("float", 1024)
      for _, i in ipairs { 1024, -1, 5000, 1000000000, -(1 << 31), (1 << 32) - 1 } do
        local err = fails(function() k.peek:launch(1, x, y, i):wait() end)
        assert.same({ "clw-kernel-fault", "read", "peek", "in", i, 1 },
          { err.code, err.kind, err.kernel, err.parameter, err.index, err.count })
        contains(err.message, ('read in[%d], but "image" has 1024 elements'):format(i))
        fails(ctx.finish, ctx)
        k.poke(1, x, y, i)
        err = fails(ctx.finish, ctx)
        assert.same({ "clw-memory-corruption", "write", "out", i }, { err.code, err.kind, err.parameter, err.index })
        assert.matches("script%.lua:9$", err.where)
        k.poke(1, x, y, 1023)
        ctx:finish()
        assert.equal(3, y[1024])
      end
      k.poke(1, x, y:slice(513, 1024), 512)
      assert.equal(512, fails(ctx.finish, ctx).index)
      k.poke(1, y, y, 1024)
      assert.equal("out", fails(ctx.finish, ctx).parameter)
    ]]
    assert.equal("", result.stderr)
  end)

  it("fails what the launch wrote and what was made of that, and no other launch", function()
    passes [[
      local ctx, k = open {}
      local x, y, z, w = ctx:buffer("float", 1024):fill(1), ctx:buffer("float", 1024), ctx:buffer("float", 1024),
        ctx:buffer("float", 1024)
      local gate = ctx:user_event()
      local before = k.add:launch({ 1024, wait = { gate } }, x, w)
      local guilty, after = k.peek:launch(1, x, y, 2000), k.add:launch(1024, x, w)
      k.add(1024, y, z)
      gate:complete()
      after:wait()
      assert.same({ "complete", "failed", 2 }, { before.status, guilty.status, w[1] })
      assert.equal(2000, fails(z.read, z).index)
      assert.equal(1024, #y:read())
    ]]
  end)

  it("ends a runaway range in bounded memory #rss", function()
    passes [[
      local ctx, k = open {}
      local x, y = ctx:buffer("float", 1024), ctx:buffer("float", 1024)
      k.add(1 << 16, x, y)
      fails(ctx.finish, ctx)
      k.sum(1 << 16, x, y)
      fails(ctx.finish, ctx)
      local before = checks.resident("VmHWM")
      k.add(1 << 27, x, y)
      assert.equal("out", fails(ctx.finish, ctx).parameter)
      k.sum(1 << 27, x, y)
      assert.equal("read", fails(ctx.finish, ctx).kind)
      assert.is_true(checks.resident("VmHWM") - before < 200 << 20)
    ]]
  end)

  it("serves more buffers than it has maps for, and guards new ones when those have gone", function()
    passes [[
      local ctx, k = open {}
      local all = {}
      for i = 1, 40000 do all[i] = ctx:buffer("float", 32) end
      k.poke(1, all[1], all[5000], 1 << 20)
      assert.equal(1 << 20, fails(ctx.finish, ctx).index)
      assert.equal(0, all[40000][32])
      for _, buffer in ipairs(all) do buffer:release() end
      ctx:trim()
      k.poke(1, ctx:buffer("float", 32), ctx:buffer("float", 32), 1 << 32)
      assert.equal(1 << 32, fails(ctx.finish, ctx).index)
    ]]
  end)

  it("works within a limit on address space #rss", function()
    needs_guard_pages()
    h.needs(h.driver == "pocl", "a driver that starts in 8 GiB of address space")
    local path = h.write_file(h.temp_dir() .. "/script.lua", 'local clw = require "clw"; ' .. PRELUDE .. [[
      local ctx, k = open {}
      local all = {}
      for i = 1, 1000 do all[i] = ctx:buffer("float", 1024) end
      k.poke(1, all[1], all[1000], 2000)
      assert.equal(2000, fails(ctx.finish, ctx).index)
    ]])
    h.exits(h.run(("ulimit -v %d; exec %s %s"):format(8 << 20, h.quote(h.lua), h.quote(path)),
      { env = { POCL_MAX_PTHREAD_COUNT = "2" } }))
  end)

  it("works with spilling, deferred results, tiles and debug mode", function()
    passes [[
      local ctx, k = open { spill = true, budget = "1MiB" }
      local all = {}
      for i = 1, 8 do all[i] = ctx:buffer("float", 65536):fill(i) end
      assert.is_true(ctx:memory().spilled > 0)
      k.peek(1, all[1], all[2], 65536)
      assert.equal(65536, fails(ctx.finish, ctx).index)
      assert.equal(3, all[3][65536])

      ctx, k = open {}
      local x = ctx:buffer("float", 1024):fill(1)
      local doubled = x + x
      k.poke(1, x, doubled, 1024)
      assert.equal(1024, fails(function() return (doubled + x)[1] end).index)

      local from, to = clw.array("float", 4096):fill(2), clw.array("float", 4096)
      assert.equal("in", fails(clw.tile.run, k.peek, { rows = 1024 }, from, to, 1 << 20).parameter)
      to:fill(1)
      clw.tile.run(k.add, { rows = 1024 }, from, to)
      assert.equal(3, to[4096])

      ctx, k = open { debug = true }
      x = ctx:buffer("float", 1024)
      assert.equal(1024, fails(k.poke, 1, x, x, 1024).index)
      assert.equal("out", fails(k.add, 1 << 16, x, x).parameter)
      k.add(1024, x, x)
    ]]
  end)

  it("prints a fault that the script never waited for", function()
    local result = passes 'local ctx, k = open {}; local x = ctx:buffer("float", 32); k.poke(1, x, x, 32)'
    h.contains(result.stderr, "never raised", "script.lua:1", "wrote out[32]")
  end)

  it("comes from CLW_PROTECT, and does nothing on a GPU", function()
    passes("assert(clw.context().protect and not clw.context { protect = false }.protect)",
      { env = { CLW_PROTECT = "1" } })
    layer.run [[
      local ctx = clw.context { protect = true }
      assert.equal(0, ctx:buffer("int", 4)[1])
      ctx:release()
      layer.pose("discrete")
      assert.is_false(clw.context { protect = true }.protect)
    ]]
  end)

  it("says which launch crashed the process", function()
    local report = dies([[
      local ctx, k = open {}
      k.poke(1, ctx:buffer("float", 5), ctx:buffer("float", 7), 1 << 55)
      ctx:finish()
    ]]).stderr
    h.contains(report, "script.lua:2: kernel 'poke' crashed", "range: 1", "in: 5 elements", "out: 7 elements")
  end)

  it("says so even when the stack has overflowed", function()
    h.needs(h.driver == "pocl", "private memory on a thread's stack")
    local report = dies([[
      local ctx = open {}
      ctx:kernel [=[kernel void deep(global int *x) {
        int keep[400000], me = get_global_id(0);
        for (int j = 0; j < 400000; j++) keep[j] = x[me] + j;
        barrier(CLK_GLOBAL_MEM_FENCE);
        x[me] = keep[x[me] + 1]; }]=] ({ 256, group = 256 }, ctx:buffer("int", 256))
      ctx:finish()
    ]]).stderr
    h.contains(report, "kernel 'deep' crashed", "overflowed a stack", "x: 256 elements")
  end)

  describe("beside a host's handlers", function()
    local host = 'local host = require "spec.support.host_handlers"; '

    it("passes on what is not its own, whoever came first, and leaves with its last context", function()
      local result = passes(host .. [[
        clw.context():program(SOURCE)
        host.install()
        local original = host.current()
        local first, k = open {}
        local second = open {}
        local x = first:buffer("float", 32)
        local function both_work()
          k.poke(1, x, x, 32)
          assert.equal(32, fails(first.finish, first).index)
          assert.equal(1, host.fault())
        end
        both_work()
        second:release()
        both_work()
        first:release()
        assert.equal(original, host.current())

        first, k = open {}
        x = first:buffer("float", 32)
        host.install_chaining()
        both_work()
        assert.equal(1, host.chained())
      ]])
      assert.equal("", result.stderr)
    end)

    it("lets the host's own crash kill it, without blaming a kernel", function()
      local result = dies(host .. [[
        local ctx, k = open {}
        local x = ctx:buffer("float", 32)
        host.install_chaining()
        k.poke(1, x, x, 0)
        host.fault()
      ]])
      assert.is_nil(result.stderr:find("crashed the process"))
    end)
  end)
end)
