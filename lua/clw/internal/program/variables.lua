-- Refuses the variables at program scope that the device would not keep, though its compiler takes them. The text only
-- suggests which there are, so that other programs cost no second build.
local compiler = require "clw.internal.program.compiler"
local declarations = require "clw.internal.program.declarations"
local private = require("clw.core").private
local probe = require "clw.internal.program.probe"

local variables = {}

-- How a compiler objects where a constant is written, also through a pointer or by an atomic function.
local WRITE_ERRORS = { "const%-qualified", "read%-only", "discards qualifiers", "no matching function" }

---@param ctx table
---@param part clw.internal.Part
local function check_constant_data(ctx, part)
  local questions, most = {}, ctx.device.max_constant_buffer_size
  for _, variable in ipairs(declarations.variables(part.text)) do
    if variable.constant and variable.rank > 0 then
      questions[#questions + 1] = { name = variable.name, expressions = { ("sizeof(%s)"):format(variable.name) } }
    end
  end
  if questions[1] then
    probe.ask(ctx, { parts = { part } }, part, "", questions)
  end
  for _, question in ipairs(questions) do
    local size = question.values and question.values[1] or 0
    if size > most then
      private.raise {
        code = "clw-gpu-limit-exceeded",
        message = ("the constant array '%s' has %s, and '%s' allows %s (max_constant_buffer_size)"):format(
          question.name, private.format_size(size), ctx.device.name, private.format_size(most)),
        hint = ("keep it to %d bytes, or pass the data in a buffer, as `global const`"):format(most),
        limit = "max_constant_buffer_size",
        requested = size,
        available = most,
        device = ctx.device.name,
      }
    end
  end
end

---A variable is written if the source no longer compiles cleanly once it is const.
---@param ctx table
---@param part clw.internal.Part
---@param said string the log of the source as it is
local function check_globals(ctx, part, said)
  local text, pieces, names, copied = part.text or "", {}, {}, 0
  for _, variable in ipairs(declarations.variables(text)) do
    if not variable.constant and not variable.const then
      pieces[#pieces + 1], copied = text:sub(copied + 1, variable.start - 1) .. " const ", variable.start - 1
      names[#names + 1] = variable.name
    end
  end
  if #names == 0 then
    return
  end
  local frozen = table.concat(pieces) .. text:sub(copied + 1)
  local _ <close>, log = compiler.build(ctx, { source = frozen }, part.options, true)
  for _, pattern in ipairs(WRITE_ERRORS) do
    if select(2, log:gsub(pattern, "")) > select(2, said:gsub(pattern, "")) then
      private.raise {
        code = "clw-unsupported",
        message = ("'%s' has no program-scope variables, and would lose what is written to %s")
          :format(ctx.device.name, table.concat(names, " or ")),
        hint = "keep the value in a buffer, and pass that to each kernel; declare it const if it is only read",
        device = ctx.device.name,
      }
    end
  end
end

---@param ctx table
---@param part clw.internal.Part a source that has compiled
---@param log string
function variables.check(ctx, part, log)
  local device = ctx.device
  -- A device's own limit is left to its compiler: some allow more, and the others refuse the build.
  if (part.text or ""):find("constant", 1, true) and private.lowers_constant_limit(ctx) then
    check_constant_data(ctx, part)
  end
  local allows_globals = part.options:find("%-cl%-std=[Cc][Ll][^1]")
  if allows_globals and private.quirks(device).kernels_copy_globals and device.max_global_variable_size == 0 then
    check_globals(ctx, part, log)
  end
end

return variables
