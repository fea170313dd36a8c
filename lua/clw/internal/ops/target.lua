-- What clw.ops knows about one context: which kernel shapes suit it, and the kernels built for it so far.
local limits = require "clw.limits"
local sources = require "clw.internal.kernel_sources"

-- The least that the work-group shapes need. A smaller device gets the shapes of a CPU, whose groups are of one.
local LEAST_GROUP, LEAST_LOCAL_MEMORY = 64, 16 * 1024
local BEST_GROUP = 256
local MEMO = {}

---@class clw.internal.Target
---@field context clw.Context
---@field shape "gpu"|"cpu" Work-groups that share tiles, or single work-items that take long runs.
---@field chained boolean Whether a work-group may wait for one that started before it.
---@field ptx boolean Whether kernels may use NVIDIA's inline assembly.
---@field widest "float"|"double"
---@field group integer The group of the GPU shapes, a power of two.
---@field local_memory integer
---@field private_memory integer The bytes that one array of a work-item may take.
---@field units integer
---@field vector_bytes integer The size of a CPU's vector registers.
---@field private options string
---@field private plans table
---@field private programs table<string, table<string, clw.Kernel>>
local Target = {}
Target.__index = Target

-- The keys are weak, so a target and its kernels go when the context does.
---@type table<clw.Context, clw.internal.Target>
local targets = setmetatable({}, { __mode = "k" })

---@param context clw.Context
---@return clw.internal.Target
local function survey(context)
  local group, local_memory, doubles, exact_division = BEST_GROUP, math.maxinteger, true, true
  -- A program is built for all of a context's devices. The first one reports the context's lowered limits.
  for _, device in ipairs { context.device, table.unpack(context.devices) } do
    local most = limits.of(device)
    while group > math.min(most.max_work_group_size, most.max_work_item_sizes[1]) do group = group // 2 end
    local_memory = math.min(local_memory, most.local_mem_size)
    doubles = doubles and device.extensions.cl_khr_fp64
    exact_division = exact_division and device.single_fp_config.correctly_rounded_divide_sqrt
  end
  local device = context.device
  local roomy = group >= LEAST_GROUP and local_memory >= LEAST_LOCAL_MEMORY
  local shape = device.type ~= "cpu" and roomy and "gpu" or "cpu"
  local nvidia = shape == "gpu" and device.platform.name == "NVIDIA CUDA"
  return setmetatable({
    context = context,
    shape = shape,
    chained = nvidia,
    ptx = nvidia,
    widest = doubles and "double" or "float",
    group = group,
    local_memory = local_memory,
    private_memory = device.type == "cpu" and 24 * 1024 or 768,
    units = device.max_compute_units,
    vector_bytes = math.min(math.max(4 * device.native_vector_width_float, 16), 64),
    options = exact_division and "-w -cl-fp32-correctly-rounded-divide-sqrt" or "-w",
    plans = {},
    programs = {},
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
---@param ... any
---@return table
local function descend(node, step, ...)
  if step == nil then return node end
  local child = node[step]
  if not child then
    child = {}
    node[step] = child
  end
  return descend(child, ...)
end

---Returns `make(self, ...)`, which is called only once for the same arguments. None of them may be nil.
---@generic T
---@param make fun(target: clw.internal.Target, ...): T
---@param ... any
---@return T
function Target:plan(make, ...)
  local node = descend(self.plans, make, ...)
  if node[MEMO] == nil then node[MEMO] = make(self, ...) end
  return node[MEMO]
end

---@class clw.internal.Recipe
---@field files string[] Names of files in kernels/, which follow common.cl.
---@field defines table<string, string|integer|boolean> A false one is left out.
---@field prelude? string Source that goes first, and so sees no macro of ours.

---Builds a program unless the same one was built before, and returns its kernels by name.
---@param recipe clw.internal.Recipe
---@return table<string, clw.Kernel>
function Target:build(recipe)
  local defines = {}
  for name, value in pairs(recipe.defines) do
    defines[#defines + 1] = value and ("#define %s %s"):format(name, value == true and "" or value) or nil
  end
  table.sort(defines)
  local head = (recipe.prelude or "") .. "\n" .. table.concat(defines, "\n")
  local key = table.concat({ head, table.unpack(recipe.files) }, "\n")
  if self.programs[key] then return self.programs[key] end

  local parts = { head }
  for _, name in ipairs { "common", table.unpack(recipe.files) } do
    parts[#parts + 1] = ('#line 1 "kernels/%s.cl"\n%s'):format(name, sources[name])
  end
  local program, kernels = self.context:program(table.concat(parts, "\n"), { options = self.options }), {}
  for _, name in ipairs(program.kernel_names) do kernels[name] = program:kernel(name) end
  self.programs[key] = kernels
  return kernels
end

return Target
