-- For a driver that knows images and samplers only by their own type names: the quirk typedefs_hide_opaque_types.
local declarations = require "clw.internal.program.declarations"
local refuse = require("clw.internal.checks").refuse
local source = require "clw.internal.program.source"

local opaque_types = {}

---@param spelling string
---@return boolean
local function is_image_or_sampler(spelling)
  local name = declarations.unqualified(spelling)
  return name == "sampler_t" or name:find("^image%dd[%w_]*_t$") ~= nil
end

---Their typedefs have to become macros. This lists each among the file's directives, under the name "typedef".
---@param file clw.internal.SourceFile
function opaque_types.mark_typedefs(file)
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

---Refuses a kernel with a typedef that `mark_typedefs` could not see.
---@param name string
---@param parameters clw.core.Param[]
function opaque_types.check_kernel(name, parameters)
  for _, parameter in ipairs(parameters) do
    if (parameter.kind == "image" or parameter.kind == "sampler") and not is_image_or_sampler(parameter.type) then
      local message = "the driver cannot pass an image or a sampler by a typedef: kernel '%s', parameter '%s'"
      refuse(message:format(name, parameter.name), "write the type itself, or use a #define", "clw-unsupported")
    end
  end
end

return opaque_types
