-- The format of program:binary(). A driver may crash on a damaged or foreign binary, so none may reach it.
--
-- Version 1. Numbers are little-endian, of 4 bytes; a string or a list is its length and then its contents:
--   header     the 8 bytes of MAGIC, the version (4 bytes), the body's length (8), the body's CRC-32 (4)
--   body       a list of devices, then a list of kernels in the order of their names' bytes, then the layouts
--   device     two strings: its identity, and the driver's binary
--   kernel     its name, and a list of parameters
--   parameter  the strings of STRING_FIELDS (empty for nil), the bits of FLAGS, size and align, a struct
--   struct     its name (empty for none, and then nothing follows), and a list of fields
--   field      its name, its type's name (empty if a struct follows the count), its count (0 if it is no array)
--   layout     one for each parameter with that flag, in order: a struct in which the name is followed by the size and
--              the alignment, and each count by the field's offset. A reader that knows no layouts stops before them.
local private = require("clw.core").private

local binary = {}

local MAGIC, VERSION, HEADER = "\x89CLW\r\n\x1A\n", 1, "<c8 I4 I8 I4"
local STRING_FIELDS = { "name", "type", "address_space", "kind", "access", "element" }
local FLAGS = { const = 1, signless = 2, layout = 4, partial = 8, opaque = 16, unresolved = 32 }

local crc_table

---@param bytes string
---@return integer
local function crc32(bytes)
  if not crc_table then
    crc_table = {}
    for byte = 0, 255 do
      local crc = byte
      for _ = 1, 8 do
        crc = (crc >> 1) ~ (0xEDB88320 * (crc & 1))
      end
      crc_table[byte] = crc
    end
  end
  local crc, byte_at = 0xFFFFFFFF, string.byte
  for at = 1, #bytes do
    crc = crc_table[(crc ~ byte_at(bytes, at)) & 0xFF] ~ (crc >> 8)
  end
  return crc ~ 0xFFFFFFFF
end

---@param device table
---@return string
local function identity(device)
  return ("%s (%s; %s; driver %s)"):format(device.name, device.platform.version, device.version, device.driver_version)
end

---`<` on strings follows the locale.
---@param a string
---@param b string
---@return boolean
local function bytes_before(a, b)
  local at = 1
  while at <= #a and a:byte(at) == b:byte(at) do
    at = at + 1
  end
  return (a:byte(at) or -1) < (b:byte(at) or -1)
end

