local api = require "clw.internal.help.api"
local clw = require "clw"
local h = require "spec.support.helper"

--- What clw.help prints, with line breaks and alignment taken out.
local function help(topic)
  local printed = stub(_G, "print")
  local ok, err = pcall(clw.help, topic)
  printed:revert()
  if not ok then error(err) end
  return (printed.calls[1].vals[1]:gsub("\27%[%d+m", ""):gsub("%s+", " "))
end

describe("clw.help", function()
  it("gives an overview, without a driver", function()
    local env = require("spec.support.command").with_drivers {}
    local shown = h.exits(h.run_lua('require("clw").help()', { env = env, cwd = h.temp_dir() })).stdout
    h.contains(shown, ".context([which] [, options])", ".tile", ".tune(", 'clw.help("tile.run")')
  end)

  it("lists an object's fields and methods, also after release", function()
    local ctx = h.context()
    h.contains(help(ctx), "clw.Context", ".default_queue", ":buffer(dtype, init [, options]) Allocates", ":info()")
    h.contains(help(ctx.device), ".max_mem_alloc_size The largest single allocation")
    ctx:release()
    assert.equal(help("Context"), help(ctx))
    h.contains(help(select(2, clw.try(clw.size, "x"))), "clw.Error", ".hint", ":is(code)")
    h.contains(help(clw.tile), "clw.tile", ".run(kernel, options, ...)", ".count")
  end)

  it("explains a function together with its options", function()
    h.contains(help("tile.run"), "tile.run(kernel, options, ...)", "clw.tile.Options", "halo integer: Extra rows",
      "returns tile.Report", "retries")
    h.contains(help("ctx:buffer"), "access", "label", "clw.Init")
    h.contains(help("kernel:launch"), "round_up", "wait Event[]")
    h.contains(help("tune"), "clw.tune(", "defines")
  end)

  it("takes any usual spelling, or the function itself", function()
    for _, topic in ipairs { "clw.tile.run", "tile.run()", clw.tile.run } do
      assert.equal(help("tile.run"), help(topic))
    end
    for _, topic in ipairs { "Context.buffer", "context:buffer", "clw.Context:buffer", h.context().buffer } do
      assert.equal(help("ctx:buffer"), help(topic))
    end
    assert.equal(help("clw.context"), help(clw.context))
    h.contains(help("context"), "clw.context([which] [, options])", ":buffer(")
    h.contains(help("read"), "memory:read(", "image:read(")
    assert.equal(help("ctx:user_event"), help("user_event"))
  end)

  it("shows the description of everything in the definitions", function()
    for _, class in ipairs(api.types) do
      h.contains(help(class.name), class.description)
      for _, member in ipairs(class.members or {}) do
        h.contains(help(class.name .. member.separator .. member.name), member.description)
      end
    end
  end)

  it("names the nearest topic", function()
    h.contains(h.raises("clw-invalid-argument", help, "tile.rnu").hint, "'tile.run'")
    h.contains(h.raises("clw-invalid-argument", help, "ctx:bufer").hint, "'ctx:buffer'")
    for _, topic in ipairs { 42, {}, print, false, "" } do h.raises("clw-invalid-argument", help, topic) end
  end)
end)

