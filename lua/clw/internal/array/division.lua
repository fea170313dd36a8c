-- Division by a number that is known before the launch, as a multiplication and a shift (Granlund and Montgomery).
-- DIVIDE_INT and DIVIDE_LONG in kernels/common.cl are the other half.

local division = { INT_LIMIT = (1 << 31) - 1 }

---The multiplier, as the signed number with its bits, and the shift. The dividends may not be negative.
---@param divisor integer From 1.
---@param long boolean Whether the dividends are longs, and not ints.
---@return integer multiplier
---@return integer shift
function division.magic(divisor, long)
  local shift = 0
  while 1 << shift < divisor do shift = shift + 1 end
  if not long then return ((1 << 31 + shift) - 1) // divisor + 1 - (1 << 32), shift end
  -- (2^(63 + shift) - 1) // divisor, a bit at a time.
  local quotient, rest = 0, 0
  for _ = 1, 63 + shift do
    quotient, rest = quotient << 1, rest << 1 | 1
    if rest >= divisor then quotient, rest = quotient | 1, rest - divisor end
  end
  return quotient + 1, shift
end

return division
