-- ops.map, and what the operators share with it.
local Job = require "clw.internal.ops.job"
local Variables = require "clw.internal.ops.variables"
local sizes = require "clw.internal.ops.sizes"
local stream = require "clw.internal.ops.stream"
local types = require "clw.internal.ops.types"

local OPTIONS = Job.accepting({ "out", "dtype" }, true)

local map = {}

---@param target clw.internal.Target
---@param formula clw.internal.Formula
---@param dtype string
local function plan_map(target, formula, dtype)
  local defines, result = types.define({}, "OUT", dtype), types.computed(dtype)
  if target.shape == "cpu" then
    defines.RUN = sizes.cpu.run
    return { kernel = formula:build(result, { "store_cpu", "map_cpu" }, defines).map, group = 1, tile = defines.RUN }
  end
  defines.GROUP, defines.PACKS = target.group, sizes.gpu.map_packs
  defines.WIDTH = sizes.gpu.pack_bytes // math.max(formula.largest, types.scalars[dtype].size)
  local tile = defines.GROUP * defines.PACKS * defines.WIDTH
  return { kernel = formula:build(result, { "map_gpu" }, defines).map, group = target.group, tile = tile }
end

---Computes the expression into `out`, or into new memory of the type `dtype`. Everything has been checked.
---@param job clw.internal.OpsJob
---@param variables clw.internal.Variables
---@param formula clw.internal.Formula
---@param dtype string
---@param out? clw.Memory
---@return clw.Memory
function map.compute(job, variables, formula, dtype, out)
  local plan = job.target:plan(plan_map, formula, dtype)
  out = out or job:result(dtype, variables.shape)
  stream(job, variables.arrays, out, function(first, arrays, part)
    local count, base, offset = #part, Job.locate(part)
    job:launch(plan.kernel, Job.cover(count, plan.tile), plan.group, count, base, offset, first,
      Variables.arguments(arrays, variables.scalars))
  end)
  return out
end

---@param job clw.internal.OpsJob
---@param variables clw.internal.Variables
---@param out clw.Memory
---@param dtype? string
local function admit_output(job, variables, out, dtype)
  job:admit("out", out)
  job:require_writable("out", out)
  if dtype and dtype ~= out.dtype then
    job:refuse(("out holds %s, but the option dtype is %s"):format(out.dtype, dtype), "leave dtype out, or match them")
  end
  if variables.shape then job:require_shape("out", out, variables.shape, variables.array_names[1]) end
  for at, array in ipairs(variables.arrays) do job:require_apart("out", out, variables.array_names[at], array, true) end
end

---@param text string
---@param values table
---@param options? clw.ops.MapOptions
---@return clw.Memory
function map.run(text, values, options)
  local job = Job.new("ops.map", options, OPTIONS)
  local variables, out, asked = Variables.admit(job, text, values), job.options.out, job:dtype_option("dtype")
  if out ~= nil then
    admit_output(job, variables, out, asked)
  elseif not variables.shape then
    job:refuse("no variable is memory, so the length is unknown", "give the option out, or an array as a variable")
  end
  job:start()

  local dtype = asked or out and out.dtype
  local formula = variables:formula(dtype)
  dtype = dtype or formula.common
  -- A fraction is cut off only when the caller asks for that.
  if not asked and not types.scalars[dtype].float and types.scalars[formula:type_of_value()].float then
    if out then
      job:refuse(("out holds %s, but the expression gives a %s"):format(dtype, formula:type_of_value()),
        ("to drop the fraction, cast the expression or add the option {dtype = %q}"):format(dtype))
    end
    dtype = formula:type_of_value()
  end
  return map.compute(job, variables, formula, dtype, out)
end

return map
