-- Turns the words of a command line into a request.
local commands = require "clw.internal.cli.commands"

local arguments = {}

---@class clw.internal.Request
---@field argv string[]
---@field command clw.internal.Command Nil with --help or --version alone.
---@field operand string
---@field script_arguments string[]
---@field device? clw.Selector
---@field [string] any The value of each option that was given, under its key.

---Raises what the command reports as a mistake of usage.
---@param message string
---@param hint string
function arguments.refuse(message, hint)
  error { code = "clw-invalid-argument", message = message, hint = hint }
end

---@generic T
---@param what string
---@param word string
---@param choices T[]
---@param key string The field that names a choice.
---@return T
local function choose(what, word, choices, key)
  local names = {}
  for index, choice in ipairs(choices) do
    if choice[key] == word then
      return choice
    end
    names[index] = choice[key]
  end
  local has_core, core = pcall(require, "clw.core")
  local nearest = has_core and core.private.nearest(word, names)
  return arguments.refuse(("unknown %s '%s'"):format(what, word),
    nearest and ("did you mean '%s'?"):format(nearest) or "choose from " .. table.concat(names, ", "))
end

---@param command? clw.internal.Command
---@return clw.internal.Option[]
local function options_of(command)
  local own = command and command.options or commands.common
  return table.move(commands.everywhere, 1, #commands.everywhere, #own + 1, { table.unpack(own) })
end

---@param request clw.internal.Request
---@param word string "--flag", "--flag=value", "-D" or "-Dvalue".
---@param next_word fun(): string?
local function take_option(request, word, next_word)
  local flag, value = word:match("^(%-%-[^=]+)=(.*)")
  if not flag then
    flag, value = word:match("^(%-%u)(.+)")
  end
  local option = choose("option", flag or word == "-h" and "--help" or word, options_of(request.command), "flag")
  if not option.value then
    if value then
      arguments.refuse(option.flag .. " takes no value", "leave out =" .. value)
    end
    request[option.key] = true
    return
  end
  value = value or next_word()
  if not value or value == "" and not option.may_be_empty or value:find("^%-%-%l") then
    arguments.refuse(option.flag .. " needs a value", ("write %s %s"):format(option.flag, option.value))
  elseif option.repeats then
    request[option.key] = request[option.key] or {}
    table.insert(request[option.key], value)
  else
    request[option.key] = value
  end
end

---@param request clw.internal.Request
---@param word string
local function take_word(request, word)
  local command = request.command
  if not command and word == "help" then
    request.help = true
  elseif not command then
    request.command = choose("command", word, commands.list, "name")
  elseif command.operand and not request.operand then
    request.operand = word
  else
    arguments.refuse(("unexpected argument '%s'"):format(word), ("see `clw %s --help`"):format(command.name))
  end
end

---@param argv string[]
---@return clw.internal.Request
function arguments.parse(argv)
  local request = { argv = argv, script_arguments = {} } ---@type table
  local position, options_ended = 0, false
  local function next_word()
    position = position + 1
    return argv[position]
  end
  for word in next_word do
    if request.operand and request.command.runs_script then
      table.insert(request.script_arguments, word)
    elseif options_ended or not word:find("^%-.") then
      take_word(request, word)
    elseif word == "--" then
      options_ended = true
    else
      take_option(request, word, next_word)
    end
  end
  request.help = request.help or not (request.command or request.version)
  local operand = request.command and request.command.operand
  if operand and not (operand:find("^%[") or request.operand or request.help or request.version) then
    arguments.refuse(operand:match("%S+") .. " is missing", ("write clw %s %s"):format(request.command.name, operand))
  end
  request.device = tonumber(tostring(request.device):match("^%d+$")) or request.device
  return request
end

---Known before parsing, so that a mistake in the other words is also reported as JSON.
---@param argv string[]
---@return boolean
function arguments.wants_json(argv)
  local script_is_next = false
  for _, word in ipairs(argv) do
    if word == "--json" or word == "--" or script_is_next and not word:find("^%-") then
      return word == "--json"
    end
    for _, command in ipairs(commands.list) do
      script_is_next = script_is_next or command.name == word and command.runs_script == true
    end
  end
  return false
end

return arguments
