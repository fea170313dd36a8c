local clw = require "clw"
local sort_rows = require "clw.internal.ops.sort_rows"
local h = require "spec.support.helper"
local s = require "spec.ops.support"
local ops = clw.ops

local NAN, INF = 0 / 0, math.huge
local LENGTHS = h.driver == "oclgrind" and { 0, 1, 67, 601 } or { 0, 1, 2, 67, 8192, 20011 }

--- The indices of the keys in stable order, with NaN last.
local function stable_order(dtype, keys, descending)
  local order, less = h.sequence(#keys), s.less(dtype)
  table.sort(order, function(first, second)
    local a, b = keys[first], keys[second]
    if a == b or a ~= a and b ~= b then return first < second end
    if a ~= a or b ~= b then return b ~= b end
    if descending then return less(b, a) end
    return less(a, b)
  end)
  return order
end

local function keys_of(dtype, length)
  local keys = s.values(dtype, length)
  local special = s.is_float(dtype) and { NAN, -NAN, INF, -INF, 0.0, -0.0, 2 ^ -24, -2 ^ -24 }
    or { 0, s.wrap(dtype, -1), s.wrap(dtype, 127), s.wrap(dtype, math.maxinteger), s.wrap(dtype, math.mininteger) }
  for at = 1, length do
    if s.is_float(dtype) then keys[at] = math.random(-2000, 2000) * 2.0 ^ math.random(-8, 4) end
    if at % 5 == 0 then keys[at] = special[math.random(#special)] end
  end
  return keys
end

local function sorts_with_indices(ctx, dtype, length, offset, descending)
  local keys = keys_of(dtype, length)
  local order = stable_order(dtype, keys, descending)
  local x, indices = s.view(ctx, dtype, keys, offset), s.view(ctx, "int", h.sequence(length), 1)
  assert.equal(x, ops.sort(x, { values = indices, descending = descending }))
  s.view_holds(order, indices)
  s.view_holds(h.list(length, function(at) return keys[order[at]] end), x)
end

s.each_variant(function(variant)
  describe("ops.sort " .. variant.name, function()
    local ctx
    setup(function() ctx = variant.open() end)

    for _, dtype in ipairs(variant.types({ "char", "ulong", "float" }, { "float" })) do
      it("is stable on views of " .. dtype .. ", in both directions", function()
        for _, length in ipairs(LENGTHS) do
          sorts_with_indices(ctx, dtype, length, 0, false)
          sorts_with_indices(ctx, dtype, length, 3, true)
        end
      end)
    end

    it("agrees with NumPy over many tiles #heavy", function()
      local keys = ops.random(ctx:buffer("int", 600011), { seed = 3 })
      local before = keys:read()
      assert.equal("True\n", s.numpy({ a = before, b = ops.sort(keys) }, "print((np.sort(a) == b).all())"))
    end)

    if variant.main or h.soak then
      it("counts in 64 bits for long arrays", function()
        local usual = sort_rows.longest_short_index
        finally(function() sort_rows.longest_short_index = usual end)
        sort_rows.longest_short_index = 1
        sorts_with_indices(ctx, "short", LENGTHS[#LENGTHS], 0, true)
      end)
    end
  end)
end, true)

describe("ops.sort", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  it("moves values of any type, and keeps the bits of keys", function()
    local point = clw.struct("point", { { "id", "short" }, { "at", "float", 2 } })
    local keys = ctx:svm("double", { 2, 0.0, -0.0, -1 }, { fallback = true })
    local points = ctx:buffer(point, h.list(4, function(id) return { id = id, at = { id, -id } } end))
    ops.sort(keys, { values = points })
    assert.equal(("dddd"):pack(-1, 0.0, -0.0, 2), keys:tobytes())
    for at, id in ipairs { 4, 2, 3, 1 } do assert.same({ id, -id }, { points[at].id, points[at].at[2] }) end
  end)

  it("leaves the keys as they were when its spare copy does not fit", function()
    local keys = h.context({ budget = 60000 }):buffer("int", h.list(10000, function(at) return -at end))
    h.raises("clw-gpu-oom", ops.sort, keys)
    assert.same({ -1, -10000 }, { keys[1], keys[10000] })
  end)

  it("refuses values that do not match the keys", function()
    local keys = ctx:buffer("int", 8)
    h.raises("clw-invalid-argument", ops.sort, keys, { values = ctx:buffer("int", 7) })
    h.raises("clw-invalid-argument", ops.sort, keys, { values = keys })
    h.raises("clw-invalid-argument", ops.sort, keys, { descending = "yes" })
    h.raises("clw-invalid-argument", ops.sort, clw.array("int", 8))
    h.raises("clw-invalid-context", ops.sort, keys, { values = h.context():buffer("int", 8) })
  end)
end)
