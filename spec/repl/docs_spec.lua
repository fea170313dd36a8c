-- Runs every Lua block of the manual alone, in an empty folder. What follows `-->` in a block must be in its output.
local h = require "spec.support.helper"
local lfs = require "lfs"

local function pages()
  local paths = { "README.md" }
  for name in lfs.dir("docs") do
    paths[#paths + 1] = name:find("%.md$") and "docs/" .. name or nil
  end
  table.sort(paths)
  return paths
end

--- The Lua blocks of a page, its headings, and its text without any code.
local function read_page(path)
  local blocks, headings, prose, number, open = {}, {}, {}, 0, nil
  for line in io.lines(path) do
    number = number + 1
    local language = line:match("^%s*```(%w*)")
    if open and language then
      blocks[#blocks + 1], open = open.language == "lua" and open or nil, nil
    elseif language then
      open = { language = language, line = number, heading = headings[#headings], source = "" }
    elseif open then
      open.source = open.source .. line .. "\n"
    else
      headings[#headings + 1] = line:match("^#+ (.*)")
      prose[#prose + 1] = line:gsub("`[^`]*`", "")
    end
  end
  assert(not open, path .. " ends inside a block")
  return blocks, headings, table.concat(prose, "\n")
end

local function has_anchor(path, anchor)
  for _, heading in ipairs(select(2, read_page(path))) do
    if heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-") == anchor then return true end
  end
  return false
end

local add_to_batch = require("spec.support.batch").new()

-- These need another environment or the interpreter's own state, or would spoil a process for the blocks after them.
local ALONE = {
  ["clw-no-platform"] = true, ["clw-interrupted"] = true, ["clw-kernel-fault"] = true, ["clw-memory-corruption"] = true,
}

local function run_alone(block)
  local env = block.heading == "clw-no-platform" and { OCL_ICD_VENDORS = h.temp_dir(), OCL_ICD_FILENAMES = false }
  return h.exits(h.run_lua(block.source, { cwd = h.temp_dir(), env = env })).stdout
end

local function run_block(block)
  h.needs_modules_of(block.source)
  local computes_on_table = block.source:find("%.csv") and block.source:find("asarray")
  h.needs(not computes_on_table or require("clw").device().extensions.cl_khr_fp64, "doubles")
  local output = block:run()
  for promised in block.source:gmatch("%-%-> ([^\n]*)") do
    h.contains(output:gsub("%s+", " "), (promised:gsub("%s+", " ")))
  end
  return output
end

local function raises_its_code(block)
  local code = block.heading
  h.needs(code ~= "clw-unsupported" or not require("clw").device().pipe_support, "a missing feature to show")
  if code == "clw-kernel-fault" then h.needs(h.context { protect = true }.protect, "guard pages") end
  assert.matches("^nil\t[^\n]*script%.lua:%d+: " .. code:gsub("%-", "%%-") .. ": ", run_block(block))
end

for _, path in ipairs(pages()) do
  describe(path, function()
    if not lfs.attributes(path) then return it("exists", function() error(path .. " is missing") end) end
    local blocks, _, prose = read_page(path)

    for _, block in ipairs(blocks) do
      block.run = ALONE[block.heading] and run_alone or add_to_batch { source = block.source }
      if path == "docs/errors.md" and block.heading:find("^clw%-") then
        it("raises " .. block.heading, function() raises_its_code(block) end)
      else
        it(("runs the block at line %d"):format(block.line), function() run_block(block) end)
      end
    end

    it("links only to files and headings that exist", function()
      local broken = {}
      for link in prose:gmatch("%]%(([^):]+)%)") do
        local file, anchor = link:match("^([^#]*)#?(.*)")
        local target = file == "" and path or path:gsub("[^/]*$", "") .. file
        if not lfs.attributes(target) or anchor ~= "" and not has_anchor(target, anchor) then
          broken[#broken + 1] = link
        end
      end
      assert.same({}, broken)
    end)
  end)
end

describe("docs/errors.md", function()
  it("has a script and a cure for exactly the codes that the core defines", function()
    local defined, explained = {}, {}
    for code in h.read_file("src/base/error.h"):gmatch('#define CLW_[%u_]+ "(clw%-[%l-]+)"') do
      defined[code] = true
    end
    for code, section in (h.read_file("docs/errors.md"):gsub("\n## ", "\0## ")):gmatch("## (clw%-[%l-]+)\n([^\0]*)") do
      h.contains(section, "```lua", "**Cure:**")
      explained[code] = true
    end
    assert.is_true(defined["clw-gpu-oom"])
    assert.same(defined, explained)
  end)
end)
