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

-- Each walk, and each source within it, stamps nodes with numbers from a range of its own.
local STAMPS = 1 << 20
local last_stamp = 0

---@class clw.internal.Form
---@field dtype clw.Dtype
---@field dense boolean All of its loads run through their memory in flat order.
---@field size integer Its distinct nodes.
---@field loads integer
---@field largest integer The bytes of the largest element that it loads, or 1.
---@field staged boolean It has a math function, which on a CPU is only fast in long runs.
---@field bytes integer What its arguments take at most.
---@field package tokens any[]
---@field package layout clw.internal.Placement
---@field package lanes boolean
local Form = {}
Form.__index = Form

---@param name string
---@return clw.internal.Code
function Form:code(name) return code.generate(self.tokens, self.layout, self.lanes, name) end

---@class clw.internal.Loader
---@field form clw.internal.Form
---@field [integer] any The arguments.
---@field package steps integer
---@field package leaves? clw.internal.Node[]
---@field package frames? clw.internal.Frame[]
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
---@param self clw.internal.Loader
---@param base integer
---@param frame? clw.internal.Frame
---@return table branch
local function walk(node, branch, self, base, frame)
  local earlier = node.stamp - base
  if earlier > 0 and earlier < STAMPS then return branch[earlier] or grow(branch, earlier) end
  local offset = node.offset
  if offset then
    local memory = node.memory
    if memory then self[#self + 1] = memory end
    self[#self + 1] = offset
    if frame then self.leaves[#self.leaves + 1], frame[#frame + 1] = node, #self.leaves + 1 end
  elseif node.value then
    self[#self + 1] = node.value
  else
    for at = 1, #node do branch = walk(node[at], branch, self, base, frame) end
    local source = node.source
    if source then
      local inner = { shape = source.shape }
      self.frames[#self.frames + 1], last_stamp = inner, last_stamp + STAMPS
      branch = walk(source, branch[code.SOURCE] or grow(branch, code.SOURCE), self, last_stamp, inner)
    end
  end
  local step, op = self.steps + 1, node.op
  self.steps, node.stamp = step, base + step
  return branch[op] or grow(branch, op)
end

---@param branch table
---@param node clw.internal.Node
---@param placed clw.internal.Placement
---@param self clw.internal.Loader
---@param target clw.internal.Target
---@return clw.internal.Form
local function new_form(branch, node, placed, self, target)
  local reversed, tokens, loads, largest, staged = {}, {}, 0, 1, false
  while branch.parent do reversed[#reversed + 1], branch = branch.token, branch.parent end
  for at, token in ipairs(reversed) do
    tokens[#reversed + 1 - at] = token
    if type(token) == "table" and token.kind == "load" then
      loads, largest = loads + 1, math.max(largest, types.size(token.dtype))
    end
    staged = staged or type(token) == "table" and token.row ~= nil and token.row.lanes ~= nil
  end
  return setmetatable({ dtype = node.dtype, dense = placed == layout.FLAT, size = self.steps, loads = loads,
    largest = largest, staged = staged, bytes = 8 * #self, tokens = tokens, layout = placed,
    lanes = target.shape == "cpu" and target.has_vectors }, Form)
end

local ALL_AXES = {}
for rank = 0, 8 do ALL_AXES[rank] = { table.move({ 1, 2, 3, 4, 5, 6, 7, 8 }, 1, rank, 1, {}) } end

local WEAK_VALUES = { __mode = "v" }

---@param memo table
---@param keys any[]
---@return table
local function descend(memo, keys)
  for at = 1, #keys do
    local key = keys[at]
    local child = memo[key]
    if not child then
      child = {}
      memo[key] = child
    end
    memo = child
  end
  return memo
end

---A loop asks for the same layouts again and again, so they are remembered until the next collection.
---@param branch table
---@param self clw.internal.Loader
---@param groups integer[][]
---@param along integer
---@return {placed: clw.internal.Placement, numbers: integer[]}
local function layout_for(branch, self, groups, along)
  local frames, leaves = self.frames, self.leaves
  ---@cast frames -nil
  ---@cast leaves -nil
  branch.layouts = branch.layouts or setmetatable({}, WEAK_VALUES)
  local keys = { along, #groups } ---@type any[]
  for at = 1, #groups do keys[at + 2] = #groups[at] end
  for at = 1, #frames do keys[#keys + 1] = frames[at].shape end
  for at = 1, #leaves do keys[#keys + 1] = leaves[at].shape end
  local memo = descend(branch.layouts, keys)
  for at = 1, #groups do memo = descend(memo, groups[at]) end
  for at = 1, #leaves do memo = descend(memo, leaves[at].strides --[[@as integer[] ]]) end
  if not memo.placed then memo.placed, memo.numbers = layout.of(frames, leaves, groups, along) end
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
  local self = setmetatable({ steps = 0, form = false, nil, nil, nil, nil, nil, nil }, Loader)
  local frame, placed = nil, layout.FLAT
  if groups or not node.dense then
    frame = { shape = node.shape }
    self.leaves, self.frames = {}, { frame }
  end
  last_stamp, Loader.made = last_stamp + STAMPS, Loader.made + 1
  local branch = walk(node, target.forms, self, last_stamp, frame)
  if frame then
    groups = groups or ALL_AXES[#node.shape]
    local known = layout_for(branch, self, groups, options and options.along or #groups)
    placed = known.placed
    table.move(known.numbers, 1, #known.numbers, #self + 1, self)
  end
  local form = branch[placed.key] or new_form(branch, node, placed, self, target)
  branch[placed.key], self.form = form, form
  return self
end

---The arguments for its parameters, and then for those of another loader.
---@param other? clw.internal.Loader
---@return any ...
function Loader:arguments(other)
  if not other then return table.unpack(self) end
  return table.unpack(table.move(other, 1, #other, #self + 1, table.move(self, 1, #self, 1, {})))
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
