-- The codec of pictures: PNG, JPEG, and whatever of Netpbm does not lie in its file as it does in memory.
local clw = require "clw"
local Canvas = require "clw.internal.files.picture.canvas"
local compressed = require "clw.internal.files.picture.compressed"
local netpbm = require "clw.internal.files.picture.netpbm"
local fail = require "clw.internal.files.fail"
local checks = require "clw.internal.checks"
local colormaps = require "clw.internal.colormaps"
local private = require("clw.core").private

---@class clw.internal.PictureOptions
---@field format string
---@field range? number[]
---@field colormap? clw.internal.Colormap
---@field quality? integer

local picture = {
  load_options = {},
  save_options = { range = colormaps.range, colormap = colormaps.option, quality = checks.integer(1, 100) },
}

local FAMILIES = { png = compressed, jpeg = compressed, pbm = netpbm, pgm = netpbm, ppm = netpbm, pnm = netpbm }

---@param opened clw.internal.OpenFile
---@param options clw.internal.FileOptions
---@return clw.Memory
function picture.load(opened, options)
  local pixels = FAMILIES[options.format].load(opened, options.format)
  if pixels.dtype ~= "bool" or options.dtype ~= "uchar" then
    return pixels
  end
  local bits <close>, greys = pixels, clw.array("uchar", { shape = pixels.shape }, { uninitialized = true })
  private.scale_samples(greys, bits, 0, 1)
  return greys
end

---@param path string
---@param memory any
---@param options clw.internal.PictureOptions
function picture.save(path, memory, options)
  checks.check_object(memory, "memory", "what clw.save writes")
  if options.quality and options.format ~= "jpeg" then
    fail.argument(path, "is no JPEG file, so it has no quality", "leave out the option quality: this format is exact")
  end
  local canvas <close> = Canvas.new(path, memory, options)
  FAMILIES[options.format].save(path, canvas, options)
end

return picture
