-- Random numbers from Philox4x32-10.
local clw = require "clw"
local Call = require "clw.internal.ops.call"
local checks = require "clw.internal.checks"
local sizes = require "clw.internal.array.sizes"
local streaming = require "clw.internal.array.streaming"
local types = require "clw.internal.array.types"

local OPTIONS = Call.accepting({
  seed = checks.integer(),
  dist = checks.default(checks.choice("uniform", "normal"), "uniform"),
  offset = checks.default(checks.integer(0), 0),
  low = checks.number(),
  high = checks.number(),
}, { streams = true })
local SIGNIFICANT_BITS = { half = 11, float = 24, double = 53 }

---@class clw.ops.Methods
local methods = {}

-- Calls without a seed count on from one that differs between runs. math.random is left to the script.
local last_seed = os.time() << 32 ~ math.floor(clw.now() * 1e9) ~ (tonumber(("%p"):format(methods)) or 0) << 16

---@param target clw.internal.Target
---@param dtype string
---@param dist "uniform"|"normal"
---@param ranged boolean
local function plan_random(target, dtype, dist, ranged)
  local facts = types.scalars[dtype]
  local defines = types.define({
    BITS = facts.size == 8 and "ulong" or "uint",
    KEPT_BITS = SIGNIFICANT_BITS[dtype] or (8 * facts.size),
    REAL = facts.float and types.computed(dtype),
    DOUBLE_PRECISION = dtype == "double",
    NORMAL = dist == "normal",
    RANGED = ranged,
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

---The number of a float type that is next to one of them, above or below.
---@param cell clw.Memory One element, which holds it.
---@param direction integer 1 or -1.
---@return number
local function step_float(cell, direction)
  local bits = cell:reinterpret(types.unsigned(cell.element_size))
  if cell[1] == 0 then cell[1] = 0.0 * direction end
  bits[1] = bits[1] + ((cell[1] == 0 or cell[1] * direction > 0) and 1 or -1)
  return cell[1]
end

---@param call clw.internal.Call
---@param dtype string
---@return number[] arguments
local function float_range(call, dtype)
  local low, high = call.options.low or 0, call.options.high or 1
  local ends = clw.try(clw.array, dtype, { low, high })
  if not ends or math.abs(low) == math.huge or math.abs(high) == math.huge then
    call:refuse(("%s does not hold the range from %s to %s"):format(dtype, low, high), "give finite ends that fit it")
  end
  ---@cast ends clw.Memory
  local least = ends[1] < low and step_float(ends:slice(1, 1), 1) or ends[1]
  local most = ends[2] >= high and step_float(ends:slice(2, 2), -1) or ends[2]
  if least > most then
    call:refuse(("there is no %s from %s to below %s"):format(dtype, low, high), "give a high that is above low")
  end
  return { low / 2, high / 2 - low / 2, least, most }
end

---@param call clw.internal.Call
---@param dtype string
---@return integer[] arguments
local function integer_range(call, dtype)
  local least, greatest = types.range(dtype)
  local low, high = math.tointeger(call.options.low or 0), math.tointeger(call.options.high or 0)
  if not (low and high) then
    call:refuse(("out holds %s, so low and high must be whole numbers"):format(dtype), "round them, or give floats")
  elseif call.options.high and high <= low then
    call:refuse(("there is no %s from %d to below %d"):format(dtype, low, high), "give a high that is above low")
  end
  local last = call.options.high and high - 1 or greatest
  if low < least or not (types.holds(dtype, low --[[@as integer]]) and types.holds(dtype, last)) then
    call:refuse(("%s does not hold every number from %d to %d"):format(dtype, low, last),
      "give a shorter range, or memory of a wider type")
  end
  local word = types.size(dtype) == 8 and -1 or 0xFFFFFFFF
  return { low & word, last - low + 1 & word }
end

---@class clw.ops.RandomOptions: clw.ops.Options
---@field seed? integer Gives the same bits on every device. Without one, each call differs.
---@field dist? "uniform"|"normal" Default: "uniform".
---@field offset? integer How many elements of the seed's sequence to pass over, so that parts make the whole.
---@field low? number The least uniform number. Default: 0.
---@field high? number What every uniform number is below. Default: 1, or for integers the end of their type.

---Fills memory with random numbers from Philox4x32-10. Without `low` and `high`, uniform floats lie from 0 to below 1,
---and uniform integers cover their whole type. Normal numbers have mean 0 and variance 1.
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
  local ranged = (call.options.low or call.options.high) ~= nil
  if ranged and dist == "normal" then
    call:refuse("normal numbers have no low or high", "scale and shift them, as in x * deviation + mean")
  end
  local range = ranged and (types.scalars[dtype].float and float_range or integer_range)(call, dtype) or {}
  local plan, drawn = call.target:plan(plan_random, dtype, dist, ranged), types.size(dtype) == 8 and 2 or 4
  local function fill(part, before)
    local offset = call.options.offset + before
    local skip = #part > 0 and offset % drawn or 0
    call:launch(plan.kernel, Call.cover(skip + #part, plan.tile), plan.group, skip + #part, part, part.offset, seed,
      offset // drawn, skip, table.unpack(range))
  end
  if call.streams or out.kind == "stream" then streaming.fill(call, out, fill) else fill(out, 0) end
  return out
end

return { methods = methods }
