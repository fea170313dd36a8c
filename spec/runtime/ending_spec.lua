local h = require "spec.support.helper"
local script = require "spec.support.script"

local ENDINGS = {
  { "falling off the script", "", 0 },
  { "os.exit", "os.exit(3)", 3 },
  { "os.exit with closing", "os.exit(4, true)", 4 },
  { "an uncaught error", "error('the end')", 1 },
}

-- All that can be pending at once. The first launch of a kernel is when PoCL still compiles it.
local BUSY = [[
  ctx = clw.context()
  k, buffer, host = kernels.of(ctx), ctx:buffer("int", 1 << 20), clw.array("int", 1 << 20)
  svm, pinned = ctx:svm("int", 1 << 20, { fallback = true }), ctx:pinned("int", 1 << 20)
  svm[1], map = 1, ctx:buffer("int", 4):map()
  k.fill:launch(1, buffer, 4, 1, k.slow):on_complete(function() end)
  buffer:read_async(host)
  buffer:read_async(pinned, { queue = ctx:queue() })
  k.copy({ 1, queue = ctx:queue() }, buffer, svm, 4, k.slow)
]]

local NEVER_SET = [[
  ctx = clw.context()
  gate, buffer = ctx:user_event(), ctx:buffer("int", 1 << 20)
  buffer:fill(1, { wait = { gate } })
  buffer:read_async(clw.array("int", 1 << 20)):on_complete(function() end)
]]

describe("a process ends cleanly", function()
  for _, ending in ipairs(ENDINGS) do
    local name, last_line, status = table.unpack(ending)
    local function ends(source, options)
      local result = h.exits(script.run(source .. last_line, options), status)
      assert.equal("", result.stdout)
      if status ~= 1 then assert.equal("", result.stderr) end
    end

    it("by " .. name .. " with work in flight and a callback pending", function()
      for _ = 1, h.soak and 30 or 1 do ends(BUSY) end
    end)

    h.soak_test("by " .. name .. " while the driver still compiles", function()
      for _ = 1, 10 do ends(BUSY, { env = { POCL_CACHE_DIR = h.temp_dir() } }) end
    end)

    it("by " .. name .. " with a user event that is never set", function() ends(NEVER_SET, { timeout = 30 }) end)
  end

  it("from inside a callback, a coroutine or a finalizer", function()
    for _, exit in ipairs {
      "ctx.default_queue:marker():on_complete(function() os.exit(5, true) end); ctx:finish()",
      "coroutine.wrap(os.exit)(5, true)",
      "setmetatable({}, { __gc = function() os.exit(5) end }); collectgarbage()",
    } do
      h.exits(script.run(BUSY .. exit), 5)
    end
  end)

  it("though finalizers use clw while the state closes", function()
    local result = script.passes([[
      local function late()
        print((pcall(function()
          local own = clw.context()
          own:buffer("int", 1 << 20):read_async(clw.array("int", 1 << 20))
        end)) ~= nil, (pcall(function() buffer:fill(1) end)) ~= nil)
      end
      before = setmetatable({}, { __gc = late })
    ]] .. BUSY .. "after = setmetatable({}, { __gc = late })")
    assert.equal(("true\ttrue\n"):rep(2), result.stdout)
  end)

  it("though a finalizer older than clw itself uses it", function()
    h.exits(h.run_lua [[
      oldest = setmetatable({}, { __gc = function()
        pcall(function() clw.context():buffer("int", 1 << 20):read_async(clw.array("int", 1 << 20)) end)
        pcall(function() array:fill(1) end)
        pcall(clw.poll)
      end })
      clw = require "clw"
      array = clw.array("int", 1 << 20)
    ]])
  end)

  it("after finishing a transfer into a mapped file", function()
    for _, last_line in ipairs { "", "os.exit(0)" } do
      local path = h.temp_dir() .. "/result.bin"
      script.passes([[
        local ctx = clw.context()
        local k, buffer = kernels.of(ctx), ctx:buffer("int", 2)
        k.fill(1, buffer, 2, 7, k.slow)
        buffer:read_async(clw.open(..., "w", { dtype = "int", shape = { 2 } }))
      ]] .. last_line, { args = { path } })
      assert.equal(string.pack("i4i4", 7, 7), h.read_file(path))
    end
  end)

  h.soak_test("within its bounded wait, though a kernel never ends", function()
    h.needs(h.driver == "pocl", "a harmless endless kernel")
    for _, last_line in ipairs { "", "os.exit(0)" } do
      script.passes([[
        local ctx = clw.context()
        ctx:kernel("kernel void spin(volatile global int *x) { while (!x[0]) x[1]++; }")(1, ctx:buffer("int", 2))
      ]] .. last_line, { timeout = 30 })
    end
  end)
end)

