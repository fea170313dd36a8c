-- Memory as text. Only the elements that are shown are read.
local private = require("clw.core").private
local text = require "clw.internal.text"

local printers = {}

local LINE_WIDTH = 100
local DIGITS = { half = 4, float = 7, double = 14 }
local CUT = "..."

---The indices to show out of `length`, as runs `{first, last}`: all up to `most`, else `edge` from each end.
---@param length integer
---@param most integer
---@param edge integer
---@return integer[][]
local function runs(length, most, edge)
  if length <= most then
    return { { 1, length } }
  end
  return { { 1, edge }, { length - edge + 1, length } }
end

---Calls `show` for every index of the runs, and marks the gap between them.
---@param shown_runs integer[][]
---@param show fun(index: integer): any
---@return any[]
local function collect(shown_runs, show)
  local items = {}
  for number, run in ipairs(shown_runs) do
    items[#items + 1] = number > 1 and CUT or nil
    for index = run[1], run[2] do
      items[#items + 1] = show(index)
    end
  end
  return items
end

---@param value number
---@param dtype? clw.Dtype
---@return string
local function number_text(value, dtype)
  local scalar = dtype and private.dtype(dtype).scalar
  if value ~= value then
    return "nan"
  elseif math.type(value) == "float" then
    local fits_float = string.unpack("f", string.pack("f", value)) == value
    local digits = DIGITS[scalar or fits_float and "float" or "double"]
    return (("%." .. digits .. "g"):format(value):gsub(",", "."))
  elseif scalar == "ulong" and value < 0 then
    local tens = (value >> 1) // 5
    return ("%d%d"):format(tens, value - tens * 10)
  end
  return tostring(value)
end

---The fields of a struct element as `{name, type}`: as declared if its type is known, else sorted by name.
---@param value table
---@param dtype? clw.Dtype
---@return table[]
local function fields_of(value, dtype)
  if private.class_of(dtype) == "struct" then
    return (dtype --[[@as clw.Struct]]).fields
  end
  local fields = {}
  for name in pairs(value) do
    fields[#fields + 1] = { name }
  end
  table.sort(fields, function(a, b) return a[1] < b[1] end)
  return fields
end

---@param value any
---@param dtype? clw.Dtype Unknown for a copy that is printed by itself.
---@return string
local function element_text(value, dtype)
  if type(value) == "number" then
    return number_text(value, dtype)
  elseif type(value) == "boolean" then
    return tostring(value)
  elseif private.class_of(value) == "pointer" then
    return value.address == 0 and "null" or ("0x%x"):format(value.address)
  end
  local parts = collect(runs(#value, 16, 3), function(index) return element_text(value[index], dtype) end)
  if #parts == 0 then
    for index, field in ipairs(fields_of(value, dtype)) do
      parts[index] = field[1] .. " = " .. element_text(value[field[1]], field[2])
    end
  end
  return "{" .. table.concat(parts, ", ") .. "}"
end

---The shown elements of `memory` as nested lists of text, and the width of the widest.
---@param memory clw.Memory
---@return table cells
---@return integer width
local function read_cells(memory)
  local shape = #memory.shape > 0 and memory.shape or { 1 }
  local dtype, width = memory.struct or memory.dtype, 0

  local function read_row(before, length)
    local values = {}
    local shown = runs(length, #shape == 1 and 16 or 10, #shape == 1 and 4 or 3)
    for _, run in ipairs(shown) do
      local view <close> = memory:slice(before + run[1], before + run[2])
      table.move(view:totable(), 1, #view, run[1], values)
    end
    return collect(shown, function(index)
      local cell = element_text(values[index], dtype)
      width = math.max(width, #cell)
      return cell
    end)
  end

  local function read_block(dimension, before, count)
    local length = shape[dimension]
    if dimension == #shape then
      return read_row(before, length)
    end
    local is_matrix, stride = dimension == #shape - 1, count // length
    local shown = is_matrix and runs(length, 10, 3) or runs(length, #memory <= 200 and 4 or 2, 1)
    return collect(shown, function(index) return read_block(dimension + 1, before + (index - 1) * stride, stride) end)
  end

  return read_block(1, 0, #memory), width
end

---@param cells table|string
---@param width integer Of a column.
---@param margin string
---@return string
local function layout(cells, width, margin)
  if type(cells) == "string" then
    return cells
  end
  local parts, is_row = {}, type(cells[1]) == "string"
  for index, cell in ipairs(cells) do
    parts[index] = is_row and cell ~= CUT and (" "):rep(width - #cell) .. cell or layout(cell, width, margin .. " ")
  end
  return "{" .. table.concat(parts, is_row and ", " or ",\n " .. margin) .. "}"
end

---@param memory clw.Memory
---@return string
local function remarks(memory)
  local list = {}
  list[#list + 1] = memory.size >= 1024 and text.size(memory.size) or nil
  list[#list + 1] = memory.label and text.quote(memory.label)
  list[#list + 1] = memory.path and "file " .. text.quote(memory.path)
  list[#list + 1] = memory.kind == "svm" and memory.mode or nil
  list[#list + 1] = memory.readonly and "read-only" or nil
  return #list > 0 and " -- " .. table.concat(list, ", ") or ""
end

---@param memory clw.Memory
---@return string
function printers.memory(memory)
  local head = ("clw.%s<%s>[%s]"):format(memory.kind, memory.dtype, table.concat(memory.shape, ", "))
  if #memory == 0 then
    return head .. " {}" .. remarks(memory)
  elseif not private.is_settled(memory) then
    local reason = memory.kind == "stream" and "not shown: it needs a pass over its data, or its array is not readable"
      or "not readable now: mapped, waiting for a user event, or after a failure"
    return ("%s (%s)%s"):format(head, reason, remarks(memory))
  end
  local cells, width = read_cells(memory)
  if #memory.shape <= 1 then
    local line = layout(cells, 0, "")
    if #line <= LINE_WIDTH or cells[1]:sub(1, 1) ~= "{" then
      return head .. " " .. line .. remarks(memory)
    end
  end
  local lines = {}
  for index, cell in ipairs(cells) do
    lines[index] = "  " .. layout(cell, width, "  ")
  end
  return ("%s {%s\n%s\n}"):format(head, remarks(memory), table.concat(lines, ",\n"))
end

printers.element = element_text

return printers
