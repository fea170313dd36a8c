-- What clw does where OpenCL promises nothing, or a driver is at fault. The quirks are forced, so any driver will do.
local clw = require "clw"
local h = require "spec.support.helper"
local layer = require "spec.support.layer"
local private = require("clw.core").private

local SOURCE = [[
kernel void set(global int *x, int value) { x[get_global_id(0)] = value; }
kernel void add(global int *to, global const int *from) { to[get_global_id(0)] += from[get_global_id(0)]; }
kernel void both(global int *a, global int *b) { a[get_global_id(0)] += 1; b[get_global_id(0)] += 10; }
kernel void first(global int *a, global int *unused) { a[get_global_id(0)] += 1; }
kernel void lookup(global int *out, constant int *table) { out[0] = table[1]; }
]]

-- Views of this many ints start where any device can start a sub-buffer.
local HALF = 1024

local function context_with(quirks, options)
  local ctx = h.context(options)
  private.force_quirks(ctx.device, quirks)
  return ctx
end

local function ends(memory) return { memory[1], memory[HALF], memory[HALF + 1], memory[2 * HALF] } end

local function run_behind_layer(quirks, script)
  local head = "local ctx = clw.context { debug = false }; local k = ctx:program(%q):kernels(); "
  layer.run(head:format(SOURCE):gsub("\\\n", "\\n") .. script, { env = { CLW_FORCE_QUIRKS = quirks } })
end

for _, quirks in ipairs { "-concurrent_sub_buffers", "-concurrent_sub_buffers,broken_sub_buffers" } do
  for _, debug in ipairs { false, true } do
    it(("views reach kernels with %s%s"):format(quirks, debug and ", in debug mode" or ""), function()
      local ctx = context_with(quirks, { debug = debug })
      local k, x = ctx:program(SOURCE):kernels(), ctx:buffer("int", 2 * HALF)
      local low, high = x:slice(1, HALF), x:slice(HALF + 1)
      k.set(HALF, high, 7)
      assert.same({ 0, 0, 7, 7 }, ends(x))
      k.both(HALF, low, high)
      assert.same({ 1, 1, 17, 17 }, ends(x))
      k.add(HALF, x, high)
      assert.same({ 18, 18, 17, 17 }, ends(x))
      k.add(HALF, high, x)
      assert.same({ 18, 18, 35, 35 }, ends(x))
      k.first(HALF, high, x:slice(HALF + 1))
      k.first(HALF, high, high)
      assert.same({ 18, 18, 37, 37 }, ends(x))
      local out = ctx:buffer("int", 1)
      k.lookup(1, out, x:slice(HALF + 1, HALF + 2))
      assert.equal(37, out[1])
      k.lookup(1, out, x:slice(1, 2))
      assert.equal(18, out[1])
      h.raises("clw-misaligned", k.set, 1, x:slice(2), 0)
    end)
  end
end

describe("concurrent_sub_buffers", function()
  for _, safe in ipairs { true, false } do
    it(safe and "lets launches on two halves run side by side" or "off, orders a view by all of its buffer", function()
      local ctx = context_with("-broken_sub_buffers," .. (safe and "" or "-") .. "concurrent_sub_buffers")
      local set, x, go = ctx:program(SOURCE):kernel("set"), ctx:buffer("int", 2 * HALF):fill(0), ctx:user_event()
      set({ HALF, queue = ctx:queue(), wait = go }, x:slice(HALF + 1), 7)
      local other = set:launch({ HALF, unordered = not safe }, x:slice(1, HALF), 3)
      if safe then other:wait() else h.raises("clw-timeout", other.wait, other, 0.05) end
      go:complete()
      assert.same({ 3, 3, 7, 7 }, ends(x))
    end)
  end

  it("off, gives one launch a buffer or its sub-buffers, and not both #layer", function()
    run_behind_layer("-concurrent_sub_buffers,-broken_sub_buffers", [[
      local x = ctx:buffer("int", 2048):fill(1)
      k.set(1024, x:slice(1, 1024), 2)
      k.add(1024, x, x:slice(1025))
      assert.equal(0, layer.calls("clCreateSubBuffer"))
      k.add(1024, x:slice(1, 1024), x:slice(1025))
      assert.equal(2, layer.calls("clCreateSubBuffer"))
      assert.same({ 4, 1 }, x:slice(1024, 1025):totable())]])
  end)
end)

