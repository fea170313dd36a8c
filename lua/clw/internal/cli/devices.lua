-- clw devices
local clw = require "clw"
local tables = require "clw.internal.printing.tables"
local text = require "clw.internal.text"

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
  local number_of, numbers, data, free = {}, {}, {}, {}
  for number, device in ipairs(clw.devices()) do
    number_of[device.handle] = number
  end
  for index, device in ipairs(devices) do
    numbers[index] = number_of[device.handle]
    data[index] = { index = numbers[index], free_memory = device:memory().free }
    local bytes = data[index].free_memory
    free[#free + 1] = bytes and ("%s on device %d"):format(text.size(bytes), numbers[index])
    for _, field in ipairs(FIELDS) do
      data[index][field] = device[field]
    end
  end
  local footer = free[1] and "\n\nfree now: " .. table.concat(free, ", ") or ""
  return { text = tables.devices(devices, numbers) .. footer, data = data }
end
