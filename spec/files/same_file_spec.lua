local clw = require "clw"
local h = require "spec.support.helper"
local lfs = require "lfs"

describe("two maps of one file", function()
  local folder, path
  before_each(function()
    folder = h.temp_dir()
    path = folder .. "/x.npy"
    clw.save(path, clw.array("int", h.sequence(1000)))
  end)

  it("overlap whatever the path", function()
    assert(lfs.link(path, folder .. "/hard.npy"))
    assert(lfs.link(path, folder .. "/soft.npy", true))
    for _, name in ipairs { "./x.npy", "hard.npy", "soft.npy" } do
      assert.is_true(clw.open(path):overlaps(clw.open(folder .. "/" .. name, "r+")), name)
    end
  end)

  it("overlap only where they share bytes of the file, whatever the offset and type", function()
    local raw, npy = folder .. "/x.raw", h.read_file(path)
    local bytes = clw.open(h.write_file(raw, ("\0"):rep(#npy)), "r+", { dtype = "uchar" })
    bytes:write(clw.array("uchar", { bytes = npy }))
    local ints = clw.open(raw)
    assert.equal("int", ints.dtype)
    local header = #bytes - ints.size
    assert.equal(header + 4, require("clw.core").private.root_offset(ints:slice(2)))
    assert.is_false(ints:overlaps(bytes:slice(1, header)))
    assert.is_true(ints:slice(1, 1):overlaps(bytes:slice(header + 4, header + 4)))
    assert.is_false(ints:slice(1, 1):overlaps(bytes:slice(header + 5)))
  end)

  it("are apart from other files, and from the file that replaces theirs", function()
    local maps = {}
    for i = 1, 20 do
      clw.save(folder .. "/" .. i .. ".npy", clw.array("int", 4))
      maps[i] = clw.open(folder .. "/" .. i .. ".npy")
    end
    for i = 1, 20, 3 do maps[i]:release() end
    for i = 1, 20 do
      local again <close> = clw.open(folder .. "/" .. i .. ".npy")
      for j = 1, 20 do assert.equal(i == j and j % 3 ~= 1, j % 3 ~= 1 and again:overlaps(maps[j])) end
    end
    local old = clw.open(path)
    clw.save(path, clw.array("int", 1000))
    assert.is_false(old:overlaps(clw.open(path)))
  end)

  it("are ordered as one, even after the first is released", function()
    local ctx, first, second = h.context(), clw.open(path, "r+"), clw.open(path)
    local go, copy = ctx:user_event(), clw.array("int", 1000)
    ctx:buffer("int", 1000):fill(7):read_async(first, { wait = go })
    first:release()
    second:read_async(copy)
    local late = clw.open(path):read_async(clw.array("int", 1000))
    h.raises("clw-timeout", late.wait, late, 0.02)
    go:complete()
    assert.same({ 7, 7 }, { copy[1], copy[1000] })
  end)

  it("copy onto each other as overlapping views do", function()
    local count = 1 << 16
    clw.save(path, clw.array("int", h.sequence(count)))
    local to, from = clw.open(path, "r+"), clw.open(path)
    to:slice(4):write(from:slice(1, -4))
    assert.equal(clw.array("int", h.sequence(count - 3)):tobytes(), from:slice(4):tobytes())
  end)

  it("cannot be the input and the output of a product", function()
    clw.save(path, clw.array("float", { shape = { 8, 8 } }))
    local input, options = clw.open(path), { out = clw.open(path, "r+"), context = h.context() }
    h.contains(h.raises("clw-invalid-argument", clw.ops.matmul, input, input, options).message, "overlaps")
  end)
end)
