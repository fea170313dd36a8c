-- Runs an operation on arrays of equal length, wherever they are: at once on the device, or tile by tile.
local tile = require "clw.tile"

---@param memory clw.Memory
---@return boolean
local function is_on_host(memory) return memory.kind == "array" or memory.kind == "pinned" end

---Calls `work(first, inputs, out)` with device memory for each part, in order. `first` counts the elements before it.
---@param call clw.internal.Call
---@param inputs clw.Memory[]
---@param out clw.Memory?
---@param work fun(first: integer, inputs: clw.Memory[], out: clw.Memory)
local function stream(call, inputs, out, work)
  if #(out or inputs[1]) == 0 then return end
  if not call.streams then return work(0, inputs, out --[[@as clw.Memory]]) end

  local all, streamed = table.move(inputs, 1, #inputs, 1, { [#inputs + 1] = out }), {}
  for position, memory in ipairs(all) do
    if is_on_host(memory) then
      local flat = memory:slice(1)
      streamed[#streamed + 1] = position > #inputs and tile.output(flat, { uninitialized = true }) or flat
    end
  end

  -- The uploads must wait too, since the events may be what writes the arrays.
  if call.wait then call.context.default_queue:marker({ wait = call.wait }):wait() end
  local options = { progress = call.options.progress or false }
  local next_tile, _, _, _closing <close> = tile.each(call.context, options, table.unpack(streamed))
  while true do
    local got = { next_tile() }
    local place, parts = table.remove(got, 1), {}
    if not place then return end
    for position, memory in ipairs(all) do
      parts[position] = is_on_host(memory) and table.remove(got, 1)
        or memory:slice(place.offset + 1, place.offset + place.count)
    end
    work(place.offset, parts, out and table.remove(parts))
  end
end

return stream
