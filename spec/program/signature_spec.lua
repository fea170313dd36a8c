local clw = require "clw"
local h = require "spec.support.helper"
local private = require("clw.core").private

local function elements(kernel)
  local found = {}
  for _, arg in ipairs(kernel.args) do found[arg.name] = arg.element or false end
  return found
end

describe("signatures", function()
  local ctx, program
  local pair = clw.struct("pair", { { "key", "int" }, { "weight", "float" } })

  setup(function()
    ctx = h.shared_context()
    program = ctx:program([[
      /* kernel void ghost(int a) {} typedef int real; */
      typedef float real;
      typedef real alias;
      typedef const real fixed;
      typedef global const real *input;
      typedef float4 vec;
      typedef float row[4];
      typedef enum { OFF, ON } mode;
      typedef pair couple;
      typedef struct { short id; real weights[2]; } inner;
      struct outer { char tag; float3 position; inner parts[2]; uint a, b; };
      typedef struct __attribute__((packed)) { char c; int i; } tight;
      typedef union { int i; float f; } either;
      #define OUTPUT(type) global type *restrict
      #define DEFINE(name) kernel void name##_kernel(OUTPUT(unsigned int) out, signed char c) { out[0] = -c; }

      DEFINE(negate)

      kernel __attribute__((reqd_work_group_size(1, 1, 1))) void names(
          OUTPUT(real) out, // global int *not_this,
          alias a, input in, global fixed *also, vec v, global row *rows, global float (*more)[2], mode m,
          constant size_t *sizes, local real *scratch, global either *anything, global half *halves) {
        out[0] = a + in[0] + also[0] + v.w + rows[1][0] + m;
      }

      kernel void records(global float *out, struct outer o, couple c, global couple *cs, global inner *parts) {
        out[0] = o.tag; out[1] = o.position.z; out[2] = o.parts[1].weights[1]; out[3] = o.b;
        out[4] = c.weight; out[5] = cs[1].key; out[6] = parts[1].id;
      }

      kernel void packed(global int *out, tight t) { out[0] = t.i; }
      #define real int
      #define float int
    ]], { types = { pair } })
  end)

  it("lists the kernels in a table that is also keyed by name", function()
    local kernels, names = program:kernels(), {}
    for index, kernel in ipairs(kernels) do
      names[index] = kernel.name
      assert.equal(kernel, kernels[kernel.name])
    end
    table.sort(names)
    assert.same({ "names", "negate_kernel", "packed", "records" }, names)
  end)

  it("bind through macros", function()
    local out = ctx:buffer("uint", 1)
    program:kernel("negate_kernel")(1, out, -7)
    assert.equal(7, out[1])
  end)

  it("resolve typedefs, whatever the source defines after them", function()
    local kernel = program:kernel("names")
    local found = elements(kernel)
    assert.truthy(found.m == "uint" or found.m == "int")
    assert.same({
      out = "float", a = "float", ["in"] = "float", also = "float", v = "float4", rows = "float", more = "float",
      m = found.m, sizes = ctx.device.address_bits == 64 and "ulong" or "uint", scratch = "float", anything = false,
      halves = "half",
    }, found)
    assert.same({ "alias", false, true, true }, { kernel.args[2].type, kernel.args[1].const, kernel.args[3].const,
      kernel.args[4].const })

    local out, x = ctx:buffer("float", 1), ctx:buffer("float", { 1, 2, 3, 4, 5, 6, 7, 8 })
    local rest = { x, x, { 0, 0, 0, 20 }, x, x, 1, ctx:buffer(found.sizes, 1), clw.local_mem("float", 1),
      ctx:buffer("int", 1), ctx:buffer("half", 1) }
    kernel(1, out, 100, table.unpack(rest))
    assert.equal(100 + 1 + 1 + 20 + 5 + 1, out[1])
    h.contains(h.raises("clw-invalid-kernel-arg", kernel, 1, ctx:buffer("int", 1), 100, table.unpack(rest)), "out")
  end)

  it("take tables for structs, also those that only the source declares", function()
    local inner = clw.struct("inner", { { "id", "short" }, { "weights", "float", 2 } })
    local kernel, out = program:kernel("records"), ctx:buffer("float", 7)
    local outer = { tag = 1, position = { 0, 0, 2 }, parts = { {}, { weights = { 0, 3 } } }, b = 4 }
    local couples = ctx:buffer(pair, { {}, { key = 6 } })
    kernel(1, out, outer, { weight = 5 }, couples, ctx:buffer(inner, { {}, { id = 7 } }))
    assert.same({ 1, 2, 3, 4, 5, 6, 7 }, out:totable())

    local shorter = clw.struct("inner", { { "id", "short" } })
    h.raises("clw-invalid-kernel-arg", kernel, 1, out, outer, {}, couples, ctx:buffer(shorter, 2))
  end)

  it("take a table for a struct whose source was pasted in, even twice", function()
    local out = ctx:buffer("float", 1)
    local kernel = ctx:kernel(pair.source:rep(2) .. "kernel void k(global float *o, pair p) { *o = p.weight; }")
    kernel(1, out, { weight = 3 })
    assert.equal(3, out[1])
  end)

  it("take a packed struct as a table, or as its bytes", function()
    local kernel, out = program:kernel("packed"), ctx:buffer("int", 1)
    h.needs(h.driver ~= "rusticl", "unaligned members in a struct parameter")
    kernel(1, out, { i = 70000 })
    assert.equal(70000, out[1])
    kernel(1, out, clw.value(clw.struct("tight", { { "bytes", "uchar", 5 } }), { bytes = { 0, 9, 0, 0, 0 } }))
    assert.equal(9, out[1])
  end)

  it("keep names that built-in functions have too", function()
    local named = ctx:program [[
      struct cross { int min; };
      kernel void step(global int *max, struct cross length) { *max = length.min; }]]
    local kernel, out = named:kernel("step"), ctx:buffer("int", 1)
    assert.equal("step", named:kernels().step.name)
    assert.same({ "length", "struct cross" }, { kernel.args[2].name, kernel.args[2].type })
    kernel(1, out, { min = 4 })
    assert.equal(4, out[1])
  end)

  it("do not take OpenCL's int8 and float16 for NumPy's", function()
    local kernel = ctx:kernel [[
      typedef int8 lanes; typedef struct { char c; float16 v; } wide;
      kernel void k(global float16 *out, lanes a, wide w) { *out = w.v + a.s7; }]]
    local out = ctx:buffer("float", 16)
    kernel(1, out, h.sequence(8), { v = h.sequence(16) })
    assert.same({ 9, 24 }, { out[1], out[16] })
  end)

  it("are resolved for a wrapped program too", function()
    local built = ctx:program("typedef T real; kernel void k(real a) {}", { defines = { T = "short" } })
    assert.same({ a = "short" }, elements(clw.wrap("program", built.handle, { context = ctx }):kernel("k")))
  end)

  it("are known beside a kernel without parameters, and for a program built without them", function()
    local source = "typedef short T; kernel void idle(void) {} kernel void rest() {} kernel void k(T a) {}"
    local kernels = ctx:program(source):kernels()
    assert.same({ { a = "short" }, {} }, { elements(kernels.k), elements(kernels.idle) })
    kernels.rest:launch(1):wait()

    local bare = private.build_program(ctx, { source = source }, "-w", false)
    private.program_data(bare).parts = { { text = source, options = "", types = {} } }
    assert.same({ a = "short" }, elements(bare:kernel("k")))
  end)

  it("resolve the other names when one has no size", function()
    local kernel = ctx:kernel [[
      struct hidden; typedef void nothing; typedef ushort count;
      kernel void k(global struct hidden *a, global nothing *b, count n) {}]]
    assert.same({ a = false, b = false, n = "ushort" }, elements(kernel))
  end)

  it("resolve typedefs of samplers and images", function()
    h.needs(ctx.device.image_support, "images")
    local kernel = ctx:kernel [[
      typedef sampler_t lookup; typedef image2d_t plane; typedef plane picture;
      kernel void k(global float4 *out, picture p, lookup s) { out[0] = read_imagef(p, s, (int2)(1, 0)); }]]
    local out, data = ctx:buffer("float4", 1), clw.array("float", h.sequence(8))
    local image = ctx:image { format = "rgba", dtype = "float", width = 2, height = 1, data = data }
    kernel(1, out, image, ctx:sampler {})
    assert.same({ 5, 6, 7, 8 }, out:reinterpret("float"):totable())
    h.raises("clw-invalid-kernel-arg", kernel, 1, out, image, 0)
    h.raises("clw-invalid-kernel-arg", kernel, 1, out, out, ctx:sampler {})
  end)

  it("refuse a typedef of a sampler that PoCL would crash on", function()
    h.needs(private.quirks(ctx.device).typedefs_hide_opaque_types, "a fault with typedefs of samplers")
    local source = "#define NAME(T) typedef sampler_t T;\nNAME(lookup) kernel void k(lookup s) {}"
    h.contains(h.raises("clw-unsupported", ctx.kernel, ctx, source).message, "parameter 's'")
  end)

  it("name what a pointer to pointers holds", function()
    h.needs(h.driver == "pocl", "pointers to pointers as parameters")
    local kernel = ctx:kernel "typedef global int *ref; kernel void k(global float *global *a, global ref *b) {}"
    assert.same({ a = "float*", b = "int*" }, elements(kernel))
  end)

  it("are found by a launch where the driver spells array types in another way", function()
    local probe = require "clw.internal.program.probe"
    local part = { text = "typedef short3 small;", options = "", types = {} }
    local question = { expressions = h.list(20, function(i) return ("(%d * sizeof(small))"):format(i) end) }
    local expected = h.list(20, function(i) return i * 8 end)
    for _, read in ipairs { probe.read_from_types, probe.read_by_launch } do
      local built = probe.build(ctx, { parts = { part } }, part, "", question.expressions)
      assert.same(expected, read(built, 20))
    end
  end)

  it("are refused for a name that would abort the driver", function()
    h.needs(private.quirks(ctx.device).kernel_names_are_file_names, "a limit on names")
    h.raises("clw-unsupported", ctx.kernel, ctx, ("kernel void %s() {}"):format(("k"):rep(300)))
  end)

  it("say which kernels there are when the name is wrong or missing", function()
    h.contains(h.raises("clw-invalid-kernel-name", program.kernel, program, "recods").hint, "records")
    h.contains(h.raises("clw-invalid-argument", program.kernel, program).hint, "names", "packed")
    h.raises("clw-invalid-argument", program.kernel, program, 1)
    h.contains(h.raises("clw-invalid-argument", ctx.kernel, ctx, "").message, "no kernels")
    local empty = ctx:program ""
    assert.same({ {}, {} }, { empty:kernels(), empty:info().kernel_names })
  end)
end)

