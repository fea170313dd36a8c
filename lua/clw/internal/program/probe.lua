-- Asks the device's compiler for the values of constant expressions, by building a source again with kernels added.
-- Each value becomes the length of an array in a parameter's type, which the driver reports, so nothing has to run.
local compiler = require "clw.internal.program.compiler"
local private = require("clw.core").private

local probe = {}

-- Well within the 256 bytes of parameters that every device takes.
local VALUES_PER_KERNEL = 16

---@class clw.internal.Question
---@field expressions string[]
---@field values? integer[] stays nil if the compiler rejects an expression

---@param expressions string[]
---@return string
local function kernels_for(expressions)
  local parts, stores = {}, {}
  for first = 1, #expressions, VALUES_PER_KERNEL do
    local parameters = {}
    for index = first, math.min(first + VALUES_PER_KERNEL - 1, #expressions) do
      parameters[#parameters + 1] = ("__global char (*clw_%d)[1 + %s]"):format(index, expressions[index])
      stores[index] = ("clw_values[%d] = %s;"):format(index - 1, expressions[index])
    end
    parts[#parts + 1] = ("__kernel void clw_probe_%d(%s) {}\n"):format(first, table.concat(parameters, ",\n"))
  end
  return ("%s__kernel void clw_probe(__global unsigned int *clw_values) {\n%s\n}\n"):format(
    table.concat(parts),
    table.concat(stores, "\n")
  )
end

---@param program table
---@param count integer
---@return integer[]?
function probe.read_from_types(program, count)
  local values = {}
  for first = 1, count, VALUES_PER_KERNEL do
    for offset, arg in ipairs(private.describe_kernel(program, "clw_probe_" .. first).args or {}) do
      local length = math.tointeger(tonumber(arg.type:match("%[(%d+)%]")))
      if not length then
        return nil
      end
      values[first + offset - 1] = length - 1
    end
  end
  return #values == count and values or nil
end

---For a driver that spells types in some other way. The queue is its own, so the user's commands cannot hold it up.
---@param program table
---@param count integer
---@return integer[]
function probe.read_by_launch(program, count)
  local queue <close> = program.context:queue()
  local values <close> = program.context:buffer("uint", count, { uninitialized = true })
  local kernel <close> = private.create_kernel(program, "clw_probe", {
    { name = "values", type = "uint*", address_space = "global", const = false, kind = "pointer", element = "uint" },
  })
  kernel({ 1, queue = queue }, values)
  local copy <close> = values:read(nil, { queue = queue })
  return copy:totable()
end

---@param part clw.internal.Part
---@param appendix string
---@return clw.internal.Part
local function extended(part, appendix)
  return { text = part.text .. "\n" .. appendix, options = part.options .. " -w", types = part.types }
end

---Whether a part declares the function `name`: only then is the name taken.
---@param ctx table
---@param part table
---@param name string
---@return boolean
function probe.declares(ctx, part, name)
  local clashing = extended(part, ("enum { %s };\n"):format(name))
  local program <close> = compiler.build(ctx, { source = clashing.text }, clashing.options, true)
  return program == nil
end

---@param ctx table
---@param data clw.internal.ProgramData
---@param part table the one of `data.parts` to extend
---@param preamble string macros that the expressions use
---@param expressions string[]
---@return table? program
function probe.build(ctx, data, part, preamble, expressions)
  local parts = {}
  for index, other in ipairs(data.parts) do
    parts[index] = other == part and extended(part, preamble .. kernels_for(expressions)) or other
  end
  return (compiler.rebuild(ctx, parts, data.link_flags))
end

---Fills in the `values` of the questions. One build does for all, unless one is ill-formed, as the size of an
---incomplete type is; then each half is asked alone.
---@param ctx table
---@param data clw.internal.ProgramData
---@param part table
---@param preamble string
---@param questions clw.internal.Question[]
function probe.ask(ctx, data, part, preamble, questions)
  local expressions = {}
  for _, question in ipairs(questions) do
    table.move(question.expressions, 1, #question.expressions, #expressions + 1, expressions)
  end
  local program <close> = probe.build(ctx, data, part, preamble, expressions)
  if program then
    local values = probe.read_from_types(program, #expressions) or probe.read_by_launch(program, #expressions)
    local taken = 0
    for _, question in ipairs(questions) do
      question.values = table.move(values, taken + 1, taken + #question.expressions, 1, {})
      taken = taken + #question.expressions
    end
  elseif #questions > 1 then
    local half = #questions // 2
    probe.ask(ctx, data, part, preamble, table.move(questions, 1, half, 1, {}))
    probe.ask(ctx, data, part, preamble, table.move(questions, half + 1, #questions, 1, {}))
  end
end

return probe
