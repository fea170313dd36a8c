-- Runs scripts in one child process, each in a Lua state and an empty folder of its own. A process's first build takes
-- PoCL ten times as long as a later one. If the child dies, the script at hand fails and a new child goes on.
local lfs = require "lfs"

local batch = {}

local SECONDS = 300

--- The child's side. `paths` has each script, and then the folder to run it in.
function batch.serve(paths)
  for at = 1, #paths, 2 do
    assert(lfs.chdir(paths[at + 1]))
    local script = ("arg = { [0] = %q }; collectgarbage('generational'); dofile(arg[0])"):format(paths[at])
    local ok, err = pcall(require "spec.support.fresh_state", script)
    io.write("\0", ok and "" or err, "\0"):flush()
  end
end

local function run_from(h, scripts, first)
  local paths = {}
  for at = first, #scripts do
    local script = scripts[at]
    script.folder = h.shared_temp_dir()
    local path = script.path or h.write_file(h.shared_temp_dir() .. "/script.lua", script.source)
    paths[#paths + 1] = ("%q, %q"):format(path, script.folder)
  end
  local serve = ("require('spec.support.batch').serve { %s }"):format(table.concat(paths, ", "))
  local child, at = h.run({ h.lua, "-e", serve }, { timeout = SECONDS }), first
  child.stdout = child.stdout:gsub("([^\0]*)\0([^\0]*)\0", function(output, failure)
    scripts[at].output, scripts[at].failure = output, failure ~= "" and output .. failure or nil
    at = at + 1
    return ""
  end)
  local ok, ending = pcall(h.exits, child)
  if not ok or at <= #scripts then
    scripts[math.min(at, #scripts)].failure = ok and "it ended the process" or ending
  end
end

--- Returns `add { source = ... }`, or `{ path = ... }`. That gives a function which asserts that the script succeeds,
--- and returns its output and its folder.
function batch.new()
  local h, scripts = require "spec.support.helper", {}
  return function(script)
    local number = #scripts + 1
    scripts[number] = script
    return function()
      if not (script.output or script.failure) then run_from(h, scripts, number) end
      if script.failure then error(script.failure, 0) end
      return script.output, script.folder
    end
  end
end

return batch
