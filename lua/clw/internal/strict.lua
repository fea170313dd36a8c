local private = require("clw.core").private

---Makes a misspelt name in a module's table raise with the nearest real one, where Lua would give nil.
---@generic T: table
---@param module T
---@param name string
---@return T
return function(module, name)
  return setmetatable(module, {
    __index = function(_, key)
      -- Other libraries look into any table by number and for metamethods.
      if type(key) ~= "string" or key:find("^_") then
        return nil
      end
      local nearest = private.nearest(key, require("clw.internal.text").keys(module))
      private.raise {
        code = "clw-invalid-argument",
        message = ("%s has no field '%s' (did you mean '%s'?)"):format(name, key, nearest),
        hint = ("use '%s'; clw.help(%s) lists what there is"):format(nearest, name),
      }
    end,
  })
end
