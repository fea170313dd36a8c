-- Installs the methods that make programs and kernels.
local binary = require "clw.internal.program.binary"
local build = require "clw.internal.program.build"
local builtin = require "clw.internal.program.builtin"
local private = require("clw.core").private
local signature = require "clw.internal.program.signature"

local context_methods, program_methods = private.classes.context.methods, private.classes.program.methods

---@param program table
---@param wanted string
---@return string[] names
local function kernel_names(program, wanted)
  private.check(program, "program", "the program")
  if private.program_data(program).unlinked then
    private.raise {
      code = "clw-invalid-program-executable",
      message = ("the program has no %s until it is linked"):format(wanted),
      hint = "pass it to ctx:link, or build it without compile_only",
    }
  end
  return program.kernel_names or {}
end

---@param program table
---@param name any
---@return string name as the driver has it
local function choose_kernel(program, name)
  local driver_names, names = kernel_names(program, "kernels"), {}
  local quirks = private.quirks(program.context.device)
  for index, candidate in ipairs(driver_names) do
    names[index] = builtin.as_written(candidate, quirks)
    if name == candidate or name == names[index] or name == nil and #driver_names == 1 then
      return candidate
    end
  end
  local code, message
  local hint = #names == 0 and "declare one as 'kernel void name(...)'" or "name one of: " .. table.concat(names, ", ")
  if name == nil then
    code, message = "clw-invalid-argument", ("the program has %s kernels"):format(#names == 0 and "no" or #names)
  elseif type(name) ~= "string" then
    code, message = "clw-invalid-argument", ("a kernel's name must be a string, not a %s"):format(type(name))
  else
    local nearest = private.nearest(name, names)
    code, message = "clw-invalid-kernel-name", ("the program has no kernel '%s'"):format(name)
    hint = nearest and ("did you mean '%s'?"):format(nearest) or hint
  end
  error(private.new_error { code = code, message = message, hint = hint })
end

---@param program table
---@param name string
---@param native_handle? lightuserdata
---@return table kernel
local function create_kernel(program, name, native_handle)
  return private.create_kernel(program, name, signature.of(program, name), native_handle)
end

function program_methods.kernel(program, name)
  return create_kernel(program, choose_kernel(program, name))
end

function program_methods.kernels(program)
  local kernels = {}
  for index, name in ipairs(kernel_names(program, "kernels")) do
    kernels[index] = create_kernel(program, name)
    kernels[kernels[index].name] = kernels[index]
  end
  return require("clw.internal.text").list(kernels)
end

function program_methods.struct(program, name)
  kernel_names(program, "structs")
  signature.recover_source(program)
  return require("clw.internal.program.structs").of(program, name)
end

function program_methods.binary(program)
  local signatures = {}
  for _, name in ipairs(kernel_names(program, "binary")) do
    signatures[name] = signature.of(program, name)
  end
  return binary.encode(program.context.devices, private.program_binaries(program), signatures)
end

function context_methods.program(ctx, source, options)
  return build.program(ctx, source, options, "ctx:program")
end

function context_methods.kernel(ctx, source, name, options)
  if type(name) == "table" and options == nil then
    name, options = nil, name
  end
  return build.program(ctx, source, options, "ctx:kernel"):kernel(name)
end

context_methods.link = build.link

return { adopt_kernel = create_kernel }
