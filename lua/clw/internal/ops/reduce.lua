-- The reductions: sums, extremes and their places.
local Job = require "clw.internal.ops.job"
local Variables = require "clw.internal.ops.variables"
local sizes = require "clw.internal.ops.sizes"
local stream = require "clw.internal.ops.stream"
local types = require "clw.internal.ops.types"

local OPTIONS, EXPRESSION_OPTIONS = Job.accepting({}, true), Job.accepting({ "op" }, true)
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
  return term:upper() .. (op == "min" and "_MAX" or "_MIN")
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
  local plan = { layout = layout(op, term) }
  local terms = CPU_BLOCK
  if target.shape == "cpu" then
    plan.group, plan.tile, plan.most = 1, sizes.cpu.run, sizes.cpu.reduce_runs_per_unit * target.units
  else
    defines.GROUP, defines.WIDTH = target.group, math.min(sizes.gpu.pack_bytes // formula.largest, 8)
    defines.PACKS = sizes.gpu.reduce_packs // (#formula.arrays > 1 and 2 or 1)
    terms = defines.PACKS * defines.WIDTH
    plan.group, plan.tile = target.group, target.group * terms
    plan.most = sizes.gpu.reduce_groups_per_unit * target.units
  end
  defines.LOG2_TERMS = math.floor(math.log(terms, 2))
  plan.kernels = formula:build(term, { "reduce", "reduce_" .. target.shape }, defines)
  return plan
end

---Reduces the terms of the type `term`. A sum comes alone, and an extreme with its index from 1.
---@param job clw.internal.OpsJob
---@param variables clw.internal.Variables
---@param op "sum"|"min"|"max"
---@param term string
---@return number
---@return integer?
local function compute(job, variables, op, term)
  local plan = job.target:plan(plan_reduce, variables:formula(), op, term)
  if #variables.arrays[1] == 0 then
    if op ~= "sum" then job:refuse("there are no elements", "check that #x > 0 first") end
    return types.scalars[term].float and 0.0 or 0
  end
  local result <close> = job:buffer("uchar", PARTIAL_BYTES)
  stream(job, variables.arrays, nil, function(first, arrays)
    local count = #arrays[1]
    local groups = math.min(Job.cover(count, plan.tile), plan.most)
    local partials <close> = job:buffer("uchar", groups * PARTIAL_BYTES)
    job:launch(plan.kernels.reduce, groups, plan.group, count, partials, variables:arguments(first, arrays))
    job:launch(plan.kernels.finish, 1, plan.group, groups, partials, result, first > 0 and 1 or 0)
  end)
  local bytes = (job.options.queue and result:read(nil, job:command()) or result):tobytes()
  local value, extra = plan.layout:unpack(bytes)
  if op ~= "sum" then return value, extra + 1 end
  -- Once a sum is infinite, its rounding error is not a number.
  return extra - extra == 0 and value + extra or value
end

---@param dtype string
---@return string
local function summed(dtype) return types.scalars[dtype].float and types.computed(dtype) or "ulong" end

---@param call string
---@param text string
---@param arrays table<string, any>
---@param options any
---@return clw.internal.OpsJob
---@return clw.internal.Variables
local function start(call, text, arrays, options)
  local job = Job.new(call, options, OPTIONS)
  for name in text:gmatch("%a") do job:admit_items(name, arrays[name]) end
  local variables = Variables.admit(job, text, arrays)
  job:start()
  return job, variables
end

---@param x clw.Memory
---@param options? clw.ops.Options
---@return number
function reduce.sum(x, options)
  local job, variables = start("ops.sum", "x", { x = x }, options)
  return (compute(job, variables, "sum", summed(x.dtype)))
end

---The sum of device memory in the type `term`, for a job that has started.
---@param job clw.internal.OpsJob
---@param x clw.Memory
---@param term string
---@return number
function reduce.total(job, x, term)
  local on_device = job:on_device()
  return (compute(on_device, Variables.admit(on_device, "x", { x = x }), "sum", term))
end

---@param x clw.Memory
---@param options? clw.ops.Options
---@return number
function reduce.mean(x, options)
  local job, variables = start("ops.mean", "x", { x = x }, options)
  local facts = types.scalars[x.dtype]
  -- Smaller integers add exactly, but a sum of 64-bit ones could wrap.
  local sum = compute(job, variables, "sum", facts.size == 8 and job.target.widest or summed(x.dtype))
  return (sum < 0 and not (facts.signed or facts.float) and sum + 2 ^ 64 or sum) / #x
end

---@param call string
---@param op "min"|"max"
---@param x clw.Memory
---@param options? clw.ops.Options
---@return number value
---@return integer index
function reduce.extreme(call, op, x, options)
  local job, variables = start(call, "x", { x = x }, options)
  local value, index = compute(job, variables, op, types.computed(x.dtype))
  return value, index --[[@as integer]]
end

---@param x clw.Memory
---@param y clw.Memory
---@param options? clw.ops.Options
---@return number
function reduce.dot(x, y, options)
  local job, variables = start("ops.dot", "x * y", { x = x, y = y }, options)
  local term = summed(types.promote(x.dtype, y.dtype, job.target.widest))
  variables.text = ("(%s)x * y"):format(term)
  return (compute(job, variables, "sum", term))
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
  local term = variables:formula():type_of_value()
  return (compute(job, variables, op, op == "sum" and summed(term) or term))
end

return reduce
