-- What is drawn, whatever it was given as: numbers in memory of the shape {height, width, depth}, or a window on them.
-- A series is one channel of a single row. host.lua and device.lua reduce such data, each where it lies.
local checks = require "clw.internal.checks"
local clw = require "clw"

-- So few numbers are read sooner than a kernel is built to reduce them.
local MOST_TO_READ = 1 << 14

local data = {}

---@class clw.internal.Data
---@field memory clw.Memory Of a scalar type.
---@field whole integer[] Its shape, as three axes.
---@field height integer
---@field first integer Along the width, from 0.
---@field width integer
---@field channel integer Along the depth, from 0.
---@field channels integer
---@field log? boolean Only numbers above 0 can be drawn. NaN and infinities never can.

---Data cut into so many blocks down and across. The last block along each axis takes what is left, more or less.
---@alias clw.internal.Block {height: integer, width: integer, down: integer, across: integer}

---The results for blocks are flat lists by row, column and channel. They have NaN where nothing can be drawn.
---With a guard, a number only counts where the guard's can be drawn too.
---@class clw.internal.Summarizer
---@field read fun(of: clw.internal.Data): number[]
---@field means fun(of: clw.internal.Data, block: clw.internal.Block): number[]
---@field extremes fun(of: clw.internal.Data, block: clw.internal.Block, guard?: clw.internal.Data): number[], number[]
---@field mark fun(series: clw.internal.Series, grid: clw.internal.CellGrid, marks: clw.Memory)

---@param list table
---@param what string
---@param call string
---@return clw.Memory
local function array_of(list, what, call)
  local leaf = list
  for _ = 1, 8 do
    if type(leaf) == "table" then leaf = leaf[1] end
  end
  local array, err = clw.try(clw.array, type(leaf) == "boolean" and "bool" or "double", list)
  if not array then
    checks.refuse(("%s: %s is not a list of numbers: %s"):format(call, what, err.message),
      "give a number for each element, 0/0 for one that is missing, and rows of one length")
  end
  return array
end

---@class clw.internal.Numbers
---@field memory clw.Memory Of a scalar type.
---@field shape integer[] The components of vectors are its last axis.
---@field depth integer The room for that axis, which is 4 for 3-vectors.
---@field name string The type and shape as they were given.

---@param value any Memory or a list.
---@param what string
---@param call string
---@return clw.internal.Numbers
function data.numbers(value, what, call)
  local memory, is_list = value, type(value) == "table" and (value[1] ~= nil or next(value) == nil)
  if checks.class_of(value) == "memory" then
    checks.check_object(value, "memory", ("%s of %s"):format(what, call))
  elseif is_list then
    memory = array_of(value, what, call)
  else
    checks.refuse(("%s: %s %s"):format(call, what, value == nil and "is missing" or "cannot be " .. checks.show(value)),
      checks.class_of(value) == "image" and "read its pixels first, with image:read()"
      or "give memory, or a list of numbers")
  end
  local facts, shape = checks.type_facts(memory.struct or memory.dtype), { table.unpack(memory.shape) }
  if not facts.scalar or facts.has_pointers then
    checks.refuse(("%s: %s holds %s, which is not a number"):format(call, what, facts.name),
      "put the field to draw into memory of its own, or into a list")
  end
  local name = ("%s {%s}"):format(is_list and "list" or facts.name, table.concat(shape, ", "))
  if not checks.is_host_array(memory) and #memory * facts.width <= MOST_TO_READ then memory = memory:read() end
  if facts.width == 1 then return { memory = memory, shape = shape, depth = shape[#shape] or 1, name = name } end
  shape[#shape + 1] = facts.width
  return { memory = memory:reinterpret(facts.scalar), shape = shape, depth = facts.width == 3 and 4 or facts.width,
    name = name }
end

---@param memory clw.Memory
---@param height integer
---@param width integer
---@param depth integer
---@return clw.internal.Data
function data.new(memory, height, width, depth)
  return { memory = memory, whole = { height, width, depth }, height = height, first = 0, width = width, channel = 0,
    channels = depth }
end

---Blocks of about this size. None is a sliver, whose mean would stand out from the others.
---@param of clw.internal.Data
---@param height integer
---@param width integer
---@return clw.internal.Block
function data.blocks(of, height, width)
  return { height = height, width = width, down = math.max((of.height + height // 2) // height, 1),
    across = math.max((of.width + width // 2) // width, 1) }
end

---A copy with some fields changed.
---@param of clw.internal.Data
---@param changes table
---@return clw.internal.Data
function data.with(of, changes)
  local copy = {}
  for _, fields in ipairs { of, changes } do
    for name, value in pairs(fields) do copy[name] = value end
  end
  return copy
end

---What reduces all of these together: the device, if any of them is there.
---@param call string
---@param ... clw.internal.Data?
---@return clw.internal.Summarizer
function data.summarizer(call, ...)
  for _, of in pairs { ... } do
    if not checks.is_host_array(of.memory) then
      return require("clw.internal.seeing.device").new(call, of.memory.context)
    end
  end
  return (require "clw.internal.seeing.host")
end

---Widens a range to take in lists of numbers. NaN changes nothing.
---@param range number[] Empty at first.
---@param ... number[]
---@return number[] range
function data.widen(range, ...)
  local low, high = range[1] or math.huge, range[2] or -math.huge
  for _, list in ipairs { ... } do
    for _, value in ipairs(list) do
      if value < low then low = value end
      if value > high then high = value end
    end
  end
  if low <= high then range[1], range[2] = low, high end
  return range
end

return data
