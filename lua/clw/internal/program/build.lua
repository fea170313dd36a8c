-- Compiling, linking and loading: from what the user gave to a program whose data says where it came from.
local binary = require "clw.internal.program.binary"
local builtin = require "clw.internal.program.builtin"
local checks = require "clw.internal.checks"
local compiler = require "clw.internal.program.compiler"
local diagnostics = require "clw.internal.program.diagnostics"
local headers = require "clw.internal.program.headers"
local opaque_types = require "clw.internal.program.opaque_types"
local private = require("clw.core").private
local script = require "clw.internal.program.script"
local settings = require "clw.internal.program.settings"
local source = require "clw.internal.program.source"
local spirv = require "clw.internal.program.spirv"
local unit = require "clw.internal.program.unit"
local variables = require "clw.internal.program.variables"

local refuse = checks.refuse

local build = {}

---@class clw.internal.ProgramData
---@field log? string
---@field diagnostics? clw.Diagnostic[]
---@field parts? clw.internal.Part[] what it was compiled from
---@field descriptions? table<string, clw.core.KernelDescription> if the program itself has none
---@field link_flags? string set if it was linked
---@field is_own? boolean one of clw.ops, which the sanitizer leaves alone
---@field unlinked? boolean a compiled object or a library
---@field signatures? table<string, clw.core.Param[]>
---@field structs? table<string, clw.Struct> those that program:struct has found

local BAD_OPTIONS = { [-43] = "build", [-66] = "compiler", [-67] = "linker" }
local SOURCE_HINT = "give a string of OpenCL C, {file = path}, {il = bytes} or {binary = bytes}"

local read_forms = checks.options { file = settings.TEXT, il = checks.string, binary = checks.string }
local read_link_options = checks.options { options = checks.any }

---@class clw.internal.BuildRequest
---@field what string completes "cannot ..."
---@field input table
---@field options string
---@field settings clw.internal.BuildSettings
---@field unit? clw.internal.Unit
---@field parts? clw.internal.Part[] of a link

-- How compilers word it.
local BAD_OPTION = { "^Build option", "unknown argument", "line argument", "^Couldn't create Clang invocation" }
local BAD_LINK = { "[Ll]inking", "Unresolved extern", "Symbols not found" }
local VERSIONS_DIFFER = "Conflicting SPIR%-V versions"

---@param log string
---@param patterns string[]
---@return boolean
local function says_any(log, patterns)
  for _, pattern in ipairs(patterns) do
    if log:find(pattern) then
      return true
    end
  end
  return false
end

---@param request clw.internal.BuildRequest
---@param log string
---@param status? integer
---@return string
local function hint_for(request, log, status)
  local joined = request.unit
  if BAD_OPTIONS[status] or says_any(log, BAD_OPTION) then
    return ("the driver does not take the %s options '%s'"):format(BAD_OPTIONS[status] or "build", request.options)
  elseif joined and not joined.main.folder and joined.main.text:find("^[^\n;{#]+%.%w+\n$") then
    return ("to build a file, write {file = %q}"):format(joined.main.text:sub(1, -2))
  elseif joined and log:find("file not found", 1, true) then
    local folders = {}
    for index, folder in ipairs(joined.folders) do
      folders[index] = folder == "" and "./" or folder
    end
    return ("add its folder to the option 'include'; searched: %s"):format(table.concat(folders, ", "))
  elseif log:find(VERSIONS_DIFFER) then
    return "this driver cannot link these parts: build their sources as one program"
  elseif request.input.link or says_any(log, BAD_LINK) then
    return "define each function once, or build the parts with compile_only = true and pass them all to ctx:link"
  end
  for _, struct in ipairs(request.settings.types) do
    if log:find("redefinition[^\n]*%f[%w_]" .. struct.name .. "%f[^%w_]") then
      return ("the source declares %s itself: leave it out of the option 'types', and take it from program:struct(%q)")
        :format(struct.name, struct.name)
    end
  end
  local float = request.settings.whole_floats[1]
  return "correct the source; the error's field 'log' has all that the compiler said"
    .. (float and (" (the define %s is a float: where C needs an integer, use math.tointeger)"):format(float) or "")
