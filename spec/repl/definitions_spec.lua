-- The definitions, the help, the reference and the code must tell the same story.
local api = require "clw.internal.help.api"
local clw = require "clw"
local h = require "spec.support.helper"
require "clw.ops" -- which adds methods
local private = require("clw.core").private

local function described(class)
  local kinds = {}
  for _, member in ipairs(api.members(type(class) == "string" and api.by_name[class] or class)) do
    kinds[member.name] = member.kind
  end
  return kinds
end

local function present(holder, kinds)
  kinds = kinds or {}
  for name, value in pairs(holder) do kinds[name] = type(value) == "function" and "function" or "field" end
  return kinds
end

local function differences(in_code, in_definitions)
  local found = {}
  for name, kind in pairs(in_code) do
    found[#found + 1] = in_definitions[name] ~= kind and ("the %s %s is not described"):format(kind, name) or nil
  end
  for name in pairs(in_definitions) do
    found[#found + 1] = not in_code[name] and name .. " is described, but does not exist" or nil
  end
  table.sort(found)
  return found
end

local LUA_TYPES = { lightuserdata = "userdata", integer = "number", ["clw.Set"] = "table" }

--- Whether a value is of a declared type. Plain tables are followed, field by field.
local function conforms(value, declared)
  if declared:find("^table") or declared == "any" then return declared == "any" or type(value) == "table" end
  local alias = api.by_name[declared] and declared ~= "clw.Set" and api.by_name[declared].type
  if alias or declared:find("^%b()$") then return conforms(value, alias or declared:sub(2, -2)) end
  if declared:gsub("%b()", ""):find("|") then
    for choice in declared:gmatch("[^|]+") do
      if conforms(value, choice) then return true end
    end
    return false
  elseif declared:find("%[%]$") then
    for _, item in ipairs(type(value) == "table" and value or {}) do
      if not conforms(item, declared:sub(1, -3)) then return false end
    end
    return type(value) == "table" and (#value > 0 or next(value) == nil)
  end
  local class = api.by_name[declared]
  if private.class_of(value) then return api.class_for(private.class_of(value)) == class end
  if class and class.members and type(value) == "table" then
    for key, item in pairs(value) do
      local field = api.member(class, key)
      assert(field and conforms(item, field.type), ("%s.%s is undescribed or of another type"):format(declared, key))
    end
    return true
  end
  return declared == ("%q"):format(tostring(value)) or (LUA_TYPES[declared] or declared) == type(value)
end

describe("the definitions", function()
  it("name exactly what the module has", function()
    for _, member in ipairs(api.by_name.clw.members) do assert.is_not_nil(clw[member.name], member.name) end
    assert.same({}, differences(present(clw), described("clw")))
  end)

  for name, class in pairs(private.classes) do
    it("name exactly the fields and methods of " .. name, function()
      local in_code = {}
      for _, names in ipairs { class.fields, class.queries } do
        for _, field in ipairs(names) do in_code[field] = "field" end
      end
      assert.same({}, differences(present(class.methods, in_code), described(api.class_for(name))))
    end)
  end

  for _, name in ipairs { "limits", "tile", "ops" } do
    it("name exactly what clw." .. name .. " has, with its parameters", function()
      assert.same({}, differences(present(clw[name]), described("clw." .. name)))
      for _, member in ipairs(api.by_name["clw." .. name].members) do
        local actual, declared = {}, {}
        if member.kind == "function" then
          local info = debug.getinfo(clw[name][member.name], "u")
          for index = 1, info.nparams do actual[index] = debug.getlocal(clw[name][member.name], index) end
          for index, param in ipairs(member.params) do declared[index] = param.name end
          -- An elementwise function looks at further arguments only to refuse them.
          local is_elementwise = debug.getinfo(clw[name][member.name], "S").source:find("elementwise.lua", 1, true)
          actual[#actual + 1] = info.isvararg and not is_elementwise and "..." or nil
        end
        assert.same(actual, declared)
      end
    end)
  end

  it("give the types that real objects have", function()
    local ctx = h.context()
    local kernel = ctx:kernel "kernel void f(global int *x) { x[0] = 1; }"
    local buffer = ctx:buffer("int", 4, { label = "x" })
    local event = kernel:launch(1, buffer):wait()
    local objects = { ctx, ctx.device, ctx.device.platform, ctx.default_queue, kernel, kernel.program, buffer, event,
      clw.array("int", 1), clw.null, clw.struct("one", { { "x", "int" } }), clw.local_mem("int", 1),
      clw.value("int", 1), ctx:svm("int", 1, { fallback = true }) }
    if ctx.device.image_support then
      objects[#objects + 1] = ctx:image { format = "rgba", dtype = "float", width = 2, height = 2 }
      objects[#objects + 1] = ctx:sampler()
      assert.is_true(conforms(ctx:image_formats(), "clw.ImageFormat[]"))
    end
    local wrong = {}
    for _, object in ipairs(objects) do
      for _, field in ipairs(api.members(api.class_for(private.class_of(object)))) do
        local value = object[field.name]
        if field.kind == "field" and value ~= nil and not conforms(value, field.type) then
          wrong[api.full_name(field)] = ("%s is not %s"):format(value, field.type)
        end
      end
    end
    assert.same({}, wrong)
    assert.is_true(conforms(ctx:memory(), "clw.MemoryReport") and conforms(event:profile(), "clw.Profile"))
    assert.is_true(conforms(select(2, clw.try(ctx.program, ctx, "kernel void f() { y; }")), "clw.Error"))
    assert.is_true(conforms(select(2, clw.try(ctx.buffer, ctx, "int", 2 ^ 50)), "clw.Error"))
    assert.is_true(conforms(clw.tile.run(kernel, {}, clw.array("int", 1)), "clw.tile.Report"))
  end)

  it("describe everything, and mention no type that they lack", function()
    local faults = {}
    local function check_type(declared, where)
      for name in (declared or ""):gmatch("clw%.[%w_.]+") do
        faults[#faults + 1] = not api.by_name[name] and where .. " mentions " .. name or nil
      end
    end
    for _, class in ipairs(api.types) do
      local is_plain_table = not class.variable and #(class.members or {}) > 0
      faults[#faults + 1] = class.description == "" and not is_plain_table and class.name .. " is undescribed" or nil
      check_type(class.type or table.concat(class.parents, " "), class.name)
      for _, member in ipairs(class.members or {}) do
        local name = api.full_name(member)
        faults[#faults + 1] = member.description == "" and name .. " has no description" or nil
        check_type(member.kind == "field" and member.type or "", name)
        for _, list in ipairs { member.params or {}, member.returns or {} } do
          for _, entry in ipairs(list) do check_type(entry.type, name) end
        end
      end
    end
    assert.same({}, faults)
  end)

  it("are all read by the help, and cannot be required in place of a module", function()
    local files = { "core.d.lua" }
    for _, name in ipairs(api.DEFINITIONS) do files[#files + 1] = name .. ".d.lua" end
    table.sort(files)
    assert.equal(table.concat(files, "\n") .. "\n", h.exits(h.run("LC_ALL=C ls lua/clw/types")).stdout)
    assert.is_nil(package.searchpath("clw.types.core.d", package.path))
  end)

  it("do not go on with a field's words on the next line, where they would describe the next field", function()
    for path in h.exits(h.run("ls lua/clw/*.lua lua/clw/types/* lua/clw/internal/ops/*.lua")).stdout:gmatch("%S+") do
      assert.is_nil(h.read_file(path):match("\n%-%-%-@field [^\n]*[^.\n]\n%-%-%-%l[^\n]*"), path)
    end
  end)

  it("are what docs/reference.md says", function()
    local generated = h.exits(h.run { h.lua, "scripts/reference.lua" }).stdout
    assert(generated == h.read_file("docs/reference.md"), "docs/reference.md is out of date: run `make reference`")
    generated = h.exits(h.run { h.lua, "scripts/elementwise_types.lua" }).stdout
    assert(generated == h.read_file("lua/clw/types/elementwise.d.lua"),
      "a definition is out of date: run `make reference`")
  end)
end)
