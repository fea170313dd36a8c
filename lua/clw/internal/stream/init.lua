-- Streams as scripts hold them. src/memory/stream.c keeps what is in one, a host array or a tree, and asks here for its
-- elements. The trees of array/ call in here wherever they meet a streamed node.
local Target = require "clw.internal.array.target"
local checks = require "clw.internal.checks"
local clw = require "clw"
local limits = require "clw.limits"
local pass = require "clw.internal.stream.pass"
local pieces = require "clw.internal.stream.pieces"
local private = require("clw.core").private
local results = require "clw.internal.array.results"
local schedule = require "clw.internal.array.schedule"
local shapes = require "clw.internal.array.shapes"
local sources = require "clw.internal.stream.sources"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

local contents_of = private.streams.contents

-- A result that takes more of the free memory would leave the tiles too little, and is a stream.
local RESULT_SHARE = 0.75
-- With `spill`, what the buffers of one tree may take besides the largest.
local SPILLING_SHARE = 0.125
local NEEDS_ALL = "it needs all of the stream on the device at once"

---@class clw.internal.Streams
local streams = {
  load = sources.load,
  each_part = pass.each_part,
  reduce = require "clw.internal.stream.reduce",
  scan = require "clw.internal.stream.scan",
  multiply = require "clw.internal.stream.product",
  quantiles = require "clw.internal.stream.quantile",
  joined = pieces.joined,
  extended = pieces.extended,
  filtered = require "clw.internal.stream.filter",
}

---@class clw.internal.Contents
---@field array? clw.Memory Flat.
---@field node? clw.internal.Node

---@param stream clw.Memory
---@param name string
---@return clw.internal.Work
local function work_for(stream, name) return { name = name, target = Target.of(stream.context) } end

---@param context clw.Context
---@param array clw.Memory
---@return clw.Memory
function streams.of_array(context, array)
  return private.new_stream(context, array.struct or array.dtype, array.shape, { array = array:slice(1) },
    array.readonly)
end

---@param work clw.internal.Work
---@param node clw.internal.Node
---@param shape? clw.internal.Shape With as many elements.
---@return clw.internal.Node
local function as_recipe(work, node, shape)
  local later = sources.later(work, { dtype = node.dtype, shape = node.shape, inputs = { node },
    write = function(to, input) pass.store(work, input, to) end })
  return views.reshape(later, shape or node.shape)
end

---Whether a tree must not grow: all of its buffers are on the device at once, where single steps could spill them.
---@param context clw.Context
---@param node clw.internal.Node
---@return boolean
local function crowds_the_budget(context, node)
  if not context.spill then return false end
  local seen, total, largest = {}, 0, 0
  tree.each_load(node, function(load)
    if seen[load.memory] or load.shape.count == 0 or load.streamed and not load.memory.held then return end
    local least, greatest = tree.span(load)
    local size = (greatest - least + 1) * types.size(load.dtype)
    seen[load.memory], total, largest = true, total + size, math.max(largest, size)
  end)
  return total - largest > context.budget * SPILLING_SHARE
end

---@param work clw.internal.Work
---@param node clw.internal.Node
---@return clw.Memory
function streams.of_tree(work, node)
  local is_full = node.size > schedule.MOST_NODES or crowds_the_budget(work.target.context, node)
  node = is_full and as_recipe(work, node) or sources.kept(work, node)
  return private.new_stream(work.target.context, node.dtype, { table.unpack(node.shape) }, { node = node }, true)
end

---@param work clw.internal.Work
---@param node clw.internal.Node
---@return clw.Memory
function streams.copy(work, node)
  return streams.of_array(work.target.context, pass.to_temporary(work, node):reshape { table.unpack(node.shape) })
end

