local clw = require "clw"
local h = require "spec.support.helper"

local VERSIONS = {
  { "4:memory:/hidden/from/here", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
    "total_active_file 262144000\\ntotal_inactive_file 262144000" },
  { "0::/jobs/one", "jobs", "memory.max", "memory.current", "active_file 0\\ninactive_file 524288000" },
}

-- A private mount namespace shows the script a container of 1 GiB, with 100 MiB in use and 500 MiB of cached files.
-- The script's `leave(MiB)` sets how much is left, and its folder `in_memory` is on tmpfs.
local function in_container(script, version, env)
  h.needs(h.run({ "unshare", "--map-root-user", "--mount", "true" }).status == 0, "user namespaces")
  local folder, group = h.temp_dir(), VERSIONS[version or 2]
  h.write_file(folder .. "/cgroup", group[1] .. "\n")
  h.write_file(folder .. "/script.lua", ([[
    local clw, h = require "clw", require "spec.support.checks"
    local function leave(room) io.open("/sys/fs/cgroup/%s/%s", "w"):write((1524 - room) << 20):close() end
  ]]):format(group[2], group[4]) .. script)
  local setup = [[mkdir in_memory && mount -t tmpfs none in_memory && mount -t tmpfs none /sys/fs/cgroup &&
    mount --bind cgroup /proc/$$/cgroup &&
    (mkdir /sys/fs/cgroup/%s && cd "$_" && echo 1073741824 >%s && echo 629145600 >%s && printf '%s' >memory.stat) &&
    exec "$@"]]
  h.exits(h.run({ "unshare", "--map-root-user", "--mount", "bash", "-c", setup:format(table.unpack(group, 2)), "-",
    h.lua, folder .. "/script.lua" }, { cwd = folder, env = env }))
end

describe("a container's limit #rss", function()
  for version in ipairs(VERSIONS) do
    it(("stops a CPU's buffers in cgroup v%d, although nothing has been touched"):format(version), function()
      h.needs(clw.device().type == "cpu", "a CPU device")
      h.needs(h.driver ~= "rusticl", "buffers that the system sees before their first use")
      in_container([[
        local ctx, kept = clw.context(), {}
        assert(ctx.device:memory().source == "container")
        local room = ctx:memory().free >> 20
        assert(room > 700 and room <= 1024 - 100 - 128, room)
        local err = h.raises("clw-gpu-oom", function()
          for i = 1, 20 do kept[i] = ctx:buffer("uchar", 100 << 20) end
        end)
        assert(#kept == 7, #kept)
        h.contains(err, "within the container's limit of 1 GiB", "700 MiB in 7 allocations", "MiB would fit now")
        h.contains(h.raises("clw-out-of-host-memory", clw.array, "uchar", 200 << 20), "container's limit of 1 GiB")
        leave(100)
        assert(not h.raises("clw-gpu-oom", ctx.buffer, ctx, "uchar", 1).hint:find("would fit"))
        leave(924)
        kept = nil
        assert(clw.array("uchar", 600 << 20))]], version)
    end)
  end

  it("stops a table or a string that would pass it", function()
    in_container [[
      local bytes = clw.open("bytes.npy", "w", { dtype = "uchar", shape = { 900 << 20 } })
      h.contains(h.raises("clw-out-of-host-memory", bytes.tobytes, bytes), "900 MiB", "slice by slice")
      local part = bytes:slice(1, 100 << 20)
      h.contains(h.raises("clw-out-of-host-memory", part.totable, part), "container's limit", "slice by slice")
      assert(#bytes:slice(1, 1 << 20):totable() == 1 << 20 and #part:tobytes() == 100 << 20)]]
  end)

  it("is held against what tables of vectors and structs really take", function()
    in_container [[
      leave(0)
      local point = clw.struct("point", { { "id", "int" }, { "at", "float4" }, { "weights", "float", 5 } })
      for _, dtype in ipairs { "float", "float4", point } do
        local array = clw.open("values.npy", "w", { dtype = dtype, shape = { 1 << 17 } })
        local expected = h.raises("clw-out-of-host-memory", array.totable, array).requested / #array
        collectgarbage()
        local before, part = collectgarbage("count"), array:slice(1, 1000):totable()
        local taken = (collectgarbage("count") - before) * 1024 / #part
        assert(taken < 1.1 * expected and expected < 1.5 * taken, expected .. " for " .. taken)
      end]]
  end)

  it("stops LAPACK's copies", function()
    h.needs(package.searchpath("clw.optional.lapack", package.cpath), "LAPACK")
    in_container [[
      local matrix, vector = clw.array("double", { shape = { 2500, 2500 } }):fill(1), clw.array("double", 2500)
      leave(128 + 80)
      h.contains(h.raises("clw-out-of-host-memory", clw.ops.eigh, matrix), "LAPACK works on copies")
      h.contains(h.raises("clw-out-of-host-memory", clw.ops.solve, matrix, vector), "LAPACK works on copies")]]
  end)

  it("stops a new file on tmpfs, and leaves the old one", function()
    in_container [[
      clw.save("in_memory/x.npy", clw.array("int", { 7 }))
      local layout = { dtype = "uchar", shape = { 900 << 20 } }
      h.contains(h.raises("clw-out-of-host-memory", clw.open, "in_memory/x.npy", "w", layout), "900 MiB", "on a disk")
      h.raises("clw-out-of-host-memory", clw.save, "in_memory/x.npy", clw.open("x.npy", "w", layout))
      assert(io.popen("ls -A in_memory"):read("a") == "x.npy\n" and clw.load("in_memory/x.npy")[1] == 7)]]
  end)

  it("stops a file of unknown size as it grows on tmpfs, but not on a disk", function()
    in_container [[
      local private, pixels = require("clw.core").private, clw.array("uchar", 4 << 20):reshape(2048, 2048)
      local check = private.check_file_room
      -- The room goes just before the write, as if the earlier ones had taken it.
      function private.check_file_room(...)
        leave(0)
        pcall(private.check_host_room, 1 << 30, "")
        local _ <close> = setmetatable({}, { __close = function() leave(900) end })
        check(...)
      end
      for name, options in pairs { ["x.csv"] = {}, ["x.png"] = {}, ["x.npz"] = { compress = true } } do
        local data = name == "x.npz" and { x = pixels } or pixels
        h.contains(h.raises("clw-out-of-host-memory", clw.save, "in_memory/" .. name, data, options), "on a disk")
        clw.save(name, data, options)
      end
      assert(io.popen("ls -A in_memory"):read("a") == "")]]
  end)

  it("stops a build until the compiler has room", function()
    in_container([[
      local ctx, SOURCE = clw.context(), "kernel void set(global int *x) { *x = %d; }"
      local quirks = require("clw.core").private.quirks(ctx.device)
      local library = quirks.huge_kernel_library and 320 or quirks.large_kernel_library and 112 or 0
      leave(library + 20)
      local err = h.raises("clw-out-of-host-memory", ctx.kernel, ctx, SOURCE:format(1))
      h.contains(err, ("may need %d MiB"):format(library + 32), "container's limit of 1 GiB")
      leave(library + 80)
      ctx:kernel(SOURCE:format(1))
      leave(80)
      assert(ctx:kernel(SOURCE:format(2)).name == "set")]], 2, { POCL_CACHE_DIR = h.temp_dir() })
  end)
end)
