local clw = require "clw"
local h = require "spec.support.helper"
local support = require "spec.stream.support"

local ops, same, traffic = clw.ops, support.same, support.traffic

describe("a stream that is several times the budget", function()
  local ctx, roomy, array, buffer, s
  setup(function() ctx, roomy = h.shared_context { budget = "32KiB" }, h.shared_context() end)
  before_each(function()
    buffer = roomy:buffer("float", { shape = { 24, 1500 } }):random { seed = 1 }
    array = buffer:read()
    s = ctx:stream(array)
  end)
  after_each(function() support.check_idle(ctx) end)

  local WEIGHTS = { { 1, 2, 3, 4 }, { 5, 6, 7, 8 }, { 9, 10, 11, 12 } }

  for name, make in pairs {
    concat = function(x) return ops.concat { x, x.context:buffer("float", { shape = { 1, 1500 } }):fill(3), x } end,
    ["concat of many, side by side"] = function(x) return ops.concat({ x, x, x:flip(), x, x }, { axis = 2 }) end,
    ["concat in flat order"] = function(x) return ops.concat({ x:transpose(), x }, { axis = false }) end,
    stack = function(x) return ops.stack({ x, x:flip() }, { axis = 2 }) end,
    roll = function(x) return x:roll({ 5, -700 }, { axis = { 1, 2 } }) end,
    ["roll in flat order"] = function(x) return x:transpose():roll(77) end,
    tile = function(x) return x:tile { 2, 2 } end,
    repeat_ = function(x) return x:repeat_(3, { axis = 1 }) end,
    diff = function(x) return x:diff { prepend = 1, n = 5 } end,
  } do
    it("gives a buffer's result for " .. name, function()
      assert.equal("stream", make(s).kind)
      same(make(s), make(buffer))
    end)
  end

  for _, mode in ipairs { "constant", "edge", "reflect", "wrap" } do
    it("is padded and filtered in the mode " .. mode, function()
      local options = { mode = mode, value = mode == "constant" and 7 or nil }
      same(s:pad({ { 50, 1 }, { 0, 3 } }, options), buffer:pad({ { 50, 1 }, { 0, 3 } }, options))
      same(s:correlate(WEIGHTS, options), buffer:correlate(WEIGHTS, options), 1e-6)
    end)
  end

  it("is filtered by weights that are longer than an axis", function()
    same(s:rows(1, 2):correlate(WEIGHTS), buffer:rows(1, 2):correlate(WEIGHTS), 1e-6)
  end)

  it("is joined into a file in one pass, and through a temporary only where the runs are short", function()
    local path = h.temp_dir() .. "/x.npy"
    local function save(make)
      local read, temporaries = traffic(function() clw.save(path, make(s)) end)
      same(clw.load(path), make(buffer))
      return { read // array.size, temporaries }
    end
    assert.same({ 2, 0 }, save(function(x) return ops.concat({ x, x }, { axis = 2 }) end))
    assert.same({ 4, 1 }, save(function(x) return ops.stack({ x, x }, { axis = 3 }) end))
  end)

  it("is rolled and filtered in place", function()
    for _, u in ipairs { s, buffer } do
      u[{}] = u:roll(1, { axis = 1 })
      u[{}] = u:correlate(WEIGHTS)
    end
    same(array, buffer, 1e-6)
  end)

  it("keeps the weights that a filter had, and raises after a write to its array", function()
    local weights = ctx:buffer("float", WEIGHTS)
    local filtered, rolled = s:correlate(weights), s:roll(1)
    weights:fill(0)
    same(filtered, buffer:correlate(WEIGHTS), 1e-6)
    array[1] = 0
    h.contains(h.raises("clw-invalid-argument", rolled.read, rolled).message, "out of date")
  end)

  it("goes through a long chain of steps that each read the one before twice", function()
    local start = clw.array("int", { 1, 0, 0, 0, 0, 0, 0 })
    local function stepped(x)
      for _ = 1, 200 do x = x:roll(1) - x:roll(-1) end
      return x:roll(2)
    end
    local result, out = stepped(ctx:stream(start)), ctx:buffer("int", 7)
    h.contains(tostring(result), "needs a pass over its data")
    out[{}] = result
    same(out, stepped(roomy:buffer(start)))
    ctx:stream(start)[{}] = stepped(ctx:stream(start))
    same(start, out)
  end)

  it("is needed whole for more than 256 pieces", function()
    local part = s[{ { 1, 1 }, { 1, 9 } }]
    same(part:tile { 1, 300 }, buffer[{ { 1, 1 }, { 1, 9 } }]:tile { 1, 300 })
    h.contains(h.raises("clw-gpu-oom", function() return s:tile { 20, 20 }:sum() end).message, "does not fit")
  end)
end)
