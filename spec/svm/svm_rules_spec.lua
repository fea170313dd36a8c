-- PoCL forgives missed maps and undeclared pointers. The layer does not: it fails a run that breaks a rule of SVM.
local clw = require "clw"
local h = require "spec.support.helper"
local layer = require "spec.support.layer"

local PRELUDE = [[
  layer.pose("coarse_svm")
  local checks, list = require "spec.support.checks", require "spec.support.linked_list"
  local ctx = clw.context()
  local k = require("spec.support.kernels").of(ctx)
]]

describe("coarse SVM keeps the rules #layer", function()
  local function run(source)
    h.needs((clw.device().svm_capabilities or {}).coarse_grain_buffer, "SVM")
    layer.run(PRELUDE .. source)
  end

  it("with one map for a loop of 100,000 stores, and none between kernels", function()
    run [[
      local s = ctx:svm("int", 100000)
      layer.reset_calls()
      for i = 1, #s do s[i] = i end
      for i = 1, #s do s[i] = s[i] + 1 end
      assert.is_true(layer.calls("clEnqueueSVMMap") <= 1)
      layer.reset_calls()
      for _ = 1, 5 do k.add(1, s, #s, 1) end
      assert.same({ 0, 1 }, { layer.calls("clEnqueueSVMMap"), layer.calls("clEnqueueSVMUnmap") })
      assert.equal(100006, s[#s])
      assert.equal(1, layer.calls("clEnqueueSVMMap"))
    ]]
  end)

  it("where host access, maps, copies and kernels on several queues alternate", function()
    run [[
      local s, other, buffer = ctx:svm("int", { 1, 2, 3, 4 }), ctx:svm("int", 4, { align = 4096 }), ctx:buffer("int", 4)
      s[1] = 10
      k.copy({ 1, queue = ctx:queue() }, s, other, 4, k.slow)
      k.copy({ 1, queue = ctx:queue() }, s, buffer, 4, 0)
      assert.equal(2, s[2])
      do
        local left <close>, right = s:slice(1, 2):map(), s:slice(3, 4):map("r")
        left[2] = right[2]
        right:release()
      end
      other:slice(3):write_async(s:slice(1, 2))
      s:write_async(buffer)
      other:slice(1, 1):fill(7)
      other:read_async(buffer)
      assert.same({ { 10, 2, 3, 4 }, { 7, 2, 10, 4 } }, { s:totable(), buffer:totable() })
    ]]
  end)

  it("for memory that only stored pointers lead to", function()
    run [[
      local walk, total = list.kernels(ctx), ctx:buffer("int", 1)
      local head, last = list.build(ctx, 20)
      walk.sum(1, head, total, 99, 0)
      assert.equal(210, total[1])
      last:set(1, "value", 0)
      last:set(1, "next", list.build(ctx, 2):pointer(1))
      walk.sum({ 1, queue = ctx:queue() }, head, total, 99, 0)
      assert.equal(193, total[1])
      walk.assign(1, ctx:svm(list.node, head), 3, walk.slow)
      assert.equal(3, last[1].next:get().value)
      head:set(1, "next", clw.null)
      last:release()
      checks.collect()
      ctx:trim()
      walk.sum(1, head, total, 99, 0)
      assert.equal(1, total[1])
      walk.sum(1, ctx:svm(list.node, { { value = 5 } }), total, 99, 0)
      assert.equal(5, total[1])
    ]]
  end)

  it("when memory goes while it is mapped, in use, or behind an event that fails", function()
    run [[
      local touched, mapped, busy, held = table.unpack(checks.list(4, function() return ctx:svm("int", { 1 }) end))
      local gate = ctx:user_event()
      touched[1] = 2
      local _map = mapped:map()
      k.fill(1, busy, 1, 1, k.slow)
      held[1] = 3
      k.add({ 1, wait = { gate }, queue = ctx:queue() }, held, 1, 1)
      for _, s in ipairs { touched, mapped, busy } do s:release() end
      ctx:trim()
      gate:fail()
      checks.raises("clw-event-failed", ctx.finish, ctx)
      assert.equal(3, held[1])
      k.add(1, held, 1, 1)
      assert.equal(4, held[1])
    ]]
  end)

  it("and stands in for the finer modes only with fallback", function()
    run [[
      checks.contains(checks.raises("clw-unsupported", ctx.svm, ctx, "int", 1, { mode = "fine" }).hint, "fallback")
      assert.equal("coarse", ctx:svm("int", 1, { mode = "atomics", fallback = true }).mode)
      assert.equal("coarse", ctx:svm("int", 1, { mode = "best" }).mode)
    ]]
  end)
end)

describe("a device without SVM #layer", function()
  it("runs a script with fallback, until it stores a pointer", function()
    layer.run [[
      layer.pose("opencl_1_2")
      local checks, ctx = require "spec.support.checks", clw.context()
      checks.contains(checks.raises("clw-unsupported", ctx.svm, ctx, "int", 1).hint, "fallback = true")
      local s = ctx:svm("int", { 1, 2 }, { mode = "best", fallback = true, pages = true })
      s[1] = 5
      require("spec.support.kernels").of(ctx).add(1, s, 2, 1)
      assert.same({ "buffer", { 6, 3 } }, { s.mode, s:totable() })
      local nodes = ctx:svm(require("spec.support.linked_list").node, 2, { fallback = true })
      checks.contains(checks.raises("clw-unsupported", nodes.set, nodes, 1, "next", nodes:pointer(2)), "pointer", "SVM")
    ]]
  end)
end)
