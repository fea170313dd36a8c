-- clw check
local EXIT = require("clw.internal.cli.commands").EXIT
local clw = require "clw"
local json = require "clw.internal.cli.json"
local needs = require "clw.internal.cli.check.needs"
local private = require("clw.core").private
local refuse = require("clw.internal.cli.arguments").refuse
local render = require "clw.internal.cli.check.render"

---@param flag string
---@param word? string "1024,768" or "16x16".
---@return integer[]?
local function parse_sizes(flag, word)
  if not word then
    return nil
  end
  local sizes = {}
  for part in (word .. ","):gmatch("(.-)[,x]") do
    local size = math.tointeger(tonumber(part))
    if not size or size < 1 or #sizes == 3 then
      refuse(("%s needs one to three positive counts, not '%s'"):format(flag, word), ("write %s 64,4"):format(flag))
    end
    sizes[#sizes + 1] = size
  end
  return sizes
end

---@param request clw.internal.Request
---@return clw.internal.Launch
local function parse_launch(request)
  local range, group, locals = parse_sizes("--range", request.range), parse_sizes("--group", request.group), {}
  if range and group and #range ~= #group then
    refuse("--range and --group differ in their dimensions", "give both the same number of counts")
  end
  for _, word in ipairs(request.locals or {}) do
    local name, size = word:match("^([%w_]+)=(.+)")
    if not name then
      refuse(("--local needs a parameter and a size, not '%s'"):format(word), "write --local scratch=16KiB")
    end
    locals[name] = clw.size(tonumber(size) or size)
  end
  return { range = range, group = group, locals = locals }
end

---@param request clw.internal.Request
---@return clw.ProgramOptions
local function build_options(request)
  local defines = {}
  for _, word in ipairs(request.defines or {}) do
    defines[word:match("^[^=]*")] = word:match("=(.*)") or "1"
  end
  return { defines = defines, include = request.include, options = request.options }
end

---A size for a parameter that no kernel has is a slip, and must not pass as "fits".
---@param locals table<string, integer>
---@param kernels clw.Kernel[]
local function refuse_unused(locals, kernels)
  local names, present = {}, {}
  for _, kernel in ipairs(kernels) do
    for _, arg in ipairs(kernel.args) do
      if arg.address_space == "local" then
        names[#names + 1], present[arg.name] = arg.name, true
      end
    end
  end
  for name in pairs(locals) do
    if not present[name] then
      local nearest = private.nearest(name, names)
      refuse(("no kernel has a local parameter '%s'"):format(name),
        nearest and ("did you mean '%s'?"):format(nearest) or "leave out --local")
    end
  end
end

---@param err clw.Error
---@param data table
---@return clw.internal.Outcome
local function build_failure(err, data)
  if err.code ~= "clw-build-failed" then
    error(err)
  end
  data.diagnostics, data.error = err.diagnostics or {}, json.error_fields(err)
  data.error.diagnostics = nil
  local report = #data.diagnostics > 0 and render.diagnostics(data.diagnostics, data.file)
    or ("%s: %s\n  hint: %s"):format(data.file, err.message, err.hint)
  return { status = EXIT.failed, text = report, data = data }
end

---@param request clw.internal.Request
---@return clw.internal.Outcome
return function(request)
  local launch = parse_launch(request)
  local ctx <close> = clw.context(request.device)
  local data = { file = request.operand, device = ctx.device.name, limits = clw.limits.of(ctx), kernels = {},
    ok = false }
  local program, err = clw.try(ctx.program, ctx, { file = request.operand }, build_options(request))
  if not program then
    return build_failure(err, data)
  end

  local kernels = request.kernel and { program:kernel(request.kernel) } or program:kernels()
  refuse_unused(launch.locals, kernels)
  data.ok, data.diagnostics = true, private.program_data(program).diagnostics or {}
  local sections = { #data.diagnostics > 0 and render.diagnostics(data.diagnostics, data.file) or nil }
  local lowered = (os.getenv("CLW_LIMITS") or "") ~= "" and ", under CLW_LIMITS" or ""
  sections[#sections + 1] = ("%s builds on '%s'%s%s"):format(data.file, data.device, lowered,
    #kernels == 0 and ", and has no kernels" or "")
  for index, kernel in ipairs(kernels) do
    local found = needs.of(kernel, launch)
    data.kernels[index], data.ok = found, data.ok and found.fits
    sections[#sections + 1] = render.kernel(found, ctx.device)
  end
  return { status = data.ok and EXIT.ok or EXIT.failed, text = table.concat(sections, "\n\n"), data = data }
end
