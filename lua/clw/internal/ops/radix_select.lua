-- The elements that a sort would put at a few places, without the sort and in little memory.
--
-- Each pass counts one more digit of the elements' ranks, from the top, among those whose earlier digits begin a wanted
-- element. That ends when all digits are known, or when so few elements are left that one more pass can collect them
-- for a sort. Floats take two passes, and doubles as a rule three.
--
-- Several lines share their passes: the number of an element's line is then a first digit that is known from the start.
local bins = require "clw.internal.ops.bins"
local compact = require "clw.internal.ops.compact"
local prefix = require "clw.internal.ops.prefix"
local results = require "clw.internal.array.results"
local sort_rows = require "clw.internal.ops.sort_rows"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"

local MOST_DIGIT_BITS = 16
local BUDGET_SHARE = 64 -- for each count or collected element, of which there may be:
local MOST_KEPT = 1 << 20
local LEAST_SHARED_BITS = 8 -- of a digit, when lines share passes

local radix_select = {}

---Calls `take` with each part of an input in turn, and with any weights or lines of that part. It may be called again.
---@alias clw.internal.EachPart fun(take: fun(part: clw.internal.Node, weights?: clw.internal.Node))

---@type table<string, clw.internal.Row>
local ROWS = {
  -- An unsigned number of the same order.
  rank = { c = {
    float = "as_uint($1) ^ (as_int($1) >> 31 | 0x80000000U)",
    double = "as_ulong($1) ^ (as_long($1) >> 63 | 0x8000000000000000UL)",
    signed = "$1 ^ ($U)1 << (8 * sizeof($T) - 1)",
    "$1",
  } },
  nan_last = { c = "$1 == $1 ? $2 : ~($T)0" },
  first_bin = { c = "$1 == $1 ? (int)($2 >> $3) : -1" },
  next_bin = { c = "$1 << $2 | (int)($3 >> $4) & ((1 << $2) - 1)" },
  at_most = { c = "min((uint)$1, (uint)$2)" },
  is_wanted = { c = "$1 >= 0" },
}

---@class clw.internal.Digit
---@field bits integer
---@field shift integer
---@field slots? clw.Memory For each bin of its pass, and then for any other: its number among the wanted ones, or -1.

---@param value integer
---@return clw.internal.Node
local function int(value) return tree.scalar(value, "int") end