---@param put fun(format: string, ...)
---@param struct? table
---@param placed? boolean whether to write it as a layout
local function put_struct(put, struct, placed)
  put("s4", struct and struct.name or "")
  if struct then
    local fields = struct.fields
    put(placed and "I4 I4" or "", struct.size, struct.align)
    put("I4", #fields)
    for _, field in ipairs(fields) do
      local nested = type(field[2]) ~= "string"
      put("s4 s4 I4", field[1], nested and "" or field[2], field[3] or 0)
      put(placed and "I4" or "", struct:offset(field[1]))
      if nested then
        put_struct(put, field[2], placed)
      end
    end
  end
end

---@param devices table[]
---@param binaries string[] one for each device
---@param signatures table<string, clw.core.Param[]>
---@return string
function binary.encode(devices, binaries, signatures)
  local pieces, names, layouts = {}, {}, {}
  local function put(format, ...)
    pieces[#pieces + 1] = ("<" .. format):pack(...)
  end
  put("I4", #devices)
  for index, device in ipairs(devices) do
    if (binaries[index] or "") == "" then
      private.raise {
        code = "clw-unsupported",
        message = ("the driver of '%s' gives no program binaries"):format(device.name),
        hint = "build from source each time",
      }
    end
    put("s4 s4", identity(device), binaries[index])
  end

  for name in pairs(signatures) do
    names[#names + 1] = name
  end
  table.sort(names, bytes_before)
  put("I4", #names)
  for _, name in ipairs(names) do
    put("s4 I4", name, #signatures[name])
    for _, parameter in ipairs(signatures[name]) do
      for _, field in ipairs(STRING_FIELDS) do
        put("s4", parameter[field] or "")
      end
      local flags = 0
      for flag, bit in pairs(FLAGS) do
        flags = flags | (parameter[flag] and bit or 0)
      end
      put("I4 I4 I4", flags, parameter.size or 0, parameter.align or 0)
      put_struct(put, parameter.struct)
      layouts[#layouts + 1] = parameter.layout
    end
  end
  for _, layout in ipairs(layouts) do
    put_struct(put, layout, true)
  end
  local body = table.concat(pieces)
  return HEADER:pack(MAGIC, VERSION, #body, crc32(body)) .. body
end

---@param take fun(format: string): any returns nil for an empty string or a zero
---@param placed? boolean whether it is a layout
---@return table? struct
local function take_struct(take, placed)
  local name, fields = take("s4"), {}
  local layout = placed and { size = take("I4"), align = (take("I4")) } or nil
  for index = 1, name and take("I4") or 0 do
    fields[index] = { take("s4"), take("s4"), (take("I4")) }
    if layout then
      layout[index] = take("I4") or 0
    end
    fields[index][2] = fields[index][2] or take_struct(take, placed)
  end
  return name and private.unnamed_struct(name, fields, layout)
end

---@param body string
---@return table<string, string> binaries by identity
---@return table<string, clw.core.Param[]> signatures
local function parse(body)
  local at, binaries, signatures, with_layouts = 1, {}, {}, {}
  ---@return any
  local function take(format)
    local value
    value, at = ("<" .. format):unpack(body, at)
    return value ~= "" and value ~= 0 and value or nil
  end
  for _ = 1, take("I4") or 0 do
    local device = take("s4")
    binaries[device] = take("s4")
  end
  for _ = 1, take("I4") or 0 do
    local name, parameters = take("s4"), {}
    for index = 1, take("I4") or 0 do
      local parameter = {}
      for _, field in ipairs(STRING_FIELDS) do
        parameter[field] = take("s4")
      end
      local flags = take("I4") or 0
      for flag, bit in pairs(FLAGS) do
        parameter[flag] = flags & bit ~= 0 or nil
      end
      parameter.name, parameter.const = parameter.name or "", parameter.const or false
      with_layouts[#with_layouts + 1] = parameter.layout and parameter
      parameter.size = take("I4")
      parameter.align = take("I4")
      parameter.struct = take_struct(take)
      parameters[index] = parameter
    end
    signatures[name] = parameters
  end
  for _, parameter in ipairs(with_layouts) do
    parameter.layout = take_struct(take, true)
  end
  return binaries, signatures
end

---@param format string
local function refuse(format, ...)
  private.raise {
    code = "clw-invalid-binary",
    message = format:format(...),
    hint = "build the program from source and keep its program:binary(); read and write the file in binary mode",
  }
end

---@param bytes string
---@param devices table[]
---@return string[] binaries one for each device
---@return table<string, clw.core.Param[]> signatures
function binary.decode(bytes, devices)
  if #bytes < HEADER:packsize() or bytes:sub(1, #MAGIC) ~= MAGIC then
    refuse("the binary was not made by program:binary(), or its start is damaged")
  end
  local _, version, length, checksum, body_start = HEADER:unpack(bytes)
  local body = bytes:sub(body_start)
  if version ~= VERSION then
    refuse("the binary has format version %d, and this clw reads version %d", version, VERSION)
  elseif length ~= #body then
    refuse("the binary is damaged: it holds %d bytes where its header says %d", #body, length)
  elseif checksum ~= crc32(body) then
    refuse("the binary is damaged: its checksum does not match")
  end
  local parsed, by_identity, signatures = pcall(parse, body)
  if not parsed then
    refuse("the binary is damaged: its contents cannot be read")
  end

  local binaries = {}
  for index, device in ipairs(devices) do
    binaries[index] = by_identity[identity(device)]
      or refuse("the binary is for %s, not for %s", next(by_identity) or "no device", identity(device))
  end
  return binaries, signatures
end

return binary
