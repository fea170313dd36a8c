-- Names and numbers straight from the Khronos headers, as a reference that owes nothing to clw's own tables.
local h = require "spec.support.helper"

local headers = {}

local folder
local function read(name)
  if not folder then
    local compiler = ("%s %s"):format(os.getenv("CC") or "cc", os.getenv("CPPFLAGS") or "")
    local found = h.run(compiler .. " -M -xc -", { stdin = "#include <CL/cl.h>\n", env = { LD_PRELOAD = false } })
    folder = h.exits(found).stdout:match("(%S+/CL/)cl%.h")
  end
  return h.read_file(folder .. name)
end

local function section(title)
  local text = read("cl.h")
  local _, start = assert(text:find("\n/* " .. title, 1, true))
  return text:sub(start, (text:find("\n/%* cl_", start)))
end

--- The constants under a heading of cl.h such as "cl_device_info", as a list of `{name, value}`.
function headers.constants(title)
  local constants = {}
  for name, text in section(title):gmatch("\n#define (CL_[%w_]+) +([^\n]+)") do
    local shift = text:match("^%(1 << (%d+)%)")
    constants[#constants + 1] = { name = name, value = shift and 1 << tonumber(shift) or tonumber(text:match("^%S+")) }
  end
  return constants
end

--- The error statuses of cl.h, and those of the Khronos extensions in cl_ext.h and cl_gl.h, as `{name, value}`.
function headers.statuses()
  local statuses = headers.constants("Error Codes")
  assert(table.remove(statuses, 1).name == "CL_SUCCESS")
  for name, value in (read("cl_ext.h") .. read("cl_gl.h")):gmatch("\n#define (CL_[%w_]+_KHR) +(%-1%d%d%d)") do
    statuses[#statuses + 1] = { name = name, value = tonumber(value) }
  end
  return statuses
end

return headers
