-- A script's own code can run in the middle of a call: in a table's metamethods, and in a finalizer at any allocation.
local clw = require "clw"
local checks = require "spec.support.checks"
local isolated = require "spec.support.isolated"
local kernels = require "spec.support.kernels"

local case = isolated.suite("re-entry:")

local COUNT = 1 << 16 -- enough that the allocator unmaps it, so that a late access is a crash
local record = clw.struct("record", { { "lanes", "int2" }, { "next", "record*" } })

-- Each gets new objects as `o`, and `t`, which may turn a table into one whose metamethods interfere.
local CALLS = {
  ["array from a table"] = function(_, t) clw.array("int2", t { t { 1, 2 }, t { 3, 4 } }) end,
  ["buffer from a table"] = function(o, t) o.ctx:buffer("int", t { 1, 2 }, t { label = "x" }) end,
  ["buffer from a shape"] = function(o, t) o.ctx:buffer("int", t { shape = t { 2, 2 } }) end,
  ["buffer from an array"] = function(o, t) o.ctx:buffer(o.array, t { label = "x" }) end,
  ["buffer over an array"] = function(o, t) o.ctx:buffer(o.array, t { host = "use" }) end,
  ["array from a buffer"] = function(o, t) clw.array("float2", o.buffer:slice(1, 4), t { label = "x" }) end,
  ["pinned from a table"] = function(o, t) o.ctx:pinned("int", t { 1, 2 }) end,
  ["svm from a table"] = function(o, t) o.ctx:svm(record, t { t { lanes = t { 1, 2 } } }, t { fallback = true }) end,
  ["element of an array"] = function(o, t) o.array[COUNT] = t { 1, 2 } end,
  ["element of a buffer"] = function(o, t) o.buffer[COUNT] = t { 1, 2 } end,
  ["element with a pointer"] = function(o, t) o.svm[COUNT] = t { lanes = t { 1, 2 }, next = o.pointer } end,
  ["field"] = function(o, t) o.svm:set(COUNT, "lanes", t { 1, 2 }) end,
  ["fill"] = function(o, t) o.buffer:fill(t { 1, 2 }, t { queue = o.queue, wait = t { o.event, o.event } }) end,
  ["write of a table"] = function(o, t) o.array:slice(-2):write(t { t { 1, 2 }, t { 3, 4 } }) end,
  ["rectangle"] = function(o, t) o.buffer:read(o.array:slice(-2), t { origin = t { 2 }, extent = t { 2 } }) end,
  ["asynchronous copy"] = function(o, t) o.buffer:write_async(o.array, t { queue = o.queue, wait = t { o.event } }) end,
  ["read"] = function(o) o.buffer:read() end,
  ["totable"] = function(o)
    return o.array:slice(-3):totable(), o.svm:slice(-3):totable(), o.buffer:slice(-3):totable()
  end,
  ["tobytes"] = function(o) return o.array:tobytes(), o.svm:tobytes() end,
  ["get"] = function(o) return o.array[COUNT], o.svm[COUNT], o.pointer and o.pointer:get() end,
  ["map"] = function(o, t) o.buffer:map("rw", t { queue = o.queue })[COUNT] = t { 1, 2 } end,
  ["views"] = function(o) return o.buffer:reshape(2, COUNT // 2):rows(2):reinterpret("int").base.shape end,
  ["wait"] = function(o, t) clw.wait(t { o.event, o.event }) end,
  ["wait_any"] = function(o, t) clw.wait_any(t { o.event, o.event }) end,
  ["queue"] = function(o, t)
    o.ctx:queue(t { profiling = true }):marker(t { wait = t { o.event } }):on_complete(function() end)
  end,
  ["reports"] = function(o) return o.ctx:memory(), o.buffer:info(), o.event:profile(), o.ctx.devices end,
  ["struct"] = function(_, t) clw.struct("made", t { t { "a", "int" }, t { "b", record, 2 } }) end,
}

local function objects_in(ctx)
  local o = { ctx = ctx, queue = ctx:queue(), array = clw.array("int2", COUNT), buffer = ctx:buffer("int2", COUNT) }
  o.svm, o.event = ctx:svm(record, COUNT, { fallback = true }), o.queue:marker():wait()
  o.pointer = o.svm.mode ~= "buffer" and o.svm:pointer(COUNT) or nil
  return o
end

local function release_all(o)
  for _, name in ipairs { "array", "buffer", "svm", "event", "queue", "kernel", "ctx" } do
    if o[name] and (name ~= "ctx" or not o.keeps_context) then o[name]:release() end
  end
  if o.keeps_context then o.ctx:trim() end
end

-- Tables that call `interfere` at the `moment`-th use of any of their metamethods.
local function interfering_tables(moment, interfere)
  local uses = 0
  local function tick()
    uses = uses + 1
    if uses == moment then interfere() end
  end
  return function(real)
    return setmetatable({}, {
      __index = function(_, key) return real[key], tick() end,
      __len = function() return #real, tick() end,
      __pairs = function() return next, real, tick() end,
    })
  end, function() return uses >= moment end
end

-- Makes the collector finish a cycle at every allocation, and calls `interfere` from the `moment`-th finalizer.
local function with_interfering_finalizer(moment, interfere, fn)
  local cycles, active = 0, true
  local function arm()
    setmetatable({}, { __gc = function()
      cycles = cycles + 1
      if active and cycles == moment then interfere() elseif active then arm() end
    end })
  end
  checks.set_collector("incremental", 1, 1000, 40)
  collectgarbage()
  arm()
  local ok, err = pcall(fn)
  active = false
  checks.set_collector("incremental", 200, 100, 13)
  return ok, err, cycles >= moment
end

local function assert_clean(name, ok, err)
  assert(ok or clw.is_error(err) and err:is("clw-released"), name .. ": " .. tostring(err))
end

local function unchanged(value) return value end

local function walk_tables(name, call, new_objects)
  for moment = 1, math.huge do
    local o = new_objects()
    local t, reached = interfering_tables(moment, function() release_all(o) end)
    assert_clean(name, pcall(call, o, t))
    release_all(o)
    if not reached() then return end
    o, t = new_objects(), interfering_tables(moment, function() error("mine", 0) end)
    assert.same({ false, "mine" }, { pcall(call, o, t) }, name)
    call(o, unchanged)
    release_all(o)
  end
end

local function walk_finalizers(name, call, new_objects)
  for moment = 1, 40 do
    local o = new_objects()
    local ok, err, reached = with_interfering_finalizer(moment, function() release_all(o) end, function()
      call(o, unchanged)
    end)
    assert_clean(name, ok, err)
    release_all(o)
    if not reached then return end
  end
end

for _, walk in ipairs {
  { "a table's __index or __len raises or releases everything", walk_tables },
  { "a finalizer releases everything", walk_finalizers },
} do
  case(walk[1] .. ", at each moment of each call", function(ctx)
    for name, call in pairs(CALLS) do
      walk[2](name, call, function()
        -- A context costs a discrete card's driver a good part of a second.
        if ctx.device.type == "cpu" then return objects_in(clw.context()) end
        local o = objects_in(ctx)
        o.keeps_context = true
        return o
      end)
    end
  end)

  case(walk[1] .. ", at each moment of a launch", function(ctx)
    local program = ctx:program(kernels.source .. [[
      kernel void spread(global int2 *out, int2 lanes, boxed value, int last) { out[last] = lanes + value.lanes; }
    ]], { types = { clw.struct("boxed", { { "lanes", "int2" } }) } })
    walk[2]("launch", function(o, t)
      local range = t { 1, group = t { 1 }, offset = t { 0 }, queue = o.queue, wait = t { o.event } }
      o.kernel:launch(range, o.buffer, t { 1, 2 }, t { lanes = t { 3, 4 } }, COUNT - 1):wait()
    end, function()
      local o = objects_in(ctx)
      o.keeps_context, o.kernel = true, program:kernel("spread")
      return o
    end)
  end)
end

case("a table launches the same kernel while it is converted for it", function(ctx)
  local store = ctx:kernel "kernel void store(global int *out, int first, int2 lanes) { *out = first + lanes.y; }"
  local outer, inner = ctx:buffer("int", 1), ctx:buffer("int", 1)
  local t = interfering_tables(2, function() store(1, inner, 100, { 0, 200 }) end)
  store(1, outer, 1, t { 0, 2 })
  assert.same({ 3, 300 }, { outer[1], inner[1] })
end)

case("a table lies about its length", function(ctx)
  for _, length in ipairs { -1, 1.5, "two", 1 << 62, math.maxinteger, 3 } do
    local liar = setmetatable({ 1, 2 }, { __len = function() return length end })
    for _, use in ipairs {
      function() clw.array("int", liar) end,
      function() clw.array("int2", { liar }) end,
      function() clw.array("int", { shape = liar }) end,
      function() clw.wait(liar) end,
      function() ctx:buffer("int", 2):fill(0, { wait = liar }) end,
      function() clw.struct("lied", liar) end,
    } do
      local ok, err = pcall(use)
      assert(not ok and clw.is_error(err), ("length %s: %s"):format(length, err))
    end
  end
  local growing = 0
  local changing = setmetatable({}, {
    __len = function()
      growing = growing + 1000
      return growing
    end,
    __index = function(_, i) return math.type(i) and i or nil end,
  })
  local array = clw.try(clw.array, "int", changing)
  if array then assert.same(checks.sequence(#array), array:totable()) end
end)
