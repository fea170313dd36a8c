local h = require "spec.support.helper"
local layer = require "spec.support.layer"
local script = require "spec.support.script"

describe("private memory", function()
  it("may be 256 MiB for a group", function()
    h.needs(h.driver == "pocl", "private memory on a thread's stack")
    script.passes [[
      local ctx = clw.context()
      local x = ctx:buffer("int", 256)
      ctx:kernel [=[kernel void deep(global int *x) {
        int keep[262144], me = get_global_id(0);
        for (int j = 0; j < 262144; j += 4096) keep[j] = x[me] + j + me;
        barrier(CLK_GLOBAL_MEM_FENCE);
        x[me] = keep[x[me] + 258048]; }]=] ({ 256, group = 256 }, x)
      assert(x[256] == 258048 + 255)
    ]]
  end)

  it("is named, with its size, when a GPU refuses a kernel that has much", function()
    layer.run [[
      local KERNEL_PRIVATE_MEM_SIZE = 0x11B4
      layer.pose("discrete")
      local ctx = clw.context()
      local kernel, x = ctx:kernel "kernel void k(global int *x) { x[0] = 1; }", ctx:buffer("int", 1)
      local function refusal(size)
        layer.answer { [KERNEL_PRIVATE_MEM_SIZE] = string.pack("I8", size) }
        layer.fail { call = "clEnqueueNDRangeKernel" }
        return select(2, clw.try(kernel, 1, x))
      end
      local err = refusal(800 * 1024)
      assert.same({ "private_mem_size", -5 }, { err.limit, err.status })
      assert.matches("needs 800 KiB of private memory for each item", err.message)
      assert.matches("local memory", refusal(16).message)
    ]]
  end)
end)
