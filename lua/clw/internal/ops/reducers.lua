-- What each reduction keeps while it runs: the Lua side of kernels/reduce.cl.
local types = require "clw.internal.array.types"

local reducers = {}

---A mean is a sum with a divisor, unless NaNs are skipped and the terms must be counted.
---@alias clw.internal.ReduceOp "sum"|"counted_mean"|"prod"|"min"|"max"|"argmin"|"argmax"|"var"|"std"

---@class clw.internal.Reducer
---@field op clw.internal.ReduceOp
---@field skip_nan? boolean For floats only.
---@field adjustment? number The divisor of a sum of floats, or the correction of a variance.

local BEATS = { min = "<", argmin = "<", max = ">", argmax = ">" }

reducers.INDEXED = { argmin = true, argmax = true }

---@param op clw.internal.ReduceOp
---@param term string
---@param skip_nan boolean
---@return string
local function identity(op, term, skip_nan)
  local facts, beats = types.scalars[term], BEATS[op]
  if not beats then return op == "prod" and "1" or "0" end
  if facts.float then return skip_nan and "NAN" or beats == "<" and "INFINITY" or "(-INFINITY)" end
  if beats == ">" and not facts.signed then return "0" end
  return ("%s(~0UL >> %d)"):format(beats == "<" and "" or "~", 64 - 8 * facts.size + (facts.signed and 1 or 0))
end

---How `string.unpack` reads a C type.
---@param ctype string
---@return string
function reducers.format_of(ctype)
  local facts = types.scalars[ctype]
  return facts.float and (ctype == "float" and "f" or "d") or (facts.signed and "i" or "I") .. facts.size
end

---@param op clw.internal.ReduceOp
---@param term string The C type of the terms.
---@param skip_nan boolean
---@return table defines
---@return string layout How `string.unpack` reads a partial result.
function reducers.describe(op, term, skip_nan)
  local defines = {
    VALUE = term, IDENTITY = ("((%s)%s)"):format(term, identity(op, term, skip_nan)), SKIP_NAN = skip_nan,
    OPERATOR = op == "prod" and "*" or "+", BEATS = BEATS[op], INDEXED = reducers.INDEXED[op],
    MOMENTS = op == "var" or op == "std", ROOTED = op == "std", COUNTED = op == "counted_mean",
    COMPENSATED = op == "counted_mean" or op == "sum" and types.scalars[term].float,
  }
  local fields, layout = {}, "=!8"
  local function add(ctype, names)
    for name in names:gmatch("%S+") do
      fields[#fields + 1], layout = ("FIELD(%s, %s)"):format(ctype, name), layout .. reducers.format_of(ctype)
    end
  end
  add(term, defines.MOMENTS and "value error count origin mean" or defines.COMPENSATED and "value error" or "value")
  add("long", defines.INDEXED and "index" or defines.COUNTED and "count" or "")
  defines["FIELDS(FIELD)"] = table.concat(fields, " ")
  return defines, layout
end

---The result that a partial result stands for, with the precision of a Lua number.
---@param reducer clw.internal.Reducer
---@param layout string
---@param bytes string
---@return number value
---@return integer? index From 1, for `argmin` and `argmax`.
function reducers.value_of(reducer, layout, bytes)
  local op, value, extra, count = reducer.op, layout:unpack(bytes)
  if not count then return value end
  if reducers.INDEXED[op] then return value, extra + 1 end
  -- Once a sum is infinite, its rounding error is not a number.
  if extra - extra == 0 then value = value + extra end
  if op == "sum" then return value / (reducer.adjustment or 1) end
  if op == "counted_mean" then return value / count end
  local variance = count > reducer.adjustment and value / (count - reducer.adjustment) or 0 / 0
  return op == "std" and math.sqrt(variance) or variance
end

return reducers
