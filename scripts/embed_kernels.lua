-- Writes a Lua module that maps the name of each OpenCL C file to its text, so that an installed clw reads no files.
--   lua5.4 scripts/embed_kernels.lua OUTPUT kernels/*.cl

local output = assert(arg[1], "usage: embed_kernels.lua OUTPUT FILE.cl ...")

local lines = { "-- Generated from kernels/*.cl by scripts/embed_kernels.lua.", "return {" }
for _, path in ipairs(table.move(arg, 2, #arg, 1, {})) do
  local name = path:match("([^/]+)%.cl$") or error(path .. " is not a .cl file", 0)
  local file <close> = assert(io.open(path, "rb"))
  lines[#lines + 1] = ("  [%q] = %q,"):format(name, assert(file:read("a")))
end
lines[#lines + 1] = "}\n"

local file = assert(io.open(output, "wb"))
assert(file:write(table.concat(lines, "\n")))
assert(file:close())
