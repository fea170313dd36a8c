local h = require "spec.support.helper"
local tile = require "clw.tile"
local tiling = require "spec.support.tiling"

describe("the progress of a tiled run", function()
  local SCRIPT = [[
    local clw, tiling = require "clw", require "spec.support.tiling"
    local increment, start = tiling.kernels(clw.context()).increment, clw.now()
    local function run(progress, seconds_a_tile)
      local function range(count)
        start = start + seconds_a_tile
        return count
      end
      io.stderr:write("<")
      clw.tile.run(increment, { rows = 32, progress = progress, range = range }, tiling.counting(256))
      io.stderr:write(">")
    end
    function clw.now() return start end
  ]]

  it("goes to a function, as rows", function()
    local ctx, calls = h.context(), {}
    local options = { rows = 32, progress = function(...) calls[#calls + 1] = { ... } end }
    tile.run(tiling.kernels(ctx).increment, options, tiling.counting(96))
    for _ in tile.each(ctx, options, tiling.counting(40)) do end -- luacheck: ignore 542
    assert.same({ { 32, 96 }, { 64, 96 }, { 96, 96 }, { 32, 40 }, { 40, 40 } }, calls)
  end)

  it("shows the rate and the time left when asked, and is silent otherwise", function()
    local stderr = h.exits(h.run_lua(SCRIPT .. "run(nil, 10) run(true, 10)")).stderr
    h.contains(stderr, "<><increment [###.....................]  12%", " left\n", "100%  12.8 B/s  in 1 min 20 s\n>")
    assert.is_nil(stderr:find("[\r\27]"))
  end)

  it("redraws one line on a terminal, unasked only in a long run", function()
    local script = SCRIPT .. "function clw.isatty() return true end run(nil, 0.01) run(false, 10) run(nil, 10)"
    local stderr = h.exits(h.run_lua(script)).stderr
    h.contains(stderr, "<><><\rincrement [", "in 1 min 20 s\27[K\n>")
    assert.equal(1, select(2, stderr:gsub("\n", "")))
  end)
end)
