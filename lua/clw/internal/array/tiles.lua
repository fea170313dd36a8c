-- Stores a transposed tree tile by tile. Its loads have their neighbours along one axis, the result's rows, and the
-- stores along the last, its columns; in flat order, each load would take a cache line of its own.
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

local tiles = {}

-- Less than this stays in the cache anyway.
local LEAST_COUNT, LEAST_MATRIX = 4096, 256
local LONGEST_SIDE, SHORTEST_SIDE = 64, 16
local MOST_LOCAL_MEMORY = 20 * 1024 -- more would leave room for few groups at a time
local LARGEST_ELEMENT = 32
-- With fewer columns, a GPU's group reads whole cache lines even in flat order.
local LEAST_GPU_COLUMNS = 32

---The axes of a tile's rows and columns, if tiles are worth it.
---@param target clw.internal.Target
---@param node clw.internal.Node
---@return integer? row_axis
---@return integer column_axis
local function tiled_axes(target, node)
  local shape = node.shape
  local last, best = #shape, nil
  if shape.count < LEAST_COUNT or types.size(node.dtype) > LARGEST_ELEMENT then return nil, last end
  while shape[last] == 1 do last = last - 1 end
  if target.shape == "gpu" and shape[last] < LEAST_GPU_COLUMNS then return nil, last end
  tree.each_load(node, function(load, gathered)
    if gathered or best then return end
    local strides = views.strides_in(load, #shape)
    local least = math.abs(strides[last])
    for axis = 1, last - 1 do
      local stride = math.abs(strides[axis])
      if stride > 0 and stride < least and shape[axis] * shape[last] >= LEAST_MATRIX then best, least = axis, stride end
    end
  end)
  return best, last
end

---A tile has one area, and is as square as the matrix allows.
---@param target clw.internal.Target
---@param size integer Of an element.
---@param rows integer
---@param columns integer
---@return integer height
---@return integer width
local function tile_for(target, size, rows, columns)
  local room = target.shape == "cpu" and target.private_memory or math.min(target.local_memory, MOST_LOCAL_MEMORY)
  local side = LONGEST_SIDE
  while side * (side + 1) * size > room and side > (target.shape == "cpu" and 1 or SHORTEST_SIDE) do
    side = side // 2
  end
  local height, width = side, side
  while height > 4 and math.min(rows, columns) <= height // 4 do height, width = height // 4, width * 4 end
  if rows <= columns then return height, width end
  return width, height
end

---@param target clw.internal.Target
---@param form clw.internal.Form
---@param height integer
---@param width integer
local function plan_tiles(target, form, height, width)
  local defines = types.define({ ROWS = height, COLUMNS = width, GROUP = target.shape == "gpu" and target.group },
    "OUT", form.dtype)
  return { kernel = target:build({ files = { "transpose" }, defines = defines, loaders = { x = form } }).transpose,
    group = defines.GROUP or 1 }
end

---@param work clw.internal.Work
---@param node clw.internal.Node
---@param out clw.Memory
---@param offset integer
---@param load fun(work: clw.internal.Work, node: clw.internal.Node, options: table): clw.internal.Loader
---@return any[]? launch The kernel and its arguments, or nil if flat order suits the tree better.
function tiles.launch_for(work, node, out, offset, load)
  local row_axis, column_axis = tiled_axes(work.target, node)
  if not row_axis then return nil end
  local shape, size, others = node.shape, types.size(node.dtype), {}
  local rows, columns = shape[row_axis], shape[column_axis]
  if node.memory and types.scalars[node.dtype] and node.dtype ~= "bool" then -- as bits, so that types share kernels
    node = tree.load(node.memory, types.unsigned(size), shape, node.offset, node.strides)
  end
  for axis = 1, #shape do others[#others + 1] = axis ~= row_axis and axis ~= column_axis and axis or nil end
  local height, width = tile_for(work.target, size, rows, columns)
  local x = load(work, node, { groups = { others, { row_axis }, { column_axis } }, along = height < width and 3 or 2 })
  local plan = work.target:plan(plan_tiles, x.form, height, width)
  local count = shape.count // (rows * columns) * ((rows + height - 1) // height) * ((columns + width - 1) // width)
  local range = { count * plan.group, group = plan.group, queue = work.queue, wait = work.wait }
  return { plan.kernel, range, rows, columns, shape.strides[row_axis] // columns, out, offset, x:arguments() }
end

return tiles
