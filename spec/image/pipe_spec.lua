-- No driver that the specs run on has pipes, so the layer poses as one: see spec/layer/pipes.c.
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
