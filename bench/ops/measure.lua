-- Runs one row: clw and each of its rivals, in turns, and compares their results.
local clw = require "clw"
local inputs = require "bench.ops.inputs"
local support = require "bench.support"

local SAMPLES, TOLERANCE = 16, 4e-3
-- A device takes a while to turn from one process to another, so a run as short as this is made twice.
local SHORT_SECONDS = 0.02

---The length of a result, and then some of its elements, as peer.py picks them.
local function samples_of(result, base)
  local is_number = type(result) == "number"
  local samples = { is_number and 1 or #result }
  for i = 0, SAMPLES - 1 do
    samples[i + 2] = (is_number and result or result[(#result - 1) * i // (SAMPLES - 1) + 1]) - (base or 0)
  end
  return samples
end

local function agree(ours, theirs, tolerance)
  local largest = 0
  for i = 2, #theirs do largest = math.max(largest, math.abs(theirs[i])) end
  for i = 2, #theirs do
    local is_near = ours[i] == theirs[i] or math.abs(ours[i] - theirs[i]) <= tolerance * largest
    if not is_near then return false end
  end
  return ours[1] == theirs[1]
end

local function attempt(cell, work, ...)
  local ok, result = pcall(work, ...)
  if ok then return result end
  if tostring(result):find("interrupted") then error(result, 0) end
  cell.error = tostring(result):match("[^\n]*")
end

---Runs a contender in this process once, and returns what times it.
local function start_here(ctx, row, cell, work, arguments)
  if row.out then arguments[#arguments]:fill(0) end
  cell.samples = samples_of(work(table.unpack(arguments)), row.base)
  local calls, a, b, c, d = row.calls or 1, table.unpack(arguments)
  return function()
    collectgarbage()
    ctx:finish()
    local start, result = clw.now(), nil
    for _ = 1, calls do result = work(a, b, c, d) end
    ctx:finish()
    return (clw.now() - start) / calls, result
  end
end

local function judge(row, cells)
  local ours, verdict = cells.clw and cells.clw.samples, nil
  for name, cell in pairs(ours and row.tolerance ~= math.huge and cells or {}) do
    if name ~= "clw" and cell.samples then
      cell.differs = not agree(ours, cell.samples, row.tolerance or TOLERANCE)
      verdict = verdict or not cell.differs
    end
  end
  if verdict == false then cells.clw.error = "its result agrees with no other" end
end

---Gives a cell for each contender that the row has: `seconds`, or `error`, and whether its result `differs` from clw's.
return function(ctx, libraries, row, seconds)
  local cells, timers, asked = {}, {}, {}
  for _, library in ipairs(libraries) do
    if library:code_for(row) and library:is_installed() then
      library:prepare(row, inputs.words(row))
      asked[#asked + 1], cells[library.name] = library, {}
    end
  end

  local arguments
  for _, name in ipairs { "clw", "map", "kernel", "clblast" } do
    cells[name] = row[name] and {} or nil
    timers[name] = row[name] and attempt(cells[name], function()
      arguments = arguments or inputs.arguments(ctx, row)
      return start_here(ctx, row, cells[name], row[name], arguments)
    end) or nil
  end
  for _, library in ipairs(asked) do
    local cell = cells[library.name]
    cell.samples = attempt(cell, library.answer, library)
    timers[library.name] = cell.samples and function() return library:time() end
  end
  judge(row, cells)

  local contenders = {}
  for name, timer in pairs(timers) do
    local function settled()
      local first = timer()
      return first * (row.calls or 1) < SHORT_SECONDS and timer() or first
    end
    contenders[name] = function() return not cells[name].error and attempt(cells[name], settled) or math.huge end
  end
  for name, median in pairs(support.interleave(contenders, { rounds = 21, seconds = seconds })) do
    cells[name].seconds = not cells[name].error and median or nil
  end
  return cells
end
