local clw = require "clw"
local h = require "spec.support.helper"

describe("program:binary", function()
  local binary = require "clw.internal.program.binary"
  local ctx, bytes

  setup(function()
    ctx = h.shared_context()
    bytes = ctx:program([[
      typedef float real;
      typedef struct { real by; } stride;
      typedef struct { int n; stride steps[2]; } plan;
      kernel void advance(global real *x, real a, plan p) { x[0] = a + p.n * p.steps[1].by; }
    ]]):binary()
  end)

  local function refused(damaged) return h.raises("clw-invalid-binary", ctx.program, ctx, { binary = damaged }) end

  it("runs in another process, with its typedefs and structs still resolved", function()
    h.exits(h.run_lua([[
      local ctx = require("clw").context()
      local program = ctx:program { binary = assert(io.open(arg[1], "rb")):read("a") }
      local kernel, x = ctx:kernel { binary = program:binary() }, ctx:buffer("float", 1)
      kernel(1, x, 2, { n = 3, steps = { {}, { by = 0.5 } } })
      assert(x[1] == 3.5)
      assert(select(2, pcall(kernel, 1, ctx:buffer("int", 1), 2, {})).code == "clw-invalid-kernel-arg")
    ]], { args = { h.write_file(h.temp_dir() .. "/advance.bin", bytes) } }))
  end)

  it("is refused when cut, extended or altered anywhere", function()
    math.randomseed(4)
    for round = 1, 60 do
      local at = round <= 30 and round or math.random(#bytes)
      refused(bytes:sub(1, at - 1))
      refused(bytes:sub(1, at - 1) .. string.char(bytes:byte(at) ~ 1 << math.random(0, 7)) .. bytes:sub(at + 1))
    end
    refused(bytes .. "\n")
    refused((bytes:gsub("\r\n", "\n")))
    h.contains(refused(bytes:sub(1, 8) .. "\2" .. bytes:sub(10)).message, "version 2")
  end)

  it("is refused on another device or driver, naming both", function()
    local device = ctx.device
    local older = { name = device.name, platform = device.platform, version = device.version, driver_version = "0.1" }
    h.contains(refused(binary.encode({ older }, { "not for this driver" }, {})).message, "0.1", device.driver_version)
  end)

  it("takes no defines", function()
    h.raises("clw-invalid-argument", ctx.program, ctx, { binary = bytes }, { defines = { A = 1 } })
  end)

  it("keeps format version 1", function()
    local path = h.temp_dir() .. "/pinned.bin"
    h.python([[
import struct, sys, zlib
n = lambda value: struct.pack("<I", value)
s = lambda text: n(len(text)) + text
body = (n(1) + s(b"Chip (P 1; D 2; driver 3)") + s(b"\x00code")
  + n(2) + s(b"B") + n(0) + s(b"a") + n(2)
  + s(b"x") + s(b"word*") + s(b"global") + s(b"pointer") + s(b"") + s(b"int") + n(3) + n(0) + n(0) + s(b"")
  + s(b"y") + s(b"box") + s(b"private") + s(b"value") + s(b"") + s(b"box") + n(0) + n(12) + n(4)
  + s(b"box") + n(2) + s(b"sides") + s(b"float") + n(2) + s(b"lid") + s(b"") + n(0)
  + s(b"lid") + n(1) + s(b"shut") + s(b"int") + n(0))
open(sys.argv[1], "wb").write(b"\x89CLW\r\n\x1a\n" + struct.pack("<IQI", 1, len(body), zlib.crc32(body)) + body)
]], { path })
    local pinned = h.read_file(path)
    local devices = { { name = "Chip", platform = { version = "P 1" }, version = "D 2", driver_version = "3" } }
    local binaries, signatures = binary.decode(pinned, devices)
    assert.same({ "\0code" }, binaries)
    assert.same({ name = "x", type = "word*", address_space = "global", kind = "pointer", element = "int", const = true,
      signless = true }, signatures.a[1])
    assert.same({ 12, 4, 8 }, { signatures.a[2].size, signatures.a[2].align, signatures.a[2].struct:offset("lid") })
    assert.equal(pinned, binary.encode(devices, binaries, signatures))
  end)
end)

describe("SPIR-V", function()
  local spirv = require "clw.internal.program.spirv"

  local function instruction(opcode, ...)
    local operands = ""
    for _, operand in ipairs { ... } do
      local format = type(operand) == "string" and "c" .. #operand // 4 * 4 + 4 or "<I4"
      operands = operands .. format:pack(operand)
    end
    return ("<I2 I2"):pack(opcode, 1 + #operands // 4) .. operands
  end

  -- kernel void add(global float *out, global const uint *in, float a, uchar c) { *out = *in + a + c; }
  local VOID, FLOAT, INT, CHAR, FLOATS, INTS, SIGNATURE, ADD, OUT, IN, A, C = table.unpack(h.sequence(12))
  local function module(extra)
    return table.concat {
      ("<I4 I4 I4 I4 I4"):pack(0x07230203, 0x10000, 0, 20, 0),
      instruction(17, 4), instruction(17, 6), instruction(17, 39), instruction(14, 2, 2), -- capabilities, memory model
      instruction(15, 6, ADD, "add"), extra or "",
      instruction(5, OUT, "out"), instruction(5, IN, "in"), instruction(5, A, "a"),
      instruction(71, IN, 38, 6), instruction(71, C, 38, 0), -- not written; zero-extended
      instruction(19, VOID), instruction(22, FLOAT, 32), instruction(21, INT, 32, 0), instruction(21, CHAR, 8, 0),
      instruction(32, FLOATS, 5, FLOAT), instruction(32, INTS, 5, INT),
      instruction(33, SIGNATURE, VOID, FLOATS, INTS, FLOAT, CHAR),
      instruction(54, VOID, ADD, 0, SIGNATURE),
      instruction(55, FLOATS, OUT), instruction(55, INTS, IN), instruction(55, FLOAT, A), instruction(55, CHAR, C),
      instruction(248, 13), instruction(61, INT, 14, IN), -- label, load
      instruction(112, FLOAT, 15, 14), instruction(112, FLOAT, 16, C), -- to float
      instruction(129, FLOAT, 17, 15, A), instruction(129, FLOAT, 18, 17, 16), -- add
      instruction(62, OUT, 18), instruction(253), instruction(56), -- store, return, end
    }
  end

  local function summary(bytes)
    local parts = {}
    for index, p in ipairs(select(2, spirv.read(bytes)).add) do
      local words = { p.address_space, p.const and "const" or "-", p.element, p.name, p.signless and "+/-" }
      parts[index] = table.concat(words, " ")
    end
    return parts
  end

  it("gives the signatures that drivers do not", function()
    local expected = { "global - float out", "global const int in +/-", "private - float a", "private - uchar arg4" }
    assert.same(expected, summary(module()))
    assert.same(expected, summary((module():gsub("....", string.reverse))))
    expected[2] = "global const uint in"
    assert.same(expected, summary(module(instruction(7, 19, "kernel_arg_type.add.real*,uint*,real,uchar,"))))
  end)

  it("runs by its signature, also from a binary, or else is unsupported", function()
    local ctx = h.context()
    if not (ctx.device.il_version or ""):find("SPIR-V", 1, true) then
      return h.contains(h.raises("clw-unsupported", ctx.program, ctx, { il = module() }), "SPIR-V")
    end
    local program = ctx:program { il = module() }
    for _, kernel in ipairs { program:kernel(), ctx:kernel { binary = program:binary() } } do
      local out = ctx:buffer("float", 1)
      kernel(1, out, ctx:buffer("uint", { 1000 }), 2, 200)
      assert.equal(1202, out[1])
      h.raises("clw-invalid-kernel-arg", kernel, 1, out, out, 2, 200)
      h.raises("clw-invalid-kernel-arg", kernel, 1, 0, ctx:buffer("int", 1), 2, 200)
    end
  end)

  it("is refused when cut short anywhere, or meant for Vulkan", function()
    local whole = module()
    for length = 0, #whole - 1 do h.raises("clw-invalid-binary", spirv.read, whole:sub(1, length)) end
    h.contains(h.raises("clw-invalid-binary", spirv.read, module(instruction(15, 5, ADD, "main"))), "Vulkan")
  end)

  it("is read or refused, whatever is altered", function()
    math.randomseed(7)
    local whole = module()
    for _ = 1, h.soak and 100000 or 1000 do
      local at = math.random(#whole)
      local read, err = pcall(spirv.read, whole:sub(1, at - 1) .. string.char(math.random(0, 60)) .. whole:sub(at + 1))
      assert(read or clw.is_error(err) and err.code == "clw-invalid-binary", err)
    end
  end)
end)
