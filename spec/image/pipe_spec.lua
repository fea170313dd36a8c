-- Of the tested drivers only Intel's has pipes. So that every run checks the host's side, the layer poses as such a
-- driver too: see spec/layer/pipes.c.
local clw = require "clw"
local h = require "spec.support.helper"
local layer = require "spec.support.layer"

local PRELUDE = 'layer.pose("pipes"); local checks = require "spec.support.checks"; local raises = checks.raises; '

describe("a pipe", function()
  it("is unsupported on a device that has none", function()
    local ctx = h.context()
    h.needs((ctx.device.pipe_max_packet_size or 0) == 0, "a device without pipes")
    h.contains(h.raises("clw-unsupported", ctx.pipe, ctx, "int", 4).message, "pipes")
  end)

  it("is not asked of OpenCL 1.2 #layer", function()
    layer.run [[
      layer.pose("opencl_1_2")
      local ctx = clw.context()
      require("spec.support.checks").raises("clw-unsupported", ctx.pipe, ctx, "int", 4)]]
  end)

  it("tells its size, and counts in the ledger until it is released #layer", function()
    layer.run(PRELUDE .. [[
      local ctx = clw.context { budget = 1000 }
      local pipe = ctx:pipe("float4", 50, { label = "rays" })
      assert.same({ "float4", 50, 800, "rays" }, { pipe.dtype, pipe.packets, pipe.size, pipe.label })
      assert.same({ "pipe", 16, 50 }, { pipe.type, pipe.packet_size, pipe:info().max_packets })
      assert.same({ "pipe", 800, 800 }, { ctx:memory().allocations[1].kind, ctx:memory().used, layer.bytes() })
      checks.contains(tostring(pipe), "clw.pipe", "float4", "50")
      checks.contains(raises("clw-gpu-oom", ctx.pipe, ctx, "int", 51).message, '"rays"')
      pipe:release()
      raises("clw-released", pipe.info, pipe)
      assert.same({ 0, 0 }, { ctx:memory().used, layer.live("memory") })
      for _ = 1, 5 do ctx:pipe("int", 250) end
      layer.set_capacity(100)
      assert.equal("clCreatePipe", raises("clw-gpu-oom", ctx.pipe, ctx, "int", 26).call)]])
  end)

  it("is checked against the limits #layer", function()
    layer.run(PRELUDE .. [[
      local ctx = clw.context { limits = { pipe_max_packet_size = 16, max_mem_alloc_size = 1024 } }
      assert.equal(1024, ctx:pipe("int4", 64).size)
      local err = raises("clw-gpu-limit-exceeded", ctx.pipe, ctx, "long4", 1)
      assert.same({ "pipe_max_packet_size", 32, 16 }, { err.limit, err.requested, err.available })
      assert.equal("max_mem_alloc_size", raises("clw-gpu-limit-exceeded", ctx.pipe, ctx, "int4", 65).limit)
      for _, packets in ipairs { 0, -1, 0.5, 1 << 32 } do
        raises("clw-invalid-buffer-size", ctx.pipe, ctx, "int", packets)
      end
      raises("clw-invalid-argument", ctx.pipe, ctx, "int")
      raises("clw-invalid-argument", ctx.pipe, ctx, "int", 1, { lable = "x" })
      raises("clw-invalid-argument", ctx.pipe, ctx, clw.struct("link", { { "next", "link*" } }), 1)
      assert.equal(1, layer.calls("clCreatePipe"))]])
  end)

  it("reaches only a parameter of its type, and orders the kernels that use it #layer", function()
    layer.run(PRELUDE .. [=[
      local kernels, ctx = require "spec.support.kernels", clw.context()
      local pair = clw.struct("pair", { { "a", "int" }, { "b", "int" } })
      local k = ctx:program(kernels.source .. [[
        kernel void send(global int *pipe_out, int value, uint rounds) { pipe_out[stall(rounds)] = value; }
        kernel void receive(global const int *pipe_in, global int *out) { *out = *pipe_in; }
        kernel void send_pair(global pair *pipe_pairs) {}]], { types = { pair } }):kernels()
      local pipe, out = ctx:pipe("int", 4), ctx:buffer("int", 1)
      for value, rounds in ipairs { 0, kernels.slow_rounds() } do
        k.send({ 1, queue = ctx:queue() }, pipe, value, rounds)
        k.receive(1, pipe, out)
        assert.equal(value, out[1])
      end

      local gate = ctx:user_event()
      k.receive({ 1, wait = { gate }, queue = ctx:queue() }, pipe, out)
      local second_reader = k.receive:launch(1, pipe, ctx:buffer("int", 1))
      raises("clw-timeout", second_reader.wait, second_reader, 0.05)
      pipe:release()
      gate:complete()
      second_reader:wait()

      for _, wrong in ipairs { out, 0, clw.null, ctx:pipe("float", 4), ctx:pipe("int2", 4), ctx:pipe(pair, 4) } do
        checks.contains(raises("clw-invalid-kernel-arg", k.send, 1, wrong, 0, 0).message, "'pipe_out'", "a pipe of int")
      end
      checks.contains(raises("clw-released", k.send, 1, pipe, 0, 0).message, "'pipe_out'")
      local foreign = clw.context():pipe("int", 4)
      checks.contains(raises("clw-invalid-context", k.send, 1, foreign, 0, 0).message, "'pipe_out'")
      checks.contains(raises("clw-invalid-kernel-arg", k.fill, 1, ctx:pipe("int", 4), 0, 0, 0).message, "a pipe of int")
      raises("clw-invalid-kernel-arg", k.send_pair, 1, ctx:pipe("long", 4))
      assert.is_true(clw.limits.check(k.send_pair, 1, ctx:pipe(pair, 4)))]=])
  end)
end)

