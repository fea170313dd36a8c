-- Cameras store a photo as the sensor saw it, and say in an EXIF tag which way is up.
local exif = {}

local ORIENTATION_TAG = 0x0112
local BYTE_ORDERS = { ["II*\0"] = "<", ["MM\0*"] = ">" }

---For each orientation, which way a stored row and a stored column run in the upright picture.
local DIRECTIONS = {
  { "right", "down" }, { "left", "down" }, { "left", "up" }, { "right", "up" },
  { "down", "right" }, { "down", "left" }, { "up", "left" }, { "up", "right" },
}

---@param data string a TIFF header and its directories
---@return integer? nil if the data is damaged or does not say, which viewers take as upright
local function find_orientation(data)
  local order = #data >= 8 and BYTE_ORDERS[data:sub(1, 4)]
  local directory = order and (order .. "I4"):unpack(data, 5) + 1
  if not directory or directory >= #data then
    return nil
  end
  local count, first = (order .. "I2"):unpack(data, directory)
  for at = first, math.min(first + 12 * (count - 1), #data - 11), 12 do
    local tag, type_code = (order .. "I2I2"):unpack(data, at)
    if tag == ORIENTATION_TAG then
      return ((order .. (type_code == 4 and "I4" or "I2")):unpack(data, at + 8))
    end
  end
end

---Where stored pixels go in the upright picture.
---@class clw.internal.Placement
---@field height integer
---@field width integer
---@field first integer the index of the first stored pixel, from 0
---@field across integer from a stored pixel to the next in its row
---@field down integer and to the next in its column

---@param data string?
---@param height integer as stored
---@param width integer
---@return clw.internal.Placement
function exif.placement(data, height, width)
  local row, column = table.unpack(DIRECTIONS[find_orientation(data or "")] or DIRECTIONS[1])
  local is_turned = row == "down" or row == "up"
  local upright_width = is_turned and height or width
  local steps = { right = 1, left = -1, down = upright_width, up = -upright_width }
  local across, down = steps[row], steps[column]
  return {
    height = is_turned and width or height,
    width = upright_width,
    first = math.max(-across, 0) * (width - 1) + math.max(-down, 0) * (height - 1),
    across = across,
    down = down,
  }
end

return exif
