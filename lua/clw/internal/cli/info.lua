-- clw info
local clw = require "clw"
local text = require "clw.internal.text"

---@param request clw.internal.Request
---@return clw.internal.Outcome
return function(request)
  local device = clw.device(request.device)
  local data, sections = { platform = device.platform:info(), device = device:info() }, {}
  for index, name in ipairs { "platform", "device" } do
    sections[index] = text.paint("bold", name) .. "\n" .. text.indent(tostring(data[name]), "  ")
  end
  return { text = table.concat(sections, "\n\n"), data = data }
end
