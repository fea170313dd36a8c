-- Every kind of memory, for specs of the interface that they share.
local clw = require "clw"
local h = require "spec.support.helper"

local function svm(mode, capability)
  return function(ctx, dtype, init)
    h.needs((ctx.device.svm_capabilities or {})[capability], mode .. "-grain SVM")
    return ctx:svm(dtype, init, { mode = mode })
  end
end

--- A list of `{name, kind, on_device, new(ctx, dtype, init)}`; `new` ends the test as pending if the driver lacks it.
return {
  { name = "a host array", kind = "array", new = function(_, dtype, init) return clw.array(dtype, init) end },
  { name = "a pinned array", kind = "pinned", new = function(ctx, dtype, init) return ctx:pinned(dtype, init) end },
  { name = "a buffer", kind = "buffer", on_device = true, new = function(ctx, ...) return ctx:buffer(...) end },
  { name = "coarse SVM", kind = "svm", on_device = true, new = svm("coarse", "coarse_grain_buffer") },
  { name = "fine SVM", kind = "svm", on_device = true, new = svm("fine", "fine_grain_buffer") },
}
