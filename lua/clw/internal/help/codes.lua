-- The error codes as topics of help, from docs/errors.md and from the core's hints for OpenCL's statuses.
local private = require("clw.core").private
local sections = require "clw.internal.error_sections"

local LOWEST_STATUS = -72

---@type table<string, clw.internal.Entry>
local codes = {}

---@param code string
---@param description string
local function add(code, description) codes[code] = { kind = "code", name = code, description = description } end

for status = LOWEST_STATUS, -1 do
  local err = private.status_error(status, "")
  if err.status_name then
    add(err.code, ("OpenCL's status %s (%d).\nCure: %s."):format(err.status_name, status, err.hint))
  end
end
-- A code that has no section is explained in passing.
for _, words in pairs(sections) do
  for code in words:gmatch("`(clw%-[%l-]+)`") do
    if not codes[code] then add(code, words) end
  end
end
for heading, words in pairs(sections) do
  if heading:find("^clw%-") then add(heading, words) end
end

return codes