describe("a misspelt name", function()
  local function suggests(name, mistake)
    local err = h.raises("clw-invalid-argument", mistake)
    h.contains(err.message .. err.hint, "'" .. name .. "'")
  end

  it("of a field or method gets the nearest real one", function()
    local ctx = h.context()
    suggests("context", function() return clw.contxt end)
    suggests("buffer", function() return ctx:bufer("int", 1) end)
    suggests("local_mem_size", function() return ctx.device.local_memory_size end)
    suggests("run", function() return clw.tile.rnu end)
    suggests("argmax", function() return clw.ops.agrmax end)
    suggests("groups", function() return clw.limits.group end)
  end)

  it("that another library uses gets clw's name for it", function()
    local ctx = h.context()
    local x = ctx:buffer("float", 4)
    suggests("cumulative_sum", function() return x:cumsum() end)
    suggests("transpose", function() return x.T end)
    suggests("release", function() return x:free() end)
    suggests("finish", function() return ctx:sync() end)
    suggests("wait", function() return ctx.default_queue:marker():synchronize() end)
    suggests("concat", function() return clw.ops.concatenate end)
    suggests("math.pi", function() return clw.ops.pi end)
    suggests("math.pi", function() return clw.pi end)
    suggests("axis", function() return x:sum { dim = 1 } end)
    suggests("clw.ops.sum", function() return clw.sum end)
  end)

  it("of an option or its value in pandas or Matplotlib gets clw's", function()
    local path = h.write_file(h.shared_temp_dir() .. "/options.csv", "x\n1\n")
    for theirs, ours in pairs { sep = "separator", usecols = "columns", na_values = "missing", nrows = "rows" } do
      suggests(ours, function() clw.load(path, { [theirs] = 1 }) end)
    end
    suggests("colormap", function() clw.show({ 1 }, { cmap = "gray" }) end)
    suggests("points", function() clw.plot { y = { 1 }, kind = "scatter" } end)
    suggests("load", function() return clw.loadtxt end)
  end)

  it("of a NumPy function that clw lacks gets a way to write it", function()
    local ctx = h.context()
    local x, y = ctx:asarray { 1.0, 2, 3 }, ctx:asarray { 3.0, 5, 7 }
    local function follow(name)
      local hint = h.raises("clw-invalid-argument", function() return clw.ops[name] end).hint
      assert.equal(hint, h.raises("clw-invalid-argument", function() return x[name] end).hint)
      assert.equal(hint, h.raises("clw-invalid-argument", function() return clw[name] end).hint)
      local code = hint:match("as in: (.*)")
      code = code:find("^local") and code .. " return fit" or "return " .. code
      return assert(load(code, name, "t", { clw = clw, x = x, y = y }))()
    end
    assert.near(2, follow("cov"), 1e-6)
    local fit = follow("polyfit")
    assert.near(2, fit[1], 1e-5)
    assert.near(1, fit[2], 1e-5)
    h.contains(h.raises("clw-invalid-argument", x.round, x, 2).hint, "(x * 1e2):round() / 1e2")
    h.contains(h.raises("clw-invalid-argument", x.histogram, x, 40).hint, "{name = value}", "bins")
  end)

  it("gets no suggestion when no name is close", function()
    local ctx = h.context()
    local x, point = ctx:buffer("float", 4), clw.struct("point", { { "x", "float" } })
    for _, mistake in ipairs {
      function() return ctx.peak_reset end,
      function() return x.a end,
      function() return x:fill(0, { axis = 1 }) end,
      function() return clw.wibble end,
      function() return clw.ops.wibble end,
      function() return ctx:memory().wibble end,
      function() return clw.array("complex", 1) end,
      function() return clw.array(point, { { weight = 1 } }) end,
      function() return clw.help("wibble") end,
    } do
      local err = h.raises("clw-invalid-argument", mistake)
      for _, wrong in ipairs { "did you mean", "nil", "null" } do assert.is_nil(tostring(err):find(wrong), err) end
    end
  end)

  --- The options that the definitions list, and those that the call's error lists.
  local function options_of(class, call, name)
    local in_code, in_definitions = {}, {}
    for _, option in ipairs(api.members(class)) do in_definitions[option.name] = true end
    local first = api.members(class)[1].name
    local hint = h.raises("clw-invalid-argument", call, { [first .. "_"] = 1 }).hint
    h.contains(hint, "'" .. first .. "'")
    for option in hint:match("of: (.*)"):gmatch("[%w_]+") do in_code[option] = true end
    return in_definitions, in_code, name or class.name
  end

  it("of an option lists exactly the options of the definitions", function()
    local ctx = h.context()
    local source = "kernel void f(global int *x) {}"
    local kernel, x, array = ctx:kernel(source), ctx:buffer("int", 4), clw.array("int", 4)
    local calls = {
      ArrayOptions = function(options) clw.array("int", 1, options) end,
      BufferOptions = function(options) ctx:buffer("int", 1, options) end,
      CommandOptions = function(options) x:fill(0, options) end,
      ContextOptions = clw.context,
      CopyOptions = function(options) x:read(array, options) end,
      FileOptions = function(options) clw.load("x.npy", options) end,
      ImageFormatOptions = function(options) ctx:image_formats(options) end,
      ImageOptions = ctx.device.image_support and function(options) ctx:image(options) end,
      LinkOptions = function(options) ctx:link({}, options) end,
      Partition = #ctx.device.partition_properties > 0 and function(options) ctx.device:partition(options) end,
      PipeOptions = function(options) ctx:pipe("int", 1, options) end,
      PlotOptions = function(options) clw.plot({}, options) end,
      ProgramOptions = function(options) ctx:program(source, options) end,
      ProgramSource = function(options) ctx:program(options) end,
      QueueOptions = function(options) ctx:queue(options) end,
      RangeTable = function(options) kernel(table.move({ 1 }, 1, 1, 1, options), x) end,
      SamplerOptions = ctx.device.image_support and function(options) ctx:sampler(options) end,
      ShowOptions = function(options) clw.show(nil, options) end,
      SvmOptions = function(options) ctx:svm("int", 1, options) end,
      WrapOptions = function(options) clw.wrap("buffer", x.handle, options) end,
      ["limits.GroupOptions"] = function(options) clw.limits.groups(kernel, 1, options) end,
      ["tune.Options"] = clw.tune,
      ["tile.Options"] = function(options) clw.tile.run(kernel, options, array) end,
      ["tile.OutputOptions"] = function(options) clw.tile.output(array, options) end,
    }
    local by_format = {
      LoadOptions = clw.load,
      SaveOptions = function(path, options) clw.save(path, array, options) end,
    }
    for _, class in ipairs(api.types) do
      local name = class.name:sub(#"clw." + 1)
      local is_exempt = not name:find("Options$") or name:find("^ops%.")
      assert(calls[name] ~= nil or by_format[name] or is_exempt, "no call here takes " .. class.name)
      if calls[name] then assert.same(options_of(class, calls[name])) end
      if by_format[name] then -- each format lists only its own
        local in_definitions, in_code = {}, {}
        for _, option in ipairs(api.members(class)) do in_definitions[option.name] = true end
        for _, path in ipairs { "x.npz", "x.csv", "x.jpg" } do
          local hint = h.raises("clw-invalid-argument", by_format[name], path, { format_ = 1 }).hint
          for option in hint:match("of: (.*)"):gmatch("[%w_]+") do in_code[option] = true end
        end
        assert.same(in_definitions, in_code, class.name)
      end
    end
  end)

  it("of an op's option does so too", function()
    local ctx = h.context()
    local x, checked = ctx:buffer("float", 4), 0
    local stand_ins = { ctx = ctx, start = 1, stop = 2, step = 1, num = 2, n_rows = 1, n_cols = 1, shape = 1,
      axis = 1, expression = "x", variables = { x = x }, arrays = { x } }
    for _, op in ipairs(api.members(api.by_name["clw.ops"])) do
      local last = op.kind == "function" and op.params[#op.params]
      if last and last.name == "options" then
        assert.same(options_of(api.by_name[last.type], function(options)
          local arguments = {}
          for at, param in ipairs(op.params) do arguments[at] = stand_ins[param.name] or x end
          arguments[#op.params] = options
          clw.ops[op.name](table.unpack(arguments))
        end, op.name))
        checked = checked + 1
      end
    end
    assert.is_true(checked > 50)
  end)
end)
