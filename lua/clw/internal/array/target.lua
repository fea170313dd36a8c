-- What clw.ops knows about one context: which kernel shapes suit it, and the kernels built for it so far.
local build = require "clw.internal.program.build"
local checks = require "clw.internal.checks"
local limits = require "clw.limits"
local private = require("clw.core").private
local sources = require "clw.internal.kernel_sources"
local text = require "clw.internal.text"

-- The least that the work-group shapes need. A smaller device gets the shapes of a CPU, whose groups are of one.
local LEAST_GROUP, LEAST_LOCAL_MEMORY = 64, 16 * 1024
local BEST_GROUP = 256
-- After this many plans the cache starts afresh, and keeps only the programs that were used since the last time.
local MOST_PLANS = 512
local MEMO = {}

---@class clw.internal.Target
---@field context clw.Context
---@field shape "gpu"|"cpu" Work-groups that share tiles, or single work-items that take long runs.
---@field chained boolean Whether a work-group may wait for one that started before it.
---@field ptx boolean Whether kernels may use NVIDIA's inline assembly.
---@field reduces_chars boolean Otherwise they are made `int` first.
---@field widest "float"|"double"
---@field group integer The group of the GPU shapes, a power of two.
---@field local_memory integer
---@field private_memory integer The bytes that one array of a work-item may take.
---@field units integer
---@field has_vectors boolean Without them, math on 16 lanes gains nothing and takes many seconds to build.
---@field vector_bytes integer The size of a CPU's vector registers.
---@field parameter_bytes integer The most that a kernel's arguments may take.
---@field forms table The trees seen so far, for loader.lua.
---@field layouts table And their layouts.
---@field layout_count integer
---@field private options string
---@field private plans table
---@field private plan_count integer
---@field private programs table<string, table<string, clw.Kernel>>
---@field private older_programs table<string, table<string, clw.Kernel>>
local Target = {}
Target.__index = Target

-- The keys are weak, so a target and its kernels go when the context does.
---@type table<clw.Context, clw.internal.Target>
local targets = setmetatable({}, { __mode = "k" })

---@param context clw.Context
---@return clw.internal.Target
local function survey(context)
  local group, local_memory, doubles, exact_division = BEST_GROUP, math.maxinteger, true, true
  local parameter_bytes = math.maxinteger
  -- A program is built for all of a context's devices. The first one reports the context's lowered limits.
  for _, device in ipairs { context.device, table.unpack(context.devices) } do
    local most = limits.of(device)
    while group > math.min(most.max_work_group_size, most.max_work_item_sizes[1]) do group = group // 2 end
    local_memory = math.min(local_memory, most.local_mem_size)
    parameter_bytes = math.min(parameter_bytes, device.max_parameter_size)
    doubles = doubles and device.extensions.cl_khr_fp64
    exact_division = exact_division and device.single_fp_config.correctly_rounded_divide_sqrt
  end
  local device = context.device
  local roomy = group >= LEAST_GROUP and local_memory >= LEAST_LOCAL_MEMORY
  local shape = device.type ~= "cpu" and roomy and "gpu" or "cpu"
  local quirks = checks.quirks(device)
  return setmetatable({
    context = context,
    shape = shape,
    chained = shape == "gpu" and quirks.chained_groups,
    ptx = shape == "gpu" and quirks.inline_ptx,
    reduces_chars = not quirks.char_extremes_crash,
    widest = doubles and "double" or "float",
    group = group,
    local_memory = local_memory,
    private_memory = device.type == "cpu" and 24 * 1024 or 768,
    units = device.max_compute_units,
    has_vectors = device.native_vector_width_float > 1,
    vector_bytes = math.min(math.max(4 * device.native_vector_width_float, 16), 64),
    options = "-w" .. (exact_division and " -cl-fp32-correctly-rounded-divide-sqrt" or "")
      .. (quirks.wrong_vector_sines and " -DQUIRK_WRONG_VECTOR_SINES" or "")
      .. (quirks.wrong_vector_powers and " -DQUIRK_WRONG_VECTOR_POWERS" or "")
      .. (quirks.unrolling_loses_structs and " -DQUIRK_UNROLLING_LOSES_STRUCTS" or ""),
    parameter_bytes = parameter_bytes,
    forms = {},
    layouts = {},
    layout_count = 0,
    plans = {},
    plan_count = 0,
    programs = {},
    older_programs = {},
  }, Target)
