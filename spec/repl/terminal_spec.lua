-- `clw repl` on a pseudo-terminal.
local command = require "spec.support.command"
local h = require "spec.support.helper"
local lfs = require "lfs"
local terminal = require "spec.support.terminal"

local CTRL_C, CTRL_D, UP, LEFT, BACKSPACE = "\3", "\4", "\27[A", "\27[D", "\127"
local CONTINUATION = [[\n>> \Z]]

local function pasted(text) return "\27[200~" .. text:gsub("\n", "\r") .. "\27[201~" end

-- Without it, every test would wait until its time is up.
require "clw.internal.optional"("editline", "this spec")

setup(terminal.open)
teardown(terminal.close)

describe("the REPL at a terminal", function()
  local repl
  setup(function() repl = terminal.repl() end)

  it("keeps locals, prints tables and has the last result", function()
    assert.equal("", repl:enter "local a, b <const> = 20, {1, x = 'y'}")
    assert.equal('21\t{1, x = "y"}', repl:enter "a + 1, b")
    assert.equal("", repl:enter "local _, unused = 1, 2")
    assert.equal("nil", repl:enter "nil")
    assert.equal("42", repl:enter "=_ * 2")
    assert.equal("", repl:enter "tostring(1);")
    assert.equal("stdin:1: attempt to assign to const variable 'b'", repl:enter "b = 1")
  end)

  it("continues statements and expressions, and names the line of an error", function()
    h.contains(repl:type "1 +\r2\r", "\n3\n")
    h.contains(repl:type "do\rlocal t\rt.x = 1\rend\r", "\nstdin:3: attempt to index a nil value (local 't')\n> ")
    h.contains(repl:type "{1,\r2 3}\r", "\nstdin:2: '}' expected")
    assert.equal("{why = 1}\n  at stdin:1", repl:enter "error {why = 1}")
    h.contains(repl:enter "print('open", "unfinished string")
    h.contains(repl:enter "local function deep() return 1 + deep() end deep()", "stack overflow", "\n  at ...")
  end)

  it("outlives the loss of Lua's own globals", function()
    repl:enter "local saved = {table, type, io}; table, type, io = 1, 2, 3"
    assert.equal("{clw.array<int>[1] {5}}", repl:enter "{clw.array('int', {5})}")
    repl:enter "table, type, io = saved[1], saved[2], saved[3]"
  end)

  it("completes with Tab, and lists the choices", function()
    h.contains(repl:type "ctx == ctx.default_q\t.cont\t\r", "\ntrue\n")
    assert.matches("\nargmax +argmin\n> clw.ops.argm$", repl:type("clw.ops.argm\t", [[argmin\n> clw.ops.argm]]))
    repl:type(CTRL_C)
  end)

  it("edits UTF-8 by characters, in any locale", function()
    assert.equal("é界!\t6", repl:enter("s = 'é世界x'" .. LEFT .. BACKSPACE .. LEFT .. BACKSPACE .. "\6!\5; return s, #s"))
    assert.equal("C", repl:enter "os.setlocale()")
  end)

  it("keeps the tabs of a paste, marked or not", function()
    local text = "s = [[\n\tint\ti;\n]] ..\t'ctx:buf\tx'\nreturn #s, s:find '^\\tint\\ti;\\nctx:buf\\tx$'\n"
    for _, keys in ipairs { pasted(text), (text:gsub("\n", "\r")) } do repl:type(keys, [[\n17\t1\t17\n> \Z]]) end
  end)

  it("takes a paste that is larger than the terminal's buffers", function()
    local text = "s = [[\n" .. (("x"):rep(99) .. "\n"):rep(100) .. "]] return #s\n"
    repl:type(pasted(text), [[\n10000\n> \Z]])
  end)

  it("names the typed line and the kernel's, and drops the rest of the paste", function()
    local text = "k = ctx:kernel [[\nkernel void f(global int *x) {\n\tx[0] = y;\n}]]\nran = true\n"
    local line = _VERSION == "Lua 5.4" and 1 or 4 -- Lua 5.5 puts the call where its string ends.
    h.contains(repl:type(pasted(text)), "stdin:" .. line .. ": clw-build-failed", "<source>:2:", "rest of the paste")
    assert.equal("nil", repl:enter "ran")
  end)

  it("says when an index has ended a [[ string", function()
    for _, line in ipairs { "x[at[i]] = 1;", "y[i] = x[at[i]];" } do
      h.contains(repl:type(pasted("k = ctx:kernel [[\n" .. line .. "\n}]]\n")), "x[at[i]] in line 2", "[=[")
    end
  end)

  it("helps with names, variables and error codes", function()
    repl:enter "local numbers = clw.array('int', 1)"
    for topic, words in pairs { [""] = "More: clw.help", numbers = "clw.Memory", ["numbers:sum"] = "keepdims",
      ["tile.run"] = "halo", ["clw-gpu-oom"] = "Cure: release", ["clw-invalid-sampler"] = "CL_INVALID_SAMPLER",
      ["clw-gpu-om"] = "did you mean 'clw-gpu-oom'" } do
      h.contains(repl:enter("?" .. topic), words)
    end
  end)

  describe("goes on after Ctrl-C", function()
    before_each(function() repl:enter "local kept = 7" end)
    after_each(function() assert.equal("7", repl:enter "kept") end)

    it("at the prompt and in a continuation line, also when pressed many times", function()
      repl:type("kept = 1" .. CTRL_C)
      repl:type("kept = [[\r", CONTINUATION)
      repl:type(CTRL_C)
      repl:type(CTRL_C:rep(50) .. "6 * 7\r", [[\n42\n> \Z]])
    end)

    local SPIN = "function() print(6 * 7) while true do end end"
    for name, entry in pairs {
      ["a loop"] = ("(%s)()"):format(SPIN),
      ["a coroutine"] = ("coroutine.wrap(%s)()"):format(SPIN),
      ["a loop that catches errors"] = ("while true do pcall(%s) end"):format(SPIN),
      ["a loop of coroutines"] = ("c = coroutine; c.wrap(function() repeat c.resume(c.create(%s)) until nil end)()")
        :format(SPIN),
      ["a loop of waits"] = "gate = ctx:user_event() print(6 * 7) while true do pcall(gate.wait, gate) end",
    } do
      it("in " .. name, function()
        repl:type(entry .. "\r", [[\n42\n]])
        h.contains(repl:type(CTRL_C), "interrupted")
      end)
    end

    it("pressed many times in a loop", function()
      repl:type(("while true do pcall(%s) end\r"):format(SPIN), [[\n42\n]])
      repl:type(CTRL_C:rep(200))
      repl:type("6 * 9\r", [[\n54\n> \Z]])
    end)

    it("and lets the entry clean up", function()
      local entry = "do local _ <close> = setmetatable({}, {__close = function() print(6 * 9) end}); (%s)() end\r"
      repl:type(entry:format(SPIN), [[\n42\n]])
      h.contains(repl:type(CTRL_C), "54\n")
    end)

    it("while a bare name waits for a busy buffer", function()
      h.needs((require("clw").device().svm_capabilities or {}).atomics, "SVM atomics, to stop the kernel")
      repl:enter "stop, busy = ctx:svm('int', 1, {mode = 'atomics'}), ctx:buffer('int', 1)"
      repl:enter "spin = ctx:kernel 'kernel void f(volatile global int *s, global int *x) { while (!*s); *x = 5; }'"
      repl:enter "spin(1, stop, busy)"
      repl:enter "both = {setmetatable({}, {__tostring = function() print(6 * 7) return '' end}), busy}"
      repl:type("both\r", [[\n42\n]])
      h.contains(repl:type(CTRL_C), "interrupted")
      assert.equal("{1}", repl:enter "busy.sha\t")
      repl:enter "stop:atomic_store(1, 1)"
      assert.equal("clw.buffer<int>[1] {5}", repl:enter "busy")
    end)
  end)

  it("leaves coroutines as they were", function()
    local entry = "co = coroutine.wrap(function(a) error(coroutine.yield(a + 1), 0) end) return co(1), pcall(co, 'x')"
    assert.equal("2\tfalse\tx", repl:enter(entry))
    h.contains(repl:enter "coroutine.resume(1)", "bad argument #1 to 'resume'")
  end)

  it("ends with Ctrl-D, closes its variables and restores the terminal", function()
    repl:enter "function closing(n) return setmetatable({}, {__close = function() io.write('closed ', n, ' ') end}) end"
    assert.equal("", repl:enter "local one <close>, plain = closing(1); local two <close> = closing(2)")
    repl:type("if plain then\r", CONTINUATION)
    repl:type(CTRL_D)
    local ending = repl:finish(CTRL_D)
    assert.same({ 0, true }, { ending.status, ending.restored })
    h.contains(ending.output, "closed 2 closed 1")
  end)
end)

