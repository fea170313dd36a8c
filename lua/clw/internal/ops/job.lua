-- One call of an operation: checks its memory and options, then allocates and launches on its behalf.
local clw = require "clw"
local private = require("clw.core").private
local Target = require "clw.internal.ops.target"
local types = require "clw.internal.ops.types"

local NO_OPTIONS = {}

---@class clw.internal.OpsJob
---@field call string The operation, as errors name it.
---@field options table
---@field context clw.Context
---@field target clw.internal.Target Set by `start`.
---@field streams boolean Whether any of its memory is on the host.
---@field private can_stream boolean
---@field private context_from string
---@field private double? string The name of an operand that needs doubles.
local Job = {}
Job.__index = Job

---The options that an operation takes: its own, and those of every command.
---@param own string[]
---@param can_stream? boolean
---@return table
function Job.accepting(own, can_stream)
  local names = table.move(own, 1, #own, 3, { "queue", "wait" })
  if can_stream then table.move({ "context", "progress" }, 1, 2, #names + 1, names) end
  return { names = names, can_stream = can_stream }
end

---@param call string
---@param options any
---@param accepted table From `Job.accepting`.
---@return clw.internal.OpsJob
function Job.new(call, options, accepted)
  options = options == nil and NO_OPTIONS or private.check_options(options, accepted.names, call)
  if options.context ~= nil then private.check(options.context, "context", "the option context of " .. call) end
  if options.queue ~= nil then private.check(options.queue, "queue", "the option queue of " .. call) end
  return setmetatable({
    call = call,
    options = options,
    context = options.context,
    context_from = "the option context",
    can_stream = accepted.can_stream,
    streams = false,
  }, Job)
end

---@param message string
---@param hint string
---@param code? string
function Job:refuse(message, hint, code)
  private.raise { code = code or "clw-invalid-argument", message = self.call .. ": " .. message, hint = hint }
end

---A shape as errors show it.
---@param shape integer[]
---@return string
function Job.show(shape) return "{" .. table.concat(shape, ", ") .. "}" end

---@private
---@param name string
---@param context clw.Context
function Job:join_context(name, context)
  if not self.context then
    self.context, self.context_from = context, name
  elseif self.context ~= context then
    self:refuse(("%s and %s belong to different contexts"):format(self.context_from, name),
      "make everything in one context; ctx:buffer(m:read()) copies memory over", "clw-invalid-context")
  end
end

---Admits memory of any element type.
---@param name string
---@param memory any
function Job:admit_items(name, memory)
  local class = private.class_of(memory)
  if class ~= "memory" then
    self:refuse(("%s is %s, not memory"):format(name, memory == nil and "nil" or "a " .. (class or type(memory))),
      'make device memory first, as in ctx:buffer("float", {1, 2, 3})')
  elseif memory.released then
    self:refuse(name .. " was released", "release memory and its context only after their last use", "clw-released")
  end
  local kind = memory.kind
  if kind == "buffer" or kind == "svm" then
    self:join_context(name, memory.context)
  elseif self.options.context then
    self.streams = true
  else
    local stream = self.can_stream and ", or stream it with the option {context = ctx}" or ""
    self:refuse(name .. " is a host array", "copy it to the device with ctx:buffer(array)" .. stream)
  end
end

---Admits memory of a scalar type, and returns that type.
---@param name string
---@param memory any
---@param as_bits? boolean The operation does no arithmetic on the elements.
---@return string
function Job:admit(name, memory, as_bits)
  self:admit_items(name, memory)
  local dtype = memory.dtype
  if not types.scalars[dtype] then
    local scalar = not memory.struct and private.dtype(dtype).scalar
    self:refuse(("%s holds %s, which is not a scalar type"):format(name, dtype),
      scalar and ("view its components with m:reinterpret(%q)"):format(scalar) or "write a kernel for it")
  end
  if dtype == "double" and not as_bits then self.double = name end
  return dtype
end

---The scalar type that an option names.
---@param name string
---@return string?
function Job:dtype_option(name)
  if self.options[name] == nil then return nil end
  local dtype = private.dtype(self.options[name])
  if dtype.scalar ~= dtype.name then
    self:refuse(("the option %s is %s, which is not a scalar type"):format(name, dtype.name), 'give one like "float"')
  end
  if dtype.name == "double" then self.double = "the option " .. name end
  return dtype.name
end

---@param name string
---@return boolean
function Job:flag(name)
  local value = self.options[name]
  if value ~= nil and type(value) ~= "boolean" then
    self:refuse(("the option %s is a %s"):format(name, type(value)), "give true or false")
  end
  return value or false
end

---The value of an option that must be one of `choices`, of which the first is the default.
---@param name string
---@param choices string[]
---@return string
function Job:choice(name, choices)
  local value = self.options[name]
  if value == nil then return choices[1] end
  for _, choice in ipairs(choices) do
    if value == choice then return value end
  end
  local nearest = type(value) == "string" and private.nearest(value, choices)
  self:refuse(("the option %s cannot be '%s'"):format(name, tostring(value)),
    (nearest and "did you mean '" .. nearest .. "'? " or "") .. "the choices are " .. table.concat(choices, ", "))
  return value
end

---@param name string
---@param memory clw.Memory
---@param shape integer[]
---@param whose string What has that shape.
function Job:require_shape(name, memory, shape, whose)
  local own = memory.shape
  local same = #own == #shape
  for dimension = 1, #own do same = same and own[dimension] == shape[dimension] end
  if not same then
    self:refuse(("%s has the shape %s, but %s has %s"):format(name, Job.show(own), whose, Job.show(shape)),
      "shapes are not broadcast; m:slice and m:reshape make views of another shape")
  end
end

---@param name string
---@param memory clw.Memory
function Job:require_writable(name, memory)
  if memory.readonly or memory.access == "r" then
    self:refuse(name .. " is read-only",
      'give writable memory: a file opened with "r+", a buffer without access = "r", or tile.inout in tile.each')
  end
end

---Refuses an output that shares memory with an input, unless `in_place` is allowed and they match element for element.
---@param name string
---@param out clw.Memory
---@param input_name string
---@param input clw.Memory
---@param in_place? boolean
function Job:require_apart(name, out, input_name, input, in_place)
  if not out:overlaps(input) then return end
  if in_place and out.size == input.size and out:slice(1, 1):overlaps(input:slice(1, 1)) then return end
  self:refuse(("%s %s %s"):format(name, in_place and "partly overlaps" or "overlaps", input_name),
    (in_place and "give exactly the same view, or " or "give ") .. "separate memory")
end

---Refuses an output whose type cannot hold values of `dtype`.
---@param out clw.Memory
---@param dtype string
function Job:require_holds(out, dtype)
  if types.promote(dtype, out.dtype, self.target.widest) ~= out.dtype then
    self:refuse(("out holds %s, which cannot hold every %s"):format(out.dtype, dtype),
      ("give an output of %s or a wider type, or convert the input with ops.map"):format(dtype))
  end
end

---Ends the admissions, and returns what the context can do.
---@return clw.internal.Target
function Job:start()
  if self.options.queue then self:join_context("the option queue", self.options.queue.context) end
  self.target = Target.of(self.context)
  if self.double and self.target.widest ~= "double" then
    self:refuse(("%s is double, which '%s' lacks"):format(self.double, self.context.device.name),
      'convert it on the host with clw.array("float", m)', "clw-unsupported")
  end
  return self.target
end

---The same job, for steps on parts that have reached the device.
---@return clw.internal.OpsJob
function Job:on_device() return setmetatable({ streams = false }, { __index = self }) end

---New device memory that holds anything.
---@param dtype clw.Dtype
---@param init integer|table
---@return clw.Memory
function Job:buffer(dtype, init)
  return self.context:buffer(dtype, init, { uninitialized = true, label = self.call })
end

---New memory for a result: on the host when streaming, since it may not fit the device.
---@param dtype clw.Dtype
---@param shape integer[]
---@return clw.Memory
function Job:result(dtype, shape)
  if self.streams then return clw.array(dtype, { shape = shape }, { uninitialized = true }) end
  return self:buffer(dtype, { shape = shape })
end

---The options of one of this job's commands.
---@param options? table Further ones.
---@return table
function Job:command(options)
  options = options or {}
  options.queue, options.wait = self.options.queue, self.options.wait
  return options
end

---@param kernel clw.Kernel
---@param groups integer
---@param group integer
---@param ... any
function Job:launch(kernel, groups, group, ...)
  private.bind_whole_buffers(kernel)
  kernel({ groups * group, group = group, queue = self.options.queue, wait = self.options.wait }, ...)
end

---The two arguments by which a kernel finds memory.
---@param memory clw.Memory
---@return clw.Memory memory
---@return integer offset
function Job.locate(memory) return memory, memory.offset end

---How many parts of `size` it takes to cover `count`.
---@param count integer
---@param size integer
---@return integer
function Job.cover(count, size) return (count + size - 1) // size end

return Job
