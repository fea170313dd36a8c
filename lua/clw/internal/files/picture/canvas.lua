-- Turns memory of any kind and type into the samples that a picture's format can hold, on the host.
local clw = require "clw"
local fail = require "clw.internal.files.fail"
local layout = require "clw.internal.files.layout"
local pieces = require "clw.internal.files.pieces"
local checks = require "clw.internal.checks"
local colormaps = require "clw.internal.colormaps"
local private = require("clw.core").private

---@class clw.internal.Canvas
---@field height integer
---@field width integer
---@field channels integer
---@field bits 1|8|16 of each sample; one bit is held as a byte, 0 for black. `draw` may narrow 16 to 8.
---@field private path string
---@field private memory clw.Memory
---@field private range? number[] without one, values are stored as they are
---@field private colours? string red, green and blue for each level
---@field private samples clw.Memory
---@field private staging? clw.Memory
local Canvas = {}
Canvas.__index = Canvas

---The numbers of channels and of bits that each format holds.
local HOLDS = {
  png = { channels = { true, true, true, true }, bits = { [1] = true, [16] = true } },
  jpeg = { channels = { [1] = true, [3] = true }, bits = {} },
  pbm = { channels = { [1] = true }, bits = { [1] = true } },
  pgm = { channels = { [1] = true }, bits = { [16] = true } },
  ppm = { channels = { [3] = true }, bits = { [16] = true } },
  pnm = { channels = { [1] = true, [3] = true }, bits = { [1] = true, [16] = true } },
}

local CHANNEL_NAMES = { "grey", "grey with alpha", "colour", "colour with alpha" }
local IS_REAL = { half = true, float = true, double = true }
local RANGE_HINT = "say which values are black and white, such as {range = {0, 1}}"

---@param path string
---@param memory clw.Memory
---@return integer
local function count_channels(path, memory)
  local element, shape = checks.type_facts(memory.struct or memory.dtype), memory.shape
  local channels = #shape == 2 and element.width or #shape == 3 and element.width == 1 and shape[3]
  if not element.scalar or not CHANNEL_NAMES[channels] then
    fail.argument(path, ("cannot hold %s of shape %s"):format(element.name, layout.describe(shape)),
      "a picture is numbers of shape {height, width}, or {height, width, channels} with up to 4 channels")
  end
  return channels --[[@as integer]]
end

---@param colormap clw.internal.Colormap
---@return string
local function pack_colours(colormap)
  local packed = {}
  for i, colour in ipairs(colormap) do packed[i] = string.char(table.unpack(colour)) end
  return table.concat(packed)
end

---Decides what the picture will be, or refuses. Nothing is read or allocated until `draw`.
---@param path string
---@param memory clw.Memory
---@param options clw.internal.PictureOptions
---@return clw.internal.Canvas
function Canvas.new(path, memory, options)
  local format, range, colormap = options.format, options.range, options.colormap
  local holds, channels = HOLDS[format], count_channels(path, memory)
  local scalar, is_bool = checks.type_facts(memory.dtype).scalar, memory.dtype == "bool"
  local is_bitmap = is_bool and channels == 1 and not range and not colormap
  if format == "pbm" and not is_bitmap then
    fail.argument(path, "is a PBM bitmap, which holds only a matrix of bool, with no range or colormap",
      "choose .png, which holds greys and colours too")
  elseif colormap and channels > 1 then
    fail.argument(path, ("cannot take a colormap: the picture is %s already"):format(CHANNEL_NAMES[channels]),
      "leave out the option colormap")
  end

  range = range or is_bool and { 0, 1 } or colormap and scalar == "uchar" and { 0, 255 } or nil
  if not range and (colormap or IS_REAL[scalar]) then
    fail.argument(path, ("needs the option range for a picture of %s"):format(memory.dtype), RANGE_HINT)
  elseif range and format == "ppm" and channels == 1 then
    colormap = colormap or colormaps.option.accept("gray")
  end
  channels = colormap and 3 or channels
  if not holds.channels[channels] then
    fail.argument(path, ("cannot hold %s, as a %s file"):format(CHANNEL_NAMES[channels], format:upper()),
      "choose .png, which can")
  end

  return setmetatable({
    height = memory.shape[1],
    width = memory.shape[2],
    channels = channels,
    bits = is_bitmap and holds.bits[1] and 1 or not range and scalar ~= "uchar" and holds.bits[16] and 16 or 8,
    path = path,
    memory = memory,
    range = range,
    colours = colormap and pack_colours(colormap),
  }, Canvas)
end

---@private
---@param from clw.Memory
---@return clw.Memory copy on the host, which lasts until the next
function Canvas:stage(from)
  if not self.staging or #self.staging < #from then
    self.staging = clw.array(from.dtype, #from, { uninitialized = true })
  end
  return from:read(self.staging:slice(1, #from))
end

---Takes a part of the memory, as a clw.internal.Writer does.
---@param position integer of its first element, from 1
---@param part clw.Memory
function Canvas:write(position, part)
  local spread, range = #self.samples // #self.memory, self.range
  for first, last in pieces.each(#part, pieces.length(part, true)) do
    local from <close> = part:slice(first, last)
    local copy <close> = from.kind ~= "array" and self:stage(from)
    local to <close> = self.samples:slice((position + first - 2) * spread + 1, (position + last - 1) * spread)
    if range then
      private.scale_samples(to, copy or from, range[1], range[2], self.colours)
    else
      local misfit = private.copy_samples(to, copy or from)
      if misfit then
        fail.argument(self.path, ("cannot hold the value %.0f, only 0 to %d"):format(misfit, (1 << self.bits) - 1),
          RANGE_HINT)
      end
    end
    if part.path then
      from:evict()
    end
  end
end

---@return clw.Memory samples uchar or ushort, which last until the canvas is closed
function Canvas:draw()
  local memory, shape = self.memory, { self.height, self.width, self.channels > 1 and self.channels or nil }
  self.samples = clw.array(self.bits == 16 and "ushort" or "uchar", { shape = shape }, { uninitialized = true })
  if memory.kind == "stream" and #memory > 0 then
    require("clw.internal.stream").save(memory, self --[[@as clw.internal.Writer]])
  elseif #memory > 0 then
    self:write(1, memory)
  end
  -- In 16 bits, an `int` picture with values up to 255 would look black.
  if self.bits == 16 and checks.type_facts(memory.dtype).scalar ~= "ushort" then
    local narrow = clw.array("uchar", { shape = shape }, { uninitialized = true })
    if not private.copy_samples(narrow, self.samples) then
      self.bits, self.samples, narrow = 8, narrow, self.samples
    end
    narrow:release()
  end
  return self.samples
end

function Canvas:__close()
  local _ <close>, staging = self.samples, self.staging
  if staging then
    staging:release()
  end
end

return Canvas
