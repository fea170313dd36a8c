local clw = require "clw"
local h = require "spec.support.helper"
local kernels = require "spec.support.kernels"

local MODES = { "coarse", "fine", "atomics" }

describe("SVM", function()
  local ctx, k, has
  setup(function()
    ctx = h.shared_context()
    k = kernels.of(ctx)
    local capabilities = ctx.device.svm_capabilities or {}
    has = { coarse = capabilities.coarse_grain_buffer, fine = capabilities.fine_grain_buffer }
    has.atomics = has.fine and capabilities.atomics
  end)

  local function best_up_to(wanted)
    local best = "buffer"
    for _, mode in ipairs(MODES) do
      if has[mode] then best = mode end
      if mode == wanted then break end
    end
    return best
  end

  for _, mode in ipairs(MODES) do
    it("in mode " .. mode .. " passes data to and fro without a map, or is unsupported", function()
      if not has[mode] then
        local err = h.raises("clw-unsupported", ctx.svm, ctx, "int", 4, { mode = mode })
        h.contains(err.message, "SVM", ctx.device.name)
        h.contains(err.hint, "fallback = true")
        return
      end
      local s = ctx:svm("int", 4, { mode = mode })
      assert.equal(mode, s.mode)
      for round = 1, 3 do
        s[round] = s[round] + 10
        k.add({ 1, queue = ctx:queue() }, s, 4, 1)
      end
      assert.same({ 13, 13, 13, 3 }, s:totable())
    end)

    it("steps down from " .. mode .. " with fallback, and the script still runs", function()
      local s = ctx:svm("int", { 1, 2 }, { mode = mode, fallback = true, align = 256, label = "portable" })
      s[1] = 5
      k.add(1, s, 2, 1)
      assert.same({ best_up_to(mode), "portable", { 6, 3 } }, { s.mode, s.label, s:totable() })
      assert.equal(s.mode, s:slice(2).mode)
    end)
  end

  it("is coarse by default, and the best there is on request", function()
    assert.equal(best_up_to("coarse"), ctx:svm("int", 1, { fallback = true }).mode)
    assert.equal(best_up_to("atomics"), ctx:svm("int", 1, { mode = "best", fallback = true }).mode)
  end)

  it("that fell back to a buffer says why it cannot store pointers", function()
    h.needs(not has.coarse, "a device without SVM")
    local nodes = ctx:svm(require("spec.support.linked_list").node, 2, { fallback = true })
    h.contains(h.raises("clw-unsupported", function() nodes[1] = { next = nodes:pointer(2) } end), "pointer", "buffer")
  end)

  describe("on a device that has it", function()
    local function svm(...)
      h.needs(has.coarse, "SVM")
      return ctx:svm(...)
    end

    it("takes any power of two as its alignment", function()
      for _, align in ipairs { 1, 4, 128, 256, 4096, 1 << 20 } do
        local s <close> = svm("int", { 1, 2, 3 }, { align = align })
        assert.equal(0, s.address % math.max(align, 4))
        k.add(1, s, 3, 1)
        assert.same({ 2, 3, 4 }, s:totable())
      end
      for _, align in ipairs { 0, 3, 96, -8, 0.5, math.mininteger } do
        h.raises("clw-invalid-argument", svm, "int", 1, { align = align })
      end
      h.raises("clw-gpu-limit-exceeded", svm, "int", 1, { align = 1 << 62 })
    end)

    it("aligns and rounds to pages, and keeps its own length", function()
      local page = tonumber(h.exits(h.run { "getconf", "PAGESIZE" }).stdout)
      h.needs(has.coarse, "SVM")
      local own = h.context()
      local s = own:svm("int", 3, { pages = true })
      assert.same({ 0, 3 }, { s.address % page, #s })
      assert.is_true(own:memory().used >= page)
    end)

    it("reaches a kernel at any offset, by view or by pointer", function()
      local s = svm("int", 4)
      k.add(1, s:slice(2), 1, 5)
      k.add(1, s:pointer(3), 2, 7)
      assert.same({ 0, 5, 7, 7 }, s:totable())
      h.raises("clw-invalid-kernel-arg", k.add, 1, svm("float", 1):pointer(1), 1, 1)
    end)

    it("is refused where it is misaligned for the parameter, with both alignments", function()
      local s = svm("float", 12)
      local swap = ctx:kernel "kernel void swap(global float4 *quad) { *quad = quad->wzyx; }"
      h.contains(h.raises("clw-misaligned", swap, 1, s:slice(3, 10)).message, "quad", "16", "8")
      h.contains(h.raises("clw-misaligned", swap, 1, s:pointer(2)).message, "16", "4")
      s[5] = 1
      swap(1, s:pointer(5))
      assert.equal(1, s[8])
    end)

    it("counts in the ledger, and is reclaimed under a budget", function()
      h.needs(has.coarse, "SVM")
      local small = h.context { budget = "4MiB" }
      for _ = 1, 20 do small:svm("uchar", 1 << 20)[1] = 1 end
      local kept = small:svm("uchar", 3 << 20, { label = "tree" })
      local largest = small:memory().allocations[1]
      assert.same({ "svm", "tree", kept.size }, { largest.kind, largest.label, largest.size })
      h.contains(h.raises("clw-gpu-oom", small.svm, small, "uchar", 2 << 20), "tree")
      h.raises("clw-gpu-limit-exceeded", small.svm, small, "uchar", small.device.max_mem_alloc_size + 1)
    end)

    it("shows zeros where earlier SVM lay", function()
      for _ = 1, 3 do
        local s <close> = svm("int", 1000)
        assert.same(h.list(1000, 0), s:totable())
        s:fill(-1)
        ctx:finish()
      end
    end)

    it("lets the host use one part while a kernel waits to write another", function()
      local s, gate = svm("int", 2, { mode = "best" }), ctx:user_event()
      h.needs(s.mode ~= "coarse", "fine-grain SVM")
      k.add({ 1, wait = { gate }, queue = ctx:queue() }, s:slice(1, 1), 1, 3)
      s[2] = 4
      gate:complete()
      assert.same({ 3, 4 }, s:totable())
    end)

    it("has commands that finish waits for and reports, whichever side it was last used on", function()
      for name, command in pairs {
        fill = function(s, options) s:fill(2, options) end,
        copy = function(s, options) s:write_async(clw.array("int", 4), options) end,
        rectangle = function(s, options)
          options.extent = { 2, 1 }
          s:reshape(2, 2):write_async(clw.array("int", 2), options)
        end,
      } do
        local s, gate, queue = svm("int", 4), ctx:user_event(), ctx:queue()
        s[1] = 1
        command(s, { queue = queue, wait = { gate } })
        local _, waited = clw.try(queue.finish, queue, 0.01)
        gate:fail()
        local _, reported = clw.try(ctx.finish, ctx)
        assert.same({ "clw-timeout", "clw-event-failed" }, { waited and waited.code, reported and reported.code }, name)
        assert.equal(1, s[1])
      end
    end)

    it("is unmapped for a kernel that was held behind a user event", function()
      local s, out, gate = svm("int", 1), ctx:buffer("int", 1), ctx:user_event()
      s[1] = 1
      k.copy({ 1, wait = { gate }, queue = ctx:queue() }, s, out, 1, 0)
      gate:complete()
      s[1] = 2
      assert.same({ 1, 2 }, { out[1], s[1] })
    end)
  end)

  describe("with atomics", function()
    local function atomic(dtype, init)
      h.needs(has.atomics, "SVM atomics")
      return ctx:svm(dtype, init, { mode = "atomics" })
    end

    it("loads, stores and adds, returning the old value", function()
      for _, dtype in ipairs { "int", "uint", "long", "ulong" } do
        local s = atomic(dtype, 3):slice(2)
        s:atomic_store(2, 40)
        assert.same({ 40, 42, 41 }, { s:atomic_add(2, 2), s:atomic_add(2, -1), s:atomic_load(2) })
        assert.same({ 0, 0, 41 }, s.base:totable())
      end
    end)

    it("checks index, value and type", function()
      local s = atomic("int", 1)
      h.raises("clw-out-of-range", s.atomic_load, s, 2)
      h.raises("clw-out-of-range", s.atomic_add, s, 0, 1)
      h.raises("clw-invalid-argument", s.atomic_store, s, 1, 1 << 31)
      h.raises("clw-invalid-argument", s.atomic_add, s, 1, 0.5)
      h.raises("clw-invalid-argument", s.atomic_load, atomic("int2", 1), 1)
    end)

    it("never waits", function()
      local s, gate = atomic("int", 1), ctx:user_event()
      k.add({ 1, wait = { gate } }, s, 1, 10)
      s:atomic_add(1, 5)
      local early = s:atomic_load(1)
      gate:complete()
      assert.same({ 5, 15 }, { early, s[1] })
    end)

    it("shares a counter with a running kernel, beside which a disjoint command runs", function()
      local shared = atomic("int", 3) -- a counter, a flag that stops the kernel, and an unrelated element
      local count = ctx:kernel [[
        kernel void count(volatile global int *shared, global int *added) {
          do { atomic_inc(&shared[0]); ++*added; } while (!atomic_or(&shared[1], 0));
        }]]
      local added, deadline = ctx:buffer("int", 1), clw.now() + 60
      count({ 1, queue = ctx:queue() }, shared:slice(1, 2), added)
      h.defer(function() shared:atomic_store(2, 1) end)
      repeat until shared:atomic_load(1) > 0 or clw.now() > deadline
      for _ = 1, 20000 do shared:atomic_add(1, 1) end
      -- Intel's runtime counts the caller's thread among its units, and starts a worker for each of the others.
      local workers = ctx.device.max_compute_units - (h.driver == "intel" and 1 or 0)
      if workers > 1 then k.add:launch(1, shared:slice(3), 1, 1):wait(60) end
      shared:atomic_store(2, 1)
      assert.equal(added[1] + 20000, shared[1])
    end)

    it("needs its mode", function()
      for _, other in ipairs { ctx:svm("int", 1, { fallback = true }), ctx:buffer("int", 1), clw.array("int", 1) } do
        h.contains(h.raises("clw-unsupported", function() other:atomic_add(1, 1) end), "atomics")
      end
    end)
  end)
end)
