local h = require "spec.support.helper"
local tile = require "clw.tile"
local tiling = require "spec.support.tiling"

describe("tiles whose results overwrite the input of much later ones", function()
  it("each cost the same, however many copies of rows are being kept", function()
    local axpy = tiling.kernels(h.context()).axpy
    local ranges = require "clw.internal.tile.ranges"
    local function comparisons(tiles)
      local x, count, meets = tiling.counting(tiles * 48), 0, ranges.meets
      function ranges.meets(...)
        count = count + 1
        return meets(...)
      end
      tile.run(axpy, { rows = 32 }, 1, x:slice(1, tiles * 32), tile.output(x:slice(tiles * 16 + 1)))
      ranges.meets = meets
      assert.same(tiling.sequence(tiles * 32), x:slice(tiles * 16 + 1):totable())
      return count
    end
    assert.is_true(comparisons(160) <= 5 * comparisons(40))
  end)
end)
