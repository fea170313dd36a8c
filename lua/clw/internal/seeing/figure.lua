-- From series to a figure: axes, and for each series a few thousand places on them, however long it is.
local Axis = require "clw.internal.seeing.axis"
local cells = require "clw.internal.seeing.cells"
local checks = require "clw.internal.checks"
local data = require "clw.internal.seeing.data"
local envelope = require "clw.internal.seeing.envelope"

local CALL = "clw.plot"
local MARGIN, BAR_SHARE = 0.04, 0.8

---@class clw.internal.Axes
---@field x clw.internal.Axis
---@field y clw.internal.Axis
---@field color clw.internal.Axis Nil unless a series has `color`.

---What is drawn of a series. A bar goes from `x` to `right`, and from the figure's `base` to `y`.
---@class clw.internal.Layer
---@field kind "line"|"points"|"bars"
---@field x number[]
---@field y number[]
---@field right? number[]
---@field color? number[]
---@field label? string

---@class clw.internal.Figure: clw.internal.Axes
---@field layers clw.internal.Layer[]
---@field base number

---A series on its way.
---@class clw.internal.Surveyed
---@field series clw.internal.Series
---@field summarizer clw.internal.Summarizer
---@field survey clw.internal.Blocks
---@field last_edge? number
---@field sides? number[][] Of bars that stand at their x: the left ones and the right ones.

---The least distance between any two of these places.
---@param places number[]
---@return number?
local function least_gap(places)
  local least
  table.sort(places)
  for at = 2, #places do
    local gap = places[at] - places[at - 1]
    if gap > 0 and not (least and least < gap) then least = gap end
  end
  return least
end

---Gives their sides to the bars that have no edges. Those of several series stand side by side.
---@param all clw.internal.Surveyed[]
---@param log boolean
local function space_bars(all, log)
  local group, places = {}, {}
  for _, one in ipairs(all) do
    if one.series.kind == "bars" and not one.series.edges and one.survey.length == 1 then
      group[#group + 1] = one
      for _, x in ipairs(one.survey.x[1]) do places[#places + 1] = x == x and (log and math.log(x) or x) or nil end
    end
  end
  local room = BAR_SHARE * (least_gap(places) or 1)
  for slot, one in ipairs(group) do
    one.sides = { {}, {} }
    for side, list in ipairs(one.sides) do
      local shift = room * ((slot + side - 2) / #group - 0.5)
      for at, x in ipairs(one.survey.x[1]) do list[at] = log and x * math.exp(shift) or x + shift end
    end
  end
end

---@param all clw.internal.Surveyed[]
---@param log string
---@return clw.internal.Axes
local function axes_of(all, log)
  local xs, ys, colors, count, kinds, whole = {}, {}, {}, 0, {}, true
  local names
  local log_x, log_y = log:find("x") ~= nil, log:find("y") ~= nil
  for _, one in ipairs(all) do
    local series, survey = one.series, one.survey
    count, kinds[series.kind], whole = count + survey.count, true, whole and not series.x
    names = names or series.names
    data.widen(xs, { one.last_edge }, table.unpack(one.sides or survey.x))
    data.widen(ys, table.unpack(survey.y))
    if series.color and survey.length == 1 then
      data.widen(colors, survey.color)
    elseif series.color then
      data.widen(colors, one.summarizer.extremes(series.color, data.blocks(series.color, 1, survey.length)))
    end
    if series.color and survey.count > 0 and not colors[1] then
      checks.refuse(CALL .. ": every value of color is NaN or infinite", "give finite values, or leave color out")
    end
  end
  if count == 0 then
    checks.refuse(CALL .. ": there are no points to plot", "check that #y > 0 first")
  elseif not ys[1] then
    checks.refuse(("%s: none of the %d points can be drawn: each has a value that is NaN%s"):format(CALL, count,
      log == "" and " or infinite" or ", infinite, or not above 0 on a log axis"),
      log == "" and "look for where they come from, as with y:isnan():any()" or "leave the option log out")
  end
  if names then data.widen(xs, { 0.5, #names + 0.5 }) end -- room for the first name and the last
  local from_zero = kinds.bars and not log_y
  if from_zero then data.widen(ys, { 0 }) end
  if kinds.bars and log_y then ys[1] = ys[1] / 2 end -- so that the shortest bar shows
  local side = (kinds.points or kinds.bars) and MARGIN / 2 or 0
  return {
    x = Axis.new(xs, { log = log_x, whole = whole, names = names, margins = { side, side } }),
    y = Axis.new(ys, { log = log_y, margins = { from_zero and ys[1] == 0 and 0 or MARGIN, MARGIN } }),
    color = colors[1] and Axis.new(colors, {}),
  }
end

---@param one clw.internal.Surveyed
---@param axes clw.internal.Axes
---@return clw.internal.Layer
local function layer_of(one, axes)
  local series, kind = one.series, one.series.kind
  local traced = (kind ~= "points" or one.survey.length == 1)
    and envelope.trace(series, one.summarizer, one.survey, axes)
  local points = traced or cells(series, one.summarizer, axes)
  local layer = { kind = kind == "line" and not traced and "points" or kind, x = points.x, y = points.y,
    color = axes.color and points.color, label = series.label }
  if one.sides then
    layer.right = {}
    for at, left in ipairs(one.sides[1]) do
      layer.x[at], layer.right[at] = axes.x:place(left), axes.x:place(one.sides[2][at])
    end
  elseif series.edges and traced then
    layer.right = table.move(layer.x, 2, #layer.x, 1, {})
    layer.right[#layer.x] = axes.x:place(one.last_edge or (0 / 0))
  elseif kind == "bars" then
    layer.right = layer.x
  end
  return layer
end

---@param list clw.internal.Series[]
---@param log string The logarithmic axes.
---@return clw.internal.Figure
local function figure(list, log)
  local all = {}
  for at, series in ipairs(list) do
    local summarizer = data.summarizer(CALL, series.y, series.x, series.color)
    all[at] = { series = series, summarizer = summarizer, survey = envelope.survey(series, summarizer) }
    if series.edges then
      local edge = summarizer.read(data.with(series.edges, { first = series.y.width, width = 1 }))[1]
      all[at].last_edge = edge - edge == 0 and (edge > 0 or not series.edges.log) and edge or nil
    end
  end
  space_bars(all, log:find("x") ~= nil)
  local made = axes_of(all, log) --[[@as clw.internal.Figure]]
  made.layers, made.base = {}, made.y.log and 0 or made.y:place(0)
  for at, one in ipairs(all) do made.layers[at] = layer_of(one, made) end
  return made
end

return figure
