-- What a compiler accepts, and the user should still hear of.
local command = require "spec.support.command"
local h = require "spec.support.helper"
local private = require("clw.core").private

describe("a program-scope variable", function()
  local OPTIONS = { options = "-cl-std=CL2.0" }

  it("is refused where the driver would lose what is written to it", function()
    local ctx = h.context()
    local loses = private.quirks(ctx.device).kernels_copy_globals and ctx.device.max_global_variable_size == 0
    h.needs(loses, "a fault with program-scope variables")
    for _, source in ipairs {
      "global int n = 5; kernel void add(int d) { n += d; } kernel void get(global int *o) { *o = n; }",
      "int f(void) { return 1; }\n#define N 4\nint m, n[N] = {1, 2}; kernel void k(int d) { n[1] = d; }",
      "global int n; kernel void k(int d) { atomic_add(&n, d); }",
    } do
      h.contains(h.raises("clw-unsupported", ctx.program, ctx, source, OPTIONS).message, "program-scope", " n")
    end
    local out = ctx:buffer("int", 1)
    ctx:kernel("global int table[] = {3, 4}; kernel void k(global int *o) { *o = table[1]; }", OPTIONS)(1, out)
    assert.equal(4, out[1])
  end)
end)

describe("constant data in a source", function()
  it("must be within a lowered limit", function()
    local ctx = h.context { limits = { max_constant_buffer_size = "16KiB" } }
    local source = [[
      #if 0
      constant float unused[100000] = {1};
      #endif
      constant int few[] = {1, 2}; __constant float T[N][2] = {{1, 2}, {3, 4}};
      kernel void k(global float *y) { y[0] = T[(int)y[0] + 1][0]; }]]
    local err = h.raises("clw-gpu-limit-exceeded", ctx.kernel, ctx, source, { defines = { N = 2049 } })
    h.contains(err.message, "'T'")
    assert.same({ "max_constant_buffer_size", 16392, 16384 }, { err.limit, err.requested, err.available })
    local y = ctx:buffer("float", 1)
    ctx:kernel(source, { defines = { N = 2048 } })(1, y)
    assert.equal(3, y[1])
  end)
end)

describe("the compiler's warnings", function()
  local BUILD = 'p = ctx:program "kernel void k(global int *x) { *x == 1; }"\n'

  before_each(function() h.needs(h.driver ~= "rusticl", "a log for a build that succeeds") end)

  it("are printed once in debug mode, and not otherwise", function()
    local script = 'local ctx <close> = require("clw").context()\nfor _ = 1, 2 do ' .. BUILD .. "end"
    local said = h.exits(h.run_lua(script, { env = { CLW_DEBUG = "1" } })).stderr
    h.contains(said, "script.lua:2:", "warning: ", "*x == 1")
    assert.equal(1, select(2, said:gsub("warning: equality", "")))
    assert.equal("", h.exits(h.run_lua(script, { env = { CLW_DEBUG = false } })).stderr)
  end)

  it("are printed for a source whose cached build has no log", function()
    local script = [[
      local compiler, cached = require "clw.internal.program.compiler", {}
      local build = compiler.build
      function compiler.build(ctx, input, ...)
        local program, log = build(ctx, input, ...)
        if cached[input.source] then log = "\n" end
        cached[input.source] = true
        return program, log
      end
      local ctx = require("clw").context { debug = false }
      ]] .. BUILD .. 'ctx = require("clw").context { debug = true }\n' .. BUILD
    local function said(quirk) return h.exits(h.run_lua(script, { env = { CLW_FORCE_QUIRKS = quirk } })).stderr end
    h.contains(said("cached_builds_have_no_log"), "script.lua:12:", "warning: equality")
    assert.equal("", said("-cached_builds_have_no_log"))
  end)

  it("are printed at the REPL", function()
    h.contains(command.run({ "repl" }, { stdin = BUILD }).stderr, "warning: equality")
  end)
end)
