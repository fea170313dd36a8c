-- NumPy's type descriptions, to and from element types.
local fail = require "clw.internal.files.fail"
local layout = require "clw.internal.files.layout"
local literal = require "clw.internal.files.literal"
local checks = require "clw.internal.checks"
local private = require("clw.core").private

local descr = {}

local TYPES = {
  i1 = "char", i2 = "short", i4 = "int", i8 = "long", u1 = "uchar", u2 = "ushort", u4 = "uint", u8 = "ulong",
  f2 = "half", f4 = "float", f8 = "double", c8 = "float2", c16 = "double2",
}
local CODES = {}
for code, name in pairs(TYPES) do
  CODES[name] = code
end
TYPES.b1, CODES.bool = "uchar", "b1"

---NumPy's other spellings of each code, on a 64-bit system.
local SPELLINGS = {}
for code, names in pairs {
  b1 = "? bool bool_ bool8", i1 = "b byte int8", u1 = "B ubyte uint8", i2 = "h short int16", u2 = "H ushort uint16",
  i4 = "i intc int32", u4 = "I uintc uint32",
  i8 = "l q p n int int_ int0 intp long longlong int64", u8 = "L Q P N uint uint0 uintp ulong ulonglong uint64",
  f2 = "e half float16", f4 = "f single float32", f8 = "d double float float_ float64",
  c8 = "F csingle singlecomplex complex64", c16 = "D cdouble cfloat complex complex_ complex128",
} do
  for name in names:gmatch("%S+") do
    SPELLINGS[name] = code
  end
end

local SAVE_FIELDS = 'numpy.savez("out.npz", **{name: a[name] for name in a.dtype.names})'
local STRINGS = { "strings", "number them: numpy.unique(a, return_inverse=True)[1]" }
local EXTENDED = { "extended-precision floats (longdouble)", 'round them: a.astype("float64")' }
local EXTENDED_COMPLEX = { "extended-precision complex numbers (clongdouble)", 'round them: a.astype("complex128")' }

---By the first letter of the type: what it is, and how NumPy makes numbers of it.
local FOREIGN = {
  O = { "an object array (pickled Python objects)", "join ragged rows: numpy.hstack(a)" },
  U = STRINGS, S = STRINGS, a = STRINGS, f = EXTENDED, g = EXTENDED, c = EXTENDED_COMPLEX, G = EXTENDED_COMPLEX,
  V = { "untyped bytes", 'take them as bytes: a.view("uint8")' },
  M = { "dates (datetime64)", 'count their units: a.astype("int64")' },
  m = { "time spans (timedelta64)", 'count their units: a.astype("int64")' },
}

---@param path string
---@param text string such as "<f4"
---@param field? string
---@return string dtype
---@return integer? swap
---@return boolean bool
local function read_simple(path, text, field)
  local order, code = text:match("^([<>|=]?)(.*)")
  code = SPELLINGS[code] or code
  local dtype = TYPES[code]
  if not dtype then
    local what, cure = table.unpack(FOREIGN[code:match("^(%a)%A") or code] or { "unknown elements", "use a.astype" })
    local place = field and ", in the field " .. fail.name(field) or ""
    fail.unsupported(
      path,
      ("holds %s, of type '%s'%s"):format(what, fail.excerpt(text), place),
      field and "save the fields apart, which loads the others: " .. SAVE_FIELDS
        or "save it again from NumPy as numbers; for example, " .. cure
    )
  end
  local unit = checks.type_facts(checks.type_facts(dtype).scalar).size
  return dtype, unit > 1 and order:find("[<>]") and order ~= layout.NATIVE_ORDER and unit or nil, code == "b1"
end

---@param dtype table from `checks.type_facts`
---@return string code of the numbers that it consists of
---@return integer? width if it is a vector of them
local function simple_code(dtype)
  local order = checks.type_facts(dtype.scalar).size == 1 and "|" or layout.NATIVE_ORDER
  return order .. (CODES[dtype.name] or CODES[dtype.scalar]), not CODES[dtype.name] and dtype.width or nil
end

---@param value any
---@return boolean
function descr.is_shape(value)
  for _, length in ipairs(type(value) == "table" and value or {}) do
    if math.type(length) ~= "integer" then
      return false
    end
  end
  return type(value) == "table" and not value.entries
end

---@param path string
---@param problem string
local function refuse_records(path, problem)
  fail.unsupported(path, "holds records that " .. problem, "save the fields apart in NumPy: " .. SAVE_FIELDS)
end

