-- The option `expect` of clw.tune: what a kernel's arguments must hold after a launch.
local clw = require "clw"
local checks = require "clw.internal.checks"
local text = require "clw.internal.text"

local expect = {}

local TOLERANCE = checks.number(0)
local EXAMPLE = "write expect = {[3] = memory, rtol = 1e-4}, where 3 is a place in args"

---@param problem string
---@param hint? string
local function refuse(problem, hint) checks.refuse("clw.tune: expect " .. problem, hint or EXAMPLE) end

---@param position integer
---@param want any
---@param args any[]|false
local function validate_entry(position, want, args)
  if checks.class_of(want) == "memory" then
    checks.check_object(want, "memory", ("expect[%d]"):format(position))
  elseif type(want) ~= "table" and type(want) ~= "number" and type(want) ~= "boolean" then
    refuse(("has %s for argument %d"):format(checks.show(want), position), "give memory, a list or a number")
  end
  if not args then return end
  local class = checks.class_of(args[position])
  if class ~= "memory" and class ~= "image" then
    refuse(("names argument %d, which is %s, not memory"):format(position, checks.show(args[position])))
  elseif rawequal(want, args[position]) then
    refuse(("compares argument %d with itself"):format(position), "give a copy of the right values, from ops.copy")
  end
end

---@param expected table
---@param args any[]|false False if they are not known yet.
function expect.validate(expected, args)
  local count = 0
  for key, value in pairs(expected) do
    if key == "rtol" or key == "atol" then
      checks.argument(TOLERANCE, value, "expect." .. key, "clw.tune")
    elseif math.type(key) ~= "integer" or key < 1 then
      refuse("cannot have the key " .. checks.show(key))
    else
      validate_entry(key, value, args)
      count = count + 1
    end
  end
  if count == 0 then refuse("names no argument") end
end

---@param expected clw.tune.Expected
---@param args any[]
---@param context clw.Context
---@return string? difference Of the first argument that is wrong.
function expect.difference(expected, args, context)
  for _, position in ipairs(text.keys(expected)) do
    if math.type(position) then
      local got = args[position]
      local pixels <close> = checks.class_of(got) == "image" and context:buffer(got:read()) or nil
      local tolerances = { rtol = expected.rtol, atol = expected.atol }
      local agree, report = clw.ops.compare(pixels or got, expected[position], tolerances)
      if not agree then return ("argument %d: %s"):format(position, report) end
    end
  end
end

return expect
