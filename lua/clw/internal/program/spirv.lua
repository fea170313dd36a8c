-- Checks the structure of a SPIR-V module and reads its kernels' parameters, which drivers do not report for it.
local builtin = require "clw.internal.program.builtin"
local private = require("clw.core").private

local spirv = {}

local MAGIC, HEADER_WORDS = 0x07230203, 5
local KERNEL_MODEL, PARAMETER_ATTRIBUTE, PACKED = 6, 38, 10
local ATTRIBUTES = { [0] = "unsigned", [1] = "signed", [6] = "no_write" }

local OPCODES = {
  [5] = "name",
  [7] = "string",
  [15] = "entry_point",
  [21] = "int",
  [22] = "float",
  [23] = "vector",
  [25] = "image",
  [26] = "sampler",
  [28] = "array",
  [30] = "struct",
  [32] = "pointer",
  [38] = "pipe",
  [43] = "constant",
  [54] = "function",
  [55] = "parameter",
  [56] = "function_end",
  [57] = "call",
  [71] = "decorate",
  [74] = "group_decorate",
  [4417] = "pointer", -- untyped
}
local SPACES = { [0] = "constant", [4] = "local", [5] = "global", [7] = "private" }
local SCALARS = {
  int = { [8] = "char", [16] = "short", [32] = "int", [64] = "long" },
  float = { [16] = "half", [32] = "float", [64] = "double" },
}
local IMAGE_SHAPES = { [0] = "image1d", "image2d", "image3d", [5] = "image1d_buffer" }
local ACCESSES = { [0] = "read_only", "write_only", "read_write" }

---@class clw.internal.SpirvModule
---@field entries table<string, integer> function ids by kernel name
---@field names table<integer, string>
---@field spellings table<string, string[]> the parameters' types in OpenCL C, where the producer kept them
---@field definitions table<integer, table> types and constants: the words of the instruction, and its `op`
---@field decorations table<integer, table>
---@field functions table<integer, {id: integer, type: integer}[]>

---@param reason string
local function refuse(reason)
  private.raise {
    code = "clw-invalid-binary",
    message = "the SPIR-V module " .. reason,
    hint = "give the whole of a .spv file for OpenCL, read in binary mode",
  }
end

---@param bytes string
---@return fun(): string?, table, fun(first: integer): string
local function instructions(bytes)
  local at = HEADER_WORDS * 4 + 1
  return function()
    while at <= #bytes do
      local opcode, length, start = ("<I2 I2"):unpack(bytes, at)
      at = at + length * 4
      if length == 0 or at > #bytes + 1 then
        refuse("is damaged or cut short")
      elseif OPCODES[opcode] then
        local words = {}
        for index = 1, length - 1 do
          words[index] = ("<I4"):unpack(bytes, start + (index - 1) * 4)
        end
        return OPCODES[opcode], words, function(first)
          return bytes:sub(start + (first - 1) * 4, at - 1):match("^[^\0]*")
        end
      end
    end
    return nil, {}, tostring
  end
end

---@param module clw.internal.SpirvModule
---@param id integer
---@return table
local function decorations_of(module, id)
  module.decorations[id] = module.decorations[id] or {}
  return module.decorations[id]
end