describe("linking", function()
  local ctx, scale, apply
  setup(function()
    ctx = h.shared_context()
    scale = ctx:program([[
      typedef int number;
      float scaled(float x) { return FACTOR * x; }
      kernel void idle(void) {}
      kernel void whole(global number *o, number n) { o[0] = n; }
    ]], { compile_only = true, defines = { FACTOR = 3 } })
    apply = ctx:program([[
      typedef float number;
      float scaled(float x);
      #define NAMED(a, b) a##b
      kernel void NAMED(fract, ional)(global number *o, number n) { o[0] = scaled(n); }
    ]], { compile_only = true })
  end)

  it("joins parts, each with its own meaning for a type name", function()
    local kernels = ctx:link({ scale, apply }):kernels()
    local floats, ints = ctx:buffer("float", 1), ctx:buffer("int", 1)
    kernels.fractional(1, floats, 0.5)
    kernels.whole(1, ints, 2)
    assert.same({ 1.5, 2 }, { floats[1], ints[1] })
  end)

  it("names a function that no part defines", function()
    h.needs(h.driver ~= "oclgrind", "a check for undefined functions")
    h.contains(h.raises("clw-build-failed", ctx.link, ctx, { apply }).message, "scaled")
  end)

  it("joins a part that has signed arithmetic with one that has none", function()
    local twice = ctx:program("int twice(int n) { return 2 * n; }", { compile_only = true })
    local run = ctx:program([[
      typedef int whole; int twice(int n);
      kernel void run(global whole *out, whole n) { *out = twice(n); }]], { compile_only = true })
    local out = ctx:buffer("int", 1)
    ctx:link({ twice, run }):kernel()(1, out, 21)
    assert.equal(42, out[1])
  end)

  it("fails for a part that is given twice", function()
    h.raises("clw-build-failed", ctx.link, ctx, { scale, apply, scale })
  end)

  it("refuses what cannot be linked or run", function()
    h.contains(h.raises("clw-invalid-program-executable", scale.kernel, scale, "whole").hint, "ctx:link")
    h.raises("clw-invalid-program-executable", scale.binary, scale)
    h.raises("clw-invalid-argument", ctx.link, ctx, {})
    h.raises("clw-invalid-argument", ctx.link, ctx, scale)
    h.raises("clw-invalid-argument", ctx.link, ctx, { scale, "source" })
    h.raises("clw-invalid-argument", ctx.link, ctx, { scale }, { defines = { A = 1 } })
    h.contains(h.raises("clw-invalid-argument", ctx.link, ctx, { scale, ctx:program "" }).hint, "compile_only")
    local other = h.context()
    h.raises("clw-invalid-context", other.link, other, { scale })
  end)
end)
