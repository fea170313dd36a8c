-- Plain kernels, as someone would write them by hand. Each function gives a row's `kernel`.
local kernels = {}

local function built_once(source)
  local kernel
  return function(ctx)
    kernel = kernel or ctx:kernel(source)
    return kernel
  end
end

local function parameters(dtype, count)
  local list = {}
  for i = 1, count do list[i] = ("global const %s *%s, "):format(dtype, ("abc"):sub(i, i)) end
  return table.concat(list)
end

---`out[i] = expression`, of `count` float inputs.
function kernels.map(count, expression)
  local kernel = built_once(("kernel void map(%sglobal float *out) { size_t i = get_global_id(0); out[i] = %s; }")
    :format(parameters("float", count), expression))
  return function(...)
    local out = select(count + 1, ...)
    kernel(out.context)(#out, table.unpack({ ... }, 1, count + 1))
    return out
  end
end

local PARTS = 64

---For a CPU: each work-item folds a stretch of vectors into `total`, and Lua finishes with `combine`.
function kernels.fold(count, first, statement, combine)
  local kernel, totals = built_once(([[
    kernel void fold(%sglobal float *totals, ulong length) {
      float16 total = %s;
      for (size_t i = get_global_id(0) * length, stop = i + length; i < stop; i++) %s;
      vstore16(total, get_global_id(0), totals);
    }]]):format(parameters("float16", count), first, statement)), nil
  return function(...)
    local arguments, a = table.move({ ... }, 1, count, 1, {}), ...
    totals = totals or a.context:buffer("float", 16 * PARTS)
    for i, input in ipairs(arguments) do arguments[i] = input:slice(1):reinterpret("floatx16") end
    table.move({ totals, #a // 16 // PARTS }, 1, 2, count + 1, arguments)
    kernel(a.context)({ PARTS, group = 1 }, table.unpack(arguments))
    local values = totals:totable()
    for i = 2, #values do values[1] = combine(values[1], values[i]) end
    return values[1]
  end
end

---Runs a statement for each inner element `i` of a square matrix of width `w`; `j` is its place among the inner ones.
function kernels.inner(statement)
  local kernel = built_once(([[
    kernel void inner(global const float *a, global float *out, long w) {
      size_t x = get_global_id(0), y = get_global_id(1), i = (y + 1) * w + x + 1, j = y * (w - 2) + x;
      if (x >= w - 2) return;
      float laplacian = a[i - w] + a[i + w] + a[i - 1] + a[i + 1] - 4 * a[i];
      %s;
    }]]):format(statement))
  return function(a, out)
    local width = a.shape[2]
    kernel(a.context)({ width, width - 2, group = { 256, 1 } }, a, out, width)
    return out
  end
end

-- The inner elements get a launch without clamps, and on a CPU vectors.
local BLUR = [=[
  #define SUM(load) _Pragma("unroll") for (int at = 0; at < 25; at++) sum += weights[at] * load;
  kernel void inner(global const float *a, constant float *weights, global float *out, long w) {
    long i = (get_global_id(1) + 2) * w + min((long)get_global_id(0) * LANES + 2, w - 2 - LANES);
  #if LANES > 1
    float8 sum = 0;
    SUM(vload8(0, a + i + (at / 5 - 2) * w + at % 5 - 2))
    vstore8(sum, 0, out + i);
  #else
    float sum = 0;
    SUM(a[i + (at / 5 - 2) * w + at % 5 - 2])
    out[i] = sum;
  #endif
  }
  kernel void edges(global const float *a, constant float *weights, global float *out, long w) {
    long across = get_global_id(0) < 2 ? get_global_id(0) : w - 4 + get_global_id(0), along = get_global_id(1);
    long x = get_global_id(2) ? across : along, y = get_global_id(2) ? along : across;
    float sum = 0;
    SUM(a[clamp(y + at / 5 - 2, 0L, w - 1) * w + clamp(x + at % 5 - 2, 0L, w - 1)])
    out[y * w + x] = sum;
  }]=]
local blur

function kernels.blur(a, weights, out)
  local width, lanes = a.shape[2], a.context.device.type == "cpu" and 8 or 1
  if not blur then
    local program = a.context:program(BLUR, { defines = { LANES = lanes } })
    blur = { inner = program:kernel("inner"), edges = program:kernel("edges") }
  end
  blur.inner({ width // lanes, width - 4, group = { 256 // lanes, 1 } }, a, weights, out, width)
  blur.edges({ 4, width, 2 }, a, weights, out, width)
  return out
end

local gather = built_once [=[
  kernel void gather(global const float *a, global const long *b, global float *out) {
    out[get_global_id(0)] = a[b[get_global_id(0)]];
  }]=]

function kernels.gather(a, b, out)
  gather(a.context)(#out, a, b, out)
  return out
end

return kernels
