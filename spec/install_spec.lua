-- Each way of installing must give a clw that does its main job from another folder, with the checkout gone.
local h = require "spec.support.helper"
local dkjson = require "dkjson"
local lfs = require "lfs"

local VERSION = _VERSION:sub(5)
local LIBRARIES = require("clw.internal.libraries")
local SOURCES = "Makefile mk scripts src lua kernels bin rockspec docs examples"

-- What is installed matters here, and its speed does not.
local LUAROCKS = ("%s --lua-version %s --tree ../tree %%s CFLAGS=-O0"):format(
  os.getenv("CLW_SPEC_LUAROCKS") or "luarocks", VERSION)

local function shell(folder, line, env)
  -- Nothing of the make that runs the specs may reach the one under test.
  local clean = { MAKEFLAGS = false, MAKELEVEL = false, BUILD = false, LUA_PATH = false, LUA_CPATH = false,
    LUA_INCDIR = false }
  for name, value in pairs(env or {}) do clean[name] = value end
  return h.exits(h.run(line, { cwd = folder, env = clean, timeout = 300 })).stdout
end

local function needs(program)
  if h.run("command -v " .. program).status ~= 0 then h.needs(false, program) end
end

describe("installing #install", function()
  local folder, checkout, compiler_cache

  -- All four ways compile the same sources with the same flags. Where Debian's ccache is, that is done once.
  setup(function()
    compiler_cache = { PATH = "/usr/lib/ccache:" .. os.getenv("PATH"), CCACHE_DIR = h.shared_temp_dir() }
  end)

  before_each(function()
    folder = h.temp_dir()
    checkout = folder .. "/checkout"
    shell(h.root, ("mkdir %s && cp -R %s %s"):format(h.quote(checkout), SOURCES, h.quote(checkout)))
  end)

  local function without_libraries()
    local env = { PATH = compiler_cache.PATH, CCACHE_DIR = compiler_cache.CCACHE_DIR }
    for name in pairs(LIBRARIES) do env[name .. "_LIBS"] = "-labsent" end
    return env
  end

  local function paths_of(tree)
    local share = tree .. "/share/lua/" .. VERSION
    return { LUA_PATH = ("%s/?.lua;%s/?/init.lua"):format(share, share),
      LUA_CPATH = ("%s/lib/lua/%s/?.so"):format(tree, VERSION) }
  end

  local function assert_works(tree)
    shell(folder, "cp checkout/examples/larger_than_memory.lua . && rm -rf checkout")
    local env = paths_of(tree)
    h.contains(shell(folder, h.lua .. " larger_than_memory.lua", env), "clw-gpu-oom", "results are right")
    h.write_file(folder .. "/recipes.lua", [[
      local clw = require "clw"
      local ctx <close> = clw.context()
      assert(clw.ops.sum(ctx:buffer("int", { 1, 2, 3 })) == 6)
      print(clw.help("tile.run"))]])
    h.contains(shell(folder, h.lua .. " recipes.lua", env), "tile.run")
    h.contains(shell(folder, h.quote(tree .. "/bin/clw") .. " devices", env), require("clw").device().name)
  end

  it("works with luarocks make, which passes LIBFLAG on and installs the optional modules", function()
    needs("luarocks")
    shell(checkout, LUAROCKS:format("make rockspec/*.rockspec LIBFLAG='-shared -Wl,-soname,marked'"), compiler_cache)
    assert_works(folder .. "/tree")
    local cpath = paths_of(folder .. "/tree").LUA_CPATH
    assert.truthy(h.read_file(package.searchpath("clw.core", cpath)):find("\0marked\0", 1, true))
    for name in pairs(LIBRARIES) do
      local module = "clw.optional." .. name
      assert.equal(not package.searchpath(module, package.cpath), not package.searchpath(module, cpath), name)
    end
    h.contains(shell(folder, "tree/bin/clw --version"), require("clw").version)
  end)

  it("works from a packed rock, with none of the optional libraries", function()
    needs("luarocks")
    shell(checkout, "make rock && mkdir ../download && cp build/*.src.rock ../download && rm -rf src lua build")
    shell(folder .. "/download", LUAROCKS:format("install *.src.rock"), without_libraries())
    assert_works(folder .. "/tree")
    local env = paths_of(folder .. "/tree")
    local function run(source) return h.exits(h.run_lua(source, { cwd = folder, env = env })).stdout end
    local examples = h.read_file("README.md"):gmatch("```lua\n(.-)```")
    assert.near(0.99, tonumber(run(examples()):match("[%d.]+")), 0.01)
    h.contains(run(examples()), "{2, 4, 6}")

    local refusals = run [[
      local clw = require "clw"
      local ctx <close> = clw.context()
      local picture, matrix = clw.array("uchar", { shape = { 2, 2 } }), ctx:buffer("float", { { 1 } })
      for _, call in ipairs { { clw.save, "a.png", picture }, { clw.save, "a.jpg", picture },
        { clw.save, "a.npz", { a = picture } }, { clw.ops.solve, matrix, matrix } } do
        local _, err = clw.try(table.unpack(call))
        print(err.code, err.hint:match("%w+%-dev"))
      end]]
    assert.equal(("clw-unsupported\t%s-dev\n"):rep(4):format("libpng", "libjpeg", "libzip", "liblapack"), refusals)

    env.OCL_ICD_VENDORS, env.OCL_ICD_FILENAMES = h.temp_dir(), false -- no device, so no round trips
    local report, listed = h.run({ "tree/bin/clw", "doctor", "--json" }, { cwd = folder, env = env }).stdout, {}
    for _, extra in ipairs(dkjson.decode(report).optional) do listed[extra.package] = extra.present end
    for _, library in pairs(LIBRARIES) do assert.is_false(listed[library.package], library.package) end
  end)

  it("works from a git+file source", function()
    needs("luarocks")
    local git = "git -c user.name=spec -c user.email=spec -c commit.gpgsign=false"
    shell(checkout, ("git init -q && git add . && %s commit -qm sources && mkdir ../download"):format(git))
    local name = shell(checkout, "ls rockspec"):match("%S+")
    local rockspec = h.read_file(checkout .. "/rockspec/" .. name)
    h.write_file(folder .. "/download/" .. name, rockspec .. ("source.url = %q\n"):format("git+file://" .. checkout))
    shell(folder .. "/download", LUAROCKS:format("build " .. name), without_libraries())
    assert_works(folder .. "/tree")
  end)

  it("works with make install, honours DESTDIR and PREFIX, and is undone by make uninstall", function()
    local env = without_libraries()
    env.HOME = folder .. "/it's home"
    local function make(goal, stage, prefix)
      return shell(checkout, ("make -j2 %s LUA=%s CFLAGS=-O0 CPPFLAGS=-I/usr/include %s DESTDIR=%s"):format(goal, h.lua,
        h.quote("PREFIX=" .. (prefix or "/opt/x")), h.quote(stage and folder .. stage or "")), env)
    end
    make("install", "/undone")
    make("uninstall", "/undone")
    assert.equal("", shell(folder, "find undone -type f"))
    make("install", "/with space")
    assert.is_nil(h.read_file(folder .. "/with space/opt/x/bin/clw"):find(folder, 1, true))
    local advice = make("install", nil, "~/my tools")
    assert_works(folder .. "/with space/opt/x")

    -- With nothing in the environment, the command and its children find clw, and after the advice a script does.
    local command, clw = h.quote(env.HOME .. "/my tools/bin/clw"), require "clw"
    h.contains(shell(folder, command .. " devices"), clw.device().name)
    h.contains(shell(folder, "echo 'print(clw.version .. 1)' | " .. command .. " repl"), clw.version .. 1)
    h.contains(shell(folder, advice:match("  export .*") .. h.lua .. " -l clw -e 'print(clw.version)'"), clw.version)
  end)

  it("has one rockspec, whose version is the library's", function()
    local version = require("clw").version
    assert.matches("^clw%-" .. version:gsub("%p", "%%%0") .. "%-%d+%.rockspec\n$", shell(checkout, "ls rockspec"))
  end)
end)

