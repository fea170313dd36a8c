-- The text of --help.
local commands = require "clw.internal.cli.commands"
local text = require "clw.internal.text"

local usage = {}

local EXIT_STATUSES = {
  { commands.EXIT.ok, "all is well" },
  { commands.EXIT.failed, "a build, a limit, a test or the driver failed" },
  { commands.EXIT.usage, "a wrong argument or CLW_ variable, or a file that cannot be read" },
  { commands.EXIT.no_device, "no OpenCL, no device, or none that matches" },
}

---@param title string
---@param rows any[][]
---@return string
local function section(title, rows)
  return title .. ":\n" .. text.indent(text.columns(rows), "  ")
end

---@param name string
---@param operand? string
---@return string
local function with_operand(name, operand)
  return operand and name .. " " .. operand or name
end

---@param command? clw.internal.Command Default: the overview.
---@return string
function usage.of(command)
  local options = {}
  for _, list in ipairs { command and command.options or commands.common, commands.everywhere } do
    for _, option in ipairs(list) do
      options[#options + 1] = { with_operand(option.flag, option.value), option.about }
    end
  end
  local parts
  if command then
    local form = command.runs_script and command.name .. " [OPTIONS] " .. command.operand
      or with_operand(command.name, command.operand) .. " [OPTIONS]"
    parts = { "Usage: clw " .. form,
      command.about:gsub("^%l", text.upper) .. "." }
  else
    local rows = {}
    for index, listed in ipairs(commands.list) do
      rows[index] = { with_operand(listed.name, listed.operand), listed.about }
    end
    parts = { "Usage: clw COMMAND [OPTIONS]", section("Commands", rows) }
  end
  parts[3], parts[4] = section("Options", options), section("Exit status", EXIT_STATUSES)
  return table.concat(parts, "\n\n")
end

return usage
