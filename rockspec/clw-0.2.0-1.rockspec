rockspec_format = "3.0"
package = "clw"
version = "0.2.0-1"

-- The archive that `make rock` writes. `luarocks make` ignores it, and git+file:///path/to/a/clone works in its place.
source = { url = "clw-0.2.0.tar.gz" }

description = {
  summary = "OpenCL for Lua 5.4 and 5.5",
  detailed = [[
Runs OpenCL kernels from Lua with managed memory, checked arguments and errors that name their cure.
Streams data larger than the device's memory through a kernel, and has array operations and a tuner.]],
  license = "MIT",
  labels = { "opencl", "gpu" },
}

supported_platforms = { "linux" }
dependencies = { "lua >= 5.4, < 5.6" }
external_dependencies = { OPENCL = { header = "CL/cl.h", library = "OpenCL" } }

build = {
  type = "make",
  variables = {
    BUILD = "build/rock",
    CFLAGS = "$(CFLAGS)",
    CPPFLAGS = "-I$(OPENCL_INCDIR)",
    LDFLAGS = "-L$(OPENCL_LIBDIR)",
    LIBFLAG = "$(LIBFLAG)",
    LUA = "$(LUA)",
    LUA_INCDIR = "$(LUA_INCDIR)",
  },
  install_target = "install-modules",
  install_variables = { LUADIR = "$(LUADIR)", LIBDIR = "$(LIBDIR)", DESTDIR = "" },
  install = { bin = { clw = "bin/clw" } },
  copy_directories = { "docs", "examples" },
}
