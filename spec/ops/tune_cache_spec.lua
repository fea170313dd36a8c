local clw = require "clw"
local Bench = require "clw.internal.tune.bench"
local cache_file = require "clw.internal.tune.cache_file"
local h = require "spec.support.helper"
local lfs = require "lfs"

local SOURCE = [[
  #include "step.h"
  kernel void add(global int *x, int count, float unused) {
  #if K < 0
  #error 100% "wrong"
  #endif
    x[get_global_id(0)] += K * STEP;
  }]]

describe("clw.tune's cache", function()
  local ctx, folder, path, launches, said
  setup(function() ctx = h.shared_context() end)

  before_each(function()
    folder = h.temp_dir()
    path = folder .. "/add.tune"
    h.write_file(folder .. "/step.h", "#define STEP 10\n")
  end)

  local function tune(changes)
    local options = { context = ctx, source = SOURCE, include = folder, defines = { K = { -1, 2 } }, groups = { 4, 8 },
      range = 8, args = { ctx:buffer("int", 16), 8, 0.5 }, repeats = 2, cache = path }
    for key, value in pairs(changes or {}) do options[key] = value end
    local launch, stderr = Bench.launch, io.stderr
    launches, said = 0, ""
    function Bench:launch()
      launches = launches + 1
      return launch(self)
    end
    rawset(io, "stderr", { write = function(_, ...) said = said .. table.concat { ... } end })
    local ran, result = pcall(clw.tune, options)
    Bench.launch = launch
    rawset(io, "stderr", stderr)
    return ran and result or error(result, 0)
  end

  it("gives a second run the same result, with no launch", function()
    local first = tune()
    assert.same({ false, 6, "" }, { first.cached, launches, said })
    local second = tune { args = { ctx:buffer("int", 16):fill(3), 8, 0.25 } }
    assert.same({ true, 0, "", 2, 2 }, { second.cached, launches, said, #second, #second.skipped })
    for at, trial in ipairs(first) do
      assert.same({ trial.defines, trial.group }, { second[at].defines, second[at].group })
      assert.near(trial.seconds, second[at].seconds, 1e-12)
      assert.near(trial.spread, second[at].spread, 1e-12)
    end
    assert.is_true(second.skipped[1].error:is("clw-build-failed"))
    h.contains(second, '100% "wrong"', "these times are from")
    local x = ctx:buffer("int", 8)
    second.best.kernel(second.best.range, x, 8, 0)
    assert.same(h.list(8, 20), x:totable())
  end)

  it("times again when the call changes, and keeps every sweep", function()
    local changes = { {}, { source = SOURCE .. "\n// new" }, { args = { ctx:buffer("int", 32), 8, 0.5 } },
      { args = { ctx:buffer("int", 16), 9, 0.5 } }, { range = 16 }, { groups = { 8 } }, { defines = { K = 2 } },
      { seconds = 1000 }, { repeats = 3 }, { check = function() end } }
    for _, change in ipairs(changes) do assert.is_false(tune(change).cached) end
    for _, change in ipairs(changes) do assert.is_true(tune(change).cached) end
    h.write_file(folder .. "/step.h", "#define STEP (5 + 5)\n")
    assert.same({ false, true, #changes }, { tune().cached, tune().cached, #cache_file.read(path) })
  end)

  it("times again on another device or driver", function()
    tune()
    local Cache, Sweep = require "clw.internal.tune.cache", require "clw.internal.tune.sweep"
    local function key(changed)
      local sweep = Sweep.new { context = ctx, source = "", range = 1 }
      sweep.options.context = { device = setmetatable(changed, { __index = ctx.device }) }
      return Cache.new(path, sweep).key
    end
    assert.equal(key {}, key {})
    assert.not_equal(key {}, key { name = "another" })
    assert.not_equal(key {}, key { driver_version = "0.1" })
  end)

  it("ignores a damaged file with a word, and replaces it", function()
    tune()
    local whole = h.read_file(path)
    for _, damaged in ipairs { whole:sub(1, #whole // 2), (whole:gsub("ran 3 ", "ran 3 1")), "" } do
      h.write_file(path, damaged)
      local result = tune()
      assert.same({ false, 2 }, { result.cached, #result })
      h.contains(said, path, damaged == "" and "empty" or "damaged")
      h.contains(result, "ignoring the cache")
      assert.is_true(tune().cached)
    end
  end)

  it("neither runs nor loses a file that is something else", function()
    local script = ("io.open(%q, 'w'):close() return {}"):format(folder .. "/ran")
    h.write_file(path, script)
    tune()
    h.contains(said, "no cache", "add.tune.old")
    assert.is_nil(lfs.attributes(folder .. "/ran"))
    assert.same({ script, true }, { h.read_file(path .. ".old"), tune().cached })
  end)

  it("leaves a later version alone, and still gives a result where it cannot write", function()
    h.write_file(path, "clw-tune 2\nanything\n")
    assert.same({ 2, "clw-tune 2\nanything\n" }, { #tune(), h.read_file(path) })
    h.contains(said, "version 2")
    assert.equal(2, #tune { cache = folder .. "/no/such.tune" })
    h.contains(said, "not kept", "folder exists")
    assert.equal(2, #tune { cache = folder })
    h.contains(said, "not an ordinary file")
  end)

  describe("of version 1", function()
    local stored = h.read_file("spec/ops/tune/version1.tune")
    local SWEEPS = {
      { key = "c007b3db539d0c02", program = "84f7d8e2f9e77a3b",
        { index = 1, code = "clw-build-failed", remark = '100% "wrong"\n' },
        { index = 473, seconds = 605448000 / 1e12, spread = 9843000 / 1e12, remark = "DEPTH=8 ROWS=4 group 8x8" } },
      { key = "0000000000000001", program = "cbf29ce484222325", { index = 1, seconds = 2, spread = 0, remark = "" } },
    }

    it("opens, also as an editor or a checkout may have saved it", function()
      for _, contents in ipairs { stored, "\xEF\xBB\xBF" .. stored:gsub("\n", " \r\n\r\n"), stored:sub(1, -2) } do
        h.write_file(path, contents)
        assert.same(SWEEPS, (cache_file.read(path)))
      end
    end)

    it("is refused after any cut or changed byte", function()
      for at = 1, #stored - 2 do
        for _, contents in ipairs { stored:sub(1, at), stored:sub(1, at - 1) .. "~" .. stored:sub(at + 1) } do
          h.write_file(path, contents)
          assert.is_nil((cache_file.read(path)))
        end
      end
    end)
  end)
end)
