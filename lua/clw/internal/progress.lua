-- Reports how far a long job has come: to a function, or as a bar on stderr with its rate and the time left.
local clw = require "clw"
local checks = require "clw.internal.checks"
local text = require "clw.internal.text"

local BAR_WIDTH = 24
local QUIET_SECONDS = 1 -- a bar that nobody asked for waits this long, so that short jobs print nothing
local TERMINAL_INTERVAL, LOG_INTERVAL = 0.1, 2

---@class clw.internal.Progress
---@field private total integer
---@field private label string
---@field private bytes? integer
---@field private callback? fun(done: integer, total: integer)
---@field private terminal boolean
---@field private started number
---@field private due number When the bar is next drawn.
---@field private done integer
---@field private drawn? integer What `done` was at the last drawing.
local Progress = {}
Progress.__index = Progress

---@private
---@return string
function Progress:line()
  local share, elapsed = self.total > 0 and self.done / self.total or 1, clw.now() - self.started
  local filled = math.floor(share * BAR_WIDTH)
  local bar = ("#"):rep(filled) .. ("."):rep(BAR_WIDTH - filled)
  local parts = { ("%s [%s] %3d%%"):format(self.label, bar, math.floor(share * 100)) }
  parts[2] = self.bytes and text.rate(self.bytes * share / elapsed) or ("%d/%d"):format(self.done, self.total)
  if share == 1 then
    parts[3] = "in " .. text.duration(elapsed)
  elseif share > 0 then
    parts[3] = text.duration(elapsed / share - elapsed) .. " left"
  end
  return table.concat(parts, "  ")
end

---@private
function Progress:draw()
  io.stderr:write(self.terminal and "\r" .. self:line() .. "\27[K" or self:line() .. "\n")
  self.drawn, self.due = self.done, clw.now() + (self.terminal and TERMINAL_INTERVAL or LOG_INTERVAL)
end

---Says that `done` of the total are complete. Repeating the last value does nothing.
---@param done integer
function Progress:update(done)
  if done == self.done then return end
  self.done = done
  if self.callback then
    self.callback(done, self.total)
  elseif clw.now() >= self.due then
    self:draw()
  end
end

---Brings a bar that was drawn up to date, and ends its line.
function Progress:close()
  if self.drawn and self.drawn ~= self.done then self:draw() end
  if self.drawn and self.terminal then io.stderr:write("\n") end
  self.drawn, self.due = nil, math.huge
end
Progress.__close = Progress.close

local progress = {}

progress.OPTION = checks.described(checks.either(checks.flag, checks.func),
  "true for a bar on stderr, false for none, or a function (done, total)")

---@param option? boolean|function The `progress` option, checked. Nil gives a bar on a terminal.
---@param job {total: integer, label: string, bytes?: integer} With `bytes`, the bar shows a rate instead of a count.
---@return clw.internal.Progress
function progress.new(option, job)
  local terminal, now = io.type(io.stderr) == "file" and clw.isatty(io.stderr), clw.now()
  return setmetatable({
    total = job.total,
    label = job.label,
    bytes = job.bytes,
    callback = type(option) == "function" and option or nil,
    terminal = terminal,
    started = now,
    due = option == true and now or option == nil and terminal and now + QUIET_SECONDS or math.huge,
    done = 0,
  }, Progress)
end

return progress
