-- Lines from the terminal: through libedit, or else as the terminal itself gives them.
local clw = require "clw"
local optional = require "clw.internal.optional"

local input = {}

local LONGEST_REMEMBERED = 32 * 1024

---@class clw.internal.Input
---@field read fun(prompt: string, complete: function): string|false|nil False after Ctrl-C, and nil at the end.
---@field remember fun(entry: string)
---@field drop_paste fun(): boolean Whether any of a paste was left.

---@return string?
local function history_path()
  local state, home = os.getenv("XDG_STATE_HOME") or "", os.getenv("HOME") or ""
  local folder = state:find("^/") and state or home ~= "" and home .. "/.local/state"
  return folder and folder .. "/clw/history" or nil
end

---@param run clw.core.InterruptibleCall
---@return clw.internal.Input
local function plain(run)
  local stdin, stdout = io.stdin, io.stdout
  return {
    read = function(prompt)
      local finished, line = run(function()
        stdout:write(prompt):flush()
        return (stdin:read("l"))
      end, tostring)
      if not finished then stdout:write("\n") end
      return finished and line
    end,
    remember = function() end,
    drop_paste = function() return false end,
  }
end

---@param run clw.core.InterruptibleCall
---@return clw.internal.Input
function input.open(run)
  if not clw.isatty(io.stdout) then return plain(run) end
  local editline, err = clw.try(optional, "editline", "editing, with completion and history,")
  if not editline then
    io.stderr:write(("clw: %s\n  hint: %s\n"):format(err.message, err.hint))
    return plain(run)
  end
  local editor = editline.open(history_path())
  return {
    read = function(prompt, complete) return editor:read(prompt, complete) end,
    remember = function(entry)
      if #entry <= LONGEST_REMEMBERED then editor:remember(entry) end
    end,
    drop_paste = function() return editor:drop_paste() end,
  }
end

return input
