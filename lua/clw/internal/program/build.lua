-- Compiling, linking and loading: from what the user gave to a program whose data says where it came from.
local binary = require "clw.internal.program.binary"
local builtin = require "clw.internal.program.builtin"
local diagnostics = require "clw.internal.program.diagnostics"
local driver = require "clw.internal.program.driver"
local headers = require "clw.internal.program.headers"
local pocl = require "clw.internal.program.pocl"
local private = require("clw.core").private
local refuse = require("clw.internal.checks").refuse
local script = require "clw.internal.program.script"
local settings = require "clw.internal.program.settings"
local source = require "clw.internal.program.source"
local spirv = require "clw.internal.program.spirv"
local unit = require "clw.internal.program.unit"

local build = {}

---@class clw.internal.ProgramData
---@field log? string
---@field diagnostics? clw.Diagnostic[]
---@field parts? clw.internal.Part[] what it was compiled from
---@field descriptions? table<string, clw.core.KernelDescription> if the program itself has none
---@field link_flags? string set if it was linked
---@field unlinked? boolean a compiled object or a library
---@field signatures? table<string, clw.core.Param[]>

local BAD_OPTIONS = { [-43] = "build", [-66] = "compiler", [-67] = "linker" }
local SOURCE_HINT = "give a string of OpenCL C, {file = path}, {il = bytes} or {binary = bytes}"

---@class clw.internal.BuildJob
---@field what string completes "cannot ..."
---@field input table
---@field options string
---@field settings clw.internal.BuildSettings
---@field unit? clw.internal.Unit
---@field parts? clw.internal.Part[] of a link

---@param job clw.internal.BuildJob
---@param log string
---@param status? integer
---@return string
local function hint_for(job, log, status)
  local joined = job.unit
  if BAD_OPTIONS[status] or log:find("^Build option") or log:find("unknown argument") or log:find("line argument") then
    return ("the driver does not take the %s options '%s'"):format(BAD_OPTIONS[status] or "build", job.options)
  elseif joined and not joined.main.folder and joined.main.text:find("^[^\n;{#]+%.%w+\n$") then
    return ("to build a file, write {file = %q}"):format(joined.main.text:sub(1, -2))
  elseif joined and log:find("file not found", 1, true) then
    local folders = {}
    for index, folder in ipairs(joined.folders) do
      folders[index] = folder == "" and "./" or folder
    end
    return ("add its folder to the option 'include'; searched: %s"):format(table.concat(folders, ", "))
  elseif job.input.link or log:find("[Ll]inking") or log:find("Unresolved extern") then
    return "define each function once, or build the parts with compile_only = true and pass them all to ctx:link"
  end
  local float = job.settings.whole_floats[1]
  return "correct the source; the error's field 'log' has all that the compiler said"
    .. (float and (" (the define %s is a float: where C needs an integer, use math.tointeger)"):format(float) or "")
end

