local checks = require "clw.internal.checks"

---An `__index` that makes a misspelt name raise with the nearest real one, where Lua would give nil.
---@param name string What messages call the table.
---@param optional? string[] Names that may be nil.
---@return fun(t: table, key: any): nil
return function(name, optional)
  return function(t, key)
    -- Other libraries look into any table by number and for metamethods.
    if type(key) ~= "string" or key:find("^_") then return nil end
    for _, known in ipairs(optional or {}) do
      if key == known then return nil end
    end
    local names = require("clw.internal.text").keys(t)
    local nearest = checks.nearest(key, names)
    checks.raise {
      code = "clw-invalid-argument",
      message = ("%s has no field '%s' (did you mean '%s'?)"):format(name, key, nearest),
      hint = ("use '%s', or another of: %s"):format(nearest, table.concat(names, ", ")),
    }
  end
end
