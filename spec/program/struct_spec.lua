local clw = require "clw"
local h = require "spec.support.helper"

local REFUSED = "clw-invalid-kernel-arg"

local SOURCE = [[
#include "place.h"
#define N (1 + 2)
#define REAL float
#define VECTOR(n) float##n
#define ALIGN(n) __attribute__((aligned(n)))
#define HIDDEN(name) int name;
typedef float row[2];
typedef enum { OFF, ON } mode;
struct tagged { char c; place stops[2]; unsigned short a, b[N]; };
typedef struct {
  REAL m[2][N]; VECTOR(3) v; row r; mode state; bool flag; // int ghost;
  struct { short x, y; } corner;
#if N > 3
  double absent;
#elif N == 3
  int present;
#else
  int absent;
#endif
} mixed;
typedef struct __attribute__((packed)) { char c; int i; place p; } tight;
struct ALIGN(32) roomy { char c; int i ALIGN(8); };
#pragma pack(push, 2)
typedef struct { char c; long l; } pragma_packed;
#pragma pack(pop)
typedef struct { short n; tight inner[2]; } around;
typedef struct { int id; union { int i; float f; } u; float weight; } variant;
typedef struct { int id; HIDDEN(secret) float weight; } secretive;
typedef struct { int id; union { int i; float f; }; } nameless;
typedef struct node { int value; global struct node *next; } node;

kernel void latitude(global const place *p, global float *out) { *out = p->lat; }
kernel void by_value(place p, global float *out) { *out = p.lat; }
kernel void scratch(local place *p) {}
kernel void route(global struct tagged *t, global float *out) { *out = t[1].stops[1].lng + t[1].b[2]; }
kernel void fill(global mixed *m, global tight *t, global struct roomy *r, global pragma_packed *p, global around *a) {
  m[1].m[1][2] = 1; m[1].v.z = 2; m[1].r[1] = 3; m[1].state = ON; m[1].flag = true; m[1].corner.y = 4; m[1].present = 5;
  t[1].i = 6; t[1].p.lng = 7; r[1].i = 8; p[1].l = 9; a[1].inner[1].i = 10;
}
kernel void roomy_value(struct roomy r, global int *out) { *out = r.i; }
kernel void weigh(global variant *v, global float *out) { *out = v->weight; }
kernel void weigh_value(variant v, global float *out) { *out = v.weight; }
]]

