-- The parts of the REPL that need no terminal: kept locals, printing and completion.
local Scope = require "clw.internal.repl.scope"
local clw = require "clw"
local complete = require "clw.internal.repl.complete"
local h = require "spec.support.helper"
local inspect = require "clw.internal.repl.inspect"
local lfs = require "lfs"

local function run(scope, source) return assert(scope:load(source, "=entry"))() end

describe("kept locals", function()
  -- The reference is Lua itself, with all the entries as one chunk.
  for _, entries in ipairs {
    { "local a = 1", "local function f() a = a + 1 return a end", "local a = a + 10", "return f(), f(), a" },
    { "local a, b, c = 1, 2 local d = a + b", "c = 5", "return a, b, c, d" },
    { "local a <const>, b <const> = 1, 'x' -- local c", "return a, b" },
    { "local a = 1", "do local a = 2 end for a = 1, 3 do local b = a end", "return a, b" },
    { "local a = 1", "repeat local a = 5 until a == 5 local b = a", "if a then local b = 9 end", "return a, b" },
    { "local f = function(n) local a = n return a end local b = f\n(3) + f'4' * #{f}", "return a, b" },
    { "local s = [==[ local a = ]] ]==] .. \"\\\" local b\" --[[ end ]] local c = 0x1p-1 + 1e+1", "return s, a, b, c" },
    { "local print", "local function f(n) return n < 2 and 1 or n * f(n - 1) end", "return print, f(5)" },
    { "local n = 0 ::again:: n = n + 1 if n < 3 then goto again end", "local t = {n = n}; t.n = -t.n", "return t.n" },
    { "local a (function() a = 4 end)()", "", "return a" },
  } do
    it("behave as in one chunk: " .. entries[1], function()
      local scope, results = Scope.new(), nil
      for _, entry in ipairs(entries) do results = table.pack(run(scope, entry)) end
      assert.same(table.pack(assert(load(table.concat(entries, "\n")))()), results)
    end)
  end

  it("may be more than one function can hold", function()
    local scope = Scope.new()
    for n = 1, 300 do run(scope, ("local v%d = %d"):format(n, n)) end
    assert.equal(301, run(scope, "return v1 + v300"))
  end)

  it("refuse what cannot be closed", function()
    h.contains(select(2, pcall(run, Scope.new(), "local a <close> = 1")), "entry:1: variable 'a' got a non-closable")
  end)
end)

