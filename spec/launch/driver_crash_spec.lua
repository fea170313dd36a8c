-- Launches and copies that crash or silently mislead a driver when they reach it.
local clw = require "clw"
local checks = require "spec.support.checks"
local isolated = require "spec.support.isolated"

local raises = checks.raises
local case = isolated.suite("the driver never sees")

case("a range whose items cannot be counted", function(ctx)
  local nothing = ctx:kernel "kernel void nothing(void) {}"
  for _, range in ipairs {
    { 1 << 22, 1 << 22, 1 << 22, group = { 1, 1, 1 } }, { 1 << 32, 1 << 32 }, { 1 << 62, 4 },
    { math.maxinteger, group = 2, round_up = true }, { 2, offset = { math.maxinteger } },
  } do
    raises("clw-invalid-argument", nothing, range)
  end
end)

case("2^32 groups, where it counts them in 32 bits", function(ctx)
  isolated.needs(ctx.device.type == "cpu", "a CPU device")
  local nothing = ctx:kernel "kernel void nothing(void) {}"
  for _, range in ipairs { { 1 << 32, group = 1 }, { 1 << 16, 1 << 16, group = { 1, 1 } }, math.maxinteger } do
    checks.contains(raises("clw-gpu-limit-exceeded", nothing, range).hint, "groups")
  end
end)

case("a default group that overflows a thread's stack with private memory", function(ctx)
  local hungry = ctx:kernel [[
    kernel void hungry(global int *out) {
      int scratch[1024];
      size_t i = get_global_id(0);
      scratch[out[i] & 1023] = 1;
      barrier(CLK_GLOBAL_MEM_FENCE);
      out[i] = scratch[out[i] & 1023];
    }]]
  local out = ctx:buffer("int", 8192)
  hungry(#out, out)
  assert.same(checks.list(#out, 1), out:totable())
end)

case("a struct by value that is larger than a thread's stack", function(ctx)
  isolated.needs(checks.driver() == "pocl", "a compiler that accepts such a parameter")
  local huge = clw.struct("huge", { { "values", "float", 1 << 22 } })
  local pick = ctx:kernel("kernel void pick(huge all, global float *out) { *out = all.values[(int)*out]; }",
    { types = { huge } })
  local err = raises("clw-gpu-limit-exceeded", function() pick:launch(1, {}, ctx:buffer("float", 1)):wait() end)
  assert.same({ "max_parameter_size", ctx.device.max_parameter_size }, { err.limit, err.available })
end)

case("twice the local memory that it has, or none", function(ctx)
  local touch = ctx:kernel "kernel void touch(local int *scratch, int last) { scratch[last] = 1; }"
  local count = ctx.device.local_mem_size // 2
  raises("clw-gpu-limit-exceeded", touch, 1, clw.local_mem("int", count), count - 1)
  raises("clw-invalid-buffer-size", clw.local_mem, "int", 0)
end)

case("a number for a pointer, a buffer for an image, or an image for a buffer", function(ctx, k)
  raises("clw-invalid-kernel-arg", k.add, 1, 0x1000, 1, 1)
  isolated.needs(ctx.device.image_support, "images")
  local sample = ctx:kernel [[
    kernel void sample(read_only image2d_t image, sampler_t sampler, global float4 *out) {
      *out = read_imagef(image, sampler, (int2)(0, 0));
    }]]
  local image, sampler = ctx:image { format = "rgba", dtype = "unorm_int8", width = 2, height = 2 }, ctx:sampler {}
  local out = ctx:buffer("float4", 1)
  for _, bad in ipairs { out, 1, clw.null, sampler, clw.value("ulong", 1) } do
    raises("clw-invalid-kernel-arg", sample, 1, bad, sampler, out)
  end
  for _, bad in ipairs { out, 1, clw.null, image } do raises("clw-invalid-kernel-arg", sample, 1, image, bad, out) end
  raises("clw-invalid-kernel-arg", sample, 1, image, sampler, image)
end)

case("shared host memory that is misaligned for wide vectors", function(ctx)
  local array = clw.array("uchar", 80 + 256):slice(81):reinterpret("float")
  raises("clw-misaligned", ctx.buffer, ctx, array, { host = "use" })
end)

case("a kernel's write to a read-only map or file", function(ctx, k)
  local path = os.tmpname()
  local _cleanup <close> = setmetatable({}, { __close = function() os.remove(path) end })
  assert(assert(io.open(path, "wb")):write(("\1\0\0\0"):rep(1024))):close()
  local file <close> = clw.open(path, "r", { dtype = "int" })
  local buffer, out = ctx:buffer(file, { host = "use" }), ctx:buffer("int", 1024)
  raises("clw-invalid-kernel-arg", k.add, 1, buffer, 1, 1)
  for _, write in ipairs {
    function() buffer:fill(0) end,
    function() buffer[1] = 0 end,
    function() buffer:write(out) end,
    function() buffer:map()[1] = 0 end,
    function() out:read_async(file) end,
    function() ctx:buffer(file, { host = "use", access = "rw" }):fill(0) end,
  } do
    raises("clw-invalid-argument", write)
  end
  k.copy(1, buffer, out, 1024, 0)
  assert.equal(1, out[1024])
end)

case("a wait on an event that has already failed, or its dependants released early", function(ctx, k)
  local buffer = ctx:buffer("int", 1)
  for _, fails_first in ipairs { true, false } do
    local gate = ctx:user_event()
    if fails_first then gate:fail() end
    for _ = 1, 20 do clw.try(k.add, { 1, wait = { gate } }, buffer, 1, 1) end
    if not fails_first then gate:fail() end
    gate:release()
    checks.collect()
    clw.try(ctx.finish, ctx, 30)
    assert.equal(0, buffer[1])
  end
end)

case("a fill of SVM past its end, or with a pattern that it is not aligned for", function(ctx)
  local triples = ctx:svm(clw.struct("triple", { { "bytes", "uchar", 3 } }), 5, { fallback = true })
  triples:slice(2):fill { bytes = { 1, 2, 3 } }
  assert.equal("\0\0\0" .. ("\1\2\3"):rep(4), triples:tobytes())
  local quads = clw.struct("quads", { { "bytes", "uchar", 4 } })
  for _, bytes in ipairs { ctx:svm("uchar", 10, { fallback = true }), ctx:buffer("uchar", 10) } do
    local odd, err = clw.try(bytes.reinterpret, bytes:slice(2, 9), quads)
    if odd then odd:fill { bytes = { 1, 2, 3, 4 } } end
    assert.is_true(odd and bytes:tobytes() == "\0\1\2\3\4\1\2\3\4\0" or err:is("clw-misaligned"))
  end
end)

case("a second process of its own, when the script runs a command", function(ctx, k)
  local buffer = ctx:buffer("int", 1)
  k.fill(1, buffer, 1, 2, k.slow)
  assert(os.execute("true"))
  assert(io.popen("true")):close()
  assert.equal(2, buffer[1])
end)

case("overlapping sub-buffers released oldest first", function(ctx, k)
  local step, views = ctx.device.mem_base_addr_align // 32, 600
  local data = ctx:buffer("int", (views + 3) * step)
  for i = 1, views do k.add(1, data:slice(i * step + 1, (i + 3) * step - i % 2), 2 * step, 1) end
  assert.same({ 0, 1, 2, 1, 0 }, {
    data[step], data[step + 1], data[views * step], data[(views + 2) * step], data[(views + 2) * step + 1],
  })
  data:release()
  ctx:trim()
end)
