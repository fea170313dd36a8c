-- The rows of `make bench-ops`. To add one, give:
--
--   name, title  what BENCH_ARGS picks it by, and what the table calls it
--   inputs       its arrays, named a, b and c; `out` is one more, for the contenders in Lua
--   clw          a function of those that returns the result. `map`, `kernel` and `clblast` are other ways to it
--   python       the same for every library (see peer.py). `numpy`, `cupy`, `torch` or `jax` replaces it, or is false.
--                numexpr takes part only in rows that have `numexpr`
--   goals        each `{ratio, name...}`: at most this many times the time of the fastest of these, where one ran
--   calls        for small arrays, how many calls in a row are timed
--   base         1 if the result is indices, which Python counts from 0
--   tolerance    of the comparison of results, as a share of the largest; math.huge skips it
local array = require("bench.ops.inputs").array
local kernels = require "bench.ops.kernels"
local ops = require("clw").ops

local clblast = package.searchpath("bench.ops_clblast", package.cpath) and require "bench.ops_clblast"

local FUSED = { { 1.25, "cupy", "jax" }, { 1, "numpy" } }
local AS_CUPY = { { 1, "cupy" }, { 1, "numpy" } }
local PRODUCT = { { 1.5, "cupy" }, { 1.5, "numpy" } }
local AS_TORCH = { { 1, "torch" } }
local SMALL_CALLS = 500

local function add(x, y) return x + y end
local function with(goals, goal) return { goal, table.unpack(goals) } end
local function multiply(a, b, out) return ops.matmul(a, b, { out = out }) end

local function sgemm(a, b, out)
  clblast.sgemm(a.context.default_queue.handle, a.shape[1], a.handle, b.handle, out.handle)
  return out
end

