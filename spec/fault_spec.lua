local h = require "spec.support.helper"
local layer = require "spec.support.layer"
local scenarios = require "spec.support.scenarios"

local names = {}
for name in pairs(scenarios) do names[#names + 1] = name end
table.sort(names)

local function is_possible(name)
  return not scenarios[name].needs or scenarios[name].needs(require("clw").device())
end

-- Soaking takes every step of every scenario. A GPU's driver can take a second to make a context, and a wait that
-- polls through a large copy takes thousands of steps.
local function is_thinned(scenario)
  local slow_elsewhere = scenario.makes_context or scenario.copies_much
  return not h.soak and (scenario.builds or scenario.first_use or slow_elsewhere and h.driver ~= "pocl")
end

local calls_made = {}

local function walk(name, source)
  local script = ([[
    print(require("spec.support.walk").run(%q, %q, %q))
    for call in pairs(layer.calls()) do print(call) end]]):format(name, source, is_thinned(scenarios[name]))
  local output = layer.run(script, { timeout = h.soak and 3600 or 300 }).stdout
  calls_made[name] = (calls_made[name] or "") .. output
  return tonumber(output:match("^%d+"))
end

for _, source in ipairs { "driver", "allocator" } do
  describe(("a failure of the %s is survived at each step of #layer"):format(source), function()
    for _, name in ipairs(names) do
      if not (source == "driver" and name == "host_arrays") then
        it(name, function()
          h.needs(is_possible(name), name)
          assert.is_true(walk(name, source) > 0)
        end)
      end
    end
  end)
end

describe("the scenarios #layer", function()
  it("use every OpenCL function that clw.core imports", function()
    local used = {}
    for _, name in ipairs(names) do
      if not calls_made[name] and is_possible(name) then walk(name, "driver") end
      local calls = calls_made[name] or scenarios[name].only_user_of
      h.needs(calls, name)
      for call in calls:gmatch("cl%u%w+") do used[call] = true end
    end
    local imports = h.exits(h.run { "nm", "-D", "--undefined-only", package.searchpath("clw.core", package.cpath) })
    h.contains(imports.stdout, "clCreateBuffer")
    local unused = {}
    for call in imports.stdout:gmatch(" (cl%u%w+)") do
      if not used[call] then unused[#unused + 1] = call end
    end
    assert.same({}, unused)
  end)
end)
