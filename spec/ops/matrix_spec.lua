local clw = require "clw"
local h = require "spec.support.helper"
local s = require "spec.ops.support"
local ops = clw.ops

local SIDES = { { 0, 3, 2 }, { 2, 0, 3 }, { 1, 1, 1 }, { 5, 17, 3 }, { 36, 16, 40 } }
if h.driver ~= "oclgrind" then table.move({ { 197, 101, 67 }, { 130, 48, 132 } }, 1, 2, #SIDES + 1, SIDES) end

local function product(dtype, a, b, m, k, n)
  return h.list(m * n, function(at)
    local row, column, sum = (at - 1) // n, (at - 1) % n + 1, 0
    for depth = 1, k do sum = sum + a[row * k + depth] * b[(depth - 1) * n + column] end
    return s.wrap(dtype, sum)
  end)
end

s.each_variant(function(variant)
  describe("matrices " .. variant.name, function()
    local ctx
    setup(function() ctx = variant.open() end)

    for _, dtype in ipairs(variant.types({ "char", "float", "double" }, { "float" })) do
      it("multiply as views of " .. dtype, function()
        for _, sides in ipairs(SIDES) do
          local m, k, n = table.unpack(sides)
          local a, b = s.values(dtype, m * k, 1), s.values(dtype, k * n, 2)
          local expected = product(dtype, a, b, m, k, n)
          for offset = 0, 1 do
            local out = s.view(ctx, dtype, h.list(m * n, 1), offset)
            ops.matmul(s.view(ctx, dtype, a, offset):reshape(m, k), s.view(ctx, dtype, b, 4 * offset):reshape(k, n),
              { out = out:reshape(m, n) })
            s.view_holds(expected, out)
          end
        end
      end)
    end

    it("multiply as NumPy does at a size for the largest tiles #heavy", function()
      local side = h.driver == "nvidia" and 1700 or 300
      for _, depth in ipairs { 256, 251 } do
        local a = ops.random(ctx:buffer("float", { shape = { side + 1, depth } }), { seed = 1 })
        local b = ops.random(ctx:buffer("float", { shape = { depth, side } }), { seed = 2 })
        local worst = s.numpy({ a = a, b = b, c = ops.matmul(a, b) }, "print(abs(c / (a.astype(float) @ b) - 1).max())")
        assert.near(0, tonumber(worst), 5e-6)
      end
    end)

    for _, dtype in ipairs(variant.types({ "uchar", "double" }, { "float" })) do
      it("transpose as views of " .. dtype, function()
        for _, sides in ipairs(SIDES) do
          local rows, columns = sides[1], sides[3]
          local a, out = s.values(dtype, rows * columns), s.view(ctx, dtype, h.list(rows * columns, 1), 3)
          ops.transpose(s.view(ctx, dtype, a, 1):reshape(rows, columns), { out = out:reshape(columns, rows) })
          s.view_holds(h.list(#a, function(at) return a[(at - 1) % rows * columns + (at - 1) // rows + 1] end), out)
        end
      end)
    end

    it("transpose with large vectors as elements", function()
      local a = ctx:buffer("long", h.sequence(2 * 3 * 16)):reinterpret("long16"):reshape(2, 3)
      local turned = ops.transpose(a)
      assert.same({ "long16", { 3, 2 } }, { turned.dtype, turned.shape })
      assert.same({ 49, 64, 17 }, { turned[2][1], turned[2][16], turned[3][1] })
    end)
  end)
end)

describe("matrices", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  it("multiply mixed types and vectors", function()
    local a = ctx:svm("uchar", { { 1, 2, 3 }, { 4, 5, 200 } }, { fallback = true })
    local column = ops.matmul(a, ctx:buffer("float", { 0.5, 1, 2 }))
    assert.same({ "float", { 2 }, { 8.5, 407 } }, { column.dtype, column.shape, column:totable() })
    local row = ops.matmul(ctx:buffer("uchar", { 1, 2 }), a, { out = ctx:buffer("int", 3) })
    assert.same({ 9, 12, 403 }, row:totable())
  end)

  it("refuse what does not fit together", function()
    local a, square = ctx:buffer("float", { shape = { 2, 3 } }), ctx:buffer("float", { shape = { 3, 3 } })
    h.contains(h.raises("clw-invalid-argument", ops.matmul, a, a).message, "rows of 3 meet columns of 2")
    h.raises("clw-invalid-argument", ops.matmul, a, square, { out = ctx:buffer("float", 6) })
    h.raises("clw-invalid-argument", ops.matmul, a, square, { out = ctx:buffer("int", { shape = { 2, 3 } }) })
    h.contains(h.raises("clw-invalid-argument", ops.matmul, a, square, { out = a }).message, "out overlaps a")
    h.raises("clw-invalid-context", ops.matmul, a, h.context():buffer(square:read()))
    h.raises("clw-invalid-argument", ops.transpose, a:slice(1))
    h.raises("clw-invalid-argument", ops.transpose, square, { out = square })
    h.raises("clw-invalid-argument", ops.transpose, a, { out = ctx:buffer("int", { shape = { 3, 2 } }) })
  end)
end)
