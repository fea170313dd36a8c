-- The script of host.c. It is given the host's OpenCL context and buffer, and gives back a buffer of its own.
local clw = require "clw"
local context_handle, samples_handle, gain = ...

local ctx = clw.wrap("context", context_handle)
local samples = clw.wrap("buffer", samples_handle, { dtype = "float" })

local amplify = ctx:kernel [[
  kernel void amplify(float gain, global float *samples, global float *squares) {
    size_t i = get_global_id(0);
    samples[i] *= gain;
    squares[i] = samples[i] * samples[i];
  }]]
local squares = ctx:buffer("float", #samples)
amplify(#samples, gain, samples, squares)

-- clw orders only its own commands, so they must have ended before the host's begin.
ctx:finish()

-- The handle is valid for as long as the host keeps the buffer itself, here on its Lua stack.
return squares, squares.handle
