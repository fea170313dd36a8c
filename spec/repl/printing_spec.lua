local clw = require "clw"
local h = require "spec.support.helper"

local function counting(count)
  local values = {}
  for i = 1, count do values[i] = i end
  return values
end

local function lines(...) return table.concat({ ... }, "\n") end

describe("printing memory", function()
  it("shows kind, type, shape and values", function()
    local ctx = h.context()
    assert.equal("clw.buffer<float>[3] {2, 4, 6}", tostring(ctx:buffer("float", { 2, 4, 6 })))
    assert.equal("clw.pinned<int>[2] {-1, 7}", tostring(ctx:pinned("int", { -1, 7 })))
    assert.equal("clw.array<uchar>[0] {}", tostring(clw.array("uchar", 0)))
    assert.equal("clw.array<int>[] {5}", tostring(clw.array("int", { 5 }):reshape {}))
    assert.equal("clw.buffer<int>[2] {3, 4}", tostring(ctx:buffer("int", counting(5)):slice(3, 4)))
  end)

  it("shows each number with the digits that its type has", function()
    assert.equal("clw.array<float>[5] {0.1, 1e+20, inf, -inf, nan}",
      tostring(clw.array("float", { 0.1, 1e20, 1 / 0, -1 / 0, 0 / 0 })))
    assert.equal("clw.array<half>[1] {0.3333}", tostring(clw.array("half", { 1 / 3 })))
    assert.equal("clw.array<double>[1] {0.33333333333333}", tostring(clw.array("double", { 1 / 3 })))
    assert.equal("clw.array<ulong>[2] {18446744073709551615, 9223372036854775808}",
      tostring(clw.array("ulong", { -1, math.mininteger })))
  end)

  it("cuts a long array in the middle, and adds its size and label", function()
    assert.equal('clw.array<int>[1024] {1, 2, 3, 4, ..., 1021, 1022, 1023, 1024} -- 4 KiB, "a\\nb\\27"',
      tostring(clw.array("int", counting(1024), { label = "a\nb\27" })))
  end)

  it("shows a matrix as aligned rows", function()
    assert.equal(lines("clw.array<int>[2, 3] {", "  {  1,  20,   3},", "  {400,   5,  -6}", "}"),
      tostring(clw.array("int", { { 1, 20, 3 }, { 400, 5, -6 } })))
  end)

  it("cuts a large matrix both ways", function()
    assert.equal(lines(
      "clw.buffer<uchar>[12, 20] {",
      "  {  1,   2,   3, ...,  18,  19,  20},",
      "  { 21,  22,  23, ...,  38,  39,  40},",
      "  { 41,  42,  43, ...,  58,  59,  60},",
      "  ...,",
      "  {181, 182, 183, ..., 198, 199, 200},",
      "  {201, 202, 203, ..., 218, 219, 220},",
      "  {221, 222, 223, ..., 238, 239, 240}",
      "}"), tostring(h.context():buffer("uchar", counting(240)):reshape(12, 20)))
  end)

  it("nests further dimensions, and stays short with eight", function()
    assert.equal(lines("clw.array<int>[2, 2, 2] {", "  {{1, 2},", "   {3, 4}},", "  {{5, 6},", "   {7, 8}}", "}"),
      tostring(clw.array("int", counting(8)):reshape(2, 2, 2)))
    local _, line_count = tostring(clw.array("uchar", { shape = { 5, 5, 5, 5, 5, 5, 5, 5 } })):gsub("\n", "")
    assert.is_true(line_count < 400)
  end)

  it("shows vectors as lists, and structs by field in the order declared", function()
    local vectors = clw.array("float2", { { 1, 2.5 }, { 3, 4 } })
    assert.equal("clw.array<float2>[2] {{1, 2.5}, {3, 4}}", tostring(vectors))
    assert.equal("{1, 2.5}", tostring(vectors[1]))
    local node = clw.struct("node", { { "value", "int" }, { "weights", "float", 20 }, { "next", "node*" } })
    local shown = "{value = 7, weights = {0, 0, 0, ..., 0, 0, 0}, next = null}"
    local nodes = clw.array(node, { { value = 7 }, { value = 7 } })
    assert.equal("{next = null, value = 7, weights = {0, 0, 0, ..., 0, 0, 0}}", tostring(nodes[1]))
    assert.equal(lines("clw.array<node>[2] {", "  " .. shown .. ",", "  " .. shown, "}"), tostring(nodes))
  end)

  it("names a mapped file", function()
    local path = h.temp_dir() .. "/x.npy"
    clw.save(path, clw.array("int", { 1 }))
    assert.equal(('clw.array<int>[1] {1} -- file "%s", read-only'):format(path), tostring(clw.open(path)))
  end)

  it("neither waits for a user event, nor trips over a map, nor swallows a failure", function()
    local ctx = h.context()
    local buffer, other, gate = ctx:buffer("int", { 1, 2 }), ctx:buffer("int", { 3 }), ctx:user_event()
    do
      local _view <close> = buffer:map()
      h.contains(buffer, "clw.buffer<int>[2]", "not readable now")
    end
    buffer:write_async(clw.array("int", 2), { wait = { gate } })
    h.contains(buffer, "not readable now")
    h.contains(other, "clw.buffer<int>[1]")
    gate:fail()
    h.contains(buffer, "not readable now")
    h.raises("clw-event-failed", ctx.finish, ctx)
  end)

  it("lets Ctrl-C stop a loop that prints", function()
    local script = [[
      local array = require("clw").array("float", {shape = {10, 10}})
      local _finger = io.popen("sleep 0.2; kill -INT $PPID")
      while true do tostring(array) end]]
    h.contains(h.exits(h.run_lua(script, { timeout = 20 }), 1).stderr, "interrupted")
  end)

  it("does not copy a large buffer", function()
    local trace = h.temp_dir() .. "/trace.json"
    h.exits(h.run_lua([[
      local ctx = require("clw").context()
      local buffer = ctx:buffer("uchar", 2 ^ 22)
      buffer:fill(7)
      assert(tostring(buffer):find("7, ..., 7", 1, true) and tostring(buffer:reshape(2048, 2048)))
    ]], { env = { CLW_TRACE = trace } }))
    local copied = 0
    for line in io.lines(trace) do
      copied = copied + (line:find('"name": ?"read') and line:match('"bytes": ?(%d+)') or 0)
    end
    assert.equal(8 + 36, copied)
  end)
end)

