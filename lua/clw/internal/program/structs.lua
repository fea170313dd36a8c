-- program:struct: finds a struct among those that a program knows already, or asks the compiler for it.
local declarations = require "clw.internal.program.declarations"
local private = require("clw.core").private
local refuse = require("clw.internal.checks").refuse
local typedefs = require "clw.internal.program.typedefs"

local structs = {}

---@param data clw.internal.ProgramData
---@param name string
---@return table? struct
local function of_parameters(data, name)
  for _, parameters in pairs(data.signatures or {}) do
    for _, parameter in ipairs(parameters) do
      local struct = parameter.struct or not parameter.partial and parameter.layout
      if struct and parameter.element == name then
        return struct
      end
    end
  end
end

---@param name string
---@param names string[] of the structs that there are
local function refuse_unknown(name, names)
  local nearest = private.nearest(name, names)
  refuse(("the program has no struct '%s'"):format(name),
    nearest and ("did you mean '%s'?"):format(nearest)
      or "declare it in the source; a binary keeps only the structs of its kernels' parameters, and SPIR-V none")
end

---@param program table
---@param data clw.internal.ProgramData
---@param name string
---@return table struct
local function ask(program, data, name)
  local names, size = {}, nil
  for _, part in ipairs(data.parts or {}) do
    local found = declarations.scan(part.text or "")
    local spelling = found[name] == nil and found["struct " .. name] ~= nil and "struct " .. name or name
    if part.text and (found[spelling] ~= nil or part.text:find(declarations.bare(name), 1, true)) then
      ---@type clw.internal.NamedType
      local named = { name = spelling, by_value = true }
      typedefs.resolve(program.context, data, part --[[@as table]], { named })
      local struct = named.struct or not named.partial and named.layout
      if struct then
        return struct
      end
      size = size or not named.opaque and named.size
    end
    for other in pairs(found) do
      if other ~= spelling and declarations.resolve(found, other).base == "struct" then
        names[#names + 1] = declarations.bare(other)
      end
    end
  end
  if not size then
    refuse_unknown(name, names)
  end
  error(private.new_error {
    code = "clw-unsupported",
    message = ("cannot describe '%s': it has a union, a bit field, a field from a macro, or several definitions")
      :format(name),
    hint = ("declare a clw.struct of %d bytes, with a field of uchar for what it cannot describe"):format(size),
  })
end

---@param program table
---@param name any
---@return table struct
function structs.of(program, name)
  if type(name) ~= "string" or not name:gsub("^struct ", ""):find("^[%a_][%w_]*$") then
    refuse(("a struct's name must be an identifier, not %s"):format(type(name) == "string" and ("%q"):format(name)
      or "a " .. type(name)), 'write program:struct "particle"')
  end
  local data = private.program_data(program)
  data.structs = data.structs or {}
  -- Linked sources may each give a name their own meaning, and then the first one counts.
  data.structs[name] = data.structs[name]
    or #(data.parts or {}) <= 1 and of_parameters(data, declarations.bare(name))
    or ask(program, data, name)
  return data.structs[name]
end

return structs
