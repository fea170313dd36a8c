-- Random numbers from Philox4x32-10.
local clw = require "clw"
local Call = require "clw.internal.ops.call"
local checks = require "clw.internal.checks"
local sizes = require "clw.internal.array.sizes"
local types = require "clw.internal.array.types"

local OPTIONS = Call.accepting {
  seed = checks.integer(),
  dist = checks.default(checks.choice("uniform", "normal"), "uniform"),
}
local SIGNIFICANT_BITS = { half = 11, float = 24, double = 53 }

---@class clw.ops.Methods
local methods = {}

-- Calls without a seed count on from one that differs between runs. math.random is left to the script.
local last_seed = os.time() << 32 ~ math.floor(clw.now() * 1e9) ~ (tonumber(("%p"):format(methods)) or 0) << 16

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

---@param call clw.internal.Call
---@return integer
local function seed_of(call)
  if call.options.seed then return call.options.seed end
  last_seed = last_seed + 1
  return last_seed
end

---@class clw.ops.RandomOptions: clw.ops.DeviceOptions
---@field seed? integer Gives the same bits on every device. Without one, each call differs.
---@field dist? "uniform"|"normal" Default: "uniform".

---Fills memory with random numbers from Philox4x32-10. Uniform floats lie from 0 to below 1, uniform integers cover
---their whole type, and normal numbers have mean 0 and variance 1.
---@param out clw.Memory
---@param options? clw.ops.RandomOptions
---@return clw.Memory out
function methods.random(out, options)
  local call = Call.new("ops.random", OPTIONS, options)
  local dtype, dist, seed = call:admit("out", out), call.options.dist, seed_of(call)
  call:require_writable("out", out)
  if dtype == "bool" then
    call:refuse("out holds bool", "compare uniform numbers with the chance of true, as in u:less(0.5)")
  end
  if dist == "normal" and not types.scalars[dtype].float then
    call:refuse(("out holds %s, but normal numbers have fractions"):format(dtype), "give half, float or double memory")
  end
  local plan = call.target:plan(plan_random, dtype, dist)
  call:launch(plan.kernel, Call.cover(#out, plan.tile), plan.group, #out, out, out.offset, seed)
  return out
end

return { methods = methods }
