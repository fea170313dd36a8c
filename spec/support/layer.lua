-- Controls the ICD layer in spec/layer/. A spec calls `layer.run`; all the rest is for the script that it runs.
local native = require "spec.layer"

local layer = {}

layer.path = assert(package.searchpath("spec.layer", package.cpath))

-- In the spec ---------------------------------------------------------------------------------------------------------

--- Runs Lua source in a new interpreter behind the layer, with `layer`, `clw` and luassert's `assert` defined. Fails
--- unless the script succeeds, breaks none of the layer's rules, and has released every OpenCL object when it ends.
--- Takes the options of `h.run_lua`, `status` for another exit status, and `leaks = true` to allow unreleased objects.
function layer.run(source, options)
  local h = require "spec.support.helper"
  options = options or {}
  local env = { OPENCL_LAYERS = layer.path, CLW_LAYER_LOG = false }
  for name, value in pairs(options.env or {}) do env[name] = value end
  -- One line, so that errors give the script's own line numbers.
  local prelude = ('local layer = require("spec.support.layer").attach(%s); '):format(options.leaks)
    .. 'local clw, assert = require "clw", require "luassert"; '
  local result = h.run_lua(prelude .. source, setmetatable({ env = env }, { __index = options }))
  h.exits(result, options.status)
  if result.stderr:find("layer violation", 1, true) then error(result.stderr, 2) end
  return result
end

-- The loader ignores a layer that it cannot use, and a spec would then pass without having tested anything.
function layer.attach(allow_leaks)
  assert(native.load_drivers(), "the ICD loader ignored OPENCL_LAYERS: it must be ocl-icd 2.3 or later")
  if not allow_leaks then native.report_leaks_at_exit() end
  return layer
end

-- Failures ------------------------------------------------------------------------------------------------------------

local OUT_OF_RESOURCES, INVALID_VALUE = -5, -30

local function add_fault(fault, in_event)
  local times = fault.times == math.huge and math.maxinteger or fault.times or 1
  local context = fault.context and fault.context.handle
  native.add_fault(fault.call, context, in_event, fault.status or OUT_OF_RESOURCES, fault.nth or 1, times)
end

--- Makes calls return `status` (default -5) without reaching the driver: `times` of them (default 1, or math.huge),
--- starting with the `nth` from now (default 1). `call`, a function's name, and `context` narrow which calls count.
function layer.fail(fault) add_fault(fault, false) end

--- The same for commands that are accepted, do none of their work, and then report `status` through their events.
function layer.fail_event(fault) add_fault(fault, true) end

--- Removes all faults. Returns how many failures they caused, and the name of the first call that failed.
layer.heal = native.heal

--- Makes the device refuse, with -4, allocations that would take it past this many bytes. Nil lifts the limit.
layer.set_capacity = native.set_capacity

-- Counts --------------------------------------------------------------------------------------------------------------

local function pick(counts, name)
  if name then return counts[name] or error("the layer does not count " .. name, 3) end
  for key, count in pairs(counts) do
    if count == 0 then counts[key] = nil end
  end
  return counts
end

--- How often a function was called since `reset_calls`. Without a name, a table of the counts that are not zero.
function layer.calls(name) return pick(native.calls(), name) end

layer.reset_calls = native.reset_calls

--- How many objects of a kind are held: "device" (sub-devices), "context", "queue", "memory", "svm", "sampler",
--- "program", "kernel" or "event". Without a kind, a table of the counts that are not zero.
function layer.live(kind) return pick(native.live(), kind) end

--- The bytes in live buffers, pipes and SVM, without pinned and shared host memory.
layer.bytes = native.bytes

--- How many user events were released without having been set.
layer.unset_user_events = native.unset_user_events

-- Posing as another device --------------------------------------------------------------------------------------------

local BOOL, UINT, ULONG, SIZE, STRING = "I4", "I4", "I8", "T", "z"