describe("Ctrl-C", function()
  -- The child sends the signal to itself from a shell in the background.
  local INTERRUPT = [[
    function interrupt_soon()
      local pid = assert(io.open("/proc/self/stat")):read("n")
      os.execute(("(sleep 0.2; kill -INT %d) &"):format(pid))
    end
  ]]

  for name, wait in pairs {
    ["event:wait"] = "event:wait()",
    ["ctx:finish"] = "ctx:finish()",
    ["clw.wait_any"] = "clw.wait_any { event }",
    ["a blocking read"] = "buffer:read()",
    ["an element of an array in flight"] = "return host[1]",
    ["a wait in a coroutine"] = "error(select(2, coroutine.resume(coroutine.create(event.wait), event)))",
  } do
    it("interrupts " .. name .. ", and the work goes on", function()
      script.passes(INTERRUPT .. ([[
        local ctx = clw.context()
        local gate, buffer, host = ctx:user_event(), ctx:buffer("int", 1), clw.array("int", 1)
        buffer:fill(6, { wait = { gate } })
        local event = buffer:read_async(host)
        interrupt_soon()
        raises("clw-interrupted", function() %s end)
        gate:complete()
        event:wait()
        assert(host[1] == 6)
      ]]):format(wait), { timeout = 30 })
    end)
  end

  it("interrupts the wait for a running kernel, after a build has installed the driver's own handlers", function()
    h.needs((require("clw").device().svm_capabilities or {}).atomics, "SVM atomics, to stop the kernel")
    script.passes(INTERRUPT .. [[
      local ctx = clw.context()
      local stop = ctx:svm("int", 1, { mode = "atomics" })
      local event = ctx:kernel("kernel void spin(volatile global int *stop) { while (!*stop); }"):launch(1, stop)
      interrupt_soon()
      raises("clw-interrupted", event.wait, event)
      stop:atomic_store(1, 1)
      event:wait()
    ]], { timeout = 30 })
  end)

  it("leaves a REPL usable, each time", function()
    local result = h.exits(h.run({ h.lua, "-e", INTERRUPT, "-i" }, { timeout = 60, stdin = [[
clw = require "clw"; ctx = clw.context(); gate = ctx:user_event(); buffer = ctx:buffer("int", 1)
interrupt_soon(); gate:wait()
add = require("spec.support.kernels").of(ctx).add; add({ 1, wait = { gate } }, buffer, 1, 42)
interrupt_soon(); ctx:finish()
interrupt_soon(); print(buffer[1])
gate:complete(); print("value " .. buffer[1])
]] }))
    assert.equal(3, select(2, result.stderr:gsub("clw%-interrupted", "")), result.stderr)
    h.contains(result.stdout, "value 42")
  end)

  it("is not mistaken for a hook that a debugger or profiler has set", function()
    script.passes [[
      local ctx, lines = clw.context(), 0
      local function hook() lines = lines + 1 end
      debug.sethook(hook, "crl", 1)
      local gate = ctx:user_event()
      raises("clw-timeout", gate.wait, gate, 0.12)
      assert(debug.gethook() == hook and lines > 0)
    ]]
  end)
end)
