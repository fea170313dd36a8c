local clw = require "clw"
local h = require "spec.support.helper"
local kernels = require "spec.support.kernels"

describe("a byte size", function()
  it("is a number, or a string with a binary or decimal unit in any case", function()
    for text, bytes in pairs {
      ["0"] = 0, ["17"] = 17, ["17B"] = 17, ["48kib"] = 48 << 10, ["48KB"] = 48000, ["256MiB"] = 256 << 20,
      ["1.5 GB"] = 1500000000, ["1.5GiB"] = 3 << 29, ["2 TiB"] = 2 << 40, ["3tb"] = 3 * 10 ^ 12, [" 1 MB "] = 10 ^ 6,
      ["0.1GB"] = 10 ^ 8, ["4.35 KB"] = 4350, ["9007199254740993"] = 9007199254740993,
      ["48K"] = 48 << 10, ["512M"] = 512 << 20, ["1G"] = 1 << 30, ["1Gi"] = 1 << 30, ["1.5 g"] = 3 << 29,
      ["2t"] = 2 << 40, ["64mi\r\n"] = 64 << 20,
      [4096] = 4096, [1e6] = 1000000, [2 ^ 40] = 1 << 40,
    } do
      assert.equal(bytes, clw.size(text), text)
      assert.equal("integer", math.type(clw.size(text)), text)
    end
  end)

  it("is refused when malformed, negative, fractional or too large", function()
    for _, size in ipairs {
      "", "MiB", "-1", "-1KiB", "1 2", "1,5GB", "1.2.3MB", "12 parsecs", "1MiBs", "nan", "inf", "1KiB\0",
      "99999999999TiB", "K", "1i", "1iB", "1KK", "1Kbi", "1X",
      "99999999999999999999", -1, 0.5, 0 / 0, math.huge, 2 ^ 63, true, {},
    } do
      h.raises("clw-invalid-argument", clw.size, size)
    end
    h.raises("clw-invalid-argument", clw.size)
    h.contains(h.raises("clw-invalid-argument", clw.size, "12 parsecs"), "12 parsecs", "MiB")
  end)
end)

describe("a float with an integer value", function()
  it("serves wherever an integer does", function()
    local ctx = h.context { budget = 2 ^ 24 }
    local buffer = ctx:buffer("int", 1e2)
    buffer[2.0] = 3.0
    kernels.of(ctx).add({ 1.0, group = 1.0, offset = { 0.0 } }, buffer, 1e2, 2 ^ 2)
    assert.same({ 4, 7 }, buffer:slice(1.0, 2.0):totable())
    assert.same({ 10, 10 }, buffer:reshape(1e1, 1e1).shape)
    assert.equal(7, buffer[2.0])
    assert.equal(6, #clw.array("int", { shape = { 2.0, 3.0 } }))
  end)
end)

describe("options", function()
  local ctx, buffer, host, add
  setup(function()
    ctx = h.shared_context()
    buffer, host, add = ctx:buffer("int", 4), clw.array("int", 4), kernels.of(ctx).add
  end)

  for _, call in ipairs {
    { "clw.context", "budget", function(options) clw.context(options) end },
    { "clw.array", "label", function(options) clw.array("int", 1, options) end },
    { "ctx:queue", "out_of_order", function(options) ctx:queue(options) end },
    { "ctx:buffer", "uninitialized", function(options) ctx:buffer("int", 1, options) end },
    { "ctx:pinned", "label", function(options) ctx:pinned("int", 1, options) end },
    { "ctx:svm", "fallback", function(options) ctx:svm("int", 1, options) end },
    { "m:read", "extent", function(options) buffer:read(host, options) end },
    { "m:write", "origin", function(options) buffer:write(host, options) end },
    { "m:read_async", "queue", function(options) buffer:read_async(host, options) end },
    { "m:write_async", "unordered", function(options) buffer:write_async(host, options) end },
    { "m:fill", "queue", function(options) buffer:fill(0, options) end },
    { "m:map", "queue", function(options) buffer:map("r", options) end },
    { "queue:marker", "wait", function(options) ctx.default_queue:marker(options) end },
  } do
    local name, option, call_with = table.unpack(call)

    it("of " .. name .. " name the nearest valid one, and must be a table of names", function()
      local misspelt = option:sub(1, 2) .. option:sub(4)
      local err = h.raises("clw-invalid-argument", call_with, { [misspelt] = true })
      h.contains(err.message, misspelt)
      h.contains(err.hint, option)
      h.raises("clw-invalid-argument", call_with, true)
      h.raises("clw-invalid-argument", call_with, { "positional" })
      h.raises("clw-invalid-argument", call_with, { [option] = print })
    end)
  end

  it("of a range and of limits name the nearest valid one", function()
    h.contains(h.raises("clw-invalid-argument", add, { 1, gruop = 1 }, buffer, 0, 0).hint, "group")
    h.contains(h.raises("clw-invalid-argument", clw.context, { limits = { local_mem = 1 } }).hint, "local_mem_size")
  end)

  it("with a fixed set of values list them", function()
    h.contains(h.raises("clw-invalid-argument", ctx.buffer, ctx, "int", 1, { access = "x" }), "access", "rw")
    h.contains(h.raises("clw-invalid-argument", ctx.buffer, ctx, "int", 1, { host = "copy" }), "alloc", "use")
    h.contains(h.raises("clw-invalid-argument", ctx.svm, ctx, "int", 1, { mode = "course" }), "coarse")
    h.contains(h.raises("clw-invalid-argument", buffer.map, buffer, "x"), "rw")
  end)

  it("want a queue for `queue` and a list of events for `wait`", function()
    local event = buffer:write_async(host)
    for _, options in ipairs {
      { queue = ctx }, { queue = 1 }, { wait = 1 }, { wait = { 1 } }, { wait = { buffer } },
      { wait = { event, false } },
      { wait = { first = event } }, { wait = { nil, event } },
    } do
      h.raises("clw-invalid-argument", buffer.fill, buffer, 1, options)
    end
    buffer:fill(1, { wait = {} })
    buffer:fill(2, { wait = h.list(300, event) })
    assert.same({ 2, 2, 2, 2 }, buffer:totable())
  end)
end)

describe("a report", function()
  it("names the nearest field for a misspelt one, and gives nil for one that it may lack", function()
    local ctx = h.context()
    h.contains(h.raises("clw-invalid-argument", function() return ctx:memory().usd end), "'used'")
    h.contains(h.raises("clw-invalid-argument", function() return clw.limits.of(ctx).safe_memry end), "'safe_memory'")
    assert.is_nil(clw.limits.of(ctx.device).budget)
  end)
end)

describe("a first mistake points to its cure:", function()
  it("a context's method taken from clw", function()
    h.contains(h.raises("clw-invalid-argument", function() return clw.buffer end).hint, "ctx:buffer")
  end)

  it("an operator that memory lacks", function()
    h.contains(h.raises("clw-invalid-argument", function() return clw.array("int", 1) < 2 end).hint, "less")
  end)
end)
