-- Compares a function of clw with the same thing in NumPy: shape and values against NumPy, and the type as given.
--
--   local numpy = require "spec.array.numpy"
--   numpy.each_target(function(target)                   -- the device's own kernel shapes, and a GPU's
--     it("adds", function()
--       for dtype, shape in numpy.sample(numpy.NUMBERS, numpy.SHAPES) do
--         local x = numpy.random(target.ctx, dtype, shape)
--         numpy.check(x + x, "x + x", { x = x }, { dtype = dtype })
--       end
--     end)
--   end)
--
-- One Python process serves a whole file. A kernel takes half a second to build on PoCL, and each type and structure
-- needs its own, so `sample` gives a few types by default and all of them in a soak. Shapes cost no build.
local assert = require "luassert"
local busted = require "busted"
local clw = require "clw"
local Target = require "clw.internal.array.target"
local h = require "spec.support.helper"

local numpy = {}

numpy.SIGNED, numpy.UNSIGNED = { "char", "short", "int", "long" }, { "uchar", "ushort", "uint", "ulong" }
numpy.INTEGERS = { "int", "uchar", "long", "ushort", "char", "uint", "short", "ulong" }
numpy.FLOATS = { "float", "double", "half" }
numpy.NUMBERS = table.move(numpy.INTEGERS, 1, 8, 4, { table.unpack(numpy.FLOATS) })
numpy.TYPES = table.move(numpy.NUMBERS, 1, 11, 1, { [12] = "bool" })

--- None, one, odd sizes, axes of length 1, more than a tile of either kernel shape, and 8 dimensions.
numpy.SHAPES = { { 0 }, { 3, 0 }, {}, { 1 }, { 67 }, { 5, 1, 7 }, { 3, 64 }, { 2, 1, 3, 2, 1, 2, 2, 3 },
  h.driver == "oclgrind" and { 9, 131 } or { 131, 257 } }

local GPU_LIMITS = { max_work_group_size = 64, local_mem_size = 16 * 1024 }

--- Calls `define(target)` in a `describe` for each kernel shape. Its tests find a context in `target.ctx`.
function numpy.each_target(define)
  for _, target in ipairs { { name = "as the device prefers", main = true }, { name = "in groups of 64" } } do
    busted.describe(target.name, function()
      busted.setup(function()
        target.ctx = h.shared_context { limits = not target.main and GPU_LIMITS or nil }
        local forced = target.main and {} or { shape = "gpu", chained = false, ptx = false }
        for key, value in pairs(forced) do Target.of(target.ctx)[key] = value end
      end)
      define(target)
    end)
  end
end

local turn = 0

