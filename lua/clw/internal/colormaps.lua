-- How numbers become colours, for saved pictures and for the terminal: the options `range` and `colormap`.
local checks = require "clw.internal.checks"

local colormaps = {}

-- Evenly spaced colours, with straight lines between them. viridis, magma, inferno and plasma are sampled from the maps
-- of Nathaniel Smith, Stefan van der Walt and Eric Firing (CC0), and coolwarm from Kenneth Moreland's diverging map.
local ANCHORS = {
  gray = "000000 ffffff",
  viridis = [[440154 481769 472a7a 433d84 3d4e8a 355e8d 2e6d8e 297b8e 23898e
              1f978b 21a585 2eb37c 46c06f 65cb5e 89d548 b0dd2f d8e219 fde725]],
  magma = [[000004 090720 1a1042 311165 4a1079 621980 792282 912b81 aa337d
            c23b75 d9466b ec5860 f7725c fc8e64 feaa74 fec68a fde2a3 fcfdbf]],
  inferno = [[000004 0a0722 1e0c45 380962 510e6c 69166e 801f6c 982766 b0315b
              c63d4d d94d3d e9612b f47918 fa9407 fcb014 f8cd37 f2ea69 fcffa4]],
  plasma = [[0d0887 2f0596 4903a0 6100a7 7801a8 8e0ca4 a21d9a b42e8d c43e7f
             d24f71 de6164 e97257 f3854b f99a3e fdaf31 fdc627 f8df25 f0f921]],
  coolwarm = [[3b4cc0 4c66d6 5f7fe8 7396f5 88abfd 9dbdff b1cbfc c4d5f3 d5dbe5
               e4d9d2 f0cdbb f6bea4 f7aa8c f39475 e97a5f dc5d4a ca3b37 b40426]],
}
ANCHORS.grey = ANCHORS.gray

---@alias clw.internal.Colormap integer[][] 256 of {red, green, blue}, each from 0 to 255. Level 0 is the first.

---@param digits string
---@return integer[]
local function from_hex(digits)
  local packed = tonumber(digits, 16)
  return { packed >> 16, packed >> 8 & 0xFF, packed & 0xFF }
end

---@param anchors integer[][] two or more
---@return clw.internal.Colormap
local function interpolate(anchors)
  local entries = {}
  for level = 0, 255 do
    local place = level * (#anchors - 1) / 255
    local before = math.min(math.floor(place), #anchors - 2)
    local from, to, entry = anchors[before + 1], anchors[before + 2], {}
    for channel = 1, 3 do
      entry[channel] = math.floor(from[channel] + (to[channel] - from[channel]) * (place - before) + 0.5)
    end
    entries[level + 1] = entry
  end
  return entries
end

local channels = checks.list_of(checks.integer(0, 255))
local colours = checks.list_of(checks.kind("a colour", function(value)
  if type(value) == "string" then return value:find("^#%x%x%x%x%x%x$") and from_hex(value:sub(2)) or nil end
  local colour = channels.accept(value)
  return colour and #colour == 3 and colour or nil
end))

local names = checks.choice("gray", "viridis", "magma", "inferno", "plasma", "coolwarm")

---The option `colormap`. Gives a clw.internal.Colormap.
---@type clw.internal.Kind
colormaps.option = {
  wanted = names.wanted .. ', or a list of 2 to 256 colours, each like "#ff8000" or {255, 128, 0}',
  words = names.words,
  accept = function(value)
    local anchors = colours.accept(value) or {}
    for digits in (ANCHORS[value] or ""):gmatch("%x+") do anchors[#anchors + 1] = from_hex(digits) end
    return #anchors >= 2 and #anchors <= 256 and interpolate(anchors) or nil
  end,
}

local numbers = checks.list_of(checks.number())

---The option `range`. Gives {low, high} as floats; the higher may come first, which turns the colours round.
colormaps.range = checks.kind("two finite numbers, {low, high}", function(value)
  local ends = numbers.accept(value)
  if not ends or #ends ~= 2 then return nil end
  local low, high = ends[1] + 0.0, ends[2] + 0.0
  return math.abs(high - low) < math.huge and { low, high } or nil
end)

---The nearest of 256 levels; values outside the range take its ends.
---@param value number
---@param low number
---@param high number
---@return integer? level from 0 to 255, or nil for NaN. If `low` equals `high`, that value has level 0.
function colormaps.level(value, low, high)
  if value ~= value then return nil end
  local level = (value + 0.0 - low) / (high + 0.0 - low) * 255
  return level >= 255 and 255 or level > 0 and math.floor(level + 0.5) or 0
end

return colormaps
