-- Reductions of all elements to a Lua value: sums, extremes and their places.
local Call = require "clw.internal.ops.call"
local apply = require "clw.internal.ops.apply"
local results = require "clw.internal.array.results"
local sizes = require "clw.internal.array.sizes"
local stream = require "clw.internal.ops.stream"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"

local OPTIONS = Call.accepting({}, { streams = true })
local PARTIAL_BYTES = 16 -- the most that a `partial` of kernels/reduce.cl takes
local CPU_BLOCK = 128 -- as in kernels/common.cl

local reduce = { methods = {} }

---@class clw.ops.Methods
local methods = reduce.methods

---@param op "sum"|"min"|"max"
---@param term string
---@return string
local function identity(op, term)
  local facts = types.scalars[term]
  if op == "sum" or op == "max" and not (facts.float or facts.signed) then return "0" end
  if facts.float then return op == "min" and "INFINITY" or "(-INFINITY)" end
  local greatest = ("(~0UL >> %d)"):format(64 - 8 * facts.size + (facts.signed and 1 or 0))
  return ("((%s)%s%s)"):format(term, op == "min" and "" or "~", greatest)
end

---How `string.unpack` reads a partial result.
---@param op "sum"|"min"|"max"
---@param term string
---@return string
local function layout(op, term)
  local facts = types.scalars[term]
  local value = facts.float and (term == "float" and "f" or "d") or (facts.signed and "i" or "I") .. facts.size
  return "=!8" .. value .. (op == "sum" and value or "i8")
end