describe("a real pipe", function()
  local ray = clw.struct("ray", { { "id", "int" }, { "direction", "float4" } })
  local SOURCE = [[
    kernel void send(write_only pipe int out, global const int *values, global int *refused) {
      int value = values[get_global_id(0)];
      if (write_pipe(out, &value) != 0) atomic_inc(refused);
    }
    kernel void send_in_order(write_only pipe int out, int first, int count) {
      for (int value = first; value < first + count; value++) write_pipe(out, &value);
    }
    kernel void drain(read_only pipe int in, global int *values, global int *count) {
      int value;
      for (*count = 0; read_pipe(in, &value) == 0; ++*count) values[*count] = value;
    }
    kernel void cast(write_only pipe ray out, ray given) { write_pipe(out, &given); }
    kernel void catch_ray(read_only pipe ray in, global ray *caught) { read_pipe(in, caught); }
    typedef float real;
    kernel void halve(read_only pipe int in, write_only pipe real out) {
      int whole;
      while (read_pipe(in, &whole) == 0) { real part = whole / 2.0f; write_pipe(out, &part); }
    }
    kernel void total(read_only pipe real in, global real *sum) {
      for (real part; read_pipe(in, &part) == 0;) *sum += part;
    }]]

  local ctx, k
  setup(function() ctx = h.shared_context() end)

  local function needs_pipes()
    h.needs((ctx.device.pipe_max_packet_size or 0) > 0, "pipes")
    k = k or ctx:program(SOURCE, { options = "-cl-std=CL2.0", types = { ray } }):kernels()
  end

  local function drained(pipe)
    local values, count = ctx:buffer("int", 2 * pipe.packets), ctx:buffer("int", 1)
    k.drain(1, pipe, values, count)
    return table.move(values:totable(), 1, count[1], 1, {})
  end

  it("carries a packet from each work-item, once", function()
    needs_pipes()
    local pipe, refused = ctx:pipe("int", 1000), ctx:buffer("int", 1)
    k.send(1000, pipe, ctx:buffer("int", h.sequence(1000)), refused)
    local received = drained(pipe)
    table.sort(received)
    assert.same({ h.sequence(1000), 0, {} }, { received, refused[1], drained(pipe) })
  end)

  it("holds as many packets as were asked for, and refuses the rest", function()
    needs_pipes()
    local pipe, refused = ctx:pipe("int", 10), ctx:buffer("int", 1)
    assert.same({ 4, 10 }, { pipe.packet_size, pipe:info().max_packets })
    k.send(16, pipe, ctx:buffer("int", 16), refused)
    assert.equal(6, refused[1])
  end)

  it("keeps program order across queues, behind a user event", function()
    needs_pipes()
    local pipe, start = ctx:pipe("int", 12), ctx:user_event()
    k.send_in_order({ 1, queue = ctx:queue(), wait = { start } }, pipe, 1, 4)
    k.send_in_order({ 1, queue = ctx:queue() }, pipe, 5, 4)
    k.send_in_order(1, pipe, 9, 4)
    start:complete()
    assert.same(h.sequence(12), drained(pipe))
  end)

  it("chains kernels, and lasts until they end although it is released", function()
    needs_pipes()
    local wholes, parts, sum = ctx:pipe("int", 8), ctx:pipe("float", 8), ctx:buffer("float", 1)
    local start = ctx:user_event()
    k.send_in_order({ 1, wait = { start } }, wholes, 1, 5)
    k.halve(1, wholes, parts)
    k.total(1, parts, sum)
    wholes:release()
    parts:release()
    start:complete()
    assert.equal(7.5, sum[1])
  end)

  it("carries structs", function()
    needs_pipes()
    local pipe, caught = ctx:pipe(ray, 2), ctx:buffer(ray, 1)
    k.cast(1, pipe, { id = 3, direction = { 1, 2, 3, 4 } })
    k.catch_ray(1, pipe, caught)
    assert.same({ 3, 4 }, { caught[1].id, caught[1].direction[4] })
  end)

  it("reaches only a pipe parameter of its type", function()
    needs_pipes()
    local sum = ctx:buffer("float", 1)
    assert.same({ "read_only", "write_only" }, { k.halve.args[1].access, k.halve.args[2].access })
    for _, wrong in ipairs { ctx:pipe("int", 4), ctx:pipe("float2", 4), sum, 0 } do
      h.contains(h.raises("clw-invalid-kernel-arg", k.total, 1, wrong, sum).message, "'in'", "a pipe of float")
    end
    h.raises("clw-invalid-kernel-arg", k.total, 1, ctx:pipe("float", 4), ctx:pipe("float", 4))
  end)
end)
