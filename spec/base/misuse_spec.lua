-- Walks every method, metamethod and field of every class, so that a new one is covered without a word here.
local clw = require "clw"
local checks = require "spec.support.checks"
local isolated = require "spec.support.isolated"
local specimens_of = require "spec.support.specimens"
local private = require("clw.core").private

local OPERATORS = "__add __sub __mul __div __unm __idiv __mod __pow __band __bor __bxor __bnot __shl __shr"

local soak = checks.soak
local case = isolated.suite("misuse:")

local function sorted_functions(...)
  local functions = {}
  for _, source in ipairs { ... } do
    for name, value in pairs(source) do
      if type(value) == "function" then functions[#functions + 1] = { name = name, call = value } end
    end
  end
  table.sort(functions, function(a, b) return a.name < b.name end)
  return functions
end

-- The functions of clw.ops are methods too. Each new use of one builds a kernel.
local ops = clw.ops
local function is_op(method)
  return rawget(ops, method.name) ~= nil and debug.getinfo(method.call, "S").what == "Lua"
end

local function class_of(object) return private.classes[private.class_of(object)] end

local function set_of(words)
  local set = {}
  for word in words:gmatch("%S+") do set[word] = true end
  return set
end

-- Collects every wrong outcome, to report them together.
local function findings()
  local found = {}
  local log = {}
  function log.expect(what, acceptable, fn, ...)
    local ok, err = pcall(fn, ...)
    local outcome = ok and "success" or clw.is_error(err) and err.code or "plain error"
    if not acceptable(outcome) then found[#found + 1] = ("%s: %s"):format(what, ok and outcome or tostring(err)) end
  end
  function log.assert_none()
    if #found > 0 then
      error(#found .. " wrong outcomes:\n" .. table.concat(found, "\n", 1, math.min(#found, 40)), 2)
    end
  end
  return log
end

local function structured(outcome) return outcome ~= "plain error" end
local function refused(outcome) return outcome ~= "plain error" and outcome ~= "success" end
local function released(outcome) return outcome == "clw-released" end
local function succeeds(outcome) return outcome == "success" end

local function use_released(log, name, object)
  local class = class_of(object)
  log.expect(name .. " tostring", succeeds, tostring, object)
  for _, method in ipairs(sorted_functions(class.methods)) do
    local acceptable = method.name == "release" and succeeds or released
    log.expect(name .. ":" .. method.name, acceptable, method.call, object, 1, 1, 1)
  end
  for _, metamethod in ipairs(sorted_functions(class.metatable)) do
    log.expect(name .. " " .. metamethod.name, structured, metamethod.call, object, 1, 1)
  end
  for _, names in ipairs { class.fields, class.queries } do
    for _, field in ipairs(names) do
      local function harmless(outcome) return succeeds(outcome) or released(outcome) end
      log.expect(name .. "." .. field, harmless, function() return object[field] end)
    end
  end
end

local function owns_something(object)
  return class_of(object).methods.release and (private.class_of(object) ~= "device" or object.parent_device)
end

case("every method of a released object raises clw-released", function(ctx)
  local log = findings()
  for _, specimen in ipairs(specimens_of(ctx)) do
    local object = specimen.make()
    if owns_something(object) then
      object:release()
      assert.is_true(object.released, specimen.name)
      use_released(log, specimen.name, object)
    end
  end
  log.assert_none()
end)

case("so does every method of what a released context owned", function(ctx)
  local log, owned = findings(), {}
  for _, specimen in ipairs(specimens_of(ctx)) do
    local object = specimen.make()
    local in_context, owner = pcall(function() return object.context end)
    if in_context and owner == ctx then owned[specimen.name] = object end
  end
  ctx:release()
  assert.is_true(owned.buffer and owned.kernel and owned.event and true)
  for name, object in pairs(owned) do use_released(log, name, object) end
  log.assert_none()
end)

case("__gc and __close may be called by hand, twice", function(ctx)
  local log = findings()
  for _, metamethod in ipairs { "__gc", "__close" } do
    for _, specimen in ipairs(specimens_of(ctx)) do
      local object = specimen.make()
      local class = class_of(object)
      if class.metatable[metamethod] then
        log.expect(specimen.name, succeeds, class.metatable[metamethod], object)
        log.expect(specimen.name, succeeds, class.metatable[metamethod], object)
        log.expect(specimen.name .. " tostring", succeeds, tostring, object)
        for _, method in ipairs(sorted_functions(class.methods)) do
          log.expect(specimen.name .. ":" .. method.name, structured, method.call, object, 0)
        end
      end
    end
  end
  log.assert_none()
end)

case("every method and metamethod refuses the wrong object, as after a call with a dot", function(ctx)
  local log, wrong = findings(), { 1, "int", {}, true, print, io.stdout, ctx.handle, coroutine.create(print) }
  for _, specimen in ipairs(specimens_of(ctx)) do wrong[#wrong + 1] = specimen.make() end
  -- These take either operand, or must never raise.
  local lenient = set_of("__gc __close __eq __tostring " .. OPERATORS)
  for name, class in pairs(private.classes) do
    for _, method in ipairs(sorted_functions(class.methods, class.metatable)) do
      local acceptable = lenient[method.name] and structured or refused
      log.expect(("%s.%s()"):format(name, method.name), acceptable, method.call)
      for _, object in ipairs(wrong) do
        if private.class_of(object) ~= name then
          local what = ("%s.%s(%s)"):format(name, method.name, private.class_of(object) or type(object))
          log.expect(what, acceptable, method.call, object, "released")
        end
      end
    end
  end
  log.assert_none()
  checks.contains(select(2, pcall(ctx.buffer, "int", 1)).hint, ":")
end)

case("every function and method survives arguments of every kind", function(ctx)
  local log, specimens = findings(), specimens_of(ctx)
  local gone = ctx:buffer("int", 4)
  gone:release()
  local values = {
    0, 1, 2, -1, 0.5, 0 / 0, -math.huge, math.mininteger, 1 << 62, "", "int", "r", "x", false, true, type, io.stdout,
    {}, { 1 }, { 1, 2, 3, 4 }, { {} }, { shape = { 2, 2 } }, { wait = { 1 } }, { origin = { 1 }, extent = { 1 << 62 } },
    { x = 1 }, gone, { gone }, clw.null, ctx.device, ctx.default_queue:marker(), { ctx.default_queue:marker() },
    clw.array("int", 4), ctx:buffer("int", 4), ctx:buffer("uchar", 0), clw.value("int", 1),
    clw.struct("s", { { "x", "int" } }),
  }
  local function any() return values[math.random(#values + 1)] end
  -- Waiting for an unset event would be endless, releasing ends the walk, and compiling only takes time.
  local skipped = set_of("release __gc __close wait program kernel link __call launch " .. OPERATORS)
  math.randomseed(1)
  for _, specimen in ipairs(specimens) do
    local class = class_of(specimen.make())
    for _, method in ipairs(sorted_functions(class.methods, class.metatable)) do
      if not skipped[method.name] and (soak or not is_op(method)) then
        local object, what = specimen.make(), specimen.name .. ":" .. method.name
        for _, first in ipairs(values) do
          log.expect(what, structured, method.call, object, first, any())
          for _ = 1, soak and 40 or 0 do log.expect(what, structured, method.call, object, any(), first, any()) end
          log.expect(what, structured, method.call, object, first)
        end
      end
    end
  end
  for name in pairs(set_of "array struct size device devices local_mem value wait wait_any isatty is_error") do
    for _, first in ipairs(values) do
      log.expect("clw." .. name, structured, clw[name], first)
      for _ = 1, soak and 200 or 6 do log.expect("clw." .. name, structured, clw[name], first, any(), any()) end
    end
  end
  log.assert_none()
end)
