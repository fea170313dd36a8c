local clw = require "clw"
local h = require "spec.support.helper"
local kernels = require "spec.support.kernels"
local list = require "spec.support.linked_list"

local node = list.node

for mode, capability in pairs { coarse = "coarse_grain_buffer", fine = "fine_grain_buffer" } do
  describe("a pointer into " .. mode .. " SVM", function()
    local ctx, other_ctx, k
    local options = { mode = mode }
    setup(function()
      ctx, other_ctx = h.shared_context(), h.shared_context()
      k = list.kernels(ctx)
    end)

    local function test(name, body)
      it(name, function()
        h.needs((ctx.device.svm_capabilities or {})[capability], mode .. "-grain SVM")
        body()
      end)
    end
    local function svm(dtype, init) return ctx:svm(dtype, init, options) end
    local function sum(head, steps)
      local total <close> = ctx:buffer("int", 1)
      k.sum({ 1, queue = ctx:queue() }, head, total, steps or 1e6, 0)
      return total[1]
    end
    local function live_allocations()
      ctx:finish()
      h.collect()
      return #ctx:memory().allocations
    end

    test("has the address of its element, and gets it", function()
      local s = svm("long", { 5, 6, 7 })
      local pointer = s:slice(2):pointer(2)
      assert.same({ s.address + 16, 7 }, { pointer.address, pointer:get() })
      assert.equal(s:pointer(3), pointer)
      assert.are_not.equal(s:pointer(2), pointer)
      for _, index in ipairs { 0, 4, -1, math.maxinteger } do h.raises("clw-out-of-range", s.pointer, s, index) end
    end)

    test("is null where it was left out, and null cannot be followed", function()
      local last = svm(node, { { value = 1 } })[1]
      assert.equal(clw.null, last.next)
      assert.equal(0, clw.null.address)
      assert.is_true(clw.is_error(select(2, pcall(clw.null.get, clw.null))))
    end)

    test("links a list that both Lua and a kernel walk", function()
      local nodes = svm(node, 10)
      for i = 1, 10 do nodes[i] = { value = i, next = i < 10 and nodes:pointer(i + 1) or clw.null } end
      assert.same({ 55, 27 }, { sum(nodes), sum(nodes:pointer(8)) })
      assert.equal(3, nodes[1].next:get().next:get().value)
    end)

    test("keeps its target alive through any depth, and no longer than that", function()
      local before = live_allocations()
      local head = list.build(ctx, 100, options)
      assert.equal(before + 100, live_allocations())
      assert.equal(5050, sum(head))
      head:set(1, "next", clw.null)
      assert.equal(before + 1, live_allocations())
    end)

    test("lets its target go when the element is overwritten, in any way", function()
      for name, overwrite in pairs {
        element = function(head) head[1] = {} end,
        fill = function(head) head:fill {} end,
        write = function(head) head:write(clw.array(node, 1)) end,
      } do
        local before, head = live_allocations(), list.build(ctx, 3, options)
        overwrite(head)
        assert.equal(before + 1, live_allocations(), name)
      end
    end)

    test("may form a cycle, which is collected once nothing else reaches it", function()
      local before = live_allocations()
      local function walk_a_ring()
        local first, last = list.build(ctx, 3, options)
        last:set(1, "next", first:pointer(1))
        return sum(first, 7)
      end
      assert.equal(13, walk_a_ring())
      assert.equal(before, live_allocations())
    end)

    test("is carried along by every kind of copy", function()
      for name, copy in pairs {
        constructor = function(head) return svm(node, head) end,
        ["through a host array"] = function(head) return svm(node, head:read()) end,
        ["through a buffer"] = function(head) return svm(node, ctx:buffer(head)) end,
        ["through a table"] = function(head) return svm(node, head:totable()) end,
        fill = function(head)
          local other = svm(node, 3)
          other:fill(head[1])
          other[1] = {}
          return other:slice(3)
        end,
        asynchronous = function(head)
          local other = svm(node, 2):slice(2)
          other:write_async(head)
          return other
        end,
        rectangle = function(head)
          local grid = svm(node, { shape = { 2, 2 } })
          grid:write(head, { origin = { 2, 2 } })
          return grid:slice(4)
        end,
        map = function(head)
          local other = svm(node, 1)
          local map <close> = other:map()
          map[1] = head[1]
          return other
        end,
      } do
        local before, copied = live_allocations(), copy((list.build(ctx, 3, options)))
        assert.equal(before + 3, live_allocations(), name)
        assert.equal(6, sum(copied), name)
      end
    end)

    test("orders commands on the memory that it leads to", function()
      local head, last = list.build(ctx, 4, options)
      local total = ctx:buffer("int", 1)
      k.assign({ 1, queue = ctx:queue() }, head, 5, k.slow)
      assert.equal(5, last[1].value)
      k.sum({ 1, queue = ctx:queue() }, head, total, 4, k.slow)
      last:set(1, "value", 100)
      assert.same({ 20, 115 }, { total[1], sum(head) })
      k.assign({ 1, queue = ctx:queue() }, last, 1, k.slow)
      assert.equal(16, sum(head))
    end)

    test("orders a write through a const parameter's pointer, which is not itself const", function()
      local poke = ctx:kernel(kernels.source .. [[
        kernel void poke_next(global const node *head, uint rounds) { head->next->value = 9 + stall(rounds); }
      ]], "poke_next", { types = { node } })
      local head, last = list.build(ctx, 2, options)
      poke({ 1, queue = ctx:queue() }, head, k.slow)
      assert.equal(9, last[1].value)
    end)

    test("inside a struct passed by value is followed and ordered too", function()
      local through, err = clw.try(ctx.kernel, ctx, kernels.source .. [[
        kernel void through(node head, uint rounds) { head.next->next->value = head.value + stall(rounds); }
      ]], "through", { types = { node }, options = "-cl-std=CL" .. ctx.device.version:match("%d") .. ".0" })
      h.needs(not (err and err.log:find("may not contain pointers")), "pointers in struct parameters")
      local head, last = list.build(ctx, 2, options)
      through({ 1, queue = ctx:queue() }, { value = 8, next = head:pointer(1) }, k.slow)
      assert.equal(8, last[1].value)
    end)

    test("that a kernel stored can be followed from Lua", function()
      local from, to = svm(node, 1), svm(node, { {}, { value = 4 } })
      k.link(1, from, to:pointer(2))
      assert.equal(to:pointer(2), from[1].next)
      assert.equal(4, from[1].next:get().value)
    end)

    test("that leads nowhere is refused when followed from Lua", function()
      local nodes, target = svm(node, 1), svm(node, 1)
      for _, address in ipairs { 8, target.address + 1, target.address + 8, target.address + node.size } do
        k.link_address(1, nodes, address)
        local pointer = nodes[1].next
        assert.equal(address, pointer.address)
        assert.is_true(clw.is_error(select(2, pcall(pointer.get, pointer))))
      end
      k.link_address(1, nodes, 8)
      h.raises("clw-invalid-argument", sum, nodes[1].next)
    end)

    test("cannot be forged from bytes", function()
      local nodes, path = svm(node, 1), h.write_file(h.temp_dir() .. "/nodes.bin", ("\1"):rep(node.size))
      for _, forge in ipairs {
        function() nodes:reinterpret("ulong")[2] = 8 end,
        function() nodes:write(clw.array("ulong", { 1, 8 }):reinterpret(node)) end,
        function() svm(node, { bytes = h.read_file(path) }) end,
      } do
        h.raises("clw-invalid-argument", forge)
      end
      h.raises("clw-unsupported", clw.load, path, { dtype = node })
      h.raises("clw-unsupported", clw.open, path, "r", { dtype = node })
    end)

    test("of another context does not reach a kernel by way of a host array", function()
      local foreign = clw.array(node, { { next = other_ctx:svm(node, 1):pointer(1) } })
      h.raises("clw-invalid-context", function() sum(svm(node, foreign)) end)
    end)

    test("keeps its target when the command that should have overwritten it fails", function()
      for name, overwrite in pairs {
        fill = function(head, gate) head:fill({}, { wait = { gate } }) end,
        copy = function(head, gate) head:write_async(clw.array(node, 1), { wait = { gate } }) end,
      } do
        local before, head, gate = live_allocations(), list.build(ctx, 3, options), ctx:user_event()
        overwrite(head, gate)
        gate:fail()
        clw.try(head.totable, head)
        clw.try(ctx.finish, ctx)
        assert.equal(before + 3, live_allocations(), name)
        assert.equal(6, sum(head), name)
      end
    end)

    test("keeps its target when a kernel has moved it to another element", function()
      local before, nodes = live_allocations(), svm(node, { { next = list.build(ctx, 2, options):pointer(1) }, {} })
      k.copy_next(1, nodes:slice(2), nodes)
      nodes:set(1, "next", clw.null)
      assert.equal(before + 3, live_allocations())
      assert.equal(3, sum(nodes:pointer(2)))
    end)

    test("keeps and orders a list that a kernel has reversed", function()
      local function reversed()
        local first, last = list.build(ctx, 3, options)
        k.reverse(1, first)
        return last
      end
      local before, head = live_allocations(), reversed()
      assert.equal(before + 3, live_allocations())
      local tail = head[1].next:get().next
      k.assign({ 1, queue = ctx:queue() }, head, 7, k.slow)
      assert.equal(7, tail:get().value)
    end)

    test("to mapped memory blocks a launch", function()
      local head, last = list.build(ctx, 3, options)
      local _map <close> = last:map()
      h.raises("clw-memory-mapped", sum, head)
    end)

    test("is the only value that a pointer field takes", function()
      local nodes = svm(node, 1)
      for _, value in ipairs {
        0, nodes.address, {}, true, clw.array(node, 1), ctx:buffer(node, 1), svm("int", 4):pointer(1),
      } do
        h.raises("clw-invalid-argument", nodes.set, nodes, 1, "next", value)
      end
      h.raises("clw-invalid-context", nodes.set, nodes, 1, "next", other_ctx:svm(node, 1):pointer(1))
      assert.equal(clw.null, nodes[1].next)
      h.contains(h.raises("clw-invalid-argument", function() clw.array(node, 1):pointer(1) end).hint, "ctx:svm")
    end)
  end)
end
