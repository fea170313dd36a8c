local clw = require "clw"
local checks = require "clw.internal.checks"
local private = require("clw.core").private
local text = require "clw.internal.text"

local refuse = checks.refuse

---What a device, a context or a kernel can take, and whether a request would fit, without trying it.
---@class clw.limits
local limits = {}

---The limits that matter, by the names of the device's or the kernel's own fields.
---@class clw.limits.Limits
---@field budget? integer For a context, the bytes of device memory that it may hold.
---@field free_memory? integer For a device or context, what is free now, where the system tells.
---@field safe_memory? integer For a device or context, 70% of the budget or of the device's memory.
---@field safe_alloc? integer For a device or context, 80% of the largest allocation, and at most `safe_memory`.
---@field [string] any

---@class clw.limits.GroupOptions
---@field local_bytes_per_item? clw.Size The local memory that the launch will ask for, for each work-item of a group.

local DEVICE_LIMITS = {
  "global_mem_size", "free_memory", "budget", "safe_memory", "max_mem_alloc_size", "safe_alloc", "local_mem_size",
  "max_constant_buffer_size", "max_constant_args", "max_parameter_size", "max_compute_units", "max_work_group_size",
  "max_work_item_dimensions", "max_work_item_sizes", "mem_base_addr_align", "image2d_max_width", "image2d_max_height",
  "image3d_max_width", "image3d_max_height", "image3d_max_depth",
}
local KERNEL_LIMITS = { "work_group_size", "preferred_work_group_size_multiple", "local_mem_size", "private_mem_size" }
local FORMATS = { mem_base_addr_align = function(bits) return bits .. " bits" end }

-- Large enough to hide latency on a GPU and to vectorize on a CPU, and small enough to leave many groups.
local GOOD_GROUP_SIZE = 256

local group_options = checks.options { local_bytes_per_item = checks.default(checks.size, 0) }

---A device that has gone answers no queries.
---@param device clw.Device
local function check_available(device)
  if device.available then return end
  checks.raise {
    code = "clw-device-not-available", status = -2, call = "clGetDeviceInfo",
    message = "the device is no longer available",
    hint = "check that the device or its server still runs, and start the script again",
  }
end

---@param object any
---@param names string[]
---@param values table The fields that do not come from `object`.
---@return clw.limits.Limits
local function collect(object, names, values)
  for _, name in ipairs(names) do
    if values[name] == nil and name ~= "budget" and name ~= "free_memory" then values[name] = object[name] end
  end
  return text.record(values, { title = ("limits of '%s'"):format(object.name), order = names, format = FORMATS })
end

