-- What the command line accepts. The parser and --help both read this; each command is the module of its name.
local commands = {}

commands.EXIT = { ok = 0, failed = 1, usage = 2, no_device = 3 }

---@class clw.internal.Option
---@field flag string
---@field key string Its field in a request.
---@field value? string What it takes, if anything.
---@field repeats? boolean
---@field may_be_empty? boolean
---@field about string

---@class clw.internal.Command
---@field name string
---@field about string
---@field operand? string In brackets if it may be left out.
---@field options clw.internal.Option[]
---@field runs_script? boolean The words after its operand are the script's own.
---@field works_without_core? boolean

local DEVICE = { flag = "--device", key = "device", value = "WHICH",
  about = "gpu, cpu, accelerator, a number from `clw devices`, or part of a name" }
local JSON = { flag = "--json", key = "json", about = "print JSON, with sizes in bytes" }

---@type clw.internal.Option[]
commands.everywhere = {
  { flag = "--help", key = "help", about = "show this help; after a command, its options" },
  { flag = "--version", key = "version", about = "show the version" },
}

commands.common = { DEVICE, JSON }

---@type clw.internal.Command[]
commands.list = {
  { name = "devices", about = "list the OpenCL devices", options = commands.common },
  { name = "info", about = "show all that the driver says about a device", options = commands.common },
  { name = "limits", about = "show the limits that matter to a script", options = commands.common },
  {
    name = "check",
    operand = "FILE.cl",
    about = "build a file, and compare each kernel's needs with the limits",
    options = {
      { flag = "-D", key = "defines", value = "NAME[=VALUE]", repeats = true, about = "define a macro" },
      { flag = "-I", key = "include", value = "FOLDER", repeats = true, about = "look here for #include files" },
      { flag = "--options", key = "options", value = "TEXT", may_be_empty = true,
        about = "more options for the compiler" },
      { flag = "--kernel", key = "kernel", value = "NAME", about = "check only this kernel" },
      { flag = "--range", key = "range", value = "X[,Y[,Z]]", about = "the work-items of the launch" },
      { flag = "--group", key = "group", value = "X[,Y[,Z]]", about = "the work-items of a group" },
      { flag = "--local", key = "locals", value = "NAME=SIZE", repeats = true,
        about = "the size of a local argument, such as scratch=16KiB" },
      DEVICE, JSON,
    },
  },
  {
    name = "doctor",
    about = "say why there is no device, or test each device",
    works_without_core = true,
    options = {
      { flag = "--timeout", key = "timeout", value = "SECONDS", about = "when a test counts as hung (default 60)" },
      DEVICE, JSON,
    },
  },
  { name = "sanitize", operand = "SCRIPT [ARG...]", runs_script = true, options = {},
    about = "run a script, and find its kernels' faults on Oclgrind" },
  { name = "profile", operand = "SCRIPT [ARG...]", runs_script = true, options = { JSON },
    about = "run a script, and show where its time went" },
  {
    name = "repl",
    operand = "[SCRIPT [ARG...]]",
    about = "start Lua with clw and a context, ctx, after running a script if one is given",
    runs_script = true,
    works_without_core = true,
    options = { DEVICE, { flag = "--debug", key = "debug", about = "turn on debug mode, as CLW_DEBUG=1 does" } },
  },
}

return commands
