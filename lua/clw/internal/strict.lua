---Makes a misspelt name in a module's table raise.
---@generic T: table
---@param module T
---@param name string
---@return T
return function(module, name)
  return setmetatable(module, { __index = require("clw.internal.unknown_field")(name) })
end
