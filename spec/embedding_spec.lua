local h = require "spec.support.helper"
local layer = require "spec.support.layer"

describe("the C host in examples/embedding #threads", function()
  -- The build puts it beside the modules that it makes for the specs.
  local host = layer.path:gsub("spec/layer%.so$", "examples/embedding/host")
  local SCRIPT = "examples/embedding/script.lua"

  it("shares a context and a buffer with states in turn and on two threads", function()
    h.needs(h.driver ~= "oclgrind", "launches from two threads at once")
    local result = h.exits(h.run { host, SCRIPT })
    assert.equal(3, select(2, result.stdout:gsub("gain 3: the last sample is 765, and its square 585225\n", "")))
    assert.equal("", result.stderr)
  end)

  local function run_behind_layer(ending)
    local script = h.read_file(SCRIPT):gsub("\nreturn ", "\n" .. ending .. "%0")
    script = 'require("spec.support.layer").attach()\n' .. script
    local path = h.write_file(h.temp_dir() .. "/script.lua", script)
    assert.equal("", h.exits(h.run({ host, path }, { env = { OPENCL_LAYERS = layer.path } })).stderr)
  end

  it("gets back every reference that clw took, and no more #layer", function() run_behind_layer("") end)

  it("can close a state that has work in flight, a callback pending and a user event never set #layer", function()
    run_behind_layer([[
      local a, b = ctx:buffer("float", 1 << 20), ctx:buffer("float", 1 << 20)
      amplify:launch(#a, 2, a, b):on_complete(function() end)
      NEVER_SET = ctx:user_event()
      amplify({ #a, wait = { NEVER_SET }, queue = ctx:queue() }, 2, a, b)]])
  end)

  it("shows a script's error with its position", function()
    local script = h.temp_dir() .. "/wrong.lua"
    h.write_file(script, 'require("clw").wrap("context", (...)):buffer("flaot", 1)')
    h.contains(h.exits(h.run { host, script }, 1).stderr, "wrong.lua:1: clw-invalid-argument", "float")
  end)
end)
