-- Prefix sums.
local Job = require "clw.internal.ops.job"
local reduce = require "clw.internal.ops.reduce"
local sizes = require "clw.internal.ops.sizes"
local stream = require "clw.internal.ops.stream"
local types = require "clw.internal.ops.types"

local OPTIONS = Job.accepting({ "exclusive", "out" }, true)

local scan = {}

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

---Scans device memory that is not empty, for a job that has started.
---@param job clw.internal.OpsJob
---@param x clw.Memory
---@param out clw.Memory
---@param exclusive boolean
---@param initial number What is added to every sum.
function scan.compute(job, x, out, exclusive, initial)
  local plan, chained = job.target:plan(plan_scan, x.dtype, out.dtype), job.target.chained
  local tiles = Job.cover(#x, plan.tile)
  local links = (tiles + 1) * types.scalars[plan.sum].size // 4
  local carries <close> = chained and job:buffer("ulong", links) or job:buffer(plan.sum, tiles)
  if chained then
    carries:fill(0, job:command())
  elseif tiles > 1 then
    job:launch(plan.kernels.total, tiles, plan.group, #x, x.base, x.offset, carries)
    scan.compute(job, carries, carries, true, 0)
  end
  job:launch(plan.kernels.scan, tiles, plan.group, #x, x.base, x.offset, out.base, out.offset, carries, initial,
    exclusive and 1 or 0)
end

---@param x clw.Memory
---@param options? clw.ops.ScanOptions
---@return clw.Memory
function scan.run(x, options)
  local job = Job.new("ops.scan", options, OPTIONS)
  local dtype, out, exclusive = job:admit("x", x), job.options.out, job:flag("exclusive")
  if out ~= nil then job:admit("out", out) end
  job:start()
  if out then
    job:require_writable("out", out)
    job:require_shape("out", out, x.shape, "x")
    job:require_holds(out, dtype)
    job:require_apart("out", out, "x", x, true)
  else
    local facts = types.scalars[dtype]
    out = job:result(facts.float and dtype or facts.signed and "long" or "ulong", x.shape)
  end

  local sum, carry = types.accumulated(out.dtype), 0
  stream(job, { x }, out, function(first, inputs, part)
    local initial = sum == "float" and types.to_float(carry) or sum == "uint" and carry & 0xFFFFFFFF or carry
    -- The total is taken first, since the scan may overwrite its input.
    if first + #part < #x then carry = carry + reduce.total(job:on_device(), inputs[1], sum) end
    scan.compute(job, inputs[1], part, exclusive, initial)
  end)
  return out
end

return scan
