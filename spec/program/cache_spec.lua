-- Each script gets a small disk of its own for the driver's cache, in a private mount namespace.
local h = require "spec.support.helper"

local PRELUDE = [=[
  local clw, checks = require "clw", require "spec.support.checks"
  local ctx, folder = clw.context(), ...
  local SOURCE = "kernel void set(global int *x, int v) { x[get_global_id(0)] = v; }"
  local function fill_disk()
    local file <close> = assert(io.open(folder .. "/filler", "wb"))
    repeat until not (file:write(("x"):rep(4096)) and file:flush())
  end
  local function free_disk() assert(os.remove(folder .. "/filler")) end
  local function refused(...) checks.contains(checks.raises("clw-io", ...), folder, "POCL_CACHE_DIR") end
]=]

local function run_on_disk(mount_options, source, variable, subfolder)
  h.needs(require("clw.core").private.quirks(require("clw").device()).full_cache_is_fatal, "PoCL's cache")
  local folder, script = h.temp_dir(), h.write_file(h.temp_dir() .. "/script.lua", PRELUDE .. source)
  local function on_disk(...)
    local mount = 'mount -t tmpfs -o "$1" tmpfs "$0" && shift && exec "$@"'
    return { "unshare", "--map-root-user", "--mount", "sh", "-c", mount, folder, mount_options, ... }
  end
  h.needs(h.run(on_disk("true")).status == 0, "a machine that allows mount namespaces")
  local env = { POCL_CACHE_DIR = false, XDG_CACHE_HOME = false }
  env[variable or "POCL_CACHE_DIR"] = folder .. (subfolder or "")
  h.exits(h.run(on_disk(h.lua, script, folder), { env = env }))
end

describe("a driver's cache on a full disk", function()
  for _, variable in ipairs { "POCL_CACHE_DIR", "XDG_CACHE_HOME", "HOME" } do
    it("fails a build with clw-io, where " .. variable .. " says it is", function()
      run_on_disk("size=512k", "refused(ctx.kernel, ctx, SOURCE)", variable, "/deeper")
    end)
  end

  it("fails a build when no more files fit", function()
    run_on_disk("size=8m,nr_inodes=6", "refused(ctx.kernel, ctx, SOURCE)")
  end)

  it("fails a binary and a link, which work once there is room", function()
    run_on_disk("size=8m", [[
      local program, object = ctx:program(SOURCE), ctx:program(SOURCE, { compile_only = true })
      fill_disk()
      refused(program.binary, program)
      refused(ctx.link, ctx, { object })
      assert(program:info().num_kernels == 1)
      free_disk()
      assert(ctx:link({ object }):kernel().name == "set")
      local binary = program:binary()
      fill_disk()
      refused(ctx.program, ctx, { binary = binary })]])
  end)

  it("fails only the launches that the driver must compile", function()
    run_on_disk("size=8m", [[
      local set, x = ctx:kernel(SOURCE), ctx:buffer("int", 1 << 16)
      set({ 64, group = 8 }, x, 1)
      set({ 64, group = 16 }, x, 2)
      ctx:finish()
      fill_disk()
      refused(set, { 64, group = 32 }, x, 3)
      refused(set, { 64, group = 32 }, x, 3)
      refused(set, { 64, group = 8, offset = 8 }, x, 3)
      refused(set, { #x, group = 8 }, x, 3)
      assert(x[1] == 2)
      set({ 128, group = 8 }, x, 4)
      set({ 64, group = 16 }, x, 5)
      assert(x[1] == 5 and x[128] == 4)
      free_disk()
      set({ 64, group = 32 }, x, 6)
      assert(x[1] == 6)]])
  end)
end)
