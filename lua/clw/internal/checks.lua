-- How the Lua layer raises errors, checks what it is given, and learns about types and devices.
--
--   local read_options = checks.options { rows = checks.integer(1), exact = checks.default(checks.flag, true) }
--   options = read_options(options, "ops.example")
local core = require "clw.core"
local text = require "clw.internal.text"

local private = core.private

local checks = {
  raise = private.raise,
  new_error = private.new_error,
  nearest = private.nearest,
  class_of = private.class_of,
  check_object = private.check,
  type_facts = private.dtype,
  quirks = private.quirks,
}

local LONGEST_SHOWN = 60

---@param message string
---@param hint string
---@param code? string By default `clw-invalid-argument`.
function checks.refuse(message, hint, code)
  private.raise { code = code or "clw-invalid-argument", message = message, hint = hint }
end

---Whether the error is Ctrl-C: clw's own from a wait, or the interpreter's from anywhere else.
---@param err any
---@return boolean
function checks.is_interruption(err)
  if type(err) == "string" then return err:find("interrupted!$") ~= nil end
  return type(err) == "table" and rawget(err, "code") == "clw-interrupted"
end

---A value as an error shows it: briefly, and without reading a device.
---@param value any
---@return string
function checks.show(value)
  local class, lua_type = private.class_of(value), type(value)
  if class then return ("%s %s object"):format(class:find("^[aeiou]") and "an" or "a", class) end
  if lua_type == "function" or lua_type == "userdata" or lua_type == "thread" then return "a " .. lua_type end
  local shown = lua_type == "string" and text.quote(value) or text.value(value)
  return #shown <= LONGEST_SHOWN and shown or "a long " .. lua_type
end

---Whether a value is memory that only the host holds: a plain or pinned array, or a map.
---@param value any
---@return boolean
function checks.is_host_array(value)
  return private.class_of(value) == "memory" and (value.kind == "array" or value.kind == "pinned")
end

---What a value may be.
---@class clw.internal.Kind
---@field wanted string Follows "give" in a hint.
---@field accept fun(value: any): any The value in its one form, or nil if it is not of this kind.
---@field words? string[] Of a choice.
---@field default? any
---@field required? boolean

---@param wanted string
---@param accept fun(value: any): any
---@return clw.internal.Kind
function checks.kind(wanted, accept) return { wanted = wanted, accept = accept } end

---@param lua_type type
---@param wanted string
---@return clw.internal.Kind
local function of_type(lua_type, wanted)
  return checks.kind(wanted, function(value)
    if type(value) == lua_type then return value end
  end)
end

checks.flag = of_type("boolean", "true or false")
checks.string = of_type("string", "a string")
checks.func = of_type("function", "a function")
checks.table = of_type("table", "a table")

---For a value that is only passed on, to a call that checks it.
checks.any = checks.kind("a value", function(value) return value end)

---Gives the number of bytes.
checks.size = checks.kind('a whole number of bytes, or a size such as "256MiB"', function(value)
  return (core.try(core.size, value))
end)

---Gives the type's own name, or the struct. A misspelt name raises with the nearest one.
checks.dtype = checks.kind('an element type, such as "float"', function(value)
  if type(value) == "string" then return private.dtype(value).name end
  return private.class_of(value) == "struct" and value or nil
end)

---@param noun string
---@param least? number
---@param most? number
---@param convert fun(value: number): number?
---@return clw.internal.Kind
local function bounded(noun, least, most, convert)
  local bounds = least and most and (" from %s to %s"):format(least, most) or least and (", %s or more"):format(least)
    or most and (", %s or less"):format(most) or ""
  least, most = least or -math.huge, most or math.huge
  return checks.kind(noun .. bounds, function(value)
    value = type(value) == "number" and convert(value)
    return value and value >= least and value <= most and value or nil
  end)
end

---Takes 3.0 too, and gives 3.
---@param least? integer
---@param most? integer
---@return clw.internal.Kind
function checks.integer(least, most) return bounded("a whole number", least, most, math.tointeger) end

---Never takes NaN.
---@param least? number
---@param most? number
---@return clw.internal.Kind
function checks.number(least, most) return bounded("a number", least, most, tonumber) end

---@param ... string
---@return clw.internal.Kind
function checks.choice(...)
  local words, known = { ... }, {}
  for _, word in ipairs(words) do known[word] = word end
  local wanted = ('one of "%s"'):format(table.concat(words, '", "'))
  return { wanted = wanted, accept = function(value) return known[value] end, words = words }
end

