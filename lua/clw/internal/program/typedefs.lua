-- Finds out what the type names in kernels' parameters stand for. Drivers report them unresolved.
local builtin = require "clw.internal.program.builtin"
local declarations = require "clw.internal.program.declarations"
local private = require("clw.core").private
local probe = require "clw.internal.program.probe"
local source = require "clw.internal.program.source"

local typedefs = {}

---@class clw.internal.NamedType
---@field name string such as "real" or "struct body"
---@field access? string for an image
---@field by_value? boolean whether some kernel takes it by value
---@field element? string the answer: a built-in type, a struct's name, or a pointer type
---@field size? integer
---@field align? integer
---@field struct? table

local MAX_NESTING = 8

---@param name string
---@return string
local function bare(name)
  return (name:gsub("^%a+ ", ""))
end

---A macro that the source defines after its kernels must not change the meaning of the names asked about.
---@param text string
---@param types clw.internal.NamedType[]
---@return string
local function undefine_clashes(text, types)
  local asked, lines = {}, {}
  for _, named in ipairs(types) do
    asked[bare(named.name)] = true
  end
  for _, directive in ipairs(source.directives((source.code(text)))) do
    local macro = directive.name == "define" and directive.rest:match("^[%w_]+")
    if macro and (asked[macro] or builtin.is_known(macro)) then
      lines[#lines + 1] = "#undef " .. macro .. "\n"
    end
  end
  return table.concat(lines)
end

---Adds the questions that give a struct's layout, and returns a function that makes the clw.struct from their answers.
---That function returns nil where the host's layout would differ, as for a packed struct.
---@param found table<string, clw.internal.Declaration|false>
---@param name string
---@param question clw.internal.Question
---@param depth integer
---@return (fun(): table?)?
local function ask_layout(found, name, question, depth)
  local fields = depth <= MAX_NESTING and declarations.fields(found, name)
  if not fields then
    return nil
  end
  local expressions, asked = question.expressions, {}
  local function ask(format, ...)
    expressions[#expressions + 1] = format:format(...)
    return #expressions
  end
  local size_at = ask("sizeof(%s)", name)
  for index, field in ipairs(fields) do
    local member = ("((%s *)0)->%s"):format(name, field.name)
    local base = field.pointer and "__global void *" or field.base
    asked[index] = {
      type_at = ask("CLW_NUMERIC(%s, )", base),
      count_at = ask("sizeof(%s) / sizeof(%s)", member, base),
      offset_at = ask("__builtin_offsetof(%s, %s)", name, field.name),
      nested = ask_layout(found, base, question, depth + 1),
    }
  end

  return function()
    local values, list = question.values, {}
    if not values then
      return nil
    end
    for index, field in ipairs(fields) do
      local at = asked[index]
      local numeric = builtin.NAMES[values[at.type_at]]
      local dtype = field.pointer and "void*" or numeric and builtin.dtype(numeric) or at.nested and at.nested()
      if not dtype then
        return nil
      end
      list[index] = { field.name, dtype, field.array and values[at.count_at] or nil }
    end
    local made, struct = pcall(private.unnamed_struct, bare(name), list)
    for index, field in ipairs(fields) do
      made = made and struct:offset(field.name) == values[asked[index].offset_at]
    end
    return made and struct.size == values[size_at] and struct or nil
  end
end

---@param question {values: integer[]?}
---@return string? name of a built-in type
local function answer(question)
  return question.values and builtin.NAMES[question.values[1]]
end

---Adds the questions about one type, and returns a function that records their answers in it.
---@param named clw.internal.NamedType
---@param found table<string, clw.internal.Declaration|false>
---@param structs table[] those given in the option `types`
---@param questions clw.internal.Question[]
---@return fun()
local function ask_about(named, found, structs, questions)
  local name = named.name
  local function add(...)
    questions[#questions + 1] = { expressions = { ... } }
    return questions[#questions]
  end
  if named.access then
    local image = add(("CLW_IMAGE(%s, __%s)"):format(name, named.access))
    return function()
      named.element = answer(image)
    end
  end

  -- These are separate questions, so that a compiler which rejects one still answers the others.
  local declaration = declarations.resolve(found, name)
  local numeric, other = add(("CLW_NUMERIC(%s, )"):format(name)), add(("CLW_OTHER(%s)"):format(name))
  local array = not named.by_value and add(("CLW_NUMERIC(%s, [])"):format(name)) or {}
  local extent = declaration.base ~= "void" and add(("sizeof(%s)"):format(name), ("__alignof__(%s)"):format(name)) or {}
  local matches = structs[1] and add() or {}
  for index, struct in ipairs(structs) do
    matches.expressions[index] = ("__builtin_types_compatible_p(%s, %s)"):format(name, struct.name)
  end
  local layout = named.by_value and declarations.fields(found, name) and ask_layout(found, name, add(), 1)

  return function()
    -- Some compilers define sampler_t as an integer.
    local sampler = declaration.base == "sampler_t" and answer(other)
    named.element = sampler or answer(numeric) or answer(array) or answer(other)
    local holds_anything = declaration.array or declaration.base:find("^atomic_") or declaration.base:find("^union")
    if named.element or not numeric.values then
      return
    elseif declaration.pointer then
      named.element = bare((builtin.parse(declaration.base))) .. "*"
    elseif extent.values and (named.by_value or not holds_anything) then
      named.element, named.size, named.align = bare(name), extent.values[1], extent.values[2]
      for index, struct in ipairs(matches.values and structs or {}) do
        named.struct = matches.values[index] == 1 and struct or named.struct
      end
      named.struct = named.struct or layout and layout() or nil
    end
  end
end

---Fills in the answers, with one build for all of the types.
---@param ctx table
---@param data clw.internal.ProgramData
---@param part {text: string, types: table[]} the source in which the names are declared
---@param types clw.internal.NamedType[]
function typedefs.resolve(ctx, data, part, types)
  local declared = {}
  -- A struct that clw declared itself needs no asking, unless the device's pointers are narrower than the host's.
  for _, struct in ipairs(ctx.device.address_bits == 64 and part.types or {}) do
    declared[struct.name], declared["struct " .. struct.name] = struct, struct
  end

  local found, questions, recorders = nil, {}, {}
  for _, named in ipairs(types) do
    local struct = declared[named.name]
    if struct then
      named.element, named.size, named.align, named.struct = struct.name, struct.size, struct.align, struct
    else
      found = found or declarations.scan(part.text)
      recorders[#recorders + 1] = ask_about(named, found, part.types, questions)
    end
  end
  if questions[1] then
    probe.ask(ctx, data, part, undefine_clashes(part.text, types) .. builtin.macros(), questions)
  end
  for _, record in ipairs(recorders) do
    record()
  end
end

return typedefs
