-- clw's arrays beside the fastest that a user could pick instead. Each time is a whole call until its result is ready.
--   make bench-ops [BENCH_ARGS="[sweep] [power=N] [peers=NAME,...] [PATTERN...]"]
-- A Lua pattern picks the rows whose whole name it matches: "sum matmul.*". `sweep` searches shapes and types for
-- cliffs instead. Large arrays have 2^N elements. The rows are in bench/ops/rows.lua and sweep.lua.
local clw = require "clw"
local Library = require "bench.ops.peers"
local measure = require "bench.ops.measure"
local support = require "bench.support"
local text = require "clw.internal.text"

local TITLES = {
  map = "ops.map", kernel = "a kernel", clblast = "CLBlast", numpy = "NumPy", numexpr = "numexpr", cupy = "CuPy",
  torch = "PyTorch", jax = "jax.jit",
}
local CLIFF, WORST_SHOWN = 4, 8

local ctx <close> = clw.context()
local on_gpu = ctx.device.type ~= "cpu"

local settings, patterns = { peers = on_gpu and "cupy,torch,jax" or "numpy,numexpr" }, {}
for _, word in ipairs(arg) do
  local name, value = word:match("^(%a+)=(.*)")
  if name == "power" or name == "peers" or word == "sweep" then
    settings[name or word] = value or true
  else
    patterns[#patterns + 1] = word
  end
end
-- Four processes each keep several large arrays.
local largest = on_gpu and math.min(28, math.floor(math.log(ctx.budget // 256, 4)) * 2) or 24
local power = math.tointeger(tonumber(settings.power or (settings.sweep and largest - 2 or largest)))
assert(power and power % 2 == 0 and power >= 16 and power <= 28, "the power must be even, and from 16 to 28")

local libraries, rivals = {}, {}
for name in settings.peers:gmatch("[^,]+") do
  assert(TITLES[name], "the peers are numpy, numexpr, cupy, torch and jax")
  libraries[#libraries + 1], rivals[#rivals + 1] = Library.new(name, on_gpu), name
end
table.move({ "kernel", "clblast" }, 1, 2, #rivals + 1, rivals)

local function picked(rows)
  local kept = {}
  for _, row in ipairs(rows) do
    local wanted = not patterns[1]
    for _, pattern in ipairs(patterns) do
      wanted = wanted or row.name:find("^" .. pattern .. "$") or (row.line or ""):find("^" .. pattern .. "$")
    end
    kept[#kept + 1] = wanted and row or nil
  end
  return assert(kept[1] and kept, "no row has such a name")
end

---clw's time over that of the fastest of these contenders, and which that is.
local function against(cells, names, first)
  local best
  for _, name in ipairs { table.unpack(names, first or 1) } do
    local seconds = cells[name] and cells[name].seconds
    if seconds and (not best or seconds < cells[best].seconds) then best = name end
  end
  if best and cells.clw and cells.clw.seconds then return cells.clw.seconds / cells[best].seconds, best end
end

local function geometric_mean(ratios)
  local logs = 0
  for _, ratio in ipairs(ratios) do logs = logs + math.log(ratio) end
  return math.exp(logs / #ratios)
end

local notes, clw_failed = {}, false

local function run(row, seconds)
  local cells = measure(ctx, libraries, row, seconds)
  for _, name in ipairs(text.keys(cells)) do
    local problem = cells[name].error or cells[name].differs and "its result differs from clw's"
    local note = problem and ("%s: %s"):format(TITLES[name] or name, problem)
    if note then notes[note] = (notes[note] and notes[note] .. " " or "") .. row.name end
  end
  clw_failed = clw_failed or cells.clw and cells.clw.error
  return cells
end

local function show_time(cell)
  if not cell then return "" end
  return cell.error and "failed" or text.duration(cell.seconds) .. (cell.differs and "?" or "")
end

local function show_table(rows)
  local results, columns, lines, ratios = {}, { "clw" }, {}, {}
  for i, row in ipairs(rows) do results[i] = run(row, on_gpu and 0.25 or 1.5) end
  for _, name in ipairs { "map", table.unpack(rivals) } do
    local used = false
    for _, cells in ipairs(results) do used = used or cells[name] end
    columns[#columns + 1] = used and name or nil
  end
  for i, row in ipairs(rows) do
    local cells, line, goals = results[i], { row.name, row.title or "" }, {}
    for _, name in ipairs(columns) do line[#line + 1] = show_time(cells[name]) end
    for _, goal in ipairs(row.goals or {}) do
      local ratio, name = against(cells, goal, 2)
      goals[#goals + 1] = ratio and ("%s %s"):format(TITLES[name], support.ratio(ratio, "at most", goal[1]))
    end
    local ratio = against(cells, rivals)
    ratios[#ratios + 1] = ratio
    lines[i] = table.move({ ratio and support.ratio(ratio) or "", table.concat(goals, "; ") }, 1, 2, #line + 1, line)
  end
  local header = { "row", "" }
  for _, name in ipairs(columns) do header[#header + 1] = TITLES[name] or name end
  table.move({ "clw / fastest", "goals" }, 1, 2, #header + 1, header)
  support.report(("Arrays of 2^%d floats on %s. M is square, and T has 64 columns"):format(power, ctx.device.name),
    header, lines)
  if ratios[1] then print("geometric mean of clw / fastest: " .. support.ratio(geometric_mean(ratios))) end
  for _, names in ipairs { { "cupy", "jax" }, { "numpy" } } do
    local of_goals = {}
    for i, row in ipairs(rows) do
      for _, goal in ipairs(row.goals or {}) do
        local is_same = table.concat(goal, " ", 2) == table.concat(names, " ")
        of_goals[#of_goals + 1] = is_same and against(results[i], names) or nil
      end
    end
    if of_goals[1] then
      print(("geometric mean of the %d rows with a goal against %s: %s"):format(#of_goals, table.concat(names, " and "),
        support.ratio(geometric_mean(of_goals), "at most", names[2] and 1 or 0.5)))
    end
  end
end

local function show_sweep(rows)
  local header, lines, line_of, column_of, found = { "" }, {}, {}, {}, {}
  for _, row in ipairs(rows) do
    if not column_of[row.column] then header[#header + 1], column_of[row.column] = row.column, #header + 1 end
    if not line_of[row.line] then
      line_of[row.line] = { row.line }
      lines[#lines + 1] = line_of[row.line]
    end
    local cells = row.clw and run(row, 0) or {}
    local ratio, name = against(cells, rivals)
    line_of[row.line][column_of[row.column]] = ratio and ("%.2f"):format(ratio) or row.clw and "failed" or "-"
    found[#found + 1] = ratio and { row = row, ratio = ratio, name = name, cells = cells }
  end
  for _, line in ipairs(lines) do
    for column = 1, #header do line[column] = line[column] or "" end
  end
  support.report(("clw's time over the fastest peer's, for 2^%d elements on %s"):format(power, ctx.device.name),
    header, lines)

  table.sort(found, function(x, y) return x.ratio > y.ratio end)
  local worst = {}
  for i, case in ipairs(found) do
    if i > WORST_SHOWN and case.ratio <= CLIFF then break end
    worst[i] = { case.row.name, show_time(case.cells.clw), show_time(case.cells[case.name]) .. " " .. TITLES[case.name],
      support.ratio(case.ratio, "at most", not case.row.is_exempt and CLIFF or nil) }
  end
  support.report("The worst", { "row", "clw", "fastest", "clw / fastest" }, worst)
end

if settings.sweep then
  show_sweep(picked(require("bench.ops.sweep")(power)))
else
  show_table(picked(require("bench.ops.rows")(power, on_gpu)))
end
for _, library in ipairs(libraries) do
  if library.python == false then print(TITLES[library.name] .. " is not installed") end
  library:stop()
end
for _, note in ipairs(text.keys(notes)) do print(("%s (%s)"):format(note, notes[note])) end
if package.loaded["bench.ops_clblast"] then require("bench.ops_clblast").clear_cache() end
assert(not clw_failed, "clw failed in some rows")
