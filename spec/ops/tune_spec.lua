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

  it("refuses bad options before any work", function()
    h.raises("clw-invalid-argument", clw.tune)
    h.contains(h.raises("clw-invalid-argument", clw.tune, { context = ctx, source = "" }).message, "range is missing")
    h.contains(h.raises("clw-invalid-argument", tune, { group = { 16 } }), "groups")
    for _, bad in ipairs { { defines = { TURNS = {} } }, { groups = {} }, { groups = 16 }, { repeats = 0 },
      { check = true }, { progress = 1 } } do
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
