-- Which launches are worth the simulator's time. A kernel is known by its source, so building it again changes nothing.
local schedule = {}

-- For a kernel, how many shapes (a range and its arguments' sizes) are each checked when they first come; for a shape,
-- how many sets of values; and for how long in all. Beyond that, checks come at ever longer intervals.
local MOST_SHAPES, MOST_VALUES, MOST_SECONDS, FIRST_REPEATS = 64, 16, 30, 3

---@class clw.internal.ShapeHistory
---@field launches integer
---@field values table<string, boolean> Those that were checked.
---@field value_count integer
---@field faulty table<string, true?> The values of launches that raised, which must not slip through as repeats.
---@field hopeless? string Why it cannot be simulated.

---@class clw.internal.KernelHistory
---@field shapes table<string, clw.internal.ShapeHistory>
---@field shape_count integer
---@field seconds number
---@field other_shapes clw.internal.ShapeHistory

---@class clw.internal.Turn
---@field kernel clw.internal.KernelHistory
---@field shape clw.internal.ShapeHistory
---@field values string

local by_source, by_kernel = {}, setmetatable({}, { __mode = "k" })

---@param value_count integer
---@return clw.internal.ShapeHistory
local function new_shape(value_count) return { launches = 0, values = {}, faulty = {}, value_count = value_count } end

---@param launch clw.internal.LaunchParts
---@return clw.internal.KernelHistory
local function history_of(launch)
  if not by_kernel[launch.kernel] then
    local words = { launch.kernel.name }
    for _, part in ipairs(launch.sources) do
      words[#words + 1] = part.options .. "\0" .. part.text
    end
    local key = table.concat(words, "\0")
    by_source[key] = by_source[key]
      or { shapes = {}, shape_count = 0, seconds = 0, other_shapes = new_shape(MOST_VALUES) }
    by_kernel[launch.kernel] = by_source[key]
  end
  return by_kernel[launch.kernel]
end

---@param launch clw.internal.LaunchParts
---@return string shape
---@return string values
local function keys_of(launch)
  local shape = { table.concat(launch.items, "x"), table.concat(launch.group, "x") }
  local values = { table.concat(launch.offset, "x") }
  local first_users = {}
  for position, argument in ipairs(launch.arguments) do
    local block = argument.block or argument
    first_users[block] = first_users[block] or position
    shape[#shape + 1] = (argument.size or argument.kind) .. "@" .. first_users[block]
    values[#values + 1] = argument.bytes or argument.block and tostring(argument.start - argument.first) or ""
  end
  return table.concat(shape, " "), table.concat(values, " ")
end

---Counts the launch.
---@param launch clw.internal.LaunchParts
---@return boolean due
---@return clw.internal.Turn
function schedule.next(launch)
  local kernel, key, values = history_of(launch), keys_of(launch)
  local has_time = kernel.seconds < MOST_SECONDS
  if not kernel.shapes[key] and kernel.shape_count < MOST_SHAPES and has_time then
    kernel.shapes[key], kernel.shape_count = new_shape(0), kernel.shape_count + 1
  end
  local shape = kernel.shapes[key] or kernel.other_shapes
  shape.launches = shape.launches + 1
  local is_news = not shape.values[values] and shape.value_count < MOST_VALUES
  local due = shape.faulty[values] or shape.launches & (shape.launches - 1) == 0
    or has_time and (is_news or shape.launches <= FIRST_REPEATS)
  return due and not shape.hopeless, { kernel = kernel, shape = shape, values = values }
end

---Leaves the turn to the next launch.
---@param turn clw.internal.Turn
function schedule.postpone(turn) turn.shape.launches = turn.shape.launches - 1 end

---@param turn clw.internal.Turn
---@param seconds number
---@param faulty boolean
function schedule.checked(turn, seconds, faulty)
  local shape = turn.shape
  turn.kernel.seconds, shape.faulty[turn.values] = turn.kernel.seconds + seconds, faulty or nil
  if not faulty and not shape.values[turn.values] and shape.value_count < MOST_VALUES then
    shape.values[turn.values], shape.value_count = true, shape.value_count + 1
  end
end

return schedule
