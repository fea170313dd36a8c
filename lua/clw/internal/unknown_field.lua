local checks = require "clw.internal.checks"
local private = require("clw.core").private

local LONGEST_LIST = 40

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
    local recipe = name == "clw.ops" and private.recipe_hint(key)
    if recipe then checks.refuse(("%s has no field '%s'"):format(name, key), recipe) end
    local names = require("clw.internal.text").keys(t)
    local nearest = name == "clw.ops" and checks.CONSTANTS[key] or checks.nearest(key, names)
    local suggestion = nearest and (" (did you mean '%s'?)"):format(nearest) or ""
    checks.raise {
      code = "clw-invalid-argument",
      message = ("%s has no field '%s'%s"):format(name, key, suggestion),
      hint = nearest and ("use '%s'"):format(nearest)
        or #names > LONGEST_LIST and ('clw.help("%s") lists what there is'):format(name)
        or "use one of: " .. table.concat(names, ", "),
    }
  end
end