describe("printing objects", function()
  local SOURCE = "kernel void scale(float a, global const float4 *x, local int *t, constant uint *c) {}"

  local function every_object(ctx)
    local kernel = ctx:kernel(SOURCE)
    local objects = { context = ctx, queue = ctx:queue(), event = ctx:user_event(), kernel = kernel,
      program = kernel.program, memory = ctx:buffer("int", 1) }
    objects.event:complete()
    if ctx.device.image_support then
      objects.image = ctx:image { format = "rgba", dtype = "unorm_int8", width = 4, height = 2 }
      objects.sampler = ctx:sampler { filter = "linear", addressing = "clamp" }
    end
    return objects
  end

  it("says what each one is", function()
    local ctx = h.context { budget = "1MiB" }
    local objects, name = every_object(ctx), ctx.device.name
    h.contains(ctx, "clw.context", name, "of 1 MiB in use")
    h.contains(ctx.device, "clw.device", name, ctx.device.type, "iB", "OpenCL")
    h.contains(ctx.device.platform, "clw.platform", ctx.device.platform.name)
    h.contains(objects.queue, "clw.queue", name, "in order", "profiling")
    assert.equal("clw.event (user, complete)", tostring(objects.event))
    assert.equal("clw.program {scale}", tostring(objects.program))
    assert.equal("clw.program {step}", tostring(objects.program.context:program "kernel void step(global int *x) {}"))
    assert.equal("clw.kernel " .. SOURCE:match("scale%b()"), tostring(objects.kernel))
    assert.equal("clw.local_mem<float>[64]", tostring(clw.local_mem("float", 64)))
    assert.equal("clw.value<int2> {1, 2}", tostring(clw.value("int2", { 1, 2 })))
    assert.equal("clw.null", tostring(clw.null))
    h.contains(clw.struct("pair", { { "a", "char" }, { "b", "int" } }), "clw.struct pair (8 B, aligned to 4)", "int b;")
    if objects.image then
      h.contains(objects.image, "clw.image", "rgba", "unorm_int8", "4 x 2")
      h.contains(objects.sampler, "clw.sampler", "linear", "clamp")
    end
  end)

  it("shows a pointer's type and address, also inside a struct", function()
    local ctx = h.context()
    h.needs(next(ctx.device.svm_capabilities or {}), "SVM")
    local nodes = ctx:svm(clw.struct("link", { { "next", "link*" } }), 2)
    nodes[1] = { next = nodes:pointer(2) }
    local address = ("0x%x"):format(nodes.address + nodes.element_size)
    assert.equal("clw.pointer<link> " .. address, tostring(nodes:pointer(2)))
    assert.equal(("clw.svm<link>[2] {{next = %s}, {next = null}} -- coarse"):format(address), tostring(nodes))
  end)

  it("shows a pipe #layer", function()
    local script = 'layer.pose("pipes"); print(clw.context():pipe("int2", 16, {label = "jobs"}))'
    assert.matches('^clw%.pipe<int2>%[16%] %(%d+ B, "jobs"%)\n$', require("spec.support.layer").run(script).stdout)
  end)

  it("shows an event's state without waiting for it", function()
    local ctx = h.context()
    local gate = ctx:user_event()
    local event = ctx:buffer("int", 4):write_async(clw.array("int", 4), { wait = { gate } })
    h.contains(event, "queued")
    gate:complete()
    assert.matches("complete, [%d.]+ %a?s%)$", tostring(event:wait()))
    assert.matches("^queued +%d+ ns\nsubmit .*\nstart .*\nfinish +%d+ ns +%+[%d.]+ %a?s$", tostring(event:profile()))
  end)

  it("says that an object is released, by itself or with its context", function()
    for class, object in pairs(every_object(h.context())) do
      object:release()
      assert.equal("clw." .. class .. " (released)", tostring(object))
    end
    local ctx = h.context()
    local objects = every_object(ctx)
    local reports = { objects.queue:info(), objects.kernel:info(), ctx:info(), ctx:memory(), objects.kernel.args }
    ctx:release()
    for class, object in pairs(objects) do assert.equal("clw." .. class .. " (released)", tostring(object)) end
    for _, report in ipairs(reports) do assert.not_matches("cannot be shown", tostring(report)) end
  end)

  it("has a printer for every class and table of the core", function()
    local private = require("clw.core").private
    local printers = {}
    for _, module in ipairs { "memory", "objects", "tables" } do
      for name in pairs(require("clw.internal.printing." .. module)) do printers[name] = true end
    end
    for _, kinds in ipairs { private.classes, private.printers } do
      for name in pairs(kinds) do assert.is_true(printers[name], name) end
    end
  end)

  it("does not raise when a script has spoilt a list, or calls __tostring by hand", function()
    local devices = clw.devices()
    devices[1] = "junk"
    h.contains(devices, "clw.devices (cannot be shown")
    h.contains(getmetatable(devices).__tostring(nil), "cannot be shown")
  end)
end)

