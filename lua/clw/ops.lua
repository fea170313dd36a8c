local map = require "clw.internal.ops.map"
local matmul = require "clw.internal.ops.matmul"
local random = require "clw.internal.ops.random"
local reduce = require "clw.internal.ops.reduce"
local scan = require "clw.internal.ops.scan"
local sort = require "clw.internal.ops.sort"
local strict = require "clw.internal.strict"
local transpose = require "clw.internal.ops.transpose"

---Array operations that need no kernel of your own, on buffers, SVM and their views. Those that return memory only
---enqueue their work, and those that return a number wait for it.
---@class clw.ops
local ops = {}

---@class clw.ops.DeviceOptions
---@field queue? clw.Queue Where the work runs. Default: `ctx.default_queue`.
---@field wait? clw.Event[] Events that must end first.

---@class clw.ops.Options: clw.ops.DeviceOptions
---@field context? clw.Context Lets host arrays of any size stream through it. A new result is then on the host.
---@field progress? boolean|fun(done: integer, total: integer) While streaming, a bar on stderr or a function to tell.

---@class clw.ops.MapOptions: clw.ops.Options
---@field out? clw.Memory Where the result goes. It may be exactly one of the inputs.
---@field dtype? clw.Dtype The result's type. Default: that of `out`, or else what the arrays promote to.

---@class clw.ops.ReduceOptions: clw.ops.Options
---@field op? "sum"|"min"|"max" How the values combine. Default: "sum".

---@class clw.ops.ScanOptions: clw.ops.Options
---@field exclusive? boolean Leaves each element out of its own sum, so that the first sum is 0.
---@field out? clw.Memory Where the sums go, in the type of `x` or a wider one. It may be `x`.

---@class clw.ops.SortOptions: clw.ops.DeviceOptions
---@field values? clw.Memory Elements of any type that move with their keys.
---@field descending? boolean Puts the greatest key first.

---@class clw.ops.RandomOptions: clw.ops.DeviceOptions
---@field seed? integer Gives the same bits on every device. Without one, each call differs.
---@field dist? "uniform"|"normal" Default: "uniform".

---@class clw.ops.MatmulOptions: clw.ops.Options
---@field out? clw.Memory Where the product goes, in the type that `a` and `b` promote to or a wider one.

---@class clw.ops.TransposeOptions: clw.ops.DeviceOptions
---@field out? clw.Memory Where the transpose goes.

---Computes an OpenCL C expression for every element, in one kernel. In the expression an array's name stands for one
---of its elements, and `i` for that element's index from 0. All arrays have one shape.
---@param expression string Such as `"a * b + sin(c) * k"`.
---@param variables table<string, clw.Memory|number|clw.Value>
---@param options? clw.ops.MapOptions
---@return clw.Memory out
function ops.map(expression, variables, options) return map.run(expression, variables, options) end

---The sum of the elements. Integers add in 64 bits, and floats with their rounding errors carried along.
---@param x clw.Memory
---@param options? clw.ops.Options
---@return number
function ops.sum(x, options) return reduce.sum(x, options) end

---The mean of the elements, as a float. That of no elements is NaN.
---@param x clw.Memory
---@param options? clw.ops.Options
---@return number
function ops.mean(x, options) return reduce.mean(x, options) end

---The least element, or NaN if there is one. It raises when there are no elements.
---@param x clw.Memory
---@param options? clw.ops.Options
---@return number
function ops.min(x, options) return (reduce.extreme("ops.min", "min", x, options)) end

---The greatest element, or NaN if there is one. It raises when there are no elements.
---@param x clw.Memory
---@param options? clw.ops.Options
---@return number
function ops.max(x, options) return (reduce.extreme("ops.max", "max", x, options)) end

---The index from 1 of the first least element, or of the first NaN.
---@param x clw.Memory
---@param options? clw.ops.Options
---@return integer
function ops.argmin(x, options) return (select(2, reduce.extreme("ops.argmin", "min", x, options))) end

---The index from 1 of the first greatest element, or of the first NaN.
---@param x clw.Memory
---@param options? clw.ops.Options
---@return integer
function ops.argmax(x, options) return (select(2, reduce.extreme("ops.argmax", "max", x, options))) end

---The sum of the products of two arrays of one shape. Integers multiply and add in 64 bits.
---@param x clw.Memory
---@param y clw.Memory
---@param options? clw.ops.Options
---@return number
function ops.dot(x, y, options) return reduce.dot(x, y, options) end

---The sum, least or greatest value of an expression as `ops.map` takes it, without storing the values. A comparison
---is an integer, so its sum is an exact count.
---@param expression string
---@param variables table<string, clw.Memory|number|clw.Value>
---@param options? clw.ops.ReduceOptions
---@return number
function ops.reduce(expression, variables, options) return reduce.expression(expression, variables, options) end

---The prefix sums of the elements in flat order, in the shape of `x`. Without `out`, integers give long or ulong.
---@param x clw.Memory
---@param options? clw.ops.ScanOptions
---@return clw.Memory out
function ops.scan(x, options) return scan.run(x, options) end

---Sorts the elements in place, in flat order. Equal keys keep their order, and NaN comes last in both directions.
---@param keys clw.Memory
---@param options? clw.ops.SortOptions
---@return clw.Memory keys
function ops.sort(keys, options) return sort.run(keys, options) end

---Fills memory with random numbers from Philox4x32-10. Uniform floats lie from 0 to below 1, uniform integers cover
---their whole type, and normal numbers have mean 0 and variance 1.
---@param out clw.Memory
---@param options? clw.ops.RandomOptions
---@return clw.Memory out
function ops.random(out, options) return random.run(out, options) end

---The product of two row-major matrices. One of them may be a vector, which gives a vector.
---@param a clw.Memory
---@param b clw.Memory
---@param options? clw.ops.MatmulOptions
---@return clw.Memory out
function ops.matmul(a, b, options) return matmul.run(a, b, options) end

---The transpose of a matrix of scalars or vectors.
---@param a clw.Memory
---@param options? clw.ops.TransposeOptions
---@return clw.Memory out
function ops.transpose(a, options) return transpose.run(a, options) end

return strict(ops, "clw.ops")
