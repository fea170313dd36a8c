local clw = require "clw"
local command = require "spec.support.command"
local h = require "spec.support.helper"

local USAGE, NO_DEVICE = 2, 3

describe("the command", function()
  it("shows its commands, options and exit statuses", function()
    local overview = command.run({ "--help" }).stdout
    h.contains(overview, "devices", "info", "limits", "check FILE.cl", "doctor", "repl", "--device", "Exit status")
    for _, words in ipairs { {}, { "-h" }, { "help" } } do assert.equal(overview, command.run(words).stdout) end
    h.contains(command.run({ "check", "--help" }).stdout, "Usage: clw check FILE.cl", "-D NAME", "--range", "--group")
  end)

  it("has every command and option in the manual", function()
    local manual, commands = h.read_file("docs/command.md"), require "clw.internal.cli.commands"
    for _, listed in ipairs(commands.list) do
      h.contains(manual, "`clw " .. listed.name)
      for _, option in ipairs(listed.options) do h.contains(manual, "`" .. option.flag) end
    end
    for _, status in pairs(commands.EXIT) do h.contains(manual, ("\n| %d | "):format(status)) end
  end)

  it("shows its version", function()
    assert.equal("clw " .. clw.version .. "\n", command.run({ "--version" }).stdout)
    assert.same({ version = clw.version }, command.json { "--version" })
  end)

  for _, case in ipairs {
    { { "devcies" }, "did you mean 'devices'?" },
    { { "info", "--devise", "1" }, "did you mean '--device'?" },
    { { "info", "--device" }, "--device needs a value" },
    { { "info", "--device=" }, "--device needs a value" },
    { { "info", "--help=yes" }, "--help takes no value" },
    { { "info", "extra" }, "unexpected argument 'extra'" },
    { { "info", "--range", "4" }, "unknown option '--range'" },
    { { "check" }, "FILE.cl is missing" },
    { { "doctor", "--timeout", "soon" }, "--timeout needs a number" },
  } do
    it("refuses " .. table.concat(case[1], " "), function()
      local result = command.run(case[1], { status = USAGE })
      assert.equal("", result.stdout)
      h.contains(result.stderr, case[2], "hint: ")
    end)
  end

  it("reports a mistake as JSON too", function()
    assert.equal("clw-invalid-argument", command.json({ "devcies" }, { status = USAGE }).error.code)
    local err = command.json({ "limits" }, { status = USAGE, env = { CLW_LIMITS = "local_mem=1" } }).error
    h.contains(err.message .. err.hint, "local_mem_size")
  end)

  it("exits with 3 when nothing matches, there is no driver, or there is no loader", function()
    local no_driver, no_loader = command.with_drivers {}, command.without_loader()
    for _, name in ipairs { "devices", "info", "limits" } do
      h.contains(command.run({ name, "--device", "abacus" }, { status = NO_DEVICE }).stderr, clw.device().name)
      assert.equal("clw-no-platform", command.json({ name }, { status = NO_DEVICE, env = no_driver }).error.code)
      h.contains(command.run({ name }, { status = NO_DEVICE, env = no_loader }).stderr, "libOpenCL", "clw doctor")
    end
    h.contains(command.run({ "--help" }, { env = no_loader }).stdout, "Usage")
  end)

  it("fails when its report cannot be written", function()
    local result = h.exits(h.run(h.quote(h.lua) .. " bin/clw devices >/dev/full"), 1)
    h.contains(result.stderr, "cannot write")
  end)

  it("prints JSON that a strict parser takes", function()
    local path = h.temp_dir() .. "/report.json"
    local strict = "import json, sys; print(len(json.load(open(sys.argv[1], encoding='utf-8'), parse_constant=exit)))"
    h.write_file(path, command.run({ "info", "--json" }).stdout)
    assert.equal("2\n", h.python(strict, { path }).stdout)
    h.write_file(path, command.run({ "check", "--json", 'é\255"\\\1\n.cl' }, { status = USAGE }).stdout)
    assert.equal("1\n", h.python(strict, { path }).stdout)
    h.contains(h.read_file(path), 'é\u{FFFD}\\"\\\\')
  end)
end)

