-- A loader lets any kernel read a tree as if it were an array, so that the tree's work fuses into that kernel.
--
--   local x = call:loader(node, { groups = { { 1 }, { 2, 3 } } })   -- by default, all axes are one group
--   local plan = call.target:plan(plan_mine, x.form)                -- a form stands for the generated text ...
--     target:build { files = { "mine" }, defines = ..., loaders = { x = form } }   -- ... and gets its name here
--   call:launch(plan.kernel, groups, group, count, out, out.offset, x:arguments())
--
-- Each group of axes has one coordinate in the kernel, from 0, which counts through those axes in the order given.
-- A group may be empty. For the name `x` and two groups, the kernel's file can use:
--
--   X_PARAMETERS, X_ARGUMENTS      to declare what `x:arguments()` gives, and to pass it on
--   x_value                        the C type of an element: float for half, and uchar, 0 or 1, for bool
--   x_at(X_ARGUMENTS, i, j)        one element
--   x_run(X_ARGUMENTS, values, length, i, j)
--                                  for CPUs: up to BLOCK neighbours along the group `along` (by default the last), into
--                                  a private array. It vectorizes, math functions included
--   x_pack(X_ARGUMENTS, values, i, j)
--                                  for GPUs, if the recipe defines WIDTH: WIDTH such neighbours, by vector loads. That
--                                  coordinate must be a multiple of WIDTH, and x_is_packed(X_ARGUMENTS) must be true
--
-- All three give the same bits, and none checks its coordinates. Offsets, lengths and scalars are arguments, so trees
-- of one structure share a form. The tree must have elements.
local code = require "clw.internal.array.code"
local layout = require "clw.internal.array.layout"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

local SOURCE, FLAT, setmetatable, unpack = code.SOURCE, layout.FLAT, setmetatable, table.unpack

-- Each walk, and each source within it, stamps nodes with numbers from a range of its own.
local STAMPS <const> = 1 << 20
local last_stamp = 0
-- After this many layouts, a target forgets them all.
local MOST_LAYOUTS = 256

---@class clw.internal.Form
---@field dtype clw.Dtype
---@field dense boolean All of its loads run through their memory in flat order.
---@field size integer Its distinct nodes.
---@field loads integer
---@field largest integer The bytes of the largest element that it loads, or 1.
---@field staged boolean It has a math function, which on a CPU is only fast in long runs.
---@field bytes integer What its arguments take at most.
---@field package tokens any[]
---@field package layout clw.internal.TreeLayout
---@field package lanes boolean
local Form = {}
Form.__index = Form

---@param name string
---@return clw.internal.Code
function Form:code(name) return code.generate(self.tokens, self.layout, self.lanes, name) end

---@class clw.internal.Loader
---@field form clw.internal.Form
---@field [integer] any The arguments.
local Loader = { made = 0 } -- how many so far
Loader.__index = Loader

---Forms are found by a path of tokens: for each node, after its inputs, its op, or else its number if it came before.
---@param branch table
---@param token any
---@return table
local function grow(branch, token)
  local child = { parent = branch, token = token }
  branch[token] = child
  return child
end

