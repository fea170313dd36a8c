-- Blurs an image that is larger than the device's budget, from one file to another.
local clw = require "clw"

local WIDTH, HEIGHT, SQUARE, RADIUS = 256, 1024, 64, 2
local ctx <close> = clw.context { budget = "128KiB" }

-- Neither kernel knows about tiles, apart from the offset that the first needs to draw the right rows.
local program = ctx:program([[
  kernel void chessboard(global uchar *image, long first_row) {
    size_t x = get_global_id(0), y = get_global_id(1);
    image[y * get_global_size(0) + x] = (x / SQUARE + (first_row + y) / SQUARE) % 2 * 255;
  }

  kernel void blur(global const uchar *image, global uchar *blurred) {
    int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0), height = get_global_size(1);
    int sum = 0;
    for (int dy = -RADIUS; dy <= RADIUS; dy++)
      for (int dx = -RADIUS; dx <= RADIUS; dx++)
        sum += image[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)];
    blurred[y * width + x] = sum / ((2 * RADIUS + 1) * (2 * RADIUS + 1));
  }]], { defines = { SQUARE = SQUARE, RADIUS = RADIUS } })

local stem, format = os.tmpname(), { dtype = "uchar", shape = { HEIGHT, WIDTH } }
local image <close> = clw.open(stem .. "-sharp.pgm", "w", format)
local blurred <close> = clw.open(stem .. "-blurred.pgm", "w", format)
clw.tile.run(program:kernel("chessboard"), {}, clw.tile.output(image), clw.tile.offset)

-- The halo gives each tile the rows of its neighbours that the blur reaches.
print(clw.tile.run(program:kernel("blur"), { halo = RADIUS }, image, clw.tile.output(blurred)))

-- Check one column, which crosses every seam between tiles.
local function pixel(picture, x, y) return picture[math.max(0, math.min(y, HEIGHT - 1)) * WIDTH + x + 1] end
for y = 0, HEIGHT - 1 do
  local sum = 0
  for dy = -RADIUS, RADIUS do
    for dx = -RADIUS, RADIUS do sum = sum + pixel(image, SQUARE + dx, y + dy) end
  end
  assert(pixel(blurred, SQUARE, y) == sum // (2 * RADIUS + 1) ^ 2)
end
assert(pixel(blurred, SQUARE, 0) == 153)

for _, path in ipairs { stem, image.path, blurred.path } do os.remove(path) end
