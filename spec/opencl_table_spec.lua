local h = require "spec.support.helper"

local HEADER = [[
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#include <CL/cl.h>
]]

local function names_in(text, pattern)
  local set = {}
  for name in text:gmatch(pattern) do set[name] = true end
  return set
end

local function missing_from(set, wanted)
  local names = {}
  for name in pairs(wanted) do
    if not set[name] then names[#names + 1] = name end
  end
  table.sort(names)
  return table.concat(names, ", ")
end

local function assert_agree(page, truth)
  assert.is_true(truth.clCreateBuffer)
  assert.same({ missing = "", extra = "" }, { missing = missing_from(page, truth), extra = missing_from(truth, page) })
end

describe("docs/opencl.md #install", function()
  local listed, called = {}, {}
  setup(function()
    for line in io.lines(h.root .. "/docs/opencl.md") do
      local functions, answer, explanation = line:match("^| (`cl.-) | (.-) | (.-) |$")
      for name in (functions or ""):gmatch("`(cl%w+)`") do
        assert(not listed[name], name .. " is listed twice")
        assert((answer == "yes" or answer == "no") and #explanation > 0, name .. " is not explained")
        listed[name], called[name] = true, answer == "yes" or nil
      end
    end
  end)

  it("has every function of CL/cl.h, and no other", function()
    local header = h.exits(h.run("${CC:-cc} $CPPFLAGS -E -P -x c -", { stdin = HEADER })).stdout
    assert_agree(listed, names_in(header, "%f[%w_](cl%u%w+)%s*%("))
  end)

  it("says of just those that clw.core imports that they are called", function()
    local imports = h.exits(h.run { "nm", "-D", "--undefined-only", package.searchpath("clw.core", package.cpath) })
    assert_agree(called, names_in(imports.stdout, " (cl%u%w+)"))
  end)
end)
