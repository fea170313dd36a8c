-- An axis: where a value lies on it, and its ticks. gnuplot only ever sees places from 0 to 1, so that no range is too
-- wide, too narrow or too far from zero for it.
local gnuplot = require "clw.internal.seeing.gnuplot"
local text = require "clw.internal.text"

local LARGEST = 0x1.fffffffffffffp1023
local LEAST_NAME_ROOM = 10 -- characters

---The place of a value is (value / 2 - origin) / span, of its logarithm on a log axis. Halves cannot overflow.
---@class clw.internal.Axis
---@field log? boolean
---@field whole? boolean It counts elements, and so has no ticks between them.
---@field names? string[] What its ticks say at 1, 2, 3 and so on.
---@field low number Its ends, as logarithms on a log axis.
---@field high number
---@field origin number
---@field span number
local Axis = {}
Axis.__index = Axis

---@alias clw.internal.Tick {place: number, label: string}

---A number with so many digits, the same in every locale.
---@param value number
---@param digits integer
---@return string
local function written(value, digits)
  if value == math.floor(value) and math.abs(value) < 10 ^ math.max(digits, 7) then return ("%d"):format(value) end
  return (("%." .. digits .. "g"):format(value):gsub("[^%de+-]+", "."):gsub("e%+?(-?)0*", "e%1"))
end

---@param value number
---@param digits integer
---@return string
local function with_exponent(value, digits)
  local first, rest, exponent = ("%." .. digits .. "e"):format(value):match("^(-?%d)%D+(%d-)0*e(.*)")
  return ("%s%s%se%d"):format(first, rest == "" and "" or ".", rest, tonumber(exponent))
end

---The ends of a range, with enough digits to tell them apart.
---@param low number
---@param high number
---@return string
---@return string
function Axis.ends(low, high)
  local digits = 4
  while digits < 17 and low ~= high and written(low, digits - 1) == written(high, digits - 1) do digits = digits + 1 end
  return written(low, digits), written(high, digits)
end

---@param range number[] The least and the greatest value.
---@param options {log: boolean?, whole: boolean?, names: string[]?, margins: number[]?} Margins are shares of it.
---@return clw.internal.Axis
function Axis.new(range, options)
  local low, high, margins = range[1] + 0.0, range[2] + 0.0, options.margins or { 0, 0 }
  if options.log then low, high = math.log(low, 10), math.log(high, 10) end
  local half = high / 2 - low / 2
  if half <= math.max(math.abs(low) * 2e-15, 1e-305) then
    half = (options.log or options.whole or math.abs(low) < 1e-300) and 1 or math.abs(low) / 10
    margins = { 0.5, 0.5 }
  end
  low, high = math.max(low - half * (2 * margins[1]), -LARGEST), math.min(high + half * (2 * margins[2]), LARGEST)
  return setmetatable({ log = options.log, whole = options.whole, names = options.names, low = low, high = high,
    origin = low / 2, span = high / 2 - low / 2 }, Axis)
end

---@param value number
---@return number place NaN for a value that cannot be drawn.
function Axis:place(value)
  if self.log then value = math.log(value, 10) end
  return value - value == 0 and (value / 2 - self.origin) / self.span or 0 / 0
end

---The least step of 1, 2 or 5 times a power of ten that is at least `least`.
---@param least number
---@return integer factor
---@return integer exponent
local function round_step(least)
  local exponent = math.floor(math.log(least, 10))
  for _, factor in ipairs { 1, 2, 5 } do
    if factor * 10.0 ^ exponent >= least then return factor, exponent end
  end
  return 1, exponent + 1
end

---@param count integer
---@param exponent integer
---@return number
local function decimal(count, exponent) return tonumber(("%de%d"):format(count, exponent)) --[[@as number]] end

---@param low number
---@param high number
---@param most integer
---@param least_step number
---@return number[] values
---@return integer digits
local function even_values(low, high, most, least_step)
  local factor, exponent = round_step(math.max((high / 2 - low / 2) / most * 2, least_step))
  local step, values = decimal(factor, exponent), {}
  for count = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) do
    values[#values + 1] = decimal(count * factor, exponent)
  end
  return values, math.floor(math.log(math.max(-low, high), 10)) - exponent + 1
end

---Powers of ten, with 2 and 5 between them where there is room. Nothing if too few are on the axis.
---@param low number
---@param high number
---@param most integer
---@return number[]?
local function powers(low, high, most)
  local values, every = {}, decimal(round_step(math.max((high - low) / most, 1))) // 1
  for exponent = math.floor(low), math.ceil(high) do
    for _, factor in ipairs(3 * (high - low) <= most and { 1, 2, 5 } or exponent % every == 0 and { 1 } or {}) do
      local at = exponent + math.log(factor, 10)
      if at >= low - 1e-9 and at <= high + 1e-9 then values[#values + 1] = decimal(factor, exponent) end
    end
  end
  return (#values >= 3 or high - low > 1.5) and values or nil
end

---Names that are too long for their room are cut. Where that would leave too little, some are passed over.
---@private
---@param room integer
---@return clw.internal.Tick[]
function Axis:named_ticks(room)
  local labels, longest, ticks = {}, 0, {}
  for at, name in ipairs(self.names) do
    labels[at] = gnuplot.legible(name)
    longest = math.max(longest, text.width(labels[at]))
  end
  local each = room / math.max(self.high - self.low, 1)
  local step = math.ceil((math.min(longest, LEAST_NAME_ROOM) + 2) / each)
  local width = math.floor(each * step) - 1
  for at = 1, #labels, step do
    local label, place = labels[at], self:place(at)
    if text.width(label) > width then label = label:sub(1, utf8.offset(label, width - 1) - 1) .. ".." end
    if place >= 0 and place <= 1 then ticks[#ticks + 1] = { place = place, label = label } end
  end
  return ticks
end

---@param most integer About how many have room.
---@param room? integer The characters that their labels have together, if they stand side by side.
---@return clw.internal.Tick[]
function Axis:ticks(most, room)
  if self.names and room then return self:named_ticks(room) end
  local low, high, digits = self.low, self.high, 1
  local values = self.log and powers(low, high, most)
  if not values then
    if self.log then low, high = 10 ^ low, math.min(10 ^ high, LARGEST) end
    values, digits = even_values(low, high, most, self.whole and 1 or 0)
  end
  -- All labels of an axis have an exponent, or none has.
  local is_plain, ticks, longest = true, {}, 0
  for _, value in ipairs(values) do
    is_plain = is_plain and not written(value, math.max(digits, 6)):find("e")
  end
  for _, value in ipairs(values) do
    local place = self:place(value)
    if place == place then
      local label = (is_plain or value == 0) and written(value, math.max(digits, 6)) or with_exponent(value, digits)
      ticks[#ticks + 1], longest = { place = math.min(math.max(place, 0), 1), label = label }, math.max(longest, #label)
    end
  end
  if #ticks < 2 and most < 20 then return self:ticks(most + 1) end
  if room and most > 2 and #ticks * (longest + 2) > room then return self:ticks(most - 1, room) end
  return ticks
end

return Axis
