-- What PoCL builds without complaint and then crashes on, or gets wrong.
local builtin = require "clw.internal.program.builtin"
local declarations = require "clw.internal.program.declarations"
local private = require("clw.core").private
local source = require "clw.internal.program.source"

local pocl = {}

-- It names a file after each kernel, and aborts if it cannot.
local LONGEST_NAME = 250

---@param ctx table
---@return boolean
function pocl.drives(ctx)
  return ctx.device.platform.name == "Portable Computing Language"
end

---@param spelling string
---@return boolean
local function is_image_or_sampler(spelling)
  local name = declarations.unqualified(spelling)
  return name == "sampler_t" or name:find("^image%dd[%w_]*_t$") ~= nil
end

---It knows images and samplers only by their own type names, so their typedefs have to become macros. This lists each
---among the file's directives, under the name "typedef".
---@param file clw.internal.SourceFile
function pocl.mark_typedefs(file)
  if not file.text:find("typedef", 1, true) then
    return
  end
  local directives, aliases = file.directives, {}
  for first, words, after in source.code(file.text):gmatch("()%f[%w_]typedef%s([%w_%s]+);()") do
    local meaning, name = words:gsub("%s+", " "):match("^ ?(.*) ([%w_]+) ?$")
    local start, place = math.tointeger(first), 1
    while directives[place] and directives[place].last < start do
      place = place + 1
    end
    local in_directive = directives[place] and directives[place].first <= start
    local is_alias = meaning and (is_image_or_sampler(meaning) or aliases[declarations.unqualified(meaning)])
    if is_alias and not in_directive then
      local directive = { name = "typedef", rest = name .. " " .. meaning, first = start, last = after - 1 }
      table.insert(directives, place, directive)
      aliases[name] = true
    end
  end
end

---@param message string
---@param hint string
local function refuse(message, hint)
  private.raise { code = "clw-unsupported", message = message, hint = hint }
end

---@param name string
---@param parameters clw.core.Param[]
function pocl.check_kernel(name, parameters)
  if #name > LONGEST_NAME then
    local message = ("the name of the kernel '%s...' is too long for PoCL"):format(name:sub(1, 40))
    refuse(message, ("shorten it to %d bytes"):format(LONGEST_NAME))
  end
  for _, parameter in ipairs(parameters) do
    if (parameter.kind == "image" or parameter.kind == "sampler") and not is_image_or_sampler(parameter.type) then
      local message = "PoCL cannot pass an image or a sampler by a typedef: kernel '%s', parameter '%s'"
      refuse(message:format(builtin.as_written(name), parameter.name), "write the type itself, or use a #define")
    end
  end
end

return pocl
