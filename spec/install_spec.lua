-- Each way of installing must give a clw that does its main job from another folder, with the checkout gone.
local h = require "spec.support.helper"
local lfs = require "lfs"

local SOURCES = "Makefile mk scripts src lua kernels bin rockspec docs examples"

-- What is installed matters here, and its speed does not.
local LUAROCKS = "luarocks --lua-version 5.4 --tree ../tree %s CFLAGS=-O0"

local function shell(folder, line, env)
  -- Nothing of the make that runs the specs may reach the one under test.
  local clean = { MAKEFLAGS = false, MAKELEVEL = false, BUILD = false, LUA_PATH = false, LUA_CPATH = false }
  for name, value in pairs(env or {}) do clean[name] = value end
  return h.exits(h.run(line, { cwd = folder, env = clean, timeout = 300 })).stdout
end

local function needs(program)
  if h.run("command -v " .. program).status ~= 0 then h.needs(false, program) end
end

describe("installing #install", function()
  local folder, checkout, compiler_cache

  -- The three rocks compile the same sources with the same flags. Where Debian's ccache is, that is done once.
  setup(function()
    compiler_cache = { PATH = "/usr/lib/ccache:" .. os.getenv("PATH"), CCACHE_DIR = h.shared_temp_dir() }
  end)

  before_each(function()
    folder = h.temp_dir()
    checkout = folder .. "/checkout"
    shell(h.root, ("mkdir %s && cp -R %s %s"):format(h.quote(checkout), SOURCES, h.quote(checkout)))
  end)

  local function assert_works(tree)
    shell(folder, "cp checkout/examples/larger_than_memory.lua . && rm -rf checkout")
    local env = {
      LUA_PATH = ("%s/share/lua/5.4/?.lua;%s/share/lua/5.4/?/init.lua"):format(tree, tree),
      LUA_CPATH = tree .. "/lib/lua/5.4/?.so",
    }
    h.contains(shell(folder, h.lua .. " larger_than_memory.lua", env), "clw-gpu-oom", "results are right")
    h.write_file(folder .. "/recipes.lua", [[
      local clw = require "clw"
      local ctx <close> = clw.context()
      assert(clw.ops.sum(ctx:buffer("int", { 1, 2, 3 })) == 6)
      print(clw.help("tile.run"))]])
    h.contains(shell(folder, h.lua .. " recipes.lua", env), "tile.run")
    h.contains(shell(folder, h.quote(tree .. "/bin/clw") .. " devices", env), require("clw").device().name)
  end

  it("works with luarocks make", function()
    needs("luarocks")
    shell(checkout, LUAROCKS:format("make rockspec/*.rockspec"), compiler_cache)
    assert_works(folder .. "/tree")
    h.contains(shell(folder, "tree/bin/clw --version"), require("clw").version)
  end)

  it("works from a packed rock", function()
    needs("luarocks")
    shell(checkout, "make rock && mkdir ../download && cp build/*.src.rock ../download && rm -rf src lua build")
    shell(folder .. "/download", LUAROCKS:format("install *.src.rock"), compiler_cache)
    assert_works(folder .. "/tree")
  end)

  it("works from a git+file source", function()
    needs("luarocks")
    local git = "git -c user.name=spec -c user.email=spec -c commit.gpgsign=false"
    shell(checkout, ("git init -q && git add . && %s commit -qm sources && mkdir ../download"):format(git))
    local name = shell(checkout, "ls rockspec"):match("%S+")
    local rockspec = h.read_file(checkout .. "/rockspec/" .. name)
    h.write_file(folder .. "/download/" .. name, rockspec .. ("source.url = %q\n"):format("git+file://" .. checkout))
    shell(folder .. "/download", LUAROCKS:format("build " .. name), compiler_cache)
    assert_works(folder .. "/tree")
  end)

  it("works with make install, honours DESTDIR and PREFIX, and is undone by make uninstall", function()
    local function make(goal, stage)
      shell(checkout, ("make -j2 %s CFLAGS=-O0 PREFIX=/opt/x DESTDIR=%s"):format(goal, h.quote(folder .. stage)))
    end
    make("install", "/undone")
    make("uninstall", "/undone")
    assert.equal("", shell(folder, "find undone -type f"))
    make("install", "/with space")
    assert_works(folder .. "/with space/opt/x")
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
      local files, output = {}, shell(folder, "make -j2 " .. arguments)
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
  end)
end)