--- The types to try: all in a soak or where builds are quick, and otherwise `count` (1), others at each call.
function numpy.types(wanted, count)
  local dtypes = h.usable_types(wanted)
  if h.soak or h.driver == "nvidia" then return dtypes end
  return h.list(math.min(count or 1, #dtypes), function()
    turn = turn + 1
    return dtypes[(turn - 1) % #dtypes + 1]
  end)
end

--- Iterates over every shape for each of `numpy.types(dtypes, count)`.
function numpy.sample(dtypes, shapes, count)
  return coroutine.wrap(function()
    for _, dtype in ipairs(numpy.types(dtypes, count)) do
      for _, shape in ipairs(shapes) do coroutine.yield(dtype, shape) end
    end
  end)
end

--- Whether there is time for every type and path.
numpy.thorough = h.soak or h.driver == "nvidia"

--- All of the types if so, and otherwise the usual one, whose kernels the tests of a file then share.
function numpy.types_or(dtypes, usual) return numpy.thorough and dtypes or { usual } end

--- Iterates over the cases for each of `numpy.types_or(dtypes, usual)`. Those in `cases.more` need that time too.
function numpy.cases(dtypes, usual, cases)
  local more = numpy.thorough and cases.more or {}
  return numpy.sample(numpy.types_or(dtypes, usual), table.move(more, 1, #more, #cases + 1, { table.unpack(cases) }))
end

--- A copy that starts at the second element of a buffer, or with "svm" of SVM where there is any.
function numpy.view_of(memory, kind)
  local ctx = memory.context
  local whole = kind == "svm" and ctx:svm(memory.dtype, #memory + 1, { fallback = true })
    or ctx:buffer(memory.dtype, #memory + 1)
  return whole:slice(2):reshape(memory.shape):write(memory)
end

local server

local function start()
  local folder = h.shared_temp_dir()
  h.exits(h.run { "mkfifo", folder .. "/answers" })
  local python = h.python("import sys; print(sys.executable, end='')").stdout
  local requests = assert(io.popen(("unset LD_PRELOAD; exec %s %s >%s"):format(h.quote(python),
    h.quote(h.root .. "/spec/array/numpy_server.py"), h.quote(folder .. "/answers")), "w"))
  server = { folder = folder, requests = requests, answers = assert(io.open(folder .. "/answers")) }
end

busted.subscribe({ "file", "end" }, function()
  if server then
    server.requests:write("stop\n"):close()
    server.answers:close()
  end
  server = nil
  return nil, true
end)

--- A Lua value as Python source. Memory goes through a file.
local function literal(value, name)
  if type(value) == "userdata" then
    clw.save(("%s/%s.npy"):format(server.folder, name), value)
    return ("np.load('%s/%s.npy')"):format(server.folder, name)
  elseif type(value) == "table" then
    local items = h.list(#value, function(at) return literal(value[at], name .. "_" .. at) end)
    return "[" .. table.concat(items, ", ") .. "]"
  elseif math.type(value) == "integer" then
    return ("%d"):format(value)
  elseif math.type(value) == "float" then
    return ("float.fromhex('%a')"):format(value)
  end
  return type(value) == "boolean" and (value and "True" or "False") or ("%q"):format(value):gsub("\n", "n")
end

local function ask(request, source, variables, ...)
  if not server then start() end
  local entries, extra = {}, {}
  for name, value in pairs(variables or {}) do entries[#entries + 1] = ("%s=%s"):format(name, literal(value, name)) end
  for at, value in ipairs { ... } do extra[at] = ", " .. literal(value, "_" .. at) end
  server.requests:write(("%s(%s, dict(%s)%s)\n"):format(request, literal(source), table.concat(entries, ", "),
    table.concat(extra))):flush()
  return assert(server.answers:read("l"), "the Python process has ended")
end

--- Raises unless `got` (memory, a Lua value, or a list of those) is what the Python expression gives. The expression
--- sees `np`, and the variables: memory as arrays, and Lua values and lists as they are.
--- Options: `dtype`, the type that memory must have; `ulps`, `rtol` and `atol`, the error allowed for floats (none by
--- default); `zeros = false`, if the sign of a zero does not matter. NumPy's result is first rounded to `got`'s type.
function numpy.check(got, expression, variables, options)
  options = options or {}
  if options.dtype then assert.equal(options.dtype, got.dtype, "the type of " .. expression) end
  local verdict = ask("compare", expression, variables, got, options.ulps or 0, options.rtol or 0, options.atol or 0,
    options.zeros ~= false)
  if verdict ~= "ok" then error(("%s: %s"):format(expression, verdict), 2) end
end

--- What a Python expression gives, as a host array.
function numpy.eval(expression, variables)
  if not server then start() end
  local path = server.folder .. "/result.npy"
  local answer = ask("save", expression, variables, path)
  assert(answer == "bool" or answer == "other", answer)
  return clw.load(path, { dtype = answer == "bool" and "bool" or nil })
end

local seed = 0

--- A buffer of seeded values: integers over their whole type, and floats of a few units.
--- Options: `low` and `high`, a half-open range; `special`, which mixes in zeros, infinities, NaN and extremes.
function numpy.random(ctx, dtype, shape, options)
  options, seed = options or {}, seed + 1
  return ctx:buffer(numpy.eval("random(dtype, shape, seed, low, high, special)", { dtype = dtype, shape = shape,
    seed = seed, low = options.low or false, high = options.high or false, special = options.special or false }))
end

return numpy
