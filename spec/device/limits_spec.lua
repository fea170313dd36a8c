local clw = require "clw"
local h = require "spec.support.helper"
local limits = require "clw.limits"

local KiB, MiB = 1 << 10, 1 << 20

describe("clw.limits", function()
  local ctx, program

  setup(function()
    ctx = h.shared_context {
      budget = "10MiB",
      limits = { max_mem_alloc_size = "4MiB", local_mem_size = "16KiB", max_work_group_size = 64 },
    }
    program = ctx:program [[
      kernel void mark(global int *x) { x[get_global_id(0)] = 1; }
      kernel void scratch(global int *x, local int *extra) {
        local int fixed[2048];
        fixed[get_local_id(0)] = extra[get_local_id(0)] = x[0];
        barrier(CLK_LOCAL_MEM_FENCE);
        x[get_global_id(0)] = fixed[x[1] & 7] + extra[x[2] & 7];
      }
      kernel __attribute__((reqd_work_group_size(8, 4, 1))) void fixed(global int *x) { x[0] = 1; }]]
  end)

  it("is the module that clw loads on first use", function() assert.equal(limits, clw.limits) end)

  describe("of", function()
    it("gives a device's own limits, and the safe shares of them", function()
      local device = clw.device()
      local found = limits.of(device)
      for _, name in ipairs { "global_mem_size", "max_mem_alloc_size", "local_mem_size", "max_work_group_size" } do
        assert.equal(device[name], found[name])
      end
      assert.same(device.max_work_item_sizes, found.max_work_item_sizes)
      assert.equal(device.global_mem_size * 7 // 10, found.safe_memory)
      assert.equal(math.min(device.max_mem_alloc_size * 8 // 10, found.safe_memory), found.safe_alloc)
      assert.is_nil(found.budget)
    end)

    it("follows a context's budget and lowered limits", function()
      local found = limits.of(ctx)
      assert.same({ 10 * MiB, 7 * MiB, 3355443 }, { found.budget, found.safe_memory, found.safe_alloc })
      assert.same({ 16 * KiB, 64 }, { found.local_mem_size, found.max_work_group_size })
      assert.equal(700, limits.of(h.context { budget = 1000 }).safe_alloc)
      h.contains(found, ctx.device.name, "safe_memory", "7 MiB", "16 KiB")
    end)

    it("gives a kernel's", function()
      local kernel = program:kernel("scratch")
      local found = limits.of(kernel)
      assert.is_true(found.local_mem_size >= 8 * KiB)
      assert.equal(kernel.work_group_size, found.work_group_size)
      assert.equal(kernel.preferred_work_group_size_multiple, found.preferred_work_group_size_multiple)
      assert.equal(kernel.private_mem_size, found.private_mem_size)
      h.contains(found, "scratch", "work_group_size")
    end)

    it("refuses anything else", function()
      h.raises("clw-invalid-argument", limits.of)
      h.raises("clw-invalid-argument", limits.of, program)
      local released = h.context()
      released:release()
      h.raises("clw-released", limits.of, released)
    end)
  end)

  describe("fits", function()
    it("adds the sizes to what is in use, and allocates nothing", function()
      local _ <close> = ctx:buffer("uchar", 3 * MiB)
      local peak = ctx:memory().peak
      assert.is_true(limits.fits(ctx, "4MiB", 3 * MiB))
      local fits, err = limits.fits(ctx, "4MiB", 3 * MiB + 1)
      assert.is_nil(fits)
      assert.same({ "clw-gpu-oom", 7 * MiB + 1, 7 * MiB }, { err.code, err.requested, err.available })
      assert.equal(peak, ctx:memory().peak)
    end)

    it("gives the error that the allocation raises above the largest size", function()
      local _, predicted = limits.fits(ctx, 1, 4 * MiB + 1)
      local raised = h.raises("clw-gpu-limit-exceeded", ctx.buffer, ctx, "uchar", 4 * MiB + 1)
      for _, key in ipairs { "code", "limit", "requested", "available" } do
        assert.equal(raised[key], predicted[key])
      end
      assert.is_true(predicted:is("clw-gpu-oom") and predicted:is("clw-invalid-buffer-size"))
    end)

    it("does not count garbage", function()
      for _ = 1, 2 do ctx:buffer("uchar", 4 * MiB) end
      assert.is_true(limits.fits(ctx, "4MiB", "4MiB"))
    end)

    it("raises for what is not a context or a size", function()
      h.raises("clw-invalid-argument", limits.fits, ctx.device, 1)
      h.raises("clw-invalid-argument", limits.fits, ctx)
      h.raises("clw-invalid-argument", limits.fits, ctx, 1, "lots")
    end)
  end)

  describe("check", function()
    it("approves a launch without running it", function()
      local x <close> = ctx:buffer("int", 4)
      assert.is_true(limits.check(program:kernel("mark"), 4, x))
      assert.same({ 0, 0, 0, 0 }, x:totable())
    end)

    it("returns the error that the launch raises", function()
      local x <close> = ctx:buffer("int", 128)
      local mark, scratch = program:kernel("mark"), program:kernel("scratch")
      for code, launch in pairs {
        ["clw-invalid-kernel-arg"] = { mark, 4, 1.5 },
        ["clw-invalid-work-group-size"] = { mark, { 100, group = 64 }, x },
        ["clw-gpu-limit-exceeded"] = { scratch, 64, x, clw.local_mem("int", 4096) },
      } do
        local ok, err = limits.check(table.unpack(launch))
        assert.is_nil(ok)
        assert.equal(h.raises(code, table.unpack(launch)).message, err.message)
      end
    end)
  end)

  describe("groups", function()
    local function sorted_sides(groups)
      local sides = {}
      for i, group in ipairs(groups) do sides[i] = group[1] end
      table.sort(sides)
      return sides
    end

    it("lists exactly the groups that a launch accepts", function()
      local mark, x <close> = program:kernel("mark"), ctx:buffer("int", 1)
      local listed, count = {}, 0
      for _, group in ipairs(limits.groups(mark, { 48, 20 })) do listed[table.concat(group, "x")] = true end
      for width = 1, 48 do
        for height = 1, 20 do
          local legal = limits.check(mark, { 48, 20, group = { width, height } }, x)
          assert.equal(legal, listed[width .. "x" .. height])
          count = count + (legal and 1 or 0)
        end
      end
      assert.equal(count, #limits.groups(mark, { 48, 20 }))
    end)

    it("puts a large group first", function()
      local mark = program:kernel("mark")
      assert.same({ 64 }, limits.groups(mark, 1 << 20)[1])
      assert.same({ { 1 } }, limits.groups(mark, 1009))
      local best = limits.groups(mark, { 256, 256, 4 })[1]
      assert.same({ 3, 64 }, { #best, best[1] * best[2] * best[3] })
    end)

    it("offers powers of two for a padded or an empty range", function()
      local mark = program:kernel("mark")
      assert.same({ 1, 2, 4, 8, 16, 32, 64 }, sorted_sides(limits.groups(mark, { 1009, round_up = true })))
      assert.same({ 1, 2, 4, 5, 8 }, sorted_sides(limits.groups(mark, { 5, round_up = true })))
      assert.same({ 64 }, limits.groups(mark, 0)[1])
    end)

    it("leaves room for the kernel's own local memory and for each item's", function()
      local scratch = program:kernel("scratch")
      assert.same({ 1, 2, 4, 8, 16 }, sorted_sides(limits.groups(scratch, 1024, { local_bytes_per_item = 300 })))
      assert.same({}, limits.groups(scratch, 1024, { local_bytes_per_item = "9KiB" }))
    end)

    it("gives only the size that a kernel requires", function()
      local fixed = program:kernel("fixed")
      assert.same({ { 8, 4 } }, limits.groups(fixed, { 16, 16 }))
      assert.same({ { 8, 4 } }, limits.groups(fixed, { 9, 9, round_up = true }))
      assert.same({}, limits.groups(fixed, { 9, 9 }))
      assert.same({}, limits.groups(fixed, 16))
    end)

    it("refuses bad ranges and options", function()
      local mark = program:kernel("mark")
      for _, range in ipairs { -1, 1.5, "8", {}, { 1, 2, 3, 4 }, { 8, "8" } } do
        h.raises("clw-invalid-argument", limits.groups, mark, range)
      end
      h.raises("clw-invalid-argument", limits.groups, ctx, 8)
      h.contains(h.raises("clw-invalid-argument", limits.groups, mark, 8, { local_bytes_per_itme = 4 }),
        "local_bytes_per_item")
    end)
  end)
end)
