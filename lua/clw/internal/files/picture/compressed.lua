-- PNG and JPEG files, through the system's libraries; see src/optional/picture.h.
local clw = require "clw"
local disk = require "clw.internal.files.disk"
local exif = require "clw.internal.files.picture.exif"
local fail = require "clw.internal.files.fail"
local optional = require "clw.internal.optional"
local private = require("clw.core").private

local compressed = {}

local MOST_PIXELS = 1 << 30
-- Arithmetic coding can hold a blank picture of any size in a few bytes. Past this, it gets the bound of Huffman codes.
local MOST_UNBOUNDED_PIXELS = 1 << 24
local LONGEST_SIDES = { png = 1000000, jpeg = 65500 }
local DEFAULT_QUALITY = 90
local DTYPES = { [1] = "bool", [8] = "uchar", [16] = "ushort" }

---@param path string
---@param format string
---@param size {width: integer, height: integer}
---@param hint string
local function check_limits(path, format, size, hint)
  local longest = LONGEST_SIDES[format]
  if size.width > longest or size.height > longest or size.width * size.height > MOST_PIXELS then
    local problem = "has %d x %d pixels, and the limit for %s is %d on a side and 2^30 in all"
    fail.unsupported(path, problem:format(size.width, size.height, format:upper(), longest), hint)
  end
end

---@param opened clw.internal.OpenFile
---@param format string
---@return clw.Memory
function compressed.load(opened, format)
  local path, name = opened.path, format:upper()
  local library = optional(format, ("reading '%s'"):format(path))
  local pixels

  local function allocate(header)
    local is_short = opened.size < header.least_file_size
    if is_short and not header.is_arithmetic then
      local problem = "is truncated: its header gives %d x %d pixels, which %d bytes cannot hold"
      fail.damaged(path, problem:format(header.width, header.height, opened.size))
    elseif is_short and header.width * header.height > MOST_UNBOUNDED_PIXELS then
      local problem = "gives %d x %d pixels in %d bytes of arithmetic coding, which is past the limit on expansion"
      fail.unsupported(path, problem:format(header.width, header.height, opened.size),
        "if you trust it, recode it without loss: jpegtran -optimize -copy all IN.jpg > OUT.jpg")
    end
    check_limits(path, format, header, "convert it to binary PGM or PPM, which have no limit")
    local place = exif.placement(header.exif, header.height, header.width) --[[@as table]]
    local shape = { place.height, place.width, header.channels > 1 and header.channels or nil }
    pixels = clw.array(DTYPES[header.bits], { shape = shape }, { uninitialized = true })
    place.address, place.size = pixels.address, #pixels * pixels.element_size
    return place
  end

  local function refuse(reason, is_unsupported)
    if pixels then
      pixels:release()
    end
    if is_unsupported then
      fail.unsupported(path, ("is a %s file that clw cannot read: %s"):format(name, reason), "convert it to PNG")
    end
    fail.damaged(path, ("cannot be read as %s: %s"):format(name, reason))
  end

  opened:check("read", opened.file:seek("set"))
  library.decode(opened.file, refuse, allocate)
  return pixels
end

---@param path string
---@param canvas clw.internal.Canvas
---@param options clw.internal.PictureOptions
function compressed.save(path, canvas, options)
  local library = optional(options.format, ("saving '%s'"):format(path))
  check_limits(path, options.format, canvas, "choose .npy, which has no limit, or .pnm")
  if canvas.width * canvas.height == 0 then
    fail.argument(path, "cannot hold a picture with no pixels", "choose .npy for an empty array")
  end
  local replacement <close> = disk.replace(path, "", 0)
  local samples = canvas:draw()
  private.check_file_room(replacement.file, samples.size)
  library.encode(replacement.file, function(reason) replacement:check("written", nil, reason) end, {
    address = samples.address,
    size = #samples * samples.element_size,
    width = canvas.width,
    height = canvas.height,
    channels = canvas.channels,
    bits = canvas.bits,
    quality = options.quality or DEFAULT_QUALITY,
  })
  replacement:commit()
end

return compressed
