-- Checks the options of clw.tile and brings them into one form.
local clw = require "clw"
local private = require("clw.core").private
local refuse = require("clw.internal.errors").refuse
local text = require "clw.internal.text"

local NAMES = { "rows", "memory", "halo", "multiple", "group", "round_up", "range", "progress", "timeout" }
local NAMES_WITHOUT_LAUNCH = { "rows", "memory", "halo", "multiple", "progress", "timeout" }

local options = {}

---Raises the error for an argument that clw.tile cannot use.
---@param call string
---@param name string
---@param value any
---@param wanted string
local function refuse_value(call, name, value, wanted)
  refuse(("the option %s of %s cannot be %s"):format(name, call,
    type(value) == "string" and text.quote(value) or text.value(value)), ("give %s, or leave it out"):format(wanted))
end

---@class clw.internal.TileOptions: clw.tile.Options
---@field memory? integer

---@param given any
---@param call string
---@return clw.internal.TileOptions
function options.check(given, call)
  if given ~= nil and (type(given) ~= "table" or getmetatable(given) == "clw.tile") then
    refuse(("argument 2 of %s must be its options"):format(call),
      "put {} before the arguments if there are no options")
  end
  local names = call == "tile.each" and NAMES_WITHOUT_LAUNCH or NAMES
  given = private.check_options(given, names, call)
  local checked = {}
  for _, name in ipairs(names) do checked[name] = given[name] end

  for name, least in pairs { rows = 1, halo = 0, multiple = 1 } do
    local value = checked[name]
    checked[name] = type(value) == "number" and math.tointeger(value) or nil
    if value ~= nil and (checked[name] or -1) < least then
      refuse_value(call, name, value, ("a whole number of rows, %d or more"):format(least))
    end
  end
  if checked.memory ~= nil then checked.memory = clw.size(checked.memory) end
  if checked.range ~= nil and type(checked.range) ~= "function" then
    refuse_value(call, "range", checked.range, "a function (count, offset) that returns the range of one tile")
  end
  if checked.round_up ~= nil and type(checked.round_up) ~= "boolean" then
    refuse_value(call, "round_up", checked.round_up, "true or false")
  end
  if checked.timeout ~= nil and not (type(checked.timeout) == "number" and checked.timeout > 0) then
    refuse_value(call, "timeout", checked.timeout, "a number of seconds above 0")
  end
  return checked
end

return options
