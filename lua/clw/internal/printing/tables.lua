-- The lists and reports that the core returns as plain tables, by the name of their metatable.
local objects = require "clw.internal.printing.objects"
local private = require("clw.core").private
local text = require "clw.internal.text"

local printers = {}

local MOST_ALLOCATIONS = 20
local UNITS = { max_clock_frequency = "MHz", mem_base_addr_align = "bits", profiling_timer_resolution = "ns",
  host_timer_resolution = "ns" }

---A numbered table with one row for each item.
---@param list any[]
---@param header string[]
---@param align string
---@param row_of fun(item: any): any[]
---@param numbers? integer[] Default: each item's place in the list.
---@return string
local function numbered(list, header, align, row_of, numbers)
  local rows = {}
  for index, item in ipairs(list) do
    rows[index] = { numbers and numbers[index] or index, table.unpack(row_of(item)) }
  end
  return text.columns(rows, { header = { "#", table.unpack(header) }, align = "r" .. align })
end

---@param platforms clw.Platform[]
function printers.platforms(platforms)
  if #platforms == 0 then
    return "no OpenCL platforms (the command `clw doctor` says why)"
  end
  return numbered(platforms, { "name", "vendor", "version", "devices" }, "lllr", function(platform)
    return { platform.name, platform.vendor, objects.opencl_version(platform), #platform:devices() }
  end)
end

---@param devices clw.Device[]
---@param numbers? integer[]
function printers.devices(devices, numbers)
  if #devices == 0 then
    return "no OpenCL devices"
  end
  local header = { "name", "type", "units", "memory", "version", "platform" }
  return numbered(devices, header, "llrr", function(device)
    if device.released then
      return { "(released)" }
    end
    return { device.name, device.type, device.max_compute_units, text.size(device.global_mem_size),
      objects.opencl_version(device), device.platform.name }
  end, numbers)
end

printers.list = text.items

---@param set clw.Set
function printers.set(set)
  local names = text.keys(set)
  return #names > 0 and table.concat(names, " ") or "none"
end

---@param items clw.Versioned[]
---@return string
local function versioned(items)
  local parts = {}
  for index, item in ipairs(items) do
    parts[index] = item.name .. "=" .. item.version
  end
  return table.concat(parts, ", ")
end

---@param named clw.Platform|clw.Device|clw.Device[]
---@return string
local function names_of(named)
  local names = {}
  for index, item in ipairs(private.class_of(named) and { named } or named) do
    names[index] = item.name
  end
  return table.concat(names, ", ")
end

---@param info table<string, any>
function printers.info(info)
  local format = {}
  for key, value in pairs(info) do
    if key == "binaries" or key == "il" then
      format[key] = function() return "(binary data)" end
    elseif UNITS[key] then
      format[key] = function() return value .. " " .. UNITS[key] end
    elseif type(value) == "table" and type(value[1]) == "table" then
      format[key] = versioned
    elseif key == "devices" or private.class_of(value) == "device" or private.class_of(value) == "platform" then
      format[key] = names_of
    end
  end
  return text.fields(info, { order = { "name", "type", "vendor", "version", "driver_version" }, format = format })
end

---@param holdings (clw.Allocation|clw.Site)[]
---@param describe fun(holding: any): string
---@return string
local function holding_rows(holdings, describe)
  local rows, rest = {}, 0
  for index, holding in ipairs(holdings) do
    if index <= MOST_ALLOCATIONS then
      local label = holding.label and text.quote(holding.label) or ""
      rows[index] = { text.size(holding.size), describe(holding), label, holding.where or "" }
    else
      rest = rest + holding.size
    end
  end
  if #holdings > #rows then
    rows[#rows + 1] = { text.size(rest), ("%d more"):format(#holdings - #rows) }
  end
  return #rows == 0 and "" or "\n" .. text.indent(text.columns(rows, { align = "r" }), "  ")
end

---@param report clw.MemoryReport
function printers.memory_report(report)
  -- Sites are shown only when they tell more than the allocations do.
  local grouped = #report.sites < #report.allocations
  local totals = text.fields(report, {
    order = { "budget", "used", "peak", "pooled", "free", "pinned", "spilled", "collections", "sites", "allocations" },
    format = {
      sites = function(sites) return grouped and tostring(#sites) or nil end,
      allocations = function(allocations) return tostring(#allocations) end,
    },
  })
  local sites = grouped and holding_rows(report.sites, function(site) return "in " .. site.count end) or ""
  return totals:gsub("\nallocations ", function(line) return sites .. line end, 1)
    .. holding_rows(report.allocations, function(allocation) return allocation.kind end)
end

---@param memory clw.DeviceMemory
function printers.device_memory(memory)
  local totals = text.fields(memory, { order = { "total", "free" }, format = { processes = function() end } })
  local rows = {}
  for index, process in ipairs(memory.processes or {}) do
    rows[index] = { text.size(process.size), text.quote(process.name), "pid " .. process.pid }
  end
  return #rows == 0 and totals or totals .. "\n" .. text.indent(text.columns(rows, { align = "r" }), "  ")
end

---@param profile clw.Profile
function printers.profile(profile)
  local rows = {}
  for index, stage in ipairs { "queued", "submit", "start", "finish" } do
    local since = index > 1 and "+" .. text.duration((profile[stage] - profile.queued) / 1e9) or ""
    rows[index] = { stage, profile[stage] .. " ns", since }
  end
  return text.columns(rows, { align = "lrr" })
end

---@param formats clw.ImageFormat[]
function printers.image_formats(formats)
  local rows, row_of = {}, {}
  for _, entry in ipairs(formats) do
    local row = row_of[entry.format]
    if row then
      row[2] = row[2] .. " " .. entry.dtype
    else
      rows[#rows + 1] = { entry.format, entry.dtype }
      row_of[entry.format] = rows[#rows]
    end
  end
  return #rows > 0 and text.columns(rows, { header = { "format", "dtypes" }, wrap = true }) or "no image formats"
end

---@param args clw.KernelArg[]
function printers.args(args)
  if #args == 0 then
    return "no parameters"
  end
  return numbered(args, { "name", "type", "address space", "const" }, "", function(arg)
    return { arg.name or "?", arg.type or "?", arg.address_space or "?", arg.const and "const" or "" }
  end)
end

return printers
