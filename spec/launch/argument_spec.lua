local clw = require "clw"
local h = require "spec.support.helper"

local SOURCE = [[
typedef float real;
typedef uint2 coordinates;

kernel void scalars(global long *whole, global float *fraction,
                    char c, uchar uc, short s, ushort us, int i, uint ui, long l, ulong ul, real f) {
  whole[0] = c; whole[1] = uc; whole[2] = s; whole[3] = us; whole[4] = i; whole[5] = ui; whole[6] = l; whole[7] = ul;
  *fraction = f;
}

kernel void vectors(global float *out, float3 position, coordinates cell, uchar16 bytes) {
  vstore3(position, 0, out);
  out[3] = cell.x; out[4] = cell.y; out[5] = bytes.s0; out[6] = bytes.sf;
}

kernel void scale(global real *values, real factor) { values[0] *= factor; }
kernel void quads(global float4 *values) { values[1] = values[0].wzyx; }
kernel void anything(global void *memory) { ((global uchar *)memory)[0] = 5; }
kernel void lookup(global int *out, constant int *table) { out[0] = table[1]; }

kernel void reverse(global int *data, local int *scratch) {
  size_t i = get_local_id(0);
  scratch[i] = data[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  data[i] = scratch[get_local_size(0) - 1 - i];
}

kernel void optional(global int *out, global const int *maybe) { out[0] = maybe ? maybe[0] : -1; }
]]

describe("kernel arguments", function()
  local ctx, k
  setup(function()
    ctx = h.shared_context()
    k = ctx:program(SOURCE):kernels()
  end)

  local function refused(parameter, kernel, ...)
    local err = h.raises("clw-invalid-kernel-arg", kernel, 1, ...)
    h.contains(err.message, kernel.name, parameter)
    return err
  end

  it("become the scalars that the signature names", function()
    local whole, fraction = ctx:buffer("long", 8), ctx:buffer("float", 1)
    local values = { -128, 255, -32768, 65535, -(1 << 31), (1 << 32) - 1, math.mininteger, -1, 2 }
    k.scalars(1, whole, fraction, table.unpack(values))
    assert.equal(table.remove(values), fraction[1])
    assert.same(values, whole:totable())
  end)

  it("are refused when they do not fit", function()
    local whole, fraction = ctx:buffer("long", 8), ctx:buffer("float", 1)
    for position, bad in ipairs { 128, -1, 2.5, 65536, 1 << 31, -1, 2.0 ^ 63, 0 / 0, 1e39 } do
      local values = h.list(9, 0)
      values[position] = bad
      refused(k.scalars.args[position + 2].name, k.scalars, whole, fraction, table.unpack(values))
    end
  end)

  it("become vectors from lists, and from elements that were read", function()
    local out = ctx:buffer("float", 7)
    k.vectors(1, out, { 1, 2.5, 3 }, clw.array("uint2", { { 4, 5 } })[1], h.sequence(16))
    assert.same({ 1, 2.5, 3, 4, 5, 1, 16 }, out:totable())
    refused("position", k.vectors, out, { 1, 2, 3, 4 }, { 4, 5 }, h.sequence(16))
    refused("cell", k.vectors, out, { 1, 2, 3 }, { 4, -5 }, h.sequence(16))
  end)

  it("may carry an explicit type, which must be the parameter's", function()
    local values = ctx:buffer("float", { 3 })
    k.scale(1, values, clw.value("float", 0.5))
    assert.equal(1.5, values[1])
    refused("factor", k.scale, values, clw.value("int", 2))
    refused("values", k.scale, clw.value("ulong", 4096), 2)
    h.raises("clw-invalid-argument", clw.value, "uchar", 300)
  end)

  it("must be as many as the parameters, and none nil", function()
    local values = ctx:buffer("float", { 3 })
    h.contains(h.raises("clw-invalid-kernel-arg", k.scale, 1, values), "factor")
    h.contains(h.raises("clw-invalid-kernel-arg", k.scale, 1, values, 2, 2).message, "2", "3")
    refused("factor", k.scale, values, nil)
    refused("values", k.scale, nil, 2)
    assert.equal(3, values[1])
  end)

  it("must be of the parameter's kind", function()
    local values = ctx:buffer("float", { 3 })
    for _, bad in ipairs { 1, 4096.0, "text", { 1 }, true, ctx, io.stdout, values.handle, clw.local_mem("float", 1) } do
      refused("values", k.scale, bad, 2)
    end
    for _, bad in ipairs { values, "2", { 2 }, true, clw.null, clw.local_mem("float", 1) } do
      refused("factor", k.scale, values, bad)
    end
    assert.equal(3, values[1])
  end)

  it("must have the pointer's element type, typedefs resolved", function()
    for _, dtype in ipairs { "int", "double", "half" } do
      h.contains(refused("values", k.scale, ctx:buffer(dtype, 4), 2).message, dtype)
    end
    refused("out", k.lookup, ctx:buffer("uint", 1), ctx:buffer("int", 2))
  end)

  it("may be memory of T for a vector of T, and any memory for void", function()
    local flat, any = ctx:buffer("float", { 1, 2, 3, 4, 0, 0, 0, 0 }), ctx:buffer("uint2", 1)
    k.quads(1, flat)
    assert.same({ 1, 2, 3, 4, 4, 3, 2, 1 }, flat:totable())
    refused("values", k.quads, ctx:buffer("float2", 4))
    refused("values", k.quads, ctx:buffer("int", 8))
    k.anything(1, any)
    assert.equal(5, any[1][1])
  end)

  it("must not be packed in threes for a 3-vector, which takes the room of four", function()
    local red, rows = ctx:buffer("uchar", 3), h.list(4, function(i) return { i, 8, 9 } end)
    local threes = ctx:program([[
      kernel void padded(global const uchar3 *p, global uchar *r) { r[get_global_id(0)] = p[get_global_id(0)].x; }
      kernel void tight(global const uchar *p, global uchar *r) { r[get_global_id(0)] = vload3(get_global_id(0), p).x; }
      kernel void shared(local float3 *p) {}]]):kernels()
    h.contains(refused("p", threes.padded, ctx:buffer("uchar", rows), red).hint, '"uchar3"', "vload3")
    refused("p", threes.padded, ctx:buffer("uchar", 9), red)
    refused("p", threes.shared, clw.local_mem("float", 6))
    for _, call in ipairs {
      { threes.padded, ctx:buffer("uchar3", rows) },
      { threes.tight, ctx:buffer("uchar", rows) },
      { threes.padded, ctx:buffer("uchar", { 1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0 }) },
    } do
      red:fill(0)
      call[1](3, call[2], red)
      assert.same({ 1, 2, 3 }, red:totable())
    end
  end)

  it("go by size for a type that clw lacks", function()
    h.needs(h.driver ~= "rusticl", "a compiler that survives this kernel")
    local wide = ctx:program([[
      typedef long long huge;
      kernel void a(global unsigned long long *x) { x[1] = x[0]; }
      kernel void b(global long long *x) { x[1] = x[0]; }
      kernel void c(global huge *x) { x[1] = x[0]; }]]):kernels()
    for _, kernel in ipairs(wide) do
      h.contains(refused("x", kernel, ctx:buffer("long", 4)).hint, "16 bytes")
      local x = ctx:buffer("ulong2", { { 7, 8 }, { 0, 0 } })
      kernel(1, x)
      assert.same({ 7, 8, 7, 8 }, x:reinterpret("ulong"):totable())
    end
  end)

  it("are refused for a type that the compiler cannot be asked about", function()
    local x = ctx:buffer(clw.struct("lone", { { "a", "int" } }), 1)
    h.contains(refused("p", ctx:kernel "kernel void k(global struct { int a; } *p) { p->a = 2; }", x).hint, "typedef")
    ctx:kernel "typedef struct { int a; } named; kernel void k(global named *p) { p->a = 2; }"(1, x)
    assert.equal(2, x[1].a)
  end)

  it("are told to keep their bits for a pointer to bytes or another sign, and to convert otherwise", function()
    local copy = ctx:kernel "kernel void copy(global const char *from, global char *to) { *to = *from; }"
    local from, to = ctx:buffer("uchar", { 200 }), ctx:buffer("uchar", 1)
    local hint = refused("from", copy, from, to).hint
    h.contains(hint, 'm:reinterpret("char")')
    assert.is_nil(hint:find("by value"))
    copy(1, from:reinterpret("char"), to:reinterpret("char"))
    assert.equal(200, to[1])

    h.contains(refused("values", k.scale, from, 2).hint, 'ctx:buffer("float", m) converts')
    local converted = ctx:buffer("float", from)
    k.scale(1, converted, 2)
    assert.equal(400, converted[1])
  end)

  it("reach constant memory, from read-only buffers too", function()
    local out = ctx:buffer("int", 1)
    k.lookup(1, out, ctx:buffer("int", { 5, 6 }, { access = "r" }))
    assert.equal(6, out[1])
  end)

  it("give local memory by clw.local_mem only", function()
    local data = ctx:buffer("int", h.sequence(4))
    k.reverse({ 4, group = 4 }, data, clw.local_mem("int", 4))
    assert.same({ 4, 3, 2, 1 }, data:totable())
    for _, bad in ipairs { 16, data, clw.null } do
      h.contains(refused("scratch", k.reverse, data, bad).hint, "clw.local_mem")
    end
    refused("scratch", k.reverse, data, clw.local_mem("float", 4))
    for _, count in ipairs { -1, 1.5, 0 / 0, 1 << 62 } do
      h.raises("clw-invalid-buffer-size", clw.local_mem, "int", count)
    end
  end)

  it("may be clw.null for a pointer", function()
    local out = ctx:buffer("int", 1)
    k.optional(1, out, ctx:buffer("int", { 4 }))
    assert.equal(4, out[1])
    k.optional(1, out, clw.null)
    assert.equal(-1, out[1])
  end)

  it("are right again after a launch that was refused halfway", function()
    local first, second = ctx:buffer("float", { 1 }), ctx:buffer("float", { 1 })
    k.scale(1, first, 2)
    refused("factor", k.scale, second, "x")
    k.scale(1, first, 2)
    assert.same({ 4, 1 }, { first[1], second[1] })
  end)
end)