local QUERIES = {
  platform_version = { 0x0901, STRING },
  type = { 0x1000, ULONG },
  max_compute_units = { 0x1002, UINT },
  max_work_group_size = { 0x1004, SIZE },
  max_mem_alloc_size = { 0x1010, ULONG },
  image2d_max_width = { 0x1011, SIZE },
  image2d_max_height = { 0x1012, SIZE },
  image_support = { 0x1016, BOOL },
  mem_base_addr_align = { 0x1019, UINT },
  global_mem_size = { 0x101F, ULONG },
  local_mem_size = { 0x1023, ULONG },
  name = { 0x102B, STRING },
  vendor = { 0x102C, STRING },
  version = { 0x102F, STRING },
  extensions = { 0x1030, STRING },
  double_fp_config = { 0x1032, ULONG },
  host_unified_memory = { 0x1035, BOOL },
  opencl_c_version = { 0x103D, STRING },
  svm_capabilities = { 0x1053, ULONG },
  max_pipe_args = { 0x1055, UINT },
  pipe_max_active_reservations = { 0x1056, UINT },
  pipe_max_packet_size = { 0x1057, UINT },
  max_num_sub_groups = { 0x105C, UINT },
  pipe_support = { 0x1071, BOOL },
  kernel_work_group_size = { 0x11B0, SIZE },
  kernel_max_num_sub_groups = { 0x11B9, SIZE },
}

--- Replaces the driver's answers, by field name: `layer.answer { host_unified_memory = false }`. For other queries give
--- the number and the raw bytes, or false to make the query unknown. Do it before clw first asks.
function layer.answer(answers)
  for key, value in pairs(answers) do
    if math.type(key) then
      native.override(key, value or nil)
    else
      local query = QUERIES[key] or error("the layer has no query named " .. key, 2)
      native.override(query[1], string.pack(query[2], value == true and 1 or value or 0))
    end
  end
end

--- Makes each of these calls a violation.
function layer.forbid(...)
  for _, call in ipairs { ... } do native.forbid(call) end
end

local DEVICE_TYPE_GPU, SVM_COARSE_GRAIN = 4, 1
local FIRST_QUERY_AFTER_1_2, LAST_DEVICE_QUERY = 0x104A, 0x1072

local poses = {}

function poses.discrete() layer.answer { type = DEVICE_TYPE_GPU, host_unified_memory = false } end

function poses.coarse_svm() layer.answer { svm_capabilities = SVM_COARSE_GRAIN } end

function poses.no_svm()
  layer.answer { svm_capabilities = 0 }
  layer.forbid("clSVMAlloc", "clSetKernelArgSVMPointer", "clSetKernelExecInfo")
end

function poses.no_images()
  layer.answer { image_support = false }
  layer.forbid("clCreateImage", "clCreateSampler", "clCreateSamplerWithProperties")
end

function poses.no_rectangles()
  for _, verb in ipairs { "Read", "Write", "Copy" } do
    native.refuse("clEnqueue" .. verb .. "BufferRect", INVALID_VALUE)
  end
end

function poses.pipes()
  native.emulate_pipes()
  layer.answer { pipe_support = true, max_pipe_args = 16, pipe_max_active_reservations = 1 }
  layer.answer { pipe_max_packet_size = 1024 }
end

function poses.sub_groups() layer.answer { max_num_sub_groups = 8, kernel_max_num_sub_groups = 4 } end

function poses.opencl_1_2()
  poses.no_svm()
  for query = FIRST_QUERY_AFTER_1_2, LAST_DEVICE_QUERY do native.override(query, nil) end
  layer.answer { version = "OpenCL 1.2 ", platform_version = "OpenCL 1.2 ", opencl_c_version = "OpenCL C 1.2 " }
  layer.forbid("clCreateCommandQueueWithProperties", "clCreateSamplerWithProperties", "clCreateProgramWithIL")
  layer.forbid("clCreatePipe", "clGetPipeInfo", "clGetKernelSubGroupInfo")
end

--- Makes the device pose as "discrete" (a GPU with memory of its own), "coarse_svm", "no_svm", "no_images", "pipes"
--- (see spec/layer/pipes.c), "sub_groups" (their queries only), "no_rectangles" (it refuses to copy them) or
--- "opencl_1_2", or as several at once. Calls that such a device lacks become violations.
function layer.pose(...)
  for _, name in ipairs { ... } do
    assert(poses[name], "the layer has no pose named " .. name)()
  end
end

return layer
