-- Kernels, data and a random model of tiled runs, for the specs of clw.tile and for the scripts that they run.
local clw = require "clw"

local tiling = {}

tiling.SOURCE = [[
  kernel void increment(global int *x) { x[get_global_id(0)] += 1; }

  kernel void axpy(int a, global const int *x, global int *y) { y[get_global_id(0)] += a * x[get_global_id(0)]; }

  /* Counts the rows that it sees, so that one done twice shows. */
  kernel void tally(global int *x, global int *seen) {
    x[get_global_id(0)] += 1;
    atomic_inc(seen);
  }

  /* Each row of y becomes a hash of its position and of the rows of x within reach, and perhaps of its old value. */
  kernel void stencil(global const uint *x, int x_width, global uint *y, int y_width, int reach, int keep, int rows,
                      long offset) {
    int row = get_global_id(0);
    uint hash = offset + row;
    for (int i = max(row - reach, 0) * x_width; i < min(row + reach + 1, rows) * x_width; i++) hash = hash * 31 + x[i];
    for (int i = 0; i < y_width; i++) y[row * y_width + i] = hash + i + (keep ? 7 * y[row * y_width + i] : 0);
  }]]

--- The kernels of SOURCE by name.
function tiling.kernels(ctx)
  local program, kernels = ctx:program(tiling.SOURCE), {}
  for _, name in ipairs(program.kernel_names) do kernels[name] = program:kernel(name) end
  return kernels
end

--- The list first, first + step, ...
function tiling.sequence(count, first, step)
  local values = {}
  for i = 1, count do values[i] = (first or 1) + (i - 1) * (step or 1) end
  return values
end

--- An int array that holds 1 to count.
function tiling.counting(count) return clw.array("int", count > 0 and tiling.sequence(count) or 0) end

--- Asserts that of an array made by `counting`, exactly the first `done` elements were incremented, once.
function tiling.check_incremented(array, done)
  for i, value in ipairs(array:totable()) do
    if value ~= (i <= (done or i) and i + 1 or i) then error(("element %d is %d"):format(i, value), 2) end
  end
end

--- Stops clw.now until the test ends. Returns a function that moves it on by some seconds.
function tiling.stop_clock()
  local now, time = clw.now, 0
  require("spec.support.helper").defer(function() clw.now = now end)
  function clw.now() return time end
  return function(seconds) time = time + seconds end
end

local function random_case()
  local pick = function(...) return (select(math.random(select("#", ...)), ...)) end
  local case = { total = pick(0, 1, 2, math.random(40), math.random(40), 64) }
  case.reach = pick(0, 0, 1, 2, math.random(12))
  case.rows = pick(1, 2, math.random(12), math.random(50), 32, nil)
  case.layout, case.keep = pick("apart", "in place", "in place", "shifted", "shifted"), pick(0, 1)
  case.x_width = pick(1, 2, 3, 32)
  case.y_width = case.layout == "in place" and case.x_width or pick(case.x_width, 1, 5, 32)
  local x_length, y_length = case.total * case.x_width, case.total * case.y_width
  case.x_start = case.layout == "shifted" and math.random(0, y_length) or pick(0, 0, 1, 32)
  case.y_start = case.layout == "in place" and case.x_start
    or case.layout == "apart" and (case.x_start + x_length + 31) // 32 * 32 + pick(0, 0, 3)
    or math.random(0, case.x_start + x_length)
  case.length = math.max(case.x_start + x_length, case.y_start + y_length) + 8
  case.pinned, case.driver, case.depth = pick(false, true), pick("run", "run", "each"), pick(1, 2, 3)
  return case
end

-- What the stencil must leave in the whole memory, from its contents before the run.
local function model(case, before)
  local after = table.move(before, 1, #before, 1, {})
  for row = 0, case.total - 1 do
    local hash = row
    local from, to = math.max(row - case.reach, 0), math.min(row + case.reach + 1, case.total)
    for i = from * case.x_width + 1, to * case.x_width do hash = hash * 31 + before[case.x_start + i] end
    for i = 0, case.y_width - 1 do
      local index = case.y_start + row * case.y_width + i + 1
      after[index] = hash + i + case.keep * 7 * before[index] & 0xffffffff
    end
  end
  return after
end

local function run_case(case, stencils, memory)
  local tile = clw.tile
  local function matrix(start, width)
    return memory:slice(start + 1, start + case.total * width):reshape(case.total, width)
  end
  local x, y = matrix(case.x_start, case.x_width), matrix(case.y_start, case.y_width)
  local wrapped = case.keep == 1 and tile.inout(y) or tile.output(y)
  local options = { rows = case.rows, halo = case.reach }
  if case.rows then options.memory = case.depth * (case.rows + 2 * case.reach) * (case.x_width + case.y_width) * 4 end
  local function range(count) return { count, group = 1 } end
  if case.driver == "run" or #stencils > 1 then
    options.range = range
    return tile.run(stencils, options, x, case.x_width, wrapped, case.y_width, case.reach, case.keep, tile.count,
      tile.offset)
  end
  for t, xs, ys in tile.each(stencils[1].context, options, x, wrapped) do
    stencils[1](range(t.count), xs, case.x_width, ys, case.y_width, case.reach, case.keep, t.count, t.offset)
  end
end

--- Runs the stencil over random shapes, tile sizes, halos and overlaps, and compares the whole memory with the model.
--- `disturb`, if given, is called before each run and returns a function to call after it.
function tiling.check_random_cases(stencils, seeds, disturb)
  for seed = 1, seeds do
    math.randomseed(seed)
    local case, before = random_case(), {}
    for i = 1, case.length do before[i] = math.random(0, 0xffffffff) end
    local memory <close> = case.pinned and stencils[1].context:pinned("uint", before) or clw.array("uint", before)
    local restore = disturb and disturb(case)
    local ok, problem = pcall(run_case, case, stencils, memory)
    if restore then restore() end
    if ok and memory:tobytes() ~= clw.array("uint", model(case, before)):tobytes() then
      ok, problem = false, "wrong result"
    end
    if not ok then error(("seed %d, %s: %s"):format(seed, require("clw.internal.text").value(case), problem), 0) end
  end
end

return tiling
