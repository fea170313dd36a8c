local assert = require "luassert"
local h = require "spec.support.helper"
local private = require("clw.core").private
local record = require "clw.internal.sanitize.record"

local sanitizing = {}

function sanitizing.is_possible()
  require("clw").devices() -- As in a script, the driver's own compiler is loaded first.
  return (pcall(private.load_oclgrind))
end

function sanitizing.needs_oclgrind() h.needs(sanitizing.is_possible(), "Oclgrind beside it") end

--- Runs `fn`. Returns how many launches had each outcome, and all that was said to be unchecked.
function sanitizing.watch(fn, ...)
  local before, counts, said = {}, {}, {}
  for outcome, count in pairs(record.counts) do before[outcome] = count end
  for _, gap in ipairs(record.gaps) do before[gap] = gap.count end
  record.announces = false
  h.defer(function() record.announces = true end)
  fn(...)
  for outcome, count in pairs(record.counts) do
    counts[outcome] = count > before[outcome] and count - before[outcome] or nil
  end
  for _, gap in ipairs(record.gaps) do said[#said + 1] = gap.count ~= before[gap] and gap.what or nil end
  return counts, table.concat(said, "\n")
end

--- Asserts that `fn(...)` raises a kernel's fault with these fields, and returns the error.
function sanitizing.faults(fields, fn, ...)
  local err = h.raises(fields.kind == "write" and "clw-memory-corruption" or "clw-kernel-fault", fn, ...)
  assert.is_true(err:is("clw-kernel-fault"))
  for name, value in pairs(fields) do assert.same(value, err[name], name .. " of " .. err) end
  return err
end

return sanitizing
