-- What the driver knows of a kernel's arguments, also for a program that had to be built without that information.
local compiler = require "clw.internal.program.compiler"
local private = require("clw.core").private

local arg_info = {}

---Describes the kernels of a twin program, in which those without parameters are given one. Later probes build on the
---twin's sources.
---@param program table
---@param data clw.internal.ProgramData
local function describe_twin(program, data)
  local macros, wanted, parts, descriptions = {}, {}, {}, {}
  for _, name in ipairs(program.kernel_names) do
    if private.describe_kernel(program, name).num_args == 0 then
      macros[#macros + 1] = ("#define %s(clw_void) %s(int clw_unused)\n"):format(name, name)
    else
      wanted[#wanted + 1] = name
    end
  end
  for index, part in ipairs(data.parts) do
    local text = part.text and table.concat(macros) .. part.text
    parts[index] = { text = text, il = part.il, options = part.options .. " -w", types = part.types }
  end
  local twin <close> = compiler.rebuild(program.context, parts, data.link_flags)
  for _, name in ipairs(twin and wanted or {}) do
    descriptions[name] = private.describe_kernel(twin --[[@as clw.Program]], name)
  end
  data.parts, data.descriptions = parts, descriptions
end

---@param program table
---@param name string
---@return clw.core.KernelDescription
function arg_info.describe(program, name)
  local data, described = private.program_data(program), private.describe_kernel(program, name)
  if described.args or described.num_args == 0 or not data.parts then
    return described
  elseif not data.descriptions then
    describe_twin(program, data)
  end
  return data.descriptions[name] or described
end

return arg_info
