-- The kernels that the core's specs share. They loop inside one work-item, so that a driver compiles each only once.
local checks = require "spec.support.checks"

local SOURCE = [[
// Takes time that no compiler can remove, and returns 0: a xorshift state never becomes zero.
int stall(uint rounds) {
  uint x = 1;
  for (uint i = 0; i < rounds; i++) { x ^= x << 13; x ^= x >> 17; x ^= x << 5; }
  return x == 0;
}

kernel void fill(global int *out, int count, int value, uint rounds) {
  int late = stall(rounds);
  for (int i = late; i < count; i++) out[i] = value;
}

kernel void copy(global const int *in, global int *out, int count, uint rounds) {
  int late = stall(rounds);
  for (int i = late; i < count; i++) out[i] = in[i];
}

kernel void add(global int *data, int count, int amount) {
  for (int i = 0; i < count; i++) data[i] += amount;
}

kernel void poke(global const int *untouched, global int *data, long index) { data[index] = 77; }
]]

-- About 20 ms, far longer than a command that ignored the dependency would need to get ahead.
local SLOW_ROUNDS = { pocl = 10000000, oclgrind = 500 }

local kernels = { source = SOURCE }

function kernels.slow_rounds() return SLOW_ROUNDS[checks.driver()] or 1500000 end

--- The kernels by name, each made on first use, and `slow`, a value for their `rounds` parameter.
function kernels.of(ctx)
  local program
  return setmetatable({ slow = kernels.slow_rounds() }, {
    __index = function(made, name)
      program = program or ctx:program(SOURCE)
      made[name] = program:kernel(name)
      return made[name]
    end,
  })
end

return kernels
