-- .npz archives, stored and compressed: clw beside NumPy.
--   make bench-npz [BENCH_ARGS=SIZE]
-- The array, of 64 MiB unless SIZE is given, holds floats of a few thousand values. Its files go to /dev/shm.
local clw = require "clw"
local support = require "bench.support"
local text = require "clw.internal.text"

local NUMPY = [[
import os, sys, time, numpy as np
source, path, count = sys.argv[1:]
x = np.random.default_rng(1).normal(0, 500, int(count)).round().astype("f4")
np.save(source, x)
for line in sys.stdin:
  job, start = line.strip(), time.perf_counter()
  if job == "load": result = np.load(path)["x"]
  elif job != "ready": getattr(np, job)(path, x=x)
  print(time.perf_counter() - start, flush=True)
  result = None
]]

local size, stem = clw.size(arg[1] or "64MiB"), ("/dev/shm/clw-bench-%x"):format(math.random(1 << 48))
local source, path = stem .. ".npy", stem .. ".npz"
local _ <close> = setmetatable({}, { __close = function() return os.remove(source), os.remove(path) end })
local python = support.python("numpy") or error("this benchmark needs NumPy: make bench-deps", 0)
local numpy <close> = support.peer(("%s -c %s %s %s %d"):format(python, support.quote(NUMPY), source, path, size // 4))
numpy:ask("ready")
local x, lines = clw.load(source), {}

local function compare(title, ours, job)
  local seconds = support.interleave({ clw = support.timed(ours), numpy = numpy:contender(job) }, { rounds = 3 })
  lines[#lines + 1] = { title, text.rate(size / seconds.clw), text.rate(size / seconds.numpy),
    support.ratio(seconds.numpy / seconds.clw) }
end

for _, job in ipairs { "savez", "savez_compressed" } do
  local form = job == "savez" and "stored" or "compressed"
  compare("save, " .. form, function() clw.save(path, { x = x }, { compress = form == "compressed" }) end, job)
  compare("load, " .. form, function() clw.load(path).x:release() end, "load")
  assert(clw.load(path).x:tobytes() == x:tobytes())
end
support.report(".npz", { "", "clw", "NumPy", "clw is" }, lines)
