local clw = require "clw"
local command = require "spec.support.command"
local h = require "spec.support.helper"

local FAILED, USAGE = 1, 2
local SMALL_CARD = { CLW_LIMITS = "local_mem_size=16KiB,max_work_group_size=128" }

local SOURCE = [[
#ifndef FLOATS
#define FLOATS 256
#endif
kernel void stage(global float *x, local float *scratch) {
  local float fixed[FLOATS];
  size_t i = get_local_id(0);
  fixed[i] = scratch[i] = x[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  x[i] = fixed[(int)x[0] % FLOATS] + scratch[0];
}
kernel __attribute__((reqd_work_group_size(8, 4, 1))) void exact(constant int *c, global int *x) { x[0] = c[0]; }
]]

describe("clw check", function()
  local folder, path
  setup(function()
    folder = h.shared_temp_dir()
    path = h.write_file(folder .. "/two kernels.cl", SOURCE)
  end)

  local function check(words, status)
    return command.json({ "check", path, table.unpack(words) }, { env = SMALL_CARD, status = status })
  end

  it("shows each kernel's signature and needs beside the limits", function()
    local shown = command.run({ "check", path }, { env = SMALL_CARD }).stdout
    h.contains(shown, "kernel stage(global float *x, local float *scratch)", "kernel exact(constant int *c, ",
      "under CLW_LIMITS", "private memory", "8 x 4 x 1 = 32, required", "--local scratch=SIZE", "\n  fits\n")
    assert.matches("local memory +1%.?%d* KiB +16 KiB", shown)
  end)

  it("says whether a kernel fits a smaller card", function()
    local report = check({ "--kernel", "stage", "-D", "FLOATS=5000" }, FAILED)
    assert.same({ false, 1, false, 16384 }, { report.ok, #report.kernels, report.kernels[1].fits,
      report.limits.local_mem_size })
    assert.equal("local_mem_size", report.kernels[1].problems[1].limit)
    assert.is_true(report.kernels[1].local_mem_size >= 20000)
  end)

  it("counts local arguments, and lists every problem", function()
    assert.is_true(check({ "--kernel=stage", "--local", "scratch=14KiB" }).ok)
    local words = { "check", path, "--kernel=stage", "--local=scratch=16KiB", "--range", "1000", "--group", "256" }
    h.contains(command.run(words, { env = SMALL_CARD, status = FAILED }).stdout,
      "KiB of local memory, and there is 16 KiB", "above the limit of 128", "does not divide the range 1000")
  end)

  it("suggests a group for a range", function()
    local group = check({ "--kernel", "stage", "--range", "96x10" }).kernels[1].group
    assert.is_true(96 % group[1] == 0 and 10 % group[2] == 0 and group[1] * group[2] <= 128)
  end)

  it("agrees with a real launch", function()
    local needs = require "clw.internal.cli.check.needs"
    local ctx = h.context { limits = { local_mem_size = "16KiB", max_work_group_size = 128 } }
    local kernels, floats, ints = ctx:program(SOURCE):kernels(), ctx:buffer("float", 1), ctx:buffer("int", 1)
    local verdicts = { [true] = 0, [false] = 0 }
    local function compare(kernel, range, group, bytes, ...)
      local launches = clw.limits.check(kernel, table.move(range, 1, #range, 1, { group = group }), ...) == true
      local fits = needs.of(kernel, { range = range, group = group, locals = { scratch = bytes } }).fits
      assert.equal(launches, fits, ("%s %s %s"):format(kernel.name, needs.shape(range), needs.shape(group or {})))
      verdicts[fits] = verdicts[fits] + 1
    end
    for _, range in ipairs { { 64, 64 }, { 24, 6 }, { 256, 4 } } do
      for _, group in ipairs { false, { 8, 4 }, { 4, 8 }, { 128, 1 }, { 64, 4 }, { 3, 3 }, { 1, 1 } } do
        compare(kernels.exact, range, group or nil, nil, ints, ints)
        for _, bytes in ipairs { 1024, 15872 } do
          compare(kernels.stage, range, group or nil, bytes, floats, clw.local_mem("float", bytes // 4))
        end
      end
    end
    assert.is_true(verdicts[true] > 10 and verdicts[false] > 10)
  end)

  it("prints errors as file:line:column, also from a header", function()
    assert(require("lfs").mkdir(folder .. "/include"))
    h.write_file(folder .. "/include/one.h", "\nint one(void) { return uno; }\n")
    h.write_file(folder .. "/bad.cl", '#include "one.h"\nkernel void f(global int *x) {\n  x[0] = y;\n}\n')
    local words, options = { "check", "bad.cl", "-Iinclude" }, { cwd = folder, status = FAILED }
    local result = command.run(words, options)
    assert.matches("^include/one%.h:2:24: error: [^\n]*uno", result.stdout)
    assert.matches("\nbad%.cl:3:10: error: [^\n]*'y'\n    x%[0%] = y;\n           %^\n$", result.stdout)
    assert.equal("", result.stderr)
    local report = command.json(words, options)
    local last = report.diagnostics[#report.diagnostics]
    assert.same({ false, "clw-build-failed", "bad.cl", 3, 10, "error", "  x[0] = y;" },
      { report.ok, report.error.code, last.file, last.line, last.column, last.severity, last.text })
  end)

  it("takes empty options, as a makefile's unset variable gives", function()
    h.write_file(folder .. "/plain.cl", "kernel void f(global int *x) { x[0] = 1; }\n")
    h.contains(command.run({ "check", "--options", "", "plain.cl" }, { cwd = folder }).stdout, "fits")
    h.contains(command.run({ "check", "--options=", "plain.cl" }, { cwd = folder }).stdout, "fits")
  end)

  it("shows warnings, which fail only with -Werror", function()
    h.needs(h.driver ~= "rusticl", "a log for a build that succeeds")
    h.write_file(folder .. "/warns.cl", "#warning look here\nkernel void f(global int *x) { x[0] = ONE; }\n")
    local shown = command.run({ "check", "warns.cl", "-DONE" }, { cwd = folder }).stdout
    assert.matches("^warns%.cl:1:2: warning: look here.*fits", shown)
    h.needs(h.driver ~= "oclgrind", "-Werror")
    command.run({ "check", "warns.cl", "-DONE", "--options", "-Werror" }, { cwd = folder, status = FAILED })
  end)

  for _, case in ipairs {
    { { "--range", "0" }, "positive counts" },
    { { "--range", "1,2,3,4" }, "one to three" },
    { { "--group", "8,," }, "positive counts" },
    { { "--range", "8,8", "--group", "8" }, "dimensions" },
    { { "--local", "16KiB" }, "scratch=16KiB" },
    { { "--local", "scratch=lots" }, "lots" },
    { { "--local", "scrach=1" }, "did you mean 'scratch'?" },
    { { "--kernel", "stgae" }, "did you mean 'stage'?" },
    { { "-D", "=3" }, "macro name" },
  } do
    it("refuses " .. table.concat(case[1], " "), function()
      h.contains(command.run({ "check", path, table.unpack(case[1]) }, { status = USAGE }).stderr, case[2])
    end)
  end

  it("refuses a file that is not there", function()
    h.contains(command.run({ "check", "--", "-missing.cl" }, { status = USAGE }).stderr, "-missing.cl")
  end)
end)