---@param node clw.internal.Node
---@param branch table
---@param arguments any[]
---@param count integer Of the arguments so far.
---@param steps integer The distinct nodes so far.
---@param base integer
---@param frame? clw.internal.Frame
---@return table branch
---@return integer count
---@return integer steps
local function walk(node, branch, arguments, count, steps, base, frame)
  local stamp = node.stamp
  if stamp and stamp > base and stamp < base + STAMPS then
    return branch[stamp - base] or grow(branch, stamp - base), count, steps
  end
  local op = node.op
  local kind = op.kind
  if kind == "scalar" then
    count = count + 1
    arguments[count] = node.value
  elseif kind == "load" or kind == "index" then
    if kind == "load" then
      count = count + 1
      arguments[count] = node.memory
    end
    count = count + 1
    arguments[count] = node.offset
    if frame then
      local leaves = frame.leaves
      local position = #leaves + 1
      leaves[position], frame[#frame + 1] = node, position
    end
  else
    for at = 1, #node do branch, count, steps = walk(node[at], branch, arguments, count, steps, base, frame) end
    if kind == "gather" then
      ---@cast frame -nil
      local source, frames = node.source, frame.frames
      ---@cast source -nil
      local inner = { shape = source.shape, leaves = frame.leaves, frames = frames }
      frames[#frames + 1], last_stamp, branch = inner, last_stamp + STAMPS, branch[SOURCE] or grow(branch, SOURCE)
      branch, count, steps = walk(source, branch, arguments, count, steps, last_stamp, inner)
    end
  end
  steps = steps + 1
  if stamp then node.stamp = base + steps end
  return branch[op] or grow(branch, op), count, steps
end

---@param branch table
---@param node clw.internal.Node
---@param placed clw.internal.TreeLayout
---@param count integer Of its arguments.
---@param steps integer
---@param target clw.internal.Target
---@return clw.internal.Form
local function new_form(branch, node, placed, count, steps, target)
  local reversed, tokens, loads, largest, staged = {}, {}, 0, 1, false
  while branch.parent do reversed[#reversed + 1], branch = branch.token, branch.parent end
  for at, token in ipairs(reversed) do
    tokens[#reversed + 1 - at] = token
    if type(token) == "table" and token.kind == "load" then
      loads, largest = loads + 1, math.max(largest, types.size(token.dtype))
    end
    staged = staged or type(token) == "table" and token.row ~= nil and token.row.lanes ~= nil
  end
  return setmetatable({ dtype = node.dtype, dense = placed == FLAT, size = steps, loads = loads,
    largest = largest, staged = staged, bytes = 8 * count, tokens = tokens, layout = placed,
    lanes = target.shape == "cpu" and target.has_vectors }, Form)
end

local ALL_AXES = {}
for rank = 0, 8 do ALL_AXES[rank] = { table.move({ 1, 2, 3, 4, 5, 6, 7, 8 }, 1, rank, 1, {}) } end

---@param memo table
---@param key any
---@return table
local function add_child(memo, key)
  memo[key] = {}
  return memo[key]
end

---A loop asks for the same layouts again and again, so they are remembered by all that they depend on.
---@param target clw.internal.Target
---@param branch table
---@param frame clw.internal.Frame The root's.
---@param groups integer[][]
---@param along integer
---@return {placed: clw.internal.TreeLayout, numbers: integer[]}
local function layout_for(target, branch, frame, groups, along)
  if target.layout_count > MOST_LAYOUTS then target.layouts, target.layout_count = {}, 0 end
  local frames, leaves, memo = frame.frames, frame.leaves, target.layouts
  memo = memo[branch] or add_child(memo, branch)
  memo = memo[along] or add_child(memo, along)
  for at = 1, #groups do
    local axes, key = groups[at], 0
    for position = 1, #axes do key = key * 16 + axes[position] end
    memo = memo[key] or add_child(memo, key)
  end
  for at = 1, #frames do
    local shape = frames[at].shape
    memo = memo[shape] or add_child(memo, shape)
  end
  for at = 1, #leaves do
    local leaf = leaves[at]
    local shape, strides = leaf.shape, leaf.strides --[[@as integer[] ]]
    memo = memo[shape] or add_child(memo, shape)
    for axis = 1, #strides do memo = memo[strides[axis]] or add_child(memo, strides[axis]) end
  end
  if not memo.placed then
    memo.placed, memo.numbers = layout.of(frames, leaves, groups, along)
    target.layout_count = target.layout_count + 1
  end
  return memo
end

---@class clw.internal.LoaderOptions
---@field groups? integer[][] Every axis once.
---@field along? integer The group along which packs and runs lie.

---Takes the tree as it is. `schedule.loader` first cuts one that is too large for a kernel.
---@param target clw.internal.Target
---@param node clw.internal.Node
---@param options? clw.internal.LoaderOptions
---@return clw.internal.Loader
function Loader.new(target, node, options)
  local groups = options and options.groups
  local self, frame, placed = { form = false, nil, nil, nil, nil, nil, nil, nil, nil }, nil, FLAT
  if groups or not node.dense then
    frame = { shape = node.shape, leaves = { nil, nil }, frames = { nil }, nil, nil }
    frame.frames[1] = frame
  end
  last_stamp, Loader.made = last_stamp + STAMPS, Loader.made + 1
  local branch, count, steps = walk(node, target.forms, self, 0, 0, last_stamp, frame)
  if frame then
    groups = groups or ALL_AXES[#node.shape]
    local known = layout_for(target, branch, frame, groups, options and options.along or #groups)
    local numbers = known.numbers
    for at = 1, #numbers do self[count + at] = numbers[at] end
    placed, count = known.placed, count + #numbers
  end
  local form = branch[placed.key]
  if not form then
    form = new_form(branch, node, placed, count, steps, target)
    branch[placed.key] = form
  end
  self.form = form
  return setmetatable(self, Loader)
end

---The arguments for its parameters, and then for those of another loader.
---@param other? clw.internal.Loader
---@return any ...
function Loader:arguments(other)
  if not other then return unpack(self) end
  local count = #self
  local both = { unpack(self, 1, count + #other) }
  for at = 1, #other do both[count + at] = other[at] end
  return unpack(both)
end

---The axis along which most of the bytes that a tree loads are neighbours, or else its last one that is longer than 1.
---Work-items of a GPU, and the inner loop of a CPU, should run along it. It is 0 if the tree has a single element.
---@param node clw.internal.Node
---@return integer
function Loader.contiguous_axis(node)
  local shape, weights, best = node.shape, { [0] = -1 }, 0
  tree.each_load(node, function(load, gathered)
    if gathered then return end
    local strides, bytes = views.strides_in(load, #shape), types.size(load.dtype)
    for axis, stride in ipairs(strides) do bytes = bytes * (stride == 0 and 1 or shape[axis]) end
    for axis, stride in ipairs(strides) do
      if math.abs(stride) == 1 then weights[axis] = (weights[axis] or 0) + bytes end
    end
  end)
  for axis = #shape, 1, -1 do
    if shape[axis] > 1 and (weights[axis] or 0) > (weights[best] or 0) then best = axis end
  end
  return best
end

return Loader
