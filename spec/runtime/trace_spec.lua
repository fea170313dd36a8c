local dkjson = require "dkjson"
local h = require "spec.support.helper"

-- Python's parser is the judge of validity; it hands the events back in plain ASCII.
local STRICT_READER = [[
import json, sys
def refuse(word): raise ValueError(word)
for path in sys.argv[1:]:
    trace = json.load(open(path, encoding="utf-8"), parse_constant=refuse)
    print(json.dumps(trace["traceEvents"] if isinstance(trace, dict) else trace))]]

local PRELUDE = 'local clw = require "clw"; local ctx = clw.context(); '
  .. 'local twice = ctx:kernel "kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }"; '

--- Runs a script with `clw`, `ctx` and `twice`, and returns its trace's events by phase, and the child's result.
local function trace(source, options)
  options = options or {}
  local path = h.temp_dir() .. "/a trace.json"
  local env = { CLW_TRACE = path }
  local result = options.layer and require("spec.support.layer").run(options.layer .. PRELUDE .. source, { env = env })
    or h.exits(h.run_lua(PRELUDE .. source, { env = env }), options.status)
  local phases = { X = {}, C = {}, M = {} }
  for _, event in ipairs((dkjson.decode(h.python(STRICT_READER, { path }).stdout))) do
    phases[event.ph] = phases[event.ph] or {}
    table.insert(phases[event.ph], event)
  end
  return phases, result
end