---@param target clw.internal.Target
---@param form clw.internal.Form
---@param op "sum"|"min"|"max"
local function plan_reduce(target, form, op)
  local term = types.computed(form.dtype)
  local defines = { IDENTITY = identity(op, term), BEATS = op == "min" and "<" or op == "max" and ">" }
  local plan, terms = { layout = layout(op, term) }, CPU_BLOCK
  if target.shape == "cpu" then
    plan.group, plan.tile, plan.most = 1, sizes.cpu.run, sizes.cpu.reduce_runs_per_unit * target.units
  else
    defines.GROUP, defines.WIDTH = target.group, math.min(sizes.gpu.pack_bytes // form.largest, 8)
    local term_bytes = sizes.gpu.reduce_term_bytes // (form.loads > 1 and 2 or 1)
    defines.PACKS = math.max(term_bytes // (defines.WIDTH * math.max(types.scalars[term].size, 4)), 1)
    terms = defines.PACKS * defines.WIDTH
    plan.group, plan.tile = target.group, target.group * terms
    plan.most = sizes.gpu.reduce_groups_per_unit * target.units
  end
  defines.LOG2_TERMS = math.floor(math.log(terms, 2))
  plan.kernels = target:build { files = { "reduce", "reduce_" .. target.shape }, defines = defines,
    loaders = { x = form } }
  return plan
end

---Reduces a tree that comes in parts, in the tree's own type. A sum comes alone, and an extreme with its index from 1.
---@param call clw.internal.Call
---@param op "sum"|"min"|"max"
---@param each_part fun(take: fun(first: integer, part: clw.internal.Node)) At least one, and none of them empty.
---@return number
---@return integer?
local function of_parts(call, op, each_part)
  local result <close>, plan = call:buffer("uchar", PARTIAL_BYTES), nil
  each_part(function(first, part)
    local x, count = call:loader(part), part.shape.count
    plan = call.target:plan(plan_reduce, x.form, op)
    local groups = math.min(Call.cover(count, plan.tile), plan.most)
    local partials <close> = call:buffer("uchar", groups * PARTIAL_BYTES)
    call:launch(plan.kernels.reduce, groups, plan.group, count, partials, first, x:arguments())
    call:launch(plan.kernels.finish, 1, plan.group, groups, partials, result, first > 0 and 1 or 0)
  end)
  local answer <close> = call.context:pinned("uchar", PARTIAL_BYTES, { uninitialized = true })
  local value, extra = plan.layout:unpack(result:read(answer, call:command()):tobytes())
  if op ~= "sum" then return value, extra + 1 end
  -- Once a sum is infinite, its rounding error is not a number.
  return extra - extra == 0 and value + extra or value
end

---Reduces a tree that has elements.
---@param call clw.internal.Call
---@param op "sum"|"min"|"max"
---@param node clw.internal.Node
---@return number
---@return integer?
function reduce.node(call, op, node) return of_parts(call, op, function(take) take(0, node) end) end

---Reduces the tree that `make` builds from each part of some arrays, which may be on the host.
---@param call clw.internal.Call
---@param op "sum"|"min"|"max"
---@param term string The tree's type.
---@param arrays clw.Memory[]
---@param make fun(first: integer, parts: clw.Memory[]): clw.internal.Node
---@return number
---@return integer?
function reduce.arrays(call, op, term, arrays, make)
  if #arrays[1] == 0 then
    if op ~= "sum" then call:refuse("there are no elements", "check that #x > 0 first") end
    return types.scalars[term].float and 0.0 or 0
  end
  return of_parts(call, op, function(take)
    stream(call, arrays, nil, function(first, parts) take(first, make(first, parts)) end)
  end)
end

---The type in which elements are added up.
---@param dtype string
---@return string
function reduce.summed(dtype) return types.scalars[dtype].float and types.computed(dtype) or "ulong" end

---The sum of one array, or of the products of two, in the type `term`.
---@param call clw.internal.Call
---@param arrays clw.Memory[]
---@param term string
---@return number
function reduce.total(call, arrays, term)
  return (reduce.arrays(call, "sum", term, arrays, function(_, parts)
    local x = tree.cast(results.node(parts[1]), term)
    return parts[2] and apply.named(call, "multiply", x, tree.cast(results.node(parts[2]), term)) or x
  end))
end

---@param name string
---@param op "min"|"max"
---@param x clw.Memory
---@param options? clw.ops.Options
---@return number|boolean value
---@return integer index
local function extreme(name, op, x, options)
  local call = Call.new(name, OPTIONS, options)
  local dtype = call:admit("x", x)
  local value, index = reduce.arrays(call, op, dtype, { x }, function(_, parts) return results.node(parts[1]) end)
  if dtype == "bool" then return value ~= 0, index --[[@as integer]] end
  return value, index --[[@as integer]]
end

---The sum of the elements. Integers add in 64 bits, and floats with their rounding errors carried along.
---@param x clw.Memory
---@param options? clw.ops.Options
---@return number
function methods.sum(x, options)
  local call = Call.new("ops.sum", OPTIONS, options)
  return reduce.total(call, { x }, reduce.summed(call:admit("x", x)))
end

---The mean of the elements, as a float. That of no elements is NaN.
---@param x clw.Memory
---@param options? clw.ops.Options
---@return number
function methods.mean(x, options)
  local call = Call.new("ops.mean", OPTIONS, options)
  local facts = types.scalars[call:admit("x", x)]
  -- Smaller integers add exactly, but a sum of 64-bit ones could wrap.
  local sum = reduce.total(call, { x }, facts.size == 8 and call.target.widest or reduce.summed(x.dtype))
  return (sum < 0 and not (facts.signed or facts.float) and sum + 2 ^ 64 or sum) / #x
end

---The least element, or NaN if there is one. It raises when there are no elements.
---@param x clw.Memory
---@param options? clw.ops.Options
---@return number|boolean
function methods.min(x, options) return (extreme("ops.min", "min", x, options)) end

---The greatest element, or NaN if there is one. It raises when there are no elements.
---@param x clw.Memory
---@param options? clw.ops.Options
---@return number|boolean
function methods.max(x, options) return (extreme("ops.max", "max", x, options)) end

---The index from 1 of the first least element, or of the first NaN.
---@param x clw.Memory
---@param options? clw.ops.Options
---@return integer
function methods.argmin(x, options) return (select(2, extreme("ops.argmin", "min", x, options))) end

---The index from 1 of the first greatest element, or of the first NaN.
---@param x clw.Memory
---@param options? clw.ops.Options
---@return integer
function methods.argmax(x, options) return (select(2, extreme("ops.argmax", "max", x, options))) end

---The sum of the products of two arrays of one shape. Integers multiply and add in 64 bits.
---@param x clw.Memory
---@param y clw.Memory
---@param options? clw.ops.Options
---@return number
function methods.dot(x, y, options)
  local call = Call.new("ops.dot", OPTIONS, options)
  local x_type, y_type = call:admit("x", x), call:admit("y", y)
  call:require_shape("y", y, x.shape, "x")
  return reduce.total(call, { x, y }, reduce.summed(types.promote(x_type, y_type, call.target.widest)))
end

return reduce
