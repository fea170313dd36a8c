-- A set of rows. As everywhere in this folder, rows count from 0 and a span's `stop` is the row after its last.

---@class clw.internal.Span
---@field first integer
---@field stop integer

---Sorted spans that do not touch.
---@class clw.internal.Ranges
---@field spans clw.internal.Span[]
local Ranges = {}
Ranges.__index = Ranges

---@param first integer
---@param stop integer
---@return clw.internal.Ranges
function Ranges.new(first, stop)
  return setmetatable({ spans = { first < stop and { first = first, stop = stop } or nil } }, Ranges)
end

---@param first integer
---@param stop integer
function Ranges:remove(first, stop)
  if first >= stop then return end
  local kept = {}
  for _, span in ipairs(self.spans) do
    if span.first < first then kept[#kept + 1] = { first = span.first, stop = math.min(span.stop, first) } end
    if span.stop > stop then kept[#kept + 1] = { first = math.max(span.first, stop), stop = span.stop } end
  end
  self.spans = kept
end

---@param first integer
---@param stop integer
function Ranges:add(first, stop)
  if first >= stop then return end
  local spans, place = {}, 1
  for _, span in ipairs(self.spans) do
    if span.stop < first or span.first > stop then
      spans[#spans + 1] = span
      if span.stop < first then place = place + 1 end
    else
      first, stop = math.min(first, span.first), math.max(stop, span.stop)
    end
  end
  table.insert(spans, place, { first = first, stop = stop })
  self.spans = spans
end

---@param first integer
---@param stop integer
---@return boolean
function Ranges:meets(first, stop)
  for _, span in ipairs(self.spans) do
    if span.first < stop and span.stop > first then return true end
  end
  return false
end

---@return integer
function Ranges:count()
  local count = 0
  for _, span in ipairs(self.spans) do count = count + span.stop - span.first end
  return count
end

return Ranges
