local h = require "spec.support.helper"
local lfs = require "lfs"

local function files_in(folder)
  local names = {}
  for name in lfs.dir(folder) do
    if name ~= "." and name ~= ".." then names[#names + 1] = name end
  end
  table.sort(names)
  return names
end

local add_to_batch = require("spec.support.batch").new()

describe("the example", function()
  for _, name in ipairs(files_in("examples")) do
    if name:find("%.lua$") and not name:find("^array_") then -- spec/array/examples_spec.lua runs those
      local run = add_to_batch { path = h.root .. "/examples/" .. name }
      it(name .. " runs, checks its own result and leaves no file behind", function()
        h.needs_modules_of(h.read_file("examples/" .. name))
        local output, folder = run()
        assert.not_equal("", output)
        assert.same({}, files_in(folder))
      end)
    end
  end
end)

describe("the demo", function()
  it("shows the error, streams within the budget, cleans up, and leaves a result that NumPy reads #heavy", function()
    local folder = h.temp_dir()
    local command = { h.lua, h.root .. "/examples/larger_than_memory.lua", "24MiB", "4MiB", "result.npy" }
    local result = h.exits(h.run(command, { cwd = folder, timeout = 300 }))
    h.contains(result.stdout, "clw-gpu-oom: cannot allocate 24 MiB", "4 MiB budget", "All 6291456 results are right.")
    h.contains(result.stdout, "each mean is within", "elements are below 98989, which is right.")
    h.contains(result.stderr, "100%")
    assert.is_nil(lfs.attributes(assert(result.stdout:match("floats to (%S+)"))))
    h.python([[
import sys, numpy
y = numpy.load(sys.argv[1])
assert y.dtype == numpy.float32 and numpy.array_equal(y, 2 * (numpy.arange(6291456) % 100003 + 1) + 1)
]], { folder .. "/result.npy" })
  end)
end)
