-- clw devices
local clw = require "clw"
local tables = require "clw.internal.printing.tables"

local FIELDS = { "name", "type", "vendor", "version", "driver_version", "max_compute_units", "global_mem_size",
  "platform" }

---@param request clw.internal.Request
---@return clw.internal.Outcome
return function(request)
  local devices = clw.devices(request.device)
  if #devices == 0 then
    clw.device(request.device) -- raises the error that says why
  end
  -- The numbers are those that --device takes, so a filter must not change them.
  local number_of, numbers, data = {}, {}, {}
  for number, device in ipairs(clw.devices()) do
    number_of[device.handle] = number
  end
  for index, device in ipairs(devices) do
    numbers[index] = number_of[device.handle]
    data[index] = { index = numbers[index], free_memory = device:memory().free }
    for _, field in ipairs(FIELDS) do
      data[index][field] = device[field]
    end
  end
  return { text = tables.devices(devices, numbers, true), data = data }
end
