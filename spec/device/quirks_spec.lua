local h = require "spec.support.helper"
local clw = require "clw"
local private = require("clw.core").private

describe("quirks", function()
  it("each have one row in docs/drivers.md, with drivers and a reason", function()
    local rows, defined = {}, {}
    local section = h.read_file("docs/drivers.md"):match("\n## Quirks\n(.*)")
    for name, drivers, reason in section:gmatch("\n| `([%w_]+)` |([^|\n]*)|([^\n]*)|") do
      assert(not rows[name], name .. " has two rows")
      assert(drivers:find("%a") and reason:find("%a"), name .. " is not explained")
      rows[name] = true
    end
    for name in pairs(private.quirks(clw.device())) do defined[name] = true end
    assert.is_true(defined.remote)
    assert.same(defined, rows)
  end)

  local function forced(list)
    return h.run_lua([[
      local quirks = require("clw.core").private.quirks(require("clw").device())
      print(quirks.remote, quirks.int_offsets)]], { env = { CLW_FORCE_QUIRKS = list } })
  end

  it("are turned on and off by CLW_FORCE_QUIRKS", function()
    assert.equal("true\tfalse\n", h.exits(forced("remote,-int_offsets")).stdout)
    assert.equal("false\ttrue\n", h.exits(forced("remote, int_offsets, -remote")).stdout)
  end)

  it("cannot be forced by a name that does not exist", function()
    h.contains(h.exits(forced("remot"), 1).stderr, "clw-invalid-argument", "no quirk named 'remot'")
  end)
end)
