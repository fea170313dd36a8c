-- Every value that the command prints, against `clinfo --raw`, which asks the driver by itself.
local command = require "spec.support.command"
local h = require "spec.support.helper"

--- `{platforms = {answers}, devices = {answers}}`, each by the query's full name.
local function ask_clinfo()
  local found, by_tag = { platforms = {}, devices = {} }, {}
  local plain = { env = { LD_PRELOAD = false, OPENCL_LAYERS = false } }
  for line in h.exits(h.run({ "clinfo", "--raw" }, plain)).stdout:gmatch("[^\n]+") do
    local tag, name, value = line:match("^(%b[])%s+(CL_[%w_]+)%s*(.-)%s*$")
    if tag and tag:find("/%d+%]") then
      if not by_tag[tag] then
        by_tag[tag] = {}
        table.insert(found.devices, by_tag[tag])
      end
      by_tag[tag][name] = value
    elseif not tag then
      name, value = line:match("^%s+(CL_PLATFORM_[%w_]+)%s*(.-)%s*$")
      if name == "CL_PLATFORM_NAME" then table.insert(found.platforms, {}) end
      if name then found.platforms[#found.platforms][name] = value end
    end
  end
  return found
end

local function split(text, pattern)
  local words = {}
  for word in text:gmatch(pattern) do words[#words + 1] = word end
  return words
end

local function packed_version(dotted)
  local major, minor, patch = dotted:match("^(%d+)%.(%d+)%.(%d+)$")
  return ("%#x"):format(tonumber(major) << 22 | tonumber(minor) << 12 | tonumber(patch))
end

-- clw drops the prefix of a constant: CL_DEVICE_SVM_ATOMICS is "atomics".
local function names_constant(name, constant)
  return name == constant or constant:lower():sub(-#name - 1) == "_" .. name
end

local function agrees_as_names(names, raw)
  local constants = split(raw, "[^%s|;]+")
  if raw == "CL_NONE" then return #names == 0 end
  local unmatched = {}
  for _, constant in ipairs(constants) do unmatched[constant] = true end
  -- Longest first, or "kernel" could take CL_EXEC_NATIVE_KERNEL.
  table.sort(names, function(a, b) return #a > #b end)
  for _, name in ipairs(names) do
    local match = unmatched[name] and name
    for constant in pairs(unmatched) do match = match or names_constant(name, constant) and constant end
    if not match then return false end
    unmatched[match] = nil
  end
  return next(unmatched) == nil
end

local function agrees(field, value, raw)
  if type(value) == "boolean" then
    return raw == (value and "CL_TRUE" or "CL_FALSE")
  elseif type(value) == "number" then
    return value == tonumber(raw)
  elseif field:find("numeric_version$") then
    return packed_version(value) == raw:match("^%S+")
  elseif field == "type" then
    return raw:find("CL_DEVICE_TYPE_" .. value:upper(), 1, true) ~= nil
  elseif type(value) == "string" then
    return value:match("^%s*(.-)%s*$") == raw or raw:find("^CL_") ~= nil and names_constant(value, raw)
  elseif type(value[1]) == "number" then
    return table.concat(value, " ") == raw
  elseif type(value[1]) == "table" then
    local items = {}
    for index, item in ipairs(value) do items[index] = item.name .. ":" .. packed_version(item.version) end
    return table.concat(items, " ") == raw
  end
  local names = {}
  for key, item in pairs(value) do names[#names + 1] = item == true and key or item end
  return agrees_as_names(names, raw)
end

--- Returns how many fields it compared.
local function compare(fields, answers, prefix)
  local compared, disagreements = 0, {}
  for field, value in pairs(fields) do
    local raw = answers[field == "driver_version" and "CL_DRIVER_VERSION" or prefix .. field:upper()]
    if field == "double_fp_config" or field == "half_fp_config" then
      value.correctly_rounded_divide_sqrt = nil -- PoCL sets it here too, but clinfo shows it only for floats
    end
    if raw and not raw:find("^<.*error") then
      compared = compared + 1
      disagreements[field] = not agrees(field, value, raw) and { clw = value, clinfo = raw } or nil
    end
  end
  assert.same({}, disagreements)
  return compared
end

describe("against clinfo", function()
  local clinfo
  local unlowered = { env = { CLW_LIMITS = false, CLW_BUDGET = false } }

  before_each(function()
    h.needs(h.run("command -v clinfo").status == 0, "clinfo")
    clinfo = clinfo or ask_clinfo()
  end)

  it("clw devices lists the same devices", function()
    local devices = command.json({ "devices" }, unlowered)
    assert.equal(#clinfo.devices, #devices)
    for index, device in ipairs(devices) do assert.equal(7, compare(device, clinfo.devices[index], "CL_DEVICE_")) end
  end)

  it("clw info agrees on every value, and has every query of core OpenCL", function()
    local header = h.exits(h.run("echo '#include <CL/cl.h>' | cc -DCL_TARGET_OPENCL_VERSION=300 -E -dM -")).stdout
    for index, answers in ipairs(clinfo.devices) do
      local info = command.json({ "info", "--device", tostring(index) }, unlowered)
      assert.is_true(compare(info.device, answers, "CL_DEVICE_") >= 60)
      local missing = {}
      for query, raw in pairs(answers) do
        local field = query:match("^CL_DEVICE_(.*)")
        if field and header:find("#define " .. query .. " ") and not raw:find("^<.*error") then
          missing[#missing + 1] = info.device[field:lower()] == nil and query or nil
        end
      end
      assert.same({}, missing)
      local compared = 0
      for _, platform in ipairs(clinfo.platforms) do
        if platform.CL_PLATFORM_NAME == info.platform.name then
          compared = compare(info.platform, platform, "CL_PLATFORM_")
        end
      end
      assert.is_true(compared >= 5)
    end
  end)

  it("clw limits agrees on every value", function()
    for index, answers in ipairs(clinfo.devices) do
      local limits = command.json({ "limits", "--device", tostring(index) }, unlowered)
      assert.is_true(compare(limits, answers, "CL_DEVICE_") >= 11)
    end
  end)

  it("would notice a wrong value of any kind", function()
    assert.is_false(agrees("n", 4095, "4096") or agrees("b", true, "CL_FALSE") or agrees("s", "local", "CL_GLOBAL")
      or agrees("set", { fma = true }, "CL_FP_FMA | CL_FP_DENORM") or agrees("set", { fma = true }, "")
      or agrees("list", { 1, 2 }, "1 2 3") or agrees("numeric_version", "3.0.1", "0xc00000"))
  end)
end)