end

---A driver that keeps no log of a failed link does say what each source lacks when it is built alone.
---@param ctx table
---@param parts table[]
---@return string log
local function undefined_functions(ctx, parts)
  local code, logs, lines = {}, {}, {}
  for _, part in ipairs(parts) do
    if part.text then
      local alone <close>, log = compiler.build(ctx, { source = part.text }, part.options, false)
      code[#code + 1], logs[#logs + 1] = source.code(part.text), not alone and log or nil
    end
  end
  local said = builtin.as_written(table.concat(logs), private.quirks(ctx.device))
    :gsub("Unresolved extern function '", "Cannot find symbol ")
  for name in said:gmatch("Cannot find symbol ([%w_]+)") do
    if not table.concat(code):find("%f[%w_]" .. name .. "%s*%b()%s*{") then
      lines[#lines + 1] = ("error: no program defines '%s'\n"):format(name)
    end
  end
  return table.concat(lines)
end

---Gives each source some signed arithmetic, whose promise not to overflow raises its SPIR-V to version 1.4.
---@param parts clw.internal.Part[] is changed
local function level_versions(parts)
  for index, part in ipairs(parts) do
    local text = part.text and ("%s\nint clw_part_%d(int clw_n) { return 3 * clw_n; }\n"):format(part.text, index)
    parts[index] = { text = text, il = part.il, options = part.options, types = part.types }
  end
end

---@param ctx table
---@param request clw.internal.BuildRequest
---@return table program
---@return clw.internal.ProgramData
local function run(ctx, request)
  local quirks, options, compile_only = private.quirks(ctx.device), request.options, request.settings.compile_only
  local program, raw_log, status, call = compiler.build(ctx, request.input, options, compile_only)
  local unexplained = quirks.linker_keeps_no_log and request.parts and raw_log == ""
  if not program and quirks.arg_info_needs_parameters and (unexplained or raw_log:find("ptxas[^\n]*Parsing error")) then
    if request.parts then
      program, raw_log = compiler.rebuild(ctx, request.parts, options, private.build_program)
    else
      program, raw_log = private.build_program(ctx, request.input, options, compile_only)
    end
  end
  if not program and quirks.links_one_spirv_version and request.parts and raw_log:find(VERSIONS_DIFFER) then
    level_versions(request.parts)
    program, raw_log = compiler.rebuild(ctx, request.parts, options)
  elseif not program and unexplained then
    raw_log = undefined_functions(ctx, request.parts)
  end
  local warns = (ctx.debug or diagnostics.always_warn) and not request.settings.is_own
  if program and warns and quirks.cached_builds_have_no_log and request.input.source and not raw_log:find("%S") then
    raw_log = compiler.uncached_log(ctx, request.input.source, options, compile_only)
  end
  local log, list = diagnostics.parse(raw_log, request.unit, quirks)
  if not program then
    private.raise {
      code = "clw-build-failed",
      message = ("cannot %s for '%s'%s"):format(request.what, ctx.device.name, diagnostics.summary(log, list)),
      hint = hint_for(request, log, status),
      log = log,
      diagnostics = list,
      device = ctx.device.name,
      status = status,
      call = call,
    }
  end
  ---@cast program -nil
  if warns then
    diagnostics.warn(list)
  end
  local data = private.program_data(program)
  data.log, data.diagnostics, data.unlinked = log, list, request.settings.compile_only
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

-- For `limits = {double = false}`, on a compiler that has it.
local WITHOUT_DOUBLE = "#undef cl_khr_fp64\n#undef __opencl_c_fp64\n"
  .. ("_ _2 _3 _4 _8 _16"):gsub("_(%d*) ?", "#define double%1 double%1_is_turned_off_by_limits\n")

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
  local preludes = { private.hides_double(ctx.device) and headers.parse("<limits>", WITHOUT_DOUBLE) or nil }
  for _, struct in ipairs(wanted.types) do
    preludes[#preludes + 1] = headers.parse(("<struct %s>"):format(struct.name), source.clean(struct.source))
  end
  preludes[#preludes + 1] = wanted.defines ~= "" and headers.parse("<defines>", wanted.defines) or nil

  local prepare = private.quirks(ctx.device).typedefs_hide_opaque_types and opaque_types.mark_typedefs or nil
  local joined = unit.assemble(main, preludes, folders, table.concat(wanted.flags, " "), prepare)
  local program, data = run(ctx, {
    what = main.folder and ("build '%s'"):format(main.name) or "build the program",
    input = { source = joined.text, defines = wanted.defines:gsub("#define (%S+) ([^\n]*)\n", "%1=%2 "):match(".*%S") },
    options = joined.options,
    settings = wanted,
    unit = joined,
  })
  data.parts = { { text = joined.text, options = joined.options, types = wanted.types } }
  data.parts[1].reads_files = joined.reads_files
  if ctx.sanitize then -- by the time of a launch, the script that holds the source may have returned
    data.parts[1].unit, joined.locate = joined, not main.folder and script.locator(main.text) or nil
  end
  data.is_own = wanted.is_own
  if not wanted.is_own then
    variables.check(ctx, data.parts[1], data.log or "")
  end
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
  local program, data =
    run(ctx, { what = "build the SPIR-V module", input = { il = module }, options = options, settings = wanted })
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
  local program, data =
    run(ctx, { what = "load the binary", input = { binaries = binaries }, options = options, settings = wanted })
  data.signatures = signatures
  return program
end

---@param ctx table
---@param given any
---@param options any
---@param call string
---@param is_own? boolean whether clw wrote the source, so that the user need not hear of its warnings
---@return table program
function build.program(ctx, given, options, call, is_own)
  private.check(ctx, "context", "the context")
  local wanted = settings.parse(options, call)
  wanted.is_own = is_own
  if type(given) == "string" then
    return from_source(ctx, headers.parse("<source>", source.clean(given)), wanted)
  elseif type(given) ~= "table" then
    refuse(("%s needs a source, not a %s"):format(call, private.class_of(given) or type(given)), SOURCE_HINT)
  end
  local forms = read_forms(given, call .. "'s source")
  local form, value = next(forms)
  if not form or next(forms, form) then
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
  local wanted = settings.parse(read_link_options(options, "ctx:link"), "ctx:link")
  refuse_source_options(wanted, "compiled programs")
  if type(programs) ~= "table" or #programs == 0 then
    refuse("ctx:link needs a list of programs", "write ctx:link {a, b}, each built with compile_only = true")
  end

  local inputs, parts, signatures, seen = {}, {}, {}, {}
  for index = 1, #programs do
    inputs[index] = programs[index]
    private.check(inputs[index], "program", ("program %d"):format(index))
    local data = private.program_data(inputs[index])
    if data.unlinked == false then
      refuse(("program %d is already linked"):format(index), "build it with compile_only = true")
    elseif seen[inputs[index].handle] and private.quirks(ctx.device).repeated_link_input_is_fatal then
      refuse(("cannot link program %d a second time"):format(index), "list each program once", "clw-build-failed")
    end
    seen[inputs[index].handle] = true
    table.move(data.parts or {}, 1, #(data.parts or {}), #parts + 1, parts)
    for name, parameters in pairs(data.signatures or {}) do
      signatures[name] = parameters
    end
  end

  local flags = table.concat(wanted.flags, " ")
  local request = { what = "link the programs", input = { link = inputs }, options = flags, settings = wanted }
  request.parts = parts
  local program, data = run(ctx, request)
  data.parts, data.signatures, data.link_flags = parts, signatures, flags
  data.unlinked = flags:find("-create-library", 1, true) ~= nil
  return program
end

return build
