-- clw limits
local clw = require "clw"

---@param request clw.internal.Request
---@return clw.internal.Outcome
return function(request)
  -- Through a context, so that CLW_LIMITS and CLW_BUDGET count as they would for a script.
  local ctx <close> = clw.context(request.device)
  local limits = clw.limits.of(ctx)
  return { text = tostring(limits), data = limits }
end