describe("the Makefile #install", function()
  it("rebuilds what a changed header, flag or list of sources touches, and no more", function()
    local folder = h.temp_dir()
    shell(h.root, "cp -R Makefile mk scripts docs " .. h.quote(folder))
    assert(lfs.mkdir(folder .. "/src"))
    h.write_file(folder .. "/src/shared.h", "extern int a;\n")
    h.write_file(folder .. "/src/a.c", '#include "shared.h"\nint a;\n')
    h.write_file(folder .. "/src/b.c", "int b;\n")
    local function made(arguments)
      local files, output = {}, shell(folder, ("make -j2 LUA=%s %s"):format(h.lua, arguments))
      for file in output:gmatch("[CL][CD]  %S-([%w.]+)\n") do files[#files + 1] = file end
      table.sort(files)
      -- Age everything, so that the next change is newer even where file times are coarse.
      shell(folder, "find . -type f -exec touch -t 200001010000 {} +")
      return files
    end

    assert.same({ "a.c", "b.c", "core.so" }, made(""))
    assert.same({}, made(""))
    lfs.touch(folder .. "/src/shared.h")
    assert.same({ "a.c", "core.so" }, made(""))
    assert.same({ "a.c", "b.c", "core.so" }, made("CFLAGS=-O1"))
    os.remove(folder .. "/src/b.c")
    assert.same({ "core.so" }, made("CFLAGS=-O1"))

    -- An optional module waits for its header and its library, and a mistake in it is still an error.
    assert(lfs.mkdir(folder .. "/src/optional"))
    h.write_file(folder .. "/src/optional/extra.c", "#include <extra.h>\nint extra;\n")
    local flags = "CFLAGS=-O1 CPPFLAGS=-Isrc extra_LIBS="
    assert.same({ "a.c", "core.so" }, made(flags .. "-lm"))
    h.write_file(folder .. "/src/extra.h", "")
    assert.same({}, made(flags .. "-labsent"))
    assert.same({ "extra.c" }, made(flags .. "-lm"))
    assert.same({}, made(flags .. "-lm"))
    h.write_file(folder .. "/src/extra.h", "no C")
    assert.is_false(pcall(made, flags .. "-lm"))
    os.remove(folder .. "/src/extra.h")
    assert.same({}, made(flags .. "-lm"))
  end)
end)
