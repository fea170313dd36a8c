-- Loads the modules of src/optional, each of which is built only where its library is installed.
local checks = require "clw.internal.checks"

local LIBRARIES = {
  jpeg = { title = "libjpeg", package = "libjpeg-dev" },
  png = { title = "libpng", package = "libpng-dev" },
  editline = { title = "libedit", package = "libedit-dev" },
  lapack = { title = "LAPACK", package = "liblapack-dev" },
  zip = { title = "libzip", package = "libzip-dev" },
}

---@param name string As in src/optional/NAME.c.
---@param user string What needs it, for the error.
---@return table module
local function optional(name, user)
  local module, library = "clw.optional." .. name, LIBRARIES[name]
  local loaded, result = pcall(require, module)
  if not loaded then
    local reason = package.searchpath(module, package.cpath) and "does not load: " .. result:match("[^\t]*$")
      or "was missing when clw was built"
    checks.refuse(("%s needs %s, which %s"):format(user, library.title, reason),
      ("install it (%s on Debian and Ubuntu), and then build or install clw again"):format(library.package),
      "clw-unsupported")
  end
  return result
end

---@class clw.internal.Optional
---@field libraries table<string, {title: string, package: string}>
---@overload fun(name: string, user: string): table
local callable = setmetatable({ libraries = LIBRARIES }, { __call = function(_, ...) return optional(...) end })

return callable
