-- Each example on arrays prints what its twin in NumPy prints, from the same random numbers, in about as many lines.
local clw = require "clw"
local h = require "spec.support.helper"
local numpy = require "spec.array.numpy"
local methods = require("clw.core").private.classes.memory.methods

local REPLAY = [[
import runpy, sys, types, numpy as np
folder, sys.argv = sys.argv[1], sys.argv[2:]
numbers = iter(range(1, 100))
def draw(shape): return np.load(f"{folder}/{next(numbers)}.npy").reshape(shape).astype(float)
np.random.default_rng = lambda seed: types.SimpleNamespace(random=draw, standard_normal=draw)
runpy.run_path(sys.argv[0])
]]
local NUMBER = "%-?%d+%.?%d*"

--- Runs an example, saves each array of random numbers that it makes, and returns what it prints.
local function run_example(path, folder, ...)
  local printed, draws, random = {}, 0, clw.ops.random
  function methods.random(...)
    draws = draws + 1
    local out = random(...)
    clw.save(("%s/%d.npy"):format(folder, draws), out)
    return out
  end
  h.defer(function() methods.random = random end)
  local globals = { arg = { ... }, print = function(line) printed[#printed + 1] = line .. "\n" end }
  assert(loadfile(path, "t", setmetatable(globals, { __index = _G })))()
  return table.concat(printed)
end

local function lines_of_code(path)
  local count = 0
  for line in io.lines(path) do count = count + ((line:find("^%s*$") or line:find("^%s*%-%-")) and 0 or 1) end
  return count
end

describe("the example", function()
  for name, tolerance in pairs { clusters = 1e-3, network = 2e-2, filters = 1e-3, heat = 1e-4, prices = 1e-4 } do
    it(name .. " agrees with NumPy", function()
      h.needs(h.driver ~= "oclgrind", "speed")
      local example = ("%s/examples/array_%s.lua"):format(h.root, name)
      local twin, folder = ("%s/spec/array/twins/array_%s.py"):format(h.root, name), h.temp_dir()
      local pictures = name == "filters" and { folder .. "/got.pgm", folder .. "/wanted.npy" }
      local got = run_example(example, folder, table.unpack(pictures and { "128", pictures[1] } or {}))
      local wanted = h.python(REPLAY, { folder, twin, table.unpack(pictures and { "128", pictures[2] } or {}) }).stdout
      assert.equal((wanted:gsub(NUMBER, "N")), (got:gsub(NUMBER, "N")))
      local next_wanted = wanted:gmatch(NUMBER)
      for number in got:gmatch(NUMBER) do
        local expected = tonumber(next_wanted())
        assert.near(expected, tonumber(number), tolerance * math.abs(expected), got .. wanted)
      end
      if pictures then numpy.check(clw.load(pictures[1]), "wanted", { wanted = clw.load(pictures[2]) }) end
      assert.is_true(lines_of_code(example) <= 1.6 * lines_of_code(twin))
    end)
  end
end)
