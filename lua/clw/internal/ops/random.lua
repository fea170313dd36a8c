-- Random numbers from Philox4x32-10.
local clw = require "clw"
local Job = require "clw.internal.ops.job"
local sizes = require "clw.internal.ops.sizes"
local types = require "clw.internal.ops.types"

local OPTIONS = Job.accepting { "seed", "dist" }
local SIGNIFICANT_BITS = { half = 11, float = 24, double = 53 }

local random = {}

-- Calls without a seed count on from one that differs between runs. math.random is left to the script.
local last_seed = os.time() << 32 ~ math.floor(clw.now() * 1e9) ~ (tonumber(("%p"):format(random)) or 0) << 16

---@param target clw.internal.Target
---@param dtype string
---@param dist "uniform"|"normal"
local function plan_random(target, dtype, dist)
  local facts = types.scalars[dtype]
  local defines = types.define({
    BITS = facts.size == 8 and "ulong" or "uint",
    KEPT_BITS = SIGNIFICANT_BITS[dtype] or (8 * facts.size),
    REAL = facts.float and types.computed(dtype),
    DOUBLE_PRECISION = dtype == "double",
    NORMAL = dist == "normal",
    NVIDIA_PTX = target.ptx,
  }, "OUT", dtype)
  local files = { "philox", defines.NORMAL and "normal" or nil }
  local group, tile = 1, sizes.cpu.run
  if target.shape == "cpu" then
    defines.RUN, files[#files + 1] = tile, "store_cpu"
  else
    defines.GROUP, defines.PACKS, defines.WIDTH = target.group, sizes.gpu.random_packs, facts.size == 8 and 2 or 4
    group, tile = target.group, target.group * defines.PACKS * defines.WIDTH
  end
  files[#files + 1] = "random"
  return { kernel = target:build({ files = files, defines = defines }).random, group = group, tile = tile }
end

---@param job clw.internal.OpsJob
---@return integer
local function seed_of(job)
  local seed = job.options.seed
  if seed == nil then
    last_seed = last_seed + 1
    return last_seed
  end
  local integer = type(seed) == "number" and math.tointeger(seed)
  if not integer then job:refuse(("the seed is the %s '%s'"):format(type(seed), tostring(seed)), "give an integer") end
  return integer --[[@as integer]]
end

---@param out clw.Memory
---@param options? clw.ops.RandomOptions
---@return clw.Memory
function random.run(out, options)
  local job = Job.new("ops.random", options, OPTIONS)
  local dtype, dist, seed = job:admit("out", out), job:choice("dist", { "uniform", "normal" }), seed_of(job)
  job:require_writable("out", out)
  if dist == "normal" and not types.scalars[dtype].float then
    job:refuse(("out holds %s, but normal numbers have fractions"):format(dtype), "give half, float or double memory")
  end
  local plan = job:start():plan(plan_random, dtype, dist)
  job:launch(plan.kernel, Job.cover(#out, plan.tile), plan.group, #out, out.base, out.offset, seed)
  return out
end

return random
