-- Between trees and the memory that scripts hold. A result is deferred: src/memory/deferred.c keeps its tree until the
-- first use of its bytes, and an operation that takes it as an operand before that builds on the tree instead.
local Loader = require "clw.internal.array.loader"
local Target = require "clw.internal.array.target"
local checks = require "clw.internal.checks"
local private = require("clw.core").private
local schedule = require "clw.internal.array.schedule"
local shapes = require "clw.internal.array.shapes"
local streaming = require "clw.internal.array.streaming"
local tree = require "clw.internal.array.tree"
local views = require "clw.internal.array.views"

local as_operand, defer, snapshot_of = private.deferral.as_operand, private.defer, private.snapshot
local contents_of = private.streams.contents

-- A pending operand with more nodes is computed first. That bounds the trees of a loop, and what they keep alive.
local MOST_PENDING_NODES = 48
-- So is one that is used again and again: at its third use if it is costly, and later if it is more than a load.
local FREE_USES, CHEAP_USES, COSTLY = 2, 8, 20
-- And one that is still in use after a launch, if it is small or has grown: it may be a loop's variable, whose tree
-- would otherwise differ in each round, and with it every kernel that reads it.
local SMALL_RESULT, GROWN_NODES = 1 << 18, 12
local LOAD_COST, GATHER_COST = 3, 6

local results = {}

function private.deferral.fill(node, out, queue)
  schedule.store({ name = out.label, target = Target.of(out.context), queue = queue }, node, out, 0)
end

---The work of an element, in additions.
---@param node clw.internal.Node
---@return integer
local function cost(node)
  local row = node.op.row
  local sum = row and (row.cost or 1) or node.memory and LOAD_COST or 0
  if node.source then sum = GATHER_COST + cost(node.source) end
  for at = 1, #node do sum = sum + cost(node[at]) end
  return sum
end

-- The values are weak too, since a snapshot keeps the old storage of a buffer that has been written since.
---@type table<clw.Memory, clw.internal.Node>
local loads = setmetatable({}, { __mode = "kv" })

---@param memory clw.Memory
---@return clw.internal.Shape
function results.shape(memory)
  local known = loads[memory]
  return known and known.shape or shapes.of(memory.shape)
end

---@param memory clw.Memory
---@param serial integer That of its current snapshot, or 0.
---@return clw.internal.Node
local function load_of(memory, serial)
  local known = loads[memory]
  if known and known.serial == serial then return known end
  local snapshot, new_serial = snapshot_of(memory)
  local shape = known and known.shape or shapes.of(memory.shape)
  local node = tree.load(snapshot or memory, known and known.dtype or memory.struct or memory.dtype, shape,
    known and known.offset or memory.offset, shape.strides)
  node.serial, loads[memory] = new_serial, node
  return node
end

---The tree of a value if it is live device memory or a stream.
---@param memory any
---@return clw.internal.Node? node
---@return clw.Context context
---@return boolean counts Whether the memory counts against the budget already.
local function operand(memory)
  local context, number, pending, is_itself, reserved = as_operand(memory)
  if not context then
    if not contents_of(memory) then return end ---@diagnostic disable-line: missing-return-value
    return streaming.node(memory), memory.context, false
  end
  if not pending then
    local known = loads[memory]
    return known and known.serial == number and known or load_of(memory, number), context, true
  end
  local size, lasting = pending.size, false
  if number == 1 then
    pending.first_use = Loader.made
  elseif size > 1 and (size >= GROWN_NODES or pending.shape.count <= SMALL_RESULT) then
    lasting = pending.first_use ~= Loader.made
  end
  if not is_itself then
    local same_elements = #memory == pending.shape.count and (memory.struct or memory.dtype) == pending.dtype
    if not same_elements then return load_of(memory, 0), context, true end
    pending = views.reshape(pending, shapes.of(memory.shape))
  end
  local due = lasting or pending.size > MOST_PENDING_NODES
    or number > FREE_USES and cost(pending) >= (number > CHEAP_USES and LOAD_COST + 1 or COSTLY)
  if due and private.compute_if_room(memory) then return load_of(memory, 0), context, true end
  return pending, context, reserved or false
end
results.operand = operand

---The values of memory, as a tree. It is good until the call that asked for it ends, or writes to that memory.
---@param memory clw.Memory
---@return clw.internal.Node
function results.node(memory)
  return operand(memory) or checks.is_host_array(memory) and streaming.load(memory) or load_of(memory, 0)
end

---The same, but always a load: a pending result is computed.
---@param memory clw.Memory
---@return clw.internal.Node
function results.load(memory)
  local _, serial, pending = as_operand(memory)
  return load_of(memory, not pending and serial or 0)
end

---An operand that is about to be stretched to `shape`. A costly one is computed, so that no element is many times.
---@param work clw.internal.Work
---@param node clw.internal.Node
---@param shape clw.internal.Shape
---@return clw.internal.Node
function results.before_stretching(work, node, shape)
  if node.streamed then return node end
  if node.size == 1 or node.uniform or node.shape.count * CHEAP_USES > shape.count or cost(node) < COSTLY then
    return node
  end
  return results.node(schedule.compute(work, node))
end

---The memory that a script gets for a tree.
---@param work clw.internal.Work
---@param node clw.internal.Node
---@param readonly? boolean
---@return clw.Memory
function results.memory(work, node, readonly)
  if node.streamed then return streaming.of_tree(work, node) end
  local may_wait = node.size <= schedule.MOST_NODES and not work.queue and not work.wait
  local memory = may_wait and defer(work.target.context, node, work.name, readonly)
  if memory then return memory end
  memory = schedule.compute(work, node)
  if readonly then private.make_readonly(memory) end
  return memory
end

return results
