-- kernel:capture: one launch as a C program, with its sources and data beside it.
local checks = require "clw.internal.checks"
local parts = require "clw.internal.sanitize.parts"
local private = require("clw.core").private
local settings = require "clw.internal.program.settings"
local template = require "clw.internal.sanitize.capture_template"

local PIECE_SIZE = 16 << 20
local PLURALS = { image = "images", sampler = "samplers", pipe = "pipes" }

---@param bytes string
---@return string
local function c_string(bytes)
  return '"' .. bytes:gsub('[^%w _=.,/()+-]', function(byte) return ("\\%03o"):format(byte:byte()) end) .. '"'
end

---@param launch clw.internal.LaunchParts
local function check_capturable(launch)
  local function refuse(why, hint)
    checks.refuse(("cannot capture kernel '%s': %s"):format(launch.kernel.name, why), hint, "clw-unsupported")
  end
  if not launch.sources then refuse("its program has no OpenCL C source", "build it from source") end
  for _, part in ipairs(launch.sources) do
    if part.reads_files then
      refuse("the compiler reads one of its headers by itself", "name each header in a plain #include")
    end
  end
  for position, argument in ipairs(launch.arguments) do
    local kind = PLURALS[argument.kind] or argument.svm and "SVM"
    if kind then
      refuse(("a capture cannot hold %s, as argument %d needs"):format(kind, position),
        "pass only buffers, values and local memory")
    end
  end
  if launch.follows_pointers then refuse("its arguments hold stored pointers", "pass indices in their place") end
  if parts.product(launch.items) == 0 then refuse("its range is empty", "give a range of at least one item") end
end

---@param path string
---@param reason? string
local function check_written(path, reason)
  if not reason then return end
  private.raise { code = "clw-io", path = path, hint = "give a folder that can be written, in one that exists",
    message = ("cannot write '%s': %s"):format(path, reason:sub(1, #path) == path and reason:sub(#path + 3) or reason) }
end

---@param path string
---@param size integer
---@param bytes fun(offset: integer, size: integer): string
local function write_file(path, size, bytes)
  local file <close>, reason = io.open(path, "wb")
  check_written(path, reason)
  ---@cast file -nil
  for offset = 0, size - 1, PIECE_SIZE do
    check_written(path, (select(2, file:write(bytes(offset, math.min(PIECE_SIZE, size - offset))))))
  end
  check_written(path, (select(2, file:flush())))
end

---@param path string
---@param contents string
local function write_text(path, contents)
  write_file(path, #contents, function(offset, size) return contents:sub(offset + 1, offset + size) end)
end

---@param argument clw.internal.LaunchArgument
---@return string
local function argument_call(argument)
  if argument.kind == "value" then return ("set_bytes(%d, %s)"):format(#argument.bytes, c_string(argument.bytes)) end
  if argument.kind == "local" then return ("set_bytes(%d, NULL)"):format(argument.size) end
  if argument.kind == "null" then return "set_buffer(NULL)" end
  local buffer = ("buffers[%d]"):format(argument.memory - 1)
  if argument.offset == 0 then return ("set_buffer(%s)"):format(buffer) end
  return ("set_buffer(part_of(%s, %d, %d))"):format(buffer, argument.offset, argument.size)
end

---@param kernel clw.Kernel
---@param folder string
---@param ... any The range and the arguments.
return function(kernel, folder, ...)
  private.check(kernel, "kernel", "the kernel")
  checks.argument(settings.TEXT, folder, "the folder", "kernel:capture")
  local launch = parts.of(kernel, ...)
  check_capturable(launch)
  if not private.await_arguments(kernel, ...) then
    checks.refuse(("cannot capture kernel '%s': it waits for a user event"):format(kernel.name),
      "complete the event first", "clw-unsupported")
  end
  check_written(folder, private.make_folder(folder))

  local sources, loads, arguments, saves = {}, {}, {}, {}
  for number, part in ipairs(launch.sources) do
    local name = #launch.sources == 1 and "kernel.cl" or ("kernel%d.cl"):format(number)
    write_text(folder .. "/" .. name, part.text)
    sources[number] = ("{%s, %s}"):format(c_string(name), c_string(part.options))
  end
  local memories = parts.memories(launch, true)
  for number, memory in ipairs(memories) do
    local name, writes = memory.arguments[1].name, false
    write_file(("%s/%s.in"):format(folder, name), memory.size, function(...) return parts.bytes(memory, ...) end)
    loads[number] = ("  buffers[%d] = load(%s, %d);\n"):format(number - 1, c_string(name .. ".in"), memory.size)
    for _, argument in ipairs(memory.arguments) do
      writes = writes or argument.writes
    end
    saves[#saves + 1] = writes and ("  save(buffers[%d], %s, %d);\n"):format(number - 1, c_string(name .. ".out"),
      memory.size) or nil
  end
  for position, argument in ipairs(launch.arguments) do
    arguments[position] = ("  %s; /* %s */\n"):format(argument_call(argument), argument.name)
  end
  local device = kernel.context.device
  write_text(folder .. "/launch.c", (template:gsub("%$([%u_]+)", {
    KERNEL = c_string(kernel.name), DEVICE = c_string(device.name), DRIVER = c_string(device.driver_version),
    SOURCES = table.concat(sources, ", "),
    LINK_OPTIONS = launch.link_options and c_string(launch.link_options) or "NULL",
    RANK = #launch.items, ITEMS = table.concat(launch.items, ", "), GROUP = table.concat(launch.group, ", "),
    OFFSET = table.concat(launch.offset, ", "), BUFFER_COUNT = math.max(#memories, 1), LOADS = table.concat(loads),
    ARGUMENTS = table.concat(arguments), SAVES = table.concat(saves),
  })))
end