describe("clw devices", function()
  it("prints the table that a script sees", function()
    assert.equal(tostring(clw.devices()):match("[^\n]*"), command.run({ "devices" }).stdout:match("[^\n]*"))
    assert.equal(#clw.devices(), #command.json { "devices" })
  end)

  it("keeps a device's number when it filters", function()
    h.needs(h.driver == "pocl", "a way to make two devices")
    local two = { env = { POCL_DEVICES = "basic pthread" } }
    local all = command.json({ "devices" }, two)
    assert.equal(2, #all)
    local second = command.json({ "devices", "--device", "2" }, two)
    assert.same({ 1, 2, all[2].name }, { #second, second[1].index, second[1].name })
    assert.matches("\n2  ", command.run({ "--device=2", "devices" }, two).stdout)
    assert.equal(all[2].name, command.json({ "info", "--device", "2" }, two).device.name)
  end)
end)

describe("clw info and clw limits", function()
  it("show the platform and the device", function()
    local device = clw.device()
    h.contains(command.run({ "info" }).stdout, "platform\n", device.platform.name, "\ndevice\n", device.name, "iB\n")
  end)

  it("apply CLW_LIMITS and CLW_BUDGET to the limits only", function()
    local lowered = { env = { CLW_LIMITS = "local_mem_size=16KiB", CLW_BUDGET = "1000KiB" } }
    local limits = command.json({ "limits" }, lowered)
    assert.same({ 16384, 716800 }, { limits.local_mem_size, limits.safe_memory })
    assert.matches("local_mem_size +16 KiB", command.run({ "limits" }, lowered).stdout)
    assert.equal(clw.device().local_mem_size, command.json({ "info" }, lowered).device.local_mem_size)
  end)
end)

describe("clw repl", function()
  it("is the standard interpreter with clw and ctx, and survives an error", function()
    local typed = 'x = ctx:buffer("int", {1, 2})\nx.szie\nx\nclw.help("clw.now")\nos.exit(7)\n'
    local result = command.run({ "repl" }, { stdin = typed, status = 7 })
    h.contains(result.stdout, _VERSION, "ctx = clw.context", "clw.buffer<int>[2] {1, 2}", "monotonic")
    h.contains(result.stderr, "did you mean 'size'?")
  end)

  it("can be traced", function()
    local path = h.temp_dir() .. "/trace.json"
    command.run({ "repl" }, { stdin = 'ctx:buffer("int", 9):fill(1)\n', env = { CLW_TRACE = path } })
    h.python("import json, sys; json.load(open(sys.argv[1]))", { path })
    h.contains(h.read_file(path), '"fill"')
  end)

  it("is protected at a terminal, and goes on after Ctrl-C in a wait", function()
    local typist = [[
import os, pty, sys
os.environ["LD_PRELOAD"] = sys.argv[2]
pid, terminal = pty.fork()
if pid == 0: os.execvp(sys.argv[1], [sys.argv[1], "bin/clw", "repl"])
def answer(prompt, keys):
    seen = b""
    while prompt not in seen: seen += os.read(terminal, 4096)
    os.write(terminal, keys)
answer(b"> ", b'gate = ctx:user_event(); io.popen("sleep 0.5; echo WAIT$((1))NG >&2"); gate:wait()\n')
answer(b"WAIT1NG", b"\x03")
answer(b"clw-interrupted",
       b"os.exit(ctx.protect == clw.context{protect = true}.protect and ctx:buffer('int', {42})[1])\n")
try:
    while os.read(terminal, 4096): pass
except OSError: pass
print(os.WEXITSTATUS(os.waitpid(pid, 0)[1]))]]
    assert.equal("42\n", h.python(typist, { h.lua, os.getenv("LD_PRELOAD") or "" }).stdout)
  end)

  it("starts without a driver, but not with a wrong --device", function()
    local result = command.run({ "repl" }, { stdin = 'clw.array("int", {5})\n', env = command.with_drivers {} })
    h.contains(result.stdout, "clw.array<int>[1] {5}")
    h.contains(result.stderr, "ctx = nil")
    h.contains(command.run({ "repl", "--device", "it's" }, { status = NO_DEVICE }).stderr, "it's")
    h.contains(command.run({ "repl" }, { status = NO_DEVICE, env = command.without_loader() }).stderr, "clw doctor")
  end)
end)
