-- Files large enough for the copy threads, on a disk and in memory.
local clw = require "clw"
local h = require "spec.support.helper"
local private = require("clw.core").private

-- No piece of any size ends where the data does, or where its period does.
local PERIOD, REPEATS = 10007, 233
local COUNT = PERIOD * REPEATS

local function bytes_in_order(order)
  return (order .. ("I4"):rep(PERIOD)):pack(table.unpack(h.sequence(PERIOD))):rep(REPEATS)
end

describe("large files #threads", function()
  local bytes, folder = bytes_in_order("="), nil
  before_each(function() folder = h.temp_dir() .. "/" end)

  local function numbers() return clw.load(h.write_file(folder .. "numbers.bin", bytes), { dtype = "uint" }) end

  ---Runs a script whose arg[1] is a folder on a tmpfs of 16 MiB, and whose arg[2] is a file of `bytes`.
  local function on_small_tmpfs(source)
    h.needs(h.run({ "unshare", "--map-root-user", "--mount", "true" }).status == 0, "user namespaces")
    local mount = 'mount -t tmpfs -o size=16m tmpfs "$3" && exec "$@"'
    local script, input = h.write_file(folder .. "script.lua", source), h.write_file(folder .. "numbers.bin", bytes)
    local words = { "unshare", "--map-root-user", "--mount", "sh", "-c", mount, "-", h.lua, script }
    h.exits(h.run(table.move({ h.temp_dir() .. "/", input }, 1, 2, #words + 1, words)))
  end

  it("load and save every byte in its place", function()
    local array = numbers()
    assert.is_true(array:tobytes() == bytes)
    clw.save(folder .. "a.npy", array)
    assert.is_true(h.read_file(folder .. "a.npy"):sub(-#bytes) == bytes)
    assert.is_true(clw.load(folder .. "a.npy"):tobytes() == bytes)
  end)

  it("load in the other byte order", function()
    clw.save(folder .. "a.npy", numbers())
    local header = h.read_file(folder .. "a.npy"):sub(1, -#bytes - 1):gsub("<u4", ">u4")
    assert.is_true(clw.load(h.write_file(folder .. "b.npy", header .. bytes_in_order(">"))):tobytes() == bytes)
  end)

  it("say so if they become shorter while they are read", function()
    local file <close> = assert(io.open(h.write_file(folder .. "short.bin", bytes:sub(1, 5 << 20)), "rb"))
    assert.same({ nil, "it has become shorter" }, { private.read_file(file, 0, clw.array("uint", COUNT)) })
  end)

  it("take a copy into the middle of a map, and keep it when evicted", function()
    local map <close> = clw.open(folder .. "a.bin", "w", { dtype = "uint", shape = COUNT + 2 })
    map:slice(2, -2):write(numbers())
    map:evict()
    assert.is_true(h.read_file(folder .. "a.bin") == "\0\0\0\0" .. bytes .. "\0\0\0\0")
  end)

  it("are changed in place by tiles, whose paging ends with the map #heavy", function()
    local increment = h.context():kernel "kernel void increment(global uint *x) { x[get_global_id(0)] += 1; }"
    local path = folder .. "a.bin"
    clw.open(path, "w", { dtype = "uint", shape = 4 * COUNT }):release()
    for round = 1, 3 do
      local map = clw.open(path, "r+", { dtype = "uint" })
      clw.tile.run(increment, { rows = 2 << 20, progress = false }, map)
      private.evict_soon(map)
      map:release()
      -- This is likely to get the map's addresses, where a late eviction would zero it.
      local loaded <close> = clw.load(path, { dtype = "uint" })
      assert.is_true(loaded:tobytes() == ("I4"):pack(round):rep(4 * COUNT))
    end
  end)

  it("stream to a discrete card with no work in Lua for each element #layer", function()
    require("spec.support.layer").run([[
      layer.pose("discrete")
      local x, thousands, wrap = clw.context():stream(clw.open(arg[1], { dtype = "uint" })), 0, coroutine.wrap
      assert.equal(tonumber(arg[2]), x:sum())
      -- The pipeline's steps run in coroutines.
      function coroutine.wrap(step)
        return wrap(function(...)
          debug.sethook(function() thousands = thousands + 1 end, "", 1000)
          return step(...)
        end)
      end
      x:sum()
      assert.is_true(thousands * 1000 < #x / 10)
    ]], { args = { h.write_file(folder .. "a.bin", bytes), COUNT * (PERIOD + 1) // 2 } })
  end)

  ---Runs a script on a discrete card, with two maps `a` and `b` of files that take several large tiles.
  local function on_two_maps(source)
    for _, name in ipairs { "a.bin", "b.bin" } do h.write_file(folder .. name, bytes:rep(4)) end
    require("spec.support.layer").run([[
      layer.pose("discrete")
      local ctx, total = clw.context(), 4 * tonumber(arg[2])
      local function open(name) return clw.open(arg[1] .. name, "r+", { dtype = "uint" }) end
      local a, b = open "a.bin", open "b.bin"
    ]] .. source, { args = { folder, COUNT * (PERIOD + 1) // 2 } })
  end

  it("are staged for a discrete card while it works, also two at once and in place #layer", function()
    on_two_maps [[
      local x, y = ctx:stream(a), ctx:stream(b)
      assert.equal(0, (x - y):max())
      x[{}] = x + y
      y[{ { 2, #b } }] = y[{ { 1, #b - 1 } }]
      assert.same({ 2 * total, total - 10007 + 1 }, { ctx:stream(a):sum(), ctx:stream(b):sum() })]]
    assert.is_true(h.read_file(folder .. "b.bin") == bytes:sub(1, 4) .. bytes:rep(4):sub(1, -5))
  end)

  it("survive a failed upload or a release while a tile is staged #layer", function()
    on_two_maps [[
      local x = ctx:stream(a)
      assert.equal(total, x:sum())
      for nth = 1, 4 do
        layer.fail { call = "clEnqueueWriteBuffer", nth = nth, status = -5 }
        local sum, err = clw.try(x.sum, x)
        assert(select(2, layer.heal()) and (sum == total or err.call == "clEnqueueWriteBuffer"), err)
        assert.equal(total, x:sum())
      end
      local _, err = clw.try(x.sum, x, { progress = function(done) return done > 0 and a:release() end })
      assert(err:is("clw-released"), err)
      assert.equal(total, ctx:stream(b):sum())]]
  end)

  it("are saved to tmpfs in parts, in any order", function()
    on_small_tmpfs [[
      local clw, Writer = require "clw", require "clw.internal.files.writer"
      local array, middle = clw.load(arg[2], { dtype = "uint" }), 1100001
      for _, order in ipairs { { 1, middle }, { middle, 1 } } do
        local writer <close> = Writer.new(arg[1] .. "a.bin", "uint", array.shape)
        for _, first in ipairs(order) do writer:write(first, array:slice(first, first == 1 and middle - 1 or -1)) end
        writer:commit()
        local saved <close> = io.open(arg[1] .. "a.bin")
        assert(saved:read("a") == array:tobytes() and os.remove(arg[1] .. "a.bin"))
      end
    ]]
  end)

  it("are saved to tmpfs, or refused at once if it lacks the room", function()
    on_small_tmpfs [[
      local clw, raises = require "clw", require("spec.support.checks").raises
      local bytes, array = io.open(arg[2]):read("a"), clw.load(arg[2], { dtype = "uint" })
      clw.save(arg[1] .. "a.npy", array)
      raises("clw-io", clw.save, arg[1] .. "a.npy", array:slice(2, -1))
      assert(io.open(arg[1] .. "a.npy"):read("a"):sub(-#bytes) == bytes)
    ]]
  end)

  it("hold their room on tmpfs from the start, and a save that finds none leaves the old file", function()
    on_small_tmpfs [[
      local clw, Writer = require "clw", require "clw.internal.files.writer"
      local array, path = clw.load(arg[2], { dtype = "uint" }), arg[1] .. "a.bin"
      io.open(path, "w"):write("old"):close()
      local writer <close> = Writer.new(path, "uint", array.shape)
      for _, target in ipairs { arg[1] .. "rival.bin", path } do
        local _, err = clw.try(clw.save, target, array)
        assert(err:is("clw-io") and err.message:find("No space left"), err)
      end
      assert(io.open(path):read("a") == "old")
      writer:write(1, array)
      writer:commit()
      assert(io.open(path):read("a") == array:tobytes() and io.popen("ls -A " .. arg[1]):read("a") == "a.bin\n")
    ]]
  end)

  it("start as zeros on tmpfs, up to their last byte", function()
    on_small_tmpfs [[
      local size = (6 << 20) + 5
      local map = require("clw").open(arg[1] .. "a.bin", "w", { dtype = "uchar", shape = size })
      map[size] = 7
      assert(io.open(arg[1] .. "a.bin"):read("a") == ("\0"):rep(size - 1) .. "\7")
    ]]
  end)
end)