describe("with broken_sub_buffers", function()
  it("no sub-buffer is made #layer", function()
    run_behind_layer("-concurrent_sub_buffers,broken_sub_buffers", [[
      layer.forbid("clCreateSubBuffer")
      local x = ctx:buffer("int", 2048)
      k.both(1024, x:slice(1, 1024), x:slice(1025))
      k.lookup(1, x:slice(1025), x:slice(1, 2))
      assert.same({ 1, 1, 10 }, x:slice(1024, 1026):totable())]])
  end)

  it("what no copy can do is refused, and the hints cure it", function()
    local ctx = context_with("-concurrent_sub_buffers,broken_sub_buffers")
    local k, x = ctx:program(SOURCE):kernels(), ctx:buffer("int", 2 * HALF):fill(1)
    local high = x:slice(HALF + 1)
    h.contains(h.raises("clw-unsupported", k.both, HALF, x, high).hint, "const")
    k.add(HALF, x, high)
    assert.same({ 2, 2, 1, 1 }, ends(x))
    h.contains(h.raises("clw-unsupported", function() return high.handle end).hint, "view.base.handle")
    assert.equal(x.handle, high.base.handle)
  end)
end)

describe("without commands_beside_maps", function()
  it("the driver maps only whole buffers #layer", function()
    run_behind_layer("-commands_beside_maps", [[
      require("clw.core").private.force_quirks(ctx.device, "-slow_pageable_reads") -- It maps pinned memory.
      local x = ctx:buffer("int", 2048):fill(1)
      do
        local high <close> = x:slice(1025):map()
        high[1] = high[1] + 4
        k.set(1024, x:slice(1, 1024), 2)
        assert.equal("clw-memory-mapped", select(2, clw.try(k.set, 1, x, 0)).code)
      end
      local _ = x:slice(1, 1):map("r")
      assert.same({ 2, 5, 1 }, x:slice(1024, 1026):totable())
      assert.equal(0, layer.calls("clEnqueueMapBuffer"))
      assert.equal(1, layer.calls("clEnqueueWriteBuffer"))
      local _ <close> = ctx:buffer("int", 4):map()
      assert.equal(1, layer.calls("clEnqueueMapBuffer"))]])
  end)

  it("a map that is only dropped is written back", function()
    local x = context_with("-commands_beside_maps"):buffer("int", { 1, 2, 3 })
    x:slice(2, 2):map()[1] = 9
    h.collect()
    assert.same({ 1, 9, 3 }, x:totable())
  end)

  it("a map that failed writes nothing back #layer", function()
    run_behind_layer("-commands_beside_maps", [[
      local x = ctx:buffer("int", { 1, 2, 3 })
      layer.fail { call = "clEnqueueReadBuffer" }
      assert.is_false(pcall(x.map, x:slice(2)))
      assert.same({ 1, 2, 3 }, x:totable())]])
  end)
end)

