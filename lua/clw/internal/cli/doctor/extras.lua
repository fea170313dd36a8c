-- Which of the libraries and programs that clw can do without it has.
local libraries = require "clw.internal.libraries"
local process = require "clw.internal.cli.process"
local text = require "clw.internal.text"

---@class clw.internal.Extra
---@field name string
---@field present boolean
---@field public package string On Debian and Ubuntu.
---@field built_in boolean Whether clw must be built again once it is installed.

---Needs the core.
---@param run fun(source: string): clw.internal.ChildResult
---@return clw.internal.Extra[]
return function(run)
  local optional, extras = require "clw.internal.optional", {}
  for _, name in ipairs(text.keys(libraries)) do
    local library = libraries[name]
    extras[#extras + 1] = { name = library.title, package = library.package, built_in = true,
      present = (pcall(optional, name, "clw doctor")) }
  end
  extras[#extras + 1] = { name = "gnuplot", package = "gnuplot-nox", built_in = false,
    present = select(2, process.capture("command -v gnuplot")) == 0 }
  extras[#extras + 1] = { name = "Oclgrind", package = "oclgrind", built_in = false,
    present = not run('require("clw.core").private.load_oclgrind()').failure }
  return extras
end
