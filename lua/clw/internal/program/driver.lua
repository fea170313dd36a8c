-- The one call to the driver's compiler and linker.
local private = require("clw.core").private

local driver = {}

local CL_INVALID_LINKER_OPTIONS = -67

---Builds with argument information, which PoCL otherwise drops as soon as it gets any option.
---@param ctx table
---@param input table
---@param options string
---@param compile_only boolean
---@return table? program
---@return string log
---@return integer status
---@return string call
function driver.build(ctx, input, options, compile_only)
  local with_info = options == "" and "-cl-kernel-arg-info" or "-cl-kernel-arg-info " .. options
  local program, log, status, call = private.build_program(ctx, input, with_info, compile_only)
  if status == CL_INVALID_LINKER_OPTIONS then
    -- PoCL's linker needs that option too, but the standard does not oblige a linker to know it.
    return private.build_program(ctx, input, options, compile_only)
  end
  return program, log, status, call
end

return driver