local function named(events, pattern)
  local found = {}
  for _, event in ipairs(events) do found[#found + 1] = event.name:find(pattern) and event or nil end
  table.sort(found, function(a, b) return a.ts < b.ts end)
  return found
end

local function track(event) return event.pid .. "/" .. event.tid end

describe("CLW_TRACE", function()
  it("records kernels and transfers in order, with their sizes, labels and script lines", function()
    local events = trace([[local x = ctx:buffer("float", 1024, {label = "signal"})
      x:write(clw.array("float", 1024))
      twice(#x, x)
      x:slice(1, 10):read()]])
    local write, launch, read = named(events.X, "write")[1], named(events.X, "twice")[1], named(events.X, "read")[1]
    assert.same({ 4096, "signal", 40, "signal" },
      { write.args.bytes, write.args.label, read.args.bytes, read.args.label })
    for line, event in pairs { [2] = write, [3] = launch, [4] = read } do
      assert.matches("script%.lua:" .. line .. "$", event.args.where)
      assert.is_true(event.ts >= 0 and event.dur >= 0)
    end
    assert.equal("1024", launch.args.range)
    assert.is_true(write.ts <= launch.ts and launch.ts <= read.ts)
  end)

  it("records builds on a track of their own, and a launch's group and defines", function()
    local events = trace [[
      local k = ctx:kernel("kernel void k(global int *x) { x[0] = A + B; }", {defines = {B = "1 + 1", A = 7}})
      k({8, 6, group = {4, 2}}, ctx:buffer("int", 1))
      pcall(ctx.program, ctx, "not a program")]]
    local launch, builds = named(events.X, "^k$")[1], named(events.B, "^build$")
    assert.same({ "8 x 6", "4 x 2", "A=7 B=1 + 1" }, { launch.args.range, launch.args.group, launch.args.defines })
    assert.equal("A=7 B=1 + 1", builds[2].args.defines)
    assert.same({ #builds, builds[2].tid }, { #events.E, events.E[2].tid })
    assert.is_true(builds[2].ts < events.E[2].ts and events.E[2].ts <= launch.ts and builds[2].tid ~= launch.tid)
    assert.matches("script%.lua:3$", builds[#builds].args.where)
    assert.equal(-11, builds[#builds].args.status)
  end)

  it("names a generated kernel after its op, at the line that wrote the result", function()
    local events = trace [[local x = ctx:buffer("float", 4096)
      local y = x + x
      y:read()
      x:sum()]]
    local add, sum = named(events.X, "^operator %+$")[1], named(events.X, "^ops%.sum$")[1]
    assert.same({ "2", "4" }, { add.args.where:match("%d+$"), sum.args.where:match("%d+$") })
    assert.is_string(add.args.kernel)
  end)

  it("gives a kernel the time that its event reports, in microseconds", function()
    local events, child = trace 'print(twice:launch(4096, ctx:buffer("float", 4096)):wait().duration)'
    assert.near(tonumber(child.stdout) * 1e6, named(events.X, "twice")[1].dur, 0.01)
  end)

  it("has a named track for each queue, in any number of contexts", function()
    local events = trace [[
      local other = clw.context {profiling = false}
      for _, queue in ipairs {ctx.default_queue, ctx:queue(), other.default_queue} do
        queue.context:buffer("float", 8):fill(1, {queue = queue})
      end
      other:release()]]
    local titles, used = {}, {}
    for _, event in ipairs(events.M) do
      if event.name == "thread_name" then titles[track(event)] = event.args.name end
    end
    for _, event in ipairs(named(events.X, "fill")) do
      assert.is_string(titles[track(event)])
      assert.is_nil(used[track(event)])
      used[track(event)] = true
    end
    assert.equal(3, #named(events.X, "fill"))
  end)

  it("counts device memory as it comes and goes", function()
    local events = trace [[
      local a, b = ctx:buffer("uchar", 4096), ctx:buffer("uchar", 65536)
      a:release()
      b:release()]]
    local used = {}
    for _, event in ipairs(events.C) do
      used[#used + 1] = event.args.used ~= (used[#used] or 0) and event.args.used or nil
    end
    assert.same({ 4096, 69632, 65536, 0 }, used)
  end)

  it("is valid whatever a label or a chunk's name contains", function()
    local events = trace [=[
      local bytes = {}
      for byte = 1, 255 do bytes[byte] = string.char(byte) end
      local labels = {'"}],\\\n\t%s', "größe 𝄞", table.concat(bytes), "\xED\xA0\x80\xC0\xAF\xF4\x90\x80\x80\xE2\x82",
        ("é"):rep(5000), "x" .. ("é"):rep(5000)}
      for _, label in ipairs(labels) do
        load("ctx:buffer('int', 1, {label = label}):fill(1)", "@" .. label, "t", {ctx = ctx, label = label})()
      end]=]
    local fills, labels = named(events.X, "fill"), {}
    for _, fill in ipairs(fills) do labels[fill.args.label] = true end
    assert.equal(6, #fills)
    assert.is_true(labels['"}],\\\n\t%s'] and labels["größe 𝄞"])
  end)

  local WORK = 'local x = ctx:buffer("float", 256); for _ = 1, 20 do twice(#x, x) end; '
  for _, ending in ipairs {
    { "falls off its end", "" },
    { "releases its context", "ctx:release()" },
    { "drops its context", "ctx, twice, x = nil; collectgarbage()" },
    { "raises", "error('stop')", 1 },
    { "exits without closing", "os.exit(3)", 3 },
    { "exits and closes", "os.exit(4, true)", 4 },
    { "exits from a callback", "twice:launch(0, x):on_complete(function() os.exit(5) end); ctx:finish()", 5 },
    { "leaves a user event unset", "x:fill(0, {wait = {ctx:user_event()}}); os.exit(0)" },
    { "has a failed command", "local e = ctx:user_event(); x:fill(0, {wait = {e}}); e:fail()" },
    { "makes a second context after the first has gone", 'ctx:release(); clw.context():buffer("int", 1):fill(1)' },
  } do
    it("is whole when the script " .. ending[1], function()
      assert.equal(20, #named(trace(WORK .. ending[2], { status = ending[3] }).X, "twice"))
    end)
  end

  it("is valid when nothing ran", function() assert.same({}, trace("").X) end)

  it("says so when the file cannot be written", function()
    local env = { CLW_TRACE = h.temp_dir() .. "/no/such/folder.json" }
    h.contains(h.exits(h.run_lua('require("clw").context()', { env = env }), 1).stderr, "clw-io", env.CLW_TRACE)
  end)

  it("shows the overlap of a tiled run #layer #heavy", function()
    -- A tile's kernel must outlast the enqueueing of the next one's upload.
    local rounds = ({ nvidia = 20000, intel = 500 })[h.driver] or 20
    local events = trace(([[
      local slow = ctx:kernel [=[kernel void slow(global float *x) {
        float v = x[get_global_id(0)];
        for (int i = 0; i < %d; i++) v = sin(v);
        x[get_global_id(0)] = v; }]=]
      clw.tile.run(slow, {rows = 1 << 16}, clw.array("float", 1 << 21))]]):format(rounds),
      { layer = 'layer.pose("discrete"); ' })
    local kernels, transfers, overlaps = named(events.X, "slow"), {}, 0
    for _, event in ipairs(events.X) do transfers[#transfers + 1] = event.name ~= "slow" and event or nil end
    assert.equal(32, #kernels)
    for _, kernel in ipairs(kernels) do
      assert.matches("script%.lua:5$", kernel.args.where)
      for _, transfer in ipairs(transfers) do
        local apart = transfer.ts >= kernel.ts + kernel.dur or kernel.ts >= transfer.ts + transfer.dur
        overlaps = overlaps + (not apart and track(transfer) ~= track(kernel) and 1 or 0)
      end
    end
    assert.is_true(overlaps > 0)
  end)

  it("holds flat memory, and loses no command #rss", function()
    h.needs(h.soak or h.driver ~= "rusticl", "launches quick enough to make 100,000")
    local path, batch = h.temp_dir() .. "/long.json", h.soak and 500000 or 50000
    local growth = h.exits(h.run_lua(PRELUDE .. [[
      local x = ctx:buffer("float", 1)
      local function resident_after_batch()
        for _ = 1, tonumber(arg[1]) do twice(1, x) end
        ctx:finish()
        return tonumber(io.open("/proc/self/status"):read("a"):match("VmRSS:%s*(%d+)"))
      end
      local before = resident_after_batch()
      resident_after_batch()
      print(resident_after_batch() - before)]], { env = { CLW_TRACE = path }, args = { batch }, timeout = 600 })).stdout
    assert.is_true(tonumber(growth) < 4096, growth .. " KiB")
    assert.equal(3 * batch, select(2, h.read_file(path):gsub('"twice"', "")))
  end)

  it("says so when the disk is full, and leaves what fitted as a valid trace", function()
    local path = h.temp_dir() .. "/cut.json"
    local script = h.write_file(h.temp_dir() .. "/script.lua", [[
      local ctx = require("clw").context()
      local x = ctx:buffer("int", 1)
      for i = 1, 30000 do x:fill(i) end
      print(x[1])]])
    -- A limit on the size of files refuses writes as a full disk does.
    local result = h.exits(h.run(("trap '' XFSZ; ulimit -f 4000; exec %s %s"):format(h.lua, script),
      { env = { CLW_TRACE = path } }))
    assert.equal("30000\n", result.stdout)
    assert.equal(1, select(2, result.stderr:gsub("the trace is cut short", "")))
    local count = #dkjson.decode(h.python(STRICT_READER, { path }).stdout)
    assert.is_true(count > 5000 and count < 30000, count)
  end)

  it("writes nothing when it is off or empty", function()
    local folder = h.temp_dir()
    for _, value in ipairs { false, "", "0", "off" } do
      h.exits(h.run_lua(PRELUDE .. WORK, { cwd = folder, env = { CLW_TRACE = value } }))
    end
    assert.equal("", h.run({ "ls", "-A", folder }).stdout)
  end)
end)
