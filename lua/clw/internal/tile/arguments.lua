-- Sorts the arguments of a tiled run into streams, which are cut into tiles, and values, which reach every tile.
local clw = require "clw"
local checks = require "clw.internal.checks"
local Stream = require "clw.internal.tile.stream"
local streaming = require "clw.internal.array.streaming"

local refuse = checks.refuse

local arguments = {}

local DEVICE_OBJECTS = { memory = true, image = true, sampler = true, pipe = true, pointer = true }

---What a marker stands for. Those for tile.count and tile.offset have no array.
---@class clw.internal.MarkerMeaning
---@field role? string
---@field array? clw.Memory
---@field uninitialized? boolean

---@class clw.internal.Parameter
---@field name? string
---@field writes? boolean
---@field constant? boolean

---@type table<any, clw.internal.MarkerMeaning>
local meanings = setmetatable({}, { __mode = "k" })

local MARKER = {
  __metatable = "clw.tile",
  __tostring = function(marker)
    local meaning = meanings[marker]
    return "clw.tile." .. meaning.role .. (meaning.array and ("(%s)"):format(meaning.array) or "")
  end,
}

---A stream stands for its array. Passed whole, as a buffer is, it would give every tile its first rows.
---@param value any
---@param name string
---@return any
local function unstreamed(value, name)
  if checks.class_of(value) ~= "memory" or value.kind ~= "stream" then return value end
  checks.check_object(value, "memory", name)
  return streaming.array_of(value)
    or refuse(name .. " is the result of an operation on a stream, and has no array to cut",
      "pass s:copy() to cut it into tiles, or ctx:buffer(s) to give every tile all of it")
end

---@param role string
---@param array? clw.Memory
---@param uninitialized? boolean
---@return clw.tile.Marker
function arguments.marker(role, array, uninitialized)
  local marker = setmetatable({}, MARKER)
  meanings[marker] = { role = role, array = array, uninitialized = uninitialized }
  return marker
end

---@param role "input"|"output"|"inout"
---@param array any
---@param uninitialized? boolean
---@return clw.tile.Marker
function arguments.wrap(role, array, uninitialized)
  checks.check_object(array, "memory", "argument 1 of tile." .. role)
  array = unstreamed(array, "argument 1 of tile." .. role)
  if not checks.is_host_array(array) then
    refuse(("tile.%s takes a host array, not device memory (%s)"):format(role, array.kind),
      "pass a buffer bare: it reaches every tile whole")
  end
  return arguments.marker(role, array, uninitialized)
end

---What the kernels' signatures say of one parameter. All is nil without kernels, or past the last parameter.
---@param kernels clw.Kernel[]
---@param position integer
---@return clw.internal.Parameter
local function parameter_at(kernels, position)
  local parameter = {}
  for _, kernel in ipairs(kernels) do
    local declared = kernel.args[position]
    if declared then
      parameter.name = declared.name
      parameter.constant = parameter.constant or declared.address_space == "constant"
      parameter.writes = parameter.writes or not (declared.const or declared.address_space == "constant")
    end
  end
  return parameter
end

---@param meaning clw.internal.MarkerMeaning
---@param name string
---@param parameter clw.internal.Parameter
---@return clw.internal.Stream
local function new_stream(meaning, name, parameter)
  local array, role = assert(meaning.array), meaning.role or parameter.writes and "inout" or "read"
  checks.check_object(array, "memory", name)
  if #array.shape == 0 then
    refuse(name .. " has no dimensions, so it has no rows to cut", "pass its value, or ctx:buffer(array)")
  end
  if checks.type_facts(array.struct or array.dtype).has_pointers then
    refuse(("%s holds %s, which has pointers"):format(name, array.dtype), "store indices instead, or use ctx:svm")
  end
  local stream = Stream.new(array, name)
  stream.uploaded, stream.downloaded = role ~= "output", role == "output" or role == "inout"
  stream.writable = role ~= "read" and parameter.writes ~= false
  stream.zeroed = role == "output" and not meaning.uninitialized
  stream.constant = parameter.constant or false
  if stream.downloaded and parameter.writes == false then
    checks.raise {
      code = "clw-invalid-kernel-arg",
      message = ("%s is wrapped in tile.%s, but the kernel cannot write it"):format(name, role),
      hint = "pass the array bare, or take const off the parameter",
    }
  elseif stream.downloaded and array.readonly then
    checks.raise {
      code = parameter.writes and "clw-invalid-kernel-arg" or "clw-invalid-argument",
      message = name .. " is read-only, but results would be written to it",
      hint = 'open the file with the mode "r+"; for an input, declare the parameter const or wrap it in tile.input',
    }
  end
  return stream
end

---Adds a stream, unless results would go to the same memory twice. One array given for two written parameters is one
---buffer, as in a plain launch.
---@param streams clw.internal.Stream[]
---@param stream clw.internal.Stream
---@return integer index
local function add_stream(streams, stream)
  for index, other in ipairs(streams) do
    if stream.downloaded and other.downloaded and stream:overlaps(other) then
      if not stream:coincides(other) or stream.array.dtype ~= other.array.dtype then
        refuse(("%s and %s overlap, and both are written"):format(other.name, stream.name),
          "declare the one that is only read const, or wrap it in tile.input")
      end
      other.uploaded = other.uploaded or stream.uploaded
      other.zeroed = not other.uploaded and (other.zeroed or stream.zeroed)
      return index
    end
  end
  streams[#streams + 1] = stream
  return #streams
end

---@param value any
---@param name string
---@param devices integer
---@return any[]? objects One for each device, if `value` is a device's object or a list of them.
local function per_device(value, name, devices)
  local objects = type(value) == "table" and value or { value }
  local first = rawget(objects, 1)
  if not DEVICE_OBJECTS[checks.class_of(first)] or value == clw.null then return nil end
  if #objects ~= devices then
    refuse(("%s must be a list with one entry for each of the %d kernels"):format(name, devices),
      "make it once in each context, and list them in the order of the kernels")
  end
  return objects
end

---Where a tile finds one argument.
---@class clw.internal.ArgumentSource
---@field stream? integer An index into the streams.
---@field field? "count"|"offset" A field of the tile.
---@field objects? any[] One for each device.
---@field value? any

---@param values {n: integer, [integer]: any}
---@param kernels clw.Kernel[] Empty where there is no signature to go by.
---@param devices integer
---@return clw.internal.ArgumentSource[] sources
---@return clw.internal.Stream[] streams
---@return boolean accumulates Whether kernels can write memory that is not tiled.
function arguments.sort(values, kernels, devices)
  local sources, streams, accumulates = {}, {}, false
  for position = 1, values.n do
    local parameter = parameter_at(kernels, position)
    local name = ("argument %d"):format(position) .. (parameter.name and (" (%s)"):format(parameter.name) or "")
    local value = unstreamed(values[position], name)
    local meaning = meanings[value] or checks.is_host_array(value) and { array = value }
    if meaning and meaning.array then
      sources[position] = { stream = add_stream(streams, new_stream(meaning, name, parameter)) }
    elseif meaning then
      sources[position] = { field = meaning.role }
    else
      local objects = per_device(value, name, devices)
      sources[position] = { objects = objects, value = value }
      accumulates = accumulates or objects and parameter.writes or false
    end
  end
  return sources, streams, accumulates
end

return arguments
