-- Holds a kernel and a launch's shape against the device's limits. Unlike a launch it needs no arguments, and it
-- lists every problem instead of raising the first.
local clw = require "clw"
local objects = require "clw.internal.printing.objects"
local text = require "clw.internal.text"

local needs = {}

---@class clw.internal.Launch
---@field range? integer[]
---@field group? integer[]
---@field locals table<string, integer> Bytes, by parameter name.

---@class clw.internal.Problem
---@field limit? string
---@field message string

---@class clw.internal.Needs
---@field name string
---@field signature string
---@field args clw.KernelArg[]
---@field local_mem_size integer Its own variables and the local arguments whose size is known.
---@field unsized_locals string[]
---@field private_mem_size integer
---@field work_group_size integer
---@field preferred_work_group_size_multiple integer
---@field constant_args integer
---@field required_group? integer[]
---@field group? integer[] The one asked for, else the required one, else the best for the range.
---@field problems clw.internal.Problem[]
---@field fits boolean

---As a float, which cannot wrap around.
---@param group integer[]
---@return number
function needs.items(group)
  return 1.0 * group[1] * (group[2] or 1) * (group[3] or 1)
end

---@param sizes integer[]
---@return string
function needs.shape(sizes)
  return table.concat(sizes, " x ")
end

---@param found clw.internal.Needs
---@param limit? string
---@param format string
---@param ... any
local function add_problem(found, limit, format, ...)
  table.insert(found.problems, { limit = limit, message = format:format(...) })
end

---@param found clw.internal.Needs
---@param kernel clw.Kernel
---@param locals table<string, integer>
local function check_memory(found, kernel, locals)
  local device = kernel.context.device
  for _, arg in ipairs(kernel.args) do
    if arg.address_space == "local" and locals[arg.name] then
      found.local_mem_size = found.local_mem_size + math.min(locals[arg.name], math.maxinteger - found.local_mem_size)
    elseif arg.address_space == "local" then
      table.insert(found.unsized_locals, arg.name)
    elseif arg.address_space == "constant" then
      found.constant_args = found.constant_args + 1
    end
  end
  if found.local_mem_size > device.local_mem_size then
    add_problem(found, "local_mem_size", "a group needs %s of local memory, and there is %s",
      text.size(found.local_mem_size), text.size(device.local_mem_size))
  end
  if found.constant_args > device.max_constant_args then
    add_problem(found, "max_constant_args", "it has %d constant parameters, and %d are allowed", found.constant_args,
      device.max_constant_args)
  end
end

---@param found clw.internal.Needs
---@param device clw.Device
---@param group integer[]
---@param range? integer[]
local function check_group(found, device, group, range)
  local shape, required = needs.shape(group), found.required_group
  if needs.items(group) > device.max_work_group_size then
    add_problem(found, "max_work_group_size", "a group of %s is above the limit of %d work-items", shape,
      device.max_work_group_size)
  end
  local differs, divides = false, true
  for dimension = 1, 3 do
    local side, longest = group[dimension] or 1, device.max_work_item_sizes[dimension] or 1
    if side > longest and needs.items(group) <= device.max_work_group_size then
      add_problem(found, "max_work_item_sizes", "side %d of the group is above the limit of %d", dimension, longest)
    end
    differs = differs or required ~= nil and side ~= required[dimension]
    divides = divides and (not range or (range[dimension] or 1) % side == 0)
  end
  if required and differs then
    add_problem(found, nil, "the kernel requires a group of %s, not %s", needs.shape(required), shape)
  end
  if range and not divides then
    add_problem(found, nil, "a group of %s does not divide the range %s (round_up pads it)", shape, needs.shape(range))
  end
end

---@param kernel clw.Kernel
---@param launch clw.internal.Launch
---@return clw.internal.Needs
function needs.of(kernel, launch)
  local required = kernel.compile_work_group_size
  ---@type clw.internal.Needs
  local found = {
    name = kernel.name,
    signature = objects.signature(kernel),
    args = kernel.args,
    local_mem_size = kernel.local_mem_size,
    unsized_locals = {},
    private_mem_size = kernel.private_mem_size,
    work_group_size = kernel.work_group_size,
    preferred_work_group_size_multiple = kernel.preferred_work_group_size_multiple,
    constant_args = 0,
    required_group = required and required[1] ~= 0 and required or nil,
    problems = {},
    fits = false,
  }
  found.group = launch.group or found.required_group or launch.range and clw.limits.groups(kernel, launch.range)[1]
  check_memory(found, kernel, launch.locals)
  if found.group then
    check_group(found, kernel.context.device, found.group, launch.range)
  end
  found.fits = #found.problems == 0
  return found
end

return needs
