-- The parameters of a program's kernels, in the form by which the core converts arguments.
local arg_info = require "clw.internal.program.arg_info"
local builtin = require "clw.internal.program.builtin"
local declarations = require "clw.internal.program.declarations"
local opaque_types = require "clw.internal.program.opaque_types"
local private = require("clw.core").private
local probe = require "clw.internal.program.probe"
local refuse = require("clw.internal.checks").refuse
local source = require "clw.internal.program.source"
local typedefs = require "clw.internal.program.typedefs"

local signature = {}

-- A file's name has at most 255 bytes, and the driver adds a suffix.
local LONGEST_FILE_NAME = 250

---@param parameter clw.core.Param
---@param named clw.internal.NamedType
local function set_element(parameter, named)
  if named.element == "sampler_t" then
    parameter.kind = "sampler"
  elseif named.element ~= "void" and named.element ~= "bool" then
    parameter.element, parameter.struct = named.element, named.struct
    parameter.size, parameter.align = named.size, named.align
    parameter.layout, parameter.partial = named.layout, named.partial
    parameter.opaque, parameter.unresolved = named.opaque, named.unresolved
  end
end

---@param arg table as the driver describes it
---@param quirks table<string, boolean>
---@return clw.core.Param
---@return string? name of a type that only the compiler can resolve
local function classify(arg, quirks)
  local spelling = builtin.as_written(arg.type, quirks)
  local name, pointers = builtin.parse(spelling)
  local access = arg.access ~= "none" and pointers == 0 and arg.access or nil
  local parameter = {
    name = builtin.as_written(arg.name, quirks),
    type = spelling,
    address_space = arg.address_space,
    const = arg.const == true or arg.address_space == "constant",
    access = access,
    kind = arg.pipe and "pipe"
      or arg.address_space == "private" and pointers == 0 and "value"
      or access and "image"
      or "pointer",
  }
  if name:find("^image%dd[%w_]*_t$") then
    parameter.kind, parameter.element = "image", name
  elseif pointers > 1 then
    parameter.element = declarations.bare(name) .. ("*"):rep(pointers - 1)
  elseif builtin.is_known(name) then
    set_element(parameter, { name = name, element = name })
  else
    return parameter, name
  end
  return parameter
end

---The source that defines a kernel. Linked sources may each give a type name their own meaning.
---@param ctx table
---@param parts table[]
---@param kernel_name string
---@return table?
local function defining_part(ctx, parts, kernel_name)
  local sources, likely = {}, {}
  for _, part in ipairs(parts) do
    sources[#sources + 1] = part.text and part or nil
    if #parts > 1 and part.text and source.code(part.text):find("void%s+" .. kernel_name .. "%s*%(") then
      likely[#likely + 1] = part
    end
  end
  if #sources <= 1 or #likely == 1 then
    return likely[1] or sources[1]
  end
  for _, part in ipairs(#likely > 0 and likely or sources) do
    if probe.declares(ctx, part, kernel_name) then
      return part
    end
  end
end

---@param program table
---@param name string
---@return clw.core.Param[]
---@return table<clw.core.Param, string> the type names that are still to be resolved
local function describe(program, name)
  local described, parameters, unresolved = arg_info.describe(program, name), {}, {}
  local quirks = private.quirks(program.context.device)
  for index = 1, described.num_args do
    if described.args then
      local parameter, type_name = classify(described.args[index], quirks)
      parameters[index], unresolved[parameter] = parameter, type_name
    else
      parameters[index] = { name = "arg" .. index, type = "?", address_space = "private", const = false }
      parameters[index].kind = "unknown"
    end
  end
  return parameters, unresolved
end

---Describes all of the kernels, so that one more build resolves every type name.
---@param program table
---@param data clw.internal.ProgramData
---@return table<string, clw.core.Param[]>
local function resolve_all(program, data)
  local signatures, types_by_part, waiting = {}, {}, {}
  local quirks = private.quirks(program.context.device)
  for _, name in ipairs(program.kernel_names) do
    local parameters, unresolved = data.signatures[name], {}
    if not parameters then
      parameters, unresolved = describe(program, name)
    end
    signatures[name] = parameters
    local part = next(unresolved) and defining_part(program.context, data.parts, builtin.as_written(name, quirks))
    for _, parameter in ipairs(part and parameters or {}) do
      local type_name = unresolved[parameter]
      if part and type_name then
        local types = types_by_part[part] or {}
        if not types[type_name] then
          types[type_name] = { name = type_name, access = parameter.kind == "image" and parameter.access or nil }
          types[#types + 1] = types[type_name]
        end
        types[type_name].by_value = types[type_name].by_value or parameter.kind == "value"
        types_by_part[part], waiting[parameter] = types, types[type_name]
      end
    end
  end
  for part, types in pairs(types_by_part) do
    typedefs.resolve(program.context, data, part, types)
  end
  for parameter, named in pairs(waiting) do
    set_element(parameter, named)
  end
  return signatures
end

---Gives a program from clw.wrap the source that the driver has kept.
---@param program table
function signature.recover_source(program)
  local data = private.program_data(program)
  if not data.parts and (program.source or "") ~= "" then
    data.parts = { { text = program.source, options = program.build_options or "", types = {} } }
  end
end

---@param program table
---@param name string
---@return clw.core.Param[]
function signature.of(program, name)
  local data = private.program_data(program)
  data.signatures = data.signatures or {}
  if not data.signatures[name] then
    local parameters, unresolved = describe(program, name)
    if next(unresolved) then
      signature.recover_source(program)
    end
    if next(unresolved) and data.parts then
      data.signatures = resolve_all(program, data)
    else
      data.signatures[name] = parameters
    end
  end
  local quirks = private.quirks(program.context.device)
  if quirks.kernel_names_are_file_names and #name > LONGEST_FILE_NAME then
    refuse(("the name of the kernel '%s...' is too long for the driver"):format(name:sub(1, 40)),
      ("shorten it to %d bytes"):format(LONGEST_FILE_NAME), "clw-unsupported")
  elseif quirks.typedefs_hide_opaque_types then
    opaque_types.check_kernel(builtin.as_written(name, quirks), data.signatures[name])
  end
  return data.signatures[name]
end

return signature
