-- Between trees and the memory that scripts hold.
local schedule = require "clw.internal.array.schedule"
local shapes = require "clw.internal.array.shapes"
local private = require("clw.core").private
local tree = require "clw.internal.array.tree"
local views = require "clw.internal.array.views"

local results = {}

---The values of device memory, as a tree. Use it within the call that asked for it.
---@param memory clw.Memory
---@return clw.internal.Node
function results.node(memory)
  local shape = shapes.of(memory.shape)
  return tree.load(memory, memory.struct or memory.dtype, shape, memory.offset, shape.strides)
end

---The memory that a script gets for a tree.
---@param work clw.internal.Work
---@param node clw.internal.Node
---@param readonly? boolean
---@return clw.Memory
function results.memory(work, node, readonly)
  local memory = schedule.compute(work, node)
  if readonly then private.make_readonly(memory) end
  return memory
end

---Writes a tree of the memory's type into it, however the two overlap.
---@param work clw.internal.Work
---@param memory clw.Memory
---@param value clw.internal.Node It stretches to the places' shape.
---@param place? clw.internal.Node Flat positions in the memory, from 0, of which no two are equal: any view of
---`tree.index(shape)`. Default: all of them.
function results.assign(work, memory, value, place)
  local shape = place and place.shape or shapes.of(memory.shape)
  shapes.check_stretches(value.shape, shape, work.name)
  value = views.broadcast(value, shape)
  local overlaps = false
  tree.each_load(value, function(load) overlaps = overlaps or load.memory:overlaps(memory) end)
  local copy <close> = overlaps and schedule.compute(work, value) or nil
  schedule.store(work, copy and results.node(copy) or value, memory, memory.offset, place)
end

return results
