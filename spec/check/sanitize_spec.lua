local clw = require "clw"
local command = require "spec.support.command"
local h = require "spec.support.helper"
local private = require("clw.core").private
local sanitize = require "clw.internal.sanitize"
local sanitizing = require "spec.check.sanitizing"
local trial = require "clw.internal.sanitize.trial"

local faults, watch = sanitizing.faults, sanitizing.watch

local SOURCE = [=[
kernel void shift(global const int *in, global int *out, int by) {
  out[get_global_id(0)] = in[(int)get_global_id(0) + by];
}
kernel void gather(global const int *places, global int *out) {
  out[places[get_global_id(0)]] = 1;
}
kernel void mirror(global int *x, int wait) {
  local int t[16];
  t[get_local_id(0)] = x[get_global_id(0)];
  if (wait) barrier(CLK_LOCAL_MEM_FENCE);
  x[get_global_id(0)] = t[15 - get_local_id(0)];
}
kernel void spin(global volatile int *x, int stray) {
  if (get_group_id(0) == 1) x[stray] = 0;
  while (!x[0]) {}
}
kernel void wave(global float *x) { float c; x[0] = sincos(x[0], &c) + c; }
]=]

describe("sanitize", function()
  local ctx, kernels
  setup(function()
    if not sanitizing.is_possible() then return end
    ctx = h.shared_context { sanitize = true }
    kernels = ctx:program(SOURCE):kernels()
  end)

  local function test(name, body)
    it(name, function()
      sanitizing.needs_oclgrind()
      body()
    end)
  end

  local function ints(count, label) return ctx:buffer("int", count, { label = label }) end

  it("is off by default, and says what to install", function()
    assert.is_false(h.context().sanitize)
    local env = { CLW_OCLGRIND = h.temp_dir() .. "/none.so", CLW_SANITIZE = "1" }
    h.contains(h.exits(h.run_lua("require('clw').context()", { env = env }), 1).stderr, "clw-unsupported",
      "needs Oclgrind", "oclgrind on Debian")
    h.contains(command.run({ "sanitize", "script.lua" }, { env = env, status = 1 }).stderr, "oclgrind on Debian")
  end)

  test("raises one short error before the launch runs, every time, and then runs a good one", function()
    local numbers, out = ints(32, "numbers"):fill(7), ints(32)
    for _ = 1, 6 do
      local err = faults({ kind = "read", kernel = "shift", parameter = "in", index = 32, count = 2, item = { 30 } },
        kernels.shift, { 32, group = 16 }, numbers, out, 2)
      assert.matches("sanitize_spec%.lua:13:27$", err.kernel_where)
      assert.equal([[kernel 'shift' read in[32], but "numbers" has 32 elements (2 times, first by item 30)]] .. "\n  "
        .. err.kernel_where .. ": out[get_global_id(0)] = in[(int)get_global_id(0) + by];", err.message)
    end
    assert.equal(0, out[1])
    assert.same({ clean = 1 }, (watch(kernels.shift, { 32, group = 16 }, numbers, out, 0)))
    assert.equal(7, out[1])
  end)

  test("sees both ends of a view, and races between equal ones", function()
    local all, range = ints(4096, "all"), { 32, group = 16 }
    local view = all:slice(1025, 1056)
    h.contains(faults({ kind = "read", index = 32 }, kernels.shift, range, view, ints(32), 1).message,
      'the view of "all" has 32 elements')
    faults({ kind = "read", index = -1 }, kernels.shift, range, view, ints(32), -1)
    faults({ kind = "race", parameter = "out" }, kernels.shift, { 16, group = 16 }, view, view, 1)
    local _, said = watch(sanitize.try_launch, kernels.shift, range, all:slice(1, 2048), view, 0)
    h.contains(said, "views that overlap")
  end)

  test("uses what the arguments will hold, also of deferred and spilled buffers", function()
    local places = ints(16):fill(3)
    faults({ kind = "write", parameter = "out", index = 40 }, kernels.gather, 16, places + 37, ints(16))
    local tight = h.context { sanitize = true, spill = true, budget = "96KiB" }
    local spilled, other = tight:buffer("int", 16384):fill(99), tight:buffer("int", 16384):fill(1)
    assert.equal(65536, tight:memory().spilled)
    faults({ kind = "write", index = 99 }, tight:kernel(SOURCE, "gather"), 16, spilled, tight:buffer("int", 16))
    assert.equal(1, other[1])
  end)

  test("works with debug mode, and names the lines of headers and of linked sources", function()
    local folder, debugging = h.temp_dir(), h.context { sanitize = true, debug = true }
    h.write_file(folder .. "/at.h", "\nint at(global const int *p, int i) {\n  return p[i + STEP];\n}\n")
    local pair = clw.struct("sanitized_pair", { { "a", "int" }, { "b", "int" } })
    local main = h.write_file(folder .. "/main.cl", "int at(global const int *p, int i);\n"
      .. "kernel void k(global const int *x, global sanitized_pair *y, int n) {\n  y[n].b = at(x, n);\n}\n")
    local kernel = debugging:link({
      debugging:program('#include "at.h"', { compile_only = true, include = folder, defines = { STEP = 2 } }),
      debugging:program({ file = main }, { compile_only = true, types = { pair }, defines = { UNUSED = 1 } }),
    }):kernel()
    local x, y = debugging:buffer("int", 8), debugging:buffer(pair, 4)
    h.contains(faults({ kind = "read", parameter = "x", index = 8 }, kernel, 1, x, y, 6).message,
      "at.h:3:10: return p[i + STEP];")
    h.contains(faults({ kind = "write", parameter = "y", index = 5 }, kernel, 1, x, y, 5).message,
      "main.cl:3:10: y[n].b = at(x, n);")
  end)

  test("works inside clw.tile", function()
    local from, to = clw.array("int", h.sequence(96)), clw.array("int", 96)
    local function run(by) clw.tile.run(kernels.shift, { rows = 32, group = 16 }, from, clw.tile.output(to), by) end
    faults({ kind = "read", parameter = "in", index = 32 }, run, 1)
    assert.is_nil(watch(run, 0).faulty)
    assert.equal(96, to[96])
  end)

  test("takes images and samplers", function()
    h.needs(ctx.device.image_support, "images")
    local kernel = ctx:kernel [[
      kernel void look(read_only image2d_t image, sampler_t sampler, write_only image2d_t copy, global int *out) {
        int4 pixel = read_imagei(image, sampler, (int2)(5, 0));
        out[pixel.x] = 1;
        write_imagei(copy, (int2)(0, get_global_id(0)), pixel);
      }]]
    local function image()
      return ctx:image { width = 2, height = 1, dtype = "int", data = { { 0, 0, 0, 0 }, { 9, 0, 0, 0 } } }
    end
    local function try(...) sanitize.try_launch(kernel, ...) end
    faults({ kind = "write", parameter = "out", index = 9 }, try, 1, image(), ctx:sampler(), image(), ints(9))
    faults({ kind = "write", parameter = "copy" }, try, 2, image(), ctx:sampler(), image(), ints(10))
    assert.same({ partly = 1 }, (watch(try, 1, image(), ctx:sampler(), image(), ints(10))))
  end)

  test("takes SVM and pointers into it, but not stored pointers", function()
    h.needs((ctx.device.svm_capabilities or {}).coarse_grain_buffer, "coarse-grain SVM")
    local svm = ctx:svm("int", 20)
    faults({ kind = "read", index = 20 }, kernels.shift, 16, svm, ints(16), 5)
    faults({ kind = "read", index = -4 }, kernels.shift, 16, svm:pointer(4), ints(16), -4)
    assert.same({ clean = 1 }, (watch(sanitize.try_launch, kernels.shift, 16, svm:pointer(4), ints(16), -3)))
    local node = clw.struct("sanitized_node", { { "next", "sanitized_node*" } })
    local list = ctx:svm(node, 1)
    local counts, said = watch(sanitize.try_launch,
      ctx:kernel("kernel void k(global sanitized_node *n) {}", { types = { node } }), 1, list)
    assert.same({ skipped = 1 }, counts)
    h.contains(said, "stored pointers")
  end)

  test("checks a large launch on its first and last group, and fetches only what they touch", function()
    local count, fetched, argument_bytes = 1 << 23, 0, private.argument_bytes
    h.defer(function() private.argument_bytes = argument_bytes end)
    function private.argument_bytes(memory, offset, size)
      fetched = fetched + size
      return argument_bytes(memory, offset, size)
    end
    local places, range = ints(count), { count, group = 16 }
    places[count] = -5
    faults({ kind = "write", index = -5, item = { count - 1 } }, kernels.gather, range, places, ints(16))
    assert.is_true(fetched <= 1 << 20)
    faults({ kind = "race" }, kernels.mirror, range, places, 0)
    local counts, said = watch(sanitize.try_launch, kernels.mirror, range, places, 1)
    assert.same({ partly = 1 }, counts)
    h.contains(said, "first and last group", "only at the start of its large buffers")
  end)

  test("gives up on a kernel that does not end, but not before its last group has begun", function()
    local seconds = trial.seconds
    h.defer(function() trial.seconds = seconds end)
    trial.seconds = 0.2
    faults({ kind = "write", index = 9 }, kernels.spin, { 2, group = 1 }, ints(2), 9)
    local counts, said = watch(function()
      for _ = 1, 3 do sanitize.try_launch(kernels.spin, 1, ints(2), 1) end
    end)
    assert.same({ partly = 1, skipped = 2 }, counts)
    h.contains(said, "only for its first 0.2 s", "took too long")
  end)

  test("checks repeats ever more rarely, but new values and sizes at once", function()
    local from, to = ints(48), ints(48)
    local counts, said = watch(function()
      for _ = 1, 100 do kernels.shift({ 48, group = 16 }, from, to, 0) end
    end)
    assert.same({ clean = 8, skipped = 92 }, counts)
    h.contains(said, "like earlier launches")
    faults({ kind = "read" }, kernels.shift, { 48, group = 16 }, from, to, 1)
    faults({ kind = "write" }, kernels.shift, { 48, group = 16 }, from, ints(47), 0)
  end)

  test("goes on finding faults after a thousand reports", function()
    for _ = 1, 2 do
      h.contains(faults({ index = 1 }, kernels.shift, 2048, ints(1), ints(2048), 1).message, "(at least ")
    end
  end)

  test("says what it cannot simulate", function()
    local function says(reason, outcome, ...)
      local counts, said = watch(...)
      assert.same({ [outcome] = 1 }, counts)
      h.contains(said, reason)
    end
    local gate, from, to = ctx:user_event(), ints(64):fill(5), ints(64)
    says("user event", "skipped", kernels.shift, { 64, group = 16, wait = gate }, from, to, 0)
    says("user event", "skipped", kernels.shift, { 64, group = 16, queue = ctx:queue() }, to, from, 0)
    gate:complete()
    assert.equal(5, to[64])
    says("uninitialized", "partly", sanitize.try_launch, kernels.wave, 1, ctx:buffer("float", 1))
    local picky = ctx:program("kernel void k() {}")
    says("no OpenCL C source", "skipped", sanitize.try_launch, ctx:kernel { binary = picky:binary() }, 1)
    private.program_data(picky).parts[1].text = "kernel void k() { sub_group_reduce_nothing(); }"
    says("Oclgrind", "skipped", sanitize.try_launch, picky:kernel(), 1)
  end)

  test("leaves clw's own kernels alone, and would find nothing in them", function()
    local function work()
      local x = ctx:buffer("float", h.list(150, function(i) return i * 37 % 101 end))
      assert.equal(100, clw.ops.sort(x)[150])
      assert.is_true(clw.ops.sum(x * 2 + 1) > 0)
      assert.equal(101, (x + 1)[150])
      assert.equal(100, x[clw.ops.argmax(x)])
      if not h.soak then return end
      clw.ops.matmul(x:reshape { 10, 15 }, x:reshape { 15, 10 }):read()
      clw.ops.cumulative_sum(x):read()
      clw.ops.argsort(x):read()
    end
    assert.same({}, (watch(work)))
    h.defer(function() sanitize.includes_own_kernels = false end)
    sanitize.includes_own_kernels = true
    local counts = watch(work)
    assert.is_true(counts.clean >= 2)
  end)
end)

