local clw = require "clw"
local checks = require "clw.internal.checks"
local Task = require "clw.internal.tile.task"
local arguments = require "clw.internal.tile.arguments"
local drive = require "clw.internal.tile.drive"
local plan = require "clw.internal.tile.plan"
local report = require "clw.internal.tile.report"

---Streams host arrays of any size through a device. They are cut along their first dimension into tiles, whose upload,
---kernel and download overlap.
---@class clw.tile
---@field count clw.tile.Marker As an argument, the number of rows in this tile, halo included.
---@field offset clw.tile.Marker As an argument, the number of rows before this tile and its halo.
local tile = { count = arguments.marker("count"), offset = arguments.marker("offset") }

local output_options = checks.options { uninitialized = checks.any }

---An argument that stands for something else in each tile.
---@class clw.tile.Marker

---@class clw.tile.Options
---@field rows? integer Rows in a tile, without the halo. By default the fastest number within the safe limits.
---@field memory? clw.Size The most device memory that the tiles may take, on each device.
---@field halo? integer Extra rows on both sides, clipped at the array's ends. Only the inner rows' results are kept.
---@field multiple? integer Tiles start at a multiple of this many rows, for kernels that take several rows together.
---@field group? integer|integer[] The work-group. With the default range, `rows` and `halo` become whole groups.
---@field round_up? boolean Pads each tile's range to whole groups. The kernel must then check `tile.count`.
---@field range? fun(count: integer, offset: integer): clw.Range Gives the range of one tile.
---@field progress? boolean|fun(done: integer, total: integer) A bar on stderr, or a function told the rows done.
---@field timeout? number Seconds after which a device that finishes no tile counts as failed.

---@class clw.tile.OutputOptions
---@field uninitialized? boolean Skips the zeroing of each tile, for a kernel that writes every element.

---@class clw.tile.Plan
---@field tiles integer The number of tiles.
---@field rows integer Rows in a tile, without the halo.
---@field peak integer Bytes of device memory set aside for tiles.

---@class clw.tile.Share
---@field name string The device's name.
---@field tiles integer The tiles that it completed.
---@field rows integer The rows in them.
---@field error? clw.Error Why it left the run, if it did.

---@class clw.tile.Report
---@field tiles integer The number of tiles.
---@field rows integer Rows in a tile, without the halo, at the end of the run.
---@field total_rows integer Rows in each array.
---@field bytes integer The size of the arrays together.
---@field copied integer Bytes copied to and from the devices; 0 if they worked on the arrays themselves.
---@field seconds number How long the run took.
---@field peak integer Bytes of device memory set aside for tiles, on the device that needed most.
---@field retries integer How often tiles shrank or a device left the run.
---@field devices clw.tile.Share[] What each device did, in the order of the kernels.

---@class clw.tile.Tile
---@field index integer The tile's number, from 1.
---@field count integer Its rows, halo included.
---@field offset integer The rows before it and its halo.
---@field before integer The halo rows at its start.
---@field after integer The halo rows at its end.

---Marks an array as upload only: what kernels write to its tiles is discarded.
---@param array clw.Memory
---@return clw.tile.Marker
function tile.input(array) return arguments.wrap("input", array) end

---Marks an array as download only. Its tiles start as zeros, like a new buffer.
---@param array clw.Memory
---@param options? clw.tile.OutputOptions
---@return clw.tile.Marker
function tile.output(array, options)
  return arguments.wrap("output", array, output_options(options, "tile.output").uninitialized)
end

---Marks an array as uploaded and downloaded.
---@param array clw.Memory
---@return clw.tile.Marker
function tile.inout(array) return arguments.wrap("inout", array) end

---A launch whose host arrays are streamed through the device. An array for a `const` parameter is only uploaded, and
---any other goes both ways. Buffers and scalars reach every tile. The range is `{rows}` for 1-D arrays and
---`{columns, rows}` for others. An error in mid-run has `rows_done`, a count, and `rows_left`, a list of
---`{first, last}`.
---@param kernel clw.Kernel|clw.Kernel[] A list has one for each context; a buffer argument is then such a list too.
---@param options? clw.tile.Options
---@param ... any The kernel's arguments.
---@return clw.tile.Report
function tile.run(kernel, options, ...)
  local started = clw.now()
  local pipeline = drive.run(Task.new("tile.run", "kernel", kernel, options, ...))
  return report.of_run(pipeline, clw.now() - started)
end

---Gives a `for` loop each tile as device buffers, for several kernels or a reduction. Bare arrays are read-only here.
---The buffers last until the end of their turn.
---@param ctx clw.Context
---@param options? clw.tile.Options Those about the launch do not apply.
---@param ... clw.Memory|clw.tile.Marker
---@return fun(): clw.tile.Tile, clw.Memory, clw.Memory, clw.Memory, clw.Memory, ... iterator
---@return nil
---@return nil
---@return table closing Cleans up after `break` or an error.
function tile.each(ctx, options, ...)
  return drive.each(Task.new("tile.each", "context", ctx, options, ...))
end

---How `run` would cut these arguments now. So would `each`, unless that leaves its body too little. Nothing runs.
---@param ctx clw.Context|clw.Kernel A kernel adds what its signature requires: a group size, `constant` memory.
---@param options? clw.tile.Options
---@param ... any
---@return clw.tile.Plan
function tile.plan(ctx, options, ...)
  local task = Task.new("tile.plan", checks.class_of(ctx) == "kernel" and "kernel" or "context", ctx, options, ...)
  return report.of_plan(plan.first(task, task.contexts[1]))
end

return require("clw.internal.strict")(tile, "clw.tile")
