-- Gives the core's objects and tables their __tostring. The code that formats them loads on first use.
local is_interruption = require("clw.internal.checks").is_interruption
local private = require("clw.core").private

local MODULE_OF_CLASS = { memory = "memory" }
local MODULE_OF_TABLE = { element = "memory" }

---@param module string
---@param name string
---@param value any
---@return string
local function format(module, name, value)
  local class = private.classes[private.class_of(value)]
  if class and class.methods.release and value.released then
    return "clw." .. name .. " (released)"
  end
  return require("clw.internal.printing." .. module)[name](value)
end

---Printing must never raise: it is how people look at a script that has already gone wrong. Only Ctrl-C gets through.
---@param module string
---@param name string
---@return fun(value: any): string
local function printer(module, name)
  return function(value)
    local ok, result = pcall(format, module, name, value)
    if ok then
      return result
    elseif is_interruption(result) then
      error(result, 0)
    end
    return ("clw.%s (cannot be shown: %s)"):format(name, type(result) == "table" and result.message or result)
  end
end

for name, class in pairs(private.classes) do
  class.metatable.__tostring = printer(MODULE_OF_CLASS[name] or "objects", name)
end
for name, metatable in pairs(private.printers) do
  metatable.__tostring = printer(MODULE_OF_TABLE[name] or "tables", name)
end
