local clw = require "clw"
local h = require "spec.support.helper"
local script = require "spec.support.script"

local KiB, GiB = 1 << 10, 1 << 30

local SOURCE = [[
kernel void scratch(global int *out, local int *first, local int *second) {
  first[0] = 1; second[0] = 2;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[0] = first[0] + second[0];
}

kernel void tiled(global int *out, local int *extra) {
  local int tile[TILE_INTS];
  tile[*out] = 1; extra[0] = 2;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[0] = tile[0] + extra[0];
}

kernel void lookup(global int *out, constant int *table) { out[0] = table[0]; }
kernel void group_size(global int *out) { if (get_global_id(0) == 0) out[0] = get_local_size(0); }
]]

local function exceeds(limit, requested, available, fn, ...)
  local err = h.raises("clw-gpu-limit-exceeded", fn, ...)
  assert.same({ limit, available, "string" }, { err.limit, err.available, type(err.device) })
  -- Drivers add a few bytes of their own to local memory.
  local slack = limit == "local_mem_size" and 256 or 0
  assert.is_true(err.requested >= requested and err.requested <= requested + slack, tostring(err.requested))
  return err
end

local function ints(bytes) return clw.local_mem("int", bytes // 4) end

describe("the device's own limits", function()
  local ctx, device, k, out
  setup(function()
    ctx = h.shared_context()
    device, out = ctx.device, ctx:buffer("int", 1)
    k = ctx:program(SOURCE, { defines = { TILE_INTS = 4 * KiB } }):kernels()
  end)

  it("bound one allocation", function()
    local largest = device.max_mem_alloc_size
    local err = exceeds("max_mem_alloc_size", largest + 1, largest, ctx.buffer, ctx, "uchar", largest + 1)
    assert.is_true(err:is("clw-gpu-oom") and err:is("clw-invalid-buffer-size"))
    h.contains(err.hint, "clw.tile")
    exceeds("max_mem_alloc_size", 1 << 62, largest, ctx.buffer, ctx, "uchar", 1 << 62)
  end)

  it("bound the sum of local arguments, and of static local memory with them", function()
    local limit = device.local_mem_size
    exceeds("local_mem_size", limit + KiB, limit, k.scratch, 1, out, ints(limit // 2), ints(limit // 2 + KiB))
    exceeds("local_mem_size", limit + 8 * KiB, limit, k.tiled, 1, out, ints(limit - 8 * KiB))
    h.raises("clw-gpu-limit-exceeded", k.scratch, 1, out, ints(1 << 62), ints(1 << 62))
    k.scratch(1, out, ints(limit // 2), ints(limit // 2 - KiB))
    assert.equal(3, out[1])
  end)

  it("bound a constant argument by the size of the view", function()
    local limit = device.max_constant_buffer_size
    h.needs(limit < 64 << 20, "a small constant limit")
    local table_ = ctx:buffer("int", limit // 4 + 1)
    table_[1] = 8
    h.contains(exceeds("max_constant_buffer_size", limit + 4, limit, k.lookup, 1, out, table_), "table", "global")
    k.lookup(1, out, table_:slice(1, 16))
    assert.equal(8, out[1])
  end)

  it("bound the group, whose product is checked first", function()
    local limit = device.max_work_group_size
    local err = exceeds("max_work_group_size", 2 * limit, limit, k.group_size, { 2 * limit, group = 2 * limit }, out)
    assert.is_true(err:is("clw-invalid-work-group-size"))
    h.contains(err.hint, tostring(limit))
    exceeds("max_work_group_size", 2 * limit, limit, k.group_size, { limit, 2, group = { limit, 2 } }, out)
    h.raises("clw-gpu-limit-exceeded", k.group_size, { 1, 1, group = { 1 << 32, 1 << 32 } }, out)
  end)
end)

describe("lowered limits", function()
  local CARD = {
    global_mem_size = 10 * GiB, max_mem_alloc_size = 8 * GiB, local_mem_size = 48 * KiB,
    max_constant_buffer_size = 64 * KiB, max_work_group_size = 1024,
  }

  describe("of a 10 GiB card", function()
    local ctx, k, out
    setup(function()
      ctx = h.shared_context { limits = CARD }
      out = ctx:buffer("int", 1)
      k = ctx:program(SOURCE, { defines = { TILE_INTS = h.driver == "pocl" and 16 * KiB or KiB } }):kernels()
    end)

    it("are what ctx.device reports, where the device has more", function()
      for name, value in pairs(CARD) do
        assert.equal(math.min(value, clw.device()[name]), ctx.device[name], name)
        assert.equal(ctx.device[name], ctx.device:info()[name], name)
      end
      assert.equal(ctx.device.global_mem_size, ctx.budget)
      assert.equal(clw.device().local_mem_size, h.context().device.local_mem_size)
    end)

    it("refuse a 12 GiB buffer", function()
      local largest = ctx.device.max_mem_alloc_size
      local err = exceeds("max_mem_alloc_size", 12 * GiB, largest, ctx.buffer, ctx, "float", 3 * GiB)
      h.contains(err.message, "12 GiB")
    end)

    it("refuse a second buffer of 6 GiB", function()
      h.needs(h.driver == "pocl" and ctx.device.max_mem_alloc_size >= 6 * GiB, "lazy allocations of 6 GiB")
      local own = h.context { limits = CARD }
      local _first <close> = own:buffer("uchar", 6 * GiB, { label = "weights" })
      local err = h.raises("clw-gpu-oom", own.buffer, own, "uchar", 6 * GiB)
      assert.same({ 6 * GiB, own.budget - 6 * GiB }, { err.requested, err.available })
      h.contains(err, "6 GiB", "weights")
    end)

    it("refuse 64 KiB of local memory as an argument", function()
      local limit = ctx.device.local_mem_size
      local err = exceeds("local_mem_size", 64 * KiB, limit, k.scratch, 1, out, ints(63 * KiB), ints(KiB))
      h.contains(err.message, "scratch")
    end)

    it("refuse 64 KiB of static local memory", function()
      h.needs(h.driver == "pocl", "a compiler that accepts 64 KiB of local memory")
      h.contains(exceeds("local_mem_size", 64 * KiB, 48 * KiB, k.tiled, 1, out, ints(4)), "64", "48 KiB")
    end)

    it("refuse a 128 KiB constant argument", function()
      exceeds("max_constant_buffer_size", 128 * KiB, 64 * KiB, k.lookup, 1, out, ctx:buffer("int", 32 * KiB))
    end)

    it("refuse a group of 2048", function()
      exceeds("max_work_group_size", 2048, 1024, k.group_size, { 4096, group = 2048 }, out)
    end)
  end)

  it("bound the default group, and each dimension of a given one", function()
    local ctx = h.context { limits = { max_work_group_size = 16, max_work_item_sizes = { 16, 4, 2 } } }
    local group_size = ctx:kernel(SOURCE, "group_size", { defines = { TILE_INTS = 4 * KiB } })
    local out = ctx:buffer("int", 1)
    group_size(4096, out)
    assert.is_true(out[1] <= 16)
    assert.is_true(exceeds("max_work_item_sizes", 8, 4, group_size, { 1, 8, group = { 1, 8 } }, out)
      :is("clw-invalid-work-group-size"))
  end)

  it("ignore a value above the device's own", function()
    local ctx = h.context { limits = { local_mem_size = "1TiB", max_work_group_size = 1 << 30 } }
    assert.equal(clw.device().local_mem_size, ctx.device.local_mem_size)
    assert.equal(clw.device().max_work_group_size, ctx.device.max_work_group_size)
  end)

  it("refuse what is no limit or no size", function()
    for _, limits in ipairs {
      { name = 1 }, { local_mem_size = -1 }, { local_mem_size = "big" }, { max_work_group_size = 0 }, { 1 },
    } do
      h.raises("clw-invalid-argument", clw.context, { limits = limits })
    end
  end)

  it("may be a string, as CLW_LIMITS is", function()
    for _, text in ipairs {
      "local_mem_size=16K,max_work_item_sizes=32x16x2",
      "\tmax_work_item_sizes = 32 X 16 X 2\r\n  local_mem_size = 16 KiB\r\n",
    } do
      local device = h.context { limits = text }.device
      assert.same({ 16 << 10, { 32, 16, 2 } }, { device.local_mem_size, device.max_work_item_sizes })
    end
    assert.equal(h.context().device.local_mem_size, h.context { limits = "" }.device.local_mem_size)
    for _, text in ipairs { "local_mem_size", "local_mem_sise=1K", "local_mem_size=", "local_mem_size=1\0" } do
      h.raises("clw-invalid-argument", clw.context, { limits = text })
    end
  end)

  it("come from CLW_LIMITS, unless an option gives them", function()
    script.passes([[
      local device = clw.context().device
      assert(device.local_mem_size == 16 << 10 and device.max_work_group_size == 64)
      assert(clw.context({ limits = { local_mem_size = "24KiB" } }).device.local_mem_size == 24 << 10)
    ]], { env = { CLW_LIMITS = "local_mem_size=16KiB, max_work_group_size=64" } })
    for text, clue in pairs {
      ["local_mem_sise=1KiB"] = "local_mem_size", local_mem_size = "=", ["local_mem_size=x"] = "x",
    } do
      script.passes([[contains(raises("clw-invalid-argument", clw.context), "CLW_LIMITS", ...)]],
        { env = { CLW_LIMITS = text }, args = { clue } })
    end
  end)
end)
