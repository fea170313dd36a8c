-- The host and a running kernel take tickets from one counter, in fine-grain shared memory with atomics.
local clw = require "clw"

local ctx <close> = clw.context()
local counter, err = clw.try(ctx.svm, ctx, "int", 1, { mode = "atomics" })
if not counter then
  assert(err:is("clw-unsupported"), err)
  print(err.message)
  return
end

-- Atomics that the host sees too need OpenCL C 2.0 or later. A CPU's plain atomics already are such.
local take_tickets = ctx:kernel [[
  int take(volatile global int *counter) {
  #if __OPENCL_C_VERSION__ == 200 || __OPENCL_C_VERSION__ >= 300 && defined(__opencl_c_atomic_scope_all_devices)
    return atomic_fetch_add_explicit((volatile global atomic_int *)counter, 1, memory_order_relaxed,
                                     memory_scope_all_svm_devices);
  #else
    return atomic_inc(counter);
  #endif
  }

  kernel void take_tickets(volatile global int *counter, int each) {
    for (int i = 0; i < each; i++) take(counter);
  }]]

local workers, each = 64, 50000
local running = take_tickets:launch(workers, counter, each)

-- `counter[1]` would wait for the kernel. The atomic methods never wait.
local taken_by_host = 0
repeat
  counter:atomic_add(1, 1)
  taken_by_host = taken_by_host + 1
until running.done

assert(counter[1] == workers * each + taken_by_host, "a ticket was given out twice")
print(("the kernel took %d tickets and the host %d, and none was lost"):format(workers * each, taken_by_host))
