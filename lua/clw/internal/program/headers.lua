-- Finds and reads every file that a source may include, whether or not its #include is in an active branch.
local private = require("clw.core").private
local source = require "clw.internal.program.source"

local headers = {}

---@class clw.internal.SourceFile
---@field name string as messages show it
---@field text string
---@field folder? string
---@field real_path? string
---@field directives clw.internal.Directive[]
---@field targets table<clw.internal.Directive, clw.internal.SourceFile> what each #include leads to
---@field self_contained boolean whether it closes every comment and conditional that it opens
---@field guard? string the macro of an include guard around all of it
---@field pragma_once? boolean
---@field once? boolean whether including it again is certain to add nothing

headers.OPENERS = { ["if"] = true, ifdef = true, ifndef = true }
headers.BRANCHES = { ["else"] = true, elif = true, elifdef = true, elifndef = true }

---@param path string
---@return string
function headers.folder_of(path)
  return path:match("^(.*/)") or ""
end

---@param directive clw.internal.Directive
---@return boolean
function headers.is_pragma_once(directive)
  return directive.name == "pragma" and directive.rest == "once"
end

---@param code string
---@param directives clw.internal.Directive[]
---@return string?
local function guard_macro(code, directives)
  local first, second, last = directives[1], directives[2], directives[#directives]
  if not second or code:find("%S") < first.first or code:find("%S", last.last) then
    return nil
  end
  local macro = first.name == "ifndef" and first.rest
    or first.name == "if" and first.rest:match("^!%s*defined[%s(]+([%w_]+)[%s)]*$")
  return second.name == "define" and second.rest:match("^[%w_]+") == macro and macro or nil
end

---@param name string
---@param text string
---@return clw.internal.SourceFile
function headers.parse(name, text)
  local code, complete = source.code(text)
  local directives = source.directives(code)
  local file = { name = name, text = text, directives = directives, targets = {} }
  local guard, depth, includes_seen = guard_macro(code, directives), 0, false
  for index, directive in ipairs(directives) do
    local ends, branches = directive.name == "endif", headers.BRANCHES[directive.name]
    if (ends or branches) and depth == 0 then
      complete = false
    elseif depth == 1 and (branches or ends and index < #directives) then
      guard = nil
    elseif headers.is_pragma_once(directive) then
      file.pragma_once = true
      file.once = file.once or depth == 0 and not includes_seen
    end
    depth = depth + (headers.OPENERS[directive.name] and 1 or ends and -1 or 0)
    includes_seen = includes_seen or directive.name == "include"
  end
  file.self_contained = complete and depth == 0 and not text:find("\0", 1, true)
  file.guard = guard
  return file
end

---@param operand string `"name"` or `<name>`
---@param includer clw.internal.SourceFile
---@param folders string[] each empty or ending in "/"
---@return string? path
---@return string? real_path
function headers.find(operand, includer, folders)
  local quoted = operand:match('^"([^"]+)"')
  local name = quoted or operand:match("^<([^>]+)>")
  if not name then
    return nil
  end
  name = name:gsub("\\", "/")
  local places = name:sub(1, 1) == "/" and { "" }
    or quoted and includer.folder and { includer.folder, table.unpack(folders) }
    or folders
  for _, folder in ipairs(places) do
    local kind, _, real_path = private.file_info(folder .. name)
    if kind == "file" then
      return folder .. name, real_path
    end
  end
end

---Each macro's replacement text, or false for one that is defined more than once or undefined somewhere.
---@param files clw.internal.SourceFile[]
---@return table<string, string|false>
local function settled_macros(files)
  local macros = {}
  for _, file in ipairs(files) do
    for _, directive in ipairs(file.directives) do
      local name, value = directive.rest:match("^([%w_]+)%s*(.*)")
      if name and (directive.name == "define" or directive.name == "undef") then
        macros[name] = directive.name == "define" and macros[name] == nil and value
      end
    end
  end
  return macros
end

---Adds to `files` all that they include, and fills in their `targets` and `once`.
---@param files clw.internal.SourceFile[]
---@param folders string[]
function headers.gather(files, folders)
  local by_path = {}
  for _, file in ipairs(files) do
    by_path[file.real_path or file] = file
  end

  local function load(operand, includer)
    local path, real_path = headers.find(operand, includer, folders)
    local text = path and not by_path[real_path] and source.read(path)
    if path and real_path and text then
      local file = headers.parse(path, text)
      file.folder, file.real_path = headers.folder_of(path), real_path
      by_path[real_path], files[#files + 1] = file, file
    end
    return by_path[real_path]
  end

  -- `#include MACRO` may name a file that changes what is known about the macros, so go on until nothing is new.
  local macros
  repeat
    local known = #files
    macros = settled_macros(files)
    for _, file in ipairs(files) do
      for _, directive in ipairs(file.directives) do
        if directive.name == "include" then
          file.targets[directive] = load(macros[directive.rest] or directive.rest, file)
        end
      end
    end
  until #files == known

  for _, file in ipairs(files) do
    file.once = file.once or file.guard ~= nil and macros[file.guard] ~= false
  end
end

return headers
