-- Random programs give on streams what they give on buffers. A failure names its seed; CLW_SEED runs that one alone.
local clw = require "clw"
local h = require "spec.support.helper"
local support = require "spec.stream.support"

local BUDGETS = { 4 << 10, 16 << 10, 96 << 10 }
local ROUNDING = 2e-4

local function pick(list) return list[math.random(#list)] end

local function flip() return math.random(2) == 1 end

local function random_shape()
  local long, side = math.random(2000, 9000), math.random(40, 130)
  return pick { { long }, { 1, long }, { 2, long }, { long // 3, math.random(2, 9) }, { side, side + math.random(9) },
    { math.random(2, 30), math.random(2, 30), math.random(8, 20) } }
end

local function random_range(length)
  local first, last = math.random(length // 4 + 1), length - math.random(0, length // 4)
  return pick { {}, {}, { first, last }, { last, first, step = -1 }, { first, last, step = math.random(2, 5) } }
end

local function random_key(x)
  return h.list(#x.shape, function(axis) return random_range(x.shape[axis]) end)
end

local function along(x, range)
  local key = h.list(#x.shape, function() return {} end)
  for axis, length in ipairs(x.shape) do
    if length > 2 and key[0] == nil then key[axis], key[0] = range, true end
  end
  key[0] = nil
  return x[key]
end

local function small(x, shape)
  return x.context:buffer(x.dtype, { shape = shape }):random { seed = 5, low = 1, high = 9 }
end

local STEPS = {
  function(x) return x * 3 - 1 end,
  function(x) return x[random_key(x)] end,
  function(x) return x:permute_dims(pick(({ { { 1 } }, { { 2, 1 } }, { { 2, 3, 1 }, { 1, 3, 2 } } })[#x.shape])) end,
  function(x) return along(x, { 1, -3 }) + along(x, { 3 }) end,
  function(x) return x:greater(20):where(x, x:flip()) end,
  function(x) return x - x[{ { 1, 1 } }] end,
  function(x) return x + small(x, { x.shape[#x.shape] <= 40 and x.shape[#x.shape] or 1 }) end,
  function(x) return small(x, { 16 }):take(x:astype("int") & 15, { base = 0 }) + x end,
  function(x) return x:slice(math.random(9), -math.random(9)) end,
  function(x) return x:roll(math.random(-99, 99), { axis = math.random(#x.shape) }) end,
  function(x) return x:pad(math.random(3), { mode = pick { "constant", "edge", "reflect", "wrap" } }) end,
  function(x) return clw.ops.concat({ x, x:flip() }, { axis = math.random(#x.shape) }) end,
}

-- Each gives its result, and whether that has sums of floats in it.
local ENDINGS = {
  function(x) return x end,
  function(x) return x:sum(), true end,
  function(x) return x:argmax() end,
  function(x) return x:sum { axis = math.random(#x.shape) }, true end,
  function(x) return x:argmin { axis = math.random(#x.shape), keepdims = true } end,
  function(x) return x:astype("float"):std { axis = #x.shape > 2 and { 1, 3 } or 1 }, true end,
  function(x) return x:abs():cumulative_sum { axis = math.random(#x.shape), include_initial = flip() }, true end,
  function(x) return x:abs():scan { exclusive = flip() }, true end,
  function(x) return (x:histogram { bins = 7 }) end,
  function(x) return x:quantile(math.random()) end,
  function(x) return x:median { axis = x.shape[1] <= 9 and 1 or #x.shape > 1 and #x.shape or nil } end,
  function(x)
    x = #x.shape > 1 and x:abs() or x:abs():expand_dims(2)
    if x.shape[#x.shape] > 140 then return x:matmul(x:matrix_transpose()), true end
    return x:matrix_transpose():matmul(x), true
  end,
  function(x)
    local path = h.temp_dir() .. "/x.npy"
    clw.save(path, x)
    return clw.load(path)
  end,
  function(x, source)
    local key = random_key(source)
    source[key] = source[key] + source[key]:flip { axis = math.random(#source.shape) } + x[1]
    return source
  end,
  function(_, source)
    local axis, from, to = source.shape[1] > 9 and 1 or #source.shape, {}, {}
    for at = 1, axis do from[at], to[at] = {}, {} end
    from[axis], to[axis] = { 1, -4 }, { 4 }
    if flip() then from, to = to, from end
    source[to] = source[from] * 2
    return source
  end,
}

local function run(seed, source)
  math.randomseed(seed, 1)
  local x = source
  for _ = 1, math.random(h.soak and 3 or 1) do x = pick(STEPS)(x) end
  return ENDINGS[(seed - 1) % #ENDINGS + 1](x, source)
end

describe("a random program", function()
  local only = tonumber(os.getenv("CLW_SEED"))
  local roomy, tight
  setup(function()
    roomy = h.shared_context()
    tight = h.list(#BUDGETS, function(at) return h.shared_context { budget = BUDGETS[at] } end)
  end)

  for seed = only or 1, only or #ENDINGS * (h.soak and 20 or 1) do
    it("gives on a stream what it gives on a buffer, with the seed " .. seed .. " #heavy", function()
      math.randomseed(seed)
      local ctx, dtype = pick(tight), pick { "float", "float", "int" }
      local buffer = roomy:buffer(dtype, { shape = random_shape() }):random { seed = seed, low = 0, high = 50 }
      local got = run(seed, ctx:stream(buffer:read()))
      local want, has_sums = run(seed, buffer)
      local is_rounded = has_sums and (math.type(want) == "float" or type(want) == "userdata" and want.dtype == "float")
      support.same(got, want, is_rounded and ROUNDING or nil, "seed " .. seed)
      got = nil -- luacheck: ignore
      support.check_idle(ctx)
    end)
  end
end)
