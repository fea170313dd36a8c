-- One call of a function of clw.ops: checks its options and operands, and then allocates and launches on its behalf.
--
--   local CLIP = Call.accepting({ min = checks.any, max = checks.any }, { positional = { "min", "max" } })
--   function methods.clip(x, min, max, options)
--     local call = Call.new("ops.clip", CLIP, min, max, options)
--     local node = call:operand("x", x)          -- the first operand gives the call its `context` and `target`
--     return call:result(apply.named(call, "maximum", node, call.options.min))
--   end
local assign = require "clw.internal.array.assign"
local checks = require "clw.internal.checks"
local context_of = require("clw.core").private.deferral.context_of
local progress = require "clw.internal.progress"
local results = require "clw.internal.array.results"
local schedule = require "clw.internal.array.schedule"
local shapes = require "clw.internal.array.shapes"
local streaming = require "clw.internal.array.streaming"
local Target = require "clw.internal.array.target"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

local COMMAND_OPTIONS = { queue = checks.object("queue"), wait = checks.any }
local STREAM_OPTIONS = { context = checks.object("context"), progress = progress.OPTION }

---@class clw.internal.Call: clw.internal.Work
---@field options table Checked, with the optional positional arguments among them. Never change it.
---@field context clw.Context
---@field streams? boolean Whether any of its memory is on the host.
---@field private accepted clw.internal.Accepted
---@field private context_from string
local Call = {
  buffer = schedule.buffer,
  launch = schedule.launch,
  loader = schedule.loader,
  compute = schedule.compute,
  result = results.memory,
  assign = assign.tree,
}
Call.__index = Call

---@class clw.internal.Accepted
---@field read fun(given: any, call: string): table
---@field positional? string[] The options that may also be given in this order, before the table of options.
---@field streams? boolean It takes host arrays, with the options `context` and `progress`.
---@field deferred? boolean It only makes a tree, and so has no options `queue` and `wait`.

---The options that a function takes.
---@param own table<string, clw.internal.Kind>
---@param how? {positional: string[]?, streams: boolean?, deferred: boolean?}
---@return clw.internal.Accepted
function Call.accepting(own, how)
  how = how or {}
  return { positional = how.positional, streams = how.streams, deferred = how.deferred,
    read = checks.options(own, how.deferred and {} or COMMAND_OPTIONS, how.streams and STREAM_OPTIONS or {}) }
end

Call.NO_OPTIONS = Call.accepting({}, { deferred = true })

