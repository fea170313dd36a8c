local h = require "spec.support.helper"
local layer = require "spec.support.layer"

local SEEDS, STEPS = h.soak and 300 or 4, h.soak and 3000 or 1000

describe("random operations agree with a model in plain Lua, under the most aggressive collector", function()
  local function source(first_seed, context_options)
    local steps = h.driver == "oclgrind" and STEPS // 4 or STEPS
    local last_seed = first_seed + SEEDS - 1
    return ('require("spec.support.model_run")(%d, %d, %d, %s)'):format(first_seed, last_seed, steps, context_options)
  end
  local LONG = { timeout = h.soak and 3600 or 120 }

  it("on the device as it is", function() h.exits(h.run_lua(source(1000, "nil"), LONG)) end)

  it("in debug mode, where correct use trips no guard", function()
    h.exits(h.run_lua(source(2000, "{ debug = true }"), LONG))
  end)

  it("while buffers spill", function() h.exits(h.run_lua(source(4000, '{ budget = "1MiB", spill = true }'), LONG)) end)

  it("for graphs of stored pointers that both Lua and kernels rewire #layer", function()
    h.needs((require("clw").device().svm_capabilities or {}).coarse_grain_buffer, "SVM")
    local run = ('require("spec.support.graph_run")(1, %d, %d)'):format(SEEDS, STEPS // 2)
    layer.run('layer.pose("coarse_svm"); ' .. run, LONG)
    layer.run(run, LONG)
  end)

  it("on a discrete card with coarse SVM, breaking no rule and leaking nothing #layer", function()
    layer.run('layer.pose("discrete", "coarse_svm"); ' .. source(3000, "nil"), LONG)
  end)
end)