describe("clw sanitize", function()
  local SCRIPT = [=[
    local clw = require "clw"
    local ctx = clw.context()
    local kernel = ctx:kernel [[kernel void k(global int *x, int i) { x[i] = 1; }]]
    print(arg[2], (pcall(kernel, 1, ctx:buffer("int", 4), math.tointeger(...))))
    if arg[2] == "exit" then os.exit(0) end
    if arg[2] == "error" then error("on purpose") end]=]

  local function run(status, ...)
    sanitizing.needs_oclgrind()
    return command.run({ "sanitize", h.write_file(h.temp_dir() .. "/script.lua", SCRIPT), ... }, { status = status })
  end

  it("passes its words on, and says nothing but the summary", function()
    local result = run(0, "3", "--json")
    assert.equal("--json\ttrue\n", result.stdout)
    assert.equal("clw sanitize: 1 launch: 0 with a fault, 1 clean, 0 checked in part, 0 not checked\n", result.stderr)
  end)

  it("fails for a fault that the script caught, even after os.exit", function()
    h.contains(run(1, "4", "exit").stderr, "1 with a fault", "script.lua:4: kernel 'k' wrote x[4]")
  end)

  it("has a summary after an error", function() h.contains(run(1, "0", "error").stderr, "on purpose", "1 clean") end)

  for name in require("lfs").dir("examples") do
    if name:find("%.lua$") and name ~= "larger_than_memory.lua" and not name:find("debug") then
      h.soak_test("finds nothing in " .. name, function()
        sanitizing.needs_oclgrind()
        command.run({ "sanitize", h.root .. "/examples/" .. name }, { cwd = h.temp_dir(), timeout = 600 })
      end)
    end
  end
end)
