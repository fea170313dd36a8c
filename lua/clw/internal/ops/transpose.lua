-- The transpose of a matrix.
local Call = require "clw.internal.ops.call"
local checks = require "clw.internal.checks"
local shapes = require "clw.internal.array.shapes"
local types = require "clw.internal.array.types"

local OPTIONS = Call.accepting { out = checks.any }
local LONGEST_SIDE = 64
local MOST_LOCAL_MEMORY = 20 * 1024 -- more would leave room for few groups at a time

---@class clw.ops.Methods
local methods = {}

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

---@class clw.ops.TransposeOptions: clw.ops.DeviceOptions
---@field out? clw.Memory Where the transpose goes.

---The transpose of a matrix of scalars or vectors.
---@param a clw.Memory
---@param options? clw.ops.TransposeOptions
---@return clw.Memory out
function methods.transpose(a, options)
  local call = Call.new("ops.transpose", OPTIONS, options)
  call:admit_items("a", a)
  local out, rows, columns = call.options.out, table.unpack(a.shape)
  if #a.shape ~= 2 then
    call:refuse(("a has the shape %s, which is not that of a matrix"):format(shapes.show(a.shape)),
      "give it two dimensions with a:reshape(rows, columns)")
  elseif a.struct then
    call:refuse(("a holds the struct %s"):format(a.dtype), "only scalars and vectors are transposed; write a kernel")
  end
  if out ~= nil then
    call:admit_items("out", out)
    call:require_writable("out", out)
    call:require_shape("out", out, { columns, rows }, "the transpose")
    call:require_apart("out", out, "a", a)
    if out.dtype ~= a.dtype then
      call:refuse(("out holds %s, but a holds %s"):format(out.dtype, a.dtype), "give an output of the same type")
    end
  end
  local element = checks.type_facts(a.dtype)
  local plan = call.target:plan(plan_transpose, element.size, element.align)
  out = out or call:output(a.dtype, { columns, rows })
  local tiles = Call.cover(rows, plan.side) * Call.cover(columns, plan.side)
  call:launch(plan.kernel, tiles, plan.group, rows, columns, a, a.offset, out, out.offset)
  return out
end

return { methods = methods }
