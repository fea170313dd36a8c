local clw = require "clw"
local h = require "spec.support.helper"
local script = require "spec.support.script"

describe("platforms and devices", function()
  it("lists every device under its platform", function()
    local names = {}
    for _, platform in ipairs(clw.platforms()) do
      for _, device in ipairs(platform:devices()) do
        assert.equal(platform, device.platform)
        names[#names + 1] = device.name
      end
    end
    assert.is_true(#names > 0)
    assert.same(names, h.list(#clw.devices(), function(i) return clw.devices()[i].name end))
  end)

  it("gives equal objects for one device", function()
    assert.equal(clw.device(), clw.device())
    assert.equal(clw.devices()[1], clw.device(1))
    assert.equal(clw.devices()[1], clw.device(1.0))
    assert.equal("userdata", type(clw.device().handle))
  end)

  it("selects by type, and by part of a device, vendor or platform name in any case", function()
    local device = clw.device()
    assert.equal(device.type, clw.device(device.type).type)
    assert.equal(device.name, clw.device(device.name:upper()).name)
    assert.equal(device.name, clw.device(device.name:lower():sub(2, -2)).name)
    assert.equal(device.vendor, clw.device(device.vendor:upper()).vendor)
    assert.equal(device.platform, clw.device(device.platform.name:lower()).platform)
  end)

  it("takes a selector as plain text, not as a pattern", function()
    assert.equal(0, #clw.devices(".*"))
    assert.equal(0, #clw.devices("[%"))
  end)

  it("lists what is there when nothing matches", function()
    assert.equal(0, #clw.devices("no such device"))
    local err = h.raises("clw-no-device", clw.device, "no such device")
    h.contains(err.message, "no such device")
    h.contains(err.hint, clw.device().name)
    for _, index in ipairs { 0, -1, #clw.devices() + 1, math.maxinteger, math.mininteger } do
      h.raises("clw-no-device", clw.device, index)
    end
  end)

  it("refuses a selector of another kind", function()
    for _, selector in ipairs { true, print, 1.5, 0 / 0, io.stdout } do
      h.raises("clw-invalid-argument", clw.device, selector)
    end
  end)

  it("follows CLW_DEVICE, unless the script chooses", function()
    script.passes([[
      contains(raises("clw-no-device", clw.device), "CLW_DEVICE", "missing card")
      raises("clw-no-device", clw.context)
      assert(clw.device(1).name)
      clw.context(1):release()
    ]], { env = { CLW_DEVICE = "missing card" } })
    script.passes("assert(clw.device() == clw.devices()[1])", { env = { CLW_DEVICE = "1" } })
    script.passes("assert(clw.device())", { env = { CLW_DEVICE = "" } })
  end)
end)

describe("with no OpenCL platform", function()
  local function without_platform(source)
    return script.passes(source, { env = { OCL_ICD_VENDORS = h.temp_dir(), OCL_ICD_FILENAMES = false } })
  end

  it("the lists are empty, and asking for a device says what to install", function()
    local result = without_platform [[
      assert(#clw.platforms() == 0 and #clw.devices() == 0 and #clw.devices("gpu") == 0)
      for _, ask in ipairs { clw.device, clw.context } do
        contains(raises("clw-no-platform", ask).hint:lower(), "install", "pocl")
      end
    ]]
    assert.equal("", result.stdout .. result.stderr)
  end)

  it("host arrays and structs work", function()
    without_platform [[
      local a = clw.array("int", { { 1, 2 }, { 3, 4 } })
      a:rows(1, 1):write(a:rows(2, 2))
      a:slice(4):fill(9)
      assert(table.concat(a:read():totable(), " ") == "3 4 3 9")
      local b = clw.array("int", 4)
      clw.wait { a:read_async(b) }
      assert(b[4] == 9 and clw.poll())
      assert(clw.array(clw.struct("pair", { { "x", "int" }, { "y", "float" } }), { { y = 2 } })[1].y == 2)
    ]]
  end)
end)
