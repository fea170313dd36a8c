---@meta
-- Written by `make reference` from internal/ops/rows.lua. Edit that.

---@class clw.ops.Methods
local methods = {}

---The sums, as `x1 + x2`. Integers wrap.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.add(x1, x2) end

---The differences, as `x1 - x2`. Integers wrap.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.subtract(x1, x2) end

---The products, as `x1 * x2`. Integers wrap.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.multiply(x1, x2) end

---The quotients, as `x1 / x2`. Integers give double.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.divide(x1, x2) end

---Each element with the other sign, as `-x`. Integers wrap.
---@param x clw.Memory
---@return clw.Memory
function methods.negative(x) end

---Each element times itself. Integers wrap.
---@param x clw.Memory
---@return clw.Memory
function methods.square(x) end

---The quotients rounded down, as `x1 // x2`. An integer divided by 0 gives 0.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.floor_divide(x1, x2) end

---What `floor_divide` leaves, with the sign of `x2`, as `x1 % x2`. An integer divided by 0 leaves 0.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.remainder(x1, x2) end

---`x1` to the power `x2`, as `x1 ^ x2`. Integers give double.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.pow(x1, x2) end

---The bits that both have, as `x1 & x2`.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.bitwise_and(x1, x2) end

---The bits that either has, as `x1 | x2`.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.bitwise_or(x1, x2) end

---The bits that only one has, as `x1 ~ x2`.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.bitwise_xor(x1, x2) end

---Each element with its bits flipped, as `~x`. Of a bool, its opposite.
---@param x clw.Memory
---@return clw.Memory
function methods.bitwise_invert(x) end

---The bits moved up, as `x1 << x2`. A shift by the type's width or more gives 0.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.bitwise_left_shift(x1, x2) end

---The bits moved down, as `x1 >> x2`. Signed types keep their sign.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.bitwise_right_shift(x1, x2) end

---Whether each element of `x1` is equal to that of `x2`.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.equal(x1, x2) end

---Whether each element of `x1` is different from that of `x2`.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.not_equal(x1, x2) end

---Whether each element of `x1` is less than that of `x2`.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.less(x1, x2) end

---Whether each element of `x1` is at most that of `x2`.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.less_equal(x1, x2) end

---Whether each element of `x1` is greater than that of `x2`.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.greater(x1, x2) end

---Whether each element of `x1` is at least that of `x2`.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.greater_equal(x1, x2) end
