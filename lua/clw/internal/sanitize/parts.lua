-- A launch as plain values and runs of bytes, from which it can be made again elsewhere.
local private = require("clw.core").private

local parts = {}

---@class clw.internal.LaunchArgument
---@field kind "value"|"local"|"memory"|"image"|"sampler"|"pipe"|"null"
---@field name? string
---@field given any What the script passed.
---@field writes boolean Whether the kernel may.
---@field element_size integer
---@field bytes? string Of a value.
---@field size integer In bytes, of local memory, an image, or the memory that the kernel may use.
---@field block integer The same for all views of one allocation.
---@field first integer Where in the block that memory starts.
---@field start integer Where in the block the argument points.
---@field svm? boolean
---@field layout? table Of an image.
---@field memory? integer Its place in the launch's memories.
---@field offset integer Where it points in that memory.

---@class clw.internal.LaunchMemory
---@field size integer
---@field first integer
---@field layout? table
---@field arguments clw.internal.LaunchArgument[] Those that lead to it.
---@field pixels? string

---@class clw.internal.LaunchParts
---@field kernel clw.Kernel
---@field items integer[]
---@field group integer[]
---@field offset integer[]
---@field arguments clw.internal.LaunchArgument[]
---@field follows_pointers boolean
---@field sources? clw.internal.Part[] Unless the program came from a binary, from SPIR-V or from C.
---@field link_options? string

---Raises what the launch itself would. It reads no memory yet.
---@param kernel clw.Kernel
---@param ... any The range and the arguments.
---@return clw.internal.LaunchParts
function parts.of(kernel, ...)
  local launch = private.launch_parts(kernel, ...)
  local data = private.program_data(kernel.program)
  launch.kernel, launch.link_options = kernel, data.link_flags
  launch.sources = data.parts and data.parts[1] and data.parts
  for _, part in ipairs(data.parts or {}) do
    launch.sources = part.text and launch.sources
  end
  return launch
end

---@param sizes integer[]
---@return integer
function parts.product(sizes) return sizes[1] * (sizes[2] or 1) * (sizes[3] or 1) end

---Lists the memories that the launch needs, and points its arguments at them. Equal views share one.
---@param launch clw.internal.LaunchParts
---@param join boolean Whether views that overlap share one too.
---@return clw.internal.LaunchMemory[]
---@return boolean parted Whether views that overlap are in different memories, and the kernel may write one of them.
function parts.memories(launch, join)
  local users = {}
  for position, argument in ipairs(launch.arguments) do
    argument.name = argument.name or ("argument" .. position)
    users[#users + 1] = argument.block and { argument = argument, position = position } or nil
  end
  table.sort(users, function(a, b)
    local x, y = a.argument, b.argument
    if x.block ~= y.block then return x.block < y.block end
    if x.first ~= y.first then return x.first < y.first end
    if x.size ~= y.size then return x.size < y.size end
    return a.position < b.position
  end)
  local memories, parted = {}, false
  for _, user in ipairs(users) do
    local argument, last = user.argument, memories[#memories]
    local overlaps = last and last.arguments[1].block == argument.block and argument.first < last.first + last.size
    if not overlaps or not join and (argument.first ~= last.first or argument.size ~= last.size) then
      parted = parted or overlaps and (argument.writes or last.arguments[1].writes) or false
      last = { first = argument.first, size = 0, layout = argument.layout, arguments = {} }
      memories[#memories + 1] = last
    end
    last.size = math.max(last.size, argument.first + argument.size - last.first)
    last.arguments[#last.arguments + 1] = argument
    argument.memory, argument.offset = #memories, argument.start - last.first
  end
  return memories, parted
end

---Call `private.await_arguments` first.
---@param memory clw.internal.LaunchMemory
---@param offset integer
---@param size integer
---@return string
function parts.bytes(memory, offset, size)
  local given = memory.arguments[1].given
  if not memory.layout then return private.argument_bytes(given, memory.first + offset, size) end
  if not memory.pixels then
    local pixels <close> = given:read()
    memory.pixels = private.argument_bytes(pixels, 0, memory.arguments[1].size)
  end
  return memory.pixels:sub(offset + 1, offset + size)
end

return parts
