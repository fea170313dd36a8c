-- How the kernels of products read their operands.
local Loader = require "clw.internal.array.loader"
local batches = require "clw.internal.ops.batches"
local checks = require "clw.internal.checks"
local results = require "clw.internal.array.results"
local tree = require "clw.internal.array.tree"
local views = require "clw.internal.array.views"

-- A computed operand that would be loaded more often than this is computed into a buffer first.
local MOST_FUSED_PASSES = 2

local operands = {}

---The tree to load, for an operand whose every element is loaded `passes` times.
---@param call clw.internal.Call
---@param node clw.internal.Node
---@param passes integer
---@return clw.internal.Node
---@return clw.Memory? temporary
function operands.worth_loading(call, node, passes)
  if passes <= MOST_FUSED_PASSES or node.size <= 2 then return node end
  local turn = #node.shape > 1 and Loader.contiguous_axis(node) == #node.shape - 1
  local temporary = call:compute(turn and views.transposed(node) or node)
  local load = results.node(temporary)
  return turn and views.transposed(load) or load, temporary
end

---@param memory clw.Memory Or a snapshot of a buffer.
---@param offset integer From the start of its whole buffer.
---@return boolean
function operands.is_on_quad(memory, offset)
  if checks.class_of(memory) ~= "memory" or memory.kind ~= "svm" then return offset % 4 == 0 end
  return (memory.address // memory.element_size - memory.offset + offset) % 4 == 0
end

---Whether a loader's packs of 4 can be used along this axis. A kernel that asked for itself would need more registers.
---@param node clw.internal.Node
---@param axis integer
---@return boolean
local function has_quads(node, axis)
  local whole = node.shape[axis] % 4 == 0
  tree.each_load(node, function(load, gathered)
    local strides = views.strides_in(load, #node.shape)
    if gathered or strides[axis] ~= 1 then return end
    whole = whole and operands.is_on_quad(load.memory, load.offset)
    for other, stride in ipairs(strides) do whole = whole and (other == axis or stride % 4 == 0) end
  end)
  return whole
end

---@param _ clw.internal.Target
---@param side integer
---@param depth integer The axes before these two are the batch.
---@param along_depth boolean
---@return clw.internal.LoaderOptions
local function plan_loading(_, side, depth, along_depth)
  local batch = {}
  for axis = 1, math.min(side, depth) - 1 do batch[axis] = axis end
  return { groups = { batch, { side }, { depth } }, along = along_depth and 3 or 2 }
end

---How a kernel reads an operand.
---@param call clw.internal.Call
---@param node clw.internal.Node
---@param depth_is_last boolean Which of its last two axes is the depth. The other is the side.
---@param batch clw.internal.Shape
---@param sum string
---@param quads boolean Whether the kernel can take them.
---@return clw.internal.Loader
---@return string decode
---@return boolean along_depth
---@return boolean packed
function operands.load(call, node, depth_is_last, batch, sum, quads)
  local rank, own, decode = #batch + 2, #node.shape, "AS_IS"
  local side, depth = rank - 1, rank
  if not depth_is_last then side, depth = depth, side end
  local along_depth = (node.dense and own or Loader.contiguous_axis(node)) - own + rank == depth
  if call.target.shape == "cpu" then
    node = tree.cast(node, sum)
  elseif node.dtype == "half" and node.memory then
    -- The kernel decodes it later, since to do so at once would be to wait for the load.
    node, decode = tree.load(node.memory, "ushort", node.shape, node.offset, node.strides), "from_half"
  end
  if #batch > 0 then node = views.broadcast(node, batches.shape(batch, node.shape[own - 1], node.shape[own])) end
  return call:loader(node, call.target:plan(plan_loading, side, depth, along_depth)), decode, along_depth,
    quads and has_quads(node, along_depth and depth or side)
end

return operands
