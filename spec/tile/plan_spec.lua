local clw = require "clw"
local h = require "spec.support.helper"
local tile = require "clw.tile"
local tiling = require "spec.support.tiling"

local counting = tiling.counting
local KiB, MiB = 1 << 10, 1 << 20

describe("tile.plan", function()
  local function untouched(...) return clw.array("int", { shape = { ... } }, { uninitialized = true }) end

  it("predicts the run, which stays within 70% of the budget", function()
    local ctx = h.context { budget = "16KiB" }
    local x, y = counting(8192), counting(8192)
    local planned = tile.plan(ctx, {}, 2, x, y)
    assert.equal(0, ctx:memory().peak)
    local report = tile.run(tiling.kernels(ctx).axpy, {}, 2, x, y)
    assert.same({ tiles = report.tiles, rows = report.rows, peak = report.peak }, planned)
    assert.equal(planned.peak, ctx:memory().peak)
    assert.is_true(planned.peak <= clw.limits.of(ctx).safe_memory and planned.peak > 8 * KiB)
    assert.same(tiling.sequence(8192, 3, 3), y:totable())
    h.contains(planned, "tiles", "KiB")
  end)

  it("needs the same memory for ten times the data #heavy", function()
    local ctx = h.context()
    local small, large = tile.plan(ctx, {}, untouched(100 * MiB)), tile.plan(ctx, {}, untouched(1000 * MiB))
    assert.same({ small.rows, small.peak }, { large.rows, large.peak })
    assert.is_true(large.peak <= 128 * MiB)
  end)

  it("leaves small data whole", function()
    assert.same({ tiles = 1, rows = 1000, peak = 4000 }, tile.plan(h.context(), {}, counting(1000)))
    assert.same({ tiles = 0, rows = 0, peak = 0 }, tile.plan(h.context(), nil, counting(0)))
  end)

  it("respects the option memory, the largest allocation, and what is in use", function()
    local ctx, x = h.context { budget = "1MiB", limits = { max_mem_alloc_size = "100KiB" } }, untouched(MiB)
    assert.is_true(tile.plan(ctx, {}, x).rows * 4 <= 80 * KiB)
    assert.is_true(tile.plan(ctx, { memory = "10KiB" }, x).peak <= 10 * KiB)
    local held = {}
    for i = 1, 10 do held[i] = ctx:buffer("uchar", 100 * KiB) end
    assert.is_true(tile.plan(ctx, {}, x).peak <= 24 * KiB)
    for i = 1, #held do held[i] = nil end
    ctx:buffer("uchar", 24 * KiB)
    assert.is_true(tile.plan(ctx, {}, x).peak > 100 * KiB)
  end)

  it("counts the halo, and overlaps less rather than refuse", function()
    local ctx = h.context { budget = 4000 }
    assert.same({ tiles = 10, rows = 10, peak = 3 * 14 * 4 }, tile.plan(ctx, { rows = 10, halo = 2 }, untouched(100)))
    assert.same({ tiles = 5, rows = 1, peak = 4000 }, tile.plan(ctx, {}, untouched(5, 1000)))
    assert.same({ tiles = 1, rows = 100, peak = 400 }, tile.plan(ctx, { halo = math.maxinteger }, untouched(100)))
    assert.equal(100, tile.plan(ctx, { rows = math.maxinteger }, untouched(100)).rows)
  end)

  it("keeps tiles for a constant parameter within constant memory", function()
    local ctx = h.context { limits = { max_constant_buffer_size = "1KiB" } }
    local copy = ctx:kernel [[
      kernel void copy(constant int *x, global int *y) { y[get_global_id(0)] = x[get_global_id(0)]; }]]
    local x, y = counting(1024), clw.array("int", 1024)
    assert.equal(256, tile.plan(copy, {}, x, y).rows)
    tile.run(copy, {}, x, y)
    assert.same(x:totable(), y:totable())
  end)
end)

