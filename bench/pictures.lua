-- Loading and saving pictures: clw beside Pillow, from and to NumPy arrays, in processor time.
--   make bench-pictures [BENCH_ARGS=SIDE]
local clw = require "clw"
local support = require "bench.support"

local side, stem = math.tointeger(arg[1]) or 2000, os.tmpname()
local python = support.python("PIL") or error("this benchmark needs Pillow: run `make deps`", 0)
local pillow <close> = support.peer("OPENBLAS_NUM_THREADS=1 " .. python .. " bench/pictures_pillow.py")

-- Smooth with some noise, as a photo is.
local photo = clw.array("uchar", { shape = { side, side, 3 } })
math.randomseed(1)
for i = 0, #photo - 1 do
  local y, x = i // 3 // side, i // 3 % side
  photo[i + 1] = math.floor(120 + 100 * math.sin(x / 90 + i % 3) * math.cos(y / 70)) + math.random(8)
end

local function timed(call, ...)
  local arguments = { ... }
  return function()
    collectgarbage()
    local start = os.clock()
    call(table.unpack(arguments))
    return os.clock() - start
  end
end

local function size_of(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:seek("end")
end

local rows = {}
local function compare(name, ours, theirs)
  local seconds = support.interleave({ clw = ours, pillow = theirs }, { rounds = 5, seconds = 5 })
  rows[#rows + 1] = { name, ("%.1f ms"):format(seconds.clw * 1e3), ("%.1f ms"):format(seconds.pillow * 1e3),
    support.ratio(seconds.pillow / seconds.clw) }
end

for _, extension in ipairs { "png", "jpg" } do
  local path = stem .. "." .. extension
  clw.save(path, photo)
  compare("load ." .. extension, timed(clw.load, path), pillow:contender("load", path))
  local pixels = clw.load(path)
  compare("save ." .. extension, timed(clw.save, path, pixels), pillow:contender("save", path))
  pillow:ask("save", path)
  local their_size = size_of(path)
  clw.save(path, pixels)
  rows[#rows + 1] = { "  bytes", tostring(size_of(path)), tostring(their_size), "" }
  os.remove(path)
end

-- Pillow reads text in Python, so this picture has only a few rows.
local height = math.min(side, 100)
do
  local plain <close> = assert(io.open(stem, "wb"))
  plain:write(("P3\n%d %d\n255\n"):format(side, height), table.concat(photo:slice(1, height * side * 3):totable(), " "))
end
compare(("load plain PPM, %d rows"):format(height), timed(clw.load, stem), pillow:contender("load", stem))
os.remove(stem)

support.report(("A colour picture of %d x %d"):format(side, side), { "", "clw", "Pillow", "speed" }, rows)
