-- Turns a struct of the source into a clw.struct. The text suggests the fields' names; their types and places are the
-- compiler's.
local builtin = require "clw.internal.program.builtin"
local declarations = require "clw.internal.program.declarations"
local private = require("clw.core").private

local layouts = {}

local MAX_NESTING, MAX_FIELDS = 8, 4096

---@class clw.internal.Inquiry
---@field found table<string, clw.internal.Declaration|false>
---@field root string the type that was asked about
---@field question clw.internal.Question
---@field fields integer how many have been asked about

---Where a struct lies within the root.
---@class clw.internal.Place
---@field name string
---@field path string such as "parts[0]."
---@field conditions string[] the directives that open each conditional around it
---@field depth integer

---Adds an expression that is 0 where the conditions leave its field out, and returns a function that gives its value.
---@param inquiry clw.internal.Inquiry
---@param conditions string[]
---@param expression string
---@return fun(): integer
local function ask(inquiry, conditions, expression)
  local question = inquiry.question
  local index = #question.expressions + 1
  question.expressions[index] = #conditions == 0 and expression
    or ("(0\n%s+ %s\n%s)"):format(table.concat(conditions), expression, ("#endif\n"):rep(#conditions))
  return function()
    return question.values[index]
  end
end

---@param field clw.internal.Declaration with its typedefs followed
---@param number integer from CLW_NUMERIC or CLW_OTHER
---@return string?
local function plain_dtype(field, number)
  local name = builtin.NAMES[number] or field.base:find("^atomic_") and builtin.parse(field.base)
  return field.pointer and "void*" or name == "bool" and name or builtin.NUMERIC[name] and builtin.dtype(name) or nil
end

local ask_struct

---@param inquiry clw.internal.Inquiry
---@param place clw.internal.Place
---@param field clw.internal.Declaration
---@return fun(): {field: table?, offset: integer, size: integer, align: integer, partial: boolean?}
local function ask_field(inquiry, place, field)
  local conditions = table.move(field.conditions or {}, 1, #(field.conditions or {}), #place.conditions + 1,
    { table.unpack(place.conditions) })
  local declared, rank = declarations.element(inquiry.found, field)
  local path, first = place.path .. field.name, ("[0]"):rep(rank)
  local member = ("((%s *)0)->%s"):format(inquiry.root, path)
  local element = ("__typeof__(%s%s)"):format(member, first)
  local offset = ask(inquiry, conditions, ("__builtin_offsetof(%s, %s)"):format(inquiry.root, path))
  local size = ask(inquiry, conditions, ("sizeof(%s)"):format(member))
  local align = ask(inquiry, conditions, ("__alignof__(%s)"):format(member))
  local number, nested
  if declared.base == "struct" and declared.body and not declared.pointer then
    local name = declared == field and place.name .. "_" .. field.name or declarations.bare(field.base)
    local inner = { name = name, path = path .. first .. ".", conditions = conditions, depth = place.depth + 1 }
    nested = ask_struct(inquiry, inner, declared.body, element)
  else
    number = ask(inquiry, conditions, ("CLW_NUMERIC(%s, ) + CLW_OTHER(%s)"):format(element, element))
  end

  return function()
    local answer, dtype = { offset = offset(), size = size(), align = align() }, nil
    if nested then
      dtype, answer.partial = nested(answer.offset)
    elseif number then
      dtype = plain_dtype(declared, number())
    end
    local unit = dtype and private.dtype(dtype).size
    if unit and (answer.size == unit or rank > 0 and answer.size % unit == 0) then
      answer.field = { field.name, dtype, rank > 0 and answer.size // unit or nil }
    end
    return answer
  end
end

---@param inquiry clw.internal.Inquiry
---@param place clw.internal.Place
---@param body string
---@param spelling string of its type
---@return (fun(start: integer): table?, boolean?)?
function ask_struct(inquiry, place, body, spelling)
  local fields, unread = declarations.fields(body)
  inquiry.fields = inquiry.fields + #fields
  if #fields == 0 or place.depth > MAX_NESTING or inquiry.fields > MAX_FIELDS then
    return nil
  end
  local size = ask(inquiry, place.conditions, ("sizeof(%s)"):format(spelling))
  local align = ask(inquiry, place.conditions, ("__alignof__(%s)"):format(spelling))
  local answers = {}
  for index, field in ipairs(fields) do
    answers[index] = ask_field(inquiry, place, field)
  end

  -- A gap that alignment does not explain is a field that the text does not show.
  return function(start)
    local list, layout, filled, partial = {}, { size = size(), align = align() }, 0, unread
    for _, read in ipairs(answers) do
      local answer = read()
      local offset = answer.offset - start
      if answer.size > 0 then
        partial = partial or answer.partial or not answer.field or offset - filled >= answer.align
        list[#list + 1], layout[#layout + 1], filled = answer.field, answer.field and offset, offset + answer.size
      end
    end
    local made, struct = pcall(private.unnamed_struct, place.name, list, layout)
    return made and struct or nil, partial or layout.size - filled >= layout.align
  end
end

---Adds what gives the layout of `name` to a question. The result makes the struct from the answers, and says whether it
---lacks some of the fields.
---@param found table<string, clw.internal.Declaration|false>
---@param name string
---@param question clw.internal.Question
---@return fun(): table?, boolean?
function layouts.ask(found, name, question)
  local declared, rank = declarations.element(found, { name = name, base = name })
  local body = declared.base == "struct" and rank == 0 and not declared.pointer and declared.body
  local inquiry = { found = found, root = name, question = question, fields = 0 }
  local place = { name = declarations.bare(name), path = "", conditions = {}, depth = 1 }
  local make = body and ask_struct(inquiry, place, body, name)
  return function()
    if make and question.values then
      return make(0)
    end
  end
end

return layouts
