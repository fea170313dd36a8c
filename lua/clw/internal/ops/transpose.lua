-- The transpose of a matrix. It is a view of the tree, so it fuses; array/tiles.lua stores one.
local Call = require "clw.internal.ops.call"
local results = require "clw.internal.array.results"
local shapes = require "clw.internal.array.shapes"
local checks = require "clw.internal.checks"
local views = require "clw.internal.array.views"

local OPTIONS = Call.accepting { out = checks.any }

---@class clw.ops.Methods
local methods = {}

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
      "give it two dimensions with a:reshape(rows, columns), or reorder its axes with permute_dims")
  elseif a.struct then
    call:refuse(("a holds the struct %s"):format(a.dtype), "use a:matrix_transpose(), which also moves structs")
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
  -- A device without double still moves its bits.
  local as_bits = a.dtype == "double" and call.target.widest ~= "double"
  local node = views.permute(results.node(as_bits and a:reinterpret("ulong") or a), { 2, 1 })
  if not (out or as_bits) then return call:result(node) end
  out = out or call:buffer(a.dtype, node.shape)
  call:assign(as_bits and out:reinterpret("ulong") or out, node)
  return out
end

return { methods = methods }
