-- Prefix sums.
local Call = require "clw.internal.ops.call"
local checks = require "clw.internal.checks"
local reduce = require "clw.internal.ops.reduce"
local sizes = require "clw.internal.array.sizes"
local stream = require "clw.internal.ops.stream"
local types = require "clw.internal.array.types"

local OPTIONS = Call.accepting({ exclusive = checks.flag, out = checks.any }, { streams = true })

local scan = { methods = {} }

---@class clw.ops.Methods
local methods = scan.methods

---@param target clw.internal.Target
---@param from string
---@param to string
local function plan_scan(target, from, to)
  local sum = types.accumulated(to)
  local defines = types.define(types.define({ SUM = sum }, "IN", from), "OUT", to)
  if target.shape == "cpu" then
    defines.RUN = sizes.cpu.run
    local kernels = target:build { files = { "store_cpu", "scan_cpu" }, defines = defines }
    return { kernels = kernels, sum = sum, group = 1, tile = defines.RUN }
  end
  local size, packs = types.scalars[sum].size, sizes.gpu.scan_packs
  while (packs + 3) * target.group * size > target.local_memory do packs = packs // 2 end
  defines.GROUP, defines.PACKS, defines.WIDTH = target.group, packs, sizes.gpu.pack_bytes // size
  defines.CHAINED = target.chained
  defines.PREFETCH_TILES = target.ptx and target.units >= sizes.gpu.scan_prefetch_least_units and target.units
  local kernels = target:build { files = { "group_scan", "scan_gpu" }, defines = defines }
  return { kernels = kernels, sum = sum, group = target.group, tile = target.group * packs * defines.WIDTH }
end

---Scans device memory that is not empty, for a call that has a context.
---@param call clw.internal.Call
---@param x clw.Memory
---@param out clw.Memory
---@param exclusive boolean
---@param initial number What is added to every sum.
function scan.compute(call, x, out, exclusive, initial)
  local plan, chained = call.target:plan(plan_scan, x.dtype, out.dtype), call.target.chained
  local tiles = Call.cover(#x, plan.tile)
  local links = (tiles + 1) * types.scalars[plan.sum].size // 4
  local carries <close> = chained and call:buffer("ulong", links) or call:buffer(plan.sum, tiles)
  if chained then
    carries:fill(0, call:command())
  elseif tiles > 1 then
    call:launch(plan.kernels.total, tiles, plan.group, #x, x, x.offset, carries)
    scan.compute(call, carries, carries, true, 0)
  end
  call:launch(plan.kernels.scan, tiles, plan.group, #x, x, x.offset, out, out.offset, carries, initial,
    exclusive and 1 or 0)
end

---@class clw.ops.ScanOptions: clw.ops.Options
---@field exclusive? boolean Leaves each element out of its own sum, so that the first sum is 0.
---@field out? clw.Memory Where the sums go, in the type of `x` or a wider one. It may be `x`.

---The prefix sums of the elements in flat order, in the shape of `x`. Without `out`, integers give long or ulong.
---@param x clw.Memory
---@param options? clw.ops.ScanOptions
---@return clw.Memory out
function methods.scan(x, options)
  local call = Call.new("ops.scan", OPTIONS, options)
  local dtype, out, exclusive = call:admit("x", x), call.options.out, call.options.exclusive
  if out ~= nil then call:admit("out", out) end
  if out then
    call:require_writable("out", out)
    call:require_shape("out", out, x.shape, "x")
    call:require_holds(out, dtype)
    call:require_apart("out", out, "x", x, true)
  else
    local facts = types.scalars[dtype]
    out = call:output(facts.float and dtype or (facts.signed or dtype == "bool") and "long" or "ulong", x.shape)
  end

  local sum, carry = types.accumulated(out.dtype), 0
  stream(call, { x }, out, function(first, inputs, part)
    local initial = sum == "float" and types.to_float(carry) or sum == "uint" and carry & 0xFFFFFFFF or carry
    -- The total is taken first, since the scan may overwrite its input.
    if first + #part < #x then carry = carry + reduce.total(call:on_device(), { inputs[1] }, sum) end
    scan.compute(call, inputs[1], part, exclusive, initial)
  end)
  return out
end

return scan