end

---@param context clw.Context
---@return clw.internal.Target
function Target.of(context)
  local target = targets[context]
  if not target then
    target = survey(context)
    targets[context] = target
  end
  return target
end

---@param node table
---@param step any
---@return table
local function add_child(node, step)
  node[step] = {}
  return node[step]
end

---It takes four steps at a time, since a call with `...` costs more than a step.
---@param node table
---@param a any
---@param b any
---@param c any
---@param d any
---@param ... any
---@return table
local function descend(node, a, b, c, d, ...)
  node = node[a] or add_child(node, a)
  if b == nil then return node end
  node = node[b] or add_child(node, b)
  if c == nil then return node end
  node = node[c] or add_child(node, c)
  if d == nil then return node end
  node = node[d] or add_child(node, d)
  if ... == nil then return node end
  return descend(node, ...)
end

---Returns `make(self, ...)`, which is remembered for the same arguments. None of them may be nil.
---@generic T
---@param make fun(target: clw.internal.Target, ...): T
---@param ... any
---@return T
function Target:plan(make, ...)
  local node = descend(self.plans, make, ...)
  local known = node[MEMO]
  if known ~= nil then return known end
  self.plan_count = self.plan_count + 1
  if self.plan_count > MOST_PLANS then
    self.forms, self.plans, self.plan_count, self.programs, self.older_programs = {}, {}, 0, {}, self.programs
  end
  node[MEMO] = make(self, ...)
  return node[MEMO]
end

---@class clw.internal.Recipe
---@field files string[] Names of files in kernels/, which follow common.cl.
---@field defines table<string, string|integer|boolean> A false one is left out.
---@field loaders? table<string, clw.internal.Form> By the names that the files call them.
---@field prelude? string Source that goes first, and so sees no macro of ours.

---Adds the texts that the list lacks.
---@param list string[]
---@param texts string[]
local function add_once(list, texts)
  for _, part in ipairs(texts) do
    if not list[part] then list[#list + 1], list[part] = part, part end
  end
end

---@param name string
---@return string
local function file(name) return ('#line 1 "kernels/%s.cl"\n%s'):format(name, sources[name]) end

---@param recipe clw.internal.Recipe
---@return string
local function source_of(recipe)
  local first, defines, helpers, loaders = { recipe.prelude }, {}, {}, {}
  for name, value in pairs(recipe.defines) do
    defines[#defines + 1] = value and ("#define %s %s"):format(name, value == true and "" or value) or nil
  end
  table.sort(defines)
  for _, name in ipairs(text.keys(recipe.loaders or {})) do
    local code = recipe.loaders[name]:code(name)
    add_once(first, code.preludes)
    add_once(helpers, code.helpers)
    loaders[#loaders + 1] = code.text
  end
  local parts = { table.concat(first, "\n"), table.concat(defines, "\n"), file("common"),
    '#line 1 "kernels/generated"', table.concat(helpers, "\n"), table.concat(loaders, "\n") }
  for _, name in ipairs(recipe.files) do parts[#parts + 1] = file(name) end
  return table.concat(parts, "\n")
end

---Builds a program unless the same one was built before, and returns its kernels by name. They take a view as its
---whole buffer, so each needs `view.offset` too.
---@param recipe clw.internal.Recipe
---@return table<string, clw.Kernel>
function Target:build(recipe)
  local source = source_of(recipe)
  local kernels = self.programs[source] or self.older_programs[source]
  if not kernels then
    local program = build.program(self.context, source, { options = self.options }, "ctx:program", true)
    kernels = {}
    for _, name in ipairs(program.kernel_names) do
      kernels[name] = program:kernel(name)
      private.bind_whole_buffers(kernels[name])
    end
  end
  self.programs[source] = kernels
  return kernels
end

return Target
