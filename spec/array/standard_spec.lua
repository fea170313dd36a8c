local ops = require("clw").ops

-- The functions of the Python array API standard 2025.12, but for from_dlpack, real, imag and conj.
local NAMES = [[
  arange asarray empty empty_like eye full full_like linspace meshgrid ones ones_like tril triu zeros zeros_like
  astype can_cast finfo iinfo isdtype result_type
  abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_invert bitwise_left_shift bitwise_or
  bitwise_right_shift bitwise_xor ceil clip copysign cos cosh divide equal exp expm1 floor floor_divide greater
  greater_equal hypot isfinite isinf isnan less less_equal log log10 log1p log2 logaddexp logical_and logical_not
  logical_or logical_xor maximum minimum multiply negative nextafter not_equal positive pow reciprocal remainder round
  sign signbit sin sinh sqrt square subtract tan tanh trunc
  take take_along_axis
  matmul matrix_transpose tensordot vecdot
  broadcast_arrays broadcast_shapes broadcast_to concat expand_dims flip moveaxis permute_dims repeat_ reshape roll
  squeeze stack tile unstack
  argmax argmin count_nonzero nonzero searchsorted where
  isin unique_all unique_counts unique_inverse unique_values
  argsort sorted
  cumulative_prod cumulative_sum max mean min prod std sum var
  all any diff
]]

describe("clw.ops", function()
  it("has 131 functions of the array API standard", function()
    local count, missing = 0, {}
    for name in NAMES:gmatch("%S+") do
      count, missing[#missing + 1] = count + 1, type(rawget(ops, name)) ~= "function" and name or nil
    end
    assert.same({ 131, {} }, { count, missing })
  end)
end)
