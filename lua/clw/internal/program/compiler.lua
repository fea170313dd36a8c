-- The calls to the driver's compiler and linker.
local private = require("clw.core").private

local compiler = {}

---A source or module with its options, kept so that it can be built again.
---@class clw.internal.Part
---@field text? string
---@field il? string
---@field options string
---@field reads_files? boolean
---@field unit? clw.internal.Unit only for the sanitizer
---@field types clw.Struct[]

---Builds with argument information, from which the signatures come.
---@param ctx table
---@param input table
---@param options string
---@param compile_only boolean
---@return table? program
---@return string log
---@return integer? status
---@return string? call
function compiler.build(ctx, input, options, compile_only)
  local with_info = ("-cl-kernel-arg-info " .. options):gsub(" +", " "):gsub(" $", "")
  if not input.link then
    return private.build_program(ctx, input, with_info, compile_only)
  elseif private.quirks(ctx.device).linker_takes_arg_info then
    local program, log = private.build_program(ctx, input, with_info, compile_only)
    if program then
      return program, log
    end
  end
  return private.build_program(ctx, input, options, compile_only)
end

---What the compiler says of a source, whether or not the driver's cache holds it.
---@param ctx table
---@param text string
---@param options string
---@param compile_only boolean
---@return string log
function compiler.uncached_log(ctx, text, options, compile_only)
  local unseen = ("%s\n// %d %a %p\n"):format(text, os.time(), os.clock(), {})
  local program <close>, log = compiler.build(ctx, { source = unseen }, options, compile_only)
  return program and log or ""
end

---Builds a whole program from its parts.
---@param ctx table
---@param parts clw.internal.Part[]
---@param link_flags? string nil for one part that needs no linking
---@param build? fun(ctx: table, input: table, options: string, compile_only: boolean): table?, string
---@return table? program
---@return string log
function compiler.rebuild(ctx, parts, link_flags, build)
  build = build or compiler.build
  local objects, program, log = {}, nil, ""
  for index, part in ipairs(parts) do
    objects[index], log = build(ctx, { source = part.text, il = part.il }, part.options, link_flags ~= nil)
    if not link_flags then
      return objects[index], log
    elseif not objects[index] then
      break
    end
  end
  if link_flags and #objects == #parts then
    program, log = build(ctx, { link = objects }, link_flags, false)
  end
  for _, object in ipairs(objects) do
    object:release()
  end
  return program, log
end

return compiler
