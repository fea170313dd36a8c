-- One line for each kind of object, by the name of its class.
local builtin = require "clw.internal.program.builtin"
local element_text = require("clw.internal.printing.memory").element
local private = require("clw.core").private
local text = require "clw.internal.text"

local printers = {}

---@param ... string|false|nil
---@return string
local function details(...)
  local present = {}
  for index = 1, select("#", ...) do
    present[#present + 1] = select(index, ...) or nil
  end
  return #present > 0 and " (" .. table.concat(present, ", ") .. ")" or ""
end

---"OpenCL 3.0", without the vendor's words.
---@param owner clw.Platform|clw.Device
---@return string
function printers.opencl_version(owner)
  return owner.version:match("^%S+ %S+") or owner.version
end

---A parameter as OpenCL C declares it.
---@param arg clw.KernelArg
---@return string
function printers.parameter(arg)
  local pointee = arg.type and arg.type:match("^(.-)%s*%*$")
  if not arg.type then
    return "?" -- a wrapped kernel whose driver kept no argument info
  elseif not pointee then
    return ("%s%s %s"):format(arg.access and arg.access .. " " or "", arg.type, arg.name)
  end
  local const = arg.const and arg.address_space ~= "constant" and "const " or ""
  return ("%s %s%s *%s"):format(arg.address_space, const, pointee, arg.name)
end

---@param kernel clw.Kernel
---@return string
function printers.signature(kernel)
  local parameters = {}
  for index, arg in ipairs(kernel.args) do
    parameters[index] = printers.parameter(arg)
  end
  return ("%s(%s)"):format(kernel.name, table.concat(parameters, ", "))
end

---@param platform clw.Platform
function printers.platform(platform)
  return "clw.platform " .. text.quote(platform.name)
    .. details(printers.opencl_version(platform), text.count(#platform:devices(), "device"))
end

---@param device clw.Device
function printers.device(device)
  return "clw.device " .. text.quote(device.name) .. details(device.type,
    text.count(device.max_compute_units, "compute unit"), text.size(device.global_mem_size),
    printers.opencl_version(device))
end

---@param ctx clw.Context
function printers.context(ctx)
  local names = {}
  for index, device in ipairs(ctx.devices) do
    names[index] = text.quote(device.name)
  end
  local usage = ("%s of %s in use"):format(text.size(ctx:memory().used), text.size(ctx.budget))
  return "clw.context on " .. table.concat(names, ", ")
    .. details(usage, ctx.debug and "debug", ctx.protect and "protect")
end

---@param queue clw.Queue
function printers.queue(queue)
  return "clw.queue on " .. text.quote(queue.device.name)
    .. details(queue.out_of_order and "out of order" or "in order", queue.profiling and "profiling")
end

---@param event clw.Event
function printers.event(event)
  local status = event.status
  -- Asking an unfinished event for its duration would wait, and not every event has one.
  local timed, duration = pcall(function() return status == "complete" and event.duration end)
  return "clw.event" .. details(event.command_type, status, timed and duration and text.duration(duration))
end

---@param program clw.Program
function printers.program(program)
  if private.program_data(program).unlinked or not program.kernel_names then
    return "clw.program (not linked)"
  end
  local names = table.concat(program.kernel_names, ", ")
  return "clw.program {" .. builtin.as_written(names, private.quirks(program.context.device)) .. "}"
end

---@param kernel clw.Kernel
function printers.kernel(kernel)
  return "clw.kernel " .. printers.signature(kernel)
end

---@param image clw.Image
function printers.image(image)
  local lengths = { image.width, image.height > 0 and image.height or nil, image.depth > 0 and image.depth or nil }
  return ("clw.image<%s %s> %s"):format(image.format, image.dtype, table.concat(lengths, " x ")) .. details(
    image.layers > 0 and text.count(image.layers, "layer"), text.size(image.size),
    image.label and text.quote(image.label))
end

---@param sampler clw.Sampler
function printers.sampler(sampler)
  return "clw.sampler" .. details(sampler.filter, sampler.addressing, sampler.normalized and "normalized")
end

---@param pipe clw.Pipe
function printers.pipe(pipe)
  return ("clw.pipe<%s>[%d]"):format(pipe.dtype, pipe.packets)
    .. details(text.size(pipe.size), pipe.label and text.quote(pipe.label))
end

---@param struct clw.Struct
function printers.struct(struct)
  return "clw.struct " .. struct.name .. details(text.size(struct.size), "aligned to " .. struct.align) .. "\n"
    .. text.indent((struct.source:gsub("%s+$", "")), "  ")
end

---@param pointer clw.Pointer
function printers.pointer(pointer)
  if not pointer.address then return ("clw.pointer<%s> into a buffer"):format(pointer.dtype) end
  return pointer.address == 0 and "clw.null" or ("clw.pointer<%s> 0x%x"):format(pointer.dtype, pointer.address)
end

---@param argument clw.LocalMem
function printers.local_mem(argument)
  return ("clw.local_mem<%s>[%d]"):format(argument.dtype, argument.count)
end

---@param argument clw.Value
function printers.value(argument)
  local shown = element_text(argument.value, type(argument.value) == "number" and argument.dtype or nil)
  return ("clw.value<%s> %s"):format(argument.dtype, shown)
end

return printers
