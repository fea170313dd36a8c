local clw = require "clw"
local expression = require "clw.internal.ops.expression"
local h = require "spec.support.helper"
local s = require "spec.ops.support"
local ops = clw.ops

describe("an expression", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  it("keeps the sign of what abs and abs_diff meet", function()
    local variables = { a = ctx:buffer("int", { -1, 2, -3 }), b = ctx:buffer("int", { 1, 1, -(1 << 31) }) }
    s.holds({ -1 - 10 + 100, 1 + 100, -1 }, ops.map(
      "a / abs(a) + (abs(abs((long)a) - 9) * -1 / 2 + 3) * 10 + (abs_diff(a, b) - 3 < 0) * 100", variables,
      { dtype = "int" }))
  end)

  it("lets the compiler say whether a Lua number meets an integer", function()
    local variables = { x = ctx:buffer("float", { 1, 2, 3, 7 }), k = 2 }
    s.holds({ 0, 1111, 1111, 3333 }, ops.map(
      "(unsigned)x / k + (size_t)x / k * 10 + convert_int(x) / k * 100 + (int)x * CHAR_BIT / 8 / k * 1000", variables))
    s.holds({ 0.5, 1, 1.5, 3.5 }, ops.map("ldexp(x, 0) / k", variables))
  end)

  it("takes a count that the arrays' type does not hold", function()
    local x = ctx:buffer("uchar", 1000):fill(1)
    assert.equal(500 + 300 + 1000,
      ops.reduce("(i < n ? x : 0) + (i % n >= m + m) + (x > least)", { x = x, n = 500, m = 175, least = -1 }))
    for _, text in ipairs { "i < n ? n : x", "max(x, n)", "(x > 0) * n", "i < 3 ? n : 0", "x % n" } do
      h.contains(h.raises("clw-invalid-argument", ops.map, text, { x = x, n = 500 }).message, "n is 500")
    end
  end)

  it("rounds a double to half once", function()
    s.needs_doubles(ctx)
    local x = ctx:buffer("double", { 65519.999, 1 + 2 ^ -11 + 2 ^ -40 })
    s.holds({ 65504, 1 + 2 ^ -10 }, ops.map("x", { x = x }, { dtype = "half" }))
  end)

  it("nests min, max, clamp and abs without doubling its source", function()
    local text = "x"
    for n = 1, 10 do text = ("max(min(abs(clamp(%s, -99, 99)) + 1, 50), x + %d)"):format(text, n) end
    assert.is_true(#expression.parse("ops.map", text):source() < 40 * #text)
    s.holds({ 30, 50, 110 }, ops.map(text, { x = ctx:buffer("int", { -20, 40, 100 }) }))
  end)

  it("marks a mistake inside such calls", function()
    local err = h.raises("clw-build-failed", ops.map, "max(min(x, 0.5), oops)", { x = ctx:buffer("float", 1) })
    h.contains(err.message, "'oops'", "\n" .. (" "):rep(4 + 17) .. "^")
  end)

  it("is refused at once if it would crash the compiler", function()
    local variables = { x = ctx:buffer("float", 1) }
    for text, limit in pairs {
      [("x + "):rep(50000) .. "x"] = "20000", [("("):rep(251) .. "x" .. (")"):rep(251)] = "250",
      [("!"):rep(4000) .. "x"] = "1024", [("(float)"):rep(2000) .. "x"] = "1024",
      [("x ? x : "):rep(2000) .. "x"] = "1024", [("*&"):rep(2000) .. "x"] = "1024",
    } do
      h.contains(h.raises("clw-invalid-size", ops.map, text, variables).message, "more than " .. limit)
    end
  end)

  it("takes as many arrays as a kernel's arguments allow", function()
    local whole, most = ctx:buffer("float", 5000):fill(1), (ctx.device.max_parameter_size - 32) // 16
    local function sum(count)
      local variables, names = {}, h.list(count, function(at) return "a" .. at end)
      for at, name in ipairs(names) do variables[name] = whole:slice(at, at) end
      return ops.map(table.concat(names, " + "), variables)[1]
    end
    assert.equal(62, sum(62))
    h.contains(h.raises("clw-limit-exceeded", sum, math.min(3 * most, 4000)).message, "max_parameter_size")
    h.raises("clw-limit-exceeded", sum, 5000)
  end)

  it("is the same text under a Turkish locale, as is all generated code", function()
    local locales = h.temp_dir()
    h.run { "localedef", "-i", "tr_TR", "-f", "ISO-8859-9", locales .. "/dotless" }
    local result = h.exits(h.run_lua([[
      if not os.setlocale("dotless") then return io.write("no locale") end
      local clw = require "clw"
      local ctx, ops = clw.context(), clw.ops
      local x = ctx:buffer("int", { 3, -7, 5 })
      assert(ops.max(x) == 5 and ops.min(x) == -7)
      assert(ops.map("min(I * 0.5, k) + i", { I = x, k = 0.25 }, { dtype = "float" })[1] == 0.25)
      assert((x * 0.5):sin():astype("int"):isfinite()[1])
      assert(select(2, clw.try(ops.map, "x", { x = x, ["\xFD"] = 1 })).code == "clw-invalid-argument")
      local topics, api = require "clw.internal.help.topics", require "clw.internal.help.api"
      assert(topics.find("OPS.MIN")[1] == topics.find("ops.min")[1] and api.class_for("image").name == "clw.Image")
      io.write(("i"):upper(), tostring(0.5))
    ]], { env = { LOCPATH = locales } }))
    h.needs(result.stdout ~= "no locale", "localedef and the locale tr_TR")
    assert.equal("\xDD0,5", result.stdout)
  end)
end)