describe("printing lists and reports", function()
  it("shows devices and platforms as tables", function()
    local device = clw.devices()[1]
    assert.matches("^#  name +type +units +memory  version +platform\n1  ", tostring(clw.devices()))
    h.contains(clw.devices(), device.name, device.platform.name)
    h.contains(clw.platforms(), "vendor", device.platform.vendor)
    assert.equal("no OpenCL devices", tostring(clw.devices("no such device")))
  end)

  it("shows every list that a field or call returns", function()
    local ctx = h.context()
    local program = ctx:program "kernel void f(global int *x) {}"
    assert.equal("{2, 3}", tostring(clw.array("int", { shape = { 2, 3 } }).shape))
    local kernel, buffer = program:kernel(), ctx:buffer("int", 1)
    for _, object in ipairs { ctx, ctx.device, ctx.device.platform, ctx.default_queue, program, kernel, buffer } do
      for name, value in pairs(object:info()) do assert.not_matches("table: ", name .. " " .. tostring(value)) end
    end
    for _, list in ipairs { program:kernels(), kernel.args, clw.limits.groups(kernel, 64), ctx:memory().allocations,
      clw.struct("one", { { "x", "int" } }).fields, ctx.device.image_support and ctx:image_formats() or nil } do
      assert.not_matches("table: ", tostring(list))
    end
  end)

  it("shows info with sizes in units, counts as they are, and no table addresses", function()
    local ctx = h.context { limits = { local_mem_size = "16KiB", max_work_group_size = 64 } }
    local shown = tostring(ctx.device:info())
    assert.matches("\nlocal_mem_size +16 KiB\n", shown)
    assert.matches("\nmax_work_group_size +64\n", shown)
    assert.matches("\nmem_base_addr_align +%d+ bits\n", shown)
    assert.not_matches("table: ", shown)
    assert.not_matches("\0", tostring(ctx:program("kernel void f(global int *x) {}"):info()))
    h.contains(ctx.device.extensions, (next(ctx.device.extensions)))
  end)

  it("shows the largest allocations of a memory report, and sums up the rest", function()
    local ctx, kept = h.context { budget = "8MiB" }, {}
    for i = 1, 25 do kept[i] = ctx:buffer("uchar", i == 25 and 2 ^ 20 or 1024, { label = "part " .. i }) end
    local shown = tostring(ctx:memory())
    assert.matches("^budget +8 MiB\nused +1.02 MiB\n", shown)
    assert.matches('\nallocations +' .. #kept .. '\n +1 MiB  buffer  "part 25" +[^\n]*printing_spec.lua:%d+\n', shown)
    assert.matches("\n +5 KiB  5 more$", shown)
  end)

  it("uses colour only on a terminal, and not with NO_COLOR", function()
    local on_terminal = [[
import os, pty, sys
os.environ.update(dict(pair.split("=", 1) for pair in sys.argv[2:]))
pty.spawn([sys.argv[1], "-e", "print(require('clw').devices())"])]]
    local function coloured(...)
      local preload = "LD_PRELOAD=" .. (os.getenv("LD_PRELOAD") or "")
      local output = h.python(on_terminal, { h.lua, preload, "TERM=xterm", "NO_COLOR=", ... }).stdout
      h.contains(output, "platform")
      return output:find("\27[", 1, true) ~= nil
    end
    assert.is_true(coloured())
    assert.is_false(coloured("NO_COLOR=1"))
    assert.is_false(coloured("TERM=dumb"))
    assert.not_matches("\27", h.exits(h.run_lua("print(require('clw').devices())")).stdout)
  end)

  it("loads no formatting code until something is printed", function()
    h.exits(h.run_lua([[
      require "clw"
      for name in pairs(package.loaded) do assert(not name:find("printing%.") and not name:find("help"), name) end
    ]]))
  end)
end)

describe("a pointer into fallback SVM #layer", function()
  it("prints without an address", function()
    require("spec.support.layer").run [[
      layer.pose("no_svm")
      local pointer = clw.context():svm("int", 2, { fallback = true }):pointer(2)
      assert.equal("clw.pointer<int> into a buffer", tostring(pointer))
    ]]
  end)
end)
