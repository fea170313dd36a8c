-- Writes the OpenCL C of a loader; loader.lua says what that offers. It sees only a tree's tokens and its layout, so
-- whatever decides the text is part of the cache's key.
--
-- Each node is one variable, rounded to its type, and contraction is off: a fused tree gives the bits that its nodes
-- would give one by one. In the text, @ stands for the loader's name until the end.
local types = require "clw.internal.array.types"
local upper = require("clw.internal.text").upper

local code = { SOURCE = { kind = "source" } }

local EXACT = "#pragma OPENCL FP_CONTRACT OFF\n"

---@class clw.internal.Code
---@field text string
---@field helpers string[]
---@field preludes string[]

---@class clw.internal.Step
---@field [integer] clw.internal.Step
---@field op clw.internal.Op
---@field id integer
---@field type string
---@field frame table The number of its frame, and the steps that give its coordinates.
---@field path? clw.internal.Path
---@field source? clw.internal.Step
---@field text? string Of an apply, with $1 and so on still in it.
---@field lanes? boolean

---@param tokens any[]
---@param paths clw.internal.Path[]
---@return clw.internal.Step[]
local function read_steps(tokens, paths)
  local steps, stack, frame, frames, leaves = {}, {}, { number = 1 }, 1, 0
  for _, token in ipairs(tokens) do
    if token == code.SOURCE then
      frames = frames + 1
      frame = { number = frames, outer = frame }
    elseif math.type(token) then
      stack[#stack + 1] = steps[token]
    else
      local step = { op = token, id = #steps + 1, type = types.computed(token.dtype) }
      if token.kind == "gather" then
        step.source, frame.gather, frame = table.remove(stack), step, frame.outer
      elseif token.kind == "load" or token.kind == "index" then
        leaves = leaves + 1
        step.path = paths[leaves]
      end
      for at = token.arity, 1, -1 do step[at] = table.remove(stack) end
      step.frame, steps[step.id], stack[#stack + 1] = frame, step, step
    end
  end
  return steps
end

---@param text clw.internal.Text
---@param step clw.internal.Step
---@return string
local function choose(text, step)
  local operand = step[#step].op.dtype --[[@as string]]
  if type(text) == "function" then
    text = text(operand, step.op.dtype --[[@as string]])
  elseif type(text) == "table" then
    local kind = types.kind(operand)
    text = text[operand] or text[kind] or (kind == "signed" or kind == "unsigned") and text.integer or text[1] or ""
  end
  local own = step[#step].type .. (step.lanes and "16" or "")
  return (text:gsub("%$T", own):gsub("%$U", types.scalars[operand] and types.accumulated(operand) or ""))
end

---Settles the text of each apply, and lists the definitions that the steps need.
---@param steps clw.internal.Step[]
---@param on_cpu boolean
---@return string[] helpers
---@return string[] preludes Those of the root first, where the lines of an expression's errors expect them.
local function resolve(steps, on_cpu)
  local helpers, preludes = {}, {}
  for _, step in ipairs(steps) do
    local row = step.op.row
    if not types.scalars[step.op.dtype] then helpers[#helpers + 1] = select(2, types.item(step.op.dtype)) end
    if row then
      step.lanes = on_cpu and row.lanes ~= nil and types.scalars[step[#step].op.dtype].float
      step.text = choose(step.lanes and row.lanes ~= true and row.lanes --[[@as string]] or row.c, step)
      helpers[#helpers + 1] = row.helper and choose(row.helper, step)
      for at, prelude in ipairs(row.preludes or {}) do table.insert(preludes, at, prelude) end
    end
  end
  return helpers, preludes
end

---@param step clw.internal.Step
---@param name fun(input: clw.internal.Step): string
---@return string
local function applied(step, name)
  return (step.text:gsub("%$(%d+)", function(at) return name(step[tonumber(at)]) end))
end

---@param step clw.internal.Step
---@param value string
---@return string
local function rounded(step, value)
  local rounds = step.op.dtype == "half" and not step.op.row.exact
  return rounds and ("from_half(to_half(%s))"):format(value) or value
end

---@param load clw.internal.Step
---@return string
local function pointer(load)
  return ("((global const %s *)@m%d + @o%d)"):format(types.storage(load.op.dtype), load.id, load.id)
end

---The statements that give each of the roots its variable, for one element.
---@param roots clw.internal.Step[]
---@param ready table<clw.internal.Step, string> Values that are at hand.
---@return string
local function statements(roots, ready)
  local lines, done = {}, {}
  local visit ---@type fun(step: clw.internal.Step): string

  local function enter(frame)
    if done[frame] or not frame.gather then return end
    done[frame] = true
    for axis, input in ipairs(frame.gather) do
      local value = visit(input)
      lines[#lines + 1] = ("const @index g%d_%d = %s;\n"):format(frame.number, axis, value)
    end
  end

  local function value_of(step)
    local kind = step.op.kind
    if step.path then enter(step.frame) end
    if kind == "load" then
      return ("%s(%s[%s])"):format(select(2, types.storage(step.op.dtype)), pointer(step), step.path.place)
    elseif kind == "index" then
      return ("@o%d + (%s)"):format(step.id, step.path.place)
    elseif kind == "scalar" then
      return "@s" .. step.id
    elseif kind == "gather" then
      return visit(step.source)
    elseif step.lanes then
      local function spread(input) return ("((%s16)%s)"):format(input.type, visit(input)) end
      return rounded(step, ("(%s).s0"):format(applied(step, spread)))
    end
    return rounded(step, applied(step, visit))
  end

  function visit(step)
    if not done[step] then
      local value = ready[step] or value_of(step)
      done[step], lines[#lines + 1] = true, ("const %s v%d = %s;\n"):format(step.type, step.id, value)
    end
    return "v" .. step.id
  end

  for _, root in ipairs(roots) do visit(root) end
  return table.concat(lines)
end

---Declares the coordinates of every group but one.
---@param placed clw.internal.TreeLayout
---@param except? integer
---@return string
local function coordinates(placed, except)
  local lines = {}
  for at, group in ipairs(placed.groups) do
    lines[#lines + 1] = at ~= except and ("const @index g1_%d = p%d;\n%s"):format(at, at, group.split) or nil
  end
  return table.concat(lines)
end

---A loop of `at` over the elements of a run.
---@param placed clw.internal.TreeLayout
---@param body string
---@return string
local function each_of_run(placed, body)
  local along, group = placed.along, placed.groups[placed.along]
  local own = ("const @index g1_%d = (@index)p%d + at;\n"):format(along, along)
  if not (group.row and group.row.long) then
    return ("for (int at = 0; at < length; at++) {\n%s%s%s}\n"):format(own, group.split, body)
  end
  return ([[
for (int at = 0; at < length;) {
%s%sconst @index row_start = %s - at;
const int end = min((@index)length, %s - row_start);
for (; at < end; at++) {
%sconst @index %s = row_start + at;
%s}
}
]]):format(own, group.split, group.row.coordinate, group.row.length, own, group.row.coordinate, body)
end

-- Compilers do not vectorize calls such as sin(). Each gets a stage of its own, on vectors, between private arrays.
---@param steps clw.internal.Step[]
---@param placed clw.internal.TreeLayout
---@return string
local function run(steps, placed)
  local parts, ready, root = { coordinates(placed, placed.along) }, {}, steps[#steps]
  for _, step in ipairs(steps) do
    if step.lanes then
      local arrays, stores, padding = { ("r%d[BLOCK]"):format(step.id) }, {}, {}
      for _, input in ipairs(step) do
        local array = ("a%d_%d"):format(step.id, input.id)
        if not arrays[input] then
          arrays[#arrays + 1], arrays[input] = array .. "[BLOCK]", ("vload16(0, %s + at)"):format(array)
          stores[#stores + 1], padding[#padding + 1] = ("%s[at] = v%d;\n"):format(array, input.id), array .. "[at] = "
        end
      end
      parts[#parts + 1] = ([[
%s %s;
%sfor (int at = length; at %% 16; at++) %s1;
for (int at = 0; at < length; at += 16) vstore16(%s, 0, r%d + at);
]]):format(step.type, table.concat(arrays, ", "), each_of_run(placed, statements(step, ready) .. table.concat(stores)),
        table.concat(padding), applied(step, function(input) return arrays[input] end), step.id)
      ready[step] = rounded(step, ("r%d[at]"):format(step.id))
    end
  end
  parts[#parts + 1] = each_of_run(placed, statements({ root }, ready) .. ("values[at] = v%d;\n"):format(root.id))
  return table.concat(parts)
end

---@param steps clw.internal.Step[]
---@param placed clw.internal.TreeLayout
---@return string body
---@return string condition
local function pack(steps, placed)
  local row, along, root = placed.groups[placed.along].row, placed.along, steps[#steps]
  local loads, ready, conditions = {}, {}, { row and row.length .. " % WIDTH == 0" or "true" }
  for _, step in ipairs(steps) do
    if step.op.kind == "load" and step.path.others and step.frame.number == 1 and types.scalars[step.op.dtype] then
      local stored, decode = types.storage(step.op.dtype)
      loads[#loads + 1] = ("%s l%d[WIDTH];\nPACK(%s) k%d = PACK_AT(const %s, %s + (%s));\nUNPACK(l%d, k%d);\n")
        :format(stored, step.id, stored, step.id, stored, pointer(step), step.path.place, step.id, step.id)
      ready[step] = ("%s(l%d[lane])"):format(decode, step.id)
      conditions[#conditions + 1] = ("IS_PACK_ALIGNED(%s)"):format(pointer(step))
      for _, stride in ipairs(step.path.others) do conditions[#conditions + 1] = stride .. " % WIDTH == 0" end
    end
  end
  local row_start = row and ("const @index row_start = %s;\n"):format(row.coordinate) or ""
  local in_row = row and (", %s = row_start + lane"):format(row.coordinate) or ""
  return ([[
%s%s%s#pragma unroll
for (int lane = 0; lane < WIDTH; lane++) {
const @index g1_%d = (@index)p%d + lane%s;
%svalues[lane] = v%d;
}
]]):format(coordinates(placed), table.concat(loads), row_start, along, along, in_row, statements({ root }, ready),
    root.id), table.concat(conditions, " && ")
end

---@param steps clw.internal.Step[]
---@param placed clw.internal.TreeLayout
---@return string parameters
---@return string arguments
local function parameters_of(steps, placed)
  local parameters, arguments = {}, {}
  local function add(type, name) parameters[#parameters + 1], arguments[#arguments + 1] = type .. name, name end
  for _, step in ipairs(steps) do
    if step.op.kind == "load" then add("global const void *", "@m" .. step.id) end
    if step.path then add("long ", "@o" .. step.id) end
    if step.op.kind == "scalar" then add(step.type .. " ", "@s" .. step.id) end
  end
  for at = 1, placed.number_count do add("@index ", "@n" .. at) end
  return table.concat(parameters, ", "), table.concat(arguments, ", ")
end

local LOADER = [[
#define <NAME>_PARAMETERS <parameters>
#define <NAME>_ARGUMENTS <arguments>
typedef <type> @value;

HELPER @value @at(<NAME>_PARAMETERS<places>) {
<exact><at>}

HELPER void @run(<NAME>_PARAMETERS, @value *values, int length<places>) {
<exact><run>}

#ifdef WIDTH
HELPER bool @is_packed(<NAME>_PARAMETERS) { return <packed>; }

HELPER void @pack(<NAME>_PARAMETERS, @value *values<places>) {
<exact><pack>}
#endif
]]

---@param tokens any[]
---@param placed clw.internal.TreeLayout
---@param on_cpu boolean
---@param name string
---@return clw.internal.Code
function code.generate(tokens, placed, on_cpu, name)
  local steps = read_steps(tokens, placed.paths)
  local helpers, preludes = resolve(steps, on_cpu)
  local root = steps[#steps]
  local parts = { NAME = upper(name),
    type = root.type, exact = EXACT, places = "", run = run(steps, placed),
    at = ("%s%sreturn v%d;\n"):format(coordinates(placed), statements({ root }, {}), root.id) }
  parts.parameters, parts.arguments = parameters_of(steps, placed)
  parts.pack, parts.packed = pack(steps, placed)
  for at = 1, #placed.groups do parts.places = parts.places .. ", long p" .. at end
  local text = LOADER:gsub("<(%a+)>", parts):gsub("@index", placed.index):gsub("@", name .. "_")
  return { text = text, helpers = helpers, preludes = preludes }
end

return code