---@param path string
---@param entries table[] each `{name, type [, shape]}`
---@param name string
---@return clw.Struct
local function read_record(path, entries, name)
  local fields, offsets, size, align = {}, {}, 0, 1
  local names = {}
  for _, entry in ipairs(entries) do
    if type(entry) == "table" then
      entry[1] = type(entry[1]) == "table" and entry[1][2] or entry[1] -- after its title
      entry[3] = math.type(entry[3]) and { entry[3] } or entry[3]
      names[entry[1] or ""] = true
    end
  end
  for index, entry in ipairs(entries) do
    local well_formed = type(entry) == "table" and type(entry[1]) == "string" and descr.is_shape(entry[3] or {})
    local count = well_formed and layout.product(entry[3] or {})
    local padding = count and entry[1] == "" and type(entry[2]) == "string" and entry[2]:match("^|?V(%d%d?%d?%d?%d?)$")
    if padding then
      local unused = "padding_" .. index
      while names[unused] do
        unused = unused .. "0"
      end
      fields[index] = { unused, "uchar", math.tointeger(tonumber(padding)), padding = true }
    elseif count then
      local dtype, swap = descr.read(path, entry[2], name .. "_" .. index, entry[1])
      fields[index] = { entry[1], dtype, entry[3] and count }
      align = math.max(align, checks.type_facts(dtype).align)
      if swap then
        refuse_records(path, "are in another byte order")
      end
    else
      refuse_records(path, "have malformed fields")
    end
    offsets[index], size = size, size + checks.type_facts(fields[index][2]).size * (fields[index][3] or 1)
  end

  -- Keep only the padding that the struct would not have by itself.
  local kept, kept_offsets = {}, {}
  for index, field in ipairs(fields) do
    local next_align = fields[index + 1] and checks.type_facts(fields[index + 1][2]).align or align
    if not field.padding or field[3] ~= -offsets[index] % next_align then
      kept[#kept + 1], kept_offsets[field[1]] = { field[1], field[2], field[3] }, offsets[index]
    end
  end
  local made, struct = pcall(private.unnamed_struct, name, kept)
  if not made then
    refuse_records(path, "make no OpenCL C struct")
  end
  for field, offset in pairs(kept_offsets) do
    made = made and struct:offset(field) == offset
  end
  if made and struct.size == size then
    return struct
  end
  local named, placement = {}, { size = size, align = 1 }
  for index, field in ipairs(fields) do
    if not field.padding then
      named[#named + 1], placement[#named + 1] = field, offsets[index]
    end
  end
  return private.unnamed_struct(name, named, placement)
end

---@param path string
---@param value any as parsed from the header
---@param name string for a struct
---@param field? string that has this type
---@return clw.Dtype dtype
---@return integer? swap the size of each number, if its bytes are in the other order
---@return boolean? bool whether its `uchar` stands for NumPy's `bool`
function descr.read(path, value, name, field)
  if type(value) == "string" and value:find("^[^,()]+,[^()]*$") then -- "f4, i4" is short for the fields f0 and f1
    local entries = {}
    for code in value:gmatch("[^,%s]+") do
      entries[#entries + 1] = { "f" .. #entries, code }
    end
    return read_record(path, entries, name)
  elseif type(value) == "string" then
    return read_simple(path, value, field)
  elseif type(value) ~= "table" or value.entries then
    fail.damaged(path, "has a damaged header: its descr is neither a type nor a list of fields")
  end
  return read_record(path, value, name)
end

---@param field any[] one of a struct's `fields`
---@return string name
---@return clw.Dtype element
---@return integer? count
local function unpack_field(field)
  return field[1], field[2], field[3]
end

---@param shape integer[]
---@return string
function descr.tuple(shape)
  return "(" .. table.concat(shape, ", ") .. (#shape == 1 and ",)" or ")")
end

---@param path string
---@param dtype clw.Dtype
---@return string literal
---@return integer? width the length of a further dimension, for the components of a vector
function descr.write(path, dtype)
  if type(dtype) == "string" and dtype:find("%*$") then
    fail.unsupported(path, "cannot hold pointers", "store indices instead: an address means nothing in a file")
  elseif type(dtype) == "string" then
    local code, width = simple_code(checks.type_facts(dtype))
    return "'" .. code .. "'", width
  end
  ---@cast dtype clw.Struct
  local entries, filled = {}, 0
  local function pad_to(offset)
    entries[#entries + 1] = offset > filled and ("('', '|V%d')"):format(offset - filled) or nil
  end
  for _, field in ipairs(dtype.fields) do
    local name, element, count = unpack_field(field)
    local text, width = descr.write(path, element)
    local shape, size = { count }, checks.type_facts(element).size * (count or 1)
    -- The unused component of a lone 3-vector is padding; in an array of them it has to be shown.
    shape[#shape + 1], size = width == 3 and count and 4 or width, width == 3 and not count and size // 4 * 3 or size
    pad_to(dtype:offset(name))
    local lengths = shape[1] and ", " .. descr.tuple(shape) or ""
    entries[#entries + 1] = ("(%s, %s%s)"):format(literal.quote(name), text, lengths)
    filled = dtype:offset(name) + size
  end
  pad_to(dtype.size)
  return "[" .. table.concat(entries, ", ") .. "]"
end

---The bytes that a struct's fields occupy, as text that is equal for two structs that can stand for each other.
---@param struct clw.Struct
---@return string
function descr.footprint(struct)
  local parts = { struct.size .. " bytes" }
  for _, field in ipairs(struct.fields) do
    local name, element, count = unpack_field(field)
    local dtype = checks.type_facts(element)
    local what = type(element) ~= "string" and ("%d (%s)"):format(count or 1, descr.footprint(element))
      or ("%d %s"):format((count or 1) * (dtype.width == 3 and count and 4 or dtype.width), dtype.scalar)
    if not name:find("^padding_%d+$") then
      parts[#parts + 1] = ("%s %s at %d"):format(what, name, struct:offset(name))
    end
  end
  return table.concat(parts, ", ")
end

return descr
