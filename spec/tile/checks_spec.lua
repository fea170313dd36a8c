local h = require "spec.support.helper"
local checks = require "clw.internal.checks"
local clw = require "clw"

describe("the option checker", function()
  local read = checks.options({
    flag = checks.default(checks.flag, true), count = checks.integer(1, 8), share = checks.number(0, 1),
    size = checks.size, name = checks.string, side = checks.choice("left", "right"), dtype = checks.dtype,
  }, {
    axes = checks.one_or_list(checks.integer()), names = checks.list_of(checks.string), queue = checks.object("queue"),
    progress = checks.either(checks.flag, checks.func),
  })

  it("gives each value in one form, and leaves the caller's table alone", function()
    local given = { flag = false, count = 8.0, size = "2KiB", side = "left", dtype = "float32", axes = -1,
      names = { "a" }, progress = false }
    local options = read(given, "f")
    assert.same({ flag = false, count = 8, size = 2048, side = "left", dtype = "float", axes = { -1 },
      names = { "a" }, progress = false }, options)
    assert.equal("integer", math.type(options.count))
    assert.equal("2KiB", given.size)
    assert.same({ flag = true, count = 2 }, read(setmetatable({}, { __index = { count = 2 } }), "f"))
  end)

  it("makes nothing for options that were left out", function()
    assert.same({ flag = true }, read(nil, "f"))
    assert.equal(read(nil, "f"), read(nil, "g"))
    assert.has_error(function() read(nil, "f").count = 1 end)
  end)

  it("names the call, the option and the value that it refuses", function()
    for name, values in pairs {
      flag = { 0 }, count = { 0, 9, 1.5, "2", false }, share = { 0 / 0, 2, "1" }, size = { -1, "lots", {} },
      name = { 1 }, side = { "up", 0 / 0 }, dtype = { 4 }, axes = { 0.5, { 1, "2" } }, queue = { clw.null, {} },
      names = { "a", { "a", nil, "c" }, { "a", b = "b" } }, progress = { "yes" },
    } do
      for _, value in ipairs(values) do
        h.contains(h.raises("clw-invalid-argument", read, { [name] = value }, "f").message,
          ("f: the option %s cannot be %s"):format(name, checks.show(value)))
      end
    end
    h.contains(h.raises("clw-invalid-argument", read, { cuont = 1 }, "f").message, "did you mean 'count'")
    h.raises("clw-invalid-argument", read, { 1 }, "f")
    h.raises("clw-invalid-argument", read, "count", "f")
    local needy = checks.options { name = checks.required(checks.string) }
    h.contains(h.raises("clw-invalid-argument", needy, nil, "f").message, "name is missing")
  end)

  it("refuses a released object", function()
    local queue = h.context():queue()
    assert.equal(queue, read({ queue = queue }, "f").queue)
    queue:release()
    h.raises("clw-released", read, { queue = queue }, "f")
  end)
end)