describe("a buffer that shares host memory", function()
  it("is a copy where host pointers may not overlap, with the same results", function()
    local ctx = context_with("-overlapping_host_pointers")
    local k, host = ctx:program(SOURCE):kernels(), clw.array("int", 3 * HALF)
    local function share(first, last) return ctx:buffer(host:slice(first, last), { host = "use" }) end
    local a, b, apart = share(1, 2 * HALF), share(HALF + 1, 3 * HALF), share(2 * HALF + 1, 3 * HALF)
    assert.same({ true, false, true },
      { a.flags.use_host_ptr or false, b.flags.use_host_ptr or false, apart.flags.use_host_ptr or false })
    k.set(2 * HALF, a, 1)
    k.first(2 * HALF, b, b)
    assert.same({ 1, 1, 2, 2 }, ends(a))
    assert.same({ 2, 2, 1, 1 }, ends(b))
    do
      local mapped <close> = b:slice(1, 1):map()
      mapped[1] = 5
    end
    assert.same({ 5, 5, 5, 1 }, { host[HALF + 1], a[HALF + 1], b[1], apart[1] })
    a:release()
    ctx:finish()
    assert.is_true(share(1, HALF).flags.use_host_ptr)
  end)

  it("sees what the same launch wrote through another #layer", function()
    run_behind_layer("-overlapping_host_pointers", [[
      local host = clw.array("int", 2048)
      local low = ctx:buffer(host:slice(1, 1024), { host = "use" })
      local high = ctx:buffer(host:slice(1025), { host = "use" })
      local all = ctx:buffer(host, { host = "use" })
      k.both(1024, high, all:slice(1, 1024))
      assert.same({ 10, 1, 10 }, { all[1], all[1025], low[1] })]])
  end)

  it("is a copy of pinned or read-only memory that the driver refuses #layer", function()
    local path = h.write_file(h.temp_dir() .. "/x.raw", string.pack("i4i4i4", 1, 2, 3))
    run_behind_layer("", ([[
      local pinned, file = ctx:pinned("int", { 1, 2, 3 }), clw.open(%q, "r", { dtype = "int" })
      local function share(host, status, is_offered)
        if is_offered then layer.fail { call = "clCreateBuffer", status = status } end
        return ctx:buffer(host, { host = "use" })
      end
      local to = share(pinned, -6, pinned.address %% (ctx.device.mem_base_addr_align // 8) == 0)
      local from = share(file, -37, require("clw.core").private.quirks(ctx.device).host_pointers_in_place)
      assert.is_falsy(to.flags.use_host_ptr or from.flags.use_host_ptr)
      pinned[1] = 10
      k.add(3, to, from)
      assert.same({ 11, 4, 6 }, pinned:totable())]]):format(path))
  end)
end)

describe("an image and a view", function()
  local function context_with_images(quirks)
    local ctx = context_with(quirks)
    h.needs(ctx.device.image_support, "images")
    return ctx
  end

  it("exchange pixels with broken_pixel_offsets", function()
    local ctx = context_with_images("broken_pixel_offsets")
    local pixels = ctx:buffer("float", 12)
    local image = ctx:image { dtype = "float", width = 1, height = 1, data = { 1, 2, 3, 4 } }
    image:read(pixels:slice(5, 8))
    assert.same({ 0, 0, 0, 0, 1, 2, 3, 4, 0, 0, 0, 0 }, pixels:totable())
    pixels:slice(9):fill(7)
    assert.same({ 7, 7, 7, 7 }, image:write(pixels:slice(9)):read():reinterpret("float"):totable())
  end)

  it("are the same bytes to a kernel with broken_sub_buffer_images", function()
    local ctx = context_with_images("broken_sub_buffer_images")
    local x, out = ctx:buffer("int", h.sequence(2 * HALF)), ctx:buffer("int4", 1)
    local peek = ctx:kernel "kernel void peek(read_only image1d_buffer_t i, global int4 *o) { *o = read_imagei(i, 1); }"
    peek(1, ctx:image { dtype = "int", buffer = x:slice(HALF + 1) }, out)
    assert.same({ HALF + 5, HALF + 6, HALF + 7, HALF + 8 }, out:reinterpret("int"):totable())
  end)

  it("exchange a 1-D array's pixels with no_row_array_copies", function()
    local ctx = context_with_images("no_row_array_copies")
    local image = ctx:image { format = "r", dtype = "int", width = 2, layers = 2 }
    image:write(ctx:buffer("int", { 1, 2, 3, 4 }))
    assert.same({ 2, 4 }, image:read(ctx:buffer("int", 2), { origin = { 1, 2 } }):totable())
  end)
end)