---PoCL and NVIDIA keep no log of a link that fails, but do say what each source lacks when it is built alone.
---@param ctx table
---@param parts table[]
---@return string log
local function undefined_functions(ctx, parts)
  local code, logs, lines = {}, {}, {}
  for _, part in ipairs(parts) do
    if part.text then
      local alone <close>, log = driver.build(ctx, { source = part.text }, part.options, false)
      code[#code + 1], logs[#logs + 1] = source.code(part.text), not alone and log or nil
    end
  end
  local said = builtin.as_written(table.concat(logs)):gsub("Unresolved extern function '", "Cannot find symbol ")
  for name in said:gmatch("Cannot find symbol ([%w_]+)") do
    if not table.concat(code):find("%f[%w_]" .. name .. "%s*%b()%s*{") then
      lines[#lines + 1] = ("error: no program defines '%s'\n"):format(name)
    end
  end
  return table.concat(lines)
end

---@param ctx table
---@param job clw.internal.BuildJob
---@return table program
---@return clw.internal.ProgramData
local function run(ctx, job)
  local program, raw_log, status, call = driver.build(ctx, job.input, job.options, job.settings.compile_only)
  if not program and driver.choked_on_arg_info(raw_log) then
    if job.parts then
      program, raw_log = driver.rebuild(ctx, job.parts, job.options, private.build_program)
    else
      program, raw_log = private.build_program(ctx, job.input, job.options, job.settings.compile_only)
    end
  elseif not program and raw_log == "" and job.parts then
    -- A linker that keeps no log may have met the same fault.
    program, raw_log = driver.rebuild(ctx, job.parts, job.options, private.build_program)
    raw_log = program and raw_log or undefined_functions(ctx, job.parts)
  end
  local log, list = diagnostics.parse(raw_log, job.unit)
  if not program then
    private.raise {
      code = "clw-build-failed",
      message = ("cannot %s for '%s'%s"):format(job.what, ctx.device.name, diagnostics.summary(log, list)),
      hint = hint_for(job, log, status),
      log = log,
      diagnostics = list,
      device = ctx.device.name,
      status = status,
      call = call,
    }
  end
  ---@cast program -nil
  local data = private.program_data(program)
  data.log, data.diagnostics, data.unlinked = log, list, job.settings.compile_only
  return program, data
end

---@param path string
---@return clw.internal.SourceFile
local function read_main(path)
  local text, reason = source.read(path)
  if not text then
    private.raise {
      code = "clw-io",
      message = ("cannot read '%s': %s"):format(path, reason),
      hint = "give the path of an OpenCL C file; a relative path starts at the working folder",
    }
  end
  local main = headers.parse(path, text or "")
  main.folder, main.real_path = headers.folder_of(path), select(3, private.file_info(path))
  return main
end

---@param ctx table
---@param main clw.internal.SourceFile
---@param wanted clw.internal.BuildSettings
---@return table program
local function from_source(ctx, main, wanted)
  if main.text:find("\0", 1, true) then
    refuse(("%s is not text: it holds a zero byte"):format(main.folder and main.name or "the source"), SOURCE_HINT)
  end
  local folders = wanted.folders
  if main.folder then
    folders[#folders + 1] = main.folder
  elseif main.text:find("include", 1, true) then
    local caller = script.callers()[1]
    folders[#folders + 1] = caller and headers.folder_of(caller.path)
    folders[#folders + 1] = folders[#folders] ~= "" and "" or nil
  end

  -- The structs come first, so that a define cannot change a layout that the host has fixed.
  local preludes = {}
  for _, struct in ipairs(wanted.types) do
    preludes[#preludes + 1] = headers.parse(("<struct %s>"):format(struct.name), source.clean(struct.source))
  end
  preludes[#preludes + 1] = wanted.defines ~= "" and headers.parse("<defines>", wanted.defines) or nil

  local prepare = pocl.drives(ctx) and pocl.mark_typedefs or nil
  local joined = unit.assemble(main, preludes, folders, table.concat(wanted.flags, " "), prepare)
  local program, data = run(ctx, {
    what = main.folder and ("build '%s'"):format(main.name) or "build the program",
    input = { source = joined.text },
    options = joined.options,
    settings = wanted,
    unit = joined,
  })
  data.parts = { { text = joined.text, options = joined.options, types = wanted.types } }
  return program
end

---@param wanted clw.internal.BuildSettings
---@param what string
local function refuse_source_options(wanted, what)
  if wanted.defines ~= "" or wanted.folders[1] then
    refuse(("defines and include folders cannot change %s"):format(what), "give them when compiling the source")
  end
end

---@param ctx table
---@param bytes string
---@param wanted clw.internal.BuildSettings
---@return table program
local function from_il(ctx, bytes, wanted)
  refuse_source_options(wanted, "SPIR-V")
  local module, signatures = spirv.read(bytes)
  local options = table.concat(wanted.flags, " ")
  local job = { what = "build the SPIR-V module", input = { il = module }, options = options, settings = wanted }
  local program, data = run(ctx, job)
  data.parts, data.signatures = { { il = module, options = options, types = wanted.types } }, signatures
  return program
end

---@param ctx table
---@param bytes string
---@param wanted clw.internal.BuildSettings
---@return table program
local function from_binary(ctx, bytes, wanted)
  refuse_source_options(wanted, "a binary")
  if wanted.compile_only then
    refuse("a binary is already linked", "leave out compile_only")
  end
  local binaries, signatures = binary.decode(bytes, ctx.devices)
  local options = table.concat(wanted.flags, " ")
  local job = { what = "load the binary", input = { binaries = binaries }, options = options, settings = wanted }
  local program, data = run(ctx, job)
  data.signatures = signatures
  return program
end

---@param ctx table
---@param given any
---@param options any
---@param call string
---@return table program
function build.program(ctx, given, options, call)
  private.check(ctx, "context", "the context")
  local wanted = settings.parse(options, call)
  if type(given) == "string" then
    return from_source(ctx, headers.parse("<source>", source.clean(given)), wanted)
  elseif type(given) ~= "table" then
    refuse(("%s needs a source, not a %s"):format(call, private.class_of(given) or type(given)), SOURCE_HINT)
  end
  local form, value = next(private.check_options(given, { "file", "il", "binary" }, call .. "'s source"))
  if type(value) ~= "string" or next(given, form) or form == "file" and value:find("\0", 1, true) then
    refuse("the source table must hold one string: file, il or binary", SOURCE_HINT)
  end
  ---@cast value string
  if form == "file" then
    return from_source(ctx, read_main(value), wanted)
  end
  return (form == "il" and from_il or from_binary)(ctx, value, wanted)
end

---@param ctx table
---@param programs any
---@param options any
---@return table program
function build.link(ctx, programs, options)
  private.check(ctx, "context", "the context")
  local wanted = settings.parse(private.check_options(options, { "options" }, "ctx:link"), "ctx:link")
  refuse_source_options(wanted, "compiled programs")
  if type(programs) ~= "table" or #programs == 0 then
    refuse("ctx:link needs a list of programs", "write ctx:link {a, b}, each built with compile_only = true")
  end

  local inputs, parts, signatures = {}, {}, {}
  for index = 1, #programs do
    inputs[index] = programs[index]
    private.check(inputs[index], "program", ("program %d"):format(index))
    local data = private.program_data(inputs[index])
    if data.unlinked == false then
      refuse(("program %d is already linked"):format(index), "build it with compile_only = true")
    end
    table.move(data.parts or {}, 1, #(data.parts or {}), #parts + 1, parts)
    for name, parameters in pairs(data.signatures or {}) do
      signatures[name] = parameters
    end
  end

  local flags = table.concat(wanted.flags, " ")
  local job = { what = "link the programs", input = { link = inputs }, options = flags, settings = wanted }
  job.parts = parts
  local program, data = run(ctx, job)
  data.parts, data.signatures, data.link_flags = parts, signatures, flags
  data.unlinked = flags:find("-create-library", 1, true) ~= nil
  return program
end

return build
