local clw = require "clw"
local h = require "spec.support.helper"
local memories = require "spec.support.memories"

local pair = clw.struct("pair", { { "tag", "char" }, { "weight", "float" } })
local body = clw.struct("body", {
  { "id", "uchar" }, { "position", "float3" }, { "links", pair, 2 }, { "counts", "short", 3 }, { "mass", "long" },
})

local SAMPLE = {
  id = 7, position = { 1, 2, 3 }, links = { { tag = -1, weight = 0.5 }, { tag = 2, weight = 8 } }, counts = { 4, 5, 6 },
  mass = 1 << 40,
}

-- An element as plain nested tables.
local function plain(value)
  if type(value) ~= "table" then return value end
  local copy = {}
  for key, inner in pairs(value) do copy[key] = plain(inner) end
  return copy
end

describe("a struct", function()
  local ctx, k
  setup(function()
    ctx = h.shared_context()
    k = ctx:program([[
      kernel void grow(global body *bodies) {
        bodies[1] = bodies[0];
        bodies[1].position.z += 1; bodies[1].links[1].weight *= 2; bodies[1].counts[2] += 1; bodies[1].mass += 1;
      }
      kernel void store(global body *out, char before, body value, char after) {
        *out = value;
        out->id += before + after;
      }
    ]], { types = { body } }):kernels()
  end)

  it("has the size, alignment and offsets that the device computes", function()
    local TYPES = {
      "char", "uchar3", "short", "ushort3", "int", "float2", "float3", "long", "long3", "char16", "intx8", "long16",
    }
    local structs, fields_of = { pair, body }, { { "tag", "weight" }, { "id", "position", "links", "counts", "mass" } }
    math.randomseed(4)
    for number = 1, 40 do
      local fields, names, name = {}, {}, "random" .. number
      for i = 1, math.random(6) do
        local choice = math.random(10)
        local dtype = choice == 1 and structs[math.random(#structs)] or choice == 2 and name .. "*"
          or choice == 3 and "float*"
        names[i] = "field" .. i
        fields[i] = { names[i], dtype or TYPES[math.random(#TYPES)], math.random(4) == 1 and math.random(3) or nil }
      end
      structs[#structs + 1], fields_of[#structs + 1] = clw.struct(name, fields), names
    end

    local lines, expected = {}, {}
    local function measure(expression, value)
      lines[#lines + 1], expected[#expected + 1] = ("out[%d] = %s;"):format(#expected, expression), value
    end
    for i, struct in ipairs(structs) do
      measure(("sizeof(%s)"):format(struct.name), struct.size)
      measure(("__alignof__(%s)"):format(struct.name), struct.align)
      for _, field in ipairs(fields_of[i]) do
        local address = ("&((global %s *)out)->%s"):format(struct.name, field)
        measure(("(global char *)%s - (global char *)out"):format(address), struct:offset(field))
      end
    end
    local out = ctx:buffer("long", #expected)
    local source = "kernel void measure(global long *out) {\n" .. table.concat(lines, "\n") .. "}"
    ctx:kernel(source, { types = structs })(1, out)
    assert.same(expected, out:totable())
  end)

  for _, memory in ipairs(memories) do
    it("is an element of " .. memory.name, function()
      local bodies = memory.new(ctx, body, { SAMPLE, { id = 1 } })
      assert.same({ "body", body, 2, 2 * body.size }, { bodies.dtype, bodies.struct, #bodies, bodies.size })
      assert.same(SAMPLE, plain(bodies[1]))
      assert.same({ 0, 0, 0 }, plain(bodies[2].counts))
      bodies:set(2, "position", { 9, 8, 7 })
      assert.same({ 1, { 9, 8, 7 } }, { bodies[2].id, plain(bodies[2].position) })
      bodies[1] = { mass = 3 }
      assert.same({ 0, 3 }, { bodies[1].id, bodies[1].mass })
      bodies:fill(SAMPLE)
      assert.same({ SAMPLE, SAMPLE }, plain(bodies:totable()))
      if memory.on_device then
        k.grow(1, bodies)
        local grown = bodies[2]
        assert.same({ 4, 16, 7, SAMPLE.mass + 1 },
          { grown.position[3], grown.links[2].weight, grown.counts[3], grown.mass })
      end
    end)
  end

  it("fills memory though its size is no power of two", function()
    local triple = clw.struct("triple", { { "values", "uchar", 3 } })
    local buffer = ctx:buffer(triple, 1002)
    buffer:slice(2, -2):fill { values = { 1, 2, 3 } }
    assert.equal("\0\0\0" .. ("\1\2\3"):rep(1000) .. "\0\0\0", buffer:tobytes())
  end)

  it("is passed by value", function()
    local out = ctx:buffer(body, 1)
    k.store(1, out, 1, SAMPLE, -1)
    assert.same(SAMPLE, plain(out[1]))
    k.store(1, out, 1, out[1], 1)
    assert.equal(9, out[1].id)
    k.store(1, out, 0, clw.value(body, { id = 3 }), 0)
    assert.same({ 3, 0 }, { out[1].id, out[1].mass })
    h.contains(h.raises("clw-invalid-kernel-arg", k.store, 1, out, 0, { id = 300 }, 0), "value", "id")
  end)

  it("is refused where the kernel's has another size", function()
    local theirs = ctx:program([[
      typedef struct { char tag; float weight; float extra; } pair;
      kernel void by_pointer(global pair *pairs) {}
      kernel void by_value(pair one) {}
    ]]):kernels()
    h.contains(h.raises("clw-invalid-kernel-arg", theirs.by_pointer, 1, ctx:buffer(pair, 3)).message, "8", "12")
    h.raises("clw-invalid-kernel-arg", theirs.by_value, 1, clw.value(pair, {}))
    h.raises("clw-invalid-kernel-arg", k.grow, 1, ctx:buffer(pair, 100))
  end)

  it("is read as a read-only copy, to any depth", function()
    local bodies = clw.array(body, { SAMPLE })
    for _, assign in ipairs {
      function() bodies[1].id = 1 end,
      function() bodies[1].position[1] = 1 end,
      function() bodies[1].counts[1] = 1 end,
      function() bodies[1].links[1].tag = 1 end,
    } do
      h.contains(h.raises("clw-invalid-argument", assign).hint, ":set(")
    end
  end)

  it("refuses unknown fields and values that do not fit, and stores nothing", function()
    local bodies = clw.array(body, { SAMPLE })
    h.contains(h.raises("clw-invalid-argument", function() bodies[1] = { id = 1, mas = 2 } end).hint, "mass")
    h.contains(h.raises("clw-invalid-argument", bodies.set, bodies, 1, "mas", 2).hint, "mass")
    h.contains(h.raises("clw-invalid-argument", body.offset, body, "mas").hint, "mass")
    h.contains(h.raises("clw-invalid-argument", function() return bodies[1].mas end).hint, "mass")
    for _, value in ipairs {
      1, { 7 }, { counts = { 1, 2, 3, 4 } }, { counts = 1 }, { links = { {}, { tag = 200 } } },
    } do
      h.raises("clw-invalid-argument", function() bodies[1] = value end)
    end
    assert.same(SAMPLE, plain(bodies[1]))
  end)

  it("is not mistaken for another of the same size or name", function()
    local twin = clw.struct("pair", { { "weight", "float" }, { "tag", "char" } })
    local pairs_ = clw.array(pair, 2)
    h.raises("clw-invalid-argument", pairs_.write, pairs_, clw.array(twin, 2))
    h.raises("clw-invalid-argument", clw.array, "int", pairs_)
    local lookalike = clw.struct("lookalike", { { "words", "int4", body.size // 16 } })
    h.contains(h.raises("clw-invalid-kernel-arg", k.grow, 1, ctx:buffer(lookalike, 2)), "lookalike", "body")
  end)

  it("may have fields named like the keys of an initializer", function()
    local record = clw.struct("record", { { "bytes", "int" }, { "shape", "int" } })
    assert.equal(5, clw.array(record, { { bytes = 4, shape = 5 } })[1].shape)
  end)

  it("lives as long as memory of its type", function()
    local function make()
      local inner = clw.struct("inner", { { "x", "int" } })
      return clw.array(clw.struct("outer", { { "part", inner } }), { { part = { x = 4 } } })
    end
    local array = make()
    h.collect()
    assert.equal(4, array[1].part.x)
  end)

  it("refuses a malformed declaration", function()
    for number, fields in ipairs {
      {}, 5, { "x" }, { { "x" } }, { { "x", "flaot" } }, { { "x", "int" }, { "x", "int" } },
      { { "not a name", "int" } },
      { { "x", "int", 0 } }, { { "x", "int", -1 } }, { { "x", "int", 1.5 } }, { { "x", "long16", 1 << 60 } },
      { { "x", "bad" } }, { { "x", "*" } }, { { "x", "int; int y*" } }, { x = "int" },
    } do
      assert.is_true(clw.is_error(select(2, pcall(clw.struct, "bad", fields))), number)
    end
    for _, name in ipairs { "", "two words", "1st", "float", 5 } do
      h.raises("clw-invalid-argument", clw.struct, name, { { "x", "int" } })
    end
  end)
end)
