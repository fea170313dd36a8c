-- The arrays that rows work on. They are a hash of each element's place, so that every library makes the same ones.
local inputs = {}

local SOURCE = [[
  kernel void generate(global TYPE *out, uint seed, uint bits) {
    uint x = (uint)get_global_id(0) + seed * 0x10000000;
    for (int round = 0; round < 2; round++) x = (x ^ x >> 16) * 0x45d9f3b;
    x = (x ^ x >> 16) & ((1u << bits) - 1);
  #if IS_HALF
    vstore_half(ldexp((float)x, -(int)bits), get_global_id(0), (global half *)out);
  #else
    out[get_global_id(0)] = IS_FLOAT ? (TYPE)ldexp((float)x, -(int)bits) : (TYPE)x;
  #endif
  }]]
local BITS = { uchar = 8, int = 31, long = 31, half = 10, float = 24, double = 24 }
local FLOATS = { half = 1, float = 1, double = 1 }

---Describes an input. Floats lie from 0 to below 1, and integers from 0 to below 2^bits.
function inputs.array(dtype, shape, bits) return { dtype = dtype, shape = shape, bits = bits or BITS[dtype] } end

local function name_of(position) return string.char(("a"):byte() + position - 1) end

---A row's inputs as peer.py takes them. They are named a, b, c and so on.
function inputs.words(row)
  local words = {}
  for i, input in ipairs(row.inputs) do
    words[i] = table.concat({ name_of(i), input.dtype, i, input.bits, table.concat(input.shape, "x") }, ":")
  end
  return words
end

local made = {}

local function generate(ctx, input, seed)
  local count = 1
  for _, length in ipairs(input.shape) do count = count * length end
  local key = table.concat({ input.dtype, count, seed, input.bits }, ":")
  if not made[key] then
    local is_half = input.dtype == "half"
    local kernel <close> = ctx:kernel(SOURCE, {
      defines = { TYPE = is_half and "ushort" or input.dtype, IS_HALF = is_half and 1 or 0,
        IS_FLOAT = FLOATS[input.dtype] or 0 },
    })
    made[key] = ctx:buffer(input.dtype, count)
    kernel(count, is_half and made[key]:reinterpret("ushort") or made[key], seed, input.bits)
  end
  return made[key]:reshape(table.unpack(input.shape))
end

---A row's inputs on the device, and after them its output if it has one. Rows share inputs, and must not change them.
function inputs.arguments(ctx, row)
  local arguments = {}
  for i, input in ipairs(row.inputs) do arguments[i] = generate(ctx, input, i) end
  arguments[#arguments + 1] = row.out and ctx:buffer(row.out.dtype, { shape = row.out.shape })
  return arguments
end

return inputs
