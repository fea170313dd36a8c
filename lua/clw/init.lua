local core = require "clw.core"
local private = core.private

-- Errors and allocations name the script's line, never one under this folder.
private.set_library_root(debug.getinfo(1, "S").source:match("^(@.*)init%.lua$") or "")

---@class clw
local clw = {}

for name, value in pairs(core) do
  if name ~= "private" then clw[name] = value end
end

local programs = require "clw.internal.program"
require "clw.internal.callbacks"
require "clw.internal.printing"

local unknown_field = require "clw.internal.unknown_field"
private.printers.memory_report.__index = unknown_field("the memory report", { "free" })
private.printers.device_memory.__index = unknown_field("the device's memory", { "free", "source", "processes" })
private.printers.profile.__index = unknown_field("the profile")

rawset(clw, "wrap", function(kind, handle, options)
  local object, kernel_name = private.wrap(kind, handle, options)
  if kernel_name then return (programs.adopt_kernel(object, kernel_name, handle)) end
  return object
end)

function private.sanitizer.try_launch(...) return require("clw.internal.sanitize").try_launch(...) end
function private.classes.kernel.methods.capture(...) return require "clw.internal.sanitize.capture"(...) end

-- clw.ops loads at the first use of an operator, of m[{...}] or of one of its methods, and then takes these places.
local memory = private.classes.memory
for operator in ("add sub mul div unm idiv mod pow band bor bxor bnot shl shr lt le pick assign"):gmatch("%a+") do
  memory.metatable["__" .. operator] = function(...)
    require "clw.ops"
    return (memory.metatable["__" .. operator](...))
  end
end
for _, class in ipairs { memory, private.classes.context } do
  setmetatable(class.methods, {
    __index = function(methods, name) return require "clw.ops" and rawget(methods, name) end,
  })
end

---What loads on first use: the module, and the field of it if it is not the whole.
---@type table<string, [string, string?]>
local LAZY = {
  limits = { "clw.limits" },
  tile = { "clw.tile" },
  ops = { "clw.ops" },
  tune = { "clw.tune" },
  profile = { "clw.internal.profile", "run" },
  help = { "clw.internal.help" },
  show = { "clw.internal.seeing.show" },
  plot = { "clw.internal.seeing.plot" },
  load = { "clw.internal.files", "load" },
  open = { "clw.internal.files", "open" },
  save = { "clw.internal.files", "save" },
}

---@param key string
local function raise_unknown(key)
  local names = {}
  for _, known in ipairs { clw, LAZY } do
    for name in pairs(known) do
      names[#names + 1] = tostring(name)
    end
  end
  local recipe = private.recipe_hint(key)
  local own = not recipe and private.nearest(key, names) or nil
  local nearest = private.classes.context.methods[key] and "ctx:" .. key or rawget(clw.ops, key) and "clw.ops." .. key
    or require("clw.internal.checks").CONSTANTS[key]
  local use = nearest or own and "clw." .. own
  private.raise {
    code = "clw-invalid-argument",
    message = ("clw has no field '%s'%s"):format(key, use and (" (did you mean '%s'?)"):format(nearest or own) or ""),
    hint = recipe or (use and "use " .. use .. "; " or "") .. "clw.help() lists what there is",
  }
end

return setmetatable(clw, {
  __index = function(_, key)
    -- Other libraries look into any table by number and for metamethods.
    if type(key) ~= "string" or key:find("^_") then return nil end
    local place = LAZY[key] or raise_unknown(key)
    local value = require(place[1])
    if place[2] then value = value[place[2]] end
    clw[key] = value
    return value
  end,
})
