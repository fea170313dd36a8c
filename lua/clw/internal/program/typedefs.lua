-- Finds out what the type names in kernels' parameters stand for. Drivers report them unresolved.
local builtin = require "clw.internal.program.builtin"
local declarations = require "clw.internal.program.declarations"
local layouts = require "clw.internal.program.layouts"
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
---@field struct? table if it is one of the option `types`
---@field layout? table otherwise, the struct as the compiler lays it out
---@field partial? boolean whether `layout` lacks some of the fields
---@field opaque? boolean whether its size is all there is to know
---@field unresolved? boolean whether the compiler had no answer

local bare = declarations.bare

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
  local matches = add()
  for index, struct in ipairs(structs) do
    matches.expressions[index] = ("__builtin_types_compatible_p(%s, %s)"):format(name, struct.name)
  end
  local layout = layouts.ask(found, name, add())

  return function()
    -- Some compilers define sampler_t as an integer.
    local sampler = declaration.base == "sampler_t" and answer(other)
    named.element = sampler or answer(numeric) or answer(array) or answer(other)
    local holds_anything = (declaration.rank or 0) > 0 or declaration.base:find("^atomic_")
      or declaration.base:find("^union")
    if named.element then
      return
    elseif not numeric.values and not extent.values then
      named.unresolved = declaration.base ~= "void"
    elseif declaration.pointer then
      named.element = bare((builtin.parse(declaration.base))) .. "*"
    elseif extent.values and (named.by_value or not holds_anything) then
      named.element, named.size, named.align = bare(name), extent.values[1], extent.values[2]
      for index, struct in ipairs(matches.values and structs or {}) do
        named.struct = matches.values[index] == 1 and struct or named.struct
      end
      if not named.struct then
        named.layout, named.partial = layout()
        named.opaque = not numeric.values or builtin.is_arithmetic(declaration.base)
      end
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
  local asked = {}
  for _, question in ipairs(questions) do
    asked[#asked + 1] = question.expressions[1] and question or nil
  end
  if asked[1] then
    probe.ask(ctx, data, part, undefine_clashes(part.text, types) .. builtin.macros(), asked)
  end
  for _, record in ipairs(recorders) do
    record()
  end
end

return typedefs
