-- Writes lua/clw/types/elementwise.d.lua to stdout: the definitions of the functions in internal/ops/rows.lua.
local text = require "clw.internal.text"

print "---@meta"
print "-- Written by `make reference` from internal/ops/rows.lua. Edit that.\n"
print "---@class clw.ops.Methods\nlocal methods = {}"

for _, row in ipairs(require "clw.internal.ops.rows") do
  print("\n---" .. table.concat(text.wrap(row.help, 117), "\n---"))
  for at = 2, #row do print(("---@param %s %s"):format(row[at], #row == 2 and "clw.Memory" or "clw.ops.Operand")) end
  print(("---@return clw.Memory\nfunction methods.%s(%s) end"):format(row[1], table.concat(row, ", ", 2)))
end