---Each element's bin in the pass of the last digit, or once that has its slots, its slot. Negative if it has none.
---@param part clw.internal.Node
---@param digits clw.internal.Digit[]
---@param line? clw.internal.Node
---@return clw.internal.Node
local function classify(part, digits, line)
  local rank, chosen = tree.apply(ROWS.rank, types.unsigned(types.size(part.dtype)), part), line
  if line then rank = tree.apply(ROWS.nan_last, rank.dtype, part, rank) end
  for _, digit in ipairs(digits) do
    chosen = chosen and tree.apply(ROWS.next_bin, "int", chosen, int(digit.bits), rank, int(digit.shift))
      or tree.apply(ROWS.first_bin, "int", part, rank, int(digit.shift))
    if digit.slots then
      chosen = tree.gather(results.node(digit.slots), tree.apply(ROWS.at_most, "int", chosen, int(#digit.slots - 1)))
    end
  end
  return chosen --[[@as clw.internal.Node]]
end

---@param rank integer
---@param dtype string
---@return number
local function value_of(rank, dtype)
  local facts = types.scalars[dtype]
  local top = 1 << 8 * facts.size - 1
  if not facts.float then return facts.signed and rank - top or rank end
  return ((dtype == "float" and "<f" or "<d"):unpack(("<i8"):pack(rank & top ~= 0 and rank ~ top or ~rank)))
end

---The first bin, from 0, up to whose end there are more than `place` elements.
---@param ends clw.Memory
---@param place integer
---@return integer
local function bin_holding(ends, place)
  local low, high = 0, #ends - 1
  while low < high do
    local middle = (low + high) // 2
    if ends[middle + 1] > place then high = middle else low = middle + 1 end
  end
  return low
end

---Moves each search on by a digit: `place` is among the elements that are left, and `rank` has the digits so far.
---@param call clw.internal.Call
---@param searches {place: integer, rank: integer}[] In ascending order.
---@param digit clw.internal.Digit
---@param ends clw.Memory The counts, summed up to the end of each bin.
---@return integer left
---@return integer wanted How many bins those elements are in.
local function narrow(call, searches, digit, ends)
  local slots, left, wanted, skipped = require("clw").array("int", #ends + 1):fill(-1), 0, 0, 0
  for _, search in ipairs(searches) do
    local bin = bin_holding(ends, search.place)
    if slots[bin + 1] < 0 then
      local start = bin > 0 and ends[bin] or 0
      slots[bin + 1], wanted, skipped, left = wanted, wanted + 1, start - left, left + ends[bin + 1] - start
    end
    search.place, search.rank = search.place - skipped, search.rank << digit.bits | bin & (1 << digit.bits) - 1
  end
  if digit.shift > 0 then digit.slots = call.context:buffer(slots, { label = call.name }) end
  return left, wanted
end

---The elements that are left, sorted, on the device.
---@param call clw.internal.Call
---@param dtype string
---@param left integer
---@param digits clw.internal.Digit[]
---@param each_part clw.internal.EachPart
---@return clw.Memory
local function collect(call, dtype, left, digits, each_part)
  local keys, filled = call:buffer(dtype, left), 0
  each_part(function(part)
    part = tree.cast(part, dtype)
    local is_left = digits[1] and tree.apply(ROWS.is_wanted, "bool", classify(part, digits))
    local kept <close> = is_left and compact.selected(call, is_left, part) or call:compute(part)
    if #kept > 0 then keys:slice(filled + 1, filled + #kept):write_async(kept:slice(1), call:command()) end
    filled = filled + #kept
  end)
  sort_rows.sort(call, { keys = keys })
  return keys
end

---Inputs up to this long are just sorted.
radix_select.longest_sorted = 1 << 15

---@param call clw.internal.Call
---@return integer
local function room_of(call) return math.min(call.context.budget // BUDGET_SHARE, MOST_KEPT) end

---How many lines should share their passes, if each is asked for so many places.
---@param call clw.internal.Call
---@param places integer
---@return integer
function radix_select.most_lines(call, places) return math.max((room_of(call) >> LEAST_SHARED_BITS) // places, 1) end

---The elements at some places of the sorted input, or nil if it holds NaN. A ulong comes as its bit pattern.
---@param call clw.internal.Call
---@param dtype string
---@param count integer How many elements there are in all; at least 1.
---@param places integer[] From 0, in ascending order.
---@param each_part clw.internal.EachPart
---@param lines? integer The input is sorted within so many lines, and there NaN comes last.
---@return number[]?
function radix_select.values_at(call, dtype, count, places, each_part, lines)
  dtype = types.computed(dtype)
  local room = room_of(call)
  local searches, values, left, wanted, shift = {}, {}, count, lines or 1, 8 * types.size(dtype)
  for at, place in ipairs(places) do searches[at] = { place = place, rank = 0 } end
  local digits <close> = setmetatable({}, { __close = function(made)
    for _, digit in ipairs(made) do local _ <close> = digit.slots end
  end })

  while shift > 0 do
    local bits = math.min(shift, MOST_DIGIT_BITS)
    while bits > 1 and wanted << bits > room do bits = bits - 1 end
    local few = left <= math.min(room, radix_select.longest_sorted) or digits[1] and bits < shift and left <= room
    if few and not lines then break end
    shift = shift - bits
    digits[#digits + 1] = { bits = bits, shift = shift }
    local counts <close> = bins.zeros(call, wanted << bits)
    each_part(function(part, line) bins.add(call, counts, classify(tree.cast(part, dtype), digits, line)) end)
    prefix.sum_in_place(call, counts)
    local ends <close> = counts:read(nil, call:command())
    if ends[#ends] < left then return nil end
    left, wanted = narrow(call, searches, digits[#digits], ends)
  end

  local keys <close> = shift > 0 and collect(call, dtype, left, digits, each_part) or nil
  local sorted <close> = keys and keys:read(nil, call:command())
  if sorted and sorted[left] ~= sorted[left] then return nil end
  for at, search in ipairs(searches) do
    values[at] = sorted and sorted[search.place + 1] or value_of(search.rank, dtype)
  end
  return values
end

return radix_select
