-- A wait runs the script's `on_complete` functions and raises their errors as it does its own. Code that catches the
-- error of a wait asks here whose it is, so that it neither acts on the script's error nor loses it.
local methods = require("clw.core").private.classes.event.methods

local callbacks = {}

local latest_error
local WITNESS = setmetatable({}, {
  __close = function(_, err)
    if err ~= nil then latest_error = err end
  end,
})

local on_complete = methods.on_complete

function methods.on_complete(event, callback)
  if type(callback) ~= "function" then return on_complete(event, callback) end
  return on_complete(event, function(ended)
    local _ <close> = WITNESS
    callback(ended)
  end)
end

---Whether an error that was just caught came from a callback.
---@param err any
---@return boolean
function callbacks.raised(err) return err ~= nil and rawequal(err, latest_error) end

---Has the script's next wait raise a callback's error, when another error is already on its way.
---@param ctx clw.Context
---@param err any
function callbacks.postpone(ctx, err)
  if ctx.released then return end
  local event = ctx:user_event()
  event:on_complete(function() error(err, 0) end)
  event:complete()
end

return callbacks
