-- Finds two bugs in a stencil, fixes them, and then profiles and tunes it.
--   lua5.4 examples/debug_stencil.lua [SIDE]
local clw = require "clw"

local side = math.tointeger(arg[1]) or 256

-- The mean of each point's four neighbours. A group first loads its tile, with a rim, into local memory.
local BUGGY = [[
kernel void relax(global const float *in, global float *out, int side) {
  local float tile[TILE + 2][TILE + 2];
  int left = get_group_id(0) * TILE - 1, top = get_group_id(1) * TILE - 1;
  int i = get_local_id(0), j = get_local_id(1);
  for (int row = j; row < TILE + 2; row += TILE)
    for (int column = i; column < TILE + 2; column += TILE)
      tile[row][column] = in[clamp(top + row, 0, side) * side + clamp(left + column, 0, side - 1)];
  /* all is loaded */
  out[get_global_id(1) * side + get_global_id(0)] =
      (tile[j][i + 1] + tile[j + 2][i + 1] + tile[j + 1][i] + tile[j + 1][i + 2]) / 4;
}]]
local IN_BOUNDS = BUGGY:gsub("0, side%)", "0, side - 1)")
local FIXED = IN_BOUNDS:gsub("/%* all is loaded %*/", "barrier(CLK_LOCAL_MEM_FENCE);")

---Runs the source on a small grid, and prints the error that the option finds.
local function find(option, source, is_buggy)
  local ctx <close>, problem = clw.try(clw.context, { [option] = true, debug = false })
  if not (ctx and ctx[option]) then
    return print(("%s is not available here%s"):format(option, problem and ": " .. problem.hint or ""))
  end
  local relax = ctx:kernel(source, { defines = { TILE = 8 } })
  local grid, out = ctx:buffer("float", 32 * 32, { label = "grid" }), ctx:buffer("float", 32 * 32)
  local _, fault = clw.try(function() relax:launch({ 32, 32, group = { 8, 8 } }, grid, out, 32):wait() end)
  assert((fault ~= nil) == is_buggy, fault or "the bug was not found")
  print(fault or "no fault")
end

print("1. protect catches the read below the last row:")
find("protect", BUGGY, true)
print("\n2. With that fixed, sanitize catches the missing barrier:")
find("sanitize", IN_BOUNDS, true)
print("\n3. With both fixed:")
find("sanitize", FIXED, false)

local ctx <close> = clw.context()
local function value(x, y) return (7 * math.min(math.max(x, 1), side) + 13 * math.min(math.max(y, 1), side)) % 32 end
local values, means = {}, {}
for y = 1, side do
  for x = 1, side do
    values[#values + 1] = value(x, y)
    means[#means + 1] = (value(x - 1, y) + value(x + 1, y) + value(x, y - 1) + value(x, y + 1)) / 4
  end
end
local grid, out = ctx:buffer("float", values), ctx:buffer("float", #values)

print("\n4. Where the time goes:")
print(clw.profile(function()
  local relax = ctx:kernel(FIXED, { defines = { TILE = 8 } })
  for _ = 1, 20 do relax({ side, side, group = { 8, 8 } }, grid, out, side) end
  out:read()
end))

print("\n5. The best tile:")
local result = clw.tune {
  context = ctx,
  source = FIXED,
  defines = { TILE = { 8, 16 } },
  groups = function(defines) return { { defines.TILE, defines.TILE } } end,
  range = { side, side },
  args = { grid, out:fill(0), side },
  expect = { [2] = ctx:buffer("float", means) },
}
print(result)
assert(result.best, "no tile gave the right means")
