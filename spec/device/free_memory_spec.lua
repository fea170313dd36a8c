local clw = require "clw"
local h = require "spec.support.helper"
local layer = require "spec.support.layer"

local MiB = 1 << 20

describe("a card that others use #layer", function()
  local function run(source, quirks)
    local folder = h.temp_dir()
    h.exits(h.run { "cp", package.searchpath("spec.support.fake_nvml", package.cpath), folder .. "/libnvidia-ml.so.1" })
    local libraries = folder .. ":" .. (os.getenv("LD_LIBRARY_PATH") or "")
    layer.run('local h = require "spec.support.checks"; layer.pose("discrete"); '
      .. "local UUID, BUS, MiB = 0x106A, 0x410F, 1 << 20; " .. source,
      { env = { LD_LIBRARY_PATH = libraries, CLW_FORCE_QUIRKS = quirks or "nvml" } })
  end

  it("is found by its UUID or its place on the bus, and by nothing else", function()
    run [[
      layer.answer { [UUID] = "0123456789abcdef", [BUS] = false }
      local memory = clw.device():memory()
      assert.same({ "NVML", 3 * MiB, 2 }, { memory.source, memory.free, #memory.processes })
      assert.same({ "timeout", 7 << 30 }, { memory.processes[1].name, memory.processes[1].size })
      h.contains(memory, "free", "3 MiB", "7 GiB", '"timeout"')
      layer.answer { [UUID] = false, [BUS] = string.pack("I4I4I4I4", 0, 0xC1, 2, 0) }
      assert.equal(3 * MiB, clw.device():memory().free)
      layer.answer { [BUS] = string.pack("I4I4I4I4", 0, 0xC2, 2, 0) }
      memory = clw.device():memory()
      assert.same({ clw.device().global_mem_size }, { memory.total, memory.free, memory.source, memory.processes })
      local ctx <close> = clw.context()
      assert.is_nil(ctx:memory().free or clw.limits.of(ctx).free_memory)
      assert.is_true(clw.limits.fits(ctx, "8MiB"))]]
  end)

  it("decides what fits, and the error names who holds the rest", function()
    run [[
      layer.answer { [UUID] = "0123456789abcdef" }
      local ctx <close> = clw.context()
      assert.same({ 3 * MiB, 3 * MiB }, { ctx:memory().free, clw.limits.of(ctx).free_memory })
      assert.is_true(clw.limits.fits(ctx, "1MiB", "2MiB"))
      local _, err = clw.limits.fits(ctx, "8MiB")
      assert.same({ "clw-gpu-oom", 8 * MiB, 3 * MiB }, { err.code, err.requested, err.available })
      layer.set_capacity(3 * MiB)
      for _, raised in ipairs { err, h.raises("clw-gpu-oom", ctx.buffer, ctx, "uchar", 8 * MiB) } do
        h.contains(raised, "only 3 MiB is free", "other processes: 7 GiB 'timeout' (pid ", "3 MiB would fit now")
        assert.is_nil(tostring(raised):find("lua5.4", 1, true))
      end
      -- The card does not count a buffer until its first use.
      local unused = ctx:buffer("uchar", 2 * MiB)
      assert.is_nil(clw.limits.fits(ctx, #unused))]]
  end)

  it("makes tiles shrink to what is free", function()
    run [[
      layer.answer { [UUID] = "0123456789abcdef" }
      local ctx <close> = clw.context()
      assert.is_true(clw.tile.plan(ctx, {}, clw.array("uchar", 64 * MiB)).peak <= 3 * MiB)]]
  end)

  it("makes a context that spills go by what is free", function()
    run [[
      layer.answer { [UUID] = "0123456789abcdef" }
      local ctx <close> = clw.context { spill = true }
      local first, second = ctx:buffer("uchar", 2 * MiB), ctx:buffer("uchar", 2 * MiB)
      assert.same({ #first, #second }, { ctx:memory().spilled, ctx:memory().used })]]
  end)

  it("is not asked by an allocation or a launch", function()
    run [[
      local ctx <close> = clw.context()
      local set = ctx:kernel "kernel void set(global int *x) { x[0] = 1; }"
      layer.reset_calls()
      for size = 1, 20 do set(1, ctx:buffer("int", size)) end
      assert.equal(0, layer.calls("clGetDeviceInfo"))]]
  end)

  it("tells by AMD's query, which counts in KiB", function()
    run([[
      layer.answer { extensions = "cl_amd_device_attribute_query", [0x4039] = string.pack("TT", 5120, 1024) }
      local memory = clw.device():memory()
      assert.same({ "AMD", 5 * MiB }, { memory.source, memory.free })]], "-nvml")
  end)
end)

-- Other spec files would run out of memory meanwhile, and soaking runs one at a time.
describe("the real card", function()
  local GiB = 1 << 30
  local HOLDER = [[
    local ctx, held = require("clw").context(), {}
    ctx:buffer("uchar", 1):fill(1)
    repeat
      local size = math.min(ctx.device:memory().free - (2 << 30), ctx.device.max_mem_alloc_size)
      held[#held + 1] = ctx:buffer("uchar", size):fill(1)
      ctx:finish()
    until size < ctx.device.max_mem_alloc_size
    io.open(arg[1], "w"):close()
    io.read()]]

  h.soak_test("is shared with a process that holds all but 2 GiB", function()
    h.needs(clw.device():memory().source == "NVML", "NVML")
    local ctx, folder = h.context(), h.temp_dir()
    h.exits(h.run { "mkfifo", folder .. "/ready" })
    local script, ready = h.quote(h.write_file(folder .. "/holder.lua", HOLDER)), h.quote(folder .. "/ready")
    local _ <close> = assert(io.popen(("%s %s %s || : >%s"):format(h.quote(h.lua), script, ready, ready), "w"))
    h.read_file(folder .. "/ready")
    local memory = clw.device():memory()
    assert.is_true(memory.free <= 2 * GiB and memory.processes[1].size > memory.total // 2, tostring(memory))

    local _, refusal = clw.limits.fits(ctx, "4GiB")
    for _, err in ipairs { refusal, h.raises("clw-gpu-oom", function() ctx:buffer("uchar", 4 * GiB):fill(1) end) } do
      h.contains(err, "is free", "other processes", "(pid " .. memory.processes[1].pid)
    end

    local pinned <close> = ctx:pinned("uchar", 3 * GiB):fill(2)
    assert.equal(6 * GiB, ctx:stream(pinned):sum())
    assert.equal(9 * GiB, ctx:stream(clw.array("uchar", 3 * GiB):fill(3)):sum())

    local spilling, buffers = h.context { spill = true }, {}
    for i = 1, 16 do buffers[i] = spilling:buffer("int", 64 * MiB):fill(i) end
    for i = 1, 16 do assert.equal(i * 64 * MiB, buffers[i]:sum()) end
    assert.is_true(spilling:memory().spilled >= 2 * GiB)
  end)
end)

describe("a CPU device", function()
  before_each(function() h.needs(clw.device().type == "cpu", "a CPU device") end)

  it("has the host's room", function()
    local memory = clw.device():memory()
    local available = tonumber(h.read_file("/proc/meminfo"):match("MemAvailable:%s*(%d+)")) * 1024
    assert.is_true(memory.source == "container" or math.abs(memory.free / math.min(available, memory.total) - 1) < 0.2)
    assert.is_true(h.context { limits = "global_mem_size=4MiB" }:memory().free <= 4 * MiB)
  end)
end)

describe("a context's options", function()
  it("take the budget as a share", function()
    local limits = { global_mem_size = 1000000 }
    for share, bytes in pairs { ["70%"] = 700000, ["12.5 %"] = 125000, ["100%"] = 1000000 } do
      assert.equal(bytes, h.context { budget = share, limits = limits }.budget)
    end
    for _, wrong in ipairs { "101%", "%", "-5%", "70%B", "1k%" } do
      h.raises("clw-invalid-argument", clw.context, { budget = wrong })
    end
  end)

  it("take the first selector that matches", function()
    local device = clw.device()
    assert.equal(device, h.context { device = { "no such card", device.type, "nor this" } }.device)
    assert.equal(device, clw.device { 99, device.type })
    h.contains(h.raises("clw-no-device", clw.device, { "nothing", 99 }), "any of 'nothing', '99'")
    h.raises("clw-invalid-argument", clw.device, { device.type, true })
    local chosen = h.run_lua('print(require("clw").device().name)', { env = { CLW_DEVICE = "99, " .. device.type } })
    assert.equal(device.name .. "\n", h.exits(chosen).stdout)
  end)

  it("split CLW_DEVICE only if nothing matches it whole #layer", function()
    layer.run([[
      layer.answer { name = "Card (LLVM 15, 256 bits)" }
      assert.equal("Card (LLVM 15, 256 bits)", clw.device().name)]], { env = { CLW_DEVICE = "15, 256" } })
  end)

  it("can take SVM and double away", function()
    for _, limits in ipairs { { svm = false, double = false }, "svm=false, double=OFF" } do
      local ctx = h.context { limits = limits }
      h.raises("clw-unsupported", ctx.svm, ctx, "int", 1)
      assert.equal("buffer", ctx:svm("int", 1, { fallback = true }).mode)
      assert.is_nil(next(ctx.device.svm_capabilities or {}) or next(ctx.device.double_fp_config or {}))
      assert.is_nil(tostring(ctx.device:info()):find("fp64"))
      h.raises("clw-unsupported", clw.ops.sum, ctx:buffer("double", 1))
      local source = "kernel void k(global float *x) {\n#ifdef cl_khr_fp64\n#error\n#endif\n %s y = 2; x[0] = y; }"
      assert.is_userdata(ctx:kernel(source:format("float")))
      h.contains(h.raises("clw-build-failed", ctx.kernel, ctx, source:format("double")), "double")
    end
    local kept = h.context { limits = { double = true } }.device
    assert.equal(clw.device().extensions.cl_khr_fp64, kept.extensions.cl_khr_fp64)
    h.raises("clw-invalid-argument", clw.context, { limits = { svm = 0 } })
  end)
end)
