-- Asks what a device and a kernel can do before asking them to do it.
local clw = require "clw"

-- With `limits`, any device behaves as one that has no more than this.
local ctx <close> = clw.context { limits = { local_mem_size = "16KiB", max_work_group_size = 256 } }
local limits = clw.limits.of(ctx)
print(limits)

print("\nWould these allocations fit?")
assert(clw.limits.fits(ctx, "1MiB", "1MiB"))
local fits, why = clw.limits.fits(ctx, ctx.device.max_mem_alloc_size + 1)
assert(not fits and why and why:is("clw-gpu-oom"))
print(why)

local reverse = ctx:kernel [[
  kernel void reverse_in_groups(global int *x, local int *scratch) {
    size_t i = get_local_id(0);
    scratch[i] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = scratch[get_local_size(0) - 1 - i];
  }]]
print("\nThe kernel's own limits")
print(clw.limits.of(reverse))

print("\nWould this launch work?")
local x = ctx:buffer("int", 4096)
local works, problem = clw.limits.check(reverse, { #x, group = 512 }, x, clw.local_mem("int", 512))
assert(not works and problem and problem.limit == "max_work_group_size")
print(problem)

local group = clw.limits.groups(reverse, #x, { local_bytes_per_item = 4 })[1][1]
print(("\nA group of %d is legal, and the best guess"):format(group))
x[1] = 42
reverse({ #x, group = group }, x, clw.local_mem("int", group))
assert(x[group] == 42)
