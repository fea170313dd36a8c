-- The first argument of clw.plot, in one form: a list of series whose lengths agree.
local checks = require "clw.internal.checks"
local data = require "clw.internal.seeing.data"

local CALL = "clw.plot"
local MOST_SERIES = 64
local PLOT_OPTIONS = { "title", "xlabel", "ylabel", "log", "file" }

---@class clw.internal.Series
---@field kind "line"|"points"|"bars"
---@field y clw.internal.Data
---@field x? clw.internal.Data As long as `y`. Without it, the points are at 1, 2, 3 and so on.
---@field edges? clw.internal.Data Of bars. Then `x` is all but the last of them.
---@field color? clw.internal.Data
---@field label? string
---@field names? string[] Of the places 1, 2, 3 and so on, if its `x` was text. All such series share one list.

local series = {}

series.TEXT = checks.kind("a string", function(value)
  return (type(value) == "string" or type(value) == "number") and tostring(value) or nil
end)

local read_fields = checks.options { x = checks.any, y = checks.any, color = checks.any, label = series.TEXT,
  kind = checks.choice("line", "points", "bars") }

---@param message string
---@param hint string
local function refuse(message, hint) checks.refuse(CALL .. ": " .. message, hint) end

---A vector as one column, or the columns of a matrix.
---@param value any
---@param what string
---@param most integer
---@return clw.internal.Data[]
local function columns_of(value, what, most)
  local numbers, long = data.numbers(value, what, CALL), {}
  for _, extent in ipairs(numbers.shape) do long[#long + 1] = extent ~= 1 and extent or nil end
  local rows, count = long[1] or 1, long[2] or 1
  if #long > 2 or count > most then
    refuse(("%s is %s, and not %s"):format(what, numbers.name, most == 1 and "a vector" or "a vector or a few columns"),
      most == 1 and "pick one column, as in m[{{}, 1}]"
      or ("give at most %d columns, or flatten it with m:reshape(-1); clw.show draws a matrix"):format(most))
  end
  local all = data.new(numbers.memory, 1, rows, rows > 0 and #numbers.memory // rows or count)
  if not long[2] and numbers.depth ~= numbers.shape[#numbers.shape] and #numbers.memory > rows then
    all = data.with(data.new(numbers.memory, 1, #numbers.memory, 1), { width = rows }) -- one 3-vector
  end
  local columns = {}
  for at = 1, count do columns[at] = data.with(all, { channel = at - 1, channels = 1 }) end
  return columns
end

---Gives each name in `x` a place: the one that it has in this or an earlier series, or else the next.
---@param list clw.internal.Series[]
---@param x any[]
---@param whose string
---@param log string
---@return integer[] places
---@return string[] names
local function place_names(list, x, whose, log)
  if log:find("x") then
    refuse(("x%s has names, so it cannot be logarithmic"):format(whose), 'give log = "y", or leave it out')
  end
  local names, place_of, places = {}, {}, {}
  for _, earlier in ipairs(list) do names = earlier.names or names end
  for place, name in ipairs(names) do place_of[name] = place end
  for at, name in ipairs(x) do
    if type(name) ~= "string" then
      refuse(("x%s starts with a name, but has %s too"):format(whose, checks.show(name)),
        "give only strings, or only numbers")
    end
    if not place_of[name] then names[#names + 1], place_of[name] = name, #names + 1 end
    places[at] = place_of[name]
  end
  return places, names
end

---@param list clw.internal.Series[]
---@param given any
---@param whose string Such as " of series 2".
---@param log string
local function add(list, given, whose, log)
  local is_record = type(given) == "table" and given[1] == nil and next(given) ~= nil
  for _, name in ipairs(is_record and PLOT_OPTIONS or {}) do
    if given[name] ~= nil then
      refuse(("%s is an option of the plot, and no field of a series"):format(name),
        ("give it in a second table, as in clw.plot({x = x, y = y}, {%s = ...})"):format(name))
    end
  end
  local fields = is_record and read_fields(given, CALL) or { y = given }
  if type(fields.color) == "string" then
    refuse(("color%s cannot be %s"):format(whose, checks.show(fields.color)),
      "give a number for each point, or leave it out: each series gets a colour of its own")
  end
  local ys = columns_of(fields.y, (is_record and "y" or "the data") .. whose, MOST_SERIES)
  local places, x_names = fields.x, nil
  if type(places) == "table" and type(places[1]) == "string" then
    places, x_names = place_names(list, places, whose, log)
  end
  local x = places ~= nil and columns_of(places, "x" .. whose, 1)[1] or nil
  local color = fields.color ~= nil and columns_of(fields.color, "color" .. whose, 1)[1] or nil
  local kind, count = fields.kind or color and "points" or "line", ys[1] and ys[1].width or 0
  if x then x.log = log:find("x") ~= nil end

  local may_be_edges = x and not x_names and x.width == count + 1
  local edges = may_be_edges and kind == "bars" and x or nil
  if x and x.width ~= count and not edges then
    refuse(("x%s has %d values, but y has %d"):format(whose, x.width, count),
      may_be_edges and 'for the edges of a histogram, add kind = "bars"'
      or "give an x for each y" .. (kind == "bars" and not x_names and ", or one more for the edges of the bars" or ""))
  elseif color and color.width ~= count then
    refuse(("color%s has %d values, but y has %d"):format(whose, color.width, count), "give a value for each point")
  end

  local names = fields.y.columns
  names = type(names) == "table" and #names == #ys and names or nil
  for at, y in ipairs(ys) do
    local label = fields.label
    if #ys > 1 or names and not label then
      label = (label and label .. " " or "") .. (names and series.TEXT.accept(names[at]) or at)
    end
    y.log = log:find("y") ~= nil
    list[#list + 1] = { kind = kind, y = y, x = x and data.with(x, { width = count }), edges = edges, color = color,
      label = label, names = x_names }
  end
end

---@param given any
---@param log string The logarithmic axes.
---@return clw.internal.Series[]
function series.read(given, log)
  local list, first = {}, type(given) == "table" and given[1] or nil
  if type(given) == "table" and given[1] ~= nil then
    for key in pairs(given) do
      if type(key) == "string" then
        refuse(("the series are a list, but it also has the field %s"):format(checks.show(key)),
          "write one series as {y = values, label = ...}, and give options apart, as in clw.plot(y, {title = ...})")
      end
    end
  end
  if type(first) == "table" or type(first) == "userdata" then
    for at = 1, #given do add(list, given[at], #given > 1 and " of series " .. at or "", log) end
  else
    add(list, given, "", log)
  end
  if #list > MOST_SERIES then
    refuse(("there are %d series, and at most %d can be told apart"):format(#list, MOST_SERIES),
      "each list within the list is a series; give points as {x = xs, y = ys}, and draw a matrix with clw.show")
  end
  return list
end

return series
