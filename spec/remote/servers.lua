-- Run by `make test-remote`. It is not named like a spec, because it needs pocld and a network namespace.
-- Run it on a quiet machine: under load, PoCL-Remote itself can crash a child (see docs/tiling.md).
local h = require "spec.support.helper"

local PREFIX = assert(os.getenv("POCL_REMOTE"), "run this with `make test-remote`")
local VENDORS = PREFIX .. "/etc/OpenCL/vendors"

for interface in h.read_file("/proc/net/dev"):gmatch("(%S+):") do
  assert(interface == "lo" or not h.run({ "ip", "link", "show", interface }).stdout:find("[<,]UP[,>]"),
    "pocld would listen on " .. interface .. ": run this with `make test-remote`")
end

local next_port = 11000

--- Starts a server that is killed when the test ends, and returns its process id and its address.
local function start_server()
  local port = next_port
  next_port = next_port + 10
  local command = "POCL_DEVICES=cpu OCL_ICD_VENDORS=%s %s/bin/pocld -a 127.0.0.1 -p %d >/dev/null 2>&1 & echo $!"
  local pid = h.run(command:format(h.quote(VENDORS), h.quote(PREFIX), port)).stdout:match("%d+")
  h.defer(function() h.run { "kill", "-KILL", pid } end)
  local listening = ("until grep -q ':%04X 00000000:0000 0A' /proc/net/tcp; do sleep 0.1; done"):format(port + 2)
  h.exits(h.run(listening, { timeout = 30 }))
  return pid, ("127.0.0.1:%d/0"):format(port)
end

--- Runs a script with `kernels` (one for each server), a counting array `x`, and `signal(name, server)`.
local function with_servers(count, source)
  local env, pids = { OCL_ICD_VENDORS = VENDORS, POCL_DEVICES = ("remote"):rep(count, " "), CLW_DEVICE = false }, {}
  for i = 1, count do pids[i], env[("POCL_REMOTE%d_PARAMETERS"):format(i - 1)] = start_server() end
  return h.exits(h.run_lua([[
    local clw, tiling, assert = require "clw", require "spec.support.tiling", require "luassert"
    local kernels, x = {}, tiling.counting(1 << 20)
    for i, device in ipairs(clw.devices()) do
      local ctx = clw.context(device)
      kernels[i] = tiling.kernels(ctx).increment
      kernels[i](256, ctx:buffer("int", 256))
      ctx:finish()
    end
    local function signal(name, server) os.execute(("kill -%s %d"):format(name, arg[server])) end
    local function at_a_quarter(action)
      return function(done)
        if action and done >= #x // 4 then action = action() end
      end
    end
  ]] .. source, { env = env, args = pids, timeout = 60 }))
end

describe("PoCL-Remote", function()
  it("gives a kernel the right part of a buffer", function()
    with_servers(1, [[
      local increment = kernels[1]
      for _, debug in ipairs { false, true } do
        local ctx = debug and clw.context(increment.context.device, { debug = true }) or increment.context
        local kernel, halves = debug and tiling.kernels(ctx).increment or increment, ctx:buffer("int", 2048)
        kernel(1024, halves:slice(1025))
        local low <close> = halves:slice(1, 1024):map()
        kernel(1024, halves:slice(1025))
        assert.same({ 0, 0, 2, 2 }, { low[1], low[1024], halves[1025], halves[2048] })
      end]])
  end)
end)

describe("a tiled run over PoCL-Remote", function()
  it("is shared between two servers", function()
    with_servers(2, [[
      local report = clw.tile.run(kernels, { rows = 1 << 13 }, x)
      tiling.check_incremented(x)
      assert.is_true(report.devices[1].tiles > 0 and report.devices[2].tiles > 0)]])
  end)

  it("goes on with one server when the other stops answering", function()
    with_servers(2, [[
      local freeze = at_a_quarter(function() signal("STOP", 2) end)
      local report = clw.tile.run(kernels, { rows = 1 << 13, progress = freeze, timeout = 3 }, x)
      tiling.check_incremented(x)
      assert.equal("clw-timeout", report.devices[2].error.code)
      assert.equal(#x, clw.tile.run(kernels, {}, x).devices[1].rows)]])
  end)

  -- A pocld that loses its peer drops the session too, without a word.
  it("says which rows are left when one of two servers dies", function()
    with_servers(2, [[
      local kill = at_a_quarter(function() signal("KILL", 2) end)
      local _, err = clw.try(clw.tile.run, kernels, { rows = 1 << 13, progress = kill }, x)
      assert.equal("clw-timeout", err.code)
      assert.is_true(err.rows_done >= #x // 4)
      for _, left in ipairs(err.rows_left) do
        for i = left[1], left[2] do x[i] = x[i] + 1 end
      end
      tiling.check_incremented(x)
      assert.equal("clw-timeout", select(2, clw.try(clw.tile.run, kernels, {}, x)).code)]])
  end)

  it("says how far it came when its only server dies", function()
    with_servers(1, [[
      local kill = at_a_quarter(function() signal("KILL", 1) end)
      local _, err = clw.try(clw.tile.run, kernels, { rows = 1 << 13, progress = kill }, x)
      assert.equal("CL_DEVICE_NOT_AVAILABLE", err.status_name)
      tiling.check_incremented(x, err.rows_done)
      assert.equal("clw-device-not-available", select(2, clw.try(clw.tile.run, kernels, {}, x)).code)]])
  end)
end)
