-- One live object of every class, and of every kind of memory, that the driver offers.
local clw = require "clw"

local SOURCE = "kernel void set(global int *out, int value) { *out = value; }"
local point = clw.struct("point", { { "x", "int" }, { "next", "point*" } })

--- Returns a list of `{name, make}`, where `make()` gives a new object in `ctx`.
return function(ctx)
  local device, program = ctx.device, ctx:program(SOURCE)
  local has_svm = (device.svm_capabilities or {}).coarse_grain_buffer
  local specimens = {}
  local function add(name, make) specimens[#specimens + 1] = { name = name, make = make } end

  add("platform", function() return device.platform end)
  add("device", function() return ctx.devices[1] end)
  add("context", function() return clw.context(device) end)
  add("queue", function() return ctx:queue() end)
  add("event", function() return ctx.default_queue:marker() end)
  add("user event", function() return ctx:user_event() end)
  add("array", function() return clw.array("int", 4) end)
  add("array of structs", function() return clw.array(point, 2) end)
  add("pinned array", function() return ctx:pinned("int2", 2) end)
  add("buffer", function() return ctx:buffer("int", { shape = { 2, 2 } }) end)
  add("view", function() return ctx:buffer("int", 8):slice(3, 6) end)
  add("map", function() return ctx:buffer("int", 4):map() end)
  add("svm", function() return ctx:svm("int", 4, { mode = "best", fallback = true }) end)
  add("struct", function() return clw.struct("other", { { "x", "int" } }) end)
  add("null", function() return clw.null end)
  add("program", function() return ctx:program(SOURCE) end)
  add("kernel", function() return program:kernel("set") end)
  add("local_mem", function() return clw.local_mem("int", 1) end)
  add("value", function() return clw.value("int", 1) end)
  if has_svm then add("pointer", function() return ctx:svm(point, 1):pointer(1) end) end
  if (device.partition_max_sub_devices or 0) > 1 then
    add("sub-device", function() return device:partition({ counts = { 1 } })[1] end)
  end
  if device.image_support then
    add("image", function() return ctx:image { format = "rgba", dtype = "unorm_int8", width = 2, height = 2 } end)
    add("sampler", function() return ctx:sampler {} end)
  end
  return specimens
end
