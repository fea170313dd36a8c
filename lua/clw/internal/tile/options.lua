-- Checks the options of clw.tile and brings them into one form.
local checks = require "clw.internal.checks"
local progress = require "clw.internal.progress"

local CUTTING = {
  rows = checks.integer(1),
  memory = checks.size,
  halo = checks.integer(0),
  multiple = checks.integer(1),
  progress = progress.OPTION,
  timeout = checks.kind("a number of seconds above 0", function(value)
    return type(value) == "number" and value > 0 and value or nil
  end),
}
local LAUNCHING = {
  group = checks.any,
  round_up = checks.flag,
  range = checks.described(checks.func, "a function (count, offset) that returns the range of one tile"),
}
local with_launch, without_launch = checks.options(CUTTING, LAUNCHING), checks.options(CUTTING)

local options = {}

---@class clw.internal.TileOptions: clw.tile.Options
---@field memory? integer

---@param given any
---@param call string
---@return clw.internal.TileOptions
function options.check(given, call)
  if given ~= nil and (type(given) ~= "table" or getmetatable(given) == "clw.tile") then
    checks.refuse(("argument 2 of %s must be its options"):format(call),
      "put {} before the arguments if there are no options")
  end
  return (call == "tile.each" and without_launch or with_launch)(given, call)
end

return options
