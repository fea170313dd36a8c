-- The loop of `clw repl` at a terminal: read an entry, run it, print what it gives.
local checks = require "clw.internal.checks"
local clw = require "clw"
local inspect = require "clw.internal.repl.inspect"
local lexer = require "clw.internal.repl.lexer"

---@class clw.internal.Session
---@field private scope clw.internal.Scope
---@field private run clw.core.InterruptibleCall
---@field private input clw.internal.Input
local Session = {}
Session.__index = Session

local CHUNK_NAME, MOST_PLACES, MOST_LEVELS = "=stdin", 12, 200
local LIBRARY = debug.getinfo(1, "S").source:match("^(@.*)internal/repl/session%.lua$") or "\0"

---The lines of the user's own code that are running, innermost first.
---@return string[]
local function places_on_stack()
  local places = {}
  for level = 1, MOST_LEVELS do
    local frame = debug.getinfo(level, "Sl")
    if not frame or frame.source == LIBRARY .. "internal/repl/init.lua" then break end
    if frame.currentline > 0 and frame.source:sub(1, #LIBRARY) ~= LIBRARY then
      if #places == MOST_PLACES then return table.move({ "..." }, 1, 1, #places + 1, places) end
      places[#places + 1] = ("%s:%d"):format(frame.short_src, frame.currentline)
    end
  end
  return places
end

---An error's text, with the lines that led to it unless it names the only one.
---@param err any
---@return string
function Session.describe(err)
  local shown, message = pcall(inspect, err)
  local places = places_on_stack()
  message = shown and message or ("(error object is a %s value)"):format(type(err))
  if checks.is_interruption(err) then message = "\n" .. message end -- after the terminal's ^C
  if #places == 0 or #places == 1 and message:find(places[1] .. ":", 1, true) then return message end
  return message .. "\n  at " .. table.concat(places, "\n  at ")
end

---@param scope clw.internal.Scope
---@param run clw.core.InterruptibleCall
---@return clw.internal.Session
function Session.new(scope, run)
  return setmetatable({ scope = scope, run = run, input = require("clw.internal.repl.input").open(run) }, Session)
end

---@param message string
---@param source string
function Session:report(message, source)
  io.stdout:flush()
  io.stderr:write(lexer.explain_cut_string(message, source), "\n")
  if self.input.drop_paste() then io.stderr:write("(the rest of the paste was not run)\n") end
end

---Runs `fn`, which Ctrl-C may end, and reports its error.
---@param fn function
---@param source string
---@return boolean ok
---@return any result
function Session:attempt(fn, source)
  local ok, result = self.run(fn, Session.describe)
  if not ok then self:report(tostring(result), source) end
  return ok, result
end

---@param topic string What follows the question mark.
function Session:help(topic)
  local tokens = lexer.tokens(topic)
  local meaning = require("clw.internal.repl.resolve").expression(self.scope, tokens, #tokens)
  local member, class = meaning.member, meaning.class
  if topic == "" or topic:find("^clw%-") then
    clw.help(topic ~= "" and topic or nil)
  elseif member and member.owner then
    clw.help(require("clw.internal.help.api").full_name(member))
  else
    clw.help(class and class.name or topic:match("^[\"'](.*)[\"']$") or topic)
  end
end

---@param problem string
---@return integer
local function line_of(problem) return tonumber(problem:match("^stdin:(%d+):")) or 0 end

---An entry is an expression if it can be one.
---@param source string
---@return function? chunk
---@return string? problem Nil too if more lines may finish the entry.
function Session:compile(source)
  local topic = source:match("^%s*%?%s*(.-)%s*$")
  if topic then return function() self:help(topic) end end
  source = source:gsub("^=", "return ") .. "\n"
  local expression, as_expression = self.scope:load("return " .. source, CHUNK_NAME)
  if expression and not source:find(";%s*$") then return expression end
  local statement, problem = self.scope:load(source, CHUNK_NAME)
  if statement then return statement end
  if expression then return function() expression() end end
  ---@cast problem string
  ---@cast as_expression string
  if problem:find("<eof>$") or as_expression:find("<eof>$") then return nil end
  return nil, line_of(as_expression) > line_of(problem) and as_expression or problem
end

---@param ... any
local function print_results(...)
  local results = table.pack(...)
  if results[1] ~= nil then rawset(_G, "_", results[1]) end
  for index = 1, results.n do results[index] = inspect(results[index]) end
  if results.n > 0 then print(table.concat(results, "\t")) end
end

---Reads and runs one entry.
---@return boolean more False at the end of the input.
function Session:step()
  local source = ""
  local function complete(line, width)
    return require "clw.internal.repl.complete"(self.scope, source .. line, width)
  end
  while true do
    local prompt = rawget(_G, source == "" and "_PROMPT" or "_PROMPT2")
    io.stdout:flush()
    local line = self.input.read(type(prompt) == "string" and prompt or source == "" and "> " or ">> ", complete)
    if not line then
      if line == nil then io.stdout:write("\n") end
      return line == false or source ~= ""
    end
    source = source .. line
    local chunk, problem = self:compile(source)
    if chunk or problem then
      if source:find("%S") then self.input.remember(source) end
      if problem then self:report(problem, source) end
      if chunk then self:attempt(function() print_results(chunk()) end, source) end
      return true
    end
    source = source .. "\n"
  end
end

function Session:loop()
  while self:step() do end
  repeat
    local ok, closed = self:attempt(function() return self.scope:close_last() end, "")
  until ok and not closed
end

return Session
