local clw = require "clw"
local checks = require "spec.support.checks"
local isolated = require "spec.support.isolated"
local kernels = require "spec.support.kernels"
local list = require "spec.support.linked_list"

local raises, collect = checks.raises, checks.collect
local case = isolated.suite("lifetimes:")

-- Large enough that the allocator gives it back to the system, so that a late access is a crash.
local LARGE = 1 << 20

local function needs_svm(ctx) isolated.needs((ctx.device.svm_capabilities or {}).coarse_grain_buffer, "SVM") end
local function on_collection(fn) setmetatable({}, { __gc = fn }) end

local ENDINGS = {
  { "released", function(holder) table.remove(holder):release() end },
  { "collected", function(holder)
    table.remove(holder)
    collect()
  end },
}

for _, ending in ipairs(ENDINGS) do
  local how, finish_off = table.unpack(ending)

  case("a buffer or SVM is " .. how .. " under a running or a held kernel", function(ctx, k)
    for _, make in ipairs { ctx.buffer, function(_, dtype, n) return ctx:svm(dtype, n, { fallback = true }) end } do
      for _, held in ipairs { false, true } do
        local holder, out, gate = { make(ctx, "int", LARGE) }, ctx:buffer("int", 2), ctx:user_event()
        holder[1]:fill(6)
        k.copy({ 1, wait = { held and gate or nil } }, holder[1], out, 2, k.slow)
        finish_off(holder)
        ctx:trim()
        gate:complete()
        assert.same({ 6, 6 }, out:totable())
      end
    end
  end)

  case("an array or pinned array is " .. how .. " during its own transfer", function(ctx, k)
    for _, make in ipairs { clw.array, function(...) return ctx:pinned(...) end } do
      local holder, buffer = { make("int", LARGE), make("int", LARGE) }, ctx:buffer("int", LARGE)
      holder[1]:fill(4)
      k.fill(1, buffer, 1, 1, k.slow)
      buffer:write_async(holder[1])
      buffer:read_async(holder[2])
      finish_off(holder)
      finish_off(holder)
      ctx:trim()
      assert.equal(4, buffer[LARGE])
      ctx:finish()
    end
  end)

  case("a kernel, its program, queue and event are " .. how .. " under a held launch", function(ctx)
    local buffer, gate = ctx:buffer("int", 1), ctx:user_event()
    local holder = { ctx:program(kernels.source), ctx:queue() }
    holder[3] = holder[1]:kernel("add")
    holder[4] = holder[3]:launch({ 1, queue = holder[2], wait = { gate } }, buffer, 1, 3)
    for _ = 1, 4 do finish_off(holder) end
    gate:complete()
    assert.equal(3, buffer[1])
  end)

  case("an array is " .. how .. " while a buffer shares it", function(ctx, k)
    local holder = { clw.array("int", LARGE) }
    local buffer = ctx:buffer(holder[1], { host = "use" })
    k.fill(1, buffer, LARGE // 1024, 2, k.slow)
    finish_off(holder)
    ctx:finish()
    local value, err = clw.try(function() return buffer[1] end)
    assert.is_true(value == 2 or how == "released" and err:is("clw-released"))
  end)

  case("a map, then its buffer, is " .. how .. " during a transfer into the map", function(ctx, k)
    local holder, source = { ctx:buffer("int", LARGE) }, ctx:buffer("int", LARGE)
    holder[2] = holder[1]:map()
    k.fill(1, source, 1, 1, k.slow)
    local transfer = source:read_async(holder[2])
    finish_off(holder)
    finish_off(holder)
    ctx:trim()
    assert.equal("complete", transfer:wait().status)
  end)

  case("a user event is " .. how .. " unset, which fails its dependants", function(ctx)
    local holder, buffer = { ctx:user_event() }, ctx:buffer("int", 1)
    buffer:fill(1, { wait = { holder[1] } })
    finish_off(holder)
    raises("clw-event-failed", ctx.finish, ctx, 30)
    assert.equal(0, buffer[1])
  end)

  case("a context is " .. how .. " while another uses its pinned array", function(ctx, k)
    local holder, buffer = { clw.context() }, ctx:buffer("int", LARGE)
    k.fill(1, buffer, 1, 1, k.slow)
    local transfer = buffer:read_async(holder[1]:pinned("int", LARGE))
    finish_off(holder)
    assert.equal("complete", transfer:wait().status)
  end)
end

case("a buffer is released while mapped", function(ctx)
  local buffer = ctx:buffer("int", LARGE)
  local map = buffer:map()
  buffer:release()
  ctx:trim()
  raises("clw-released", function() map[LARGE] = 1 end)
end)

case("the context is released before its maps, pointers, events and kernels", function(ctx, k)
  local buffer, pinned = ctx:buffer("int", LARGE), ctx:pinned("int", LARGE)
  local svm = ctx:svm("int", LARGE, { fallback = true })
  local pointer = svm.mode ~= "buffer" and svm:pointer(1)
  local event, map = k.add:launch(1, buffer, 1, 1), buffer:map()
  svm[1] = 1
  ctx:release()
  for _, memory in ipairs { buffer, pinned, svm, map } do raises("clw-released", memory.fill, memory, 1) end
  raises("clw-released", k.add, 1, buffer, 1, 1)
  raises("clw-released", event.wait, event)
  if pointer then raises("clw-released", pointer.get, pointer) end
end)

case("a context is collected in one cycle with all that it owns, and work in flight", function()
  local result = clw.array("int", 1)
  local function abandon()
    local ctx = clw.context()
    local k, buffer = kernels.of(ctx), ctx:buffer("int", 1)
    k.fill(1, buffer, 1, 3, k.slow)
    buffer:read_async(result)
    ctx:buffer("int", 1):map()
  end
  abandon()
  collect()
  assert.equal(3, result[1])
end)

case("objects of two contexts are not mixed", function(ctx, k)
  local other <close> = clw.context()
  local mine, foreign, queue = ctx:buffer("int", 1), other:buffer("int", 1), other:queue()
  checks.contains(raises("clw-invalid-context", k.add, 1, foreign, 1, 1), "data")
  raises("clw-invalid-context", k.add, 1, other:svm("int", 1, { fallback = true }), 1, 1)
  raises("clw-invalid-context", k.add, { 1, queue = queue }, mine, 1, 1)
  raises("clw-invalid-context", mine.fill, mine, 1, { queue = queue })
  raises("clw-invalid-context", mine.map, mine, "r", { queue = queue })
  raises("clw-invalid-context", mine.write, mine, foreign)
  raises("clw-invalid-context", mine.read_async, mine, foreign)
  raises("clw-invalid-context", mine.fill, mine, 1, { wait = { queue:marker() } })
  assert.equal(0, mine[1])
end)

case("a callback releases its event, its memory, its queue or the context", function(shared)
  for _, victim in ipairs { "event", "buffer", "queue", "ctx" } do
    for _, wait in ipairs { "event", "queue", "ctx" } do
      local ctx = victim == "ctx" and clw.context() or shared
      local objects, calls = { ctx = ctx, buffer = ctx:buffer("int", 1), queue = ctx:queue() }, 0
      objects.event = objects.buffer:write_async(clw.array("int", 1), { queue = objects.queue })
      for _ = 1, 2 do
        objects.event:on_complete(function()
          calls = calls + 1
          objects[victim]:release()
        end)
      end
      local _, err = clw.try(wait == "event" and objects.event.wait or objects[wait].finish, objects[wait])
      assert.is_true(err == nil or err:is("clw-released"))
      assert.is_true(calls >= 1 and objects[victim].released)
    end
  end
end)

case("a callback waits, launches and adds callbacks", function(ctx, k)
  local buffer = ctx:buffer("int", 1)
  local function again()
    if buffer[1] < 300 then k.add:launch(1, buffer, 1, 1):on_complete(again) end
    ctx:finish()
  end
  again()
  while clw.poll() > 0 do ctx:finish() end
  assert.equal(300, buffer[1])
end)

case("a callback that yields gets an error", function(ctx)
  local event = ctx.default_queue:marker()
  event:on_complete(coroutine.yield)
  assert.is_false((coroutine.resume(coroutine.create(event.wait), event)))
  local ran = false
  event:on_complete(function() ran = true end)
  event:wait()
  assert.is_true(ran)
end)

case("a finalizer releases, allocates, launches and waits", function(ctx, k)
  local buffer, doomed, outcome = ctx:buffer("int", 1), ctx:buffer("int", LARGE), nil
  on_collection(function()
    doomed:release()
    for _ = 1, 100 do ctx:buffer("int", LARGE):release() end
    k.add:launch(1, buffer, 1, 2):wait()
    outcome = buffer[1]
  end)
  collect()
  assert.equal(2, outcome)
end)

case("a finalizer releases the context during the collection that an allocation started", function()
  local ctx <close> = clw.context { budget = "6MiB" }
  collectgarbage("stop")
  ctx:buffer("int", LARGE)
  on_collection(function() ctx:release() end)
  local _, err = clw.try(ctx.buffer, ctx, "int", LARGE)
  collectgarbage("restart")
  assert.equal("clw-released", err.code)
end)

case("a finalizer brings back objects that were finalized", function()
  local revived
  local function abandon()
    local holder = setmetatable({}, { __gc = function(objects) revived = objects end })
    local ctx = clw.context()
    holder.ctx, holder.buffer, holder.array = ctx, ctx:buffer("int", LARGE), clw.array("int", LARGE)
    holder.view, holder.map = holder.array:slice(2), holder.buffer:map()
  end
  abandon()
  collect()
  for _, name in ipairs { "buffer", "array", "view", "map" } do
    local value, err = clw.try(function() return revived[name][1] end)
    assert.is_true(value == 0 or err:is("clw-released"), name)
  end
  raises("clw-released", revived.ctx.queue, revived.ctx)
end)

case("a coroutine is abandoned or closed halfway", function(ctx, k)
  local buffer = ctx:buffer("int", 2)
  local function halfway(index)
    local scratch <close> = ctx:buffer("int", LARGE)
    k.fill(1, scratch, 1, 1, k.slow)
    ctx.default_queue:marker():on_complete(function() end)
    local map <close> = buffer:map()
    map[index] = index
    coroutine.yield()
  end
  local closed = coroutine.create(halfway)
  assert(coroutine.resume(closed, 1))
  assert(coroutine.close(closed))
  coroutine.wrap(halfway)(2)
  collect()
  ctx:finish()
  assert.same({ 1, 2 }, buffer:totable())
end)

case("a context made in a coroutine outlives it", function()
  local ctx <close> = coroutine.wrap(function() return clw.context { budget = "6MiB" } end)()
  collect()
  for i = 1, 5 do ctx:buffer("int", LARGE)[1] = i end
  assert.is_true(ctx:memory().collections > 0)
end)

case("the target of a stored pointer is released before a launch", function(ctx)
  needs_svm(ctx)
  local k, total, target = list.kernels(ctx), ctx:buffer("int", 1), ctx:svm(list.node, LARGE // 4)
  target[1] = { value = 2 }
  local head = ctx:svm(list.node, { { value = 1, next = target:pointer(1) } })
  target:release()
  collect()
  ctx:trim()
  local _, err = clw.try(k.sum, 1, head, total, 9, 0)
  assert.is_true(err and err:is("clw-released") or total[1] == 3)
  local pointer = head[1].next
  raises("clw-released", pointer.get, pointer)
  head:set(1, "next", clw.null)
  k.sum(1, head, total, 9, 0)
  assert.equal(1, total[1])
end)

case("a list is dropped while a kernel walks it", function(ctx)
  needs_svm(ctx)
  local k, total = list.kernels(ctx), ctx:buffer("int", 1)
  k.sum(1, list.build(ctx, 20, { align = 1 << 18 }), total, 99, k.slow)
  collect()
  ctx:trim()
  assert.equal(210, total[1])
end)

case("a very long chain of pointers, views or held commands does not overflow the stack #heavy", function(ctx, k)
  isolated.needs(checks.driver() == "pocl", "cheap allocations")
  local depth, total, gate = checks.soak and 200000 or 3000, ctx:buffer("int", 1), ctx:user_event()
  local walk = list.kernels(ctx)
  -- PoCL searches a list for each SVM allocation that it frees, so the longest chain would take many minutes.
  walk.sum(1, list.build(ctx, math.min(depth, 20000), { mode = "best" }), total, 3, 0)
  assert.equal(6, total[1])
  local view = clw.array("int", 1)
  for _ = 1, depth do view = view:slice(1) end
  assert.equal(0, view[1])
  total:fill(0, { wait = { gate } })
  for _ = 1, depth do k.add(1, total, 1, 1) end
  gate:fail()
  raises("clw-event-failed", ctx.finish, ctx)
  collect()
end)

case("the module is loaded again while old objects live", function(ctx)
  local buffer, loaded = ctx:buffer("int", { 4 }), {}
  for name, module in pairs(package.loaded) do
    if name:find("^clw") then loaded[name], package.loaded[name] = module, nil end
  end
  local copy = require("clw").array("int", 1)
  collect()
  for name, module in pairs(loaded) do package.loaded[name] = module end
  assert.equal(4, buffer:read(copy)[1])
end)
