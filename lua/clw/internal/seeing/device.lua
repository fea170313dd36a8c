-- Reduces device memory and streams on their device. Everything goes as a pass in tiles, buffers too: so it stays
-- within the budget, a deferred result is never stored, and only what is drawn comes to the host.
local Call = require "clw.internal.ops.call"
local checks = require "clw.internal.checks"
local clw = require "clw"
local host = require "clw.internal.seeing.host"
local pass = require "clw.internal.stream.pass"
local private = require("clw.core").private
local scatter = require "clw.internal.ops.scatter"
local shapes = require "clw.internal.array.shapes"
local sources = require "clw.internal.stream.sources"
local streams = require "clw.internal.stream"
local tree = require "clw.internal.array.tree"
local views = require "clw.internal.array.views"

local NAN = 0 / 0
local WITHIN_BLOCKS = { [2] = true, [4] = true }
-- For each point, what a GPU takes to sort them by their cells.
local SORTING_BYTES = 12

-- A sign, a floor and a flag are numbers and not text, so that all uses share a kernel.
---@type table<string, clw.internal.Row>
local ROWS = {
  drawable = { c = "($1 > $2) & ($1 < INFINITY)" },
  both = { c = "$1 & $2" },
  signed_or_else = { c = "$1 ? $2 * $3 : $4" },
  share = { c = "(($2 ? log10($1) : $1) / 2 - $3) / $4" },
  part = { c = "$1 * $2 >= $2 ? (int)$2 - 1 : $1 > 0 ? (int)($1 * $2) : 0" },
  cell = { c = "($1 * $2 / 256 * $3 + $4) * $5 + $6" },
  place = { c = "$1 && $2 >= $3 && $2 < $3 + $4 ? $2 - $3 : $4" },
  mark = { c = "$1 + 1" },
}

---The whole blocks along an axis, and then the last one if it differs.
---@param extent integer
---@param length integer
---@param count integer
---@return {first: integer, count: integer, length: integer, before: integer}[]
local function runs_of(extent, length, count)
  local whole, runs = count * length == extent and count or count - 1, {}
  if whole > 0 then runs[1] = { first = 0, count = whole, length = length, before = 0 } end
  if whole < count then
    runs[#runs + 1] = { first = whole * length, count = 1, length = extent - whole * length, before = whole }
  end
  return runs
end

local device = {}

---@param name string Of the call.
---@param context clw.Context
---@return clw.internal.Summarizer
function device.new(name, context)
  local call = Call.new(name, Call.NO_OPTIONS)
  call:join("the first data", context)
  local real, nodes, summarizer = call.target.widest, {}, {}

  local function number(value) return tree.scalar(value + 0.0, real) end

  local function node_of(of)
    local memory = of.memory
    -- Once for each memory, since a deferred result that is asked for often is stored.
    if not nodes[memory] and checks.is_host_array(memory) then
      nodes[memory] = sources.load(memory.dtype == "double" and real ~= "double" and clw.array(real, memory) or memory)
    elseif not nodes[memory] then
      nodes[memory] = call:operand("the data", memory)
    end
    local node = views.reshape(nodes[memory], shapes.of(of.whole))
    return tree.cast(views.slice(node, { nil, { of.first, of.width }, { of.channel, of.channels } }), real)
  end

  local function drawable(node, log) return tree.apply(ROWS.drawable, "bool", node, number(log and 0 or -math.huge)) end

  local function reduce_blocks(node, block, reducer)
    local height, width, channels = table.unpack(node.shape)
    local shape = shapes.of { block.down, block.across, channels }
    local out = clw.array(real, shape.count)
    for _, down in ipairs(runs_of(height, block.height, block.down)) do
      for _, across in ipairs(runs_of(width, block.width, block.across)) do
        local part = views.slice(node, { { down.first, down.count * down.length },
          { across.first, across.count * across.length } })
        local places = views.slice(tree.index(shape), { { down.before, down.count }, { across.before, across.count } })
        streams.reduce(call, reducer,
          views.reshape(part, shapes.of { down.count, down.length, across.count, across.length, channels }),
          WITHIN_BLOCKS, sources.at(sources.destination(out), places))
      end
    end
    return out:totable()
  end

  function summarizer.read(of)
    if checks.is_host_array(of.memory) then return host.read(of) end
    return pass.to_temporary(call, node_of(of)):totable()
  end

  function summarizer.means(of, block)
    local node = node_of(of)
    return reduce_blocks(tree.apply(ROWS.signed_or_else, real, drawable(node, of.log), node, number(1), number(NAN)),
      block, { op = "counted_mean", skip_nan = true })
  end

  function summarizer.extremes(of, block, guard)
    local node = node_of(of)
    local counts = drawable(node, of.log)
    if guard then counts = tree.apply(ROWS.both, "bool", counts, drawable(node_of(guard), guard.log)) end
    local function farthest(sign)
      local list = reduce_blocks(tree.apply(ROWS.signed_or_else, real, counts, node, number(sign), number(-math.huge)),
        block, { op = "max" })
      for at, value in ipairs(list) do list[at] = value > -math.huge and value * sign or NAN end
      return list
    end
    return farthest(-1), farthest(1)
  end

  function summarizer.mark(series, grid, marks)
    local y, counts = node_of(series.y), nil
    local function int(value) return tree.scalar(value, "int") end
    local function part_of(node, axis, parts)
      local own = drawable(node, axis.log)
      counts = counts and tree.apply(ROWS.both, "bool", counts, own) or own
      local share = tree.apply(ROWS.share, real, node, int(axis.log and 1 or 0), number(axis.origin), number(axis.span))
      return tree.apply(ROWS.part, "int", share, number(parts))
    end
    local x = series.x and node_of(series.x) or tree.cast(tree.index(y.shape, 1), real)
    local level = series.color and part_of(node_of(series.color), grid.color, 255) or int(0)
    local cell = tree.apply(ROWS.cell, "int", level, int(grid.bands), int(grid.down), part_of(y, grid.y, grid.down),
      int(grid.across), part_of(x, grid.x, grid.across))
    local mark = views.broadcast(tree.apply(ROWS.mark, "uchar", level), y.shape)

    -- A small budget takes the cells in turns. Points that have no cell in a turn go to a spare one at the end.
    local turn = math.min(#marks, math.max(private.free_room(context, 2 * #marks) // 2, 1024))
    local cells <close> = call:buffer("uchar", turn + 1)
    for before = 0, #marks - 1, turn do
      local count = math.min(turn, #marks - before)
      local place = tree.apply(ROWS.place, "long", counts, cell, int(before), int(count))
      cells:fill(0)
      pass.run(call, { shape = y.shape, inputs = { place, mark }, flat = shapes.axes(y.shape),
        scratch = function(extents) return shapes.of(extents).count * SORTING_BYTES end,
      }, function(_, parts) scatter.set(call, cells, parts[1], parts[2]) end)
      cells:slice(1, count):read(marks:slice(before + 1, before + count))
    end
  end

  return summarizer
end

return device
