-- The format of program:binary(). A driver may crash on a damaged or foreign binary, so none may reach it.
--
-- Version 1. Numbers are little-endian, of 4 bytes; a string or a list is its length and then its contents:
--   header     the 8 bytes of MAGIC, the version (4 bytes), the body's length (8), the body's CRC-32 (4)
--   body       a list of devices, then a list of kernels in the order of their names' bytes
--   device     two strings: its identity, and the driver's binary
--   kernel     its name, and a list of parameters
--   parameter  the strings of STRING_FIELDS (empty for nil), flags (1 const, 2 signless), size and align, a struct
--   struct     its name (empty for none, and then nothing follows), and a list of fields
--   field      its name, its type's name (empty if a struct follows the count), its count (0 if it is no array)
local private = require("clw.core").private

local binary = {}

local MAGIC, VERSION, HEADER = "\x89CLW\r\n\x1A\n", 1, "<c8 I4 I8 I4"
local STRING_FIELDS = { "name", "type", "address_space", "kind", "access", "element" }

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
local function put_struct(put, struct)
  put("s4", struct and struct.name or "")
  if struct then
    local fields = struct.fields
    put("I4", #fields)
    for _, field in ipairs(fields) do
      local nested = type(field[2]) ~= "string"
      put("s4 s4 I4", field[1], nested and "" or field[2], field[3] or 0)
      if nested then
        put_struct(put, field[2])
      end
    end
  end
end

---@param devices table[]
---@param binaries string[] one for each device
---@param signatures table<string, clw.core.Param[]>
---@return string
function binary.encode(devices, binaries, signatures)
  local pieces, names = {}, {}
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
      local flags = (parameter.const and 1 or 0) | (parameter.signless and 2 or 0)
      put("I4 I4 I4", flags, parameter.size or 0, parameter.align or 0)
      put_struct(put, parameter.struct)
    end
  end
  local body = table.concat(pieces)
  return HEADER:pack(MAGIC, VERSION, #body, crc32(body)) .. body
end

---@param take fun(format: string): any returns nil for an empty string or a zero
---@return table? struct
local function take_struct(take)
  local name, fields = take("s4"), {}
  for index = 1, name and take("I4") or 0 do
    fields[index] = { take("s4"), take("s4"), (take("I4")) }
    fields[index][2] = fields[index][2] or take_struct(take)
  end
  return name and private.unnamed_struct(name, fields)
end

---@param body string
---@return table<string, string> binaries by identity
---@return table<string, clw.core.Param[]> signatures
local function parse(body)
  local at, binaries, signatures = 1, {}, {}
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
      parameter.name, parameter.const, parameter.signless = parameter.name or "", flags & 1 ~= 0, flags & 2 ~= 0 or nil
      parameter.size = take("I4")
      parameter.align = take("I4")
      parameter.struct = take_struct(take)
      parameters[index] = parameter
    end
    signatures[name] = parameters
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
