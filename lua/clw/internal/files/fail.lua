-- The errors of reading and writing files.
local checks = require "clw.internal.checks"

local fail = {}

---@param code string
---@return fun(path: string, problem: string, hint: string)
local function raiser(code)
  return function(path, problem, hint)
    checks.raise { code = code, message = ("'%s' %s"):format(path, problem), hint = hint, path = path }
  end
end

---The system refused, or the file is not what it claims to be.
fail.io = raiser("clw-io")

---The file is sound, but holds what clw cannot.
fail.unsupported = raiser("clw-unsupported")

---The call does not suit the file.
fail.argument = raiser("clw-invalid-argument")

---@param path string
---@param problem string
function fail.damaged(path, problem)
  fail.io(path, problem, "write or copy the file again, in binary mode")
end

---Text from a file, made safe to show.
---@param text any
---@return string
function fail.excerpt(text)
  return (tostring(text):sub(1, 40):gsub("[^ -~]", "?"))
end

---A name from a file, quoted and safe to show.
---@param name string
---@return string
function fail.name(name)
  local shown = utf8.len(name) and name:sub(1, (utf8.offset(name, 61) or 0) - 1):gsub("%c", "?") or fail.excerpt(name)
  return "'" .. shown .. "'"
end

return fail
