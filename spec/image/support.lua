-- What the specs of images share: every kind of image, and a model of its pixels in plain Lua.
local clw = require "clw"
local h = require "spec.support.helper"

local support = {}

-- The widths are odd, so that a driver that pads rows has to.
--- A list of `{type, lengths, shape}`, where `lengths` are options of `ctx:image`.
support.kinds = {
  { type = "image1d", lengths = { width = 7 }, shape = { 7 } },
  { type = "image1d_buffer", lengths = { width = 7 }, shape = { 7 } },
  { type = "image1d_array", lengths = { width = 5, layers = 3 }, shape = { 3, 5 } },
  { type = "image2d", lengths = { width = 5, height = 4 }, shape = { 4, 5 } },
  { type = "image2d_array", lengths = { width = 5, height = 4, layers = 3 }, shape = { 3, 4, 5 } },
  { type = "image3d", lengths = { width = 5, height = 4, depth = 3 }, shape = { 3, 4, 5 } },
}

function support.count(shape)
  local count = 1
  for _, length in ipairs(shape) do count = count * length end
  return count
end

function support.with(options, more)
  local merged = {}
  for key, value in pairs(options) do merged[key] = value end
  for key, value in pairs(more or {}) do merged[key] = value end
  return merged
end

function support.needs_images(ctx) h.needs(ctx.device.image_support, "images") end

--- An image of this kind with four ints in a pixel, which every device has. `pixels` is a list of them, or nil.
function support.new(ctx, kind, pixels)
  support.needs_images(ctx)
  local options = support.with(kind.lengths, { dtype = "signed_int32" })
  if kind.type == "image1d_buffer" then
    options.buffer = ctx:buffer("int4", pixels or options.width)
  else
    options.data = pixels
  end
  return ctx:image(options)
end

--- A list of `count` pixels, in which no two channels are equal.
function support.pixels(count, first)
  return h.list(count, function(i)
    local red = (first or 0) + 4 * i
    return { red, red + 1, red + 2, red + 3 }
  end)
end

--- The pixels of an image, or of memory that holds four ints for each, as plain lists.
function support.contents(holder)
  local ints = clw.array("int", { bytes = holder:read():tobytes() })
  return h.list(#ints // 4, function(i) return ints:slice(4 * i - 3, 4 * i):totable() end)
end

--- `origin` and `extent` for all of a shape but the start of each dimension and the end of each row, and the flat
--- positions of those pixels.
function support.inner_region(shape)
  local origin, extent, positions = {}, {}, { 1 }
  for dimension, length in ipairs(shape) do
    origin[dimension], extent[dimension] = 2, length - (dimension == #shape and 2 or 1)
    local deeper = {}
    for _, position in ipairs(positions) do
      for i = 2, 1 + extent[dimension] do deeper[#deeper + 1] = (position - 1) * length + i end
    end
    positions = deeper
  end
  return { origin = origin, extent = extent }, positions
end

function support.pick(pixels, positions)
  return h.list(#positions, function(i) return pixels[positions[i]] end)
end

--- Changes `pixels`, and returns them.
function support.put(pixels, positions, values)
  for i, position in ipairs(positions) do pixels[position] = values[i] end
  return pixels
end

return support