---The host array that a stream stands for, unless it is a result.
---@param stream clw.Memory
---@return clw.Memory?
function streams.array_of(stream)
  local contents, offset = contents_of(stream)
  local dtype, array, first = stream.struct or stream.dtype, contents.array, offset
  if not array then return nil end
  sources.check_live(array)
  if (array.struct or array.dtype) ~= dtype then
    array, first = array:reinterpret("uchar"):slice(offset * stream.element_size + 1):slice(1, stream.size), 0
    array = array:reinterpret(dtype)
  end
  return array:slice(first + 1, first + #stream):reshape(stream.shape)
end

---@param work clw.internal.Work
---@param node clw.internal.Node
---@param shape clw.internal.Shape
---@return clw.internal.Node
local function reshaped(work, node, shape)
  local plain = views.reshape(node, shape)
  return plain.size == node.size and plain or as_recipe(work, node, shape)
end

streams.reshaped, streams.as_recipe = reshaped, as_recipe

---Elements of a tree that follow each other in flat order. Only the least box around them is ever computed.
---@param work clw.internal.Work
---@param node clw.internal.Node
---@param first integer
---@param shape clw.internal.Shape
---@return clw.internal.Node
local function stretch_of(work, node, first, shape)
  if shape.count == 0 then return views.reshape(sources.load(clw.array(node.dtype, 0)), shape) end
  local picks, row = {}, node.shape.count
  for axis = 1, shape.count < row and #node.shape or 0 do
    row = row // node.shape[axis]
    local from, to = first // row, (first + shape.count - 1) // row
    picks[axis], first = { from, to - from + 1 }, first - from * row
    if to > from then break end
  end
  if picks[1] then node = views.slice(node, picks) end
  if node.shape.count > shape.count then
    node = views.slice(reshaped(work, node, shapes.of { node.shape.count }), { { first, shape.count } })
  end
  return reshaped(work, node, shape)
end

---@param stream clw.Memory
---@return clw.internal.Node
function streams.node(stream)
  local array = streams.array_of(stream)
  if array then return sources.load(array, true) end
  local contents, offset = contents_of(stream)
  local node, shape, dtype = assert(contents.node), shapes.of(stream.shape), stream.struct or stream.dtype
  if node.dtype == dtype then
    return node.shape == shape and node or stretch_of(work_for(stream, "a view of a stream"), node, offset, shape)
  end
  contents.array, contents.node = pass.to_temporary(work_for(stream, "reinterpret"), node), nil
  return streams.node(stream)
end

---@param work clw.internal.Work
---@param node clw.internal.Node
---@return clw.Memory
function streams.compute(work, node) return pass.whole(work, node, NEEDS_ALL) end

---@param memory clw.Memory A host array, or a stream of one.
---@return clw.internal.Destination
function streams.destination(memory)
  return sources.destination(memory.kind == "stream" and assert(streams.array_of(memory)) or memory)
end

---As `assign.tree`, where the memory or the value is not on the device.
---@param work clw.internal.Work
---@param memory clw.Memory
---@param value clw.internal.Node
---@param places? clw.internal.Node
---@return clw.internal.Node? whole The value on the device, if it is left to the caller to assign that.
function streams.assign(work, memory, value, places)
  local to = streams.destination(memory)
  places = places or to.places
  shapes.check_stretches(value.shape, places.shape, work.name)
  local is_plain = places.strides ~= nil
  local root = to.buffer and private.locate(results.load(to.buffer).memory)
  sources.each_load(root and { value } or {}, function(load)
    local held = load.streamed and load.memory.held
    local read = held and results.node(held).memory or not load.streamed and load.memory
    is_plain = is_plain and not (read and private.locate(read) == root)
  end)
  if not is_plain then return results.load(streams.compute(work, value)) end
  pass.store(work, views.broadcast(value, places.shape), sources.at(to, places))
end

---Has `fill` write each part of a host array or a stream, in flat order.
---@param work clw.internal.Work
---@param memory clw.Memory
---@param fill fun(part: clw.Memory, before: integer)
function streams.fill(work, memory, fill)
  local to = streams.destination(memory:slice(1))
  pass.run(work, { shape = to.places.shape, inputs = {}, output = to }, function(box, _, out) fill(out, box.first) end)
end

---The result of a call whose inputs stream: on the host with the option `context`, a buffer if it fits, and otherwise a
---stream that is computed later.
---@param call clw.internal.Call
---@param recipe clw.internal.Recipe.Stream
---@param lazily? boolean It is a stream even if it would fit.
---@return clw.Memory
function streams.result(call, recipe, lazily)
  local context, size = call.context, recipe.shape.count * types.size(recipe.dtype)
  local function fits() return size <= private.free_room(context, 2 * size) * RESULT_SHARE end
  if not call.streams then
    local could_fit = not lazily and size <= math.min(context.budget * RESULT_SHARE, limits.of(context).safe_alloc)
    if not (could_fit and (fits() or collectgarbage() and fits())) then
      return streams.of_tree(call, sources.later(call, recipe))
    end
  end
  local out, unfinished <close> = call:output(recipe.dtype, recipe.shape), pass.holder()
  unfinished.out = out
  recipe.write(sources.destination(out), table.unpack(recipe.inputs))
  unfinished.out = nil
  return out
end

---@param stream clw.Memory
---@param writer clw.internal.Writer
function streams.save(stream, writer)
  local array = streams.array_of(stream)
  if array then return writer:write(1, array) end
  local node = streams.node(stream)
  pass.store(work_for(stream, "clw.save"), node,
    { dtype = node.dtype, places = tree.index(node.shape), array = clw.array(node.dtype, 0), writer = writer })
end

local asked = private.streams

function asked.to_buffer(stream)
  local buffer = streams.compute(work_for(stream, "a kernel or command"), streams.node(stream))
  private.make_readonly(buffer)
  return buffer
end

function asked.to_host(stream) return streams.array_of(stream) or stream:read() end

function asked.element(stream, position) return asked.to_host(stream:slice(position, position))[1] end

function asked.is_settled(stream)
  local contents = contents_of(stream)
  if contents.node then return sources.is_ready(contents.node) end
  return not contents.array.released and private.is_settled(contents.array)
end

---`read` and `write`, whose arguments the core has checked.
function asked.transfer(memory, other, options, reads)
  local context = (memory.kind == "stream" and memory or other).context
  local work = { name = reads and "read" or "write", target = Target.of(context) }
  local own = memory.kind == "stream" and streams.array_of(memory) or memory
  other = other.kind == "stream" and streams.array_of(other) or other
  if own.kind ~= "stream" and other.kind ~= "stream" then
    own[work.name](own, other, options)
    return context.default_queue:marker()
  end

  local picks, from, to = {}, reads and own or other, reads and other or own
  options = options or {}
  work.queue, work.wait = options.queue, options.wait
  for axis, length in ipairs(own.shape) do
    local first = (options.origin and options.origin[axis] or 1) - 1
    picks[axis] = { first, options.extent and options.extent[axis] or length - first }
  end
  local node, places = streams.node(from), views.slice(tree.index(shapes.of(own.shape)), picks)
  if reads then node, places = views.slice(node, picks), tree.index(places.shape) end
  local in_order = views.reshape(places, node.shape)
  if in_order.strides then places = in_order else node = reshaped(work, node, places.shape) end

  local foreign <close> = not checks.is_host_array(to) and to.context ~= context and to:read() or nil
  local whole = streams.assign(work, foreign or to, node, places)
  if whole then require("clw.internal.array.assign").tree(work, to, whole, places) end
  if foreign then to:write(foreign) end
  local done = (work.queue or context.default_queue):marker()
  done:wait()
  return done
end

return streams
