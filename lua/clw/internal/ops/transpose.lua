-- The transpose of a matrix.
local private = require("clw.core").private
local Job = require "clw.internal.ops.job"
local types = require "clw.internal.ops.types"

local OPTIONS = Job.accepting { "out" }
local LONGEST_SIDE = 64
local MOST_LOCAL_MEMORY = 20 * 1024 -- more would leave room for few groups at a time

local transpose = {}

---@param target clw.internal.Target
---@param size integer
---@param align integer
local function plan_transpose(target, size, align)
  local on_cpu, side = target.shape == "cpu", LONGEST_SIDE
  local room = on_cpu and target.private_memory or math.min(target.local_memory, MOST_LOCAL_MEMORY)
  while side * (side + 1) * size > room do side = side // 2 end
  local defines = types.define_item({ SIDE = side, GROUP = not on_cpu and target.group }, size, align)
  local kernel = target:build({ files = { "transpose" }, defines = defines }).transpose
  return { kernel = kernel, side = side, group = defines.GROUP or 1 }
end

---@param a clw.Memory
---@param options? clw.ops.TransposeOptions
---@return clw.Memory
function transpose.run(a, options)
  local job = Job.new("ops.transpose", options, OPTIONS)
  job:admit_items("a", a)
  local out, rows, columns = job.options.out, table.unpack(a.shape)
  if #a.shape ~= 2 then
    job:refuse(("a has the shape %s, which is not that of a matrix"):format(Job.show(a.shape)),
      "give it two dimensions with a:reshape(rows, columns)")
  elseif a.struct then
    job:refuse(("a holds the struct %s"):format(a.dtype), "only scalars and vectors are transposed; write a kernel")
  end
  if out ~= nil then
    job:admit_items("out", out)
    job:require_writable("out", out)
    job:require_shape("out", out, { columns, rows }, "the transpose")
    job:require_apart("out", out, "a", a)
    if out.dtype ~= a.dtype then
      job:refuse(("out holds %s, but a holds %s"):format(out.dtype, a.dtype), "give an output of the same type")
    end
  end
  local element = private.dtype(a.dtype)
  local plan = job:start():plan(plan_transpose, element.size, element.align)
  out = out or job:result(a.dtype, { columns, rows })
  local tiles = Job.cover(rows, plan.side) * Job.cover(columns, plan.side)
  job:launch(plan.kernel, tiles, plan.group, rows, columns, a.base, a.offset, out.base, out.offset)
  return out
end

return transpose