describe("what cannot be tiled is refused before any work:", function()
  local ctx, kernels, x

  setup(function()
    ctx = h.shared_context { budget = "64KiB", limits = { max_mem_alloc_size = "48KiB" } }
    kernels = tiling.kernels(ctx)
  end)
  before_each(function() x = counting(300) end)
  after_each(function()
    tiling.check_incremented(x, 0)
    assert.equal(0, ctx:memory().used)
  end)

  local function refused(code, part, ...)
    local err = h.raises(code, tile.run, ...)
    h.contains(err, part)
    assert.is_nil(err.rows_done)
    return err
  end

  it("unequal row counts", function()
    refused("clw-invalid-argument", "300 rows, but argument 2 (x) has 299", kernels.axpy, {}, 2, counting(299), x)
  end)

  it("unequal widths without a range", function()
    refused("clw-invalid-argument", "option range", kernels.axpy, {}, 2, counting(600):reshape(300, 2), x)
  end)

  it("no array, or one without rows", function()
    refused("clw-invalid-argument", "no host array", kernels.increment, {}, 1)
    refused("clw-invalid-argument", "no dimensions", kernels.increment, {}, clw.array("int", { shape = {} }))
  end)

  it("a row above the budget or the largest allocation", function()
    local function matrix(columns) return clw.array("int", { shape = { 2, columns } }) end
    local err = refused("clw-gpu-oom", "shorter rows", kernels.axpy, {}, 2, matrix(10 * KiB), matrix(10 * KiB))
    assert.same({ 80 * KiB, 64 * KiB }, { err.requested, err.available })
    err = refused("clw-gpu-limit-exceeded", "shorter rows", kernels.increment, {}, matrix(13 * KiB))
    assert.same({ "max_mem_alloc_size", 52 * KiB, 48 * KiB }, { err.limit, err.requested, err.available })
  end)

  it("tiles above the option memory, with a size that would work", function()
    refused("clw-gpu-oom", "rows = 23 or fewer", kernels.increment, { rows = 100, halo = 1, memory = 100 }, x)
    refused("clw-gpu-oom", "raise the option memory", kernels.increment, { memory = 3 }, x)
  end)

  it("a read-only output", function()
    local path = h.temp_dir() .. "/x.npy"
    clw.save(path, x)
    local file <close> = clw.open(path)
    refused("clw-invalid-kernel-arg", '"r+"', kernels.increment, {}, file)
    refused("clw-invalid-kernel-arg", "read-only", kernels.increment, {}, tile.output(file))
    h.raises("clw-invalid-argument", tile.each, ctx, {}, tile.inout(file))
    assert.equal(1, tile.run(kernels.increment, {}, tile.input(file)).tiles)
  end)

  it("an output for a const parameter, and outputs that overlap", function()
    refused("clw-invalid-kernel-arg", "cannot write", kernels.axpy, {}, 2, tile.output(counting(300)), x)
    refused("clw-invalid-argument", "both are written", kernels.tally, {}, x:slice(2), x:slice(1, -2))
  end)

  it("arguments that the kernel would refuse, even for no rows", function()
    refused("clw-invalid-kernel-arg", "axpy", kernels.axpy, {}, 2, x)
    refused("clw-invalid-kernel-arg", "axpy", kernels.axpy, {}, nil, counting(300), tile.output(x))
    refused("clw-invalid-kernel-arg", "float", kernels.increment, {}, clw.array("float", 0))
  end)

  it("a group or an offset that only the last tile would fail on", function()
    refused("clw-invalid-work-group-size", "round_up", kernels.increment, { rows = 64, group = 8 }, x)
    local narrow = ctx:kernel "kernel void narrow(global int *x, uchar offset) { x[get_global_id(0)] = offset; }"
    refused("clw-invalid-kernel-arg", "offset", narrow, { rows = 64 }, x, tile.offset)
  end)

  it("bad options", function()
    for name, values in pairs {
      rows = { 0, -1, 1.5, "8", 0 / 0, false }, halo = { -1, 0.5, true }, multiple = { 0 }, range = { 300, {} },
      round_up = { 1 }, progress = { "yes" }, timeout = { 0, "1", 0 / 0 },
    } do
      for _, value in ipairs(values) do
        refused("clw-invalid-argument", name, kernels.increment, { [name] = value }, x)
      end
    end
    refused("clw-invalid-argument", "lots", kernels.increment, { memory = "lots" }, x)
    refused("clw-invalid-argument", "halo", kernels.increment, { hallo = 1 }, x)
    refused("clw-invalid-argument", "put {}", kernels.increment, x)
    refused("clw-invalid-argument", "put {}", kernels.increment, tile.output(x))
    h.raises("clw-invalid-argument", tile.each, ctx, { group = 8 }, x)
  end)

  it("the wrong kind of object, or a released one", function()
    local buffer <close>, gone = ctx:buffer("int", 0), counting(300)
    local wrapped = tile.output(gone)
    gone:release()
    for _, target in ipairs { ctx, {}, { ctx }, "increment" } do
      h.raises("clw-invalid-argument", tile.run, target, {}, x)
    end
    h.raises("clw-invalid-argument", tile.each, kernels.increment, {}, x)
    h.raises("clw-invalid-argument", tile.output, buffer)
    h.raises("clw-invalid-argument", tile.input, { 1, 2 })
    h.raises("clw-released", tile.run, kernels.increment, {}, gone)
    h.raises("clw-released", tile.run, kernels.increment, {}, wrapped)
  end)
end)
