-- What the loads of a stream's tree read. In place of memory, each has a source:
--
--   a host array   with a watch, which tells of a write since the tree was made
--   device memory  as a deferred copy, which keeps its values whatever the script does with the original
--   a recipe       for elements that no tree gives, such as running sums. It writes straight to where a stream is saved
--                  or assigned. If a further tree reads it, it is computed once, into a temporary array
local checks = require "clw.internal.checks"
local clw = require "clw"
local private = require("clw.core").private
local results = require "clw.internal.array.results"
local shapes = require "clw.internal.array.shapes"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"

-- Larger temporary arrays are files.
local MOST_IN_MEMORY = 32 << 20

local sources = {}

---@class clw.internal.Source
---@field array? clw.Memory Flat.
---@field watch? userdata
---@field held? clw.Memory
---@field recipe? clw.internal.Recipe.Stream

---@class clw.internal.Recipe.Stream
---@field dtype clw.Dtype
---@field shape clw.internal.Shape
---@field inputs clw.internal.Node[]
---@field write fun(to: clw.internal.Destination, ...: clw.internal.Node) Takes the inputs.
---@field stores_inputs? boolean As they are, so that one which is a recipe needs no array.

---Where results go: to a host array, to a file that is being written, or else to device memory.
---@class clw.internal.Destination
---@field dtype clw.Dtype
---@field places clw.internal.Node An index, which gives the flat position of each element.
---@field array? clw.Memory Flat. With a writer, it only gives the type.
---@field writer? clw.internal.Writer
---@field buffer? clw.Memory
---@field is_new? boolean So no tree reads it.

---All of a host array or of device memory, as a destination.
---@param memory clw.Memory
---@param shape? clw.internal.Shape In place of its own.
---@return clw.internal.Destination
function sources.destination(memory, shape)
  local flat, on_host = memory:slice(1), checks.is_host_array(memory)
  return { dtype = memory.struct or memory.dtype, places = tree.index(shape or shapes.of(memory.shape)),
    array = on_host and flat or nil, buffer = not on_host and flat or nil }
end

---The same memory, at other places.
---@param to clw.internal.Destination
---@param places clw.internal.Node
---@return clw.internal.Destination
function sources.at(to, places)
  return { dtype = to.dtype, places = places, array = to.array, writer = to.writer, buffer = to.buffer,
    is_new = to.is_new }
end

---All of a temporary array.
---@param array clw.Memory
---@param shape clw.internal.Shape
---@return clw.internal.Destination
function sources.new_destination(array, shape)
  local to = sources.destination(array, shape)
  to.is_new = true
  return to
end

---@param array clw.Memory
---@param watched? boolean The tree outlives the call.
---@return clw.internal.Node
function sources.load(array, watched)
  local shape = shapes.of(array.shape)
  return tree.load({ array = array:slice(1), watch = watched and private.watch(array) or nil },
    array.struct or array.dtype, shape, 0, shape.strides)
end

---The tree with other loads, or other sources for its gathers.
---@param root clw.internal.Node
---@param load fun(node: clw.internal.Node): clw.internal.Node
---@param gathered? fun(source: clw.internal.Node): clw.internal.Node
---@return clw.internal.Node
local function replaced(root, load, gathered)
  local done = {}
  local function visit(node)
    if done[node] then return done[node] end
    local result, inputs = node.memory and load(node) or node, {}
    local source = node.source and visit(node.source)
    if source and gathered then source = gathered(source) end
    local changed = source ~= node.source
    for at = 1, #node do
      inputs[at] = visit(node[at])
      changed = changed or inputs[at] ~= node[at]
    end
    done[node] = changed and tree.rebuild(node, inputs, node.shape, source) or result
    return done[node]
  end
  return visit(root)
end

---A tree that stays good after the call.
---@param work clw.internal.Work
---@param node clw.internal.Node
---@return clw.internal.Node
function sources.kept(work, node)
  return replaced(node, function(load)
    if load.streamed or load.shape.count == 0 then return load end
    local least, greatest = tree.span(load)
    local span = shapes.of { greatest - least + 1 }
    local held = results.memory({ name = work.name, target = work.target },
      tree.load(load.memory, load.dtype, span, least, span.strides))
    results.node(held) -- Once it has been an operand, `finish` leaves it pending.
    return tree.load({ held = held }, load.dtype, load.shape, load.offset - least, load.strides)
  end)
end

---@param work clw.internal.Work
---@param recipe clw.internal.Recipe.Stream
---@return clw.internal.Node
function sources.later(work, recipe)
  for at, input in ipairs(recipe.inputs) do recipe.inputs[at] = sources.kept(work, input) end
  return tree.load({ recipe = recipe }, recipe.dtype, recipe.shape, 0, recipe.shape.strides)
end

