local command = require "spec.support.command"
local h = require "spec.support.helper"

local WORK = [[
local ctx <close> = require("clw").context { profiling = false }
local twice = ctx:kernel "kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }"
local x = ctx:buffer("float", 256)
for _ = 1, 5 do twice(#x, x) end
]]

local function script(source)
  local path = h.temp_dir() .. "/my script.lua"
  h.write_file(path, source)
  return path
end

describe("clw profile", function()
  it("gives the script its arguments, and prints the report after its output", function()
    local path = script(WORK .. "print(arg[0], #arg, ...)")
    local output = command.run({ "profile", path, "--json", "-h", "two words" }).stdout
    assert.equal(path .. "\t3\t--json\t-h\ttwo words", output:match("[^\n]*"))
    assert.matches("idle for .* 5 [^\n]* twice +[^\n]*my script%.lua:4\n", output)
    h.contains(command.run({ "profile", "--help" }).stdout, "clw profile [OPTIONS] SCRIPT [ARG...]")
  end)

  it("prints JSON", function()
    local report, calls = command.json { "profile", script(WORK) }, {}
    for _, row in ipairs(report.rows) do calls[row.name] = row.calls end
    assert.same({ 5, 1, report.idle }, { calls.twice, calls.build, report.devices[1].idle })
  end)

  it("reports however the script ends, with the script's status", function()
    h.contains(command.run({ "profile", script(WORK .. "ctx:finish(); os.exit(7)") }, { status = 7 }).stdout, "twice")
    h.contains(command.run({ "profile", script(WORK .. "os.exit(true)") }).stdout, "twice")
    local failed = command.run({ "profile", script(WORK .. "error('oops')") }, { status = 1 })
    h.contains(failed.stdout, "twice")
    h.contains(failed.stderr, "my script.lua:5: oops", "traceback")
    assert.is_nil(failed.stderr:find("cli/", 1, true))
    h.contains(command.run({ "profile", script(WORK .. "twice(1)") }, { status = 1 }).stderr,
      "my script.lua:5: clw-invalid-kernel-arg", "hint")
  end)

  it("refuses a script that is missing or does not parse", function()
    h.contains(command.run({ "profile" }, { status = 2 }).stderr, "SCRIPT", "is missing")
    h.contains(command.run({ "profile", "no/such.lua" }, { status = 2 }).stderr, "cannot open no/such.lua")
    h.contains(command.run({ "profile", script "x = = 1" }, { status = 1 }).stderr, "my script.lua:1:")
  end)
end)
