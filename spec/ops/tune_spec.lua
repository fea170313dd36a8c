local clw = require "clw"
local h = require "spec.support.helper"

local SOURCE = [[
  kernel void spin(global uint *x, global const uint *step) {
  #if TURNS < 0
  #error turns must not be negative
  #endif
    uint churned = step[0];
    for (int turn = 0; turn < TURNS; turn++) churned = churned * churned + turn;
    x[get_global_id(0)] += TURNS == 13 ? 0 : step[0];
    x[get_global_size(0) + get_global_id(0)] = churned;
  }]]
local MANY_TURNS = h.driver == "oclgrind" and 200 or 500000

describe("clw.tune", function()
  local ctx, x
  setup(function() ctx = h.shared_context { limits = { max_work_group_size = 64 }, profiling = false } end)

  local function tune(options)
    x = ctx:buffer("uint", 128):fill(5)
    local all = { context = ctx, source = SOURCE, range = 64, args = { x, ctx:buffer("uint", { 2 }) }, repeats = 3 }
    for key, value in pairs(options) do all[key] = value end
    return clw.tune(all)
  end

  it("times every combination, fastest first, and prints a chart", function()
    local result = tune { defines = { TURNS = { MANY_TURNS, 1 }, FIXED = 7 }, groups = { 16, { 32 } } }
    assert.same({ 4, 0 }, { #result, #result.skipped })
    assert.equal(result[1], result.best)
    assert.same({ TURNS = 1, FIXED = 7 }, result.best.defines)
    for at = 2, 4 do assert.is_true(result[at - 1].seconds <= result[at].seconds) end
    h.contains(result, "FIXED=7 TURNS=1 group 16", "group 32", "1.00x", ("#"):rep(32))
  end)

  it("restores written arguments before each check and at the end", function()
    local seen = {}
    tune { defines = { TURNS = 1 }, groups = { 16, 32 }, check = function(defines, group, args)
      seen[#seen + 1] = { defines.TURNS, group, args[1][1] }
    end }
    assert.same({ { 1, 16, 7 }, { 1, 32, 7 } }, seen)
    assert.same(h.list(128, 5), x:totable())
  end)

  it("restores them from the host when the budget has no room for a copy", function()
    local tight = h.context { budget = 600 }
    local y = tight:buffer("uint", 128):fill(5)
    local result = tune { context = tight, defines = { TURNS = 1 }, args = { y, tight:buffer("uint", { 2 }) } }
    assert.equal(1, #result)
    assert.same(h.list(128, 5), y:totable())
  end)

  it("restores an image that the kernel writes", function()
    h.needs(ctx.device.image_support, "images")
    local image = ctx:image { format = "rgba", dtype = "float", width = 2, height = 2 }
    local before = image:read():tobytes()
    local result = tune {
      source = [[kernel void paint(write_only image2d_t image) {
        write_imagef(image, (int2)(get_global_id(0), 0), (float4)(1.0f));
      }]],
      range = 2,
      args = { image },
      check = function() return image:read():tobytes() ~= before end,
    }
    assert.same({ 1, before }, { #result, image:read():tobytes() })
  end)

  it("skips what does not build, passes a limit or fails the check, and goes on", function()
    local result = tune {
      defines = { TURNS = { -1, 13, 1 } },
      groups = { 128, 16 },
      check = function() return x[1] == 7, "x[1] is " .. x[1] end,
    }
    assert.same({ 1, { TURNS = 1 }, 16 }, { #result, result.best.defines, result.best.group })
    local codes = h.list(#result.skipped, function(at) return result.skipped[at].error.code end)
    assert.same({ "clw-build-failed", "clw-build-failed", "clw-gpu-limit-exceeded", "clw-check-failed",
      "clw-gpu-limit-exceeded" }, codes)
    h.contains(result, "skipped:", "turns must not be negative", "x[1] is 5")
  end)

  it("skips a check that raises or returns nil", function()
    for _, check in ipairs { function() error("wrong sum") end, function() return nil, "wrong sum" end } do
      local result = tune { defines = { TURNS = 1 }, check = check }
      assert.is_nil(result.best)
      h.contains(result, "no combination ran", "wrong sum")
    end
  end)

  it("takes the range, arguments and groups from functions of the defines", function()
    local y, steps = ctx:buffer("uint", 128), {}
    local result = tune {
      name = "spin",
      defines = { TURNS = { 1, 13 } },
      range = function(defines) return { 16 * defines.TURNS } end,
      args = function(defines) return { y, ctx:buffer("uint", { 10 * defines.TURNS }) } end,
      groups = function(defines) return defines.TURNS == 1 and { 16 } or {} end,
      check = function() return y[16] == 10 and y[33] == 0 end,
      progress = function(done, total) steps[#steps + 1] = done .. "/" .. total end,
    }
    assert.same({ 1, 1, "1/2 2/2" }, { #result, #result.skipped, table.concat(steps, " ") })
  end)

  it("lets other errors through, with the arguments restored", function()
    assert.has_error(function()
      tune { defines = { TURNS = 1 }, progress = function() error("stop", 0) end }
    end, "stop")
    assert.same(h.list(128, 5), x:totable())
  end)

  it("raises the error of a callback, instead of skipping the trial in whose wait it ran", function()
    local function plant(callback) ctx:user_event():on_complete(callback):complete() end
    plant(function() clw.load("no/such/file.npy") end)
    h.raises("clw-io", tune, { defines = { TURNS = 1 } })
    assert.error_matches(function()
      tune { defines = { TURNS = 1 }, check = function()
        plant(function() error("from the callback") end)
        ctx:finish()
      end }
    end, "from the callback")
  end)

  it("hands over the best kernel with its range, and gives each trial a spread", function()
    local result = tune { defines = { TURNS = { MANY_TURNS, 1 } }, groups = { 16 } }
    local best = result.best
    assert.same({ { 64, group = 16 }, 0, false }, { best.range, result.untried, result.cached })
    assert.is_true(best.spread >= 0 and result[2].spread >= 0)
    assert.is_nil(result[2].kernel)
    best.kernel(best.range, x, ctx:buffer("uint", { 3 }))
    assert.same({ 8, 9 }, { x[1], x[65] })
  end)

  it("gives the group to args and range, and calls one that takes none once for each build", function()
    local y, seen, calls = ctx:buffer("uint", 128), {}, 0
    local result = tune {
      defines = { TURNS = 1 },
      groups = { 16, 32 },
      range = function(_, group) return 2 * group end,
      args = function(_, group) return { y, ctx:buffer("uint", { group }) } end,
      check = function(_, group) seen[#seen + 1] = { y[2 * group], y[2 * group + 1] } end,
    }
    assert.same({ 2, { { 16, 16 * 16 }, { 32, 32 * 32 } } }, { #result, seen })
    tune { defines = { TURNS = 1 }, groups = { 16, 32 }, args = function(_)
      calls = calls + 1
      return { y, ctx:buffer("uint", { 1 }) }
    end }
    assert.equal(1, calls)
  end)

  it("leaves out what `where` refuses, without building it", function()
    local result = tune { defines = { TURNS = { -1, 1 } }, groups = { 16, 128 },
      where = function(defines, group) return defines.TURNS > 0 and group < 100 end }
    assert.same({ 1, 0 }, { #result, #result.skipped })
    for _, seconds in ipairs { false, 1 } do
      h.contains(tune { defines = { TURNS = { 1, 2 } }, where = function() end, seconds = seconds or nil },
        "no combination ran", "left out all of the 2 combinations")
    end
  end)

  it("skips what differs from `expect`, within its tolerances", function()
    local want = h.list(128, function(at) return at <= 64 and 7 or 4 end)
    local result = tune { defines = { TURNS = { 13, 1 } }, groups = { 16 }, expect = { ctx:buffer("uint", want) } }
    assert.same({ 1, 1, "clw-check-failed" }, { #result, result.best.defines.TURNS, result.skipped[1].error.code })
    h.contains(result.skipped[1].error.message, "argument 1", "got 5, want 7")
    want[3] = 9
    local function passes(atol)
      return #tune { defines = { TURNS = 1 }, groups = { 16 }, expect = { clw.array("uint", want), atol = atol } }
    end
    assert.same({ 0, 1 }, { passes(1), passes(2) })
  end)

  it("tries one combination however short `seconds` is, and all if they suffice", function()
    local result = tune { defines = { TURNS = 1 }, groups = { 16, 32 }, seconds = 1e-9 }
    assert.same({ 1, 1 }, { #result, result.untried })
    h.contains(result, "time for 1 of 2 combinations")
    result = tune { defines = { TURNS = { -1, 1 } }, groups = { 16, 32 }, seconds = 1e6 }
    assert.same({ 2, 2, 0 }, { #result, #result.skipped, result.untried })
    assert.same(h.list(128, 5), x:totable())
  end)

  it("says when a define is unused or overridden", function()
    local function with(prefix, defines)
      return tune { source = prefix .. SOURCE, defines = defines, groups = { 16 } }
    end
    assert.same({ "the define SPARE is unused: the source never names it" },
      with("// SPARE\n", { TURNS = "INNER", INNER = 1, SPARE = 1 }).notes)
    h.contains(with("#define TURNS 1\n", { TURNS = 2 }), "note: the source overrides the define TURNS")
    for _, prefix in ipairs { "#define TURNS 1\n", "#ifdef TURNS\n#undef TURNS\n#endif\n#define TURNS 1\n" } do
      local result = with(prefix, { TURNS = { 2, 3 } })
      assert.same({ 0, "clw-invalid-argument" }, { #result, result.skipped[1].error.code })
      h.contains(result, "overrides the define TURNS")
    end
    assert.same({}, with("#ifndef TURNS\n#define TURNS 2\n#endif\n", { TURNS = 1 }).notes)
    assert.equal(2, #with("enum { FIRST = TURNS };\n#undef TURNS\n#define TURNS 1\n", { TURNS = { 2, 3 } }))
  end)

  it("says when a difference is within the noise", function()
    local Bench = require "clw.internal.tune.bench"
    local launch = Bench.launch
    h.defer(function() Bench.launch = launch end)
    local times = { [8] = { 0, 10, 12, 8 }, [16] = { 0, 11, 13, 12 }, [32] = { 0, 20, 21, 22 } }
    function Bench:launch() return table.remove(times[self.range.group], 1) end
    local result = tune { defines = { TURNS = 1 }, groups = { 32, 16, 8 } }
    assert.same({ { 10, 2, false }, { 12, 1, true }, { 21, 1, false } },
      h.list(3, function(at) return { result[at].seconds, result[at].spread, result[at].tied } end))
    h.contains(result, "(tied)", "note: TURNS=1 group 16 is within the noise of the best")
  end)

  it("refuses bad options before any work", function()
    h.raises("clw-invalid-argument", clw.tune)
    h.contains(h.raises("clw-invalid-argument", clw.tune, { context = ctx, source = "" }).message, "range is missing")
    h.contains(h.raises("clw-invalid-argument", tune, { group = { 16 } }), "groups")
    for _, bad in ipairs { { defines = { TURNS = {} } }, { groups = {} }, { groups = 16 }, { repeats = 0 },
      { check = true }, { progress = 1 }, { where = 1 }, { seconds = 0 }, { seconds = 0 / 0 }, { cache = "" },
      { expect = {} }, { expect = { [3] = 1 } }, { expect = { "x" } }, { expect = { 1, tol = 1 } },
      { expect = { 1, rtol = -1 } }, { defines = { A = h.list(2000, 1), B = h.list(2000, 1) } } } do
      h.raises("clw-invalid-argument", tune, bad)
    end
  end)
end)

describe("clw.tune in debug mode", function()
  it("puts the arguments back after a launch that ran and then raised", function()
    h.needs(h.driver ~= "oclgrind", "silence about overruns, which it reports itself")
    local ctx = h.context { debug = true }
    local x = ctx:buffer("int", { 1, 2, 3, 4 })
    local source = "kernel void over(global int *x) { x[get_global_id(0)] = 9; }"
    clw.try(clw.tune, { context = ctx, source = source, range = 5, args = { x } })
    assert.same({ 1, 2, 3, 4 }, x:totable())
  end)
end)