---The recipe, if a tree is all of one, in its own order.
---@param node clw.internal.Node
---@return clw.internal.Recipe.Stream?
function sources.recipe_of(node)
  local recipe = node.streamed and node.memory and node.memory.recipe
  return recipe and node.dense and node.shape.count == recipe.shape.count and recipe or nil
end

---Visits the loads of some trees, and those of each recipe behind them once.
---@param nodes clw.internal.Node[]
---@param visit fun(load: clw.internal.Node)
function sources.each_load(nodes, visit)
  local pending, seen = table.move(nodes, 1, #nodes, 1, {}), {}
  local function take(load)
    local recipe = load.streamed and load.memory.recipe
    if not recipe then return visit(load) end
    if not seen[recipe] then table.move(recipe.inputs, 1, #recipe.inputs, #pending + 1, pending) end
    seen[recipe] = true
  end
  while pending[1] do tree.each_load(table.remove(pending), take) end
end

---Flat host memory that holds anything. A large one is a file that has no name, and so goes when it is released.
---@param dtype clw.Dtype
---@param count integer
---@return clw.Memory
function sources.temporary(dtype, count)
  if count * types.size(dtype) <= MOST_IN_MEMORY then return clw.array(dtype, count, { uninitialized = true }) end
  local reserved = os.tmpname()
  local path = (os.getenv("TMPDIR") or "/tmp") .. "/" .. reserved:match("[^/]*$") .. ".clw"
  local _ <close> = setmetatable({}, { __close = function()
    os.remove(path)
    os.remove(reserved)
  end })
  return clw.open(path, "w", { dtype = dtype, shape = { count } })
end

---@param array clw.Memory That of a stream.
function sources.check_live(array)
  if not array.released then return end
  checks.refuse("the array or file that a stream reads was released",
    "a stream reads it only when it is computed: release it after that, or keep the values with s:copy() first",
    "clw-released")
end

---Raises if an array has been written since the tree was made.
---@param work clw.internal.Work
---@param source clw.internal.Source
---@param watch? userdata In place of the source's own.
function sources.check_current(work, source, watch)
  local call, where = private.watched_write(watch or assert(source.watch))
  if not call then return end
  local path = source.array.path
  checks.refuse(("%s: the stream is out of date: after it was made, %s%s wrote to %s that it reads"):format(work.name,
    call, where and " at " .. where or "", path and ("the file '%s'"):format(path) or "an array"),
    "a stream reads its arrays only when it is computed: save or reduce it before that write, or make it again after")
end

---Whether reading the tree needs neither a recipe computed nor an error raised.
---@param node clw.internal.Node
---@return boolean
function sources.is_ready(node)
  local ready = true
  tree.each_load(node, function(load, gathered)
    local source = load.memory
    if not load.streamed or source.held then return end
    ready = ready and not gathered and source.array ~= nil and not source.array.released
      and not (source.watch and private.watched_write(source.watch))
  end)
  return ready
end

---Adds the recipes whose elements one reads.
---@param recipe clw.internal.Recipe.Stream
---@param list clw.internal.Source[]
local function add_needs(recipe, list)
  for _, input in ipairs(recipe.inputs) do
    local stored = recipe.stores_inputs and sources.recipe_of(input)
    if stored then
      add_needs(stored, list)
    else
      tree.each_load(input, function(load)
        if load.streamed and load.memory.recipe then list[#list + 1] = load.memory end
      end)
    end
  end
end

---Turns a recipe into an array, after those that it reads. It does not recurse: a loop makes chains of any length.
---@param wanted clw.internal.Source
local function compute(wanted)
  local pending = { wanted }
  while pending[1] do
    local top = #pending
    local source = pending[top]
    local recipe = source.recipe
    if recipe then add_needs(recipe, pending) end
    if #pending == top then pending[top] = nil end
    if recipe and not pending[top] then
      local array = sources.temporary(recipe.dtype, recipe.shape.count)
      recipe.write(sources.new_destination(array, recipe.shape), table.unpack(recipe.inputs))
      source.array, source.recipe = array, nil
    end
  end
end

---A tree whose only sources are host arrays, none of which a gather reads. It is good until the call ends.
---@param work clw.internal.Work
---@param node clw.internal.Node
---@param whole fun(source: clw.internal.Node): clw.internal.Node Brings a gather's source to the device.
---@return clw.internal.Node
function sources.resolved(work, node, whole)
  return replaced(node, function(load)
    local source = load.memory
    if not load.streamed then return load end
    if source.held then
      local own = results.node(source.held)
      return tree.load(own.memory, load.dtype, load.shape, own.offset + load.offset, load.strides)
    end
    if source.recipe then compute(source) end
    sources.check_live(source.array)
    if source.watch then sources.check_current(work, source) end
    return load
  end, function(source) return source.streamed and whole(source) or source end)
end

return sources
