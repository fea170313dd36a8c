local h = require "spec.support.helper"
local layer = require "spec.support.layer"

describe("the test layer #layer", function()
  describe("checks the rules of coarse-grain SVM", function()
    local function take_steps(steps)
      h.needs(h.driver == "pocl", "host access to unmapped SVM")
      local script = [[
        require("spec.support.layer").attach()
        io.write(require "spec.support.misuse"(...))]]
      local env = { OPENCL_LAYERS = layer.path, CLW_LAYER_LOG = false }
      return h.exits(h.run_lua(script, { args = steps, env = env }))
    end

    it("and accepts a program that keeps them", function()
      local result = take_steps { "map", "poke", "unmap", "fill", "finish", "map", "peek", "unmap", "finish", "free" }
      assert.same({ "7", "" }, { result.stdout, result.stderr })
    end)

    it("and gives poison to a read without a map", function()
      assert.equal(tostring(0xA5), take_steps({ "fill", "finish", "peek", "free" }).stdout)
    end)

    for message, steps in pairs {
      ["written with neither a map"] = { "fill", "finish", "poke", "free" },
      ["overlaps a map"] = { "map", "map", "free" },
      ["has no matching map"] = { "unmap", "finish", "free" },
      ["uses coarse-grain SVM that is mapped"] = { "map", "fill", "finish", "free" },
      ["while a command still uses the memory"] = { "hold", "fill", "free" },
      ["svm that the caller does not hold"] = { "free", "free" },
      ["1 svm object(s) were never released"] = {},
    } do
      it("and reports: " .. message, function() h.contains(take_steps(steps).stderr, "layer violation", message) end)
    end
  end)
end)
