-- Asks the drivers what they have. Even that can crash, so it happens in a child, which prints a Lua table.
local survey = {}

local MARK = "clw-survey:"
local FIELDS = { "name", "type", "vendor", "version", "driver_version", "opencl_c_version", "max_compute_units",
  "global_mem_size", "max_mem_alloc_size", "local_mem_size", "max_work_group_size" }

---@class clw.internal.Survey
---@field platforms {name: string, version: string, devices: integer}[]
---@field devices table[] Those that were asked for.
---@field total integer All devices.
---@field error? {message: string, hint: string} Why the selector, or CLW_DEVICE, picks none.

---@param value any
---@return string
local function literal(value)
  if type(value) ~= "table" then
    return ("%q"):format(value)
  end
  local items = {}
  for key, item in pairs(value) do
    items[#items + 1] = ("[%q]=%s"):format(key, literal(item))
  end
  return "{" .. table.concat(items, ",") .. "}"
end

---@param device clw.Device
---@param index integer
---@return table
local function describe(device, index)
  local svm = device.svm_capabilities or {}
  local described = {
    index = index,
    free_memory = device:memory().free,
    platform = device.platform.name,
    capabilities = {
      compiler = device.compiler_available,
      double = device.extensions.cl_khr_fp64,
      half = device.extensions.cl_khr_fp16,
      images = device.image_support,
      pipes = device.pipe_support,
      ["spir-v"] = (device.il_version or ""):find("SPIR-V", 1, true) ~= nil,
      ["svm coarse"] = svm.coarse_grain_buffer,
      ["svm fine"] = svm.fine_grain_buffer,
      ["svm atomics"] = svm.atomics,
    },
  }
  for name, present in pairs(described.capabilities) do
    described.capabilities[name] = present or nil
  end
  for _, field in ipairs(FIELDS) do
    described[field] = device[field]
  end
  return described
end

---The child's half.
---@param selector? clw.Selector
function survey.print(selector)
  local clw = require "clw"
  local all, chosen = clw.devices(), {}
  local found = { platforms = {}, devices = {}, total = #all }
  for index, platform in ipairs(clw.platforms()) do
    found.platforms[index] = { name = platform.name, version = platform.version, devices = #platform:devices() }
  end
  for _, device in ipairs(clw.devices(selector)) do
    chosen[device.handle] = true
  end
  for index, device in ipairs(all) do
    found.devices[#found.devices + 1] = chosen[device.handle] and describe(device, index) or nil
  end
  local _, err = clw.try(clw.device, selector)
  found.error = err and { message = err.message, hint = err.hint }
  print(MARK .. literal(found))
end

---The parent's half.
---@param selector? clw.Selector
---@param run fun(source: string): clw.internal.ChildResult
---@return clw.internal.Survey? found Nil if the child did not get that far.
---@return clw.internal.ChildResult child
function survey.take(selector, run)
  local child = run(('require("clw.internal.cli.doctor.survey").print(%q)'):format(selector))
  local _, mark_end = child.output:find(MARK, 1, true)
  local chunk = mark_end and load("return " .. (child.output:match("^(.-})\n", mark_end + 1)
    or child.output:sub(mark_end + 1)), "=survey", "t", {})
  return chunk and chunk() or nil, child
end

return survey
