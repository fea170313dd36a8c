-- Loads the modules of src/optional, each of which is built only where its library is installed.
local checks = require "clw.internal.checks"
local libraries = require "clw.internal.libraries"

---@param name string As in src/optional/NAME.c.
---@param user string What needs it, for the error.
---@return table module
local function optional(name, user)
  local module, library = "clw.optional." .. name, libraries[name]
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

return optional
