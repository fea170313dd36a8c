-- The round trips that `clw doctor` runs. Each is a script in steps, so that a failing one can be cut short.
local round_trips = {}

---@class clw.internal.RoundTrip
---@field name string
---@field steps string[] Lua statements that follow the making of `ctx`.
---@field needs? string A capability of the device.

local TWICE = 'local twice = ctx:kernel "kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }"'

---@param mode string
---@return string[]
local function svm_steps(mode)
  return {
    ('local x = ctx:svm("int", {1, 2, 3}, {mode = "%s"})'):format(mode),
    'assert(x[3] == 3, "the host reads back a wrong value")',
    TWICE,
    "twice:launch(#x, x):wait()",
    'assert(x[3] == 6, "the host does not see what the kernel wrote")',
  }
end

---@type clw.internal.RoundTrip[]
round_trips.list = {
  { name = "context", steps = {} },
  {
    name = "buffer",
    steps = {
      'local x = ctx:buffer("int", {1, 2, 3})',
      'assert(x:read()[3] == 3, "the buffer reads back a wrong value")',
    },
  },
  {
    name = "kernel",
    needs = "compiler",
    steps = {
      TWICE,
      'local x = ctx:buffer("int", {1, 2, 3})',
      "twice:launch(#x, x):wait()",
      'assert(x:read()[3] == 6, "the kernel gave a wrong result")',
    },
  },
  {
    name = "image",
    needs = "images",
    steps = {
      'local image = ctx:image {format = "rgba", dtype = "float", width = 2, height = 2}',
      'image:write(clw.array("float", {bytes = string.pack("f", 0.5):rep(16)}):reinterpret("float4"))',
      'assert(image:read():tobytes() == string.pack("f", 0.5):rep(16), "the image reads back wrong pixels")',
      "local pick = ctx:kernel [[kernel void pick(read_only image2d_t image, global float *x) {\n"
      .. "  x[0] = read_imagef(image, (int2)(1, 1)).z; }]]",
      'local x = ctx:buffer("float", 1)',
      "pick:launch(1, image, x):wait()",
      'assert(x[1] == 0.5, "the kernel read a wrong pixel")',
    },
  },
  { name = "svm coarse", needs = "svm coarse", steps = svm_steps("coarse") },
  { name = "svm fine", needs = "svm fine", steps = svm_steps("fine") },
  { name = "svm atomics", needs = "svm atomics", steps = svm_steps("atomics") },
}

---@param trip clw.internal.RoundTrip
---@param device_number integer
---@param step_count integer
---@return string
local function script(trip, device_number, step_count)
  local lines = { 'local clw = require "clw"', ("local ctx <close> = clw.context(%d)"):format(device_number) }
  return table.concat(table.move(trip.steps, 1, step_count, 3, lines), "\n")
end

---@class clw.internal.RoundTripResult
---@field name string
---@field result "ok"|"skipped"|"failed"
---@field failure? string
---@field output? string
---@field script? string The shortest beginning of the trip that still fails.

---@param trip clw.internal.RoundTrip
---@param device_number integer
---@param run fun(source: string): clw.internal.ChildResult
---@return clw.internal.RoundTripResult
function round_trips.run(trip, device_number, run)
  local failing = #trip.steps
  local child = run(script(trip, device_number, failing))
  if not child.failure then
    return { name = trip.name, result = "ok" }
  end
  -- From the front, since a run that passes is quick and one that hangs is not.
  for step_count = 1, failing - 1 do
    local shorter = run(script(trip, device_number, step_count))
    if shorter.failure then
      failing, child = step_count, shorter
      break
    end
  end
  return { name = trip.name, result = "failed", failure = child.failure, output = child.output,
    script = script(trip, device_number, failing) }
end

return round_trips