describe("the REPL's history", function()
  it("is kept across runs, with whole entries, and is bounded", function()
    local env = { XDG_STATE_HOME = h.temp_dir() .. "/new/state" }
    local path = env.XDG_STATE_HOME .. "/clw/history"
    local first, second = terminal.repl({}, env), terminal.repl({}, env)
    first:enter "'old'"
    assert.equal("rw-------", lfs.attributes(path, "permissions"))
    h.write_file(path, h.read_file(path) .. ("1\n2\n"):rep(600))
    first:type(pasted "#[[\n\té\\\n]] -- first\n")
    second:enter "6 * 7"
    assert.equal(3, first:finish("os.exit(3)\r").status)
    assert.equal(1 + 1000, select(2, h.read_file(path):gsub("\n", "")))
    local third = terminal.repl({}, env)
    third:type(UP:rep(3) .. "\r", [[\n5\n> \Z]])
    third:type("\0186 \r", [[\n42\n> \Z]])
  end)
end)

describe("the REPL's script", function()
  local SCRIPT = "#!/usr/bin/env lua\nlocal ctx <close> = clw.context()\nlocal count, word = 0, ...\n"
    .. "function step() count = count + 1 end\nlocal x = ctx:buffer('int', {4})\n"

  it("leaves its variables, even if it fails; with --debug, and nowhere to keep history", function()
    local path = h.write_file(h.temp_dir() .. "/it's.lua", SCRIPT .. "error 'late'\n")
    local repl = terminal.repl({ "--debug", path, "--word" }, { XDG_STATE_HOME = path, CLW_PROTECT = false })
    h.contains(repl.greeting, "it's.lua:6: late")
    assert.equal("1\t--word\t4\ttrue\tfalse", repl:enter "step() return count, word, x[1], ctx.debug, ctx.protect")
    h.contains(repl:type(UP .. "\r"), "\n2\t--word")
  end)

  it("runs before piped input", function()
    local path = h.write_file(h.temp_dir() .. "/setup.lua", SCRIPT)
    h.contains(command.run({ "repl", path, "w" }, { stdin = "word .. x[1]\n" }).stdout, "w4\n")
    h.contains(command.run({ "repl", path .. ".missing" }, { status = 2 }).stderr, "cannot open")
    h.write_file(path, "source = [[\nx[at[i]] = 1; ]]")
    for _, name in ipairs { "repl", "profile" } do
      h.contains(command.run({ name, path }, { status = 1 }).stderr, "setup.lua:2:", "[=[")
    end
  end)
end)

describe("the REPL without libedit", function()
  it("names the package, and does all but edit", function()
    local folder = h.temp_dir()
    assert(lfs.mkdir(folder .. "/clw"))
    assert(lfs.link(h.run({ "realpath", package.searchpath("clw.core", package.cpath) }).stdout:match("[^\n]*"),
      folder .. "/clw/core.so", true))
    local repl = terminal.repl({}, { LUA_CPATH = folder .. "/?.so" })
    h.contains(repl.greeting, "libedit-dev")
    repl:enter "local t = {1}"
    repl:type("t = 2" .. CTRL_C)
    repl:type("print(6 * 7) while true do end\r", [[\n42\n]])
    h.contains(repl:type(CTRL_C), "interrupted")
    assert.equal("{1}", repl:enter "t")
    assert.equal(0, repl:finish(CTRL_D).status)
  end)
end)
