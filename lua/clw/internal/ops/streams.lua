-- ctx:stream. The work is in ../stream.
local Call = require "clw.internal.ops.call"
local checks = require "clw.internal.checks"
local streaming = require "clw.internal.array.streaming"

---@class clw.ops.Creation
local creation = {}

---Lets a host array or a mapped file of any size take part in array operations. Elementwise results and ranges of a
---stream are streams too, and are computed tile by tile, within the budget, when they are reduced, saved, read or
---assigned. Assigning to the stream writes to the array.
---@param ctx clw.Context
---@param array clw.Memory
---@return clw.Memory
function creation.stream(ctx, array)
  local call = Call.new("ops.stream", Call.NO_OPTIONS)
  call:join("ctx", ctx)
  checks.check_object(array, "memory", "the array of ops.stream")
  if array.kind == "stream" then
    call:meet("the array", array.context)
    return array
  elseif not checks.is_host_array(array) then
    call:refuse(("the array is device memory (%s)"):format(array.kind),
      "use it as it is, beside streams too; ctx:stream takes what clw.array, clw.open or ctx:pinned gives")
  elseif checks.type_facts(array.struct or array.dtype).has_pointers then
    call:refuse(("the array holds %s, which has pointers"):format(array.dtype), "store indices instead, or use ctx:svm")
  end
  return streaming.of_array(ctx, array)
end

return { creation = creation }
