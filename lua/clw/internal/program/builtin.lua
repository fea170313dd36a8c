-- The types of OpenCL C itself: their spellings, and macros that tell which of them another name stands for.
local declarations = require "clw.internal.program.declarations"

local builtin = {}

local SCALARS = { "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double", "half" }
local WIDTHS = { "", "2", "3", "4", "8", "16" }
local IMAGES = { "image1d_t", "image1d_buffer_t", "image1d_array_t", "image2d_t", "image2d_array_t", "image3d_t" }

---Other names of the scalars, as far as memory is concerned.
local SYNONYMS = { ["signed char"] = "char", unsigned = "uint", atomic_flag = "int" }

---The names that the macros answer with, by number.
---@type string[]
builtin.NAMES = { "void", "bool", "sampler_t", table.unpack(IMAGES) }

---@type table<string, boolean>
builtin.NUMERIC = {}

for _, scalar in ipairs(SCALARS) do
  SYNONYMS["atomic_" .. scalar], SYNONYMS[scalar:gsub("^u", "unsigned ")] = scalar, scalar
  for _, width in ipairs(WIDTHS) do
    builtin.NAMES[#builtin.NAMES + 1], builtin.NUMERIC[scalar .. width] = scalar .. width, true
  end
end

---@type table<string, integer>
local NUMBERS = {}
for number, name in ipairs(builtin.NAMES) do
  NUMBERS[name] = number
end

---Undoes the "_cl_" before a name that a built-in function has too, such as a kernel `step` or a parameter `length`.
---@param text string from the driver
---@param quirks table<string, boolean>
---@return string
function builtin.as_written(text, quirks)
  return quirks.renames_builtin_namesakes and (text:gsub("%f[%w_]_cl_", "")) or text
end

---Splits a type as a driver spells it into the name at its core and the number of pointers to that.
---@param spelling string such as "const __global float **" or "float (*)[4]"
---@return string name
---@return integer pointers
function builtin.parse(spelling)
  local width = spelling:match("ext_vector_type%((%d+)%)") or ""
  local text, pointers = declarations.unqualified(spelling):gsub("%b[]", ""):gsub("%*", "")
  local name = declarations.unqualified((text:gsub("%(%s*%)", "")))
  name = name:gsub("^ulong long$", "unsigned long long") -- Clang shortens the first two words.
  return (SYNONYMS[name] or name) .. width, pointers
end

---@param name string
---@return boolean
function builtin.is_known(name)
  return NUMBERS[name] ~= nil
end

---Whether a name is that of a number, such as `long long`, which need not be one of OpenCL C's own.
---@param name string
---@return boolean
function builtin.is_arithmetic(name)
  return (name:find("%f[%w_]long%f[^%w_]") or name:find("int128") or name:find("^_[CBF]%l")) ~= nil
end

---clw's name for a numeric type. To clw, "int8" and "float16" are NumPy's scalars.
---@param name string as OpenCL C spells it
---@return string
function builtin.dtype(name)
  return (name:gsub("%d+$", "x%0"))
end

---@param subject string
---@param candidate string
---@param name string
---@return string
local function test(subject, candidate, name)
  return (" + %d * __builtin_types_compatible_p(%s, %s)"):format(NUMBERS[name], subject, candidate)
end

---@param scalar string
---@return string
local function family(scalar)
  local tests = {}
  for index, width in ipairs(WIDTHS) do
    tests[index] = test("T", scalar .. width .. " SUFFIX", scalar .. width)
  end
  return table.concat(tests)
end

---Defines CLW_NUMERIC(T, SUFFIX), where SUFFIX is empty or `[]`, CLW_OTHER(T) and CLW_IMAGE(T, ACCESS). Each is an
---index into `NAMES`, or 0.
---@return string
function builtin.macros()
  local lines, always, images = {}, test("T", "signed char SUFFIX", "char"), ""
  for _, scalar in ipairs(SCALARS) do
    local extension = scalar == "double" and "cl_khr_fp64" or scalar == "half" and "cl_khr_fp16"
    local macro = ("CLW_FAMILY_%s(T, SUFFIX)"):format(scalar)
    always = always .. " + " .. macro
    lines[#lines + 1] = extension and ("#ifdef %s\n#pragma OPENCL EXTENSION %s : enable"):format(extension, extension)
      or nil
    lines[#lines + 1] = ("#define %s 0%s"):format(macro, family(scalar))
    if extension then -- memory can hold half without the extension
      local rest = scalar == "half" and test("T", "half SUFFIX", "half") or ""
      lines[#lines + 1] = ("#else\n#define %s 0%s\n#endif"):format(macro, rest)
    end
  end
  for _, image in ipairs(IMAGES) do
    images = images .. test("T", "ACCESS " .. image, image)
  end
  local others = test("T", "void", "void") .. test("T", "bool", "bool") .. test("T", "sampler_t", "sampler_t")
  lines[#lines + 1] = ("#define CLW_NUMERIC(T, SUFFIX) (0%s)"):format(always)
  lines[#lines + 1] = ("#define CLW_OTHER(T) (0%s)\n#define CLW_IMAGE(T, ACCESS) (0%s)\n"):format(others, images)
  return table.concat(lines, "\n")
end

return builtin
