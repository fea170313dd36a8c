-- Gathers the groups of functions in internal/ops; groups.lua there says how to add one.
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

for _, file in ipairs(require "clw.internal.ops.groups") do
  local group = require("clw.internal.ops." .. file)
  for part, holder in pairs { ops = ops, methods = classes.memory.methods, creation = classes.context.methods } do
    for name, fn in pairs(group[part] or {}) do ops[name], holder[name] = fn, fn end
  end
  for name, fn in pairs(group.metamethods or {}) do classes.memory.metatable[name] = fn end
end

return strict(ops, "clw.ops")
