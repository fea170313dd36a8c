-- Runs the command `clw` of this checkout.
local assert = require "luassert"
local dkjson = require "dkjson"
local h = require "spec.support.helper"

local command = {}

--- Takes the options of `h.run`, and `status`, the exit status that it must have (0 by default).
function command.run(words, options)
  return h.exits(h.run({ h.lua, h.root .. "/bin/clw", table.unpack(words) }, options), options and options.status)
end

--- The same with --json. Returns the decoded output.
function command.json(words, options)
  local output = command.run({ "--json", table.unpack(words) }, options).stdout
  local decoded, after, problem = dkjson.decode(output)
  assert(decoded and not output:find("%S", after), ("%s in:\n%s"):format(problem or "more than JSON", output))
  return decoded
end

--- The environment of a machine whose only .icd files are these, given as `{name = contents}`.
function command.with_drivers(files)
  local folder = h.temp_dir()
  for name, contents in pairs(files) do h.write_file(folder .. "/" .. name, contents) end
  return { OCL_ICD_VENDORS = folder, OCL_ICD_FILENAMES = false, CLW_DEVICE = false }
end

--- The environment of a machine without the OpenCL loader: a copy of the core asks for a library that does not exist.
function command.without_loader()
  local folder = h.temp_dir()
  local core = h.read_file(assert(package.searchpath("clw.core", package.cpath)))
  local altered, count = core:gsub("libOpenCL%.so%.1", "libOpenCL.so.X")
  assert(count > 0, "the core does not name the loader")
  assert(require("lfs").mkdir(folder .. "/clw"))
  h.write_file(folder .. "/clw/core.so", altered)
  return { LUA_CPATH = folder .. "/?.so" }
end

return command