describe("a printed table", function()
  it("reads back as Lua", function()
    local t = { 1, 2.5, "a\n\255", { {} }, ["end"] = false, [true] = 1, [-1] = 0, name = { ("x"):rep(150), "é" } }
    assert.same(t, load("return " .. inspect(t))())
  end)

  it("marks cycles, but not what is only shared", function()
    local shared = { 1 }
    local t = { shared, shared }
    t.self = t
    assert.equal("{{1}, {1}, self = <cycle>}", inspect(t))
  end)

  it("is bounded", function()
    local list, wide = {}, {}
    for n = 1, 20000 do list[n], wide["k" .. n] = n, list end
    h.contains(inspect(list), "100, ... 19900 more")
    assert.is_true(#inspect(wide) < 10000)
    assert.equal("{{{{{{...}}}}}}", inspect { { { { { { { 1 } } } } } } })
    h.contains(inspect { ("é"):rep(5000) }, 'é"... (10000 bytes)')
  end)
end)

describe("Tab", function()
  local scope, calls = Scope.new(), 0
  setup(function()
    local ctx = h.shared_context()
    local function count() calls = calls + 1 end
    local program = ctx:program "kernel void first(int n) {} kernel void step(int n) {}"
    local released = ctx:buffer("int", 1)
    released:release()
    assert(scope:load("local clw, ctx, program, numbers, gone, trap, count = ...; local k = program:kernel 'first'"
      .. "local tile, record = clw.tile, {inner = {{field = 1}}, ['two words'] = 2}", "=entry"))(clw, ctx, program,
      ctx:buffer("int", 4), released, setmetatable({}, { __index = count, __pairs = count, __call = count }), count)
  end)

  for _, case in ipairs {
    { "numb", "ers" }, { "x = 1 + collectg", "arbage" }, { "whi", "le" }, { "for index = 1, 2 do\n  ind", "ex" },
    { "record.inner[1].f", "ield" }, { "record['two", " words'" }, { "io.stdout:wr", "ite" }, { "('a'):up", "per" },
    { "clw.tu", "ne" }, { "clw.ops.linsp", "ace" }, { "numbers:cumulative_s", "um" }, { "ctx:linsp", "ace" },
    { "ctx.device.local_mem_s", "ize" }, { "ctx:buffer('int', 3):resh", "ape" }, { "(numbers * 2):resh", "ape" },
    { "gone:resh", "ape" }, { "clw.context {bud", "get = " }, { "clw.context('cpu', {debug = true, bud", "get = " },
    { "ctx:buffer('int', 4, {lab", "el = " }, { "ctx:buffer(numbers, {lab", "el = " }, { "ctx:buffer('int', {lab", "" },
    { "numbers:sum {keep", "dims = " }, { "clw.ops.sum(numbers, {keep", "dims = " }, { "tile.run(k, {\n ha", "lo = " },
    { "k({64, gr", "oup = " }, { "k:launch({64, round", "_up = " }, { "ctx:kernel([[ { ]], {def", "ines = " },
    { "clw.context {budget = numb", "ers" }, { "program:kernel('s", "tep'" }, { 'k.program:kernel "f', 'irst"' },
    { "program:kernels().st", "ep" }, { "ctx:buffer('dou", "ble'" }, { "ctx:svm('int', 1, {mode = 'ato", "mics'" },
    { "?tile.ru", "n" }, { "?clw-gpu-l", "imit-exceeded" }, { "? numbers:resh", "ape" },
    { "clw.help('clw-time", "out'" },
    { "", "\t" }, { "do\n  ", "\t" }, { "s = [[ numb", "\t" }, { "x = ", "\t" }, { "-- numb", "\t" },
  } do
    it(("after %q gives %q"):format(case[1], case[2]), function()
      assert.equal(case[2], (complete(scope, case[1], 80)))
    end)
  end

  it("lists the choices that have nothing more in common", function()
    assert.same({ "", "first  step" }, { complete(scope, "program:kernel('", 80) })
    assert.same({ "", "first\nstep" }, { complete(scope, "program:kernel('", 10) })
    assert.is_nil(select(2, complete(scope, "numbers:sum {axis = 1, ", 80)):find("axis"))
  end)

  it("completes file names", function()
    local folder = h.temp_dir()
    assert(lfs.mkdir(folder .. "/sub"))
    for _, name in ipairs { "it's.csv", "né", "nè", ".hidden" } do h.write_file(folder .. "/" .. name, "") end
    local function after(typed) return complete(scope, "clw.load('" .. folder .. "/" .. typed, 80) end
    assert.same({ "ub/", "t\\'s.csv'", "", "" }, { after "s", after "i", (after "n"), (after "missing/") })
    assert.equal("it\\'s.csv  nè  né  sub/", select(2, after ""))
  end)

  it("runs nothing and never raises, whatever has been typed", function()
    local words = {}
    for word in ([==[count trap gone numbers program ctx clw k record kernel kernels buffer help . . : : ( ( ) { {
      } [ ] ' " , = ? 1 local end ]==]):gmatch("%S+") do
      words[#words + 1] = word
    end
    math.randomseed(1)
    for _ = 1, os.getenv("CLW_SOAK") and 100000 or 1000 do
      local source = ""
      for _ = 1, math.random(8) do source = source .. words[math.random(#words)] end
      local ok, problem = pcall(complete, scope, source, 80)
      assert(ok, ("%s: %s"):format(source, problem))
    end
    for _, source in ipairs { "count().", "trap.a.", "trap.", "trap():", "record[count()]." } do
      complete(scope, source, 80)
    end
    assert.equal(0, calls)
  end)
end)