---A released one raises `clw-released`.
---@param class clw.core.ClassName
---@return clw.internal.Kind
function checks.object(class)
  return checks.kind(("%s %s object"):format(class:find("^[aeiou]") and "an" or "a", class), function(value)
    if private.class_of(value) ~= class then return nil end
    private.check(value, class, class)
    return value
  end)
end

---Gives a new list. Names and gaps are refused.
---@param item clw.internal.Kind
---@return clw.internal.Kind
function checks.list_of(item)
  return checks.kind("a list, with each entry " .. item.wanted, function(value)
    if type(value) ~= "table" then return nil end
    local list, count = {}, 0
    for _ in pairs(value) do
      count = count + 1
      list[count] = item.accept(value[count])
      if list[count] == nil then return nil end
    end
    return list
  end)
end

---The first of these kinds that takes the value.
---@param ... clw.internal.Kind
---@return clw.internal.Kind
function checks.either(...)
  local kinds, wanted = { ... }, {}
  for i, kind in ipairs(kinds) do wanted[i] = kind.wanted end
  return checks.kind(table.concat(wanted, ", or "), function(value)
    for _, kind in ipairs(kinds) do
      local accepted = kind.accept(value)
      if accepted ~= nil then return accepted end
    end
  end)
end

---Gives a list either way.
---@param item clw.internal.Kind
---@return clw.internal.Kind
function checks.one_or_list(item)
  local list = checks.list_of(item)
  return checks.kind(item.wanted .. ", or a list of those", function(value)
    local one = item.accept(value)
    return one ~= nil and { one } or list.accept(value)
  end)
end

---The same kind, with better words for the hint.
---@param kind clw.internal.Kind
---@param wanted string
---@return clw.internal.Kind
function checks.described(kind, wanted)
  return { wanted = wanted, accept = kind.accept, default = kind.default, required = kind.required }
end

---@param kind clw.internal.Kind
---@param value any
---@return clw.internal.Kind
function checks.default(kind, value)
  return { wanted = kind.wanted, accept = kind.accept, words = kind.words, default = value }
end

---@param kind clw.internal.Kind
---@return clw.internal.Kind
function checks.required(kind) return { wanted = kind.wanted, accept = kind.accept, required = true } end

---@param kind clw.internal.Kind
---@param value any
---@param what string
---@param call string
local function refuse_value(kind, value, what, call)
  local nearest = kind.words and type(value) == "string" and private.nearest(value, kind.words)
  local problem = value == nil and "is missing" or "cannot be " .. checks.show(value)
  checks.refuse(("%s: %s %s"):format(call, what, problem),
    (nearest and ("did you mean '%s'? "):format(nearest) or "") .. "give " .. kind.wanted)
end

---Returns an argument in its one form, or raises.
---@param kind clw.internal.Kind
---@param value any
---@param what string Such as "the axis".
---@param call string
---@return any
function checks.argument(kind, value, what, call)
  local accepted = kind.accept(value)
  if accepted == nil then refuse_value(kind, value, what, call) end
  return accepted
end

local SHARED = { __newindex = function() error("options that were left out are shared: do not change them", 2) end }

---Makes the checker of a call's options, from one or more tables of names and kinds. It returns a new table of the
---accepted values and the defaults; for nil, one that all calls share.
---@param ... table<string, clw.internal.Kind>
---@return fun(given: any, call: string): table
function checks.options(...)
  local kinds, defaults, required = {}, {}, {}
  for _, part in ipairs { ... } do
    for name, kind in pairs(part) do kinds[name], defaults[name] = kind, kind.default end
  end
  local names = text.keys(kinds)
  for _, name in ipairs(names) do required[#required + 1] = kinds[name].required and name or nil end
  setmetatable(defaults, SHARED)

  return function(given, call)
    if given == nil and not required[1] then return defaults end
    if type(given) ~= "table" or getmetatable(given) then
      local source = private.check_options(given, names, call)
      given = {}
      for _, name in ipairs(names) do given[name] = source[name] end -- options may be inherited
    end
    local checked = {}
    for name, value in next, defaults do checked[name] = value end
    for name, value in next, given do
      local kind = kinds[name]
      if not kind then private.check_options(given, names, call) end -- raises, as the core does for its own options
      checked[name] = kind.accept(value)
      if checked[name] == nil then refuse_value(kind, value, "the option " .. name, call) end
    end
    for _, name in ipairs(required) do
      if checked[name] == nil then refuse_value(kinds[name], nil, "the option " .. name, call) end
    end
    return checked
  end
end

---NumPy's constants as Lua writes them, for hints.
checks.CONSTANTS = { pi = "math.pi", e = "math.exp(1)", inf = "math.huge", nan = "0/0" }

return checks