---@param bytes string
---@return clw.internal.SpirvModule
local function parse(bytes)
  local module = { entries = {}, names = {}, spellings = {}, definitions = {}, decorations = {}, functions = {} }
  local open_function, needed = nil, {}
  for op, words, text_from in instructions(bytes) do
    if op == "name" then
      module.names[words[1]] = text_from(2)
    elseif op == "string" then
      local kernel, list = text_from(2):match("^kernel_arg_type%.([^.]+)%.(.*)")
      local spellings = {}
      for spelling in (list or ""):gmatch("([^,]*),") do
        spellings[#spellings + 1] = spelling
      end
      module.spellings[kernel or ""] = spellings
    elseif op == "entry_point" then
      if words[1] ~= KERNEL_MODEL then
        refuse("holds a graphics or Vulkan shader, not OpenCL kernels")
      end
      module.entries[text_from(3)], needed[words[2]] = words[2], true
    elseif op == "decorate" then
      local key = words[2] == PARAMETER_ATTRIBUTE and ATTRIBUTES[words[3]] or words[2] == PACKED and "packed" or "other"
      decorations_of(module, words[1])[key] = true
    elseif op == "group_decorate" then
      for index = 2, #words do
        for key in pairs(decorations_of(module, words[1])) do
          decorations_of(module, words[index])[key] = true
        end
      end
    elseif op == "function" then
      open_function = {}
      module.functions[words[2]] = open_function
    elseif op == "parameter" then
      table.insert(assert(open_function), { type = words[1], id = words[2] })
    elseif op == "function_end" then
      open_function = nil
    elseif op == "call" then
      needed[words[3]] = true
    else
      words.op = op
      module.definitions[words[op == "constant" and 2 or 1]] = words
    end
  end
  local complete = not open_function and next(module.functions)
  for id in pairs(needed) do
    complete = complete and module.functions[id]
  end
  if not complete then
    refuse("is damaged or cut short")
  end
  return module
end

---@param module clw.internal.SpirvModule
---@param definition table
---@return string? name of a scalar or vector type; integers come out signed
local function numeric_name(module, definition)
  if definition.op == "vector" then
    local scalar = numeric_name(module, module.definitions[definition[2]])
    return scalar and scalar .. definition[3]
  end
  return SCALARS[definition.op] and SCALARS[definition.op][definition[2]]
end

---@param module clw.internal.SpirvModule
---@param id integer
---@return integer size
---@return integer align
local function extent(module, id)
  local definition = module.definitions[id]
  if definition.op == "array" then
    local size, align = extent(module, definition[2])
    return size * module.definitions[definition[3]][3], align
  elseif definition.op == "struct" and not definition.size then
    local size, align, packed = 0, 1, decorations_of(module, id).packed
    for index = 2, #definition do
      local field_size, field_align = extent(module, definition[index])
      field_align = packed and 1 or field_align
      size, align = size + -size % field_align + field_size, math.max(align, field_align)
    end
    definition.size, definition.align = size + -size % align, align
  elseif definition.op ~= "struct" then
    local name = definition.op == "pointer" and "ulong" or assert(numeric_name(module, definition))
    local size = private.dtype(builtin.dtype(name)).size
    return size, size
  end
  return definition.size, definition.align
end

---Sets the element of a value, or of the memory behind a pointer.
---@param module clw.internal.SpirvModule
---@param parameter clw.core.Param
---@param id? integer
---@param attributes table
local function set_element(module, parameter, id, attributes)
  local definition = module.definitions[id] or {}
  local written, name = builtin.parse(parameter.type), numeric_name(module, definition)
  if builtin.NUMERIC[written] then
    parameter.element = written
  elseif id and definition.op == "struct" then
    parameter.element = (module.names[id] or "struct"):gsub("^%a+%.", "")
    parameter.size, parameter.align = extent(module, id)
  elseif name and not (name == "char" and parameter.kind == "pointer") then -- a pointer to anything becomes a char*
    local has_sign = attributes.unsigned or attributes.signed
    parameter.element = attributes.unsigned and "u" .. name or name
    parameter.signless = not (has_sign or private.dtype(builtin.dtype(name)).float) or nil
  end
end

---@param module clw.internal.SpirvModule
---@param declared {id: integer, type: integer}
---@param index integer
---@param spelling? string
---@return clw.core.Param
local function describe(module, declared, index, spelling)
  local definition, attributes = module.definitions[declared.type] or {}, decorations_of(module, declared.id)
  ---@type clw.core.Param
  local parameter = {
    name = module.names[declared.id] or ("arg" .. index),
    type = spelling or "",
    address_space = "private",
    const = false,
    kind = "value",
  }
  if definition.op == "pointer" then
    parameter.address_space = SPACES[definition[2]] or "global"
    if parameter.address_space ~= "private" then -- a struct is passed by a private pointer
      parameter.kind, parameter.const = "pointer", attributes.no_write or parameter.address_space == "constant"
    end
    set_element(module, parameter, definition[3], attributes)
  elseif definition.op == "image" then
    parameter.kind, parameter.address_space, parameter.access = "image", "global", ACCESSES[definition[9] or 0]
    local form = (definition[5] == 1 and "_array" or "") .. (definition[4] == 1 and "_depth_t" or "_t")
    parameter.element = IMAGE_SHAPES[definition[3]] .. form
    parameter.type = parameter.element
  elseif definition.op == "pipe" then
    parameter.kind, parameter.address_space, parameter.access = "pipe", "global", ACCESSES[definition[2]]
  elseif definition.op == "sampler" then
    parameter.kind, parameter.type = "sampler", "sampler_t"
  else
    set_element(module, parameter, declared.type, attributes)
  end
  if parameter.type == "" then
    parameter.type = (parameter.element or "void") .. (parameter.kind == "pointer" and "*" or "")
  end
  return parameter
end

---@param bytes string
---@return table<string, clw.core.Param[]>
local function read_signatures(bytes)
  local module, signatures = parse(bytes), {}
  for name, id in pairs(module.entries) do
    signatures[name] = {}
    for index, declared in ipairs(module.functions[id]) do
      signatures[name][index] = describe(module, declared, index, (module.spellings[name] or {})[index])
    end
  end
  return signatures
end

---@param bytes string
---@return string module in little-endian words
---@return table<string, clw.core.Param[]> signatures
function spirv.read(bytes)
  if bytes:sub(1, 4) == (">I4"):pack(MAGIC) then
    bytes = bytes:gsub("....", string.reverse)
  elseif bytes:sub(1, 4) ~= ("<I4"):pack(MAGIC) then
    refuse("does not start with SPIR-V's magic number")
  end
  if #bytes % 4 ~= 0 then
    refuse("is damaged or cut short")
  end
  -- An operand that is missing or names nothing ends in a plain Lua error, as do types that contain themselves.
  local read, signatures = pcall(read_signatures, bytes)
  if not read and type(signatures) == "table" and signatures.code == "clw-invalid-binary" then
    error(signatures)
  elseif not read then
    refuse("is damaged: its kernels' parameters cannot be read")
  end
  return bytes, signatures
end

return spirv