---@param power integer The large arrays have 2^power elements.
---@param on_gpu boolean
return function(power, on_gpu)
  local count, side = 1 << power, 1 << power // 2
  local function floats(...) return array("float", { ... }) end
  local function fold(...) return not on_gpu and kernels.fold(...) or nil end
  local V, M, T, SMALL = floats(count), floats(side, side), floats(count // 64, 64), floats(64)
  local QUARTER, KEYS = floats(count // 4), array("int", { count // 4 })
  local function square(dtype) return array(dtype, { side // 4, side // 4 }) end
  local function product(name, dtype, more)
    more.name, more.title = name, ("%d^3 product, %s%s"):format(side // 4, dtype, more.jax and " (TF32 in JAX)" or "")
    more.inputs, more.out, more.clw = { square(dtype), square(dtype) }, square(dtype), multiply
    more.python = more.python == nil and "xp.matmul(a, b)" or nil
    return more
  end

  return {
    { name = "copy", inputs = { V }, out = V,
      clw = function(a, out) return out:write(a) end,
      python = "a.copy()", torch = "a.clone()", kernel = kernels.map(1, "a[i]") },
    { name = "add", title = "a + b", inputs = { V, V }, out = V,
      clw = function(a, b) return a + b end,
      python = "a + b", numexpr = "xp.evaluate('a + b')", kernel = kernels.map(2, "a[i] + b[i]") },
    { name = "fused", title = "map a * b + sin(c) * k", inputs = { V, V, V }, out = V,
      clw = function(a, b, c, out)
        return ops.map("a * b + sin(c) * k", { a = a, b = b, c = c, k = 2 }, { out = out })
      end,
      python = "a * b + xp.sin(c) * 2", numexpr = "xp.evaluate('a * b + sin(c) * 2')",
      kernel = kernels.map(3, "a[i] * b[i] + sin(c[i]) * 2") },
    { name = "chain", title = "a * b + c * 2 - a", inputs = { V, V, V }, out = V, goals = with(FUSED, { 1.1, "map" }),
      clw = function(a, b, c) return a * b + c * 2 - a end,
      map = function(a, b, c, out) return ops.map("a * b + c * 2 - a", { a = a, b = b, c = c }, { out = out }) end,
      python = "a * b + c * 2 - a", numexpr = "xp.evaluate('a * b + c * 2 - a')",
      kernel = kernels.map(3, "a[i] * b[i] + c[i] * 2 - a[i]") },
    { name = "chain_sum", title = "sum((a - b) ^ 2)", inputs = { V, V }, goals = with(FUSED, { 1.1, "map" }),
      clw = function(a, b) return ((a - b) ^ 2):sum() end,
      map = function(a, b) return ops.reduce("(a - b) * (a - b)", { a = a, b = b }) end,
      python = "((a - b) ** 2).sum()", numpy = "d = a - b; d @ d", numexpr = "d = xp.evaluate('a - b'); d @ d",
      kernel = fold(2, "0", "total += (a[i] - b[i]) * (a[i] - b[i])", add) },

    { name = "sum", inputs = { V },
      clw = function(a) return ops.sum(a) end,
      python = "a.sum()", kernel = fold(1, "0", "total += a[i]", add) },
    { name = "dot", inputs = { V, V },
      clw = function(a, b) return ops.dot(a, b) end,
      python = "xp.dot(a, b)", kernel = fold(2, "0", "total += a[i] * b[i]", add) },
    { name = "min", inputs = { V },
      clw = function(a) return ops.min(a) end,
      python = "a.min()", kernel = fold(1, "INFINITY", "total = min(total, a[i])", math.min) },
    { name = "sum_columns", title = "sums of M's columns", inputs = { M }, goals = FUSED,
      clw = function(a) return a:sum { axis = 1 } end,
      python = "xp.sum(a, axis=0)" },
    { name = "sum_rows", title = "sums of M's rows", inputs = { M }, goals = FUSED,
      clw = function(a) return a:sum { axis = 2 } end,
      python = "xp.sum(a, axis=1)" },
    { name = "sum_tall_columns", title = "sums of T's columns", inputs = { T }, goals = FUSED,
      clw = function(a) return a:sum { axis = 1 } end,
      python = "xp.sum(a, axis=0)" },
    { name = "sum_tall_rows", title = "sums of T's rows", inputs = { T }, goals = FUSED,
      clw = function(a) return a:sum { axis = 2 } end,
      python = "xp.sum(a, axis=1)" },
    { name = "standardize", title = "standardize T's columns", inputs = { T }, goals = FUSED,
      clw = function(a) return (a - a:mean { axis = 1 }) / a:std { axis = 1 } end,
      python = "(a - xp.mean(a, axis=0)) / xp.std(a, axis=0)",
      numexpr = "m = a.mean(axis=0); d = xp.evaluate('a - m'); s = xp.sqrt(xp.einsum('ij,ij->j', d, d));"
        .. "s /= len(a) ** 0.5; xp.evaluate('d / s', out=d)" },
    { name = "softmax", title = "softmax of M's rows", inputs = { M }, goals = FUSED,
      clw = function(a)
        local e = (a - a:max { axis = 2, keepdims = true }):exp()
        return e / e:sum { axis = 2, keepdims = true }
      end,
      python = "xp.softmax(a)",
      numexpr = "m = a.max(axis=1, keepdims=True); e = xp.evaluate('exp(a - m)'); s = e.sum(axis=1, keepdims=True);"
        .. "xp.evaluate('e / s', out=e)" },
    { name = "stencil", title = "five-point stencil on M", inputs = { M }, out = floats(side - 2, side - 2),
      goals = FUSED,
      clw = function(a)
        local inner, before, after = { 2, -2 }, { 1, -3 }, { 3, -1 }
        return a[{ before, inner }] + a[{ after, inner }] + a[{ inner, before }] + a[{ inner, after }]
          - 4 * a[{ inner, inner }]
      end,
      python = "a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] - 4 * a[1:-1, 1:-1]",
      numexpr = "n, s, w, e, c = a[:-2, 1:-1], a[2:, 1:-1], a[1:-1, :-2], a[1:-1, 2:], a[1:-1, 1:-1];"
        .. "xp.evaluate('n + s + w + e - 4 * c')",
      kernel = kernels.inner("out[j] = laplacian") },
    { name = "heat", title = "a heat step on M", inputs = { M }, out = M, goals = { { 1.5, "kernel" } },
      clw = function(a, out)
        local inner, before, after = { 2, -2 }, { 1, -3 }, { 3, -1 }
        local centre = a[{ inner, inner }]
        out[{ inner, inner }] = centre
          + 0.1 * (a[{ before, inner }] + a[{ after, inner }] + a[{ inner, before }] + a[{ inner, after }] - 4 * centre)
        return out
      end,
      kernel = kernels.inner("out[i] = a[i] + 0.1f * laplacian") },
    { name = "blur", title = "5 x 5 filter on M", inputs = { M, floats(5, 5) }, out = M, goals = { { 1.5, "kernel" } },
      clw = function(a, b) return a:correlate(b, { mode = "edge" }) end, kernel = kernels.blur },
    { name = "gather", title = "gather a quarter", inputs = { V, array("long", { count // 4 }, power) },
      out = QUARTER, goals = FUSED,
      clw = function(a, b) return a:take(b, { base = 0 }) end,
      python = "xp.take(a, b)", kernel = kernels.gather },
    { name = "mask", title = "select by a mask", inputs = { V }, goals = AS_CUPY,
      clw = function(a) return a[a:greater(0.5)] end,
      python = "a[a > 0.5]", numpy = "a.compress(a > 0.5)", jax = false }, -- jit needs to know the result's length
    { name = "histogram", title = "256-bin histogram", inputs = { V }, goals = AS_CUPY,
      clw = function(a) return (a:histogram { bins = 256, range = { 0, 1 } }) end,
      python = "xp.counts(a, 256)" },

    { name = "uniform", title = "random, uniform", inputs = { V }, out = V, tolerance = math.huge,
      clw = function(_, out) return ops.random(out) end,
      python = "xp.uniform(a)" },
    { name = "normal", title = "random, normal", inputs = { V }, out = V, tolerance = math.huge,
      clw = function(_, out) return ops.random(out, { dist = "normal" }) end,
      python = "xp.normal(a)" },
    { name = "scan", inputs = { V }, out = V,
      clw = function(a, out) return ops.scan(a, { out = out }) end,
      python = "xp.cumsum(a, axis=0)" },
    { name = "sort", title = "copy and sort a quarter, int", inputs = { KEYS }, out = KEYS, tolerance = 0,
      clw = function(a, out) return ops.sort(out:write(a)) end,
      python = "xp.sort(a, axis=0)" },
    { name = "argsort", title = "argsort a quarter", inputs = { QUARTER }, base = 1, tolerance = 0, goals = AS_CUPY,
      clw = function(a) return a:argsort() end,
      python = "xp.stable_argsort(a, 0)" },
    { name = "transpose", title = "transpose M", inputs = { M }, out = M, tolerance = 0,
      clw = function(a, out) return ops.transpose(a, { out = out }) end,
      python = "xp.transposed(a)" },

    { name = "matmul_vector", title = "M times a vector", inputs = { M, floats(side) }, out = floats(side),
      goals = PRODUCT, clw = multiply, python = "a @ b" },
    { name = "matmul_tall", title = "T times 64 x 16", inputs = { T, floats(64, 16) }, out = floats(count // 64, 16),
      goals = PRODUCT, clw = multiply, python = "a @ b" },
    { name = "matmul_wide", title = "64 rows times T", inputs = { floats(64, count // 64), T }, out = floats(64, 64),
      goals = PRODUCT, clw = multiply, python = "a @ b" },
    { name = "matmul_gram", title = "T's transpose times T", inputs = { T }, goals = PRODUCT,
      clw = function(a) return ops.matmul(ops.transpose(a), a) end,
      python = "a.T @ a" },
    product("matmul", "float", { clblast = clblast and sgemm, goals = { PRODUCT[2] } }),
    product("matmul_double", "double", {}),
    product("matmul_half", "half", {}),

    { name = "small_add", title = "64 floats: x + y", inputs = { SMALL, SMALL }, out = SMALL, calls = SMALL_CALLS,
      clw = function(a, b, out)
        out[{}] = a + b
        return out
      end,
      python = "a + b" },
    { name = "small_chain", title = "64 floats: x * 2 + y", inputs = { SMALL, SMALL }, out = SMALL, calls = SMALL_CALLS,
      goals = AS_TORCH,
      clw = function(a, b, out)
        out[{}] = a * 2 + b
        return out
      end,
      python = "a * 2 + b" },
    { name = "small_sum", title = "64 floats: sum", inputs = { SMALL }, calls = SMALL_CALLS, goals = AS_TORCH,
      clw = function(a) return ops.sum(a) end,
      python = "a.sum()" },
    on_gpu and product("matmul_tf32", "float", {
      python = false, jax = "xp.matmul(a, b, precision='tensorfloat32')",
    }) or nil,
  }
end