---The limits that matter, as a table that prints. For a kernel they are `work_group_size`,
---`preferred_work_group_size_multiple`, `local_mem_size` and `private_mem_size`. A context gives its lowered limits.
---@param object clw.Device|clw.Context|clw.Kernel
---@return clw.limits.Limits
function limits.of(object)
  local class = checks.class_of(object)
  if class == "kernel" then return collect(object, KERNEL_LIMITS, {}) end
  if class ~= "device" and class ~= "context" then
    refuse(("limits.of takes a device, a context or a kernel, not a %s"):format(class or type(object)),
      "for the default device, call clw.limits.of(clw.device())")
  end
  local device = class == "context" and object.device or object --[[@as clw.Device]]
  check_available(device)
  local budget = class == "context" and object.budget or nil
  local memory = budget or device.global_mem_size
  local safe_memory = memory // 10 * 7 + memory % 10 * 7 // 10
  local safe_alloc = math.min(device.max_mem_alloc_size * 4 // 5, safe_memory)
  local free = budget and private.free_memory(object --[[@as clw.Context]]) or device:memory().free
  return collect(device, DEVICE_LIMITS,
    { budget = budget, free_memory = free, safe_memory = safe_memory, safe_alloc = safe_alloc })
end

---Whether allocations of these sizes would all fit now, by the budget, the free memory and the largest allocation.
---Nothing is allocated. Before saying no it collects garbage, as an allocation would.
---@param ctx clw.Context
---@param size clw.Size
---@param ... clw.Size
---@return true? fits
---@return clw.Error? error What allocating would raise.
function limits.fits(ctx, size, ...)
  checks.check_object(ctx, "context", "argument 1 of limits.fits")
  local device, sizes, total = ctx.device, table.pack(size, ...), 0
  check_available(device)
  for i = 1, sizes.n do sizes[i] = clw.size(sizes[i]) end
  for _, bytes in ipairs(sizes) do
    if bytes > device.max_mem_alloc_size then
      return nil, checks.new_error {
        code = "clw-gpu-limit-exceeded", device = device.name,
        limit = "max_mem_alloc_size", requested = bytes, available = device.max_mem_alloc_size,
        message = ("cannot allocate %s on '%s': the largest allocation is %s")
          :format(text.size(bytes), device.name, text.size(device.max_mem_alloc_size)),
        hint = ("split it into parts of %s or less, or stream the data with ctx:stream or clw.tile.run")
          :format(text.size(device.max_mem_alloc_size)),
      }
    end
    -- With spilling, each needs room only in its turn.
    total = ctx.spill and math.max(total, bytes) or total + bytes
  end
  return clw.try(private.check_room, ctx, total)
end

---A dry run of a launch: every check is made, and nothing runs.
---@param kernel clw.Kernel
---@param range clw.Range
---@param ... any The kernel's arguments.
---@return true? ok
---@return clw.Error? error What the launch would raise.
function limits.check(kernel, range, ...)
  return clw.try(private.check_launch, kernel, range, ...)
end

---@param range any
---@return integer[]
local function extents_of(range)
  local extents = type(range) == "table" and table.move(range, 1, #range, 1, {}) or { range }
  local valid = #extents >= 1 and #extents <= 3
  for i, extent in ipairs(extents) do
    extents[i] = type(extent) == "number" and math.tointeger(extent) or -1
    valid = valid and extents[i] >= 0
  end
  if not valid then
    refuse(("%s is not a range"):format(text.value(range)), "give a count, or a list of one to three counts")
  end
  return extents
end

---The lengths worth trying for one side of a group. Padding makes any length legal, so powers of two stand for them.
---@param extent integer
---@param longest integer
---@param padded boolean
---@return integer[]
local function sides_for(extent, longest, padded)
  local sides = {}
  for side = 1, longest do
    local is_power = side & (side - 1) == 0
    if extent == 0 and is_power or extent > 0 and (extent % side == 0 or padded and is_power and side < 2 * extent) then
      sides[#sides + 1] = side
    end
  end
  return sides
end

---@param group integer[]
---@return integer
local function items_in(group) return group[1] * (group[2] or 1) * (group[3] or 1) end

---Every way to take one side from each list with at most `most` work-items.
---@param sides integer[][]
---@param most integer
---@return integer[][]
local function combine(sides, most)
  local groups = { {} }
  for dimension, choices in ipairs(sides) do
    local longer = {}
    for _, group in ipairs(groups) do
      for _, side in ipairs(choices) do
        local candidate = table.move(group, 1, dimension - 1, 1, { [dimension] = side })
        if items_in(candidate) <= most then longer[#longer + 1] = candidate end
      end
    end
    groups = longer
  end
  return groups
end

---Sorts by: whole SIMD units; a size near the good one; a first side as wide as a unit, so that neighbouring
---work-items touch neighbouring memory.
---@param groups integer[][]
---@param unit integer
local function rank(groups, unit)
  local keys = {}
  for _, group in ipairs(groups) do
    local items = items_in(group)
    keys[group] = {
      items % unit == 0 and 0 or 1, math.max(items / GOOD_GROUP_SIZE, GOOD_GROUP_SIZE / items), items,
      math.abs(math.log(group[1] / math.max(unit, 16))), -group[1], -(group[2] or 1),
    }
  end
  table.sort(groups, function(a, b)
    for i, key in ipairs(keys[a]) do
      if key ~= keys[b][i] then return key < keys[b][i] end
    end
    return false
  end)
end

---The legal group sizes for a launch, best guess first, each a list as long as the range. They divide the range
---(unless it has `round_up`) and respect the limits of the device and the kernel. The result is empty if none does.
---@param kernel clw.Kernel
---@param range clw.Range
---@param options? clw.limits.GroupOptions
---@return integer[][]
function limits.groups(kernel, range, options)
  checks.check_object(kernel, "kernel", "argument 1 of limits.groups")
  options = group_options(options, "limits.groups")
  local device, extents = kernel.context.device, extents_of(range)
  check_available(device)
  local padded = type(range) == "table" and range.round_up and true or false
  local spare, per_item = device.local_mem_size - kernel.local_mem_size, options.local_bytes_per_item --[[@as integer]]
  local declared = kernel.compile_work_group_size
  local required = declared and declared[1] > 0 and declared or nil

  local most = math.min(device.max_work_group_size, required and items_in(required) or kernel.work_group_size)
  if per_item > 0 then most = math.min(most, spare // per_item) end
  if spare < 0 then return text.list {} end

  local sides = {}
  for dimension, extent in ipairs(extents) do
    local longest, side = math.min(most, device.max_work_item_sizes[dimension]), required and required[dimension]
    if side then
      sides[dimension] = { side <= longest and (padded or extent % side == 0) and side or nil }
    else
      sides[dimension] = sides_for(extent, longest, padded)
    end
  end
  local groups = combine(sides, most)
  if required and groups[1] and items_in(groups[1]) ~= items_in(required) then return text.list {} end
  rank(groups, math.max(kernel.preferred_work_group_size_multiple or 1, 1))
  return text.list(groups)
end

return require("clw.internal.strict")(limits, "clw.limits")
