local clw = require "clw"
local command = require "spec.support.command"
local h = require "spec.support.helper"

local FAILED, NO_DEVICE = 1, 3

local function diagnosis(env, ...)
  return (command.run({ "doctor", ... }, { env = env, status = NO_DEVICE }).stdout:gsub("%s+", " "))
end

describe("clw doctor, with a device,", function()
  it("runs the round trips that the device can do", function()
    local device = clw.device()
    local report = command.json { "doctor", "--device", device.name }
    local svm, results = device.svm_capabilities or {}, {}
    for _, test in ipairs(report.devices[1].tests) do results[test.name] = test.result end
    local function expected(capable) return capable and "ok" or "skipped" end
    assert.same({ context = "ok", buffer = "ok", kernel = "ok", image = expected(device.image_support),
      ["svm coarse"] = expected(svm.coarse_grain_buffer), ["svm fine"] = expected(svm.fine_grain_buffer),
      ["svm atomics"] = expected(svm.atomics) }, results)
    assert.same({ clw.version, device.driver_version, {} },
      { report.versions.clw, report.devices[1].driver_version, report.findings })
    local present = {}
    for _, extra in ipairs(report.optional) do present[extra.name] = extra.present end
    for name, library in pairs(require("clw.internal.libraries")) do
      assert.equal(package.searchpath("clw.optional." .. name, package.cpath) ~= nil, present[library.title])
    end
    assert.equal(h.run("gnuplot --version").status == 0, present.gnuplot)
    assert.equal(h.run("oclgrind --version").status == 0, present.Oclgrind)
  end)

  it("blames a bad variable, and skips what needs a context", function()
    local env = { CLW_BUDGET = "plenty", CLW_OCLGRIND = h.temp_dir() .. "/absent.so" }
    local shown = command.run({ "doctor" }, { env = env, status = FAILED }).stdout
    h.contains(shown, "CLW_BUDGET=plenty", "the context test failed")
    assert.matches("Oclgrind +missing: install oclgrind\n", shown)
    assert.matches("test buffer +skipped", shown)
  end)

  it("notices a selector that matches nothing", function()
    h.contains(diagnosis(nil, "--device", "abacus"), "problem:", "abacus", clw.device().name)
  end)
end)

describe("clw doctor, with a bad driver, #layer", function()
  -- LUA_INIT reaches the doctor's children, where it sets up the trouble.
  local function behind_layer(setup, ...)
    local init = 'local layer = require("spec.support.layer").attach(true); layer.pose("no_svm", "no_images"); '
    local env = { OPENCL_LAYERS = require("spec.support.layer").path, LUA_INIT = init .. setup }
    return { "doctor", "--device", "1", ... }, { env = env, status = FAILED }
  end

  local ABORT = 'package.loadlib("libc.so.6", "abort")'

  it("reports a failing call with a script that ends at it, and that fails again by itself", function()
    local words, options = behind_layer('layer.fail { call = "clEnqueueNDRangeKernel", status = -59 }')
    local tests = command.json(words, options).devices[1].tests
    assert.same({ "ok", "failed", "skipped" }, { tests[2].result, tests[3].result, tests[4].result })
    h.contains(tests[3].output, "CL_INVALID_OPERATION")
    assert.matches("twice:launch%(#x, x%):wait%(%)$", tests[3].script)
    h.exits(h.run_lua(tests[3].script, options), 1)
    h.exits(h.run_lua(tests[3].script))
  end)

  it("survives a crash, and reports it", function()
    local crash = 'require "clw"; require("clw.core").private.classes.context.methods.kernel = ' .. ABORT
    local shown = command.run(behind_layer(crash)).stdout
    h.contains(shown, "the kernel test crashed with SIGABRT", "The smallest script that fails:", "driver_version")
    assert.not_matches("twice:launch", shown)
  end)

  it("ends a test that hangs #heavy", function()
    local hang = 'function assert(ok, why) while why == "the kernel gave a wrong result" do end return ok end'
    local words, options = behind_layer(hang, "--timeout", "5")
    assert.equal("hung for 5 s", command.json(words, options).devices[1].tests[3].failure)
  end)

  it("survives a crash while the devices are listed", function()
    local env = { LUA_INIT = 'require("clw").devices = ' .. ABORT }
    h.contains(diagnosis(env), "listing the devices crashed with SIGABRT", "OCL_ICD_VENDORS")
  end)
end)

describe("clw doctor, without a device,", function()
  it("finds that the loader is missing", function()
    h.contains(diagnosis(command.without_loader()), "the OpenCL loader is missing", "apt install ocl-icd-libopencl1")
  end)

  it("finds that the core is missing or damaged", function()
    local folder = h.temp_dir()
    h.contains(diagnosis { LUA_CPATH = folder .. "/?.so" }, "C module is not found")
    h.write_file(folder .. "/core.so", "not a library")
    h.contains(diagnosis { LUA_CPATH = folder .. "/core.so" }, "C module does not load", "build clw again")
  end)

  it("finds that there is no .icd file", function()
    local env = command.with_drivers {}
    h.contains(diagnosis(env), "no .icd file in " .. env.OCL_ICD_VENDORS, "unset OCL_ICD_VENDORS", "pocl-opencl-icd")
    assert.equal(1, #command.json({ "doctor" }, { env = env, status = NO_DEVICE }).findings)
  end)

  it("says what is wrong with each .icd file", function()
    local env = command.with_drivers { ["gone's.icd"] = "libgone.so.1\n", ["empty.icd"] = "",
      ["dos.icd"] = "libm.so.6\r\n", ["maths.icd"] = "libm.so.6\n" }
    h.contains(diagnosis(env), "gone's.icd: the library does not load: libgone.so.1: cannot open",
      "empty.icd: it names no library", "dos.icd: a space or a carriage return",
      "maths.icd: the library does not load: it is not an OpenCL driver")
  end)

  it("finds that PoCL cannot write its cache", function()
    h.needs(h.driver == "pocl", "PoCL's cache")
    local below_a_file = h.write_file(h.temp_dir() .. "/file", "") .. "/cache"
    h.contains(diagnosis { POCL_CACHE_DIR = below_a_file }, below_a_file .. " is not writable", "set POCL_CACHE_DIR")
  end)

  it("finds that POCL_DEVICES names no device", function()
    h.needs(h.driver == "pocl", "POCL_DEVICES")
    h.contains(diagnosis { POCL_DEVICES = "abacus" }, "has no devices", "unset POCL_DEVICES")
  end)
end)
