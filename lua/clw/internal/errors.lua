local private = require("clw.core").private

local errors = {}

---Raises `clw-invalid-argument`.
---@param message string
---@param hint string
function errors.refuse(message, hint)
  private.raise { code = "clw-invalid-argument", message = message, hint = hint }
end

---Whether the error is Ctrl-C: clw's own from a wait, or the interpreter's from anywhere else.
---@param err any
---@return boolean
function errors.is_interruption(err)
  if type(err) == "string" then return err:find("interrupted!$") ~= nil end
  return type(err) == "table" and rawget(err, "code") == "clw-interrupted"
end

return errors
