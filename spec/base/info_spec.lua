local clw = require "clw"
local h = require "spec.support.helper"
local headers = require "spec.support.headers"
local kernels = require "spec.support.kernels"
local private = require("clw.core").private

local function field_name(constant, prefix)
  return (constant.name:gsub("^CL_" .. prefix .. "_", ""):gsub("^CL_", ""):lower())
end

-- Asks the driver with a plain C program, and returns the raw bytes of each answer by query name.
local function ask_driver(device_index, queries)
  local folder = h.temp_dir()
  h.write_file(folder .. "/ask.c", [[
    #define CL_TARGET_OPENCL_VERSION 300
    #include <CL/cl.h>
    #include <stdio.h>
    #include <stdlib.h>
    int main(int argc, char **argv) {
      static unsigned char answer[1 << 16];
      cl_platform_id platforms[16];
      cl_device_id devices[256];
      cl_uint platform_count = 0, device_count = 0;
      clGetPlatformIDs(16, platforms, &platform_count);
      for (cl_uint p = 0, found; p < platform_count; p++)
        if (!clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 16, devices + device_count, &found))
          device_count += found;
      for (int i = 2; i < argc; i++) {
        size_t size = 0;
        if (clGetDeviceInfo(devices[atoi(argv[1]) - 1], atoi(argv[i]), sizeof answer, answer, &size)) continue;
        printf("%s=", argv[i]);
        for (size_t b = 0; b < size; b++) printf("%02x", answer[b]);
        puts("");
      }
    }
  ]])
  local compile = "${CC:-cc} $CPPFLAGS ask.c -o ask $LDFLAGS ${OPENCL_LIBS:--lOpenCL}"
  h.exits(h.run(compile, { cwd = folder, env = { LD_PRELOAD = false } }))
  local command = { folder .. "/ask", device_index }
  for _, query in ipairs(queries) do command[#command + 1] = query.value end
  local answers = {}
  for number, hex in h.exits(h.run(command)).stdout:gmatch("(%d+)=(%x*)") do
    answers[tonumber(number)] = hex:gsub("..", function(byte) return string.char(tonumber(byte, 16)) end)
  end
  return answers
end

local function integer(bytes) return (string.unpack("I" .. #bytes, bytes)) end

local function true_keys(set)
  local keys = {}
  for key, present in pairs(set) do
    if present then keys[#keys + 1] = key end
  end
  table.sort(keys)
  return keys
end

describe("info fields", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  for _, group in ipairs {
    { "platform", "cl_platform_info", "PLATFORM" },
    { "device", "cl_device_info", "DEVICE" },
    { "context", "cl_context_info", "CONTEXT" },
    { "queue", "cl_command_queue_info", "QUEUE" },
    { "memory", "cl_mem_info", "MEM" },
    { "event", "cl_event_info", "EVENT" },
    { "program", "cl_program_info", "PROGRAM" },
    { "kernel", "cl_kernel_info", "KERNEL" },
    { "kernel", "cl_kernel_work_group_info", "KERNEL" },
  } do
    local class, heading, prefix = table.unpack(group)

    it("cover " .. heading .. " of the headers", function()
      local buffer = ctx:buffer("int", 4)
      local add = (class == "kernel" or class == "program") and kernels.of(ctx).add
      local object = ({
        platform = ctx.device.platform, device = ctx.device, context = ctx, queue = ctx.default_queue, memory = buffer,
        event = buffer:write_async(clw.array("int", 4)):wait(), kernel = add, program = add and add.program,
      })[class]
      local constants, missing, info = headers.constants(heading), {}, object:info()
      assert.is_true(#constants >= 4)
      for _, constant in ipairs(constants) do
        local name = field_name(constant, prefix)
        local ok, value = pcall(function() return object[name] end)
        local in_info = type(value) == type(info[name]) or name == "binaries" -- they would make info compile
        if not (ok and in_info) then missing[#missing + 1] = name end
      end
      assert.same({}, missing)
    end)
  end

  it("hold what the driver tells a C program", function()
    local device, queries = clw.device(1), headers.constants("cl_device_info")
    local answers, compared = ask_driver(1, queries), 0
    -- These follow the load of the machine, or the process that asks.
    local varying = { max_clock_frequency = true, reference_count = true, global_mem_size = true }
    for _, query in ipairs(queries) do
      local name = field_name(query, "DEVICE")
      local value, bytes = device[name], answers[query.value]
      if bytes == nil then
        assert.is_nil(value, name)
      elseif type(value) == "number" and not varying[name] then
        assert.equal(integer(bytes), value, name)
        assert.equal("integer", math.type(value), name)
        compared = compared + 1
      elseif type(value) == "boolean" then
        assert.equal(integer(bytes) ~= 0, value, name)
      elseif name == "max_work_item_sizes" then
        assert.same({ string.unpack("TTT", bytes) }, { value[1], value[2], value[3], #bytes + 1 })
      elseif name == "extensions" then
        local listed = {}
        for extension in bytes:gmatch("[%w_]+") do listed[extension] = true end
        assert.same(true_keys(listed), true_keys(value))
      elseif name:find("version$") and type(value) == "string" and #bytes > 4 or name == "name" or name == "vendor" then
        assert.equal(bytes:match("^%s*(.-)%s*\0"), value:match("^%s*(.-)%s*$"), name)
      elseif name:find("_fp_config$") or name == "svm_capabilities" then
        local svm, expected = name == "svm_capabilities", {}
        for _, bit in ipairs(headers.constants(svm and "cl_device_svm_capabilities" or "cl_device_fp_config")) do
          expected[field_name(bit, svm and "DEVICE_SVM" or "FP")] = integer(bytes) & bit.value ~= 0
        end
        assert.same(true_keys(expected), true_keys(value), name)
      elseif name ~= "parent_device" then
        assert.is_not_nil(value, name)
      end
    end
    assert.is_true(compared > 40)
  end)

  it("give enums as strings and bit fields as sets", function()
    local device = clw.device()
    assert.is_true(({ cpu = true, gpu = true, accelerator = true, custom = true })[device.type])
    assert.is_true(device.local_mem_type == "local" or device.local_mem_type == "global")
    assert.is_string(device.global_mem_cache_type)
    assert.is_true(device.single_fp_config.inf_nan)
    assert.is_true(device.queue_properties.profiling_enable)
    assert.is_falsy(device.extensions.cl_no_such_extension)
  end)

  it("are nil where the driver is too old for them #layer", function()
    require("spec.support.layer").run [[
      layer.pose("opencl_1_2")
      assert.is_nil(clw.device().svm_capabilities)
      assert.is_nil(clw.device():info().numeric_version)
    ]]
  end)

  it("cannot be changed through the tables that they return", function()
    local device = clw.device()
    local first = device.max_work_item_sizes[1]
    pcall(function() device.max_work_item_sizes[1] = 1 end)
    assert.equal(first, device.max_work_item_sizes[1])
    h.raises("clw-invalid-argument", function() device.name = "other" end)
  end)

  it("name the nearest one when misspelt", function()
    for object, names in pairs {
      [ctx.device] = { "max_mem_aloc_size", "max_mem_alloc_size" },
      [ctx] = { "bufer", "buffer" },
      [ctx.default_queue] = { "finsh", "finish" },
      [ctx:buffer("int", 1)] = { "totabel", "totable" },
    } do
      local err = h.raises("clw-invalid-argument", function() return object[names[1]] end)
      h.contains(err.message, names[1])
      h.contains(err.hint, names[2])
    end
  end)

  it("are all listed by their class", function()
    local listed = {}
    for _, name in ipairs(private.classes.device.queries) do listed[name] = true end
    for _, name in ipairs(private.classes.device.fields) do listed[name] = true end
    for name in pairs(clw.device():info()) do assert.is_true(listed[name], name) end
  end)
end)
