local clw = require "clw"
local h = require "spec.support.helper"
local lfs = require "lfs"

describe("source", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  --- Writes files into a new folder whose name has a space and an accent.
  local function folder_with(files)
    local root = h.temp_dir() .. "/mes données"
    for name, text in pairs(files) do
      local path = root .. "/" .. name
      for stop in path:gmatch("()/") do lfs.mkdir(path:sub(1, stop)) end
      h.write_file(path, text)
    end
    return root
  end

  local function results(kernel, count, dtype)
    local out = ctx:buffer(dtype or "int", count)
    kernel(1, out)
    return out:totable()
  end

  describe("as editors save it", function()
    it("builds with a mark, any line ends, Latin-1 and no final newline, and keeps its line numbers", function()
      local function line_in(name, line_end)
        return ("// caf\xE9%s%sconstant int %s = __LINE__;"):format(line_end, line_end, name)
      end
      local root = folder_with {
        ["crlf.h"] = "\xEF\xBB\xBF" .. line_in("a", "\r\n"),
        ["cr.h"] = line_in("b", "\r") .. " // ends in a backslash \\",
        ["utf16.h"] = "\xFF\xFE" .. line_in("c", "\r\n"):gsub(".", "%0\0"),
        ["main.cl"] = '\xEF\xBB\xBF#include "crlf.h"\r\n#include "cr.h"\r\n#include "utf16.h"\r\n/* \xE9 */\r\n'
          .. "kernel void k(global int *o) { o[0] = a; o[1] = b; o[2] = c; o[3] = __LINE__; }\26",
      }
      local kernel = ctx:kernel({ file = root .. "/main.cl" }, { defines = { BEFORE = 1 } })
      assert.same({ 3, 3, 3, 5 }, results(kernel, 4))
    end)

    it("names a file that cannot be read, and refuses what is not text", function()
      local folder = h.temp_dir()
      h.contains(h.raises("clw-io", ctx.program, ctx, { file = folder .. "/none.cl" }).message, "none.cl")
      h.raises("clw-io", ctx.program, ctx, { file = folder })
      h.contains(h.raises("clw-invalid-argument", ctx.program, ctx, "\127ELF\0\0").hint, "binary")
      for _, source in ipairs { 5, {}, { file = 5 }, { file = "a\0" }, { file = "a", il = "b" }, { fiel = "a" } } do
        h.raises("clw-invalid-argument", ctx.program, ctx, source)
      end
    end)
  end)

  describe("#include", function()
    it("behaves as in C", function()
      local root = folder_with {
        ["src/main.cl"] = [[
          #include "sub/near.h"
          #  include <far.h> /* a comment
            that runs on */
          // #include "poison.h"
          /*
          #include "poison.h"
          */
          // continued \
          #include "poison.h"
          #if 0
          #include "poison.h"
          #include "missing.h"
          #include "once.h"
          #include "unbalanced.h"
          #else
          constant int line = __LINE__;
          #endif
          #include "once.h"
          #include "sub/../once.h"
          #include "a.h"
          #include "b.h"
          #define NAME "computed.h"
          #include NAME
          #include \
            "again.h"
          #undef AGAIN_H
          #include "again.h"
          #include "self.h"
          constant char text[] = "/* #include";
          #if __has_include("once.h") && !__has_include("missing.h")
          constant int has = 1;
          #endif
          kernel void k(global int *o) {
            int n = 0;
            #include "step.h"
            #include "step.h"
            o[0] = SIBLING; o[1] = FAR; o[2] = line; o[3] = once; o[4] = from_a + from_b; o[5] = COMPUTED;
            o[6] = second_time; o[7] = depth_3; o[8] = has; o[9] = n; o[10] = __LINE__;
          }]],
        ["src/sub/near.h"] = '#include "sibling.h"',
        ["src/sub/sibling.h"] = "#define SIBLING 1",
        ["src/sibling.h"] = "#error the nearer one must win",
        ["other headers/far.h"] = "#define FAR 2",
        ["src/poison.h"] = "#error included\n",
        ["src/unbalanced.h"] = "#endif\n/* open",
        ["src/once.h"] = "#pragma once\nconstant int once = 4;",
        ["src/a.h"] = '#ifndef A_H\n#define A_H\n#include "b.h"\nconstant int from_a = 2;\n#endif',
        ["src/b.h"] = '#if !defined(B_H)\n#define B_H\n#include "a.h"\nconstant int from_b = 3;\n#endif',
        ["src/computed.h"] = "#define COMPUTED 6",
        ["src/again.h"] = "#ifndef AGAIN_H\n#define AGAIN_H\n#ifdef SEEN\nconstant int second_time = 7;\n#endif\n"
          .. "#define SEEN\n#endif",
        ["src/self.h"] = '#if !defined(D1)\n#define D1\n#include "self.h"\n#elif !defined(D2)\n#define D2\n'
          .. '#include "self.h"\n#else\nconstant int depth_3 = 8;\n#endif',
        ["src/step.h"] = "n += 5;",
      }
      local kernel = ctx:kernel({ file = root .. "/src/main.cl" }, { include = { root .. "/other headers" } })
      assert.same({ 1, 2, 16, 4, 5, 6, 7, 8, 1, 10, 38 }, results(kernel, 11))
    end)

    it("sees a header that has changed since the last build", function()
      local root = folder_with { ["value.h"] = "#define VALUE 1" }
      local source = '#include "value.h"\nkernel void k(global int *o) { o[0] = VALUE; }'
      assert.same({ 1 }, results(ctx:kernel(source, { include = root }), 1))
      h.write_file(root .. "/value.h", "#define VALUE 2")
      assert.same({ 2 }, results(ctx:kernel(source, { options = ('-I "%s"'):format(root) }), 1))
    end)

    it("expands each guarded header once, however many paths lead to it", function()
      local files, includes = {}, ""
      for i = 1, 40 do
        files[i .. ".h"] = ("#ifndef H%d\n#define H%d\n%sconstant int c%d = %d;\n#endif\n"):format(i, i, includes, i, i)
        includes = includes .. ('#include "%d.h"\n'):format(i)
      end
      local program = ctx:program('#include "40.h"\nkernel void k(global int *o) { o[0] = c1 + c40; }', {
        include = folder_with(files),
      })
      assert.equal(1, select(2, program.source:gsub("int c1 =", "")))
      assert.same({ 41 }, results(program:kernel(), 1))
    end)

    it("finds headers beside the script that holds a source string", function()
      local root = folder_with {
        ["value.h"] = "kernel void from_header() {}",
        ["script.lua"] = [[io.write(require("clw").context():kernel('#include "value.h"').name)]],
      }
      assert.equal("from_header", h.exits(h.run({ h.lua, root .. "/script.lua" }, { cwd = "/" })).stdout)
    end)

    it("reports a header that includes itself without end", function()
      local root = folder_with { ["loop.h"] = '#include "loop.h"\n' }
      h.contains(h.raises("clw-build-failed", ctx.program, ctx, { file = root .. "/loop.h" }).message, "loop.h:1")
    end)
  end)

  describe("defines", function()
    it("keep their values exactly", function()
      local defines = {
        NEGATIVE = -3,
        LOWEST = math.mininteger,
        HIGHEST = math.maxinteger,
        YES = true,
        NO = false,
        TYPE = "unsigned short",
        TEXT = '"a b,  \\"c\\" // d"',
        ["TWICE(x)"] = "((x) // first\n + (x))",
        WHOLE = 2.0,
        SMALL = -2 ^ -20,
        ENDLESS = math.huge,
        UNDEFINED = 0 / 0,
      }
      local kernel = ctx:kernel([[
        kernel void k(global long *o) {
          o[0] = 1-NEGATIVE; o[1] = LOWEST; o[2] = HIGHEST; o[3] = YES; o[4] = NO; o[5] = (TYPE)-1;
          o[6] = sizeof(TEXT); o[7] = TWICE(4); o[8] = 1 / WHOLE * 4; o[9] = -1 / SMALL;
          o[10] = isinf(ENDLESS) && isnan(UNDEFINED); o[11] = FLAG + SPACED;
          #if NO || !YES || NEGATIVE >= 0 || defined(GONE)
          #error wrong in a conditional
          #endif
        }]], { defines = defines, options = "-D FLAG -DSPACED='2 * 3' -DGONE -UGONE -cl-mad-enable" })
      local expected = { 4, math.mininteger, math.maxinteger, 1, 0, 65535, 15, 8, 2, 1 << 20, 1, 7 }
      assert.same(expected, results(kernel, 12, "long"))
    end)

    it("keep every bit of a double, also where the locale writes a comma", function()
      h.needs(ctx.device.extensions.cl_khr_fp64, "doubles")
      local locales = h.temp_dir()
      local definition = h.write_file(locales .. "/comma.def", 'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\n'
        .. "grouping -1\nEND LC_NUMERIC\n")
      h.run { "localedef", "-c", "-i", definition, locales .. "/comma" }
      local result = h.exits(h.run_lua([[
        local values = { 0.1, 1 / 3, -1.5e300, 2.2250738585072014e-308, 1e15 }
        io.write(os.setlocale("comma", "numeric") and tostring(0.5) or "no locale")
        local ctx = require("clw").context()
        local out = ctx:buffer("double", 5)
        ctx:kernel("kernel void k(global double *o) { o[0] = A; o[1] = B; o[2] = C; o[3] = D; o[4] = E; }",
          { defines = { A = values[1], B = values[2], C = values[3], D = values[4], E = values[5] } })(1, out)
        for i, value in ipairs(values) do assert(out[i] == value, i) end
      ]], { env = { LOCPATH = locales } }))
      h.needs(result.stdout ~= "no locale", "localedef")
      assert.equal("0,5", result.stdout)
    end)
  end)

  describe("options", function()
    it("are refused before they can harm the driver", function()
      for _, options in ipairs {
        { options = "-D" },
        { options = "-cl-mad-enable -I " },
        { options = "-D -w" },
        { options = '-DX="open' },
        { options = "'a b'" },
        { options = "-w\0" },
        { options = "-w stray" },
        { options = "-" },
        { options = { "-w" } },
        { options = "-D1X" },
        { defines = "X=1" },
        { defines = { "X" } },
        { defines = { ["a b"] = 1 } },
        { defines = { X = {} } },
        { defines = { X = "1 \\" } },
        { defines = { X = "/* open" } },
        { include = { 5 } },
        { include = { folder = "a" } },
        { types = { "float" } },
        { types = { clw.struct("twin", { { "a", "int" } }), clw.struct("twin", { { "a", "float" } }) } },
        { compile_only = "yes" },
        "-w",
      } do
        h.raises("clw-invalid-argument", ctx.program, ctx, "kernel void k() {}", options)
      end
      h.contains(h.raises("clw-invalid-argument", ctx.program, ctx, "", { define = {} }), "defines")
    end)

    it("that the driver does not know fail the build, by name", function()
      local err = h.raises("clw-build-failed", ctx.program, ctx, "kernel void k() {}", { options = "-cl-none" })
      h.contains(err.hint, "-cl-none")
    end)
  end)

  describe("that fails to build", function()
    it("is quoted by the user's own file, line and text", function()
      local root = folder_with {
        ["fine.h"] = "// one\n// two\n",
        ["broken.h"] = "\xEF\xBB\xBF\r\nint helper(void) { return first_unknown; } // caf\xE9\r\n",
        ["input.cl"] = '#if 0\n#include "fine.h"\n#endif\n#include "broken.h"\n'
          .. 'kernel void k() {\n\tsecond_unknown = 1;\n}',
      }
      local node = clw.struct("node", { { "value", "int" } })
      local options = { defines = { A = 1, B = 2 }, types = { node } }
      local err = h.raises("clw-build-failed", ctx.program, ctx, { file = root .. "/input.cl" }, options)
      h.contains(err.message, root .. "/broken.h:2:27: ", root .. "/input.cl:6:2: ", "    second_unknown = 1;\n    ^")
      h.contains(err.log, root .. "/input.cl:6:2: error: ")
      assert.truthy(utf8.len(err.message))
      local second = err.diagnostics[2]
      assert.same({ root .. "/input.cl", 6, 2, "error", "\tsecond_unknown = 1;" },
        { second.file, second.line, second.column, second.severity, second.text })
      h.contains(second.message, "second_unknown")
    end)

    it("is placed in the Lua script that holds it", function()
      local here = debug.getinfo(1, "Sl")
      local whole = h.raises("clw-build-failed", ctx.program, ctx, [[
        kernel void k(global int *o) {
          o[0] = unknown_in_a_long_string;
        }]])
      local pieces = h.raises("clw-build-failed", ctx.program, ctx, ("\n"):rep(30) .. ([[
        kernel void k(global %s *o) {
          o[0] = unknown_in_a_template;
        }]]):format("int"))
      local short = h.raises("clw-build-failed", ctx.program, ctx, "kernel void k() { unknown_inline = 1; }")
      for offset, err in pairs { [3] = whole, [7] = pieces, [9] = short } do
        local first = err.diagnostics[1]
        assert.same({ here.source:sub(2), here.currentline + offset }, { first.file, first.line })
        assert.equal("unknown_in", first.text:sub(first.column, first.column + 9))
      end
    end)

    it("counts from the string's own first line when no script holds it", function()
      local err = h.raises("clw-build-failed", ctx.program, ctx, "\n\n" .. ("nonsense"):upper() .. " x;")
      h.contains(err.message, "<source>:3:1: ", "NONSENSE x;")
    end)

    it("gets a hint for the usual slips", function()
      h.contains(h.raises("clw-build-failed", ctx.program, ctx, "blur.cl").hint, '{file = "blur.cl"}')
      local missing = h.raises("clw-build-failed", ctx.program, ctx, '#include "absent.h"', { include = "some/where" })
      h.contains(missing, "absent.h", "some/where")
      local sized = "constant int a[N] = {0};"
      h.contains(h.raises("clw-build-failed", ctx.program, ctx, sized, { defines = { N = 2 ^ 4 } }), "N is a float")
    end)

    it("names a missing function first, with no remarks on stages or on earlier kernels", function()
      h.needs(h.driver ~= "oclgrind", "a check for undefined functions")
      local unique = h.temp_dir():gsub("%W", "") -- so that no cache has them
      local earlier = ctx:kernel(("kernel void %s(global int *x) { while (*x) x++; *x = 1; }"):format(unique))
      assert.same({ 1 }, results(earlier, 1))
      assert.equal("", earlier.program.log)
      local source = ("int absent(int n); kernel void %s(global int *x) { *x = absent(1); }"):format(unique)
      local err = h.raises("clw-build-failed", ctx.program, ctx, source)
      h.contains(err.message, "absent")
      h.contains(err.hint, "define each function")
      for _, chatter in ipairs { "<unknown>", "instructions", "started" } do
        assert.is_nil(err.log:find(chatter, 1, true), err.log)
      end
    end)

    it("leaves the terminal alone, and warnings go to the log", function()
      local result = h.exits(h.run_lua(([[
        local ctx = require("clw").context()
        io.write(ctx:program("#warning look at %s\nkernel void k() {}").log)
        assert(not pcall(ctx.program, ctx, "nonsense"))
      ]]):format(h.temp_dir():gsub("%W", ""))))
      assert.equal("", result.stderr)
      h.needs(h.driver ~= "rusticl", "a log for a build that succeeds")
      assert.equal(1, select(2, result.stdout:gsub("warning: [^\n]*look at", "")))
    end)
  end)
end)

