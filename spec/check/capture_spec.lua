local clw = require "clw"
local h = require "spec.support.helper"

describe("kernel:capture", function()
  local ctx, kernel
  setup(function()
    ctx = h.shared_context()
    local step = clw.struct("captured_step", { { "scale", "int" }, { "shift", "short" } })
    kernel = ctx:kernel([[
      kernel void mix_up(global const int *in, global const int *later, global int *out, local int *t,
                         captured_step by, global int *none) {
        size_t i = get_global_id(0) - get_global_offset(0), l = get_local_id(0);
        t[l] = in[i] * by.scale + later[i] + by.shift + EXTRA + get_global_id(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        out[i] += t[7 - l] + !none;
      }]], { types = { step }, defines = { EXTRA = 1000 } })
  end)

  local function arguments(numbers, out)
    return { 32, group = 8, offset = 5 }, numbers, numbers:slice(1025, 1056), out, clw.local_mem("int", 8),
      { scale = 63, shift = -3 }, clw.null
  end

  it("writes a C program that repeats the launch, and launches nothing #install", function()
    local numbers, out = ctx:buffer("int", h.sequence(2048)), ctx:buffer("int", 32):fill(9)
    local folder = h.temp_dir() .. "/a report"
    kernel:capture(folder, arguments(numbers, out))
    assert.equal(9, out[1])
    h.exits(h.run("cc -Wall -Wextra -Werror launch.c -o launch -lOpenCL && ./launch", { cwd = folder }))
    local expected = h.list(32, function(position)
      local i = (position - 1) ~ 7
      return 9 + (i + 1) * 63 + (i + 1025) - 3 + 1000 + i + 5 + 1
    end)
    assert.equal(string.pack(("i4"):rep(32), table.unpack(expected)), h.read_file(folder .. "/out.out"))
    h.write_file(folder .. "/out.in", "short")
    h.contains(h.exits(h.run("./launch", { cwd = folder }), 1).stderr, "out.in")
  end)

  it("refuses what it cannot hold or write, and what the launch would", function()
    local folder, numbers, out = h.temp_dir(), ctx:buffer("int", 2048), ctx:buffer("int", 32)
    h.raises("clw-invalid-argument", kernel.capture, kernel, arguments(numbers, out))
    h.raises("clw-invalid-kernel-arg", kernel.capture, kernel, folder, 32)
    h.raises("clw-io", kernel.capture, kernel, folder .. "/no/such", arguments(numbers, out))
    h.raises("clw-io", kernel.capture, kernel, h.write_file(folder .. "/file", ""), arguments(numbers, out))
    local gate = ctx:user_event()
    out:fill(1, { wait = gate })
    h.contains(h.raises("clw-unsupported", kernel.capture, kernel, folder, arguments(numbers, out)).message, "event")
    gate:complete()
    h.needs((ctx.device.svm_capabilities or {}).coarse_grain_buffer, "coarse-grain SVM")
    local svm = ctx:svm("int", 32)
    h.contains(h.raises("clw-unsupported", kernel.capture, kernel, folder, arguments(numbers, svm)).message, "SVM")
  end)
end)
