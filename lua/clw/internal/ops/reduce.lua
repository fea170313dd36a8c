-- The reductions: sums, extremes and their places.
local Formula = require "clw.internal.ops.formula"
local Job = require "clw.internal.ops.job"
local Variables = require "clw.internal.ops.variables"
local sizes = require "clw.internal.ops.sizes"
local stream = require "clw.internal.ops.stream"
local types = require "clw.internal.ops.types"

local OPTIONS, EXPRESSION_OPTIONS = Job.accepting({}, true), Job.accepting({ "op" }, true)
local NO_SCALARS = {}
local PARTIAL_BYTES = 16 -- the most that a `partial` of kernels/reduce.cl takes
local CPU_BLOCK = 128 -- as in kernels/operands.cl

local reduce = {}

---@param op "sum"|"min"|"max"
---@param term string
---@return string
local function identity(op, term)
  local facts = types.scalars[term]
  if op == "sum" or op == "max" and not (facts.float or facts.signed) then return "0" end
  if facts.float then return op == "min" and "INFINITY" or "(-INFINITY)" end
  return term:upper():gsub("SHORT", "SHRT") .. (op == "min" and "_MAX" or "_MIN")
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
---@param formula clw.internal.Formula
---@param op "sum"|"min"|"max"
---@param term string
local function plan_reduce(target, formula, op, term)
  local defines = { IDENTITY = identity(op, term), BEATS = op == "min" and "<" or op == "max" and ">" }
  local plan = { layout = layout(op, term), zero = op == "sum" and (types.scalars[term].float and 0.0 or 0) }
  local terms = CPU_BLOCK
  if target.shape == "cpu" then
    plan.group, plan.tile, plan.most = 1, sizes.cpu.run, sizes.cpu.reduce_runs_per_unit * target.units
  else
    defines.GROUP, defines.WIDTH = target.group, math.min(sizes.gpu.pack_bytes // formula.largest, 8)
    local term_bytes = sizes.gpu.reduce_term_bytes // (#formula.arrays > 1 and 2 or 1)
    defines.PACKS = math.max(term_bytes // (defines.WIDTH * math.max(types.scalars[term].size, 4)), 1)
    terms = defines.PACKS * defines.WIDTH
    plan.group, plan.tile = target.group, target.group * terms
    plan.most = sizes.gpu.reduce_groups_per_unit * target.units
  end
  defines.LOG2_TERMS = math.floor(math.log(terms, 2))
  plan.kernels = formula:build(term, { "reduce", "reduce_" .. target.shape }, defines)
  return plan
end

---Reduces by a plan. A sum comes alone, and an extreme with its index from 1.
---@param job clw.internal.OpsJob
---@param plan table
---@param arrays clw.Memory[]
---@param scalars any[]
---@return number
---@return integer?
local function compute(job, plan, arrays, scalars)
  if #arrays[1] == 0 then
    if not plan.zero then job:refuse("there are no elements", "check that #x > 0 first") end
    return plan.zero
  end
  local result <close> = job:buffer("uchar", PARTIAL_BYTES)
  stream(job, arrays, nil, function(first, parts)
    local count = #parts[1]
    local groups = math.min(Job.cover(count, plan.tile), plan.most)
    local partials <close> = job:buffer("uchar", groups * PARTIAL_BYTES)
    job:launch(plan.kernels.reduce, groups, plan.group, count, partials, first, Variables.arguments(parts, scalars))
    job:launch(plan.kernels.finish, 1, plan.group, groups, partials, result, first > 0 and 1 or 0)
  end)
  local answer <close> = job.context:pinned("uchar", PARTIAL_BYTES, { uninitialized = true })
  local value, extra = plan.layout:unpack(result:read(answer, job:command()):tobytes())
  if not plan.zero then return value, extra + 1 end
  -- Once a sum is infinite, its rounding error is not a number.
  return extra - extra == 0 and value + extra or value
end

---@param dtype string
---@return string
local function summed(dtype) return types.scalars[dtype].float and types.computed(dtype) or "ulong" end

---The plan for one array, or for the products of two.
---@param target clw.internal.Target
---@param op "sum"|"min"|"max"
---@param term string
---@param x string
---@param y? string
local function plan_arrays(target, op, term, x, y)
  local described = y and { "x", "array", x, "y", "array", y } or { "x", "array", x }
  local formula = Formula.new(target, "clw.ops", y and "(" .. term .. ")x * y" or "x", false, table.unpack(described))
  return plan_reduce(target, formula, op, term)
end

---The sum of memory in the type `term`, for a job that has started.
---@param job clw.internal.OpsJob
---@param x clw.Memory
---@param term string
---@return number
function reduce.total(job, x, term)
  return (compute(job, job.target:plan(plan_arrays, "sum", term, x.dtype), { x }, NO_SCALARS))
end

---@param x clw.Memory
---@param options? clw.ops.Options
---@return number
function reduce.sum(x, options)
  local job = Job.new("ops.sum", options, OPTIONS)
  local term = summed(job:admit("x", x))
  job:start()
  return reduce.total(job, x, term)
end

---@param x clw.Memory
---@param options? clw.ops.Options
---@return number
function reduce.mean(x, options)
  local job = Job.new("ops.mean", options, OPTIONS)
  local facts, widest = types.scalars[job:admit("x", x)], job:start().widest
  -- Smaller integers add exactly, but a sum of 64-bit ones could wrap.
  local sum = reduce.total(job, x, facts.size == 8 and widest or summed(x.dtype))
  return (sum < 0 and not (facts.signed or facts.float) and sum + 2 ^ 64 or sum) / #x
end

---@param call string
---@param op "min"|"max"
---@param x clw.Memory
---@param options? clw.ops.Options
---@return number value
---@return integer index
function reduce.extreme(call, op, x, options)
  local job = Job.new(call, options, OPTIONS)
  local dtype = job:admit("x", x)
  local value, index = compute(job, job:start():plan(plan_arrays, op, types.computed(dtype), dtype), { x }, NO_SCALARS)
  return value, index --[[@as integer]]
end

---@param x clw.Memory
---@param y clw.Memory
---@param options? clw.ops.Options
---@return number
function reduce.dot(x, y, options)
  local job = Job.new("ops.dot", options, OPTIONS)
  local x_type, y_type = job:admit("x", x), job:admit("y", y)
  job:require_shape("y", y, x.shape, "x")
  local term = summed(types.promote(x_type, y_type, job:start().widest))
  return (compute(job, job.target:plan(plan_arrays, "sum", term, x_type, y_type), { x, y }, NO_SCALARS))
end

---@param text string
---@param values table
---@param options? clw.ops.ReduceOptions
---@return number
function reduce.expression(text, values, options)
  local job = Job.new("ops.reduce", options, EXPRESSION_OPTIONS)
  local variables, op = Variables.admit(job, text, values), job:choice("op", { "sum", "min", "max" })
  if not variables.shape then job:refuse("no variable is memory, so the length is unknown", "pass an array") end
  job:start()
  local formula = variables:formula()
  local term = op == "sum" and summed(formula:type_of_value()) or formula:type_of_value()
  return (compute(job, job.target:plan(plan_reduce, formula, op, term), variables.arrays, variables.scalars))
end

return reduce
