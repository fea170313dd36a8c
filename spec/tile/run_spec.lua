local clw = require "clw"
local h = require "spec.support.helper"
local tile = require "clw.tile"
local tiling = require "spec.support.tiling"

local counting, sequence = tiling.counting, tiling.sequence

describe("tile.run", function()
  local ctx, kernels

  setup(function()
    ctx = h.shared_context()
    kernels = tiling.kernels(ctx)
    local program = ctx:program [[
      kernel void blur(global const float *in, global float *out) {
        int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0), height = get_global_size(1);
        out[y * width + x] = (in[max(y - 1, 0) * width + x] + in[min(y + 1, height - 1) * width + x]) / 3;
      }
      kernel void locate(global int2 *out, int count, ulong offset) { out[get_global_id(0)] = (int2)(count, offset); }
      kernel void sum_rows(global const uchar *in, global long *out) {
        size_t row = get_global_id(0);
        out[row] = in[3 * row] + in[3 * row + 1] + in[3 * row + 2];
      }
      kernel void odd_only(global int *out) { if (get_global_id(0) % 2) out[get_global_id(0)] = 7; }
      kernel void move(global int *from, global int *to) {
        to[get_global_id(0)] += from[get_global_id(0)];
        from[get_global_id(0)] -= 100;
      }
      kernel void append(global const int *x, global int *log) { log[1 + log[0]++] = x[0]; }
      kernel void guarded(global int *x, int count) { if (get_global_id(0) < count) x[get_global_id(0)] += 1; }
      kernel __attribute__((reqd_work_group_size(4, 1, 1))) void local_ids(global int *x) {
        x[get_global_id(0)] = get_local_id(0);
      }
      kernel void quads(global int4 *x) { x[get_global_id(0)] += 1; }]]
    for _, name in ipairs(program.kernel_names) do kernels[name] = program:kernel(name) end
  end)

  after_each(function()
    collectgarbage()
    ctx:finish()
    assert.equal(0, ctx:memory().used)
  end)

  it("streams arrays, passes scalars, and reports", function()
    local x, y = counting(100), counting(100)
    local report = tile.run(kernels.axpy, { rows = 32 }, 2, x, y)
    assert.same(sequence(100, 3, 3), y:totable())
    assert.same(sequence(100), x:totable())
    assert.same({ 4, 32, 100, 800, 3 * 32 * 8, 0 },
      { report.tiles, report.rows, report.total_rows, report.bytes, report.peak, report.retries })
    assert.is_true(report.seconds > 0)
    assert.same({ { name = ctx.device.name, tiles = 4, rows = 100 } }, report.devices)
    h.contains(report, "axpy", "32 in a tile", "B/s", ctx.device.name .. ": 4 tiles")
  end)

  it("gives the bits of the untiled stencil at every tile size, also in place", function()
    local image = clw.array("float", { shape = { 9, 4 } })
    for i = 1, #image do image[i] = math.sin(i) end
    local whole, blurred = ctx:buffer(image), ctx:buffer("float", #image)
    kernels.blur({ 4, 9 }, whole, blurred)
    for rows = 1, 10 do
      local options = { rows = rows, halo = 1, group = { 4, 1 } }
      local out, in_place = clw.array("float", { shape = { 9, 4 } }), image:read()
      tile.run(kernels.blur, options, image, tile.output(out))
      tile.run(kernels.blur, options, in_place, in_place)
      assert.equal(blurred:tobytes(), out:tobytes())
      assert.equal(blurred:tobytes(), in_place:tobytes())
    end
  end)

  it("takes the columns of the range from all remaining dimensions", function()
    local cube = clw.array("float", sequence(24)):reshape(4, 2, 3)
    tile.run(kernels.blur, { rows = 1, halo = 1 }, cube, cube)
    assert.near((7 + 19) / 3, cube[13], 1e-5)
    assert.near((18 + 24) / 3, cube[24], 1e-5)
  end)

  it("includes the clipped halo in count and offset", function()
    local out = clw.array("int2", 5)
    tile.run(kernels.locate, { rows = 2, halo = 1, group = 1 }, tile.output(out), tile.count, tile.offset)
    assert.same({ { 3, 0 }, { 3, 0 }, { 4, 1 }, { 4, 1 }, { 2, 3 } }, out:totable())
  end)

  it("calls the range function once for each tile, for arrays of different types and widths", function()
    local sums, calls = clw.array("long", 5), {}
    local function range(count, offset)
      calls[#calls + 1] = { count, offset }
      return count
    end
    local rows = clw.array("uchar", sequence(15)):reshape(5, 3)
    tile.run(kernels.sum_rows, { rows = 2, range = range }, rows, tile.output(sums))
    assert.same({ 6, 15, 24, 33, 42 }, sums:totable())
    assert.same({ { 2, 0 }, { 2, 2 }, { 1, 4 } }, calls)
  end)

  it("does nothing for no rows, or for rows of nothing", function()
    assert.equal(0, tile.run(kernels.increment, {}, counting(0)).tiles)
    assert.equal(3, tile.run(kernels.increment, { rows = 2 }, clw.array("int", { shape = { 5, 0 } })).tiles)
  end)

  it("starts an output as zeros, and keeps what the kernel skips of other arrays", function()
    local out, both = counting(64), counting(64)
    tile.run(kernels.odd_only, { rows = 32 }, tile.output(out))
    tile.run(kernels.odd_only, { rows = 32 }, both)
    assert.same({ 0, 7, 0, 7 }, out:slice(61):totable())
    assert.same({ 61, 7, 63, 7 }, both:slice(61):totable())
    tile.run(kernels.local_ids, { rows = 32 }, tile.output(out, { uninitialized = true }))
    assert.same({ 0, 1, 2, 3 }, out:slice(61):totable())
  end)

  it("discards writes to tile.input", function()
    local from, to = counting(64), counting(64)
    tile.run(kernels.move, { rows = 32 }, tile.input(from), to)
    assert.same(sequence(64), from:totable())
    assert.same(sequence(64, 2, 2), to:totable())
  end)

  it("makes one buffer of an array that is given for two written parameters", function()
    local x, whole <close> = counting(64), ctx:buffer(counting(64))
    tile.run(kernels.move, { rows = 32 }, x, x)
    kernels.move({ 64, group = 32 }, whole, whole)
    assert.same(whole:totable(), x:totable())
  end)

  it("accumulates into buffers in tile order", function()
    local log <close> = ctx:buffer("int", 11)
    tile.run(kernels.append, { rows = 3, range = function() return 1 end }, counting(30), log)
    assert.same({ 10, table.unpack(sequence(10, 1, 3)) }, log:totable())
  end)

  it("comes after earlier commands on its arrays", function()
    local x, source <close> = clw.array("int", 64), ctx:buffer(counting(64))
    source:read_async(x)
    tile.run(kernels.increment, { rows = 32 }, x)
    tiling.check_incremented(x)
  end)

  it("streams structs", function()
    local pair = clw.struct("pair", { { "a", "int" }, { "b", "float" } })
    local swap = ctx:kernel([[kernel void swap(global const pair *in, global pair *out) {
      out[get_global_id(0)] = (pair){ in[get_global_id(0)].b, in[get_global_id(0)].a };
    }]], { types = { pair } })
    local values = clw.array(pair, { { a = 1, b = 2 }, { a = 3, b = 4 }, { a = 5, b = 6 } })
    tile.run(swap, { rows = 1, halo = 1, group = 1 }, values, tile.output(values))
    assert.same({ 2, 1, 6, 5 }, { values[1].a, values[1].b, values[3].a, values[3].b })
  end)

  describe("with groups", function()
    it("cuts at whole groups, halo included", function()
      local x = counting(64)
      assert.equal(16, tile.run(kernels.increment, { rows = 20, halo = 3, group = 8 }, x).rows)
      tiling.check_incremented(x)
    end)

    it("knows the group that a kernel requires", function()
      local x = counting(24)
      assert.equal(4, tile.run(kernels.local_ids, { rows = 7, halo = 1 }, x).rows)
      for i, id in ipairs(x) do assert.equal((i - 1) % 4, id) end
    end)

    it("pads each range with round_up", function()
      local x = counting(61)
      assert.equal(20, tile.run(kernels.guarded, { rows = 20, group = 8, round_up = true }, x, tile.count).rows)
      tiling.check_incremented(x)
    end)

    it("cuts at a multiple for a kernel that takes several rows together", function()
      local x = counting(40)
      tile.run(kernels.quads, { memory = 100, multiple = 4, range = function(count) return count // 4 end }, x)
      tiling.check_incremented(x)
    end)
  end)

  describe("copies", function()
    local function copied(kernel, options, ...)
      options.rows = 32
      return tile.run(kernel, options, ...).copied
    end

    it("nothing that a device which shares host memory can use as it is", function()
      h.needs(ctx.device.host_unified_memory, "memory shared with the host")
      h.needs(ctx.device.mem_base_addr_align <= 128 * 8, "an alignment of at most 128 bytes")
      assert.equal(0, copied(kernels.axpy, {}, 2, counting(64), counting(64)))
      assert.equal(0, copied(kernels.axpy, {}, 2, tile.input(counting(64)), tile.output(counting(64))))
      assert.equal(256, copied(kernels.axpy, {}, 2, counting(65):slice(2), counting(64)))
      assert.equal(256, copied(kernels.move, {}, tile.input(counting(64)), counting(64)))
    end)

    it("tiles that overlap, unless the driver is known to take them", function()
      h.needs(ctx.device.host_unified_memory, "memory shared with the host")
      h.needs(ctx.device.mem_base_addr_align <= 128 * 8, "an alignment of at most 128 bytes")
      local private = require("clw.core").private
      for _, safe in ipairs { false, private.quirks(ctx.device).overlapping_host_pointers or nil } do
        local own = h.context()
        private.force_quirks(own.device, safe and "" or "-overlapping_host_pointers")
        local add = own:kernel [[
          kernel void add(global const int *a, global const int *b, global int *sum) {
            sum[get_global_id(0)] = a[get_global_id(0)] + b[get_global_id(0)];
          }]]
        local x, sum = counting(1024), clw.array("int", 512)
        local a, b = x:slice(1, 512), x:slice(257, 768)
        assert.equal(safe and 0 or 2048, tile.run(add, { rows = 256 }, a, b, tile.output(sum)).copied)
        assert.same(tiling.sequence(512, 258, 2), sum:totable())
        local report = tile.run(add, { rows = 256, halo = 256 }, a, x:slice(513), tile.output(sum))
        assert.equal(2048 + (safe and 0 or 2 * 2 * 2048), report.copied)
        assert.same(tiling.sequence(512, 514, 2), sum:totable())
      end
    end)

    it("the rest of an array whose memory the driver refuses to share #layer", function()
      h.needs(ctx.device.host_unified_memory, "memory shared with the host")
      require("spec.support.layer").run [[
        local tiling, ctx, tile = require "spec.support.tiling", clw.context(), clw.tile
        local axpy, REHEARSAL = tiling.kernels(ctx).axpy, 2
        -- The first tile of x and of y, and then the second of each. x only goes up.
        for nth, copied in ipairs { 4096, 2 * 4096, 3072, 2 * 3072 } do
          local x, y = tiling.counting(1024), tiling.counting(1024)
          ctx:trim()
          layer.fail { call = "clCreateBuffer", nth = REHEARSAL + nth, status = -37 }
          local report = tile.run(axpy, { rows = 256 }, 2, x, y)
          assert.same({ 1, copied, 0 }, { layer.heal(), report.copied, report.retries })
          assert.same(tiling.sequence(1024, 3, 3), y:totable())

          layer.fail { call = "clCreateBuffer", nth = nth, status = -37 }
          for t, xs, ys in tile.each(ctx, { rows = 256 }, x, tile.inout(y)) do axpy(t.count, 2, xs, ys) end
          assert.equal(1, (layer.heal()))
          assert.same(tiling.sequence(1024, 5, 5), y:totable())
        end]]
    end)

    it("a read-only file, where a driver might write to what it shares", function()
      local own, path, y = h.context(), h.temp_dir() .. "/x.npy", counting(1024)
      h.needs(own.device.host_unified_memory, "memory shared with the host")
      require("clw.core").private.force_quirks(own.device, "-host_pointers_in_place")
      clw.save(path, counting(1024))
      local x <close> = clw.open(path)
      assert.equal(4096, tile.run(tiling.kernels(own).axpy, { rows = 256 }, 2, x, y).copied)
      assert.same(tiling.sequence(1024, 3, 3), y:totable())
    end)

    it("each array only the ways that it needs, into buffers that it allocates once #layer", function()
      require("spec.support.layer").run [[
        layer.pose("discrete")
        local tiling, ctx = require "spec.support.tiling", clw.context()
        local axpy, x, y = tiling.kernels(ctx).axpy, tiling.counting(640), tiling.counting(640)
        local function calls(...)
          ctx:trim()
          layer.reset_calls()
          clw.tile.run(axpy, { rows = 32 }, 2, ...)
          local counts = layer.calls() -- the dry run makes an empty buffer for each array
          return { counts.clEnqueueWriteBuffer, counts.clEnqueueReadBuffer or 0, counts.clCreateBuffer - 2 }
        end
        assert.same({ 40, 20, 12 }, calls(x, y))
        assert.same({ 20, 20, 12 }, calls(x, clw.tile.output(y)))
        assert.same({ 40, 0, 12 }, calls(x, clw.tile.input(y)))
        assert.same({ 40, 20, 6 }, calls(ctx:pinned("int", x), ctx:pinned("int", y)))
        assert.equal(0, layer.calls("clFinish"))]]
    end)

    it("large ordinary arrays through pinned memory #layer #threads", function()
      require("spec.support.layer").run [[
        layer.pose("discrete")
        local axpy = require("spec.support.tiling").kernels(clw.context()).axpy
        local x, y, expected = clw.array("int", 5 << 20), clw.array("int", 5 << 20), clw.array("int", 5 << 20)
        for i = 1, #x, 1021 do x[i], expected[i] = i, 2 * i end
        assert.equal(5, clw.tile.run(axpy, {}, 2, x, y).tiles)
        assert.is_true(expected:tobytes() == y:tobytes())]]
    end)
  end)
end)