describe("a kernel's own struct", function()
  local ctx, program, k, out
  setup(function()
    local folder = h.shared_temp_dir()
    h.write_file(folder .. "/place.h", "typedef struct { float lat, lng; } place;\n")
    ctx = h.shared_context()
    program = ctx:program(SOURCE, { include = folder })
    k, out = program:kernels(), ctx:buffer("float", 1)
  end)

  local function memory(fields, values) return ctx:buffer(clw.struct("described", fields), values or 2) end

  it("is an element type, by name and from the parameter", function()
    local place = program:struct "place"
    assert.equal(place, k.latitude.args[1].struct)
    assert.equal(place, k.by_value.args[1].struct)
    assert.is_nil(k.latitude.args[2].struct)
    assert.equal(program:struct "tagged", program:struct "struct tagged")
    k.route(1, ctx:buffer(program:struct "tagged", { {}, { stops = { {}, { lng = 2 } }, b = { 0, 0, 5 } } }), out)
    assert.equal(7, out[1])
  end)

  it("has its fields where the kernel writes them", function()
    local all = h.list(5, function(i) return ctx:buffer(k.fill.args[i].struct, 2) end)
    k.fill(1, table.unpack(all))
    local m, t, r, p, a = all[1][2], all[2][2], all[3][2], all[4][2], all[5][2]
    assert.same({ 1, 2, 3, 1, true, 4, 5 }, { m.m[6], m.v[3], m.r[2], m.state, m.flag, m.corner.y, m.present })
    assert.same({ 6, 7, 8, 9, 10 }, { t.i, t.p.lng, r.i, p.l, a.inner[2].i })
    assert.same({ 13, 32, 10 }, { all[2].struct.size, all[3].struct.size, all[4].struct.size })
    h.raises("clw-invalid-argument", all[1].struct.offset, all[1].struct, "absent")
  end)

  it("passes by value with an aligned attribute", function()
    local result = ctx:buffer("int", 1)
    k.roomy_value(1, { i = 3 }, result)
    assert.equal(3, result[1])
  end)

  it("can be declared to another program, packed or aligned", function()
    local types, result = { program:struct "around", program:struct "roomy" }, ctx:buffer("int", 3)
    local kernel = ctx:kernel([[kernel void k(global around *a, global roomy *r, global int *out) {
      out[0] = a[1].inner[1].i; out[1] = r[1].i; out[2] = __alignof__(roomy); }]], { types = types })
    local arounds = ctx:buffer(types[1], { {}, { inner = { {}, { i = 4 } } } })
    kernel(1, arounds, ctx:buffer(types[2], { {}, { i = 5 } }), result)
    assert.same({ 4, 5, 32 }, result:totable())
    assert.equal(types[1], kernel.program:struct "around")
  end)

  it("is found though no kernel takes it", function()
    assert.same({ "next", "void*" }, program:struct("node").fields[2])
  end)

  it("refuses a field of the same name in another place, however it is passed", function()
    local swapped = clw.struct("place", { { "lng", "float" }, { "lat", "float" } })
    local err = h.raises(REFUSED, k.latitude, 1, ctx:buffer(swapped, 1), out)
    h.contains(err.message, "'lng' is at byte 0", "at byte 4")
    h.contains(err.hint, "kernel.args[1].struct")
    h.raises(REFUSED, k.by_value, 1, clw.value(swapped, {}), out)
    h.raises(REFUSED, k.scratch, 1, clw.local_mem(swapped, 1))
    local outer = memory { { "c", "char" }, { "stops", swapped, 2 }, { "rest", "ushort", 4 } }
    h.contains(h.raises(REFUSED, k.route, 1, outer, out).message, "stops.lng")
    k.by_value(1, { lat = 1, lng = 2 }, out)
    assert.equal(1, out[1])
  end)

  it("refuses an integer for a float, the reverse, and a float of another width", function()
    h.contains(h.raises(REFUSED, k.latitude, 1, memory { { "lat", "int" }, { "lng", "float" } }, out).message, "is int")
    h.raises(REFUSED, k.latitude, 1, memory { { "lat", "double" } }, out)
    h.raises(REFUSED, k.weigh, 1, memory { { "id", "float" }, { "rest", "int", 2 } }, out)
  end)

  it("takes other descriptions of the same bytes, and still refuses a wrong one after them", function()
    for index, described in ipairs {
      memory({ { "a", "float" }, { "b", "float" } }, { { a = 1 } }),
      memory({ { "lat", "float2" } }, { { lat = { 2, 0 } } }),
      memory({ { "bits", "uint", 2 } }, { { bits = { 0x40400000, 0 } } }),
    } do
      for _ = 1, 2 do k.latitude(1, described, out) end
      assert.equal(index, out[1])
    end
    h.raises(REFUSED, k.latitude, 1, memory { { "lng", "float2" } }, out)
  end)

  it("takes a table keyed as the script's struct of the same name is", function()
    clw.struct("place", { { "both", "float2" } })
    k.by_value(1, { both = { 5, 6 } }, out)
    assert.equal(5, out[1])
    k.by_value(1, { lat = 6 }, out)
    assert.equal(6, out[1])
  end)

  it("is not guessed where a field cannot be described, but the others are checked", function()
    for _, name in ipairs { "variant", "secretive", "nameless" } do
      h.contains(h.raises("clw-unsupported", program.struct, program, name).hint, "clw.struct")
    end
    assert.is_nil(k.weigh.args[1].struct)
    h.raises(REFUSED, k.weigh, 1, memory { { "weight", "float" }, { "rest", "int", 2 } }, out)
  end)

  it("gives hints that cure", function()
    h.contains(h.raises(REFUSED, k.latitude, 1, memory { { "lat", "float" } }, out).hint, "kernel.args[1].struct")
    h.contains(h.raises(REFUSED, k.latitude, 1, out, out).hint, "kernel.args[1].struct")
    k.latitude(1, ctx:buffer(k.latitude.args[1].struct, { { lat = 8 } }), out)
    assert.equal(8, out[1])

    h.contains(h.raises(REFUSED, k.weigh_value, 1, { weight = 9 }, out).hint, "clw.value", "clw.struct of 12 bytes")
    local described = clw.struct("described", { { "id", "int" }, { "u", "uchar", 4 }, { "weight", "float" } })
    k.weigh_value(1, clw.value(described, { weight = 9 }), out)
    assert.equal(9, out[1])

    local twice, source = clw.struct("twice", { { "a", "int" } }), "typedef struct { int a, b; } twice;"
    local err = h.raises("clw-build-failed", ctx.program, ctx, source, { types = twice })
    h.contains(err.hint, 'program:struct("twice")')
    assert.equal(8, ctx:program(source):struct("twice").size)
  end)

  it("says what is wrong with a name", function()
    h.contains(h.raises("clw-invalid-argument", program.struct, program, "plaice").hint, "'place'")
    for _, name in ipairs { "mode", "", "a; b", 1 } do
      h.raises("clw-invalid-argument", program.struct, program, name)
    end
  end)

  it("is kept by a binary", function()
    local built = ctx:program [[typedef struct __attribute__((packed)) { char c; float f; } odd;
      kernel void k(global odd *p, global float *out) { *out = p[1].f; }]]
    local loaded = ctx:program { binary = built:binary() }
    assert.equal(built:struct "odd", loaded:struct "odd")
    loaded:kernel()(1, ctx:buffer(loaded:struct "odd", { {}, { f = 2 } }), out)
    assert.equal(2, out[1])
    h.raises(REFUSED, loaded:kernel(), 1, memory { { "f", "uchar", 5 } }, out)
  end)

  it("costs no build beyond the one that resolves its name", function()
    local compiler = require "clw.internal.program.compiler"
    local build = spy.on(compiler, "build")
    h.defer(function() build:revert() end)
    local own = ctx:program "typedef struct { int a; } one; kernel void k(global one *p) {}"
    assert.spy(build).called(1)
    own:kernel()(1, ctx:buffer(own:struct "one", 1))
    assert.spy(build).called(2)
  end)
end)