---The options begin at the first table that is not a list.
---@param call string
---@param names string[]
---@param ... any
---@return any options
local function with_positional(call, names, ...)
  local merged, options, last = {}, select(#names + 1, ...), #names
  for at = #names, 1, -1 do
    local value = select(at, ...)
    if options == nil and next(merged) == nil and type(value) == "table" and value[1] == nil then
      options, last = value, at - 1
    elseif at <= last then
      merged[names[at]] = value
    end
  end
  if next(merged) == nil or options ~= nil and type(options) ~= "table" then return options end
  for name, value in pairs(options or {}) do
    if merged[name] ~= nil then
      checks.refuse(("%s: %s is given twice"):format(call, name), "give it in its place or by name, but not both")
    end
    merged[name] = value
  end
  return merged
end

---@param name string As errors name it.
---@param accepted clw.internal.Accepted
---@param ... any The optional positional arguments, and then the options.
---@return clw.internal.Call
function Call.new(name, accepted, ...)
  local given = ...
  if accepted.positional then given = with_positional(name, accepted.positional, ...) end
  local options = accepted.read(given, name)
  local self = setmetatable({ name = name, options = options, accepted = accepted, queue = options.queue,
    wait = options.wait, context = nil, context_from = nil, target = nil }, Call)
  if options.context then self:join("the option context", options.context) end
  if options.queue then self:join("the option queue", options.queue.context) end
  return self
end

---@param message string
---@param hint string
---@param code? string
function Call:refuse(message, hint, code) checks.refuse(self.name .. ": " .. message, hint, code) end

---Gives the call its context, or refuses a second one. A function that takes the context first begins with this.
---@param name string
---@param context any
function Call:join(name, context)
  if not self.context then checks.check_object(context, "context", ("%s of %s"):format(name, self.name)) end
  self:meet(name, context)
end

---The same, for a context that is known to be one.
---@param name string
---@param context clw.Context
function Call:meet(name, context)
  if not self.context then
    self.context, self.context_from, self.target = context, name, Target.of(context)
  elseif self.context ~= context then
    self:refuse(("%s and %s belong to different contexts"):format(self.context_from, name),
      "make everything in one context; ctx:buffer(m:read()) copies memory over", "clw-invalid-context")
  end
end

---Admits memory of any element type.
---@param name string
---@param memory any
function Call:admit_items(name, memory)
  local context = context_of(memory)
  if context then return self:meet(name, context) end
  local class = checks.class_of(memory)
  if class ~= "memory" then
    self:refuse(("%s is %s, not memory"):format(name, memory == nil and "nil" or "a " .. (class or type(memory))),
      'make device memory first, as in ctx:buffer("float", {1, 2, 3})')
  elseif memory.released then
    self:refuse(name .. " was released", "release memory and its context only after their last use", "clw-released")
  end
  if memory.kind == "stream" then
    self:meet(name, memory.context)
  elseif self.options.context then
    self.streams = true
  else
    self:refuse(name .. " is a host array", "copy it to the device with ctx:buffer(array), or stream it with "
      .. "ctx:stream(array)" .. (self.accepted.streams and " or the option {context = ctx}" or ""))
  end
end

---Refuses a type that is not a scalar, or that the device cannot compute in. It needs the call's context.
---@param name string
---@param dtype clw.Dtype As `checks.dtype` gives it.
---@return string
function Call:dtype(name, dtype)
  if not types.scalars[dtype] then
    self:refuse(("%s is %s, which is not a scalar type"):format(name, checks.type_facts(dtype).name),
      'give one like "float"')
  elseif dtype == "double" and self.target.widest ~= "double" then
    self:refuse(("%s is double, which '%s' lacks"):format(name, self.context.device.name),
      'use float; clw.array("float", m) converts on the host', "clw-unsupported")
  end
  return dtype --[[@as string]]
end

---Admits memory of a scalar type, and returns that type.
---@param name string
---@param memory any
---@param as_bits? boolean The operation does no arithmetic on the elements.
---@return string
function Call:admit(name, memory, as_bits)
  self:admit_items(name, memory)
  local dtype = memory.dtype
  if not types.scalars[dtype] then
    local scalar = not memory.struct and checks.type_facts(dtype).scalar
    self:refuse(("%s holds %s, which is not a scalar type"):format(name, dtype),
      scalar and ("view its components with m:reinterpret(%q)"):format(scalar) or "write a kernel for it")
  end
  return as_bits and dtype or self:dtype(name, dtype)
end

---The tree of device memory of a scalar type.
---@param name string
---@param memory any
---@return clw.internal.Node
function Call:operand(name, memory)
  local node, context = results.operand(memory)
  if not (node and types.scalars[node.dtype]) then self:admit(name, memory) end
  ---@cast node -nil
  self:meet(name, context)
  self:dtype(name, node.dtype)
  return node
end

---The tree of device memory that is only rearranged, and so may also hold vectors or structs.
---@param name string
---@param memory any
---@return clw.internal.Node
function Call:items(name, memory)
  local node, context = results.operand(memory)
  if not node then self:admit_items(name, memory) end
  ---@cast node -nil
  self:meet(name, context)
  self:require_movable(name, node.dtype)
  return node
end

---A tree in one dimension. Where strides cannot do that, a stream's is stored, since a gather would need it whole.
---@param node clw.internal.Node
---@return clw.internal.Node
function Call:flattened(node)
  return node.streamed and streaming.reshaped(self, node, shapes.of { node.shape.count }) or views.flattened(node)
end

---Refuses elements that the device's kernels cannot move.
---@param name string
---@param dtype clw.Dtype
function Call:require_movable(name, dtype)
  if types.scalars[dtype] then
    self:dtype(name, dtype)
  elseif checks.type_facts(dtype).has_pointers then
    self:refuse(("%s holds %s, which has pointers"):format(name, checks.type_facts(dtype).name),
      "copy it with m:read or m:write")
  end
end

---An axis from 1, for one that may count from the end.
---@param axis any
---@param rank integer
---@return integer
function Call:axis(axis, rank)
  axis = checks.argument(checks.integer(), axis, "the axis", self.name)
  if axis == 0 or axis > rank or axis < -rank then
    self:refuse(("there is no axis %d among %d"):format(axis, rank),
      rank == 0 and "it has no axes; m:reshape(1) gives it one"
      or ("axes count from 1 to %d, or from -1 backwards"):format(rank))
  end
  return axis < 0 and axis + rank + 1 or axis
end

---Distinct axes from 1, in the order given. Nil means all of them.
---@param given? integer[] As `checks.one_or_list` gives them.
---@param rank integer
---@return integer[] axes
---@return table<integer, true> chosen
function Call:axes(given, rank)
  local axes, chosen = {}, {}
  for at = 1, given and #given or rank do
    axes[at] = given and self:axis(given[at], rank) or at
    if chosen[axes[at]] then self:refuse(("axis %d is given twice"):format(axes[at]), "name each axis once") end
    chosen[axes[at]] = true
  end
  return axes, chosen
end

---@param name string
---@param memory clw.Memory
---@param shape integer[]
---@param whose string What has that shape.
function Call:require_shape(name, memory, shape, whose)
  local own = memory.shape
  local same = #own == #shape
  for dimension = 1, #own do same = same and own[dimension] == shape[dimension] end
  if not same then
    self:refuse(("%s has the shape %s, but %s has %s"):format(name, shapes.show(own), whose, shapes.show(shape)),
      "it is not broadcast here; m:slice and m:reshape make views of another shape")
  end
end

---@param name string
---@param memory clw.Memory
function Call:require_writable(name, memory)
  if select(2, context_of(memory)) then return end
  if memory.readonly or memory.access == "r" then
    self:refuse(name .. " is read-only",
      'give writable memory: m:copy(), a file opened with "r+", a buffer without access = "r", or tile.inout')
  elseif memory.kind == "stream" and not (self.accepted.streams or self.accepted.deferred) then
    self:refuse(name .. " is a stream, which this cannot write tile by tile",
      "work on ctx:buffer(s) if that fits, and assign the result with s[{}] = result", "clw-unsupported")
  end
end

---Refuses an output that shares memory with an input, unless `in_place` is allowed and they match element for element.
---@param name string
---@param out clw.Memory
---@param input_name string
---@param input clw.Memory
---@param in_place? boolean
function Call:require_apart(name, out, input_name, input, in_place)
  if out.kind == "stream" then return end -- a pass reads what its arrays held before it
  if not out:overlaps(input) then return end
  if in_place and out.size == input.size and out:slice(1, 1):overlaps(input:slice(1, 1)) then return end
  self:refuse(("%s %s %s"):format(name, in_place and "partly overlaps" or "overlaps", input_name),
    (in_place and "give exactly the same view, or " or "give ") .. "separate memory")
end

---Refuses an output whose type cannot hold values of `dtype`.
---@param out clw.Memory
---@param dtype string
function Call:require_holds(out, dtype)
  if types.promote(dtype, out.dtype, self.target.widest) ~= out.dtype then
    self:refuse(("out holds %s, which cannot hold every %s"):format(out.dtype, dtype),
      ("give an output of %s or a wider type, or convert the input with astype"):format(dtype))
  end
end

---New memory for a kernel to fill: on the host when streaming, since it may not fit the device.
---@param dtype clw.Dtype
---@param shape integer[]
---@return clw.Memory
function Call:output(dtype, shape)
  if not self.streams then return self:buffer(dtype, shape) end
  return require("clw").array(dtype, { shape = { table.unpack(shape) } }, { uninitialized = true })
end

---The options of one of this call's commands.
---@param options? table Further ones.
---@return table
function Call:command(options)
  options = options or {}
  options.queue, options.wait = self.queue, self.wait
  return options
end

---How many parts of `size` it takes to cover `count`.
---@param count integer
---@param size integer
---@return integer
function Call.cover(count, size) return (count + size - 1) // size end

---The least power of two that is at least `count`.
---@param count integer
---@return integer
function Call.power_of_two(count)
  local power = 1
  while power < count do power = 2 * power end
  return power
end

return Call
