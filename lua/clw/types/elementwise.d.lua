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

---`x1` to the power `x2`. Unlike in `x1 ^ x2`, integers keep their type: they wrap, and a negative power drops its
---fraction.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.pow(x1, x2) end

---Each element as it is.
---@param x clw.Memory
---@return clw.Memory
function methods.positive(x) end

---Each element without its sign. The type stays, so the least signed integer wraps to itself.
---@param x clw.Memory
---@return clw.Memory
function methods.abs(x) end

----1, 0 or 1, as each element is negative, zero or positive. NaN stays.
---@param x clw.Memory
---@return clw.Memory
function methods.sign(x) end

---1 divided by each element.
---@param x clw.Memory
---@return clw.Memory
function methods.reciprocal(x) end

---The square root of each element.
---@param x clw.Memory
---@return clw.Memory
function methods.sqrt(x) end

---The greater of each pair of elements, or NaN if either is NaN.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.maximum(x1, x2) end

---The lesser of each pair of elements, or NaN if either is NaN.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.minimum(x1, x2) end

---Each element rounded up. The type stays.
---@param x clw.Memory
---@return clw.Memory
function methods.ceil(x) end

---Each element rounded down. The type stays.
---@param x clw.Memory
---@return clw.Memory
function methods.floor(x) end

---Each element rounded to the nearest whole number, and from halfway to the even one. The type stays.
---@param x clw.Memory
---@return clw.Memory
function methods.round(x) end

---Each element rounded towards zero. The type stays.
---@param x clw.Memory
---@return clw.Memory
function methods.trunc(x) end

---e to the power of each element.
---@param x clw.Memory
---@return clw.Memory
function methods.exp(x) end

---`exp(x) - 1`, accurate also near 0.
---@param x clw.Memory
---@return clw.Memory
function methods.expm1(x) end

---The natural logarithm of each element.
---@param x clw.Memory
---@return clw.Memory
function methods.log(x) end

---`log(1 + x)`, accurate also near 0.
---@param x clw.Memory
---@return clw.Memory
function methods.log1p(x) end

---The logarithm of each element to the base 2.
---@param x clw.Memory
---@return clw.Memory
function methods.log2(x) end

---The logarithm of each element to the base 10.
---@param x clw.Memory
---@return clw.Memory
function methods.log10(x) end

---`log(exp(x1) + exp(x2))`, without overflow on the way.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.logaddexp(x1, x2) end

---The sine of each element, an angle in radians.
---@param x clw.Memory
---@return clw.Memory
function methods.sin(x) end

---The cosine of each element, an angle in radians.
---@param x clw.Memory
---@return clw.Memory
function methods.cos(x) end

---The tangent of each element, an angle in radians.
---@param x clw.Memory
---@return clw.Memory
function methods.tan(x) end

---The angle whose sine each element is, from -pi/2 to pi/2.
---@param x clw.Memory
---@return clw.Memory
function methods.asin(x) end

---The angle whose cosine each element is, from 0 to pi.
---@param x clw.Memory
---@return clw.Memory
function methods.acos(x) end

---The angle whose tangent each element is, from -pi/2 to pi/2.
---@param x clw.Memory
---@return clw.Memory
function methods.atan(x) end

---The angle of each point at the height `x1` and the place `x2`, from -pi to pi.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.atan2(x1, x2) end

---`sqrt(x1^2 + x2^2)`, without overflow on the way.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.hypot(x1, x2) end

---The hyperbolic sine of each element.
---@param x clw.Memory
---@return clw.Memory
function methods.sinh(x) end

---The hyperbolic cosine of each element.
---@param x clw.Memory
---@return clw.Memory
function methods.cosh(x) end

---The hyperbolic tangent of each element.
---@param x clw.Memory
---@return clw.Memory
function methods.tanh(x) end

---The inverse of `sinh`.
---@param x clw.Memory
---@return clw.Memory
function methods.asinh(x) end

---The inverse of `cosh`, from 0 up.
---@param x clw.Memory
---@return clw.Memory
function methods.acosh(x) end

---The inverse of `tanh`.
---@param x clw.Memory
---@return clw.Memory
function methods.atanh(x) end

---Each element of `x1`, with the sign of that of `x2`.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.copysign(x1, x2) end

---The next number of the type after `x1`, in the direction of `x2`.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.nextafter(x1, x2) end

---Whether each element has a minus sign, as -0.0 does too.
---@param x clw.Memory
---@return clw.Memory
function methods.signbit(x) end

---Whether each element is NaN.
---@param x clw.Memory
---@return clw.Memory
function methods.isnan(x) end

---Whether each element is infinite.
---@param x clw.Memory
---@return clw.Memory
function methods.isinf(x) end

---Whether each element is neither infinite nor NaN.
---@param x clw.Memory
---@return clw.Memory
function methods.isfinite(x) end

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

---Whether both elements are true. Any number but 0 is.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.logical_and(x1, x2) end

---Whether either element is true. Any number but 0 is.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.logical_or(x1, x2) end

---Whether exactly one of the elements is true. Any number but 0 is.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.logical_xor(x1, x2) end

---Whether each element is false or 0.
---@param x clw.Memory
---@return clw.Memory
function methods.logical_not(x) end
