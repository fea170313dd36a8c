local clw = require "clw"
local h = require "spec.support.helper"
local tile = require "clw.tile"
local tiling = require "spec.support.tiling"

describe("a tiled run over mapped files", function()
  it("gives what NumPy computes", function()
    local folder = h.temp_dir()
    h.python([[
import numpy as np, sys
np.save(sys.argv[1] + "/x.npy", np.arange(5000, dtype="i4"))
np.save(sys.argv[1] + "/y.npy", np.full(5000, 7, "i4"))]], { folder })
    local x, y = clw.open(folder .. "/x.npy"), clw.open(folder .. "/y.npy", "r+")
    assert.is_true(tile.run(tiling.kernels(h.context { budget = "16KiB" }).axpy, {}, 3, x, y).tiles > 3)
    h.python([[
import numpy as np, sys
assert (np.load(sys.argv[1] + "/y.npy") == 3 * np.arange(5000) + 7).all()]], { folder })
  end)

  it("knows two maps of one file for the same memory", function()
    local stencil, path = tiling.kernels(h.context()).stencil, h.temp_dir() .. "/x.npy"
    local function run(x, y)
      tile.run(stencil, { rows = 32, halo = 2, group = 1 }, x, 1, tile.output(y), 1, 2, 0, tile.count, tile.offset)
    end
    local before, expected = clw.array("uint", tiling.sequence(320)), clw.array("uint", 320)
    run(before, expected)
    clw.save(path, before)
    local x, y = clw.open(path), clw.open(path, "r+")
    run(x, y)
    assert.same(expected:totable(), y:totable())
  end)

  it("knows them by another name, and with another header", function()
    local axpy, folder = tiling.kernels(h.context()).axpy, h.temp_dir()
    clw.save(folder .. "/x.npy", tiling.counting(640))
    assert(require("lfs").link(folder .. "/x.npy", folder .. "/x.raw"))
    local x, raw = clw.open(folder .. "/x.npy"), clw.open(folder .. "/x.raw", "r+", { dtype = "int" })
    tile.run(axpy, { rows = 32 }, 1, x:slice(1, 320), tile.output(raw:slice(-480, -161)))
    assert.same(tiling.sequence(320), x:slice(161, 480):totable())
  end)

  local STREAM = [[
    local clw = require "clw"
    local path, count, most_resident = arg[1], clw.size(arg[2]), clw.size(arg[3])
    local function resident(field)
      local status <close> = assert(io.open("/proc/self/status"))
      return status:read("a"):match(field .. ":%s*(%d+)") * 1024
    end
    local ctx = clw.context()
    local mark = ctx:kernel [=[
      kernel void mark(global uchar *x, ulong at) { x[get_global_id(0)] += (at + get_global_id(0)) % 251; }]=]
    clw.tile.run(mark, {}, clw.array("uchar", 1 << 20), 0)
    local x, before, peak = clw.open(path, "w", { dtype = "uchar", shape = { count } }), resident("VmRSS"), 0
    local function watch() peak = math.max(peak, resident("VmRSS") - before) end
    clw.tile.run(mark, { progress = watch }, x, clw.tile.offset)
    assert(peak < most_resident, peak)
    for i = count, 1, -(count // 997) do assert(x[i] == (i - 1) % 251, i) end
    x:release()
    os.remove(path)]]

  -- Three tiles of 32 MiB, in the file and in pinned memory, come to 192 MiB.
  it("keeps little of them resident #rss #heavy", function()
    h.exits(h.run_lua(STREAM, { args = { h.temp_dir() .. "/x.npy", "400MiB", "256MiB" } }))
  end)

  if not h.soak then return end

  it("does so for more than 2^32 elements #rss #heavy #soak", function()
    h.exits(h.run_lua(STREAM, { args = { h.temp_dir() .. "/x.npy", (1 << 32) + 4099, "256MiB" }, timeout = 900 }))
  end)
end)
