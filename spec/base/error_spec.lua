local clw = require "clw"
local h = require "spec.support.helper"
local headers = require "spec.support.headers"
local script = require "spec.support.script"
local private = require("clw.core").private

local function caught() return select(2, pcall(function() return (clw.array("int", -1)) end)) end

describe("an error object", function()
  it("has a code, a message, a hint, the script's line and a traceback", function()
    local line
    local err = h.raises("clw-invalid-buffer-size", function()
      line = debug.getinfo(1, "l").currentline + 1
      local _ = clw.array("int", -1)
    end)
    assert.equal("table", type(err))
    assert.matches("error_spec%.lua:" .. line .. "$", err.where)
    h.contains(err.traceback, "error_spec.lua:" .. line)
    h.contains(err.message, "-1")
    assert.is_nil(err.status)
    assert.is_nil(err.log)
  end)

  it("prints as its place, code and message, then the hint", function()
    local err = caught()
    h.contains(tostring(err), ("%s: %s: %s"):format(err.where, err.code, err.message), "\n  hint: " .. err.hint)
    assert.equal("failed: " .. tostring(err), "failed: " .. err)
    assert.equal(tostring(err) .. 1, err .. 1)
    assert.equal(tostring(err) .. tostring(err), err .. err)
  end)

  it("knows its own code", function()
    assert.is_true(caught():is("clw-invalid-buffer-size"))
    assert.is_false(caught():is("clw-gpu-oom"))
    assert.is_false(caught():is("clw-invalid"))
  end)

  it("still prints after a script has changed its fields", function()
    local err = caught()
    err.message, err.hint, err.where = "while loading: " .. err.message, nil, 42
    h.contains(tostring(err), "while loading")
  end)

  it("points at the line inside a coroutine", function()
    local ok, err = coroutine.resume(coroutine.create(function() local _ = clw.array("nothing", 1) end))
    assert.is_false(ok)
    assert.matches("error_spec%.lua:" .. debug.getinfo(1, "l").currentline - 2 .. "$", err.where)
  end)

  it("is told from other values by clw.is_error", function()
    assert.is_true(clw.is_error(caught()))
    for _, other in ipairs { "clw-io", { code = "clw-io" }, 1, false, clw.array("int", 1) } do
      assert.is_false(clw.is_error(other))
    end
    assert.is_false(clw.is_error(nil))
  end)

  it("shows its place and hint when nothing catches it", function()
    local result = h.exits(script.run('\n\nclw.array("flaot", 1)'), 1)
    h.contains(result.stderr, "script.lua:3: clw-invalid-argument", "hint:", "float")
    assert.equal("", result.stdout)
  end)
end)

describe("clw.try", function()
  it("returns what the function returns, or true for nothing", function()
    assert.same({ 1, nil, 3, n = 3 }, table.pack(clw.try(function(...) return ... end, 1, nil, 3)))
    assert.same({ true, n = 1 }, table.pack(clw.try(function() end)))
    assert.same({ false, n = 1 }, table.pack(clw.try(function() return false end)))
  end)

  it("returns nil and the error of clw", function()
    local result, err = clw.try(clw.array, "int", -1)
    assert.is_nil(result)
    assert.equal("clw-invalid-buffer-size", err.code)
    h.contains(err.where, "error_spec.lua")
  end)

  it("lets other errors through unchanged", function()
    local mine = {}
    assert.equal(mine, select(2, pcall(clw.try, error, mine)))
    assert.equal("text", select(2, pcall(clw.try, error, "text", 0)))
  end)

  it("can be yielded across", function()
    local resume = coroutine.wrap(function() return clw.try(coroutine.yield, "out") end)
    assert.equal("out", resume())
    assert.equal("in", resume("in"))
  end)
end)

describe("an OpenCL status", function()
  local NAMED = {
    CL_MEM_OBJECT_ALLOCATION_FAILURE = { "clw-gpu-oom" },
    CL_OUT_OF_RESOURCES = { "clw-gpu-limit-exceeded" },
    CL_INVALID_BUFFER_SIZE = { "clw-gpu-limit-exceeded", "clw-gpu-oom", "clw-invalid-buffer-size" },
    CL_INVALID_WORK_GROUP_SIZE = { "clw-gpu-limit-exceeded", "clw-invalid-work-group-size" },
    CL_INVALID_WORK_ITEM_SIZE = { "clw-gpu-limit-exceeded", "clw-invalid-work-group-size" },
    CL_BUILD_PROGRAM_FAILURE = { "clw-build-failed" },
    CL_COMPILE_PROGRAM_FAILURE = { "clw-build-failed" },
    CL_LINK_PROGRAM_FAILURE = { "clw-build-failed" },
    CL_PLATFORM_NOT_FOUND_KHR = { "clw-no-platform" },
    CL_DEVICE_NOT_FOUND = { "clw-no-device" },
    CL_MISALIGNED_SUB_BUFFER_OFFSET = { "clw-misaligned" },
    CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST = { "clw-event-failed" },
  }

  it("of the headers maps to its code, with its name, number and a hint", function()
    local statuses, wrong = headers.statuses(), {}
    assert.is_true(#statuses > 60)
    for _, status in ipairs(statuses) do
      local err = private.status_error(status.value)
      local codes = NAMED[status.name] or { "clw-" .. status.name:sub(4):lower():gsub("_", "-") }
      local right = err.code == codes[1] and err.status == status.value and err.status_name == status.name
      for _, code in ipairs(codes) do right = right and err:is(code) end
      if not (right and err.hint and err.hint ~= "") then
        wrong[status.name] = ("%s, %s, hint %s"):format(err.code, err.status_name, err.hint)
      end
    end
    assert.same({}, wrong)
  end)

  it("that is unknown keeps its number", function()
    for _, status in ipairs { -20, -9999, -(1 << 31) } do
      local err = private.status_error(status)
      assert.same({ "clw-opencl-error", status }, { err.code, err.status })
      h.contains(err, tostring(status))
    end
  end)
end)