describe("a compiler's log", function()
  local diagnostics = require "clw.internal.program.diagnostics"
  local headers = require "clw.internal.program.headers"
  local unit = require "clw.internal.program.unit"

  it("loses what NVIDIA's compiler says of every kernel", function()
    local log = "(): Warning: Function k is a kernel, so overriding noinline attribute.\n\n"
    assert.same({ "", {} }, { diagnostics.parse(log, nil, { logs_noinline_warnings = true }) })
  end)

  it("keeps the cause, and loses stages and stale remarks, only where the driver has that quirk", function()
    for quirk, log in pairs {
      logs_progress = "Compilation started\nLinking done\nremark: <unknown>:0:0: 9 instructions\ncause\nDone.\n",
      logs_stale_remarks = "cause\n<unknown>:0:0: loop not vectorized<unknown>:0:0: 6 instructions\na b.cl:3:1: old\n",
    } do
      assert.equal("cause\n", (diagnostics.parse(log, nil, { [quirk] = true })))
      assert.equal(log, (diagnostics.parse(log, nil, {})))
    end
  end)

  it("has its paths unescaped only where the driver escapes them", function()
    local log = "caf\\303\\251\\134.cl:1:1: error: wrong"
    assert.equal("café\\.cl", select(2, diagnostics.parse(log, nil, { logs_escaped_paths = true }))[1].file)
    assert.equal("caf\\303\\251\\134.cl", select(2, diagnostics.parse(log, nil, {}))[1].file)
  end)

  it("gives the same place in every dialect", function()
    local main = headers.parse("a:b.cl", "first\nsecond\n")
    main.folder = ""
    local joined = unit.assemble(main, { headers.parse("<defines>", "#define A 1\n") }, {}, "")
    local physical = select(2, joined.text:match("^.*second"):gsub("\n", "")) + 1
    for _, log in ipairs {
      "error: a:b.cl:2:1: wrong",
      "error: a:b.cl:2:1 <Spelling=<defines>:1:11>: wrong",
      "a:b.cl:2:1: fatal error: wrong\nsecond\n^\n",
      ("<kernel>:%d:1: error: wrong\r\n\0"):format(physical),
      ("input.cl:%d:1: error: wrong"):format(physical),
      '"a:b.cl", line 2: catastrophic error: wrong',
    } do
      local expected = { file = "a:b.cl", line = 2, column = 1, severity = "error", message = "wrong", text = "second" }
      assert.same({ expected }, select(2, diagnostics.parse(log, joined, {})), log)
    end
  end)
end)

describe("a source in UTF-16", function()
  local clean = require("clw.internal.program.source").clean

  it("keeps every character, in either byte order", function()
    for _, unit in ipairs { "<I2", ">I2" } do
      assert.equal("é\u{1F600}\n", clean(unit:rep(4):pack(0xFEFF, 0xE9, 0xD83D, 0xDE00) .. "\26"))
    end
  end)

  it("loses only the halves of characters that it has", function()
    local long = ("c"):rep(20000)
    local damaged = ("<I2"):rep(5):pack(0xFEFF, 97, 0xDC00, 0xD800, 98) .. long:gsub(".", "%0\0")
    assert.equal("ab" .. long .. "\n", clean(damaged))
  end)
end)
