-- The errors of reading and writing files.
local checks = require "clw.internal.checks"
local quote = require("clw.internal.text").quote

local fail = { LONGEST_NAME = 80 }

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

---A name or a cell from a file as a Lua string, cut short if it is long.
---@param name string
---@return string
function fail.name(name)
  local stop = not utf8.len(name) and fail.LONGEST_NAME + 1 or utf8.offset(name, fail.LONGEST_NAME + 1)
  return quote(stop and stop <= #name and name:sub(1, stop - 1) .. "..." or name)
end

return fail
