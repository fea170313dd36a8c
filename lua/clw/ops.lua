-- Gathers the groups of functions in internal/ops; groups.lua there says how to add one.
local checks = require "clw.internal.checks"
local classes = require("clw.core").private.classes
local strict = require "clw.internal.strict"

---Array operations that need no kernel of your own, on buffers, SVM and their views. Those that return memory wait for
---nothing, and those that return a Lua value wait for it. One that takes memory first is also a method of memory, and
---one that takes the context first is also a method of the context.
---@class clw.ops: clw.ops.Methods, clw.ops.Creation
local ops = {}

---@class clw.ops.DeviceOptions
---@field queue? clw.Queue Where the work runs. Default: `ctx.default_queue`.
---@field wait? clw.Event[] Events that must end first.

---@class clw.ops.Options: clw.ops.DeviceOptions
---@field context? clw.Context Lets host arrays of any size stream through it. A new result is then on the host.
---@field progress? boolean|fun(done: integer, total: integer) While streaming, a bar on stderr or a function to tell.

---The function as a method, which first checks its object as the core's methods do.
---@param fn function
---@param class clw.core.ClassName
---@param what string
---@return function
local function as_method(fn, class, what)
  return function(self, ...)
    checks.check_object(self, class, what)
    return fn(self, ...)
  end
end

local CLASS_OF_PART = { ops = false, methods = "memory", creation = "context" }

for _, file in ipairs(require "clw.internal.ops.groups") do
  local group = require("clw.internal.ops." .. file)
  for part, class in pairs(CLASS_OF_PART) do
    for name, fn in pairs(group[part] or {}) do
      ops[name] = fn
      if class then classes[class].methods[name] = as_method(fn, class, ("what stands before :%s"):format(name)) end
    end
  end
  for name, fn in pairs(group.metamethods or {}) do classes.memory.metatable[name] = fn end
end

return strict(ops, "clw.ops")
