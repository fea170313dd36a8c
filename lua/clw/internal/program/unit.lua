-- Joins the prelude, a source and its headers into the one text that the driver compiles. Drivers cannot search a
-- folder with a space in its name, some cache by the main text alone, and a remote one cannot see the files at all.
-- Conditionals are left to the compiler, which alone knows its own macros.
local headers = require "clw.internal.program.headers"
local source = require "clw.internal.program.source"

local unit = {}

---@class clw.internal.Unit
---@field text string
---@field options string
---@field main clw.internal.SourceFile
---@field files table<string, clw.internal.SourceFile> by the name in their marks
---@field spans {start: integer, file: clw.internal.SourceFile, line: integer}[] for compilers whose logs ignore #line
---@field folders string[]
---@field reads_files? boolean whether the text leaves a header to the compiler
---@field locate? fun(line: integer): string?, integer?, integer? a `script.locator` from the time of the build

-- Past these, the compiler reads the header itself.
local MAX_SIZE, MAX_DEPTH, MAX_RECURSION = 16 << 20, 100, 2

---Oclgrind calls the joined text "input.cl", so a user's file of that name is marked in another spelling.
---@param file clw.internal.SourceFile
---@return string
local function marked_name(file)
  return file.name == "input.cl" and "./input.cl" or file.name
end

---@class clw.internal.UnitWriter
---@field pieces string[]
---@field size integer
---@field lines integer
---@field spans table[]
---@field folders string[]
---@field open table<clw.internal.SourceFile, integer> how often each file is being expanded
---@field depth integer
---@field branches table<clw.internal.SourceFile, boolean>[] the files surely included, by open conditional
---@field numbers table<clw.internal.SourceFile, integer>
---@field needs_search_path? boolean
local Writer = {}
Writer.__index = Writer

---@param text string
function Writer:write(text)
  self.pieces[#self.pieces + 1] = text
  self.size, self.lines = self.size + #text, self.lines + source.count_lines(text)
end

---Declares that what follows is `line` of `file`.
---@param file clw.internal.SourceFile
---@param line integer
function Writer:mark(file, line)
  local name = marked_name(file):gsub('[%c"\\?\128-\255]', function(character)
    return ("\\%03o"):format(character:byte())
  end)
  self:write(('#line %d "%s"\n'):format(line, name))
  self.spans[#self.spans + 1] = { start = self.lines + 1, file = file, line = line }
end

---@param header clw.internal.SourceFile
function Writer:include(header)
  for _, included in ipairs(self.branches) do
    if included[header] then
      return
    end
  end
  local too_deep = self.depth >= MAX_DEPTH or (self.open[header] or 0) >= MAX_RECURSION
  if header.self_contained and not too_deep and self.size < MAX_SIZE then
    self:expand(header)
  else
    self.needs_search_path = true
    self:write(('#include "%s"\n'):format(header.real_path))
  end
end

---@param file clw.internal.SourceFile
---@param directive clw.internal.Directive
function Writer:track_conditionals(file, directive)
  local is_guard = directive == file.directives[1] or directive == file.directives[#file.directives]
  if not file.self_contained or is_guard and file.once and file.guard then
    return
  end
  local branches = self.branches
  if headers.OPENERS[directive.name] then
    branches[#branches + 1] = {}
  elseif headers.BRANCHES[directive.name] then
    branches[#branches] = {}
  elseif directive.name == "endif" then
    branches[#branches] = nil
  end
end

---Writes one directive, or what stands for it.
---@param file clw.internal.SourceFile
---@param directive clw.internal.Directive
---@param text string
---@return boolean moved whether the lines that follow need a mark
function Writer:directive(file, directive, text)
  self:track_conditionals(file, directive)
  if file.targets[directive] then
    self:include(file.targets[directive])
    return true
  elseif directive.name == "typedef" and text:sub(1, 7) == "typedef" then
    self:write(("\n#define %s\n"):format(directive.rest))
    return true
  elseif headers.is_pragma_once(directive) then
    self:write(("#define CLW_INCLUDED_%d"):format(self.numbers[file]) .. ("\n"):rep(source.count_lines(text)))
    return false
  elseif directive.name == "if" or directive.name == "elif" then
    text = text:gsub("__has_include%s*%(%s*([\"<][^\n\">]*[\">])%s*%)", function(operand)
      return headers.find(operand, file, self.folders) and "1"
    end)
  elseif directive.name == "include" and not directive.rest:find('^["<]') then
    self.needs_search_path = true
  end
  self:write(text)
  return false
end

---@param file clw.internal.SourceFile
function Writer:expand(file)
  self.branches[#self.branches][file] = file.once or nil
  self.open[file], self.depth = (self.open[file] or 0) + 1, self.depth + 1
  local wrapped = file.pragma_once and file.self_contained
  if wrapped then
    self:write(("#ifndef CLW_INCLUDED_%d\n"):format(self.numbers[file]))
  end
  self:mark(file, 1)

  local copied, line, moved = 0, 1, false
  for _, directive in ipairs(file.directives) do
    local before, text = file.text:sub(copied + 1, directive.first - 1), file.text:sub(directive.first, directive.last)
    copied, line = directive.last, line + source.count_lines(before) + source.count_lines(text)
    self:write(before)
    -- A mark in a skipped branch is skipped too, so every later branch needs its own.
    local resumes = moved and (directive.name == "endif" or headers.BRANCHES[directive.name])
    if self:directive(file, directive, text) or resumes then
      moved = true
      self:mark(file, line)
    end
  end
  -- The empty line ends a last line that ends in a backslash.
  self:write(file.text:sub(copied + 1) .. (wrapped and "\n#endif\n" or "\n"))
  self.open[file], self.depth = self.open[file] - 1, self.depth - 1
end

---@param main clw.internal.SourceFile
---@param preludes clw.internal.SourceFile[]
---@param folders string[] where headers are sought, each empty or ending in "/"
---@param options string
---@param prepare? fun(file: clw.internal.SourceFile) sees each file before it is written
---@return clw.internal.Unit
function unit.assemble(main, preludes, folders, options, prepare)
  local files = { main, table.unpack(preludes) }
  headers.gather(files, folders)
  local numbers, by_name = {}, {}
  for number, file in ipairs(files) do
    numbers[file], by_name[marked_name(file)] = number, file
    if prepare then
      prepare(file)
    end
  end

  local writer = setmetatable({ pieces = {}, spans = {}, open = {}, branches = { {} } }, Writer)
  writer.size, writer.lines, writer.depth, writer.folders, writer.numbers = 0, 0, 0, folders, numbers
  for _, prelude in ipairs(preludes) do
    writer:expand(prelude)
  end
  writer:expand(main)

  for _, folder in ipairs(writer.needs_search_path and folders or {}) do
    if folder:find("^[^%s\"'\\]+$") then
      options = options .. " -I" .. folder
    end
  end
  local text = table.concat(writer.pieces)
  return { text = text, options = options, main = main, files = by_name, spans = writer.spans, folders = folders,
    reads_files = writer.needs_search_path }
end

---The file and line from which a line of the joined text came.
---@param joined clw.internal.Unit
---@param line integer
---@return clw.internal.SourceFile
---@return integer
function unit.origin(joined, line)
  local found = joined.spans[1]
  for _, span in ipairs(joined.spans) do
    if span.start > line then
      break
    end
    found = span
  end
  return found.file, math.max(1, found.line + line - found.start)
end

return unit
