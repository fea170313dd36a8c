-- Finds the defines that cannot have the effect that clw.tune varies them for. It reads the text that was compiled,
-- which starts with the defines and has the headers in it.
local headers = require "clw.internal.program.headers"
local source = require "clw.internal.program.source"
local text = require "clw.internal.text"

local macros = {}

local NOT_A_USE = { undef = true, ifdef = true, ifndef = true, line = true }

---@param program clw.Program
---@return string
local function code_of(program) return (source.code(program.source or "")) end

---@param key string Of the option `defines`, such as "TILE" or "STEP(x)".
---@return string
local function name_of(key) return key:match("^[%w_]*") end

---Whether the source defines the macro again, outside any conditional and before it has used it.
---@param program clw.Program
---@param key string
---@return boolean
function macros.is_overridden(program, key)
  local code, name, depth = code_of(program), name_of(key), 0
  local word = "%f[%w_]" .. name .. "%f[^%w_]"
  local after
  for _, directive in ipairs(source.directives(code)) do
    local defines_it = directive.name == "define" and name_of(directive.rest) == name
    if after then
      if code:sub(after, directive.first - 1):find(word) then return false end
      if defines_it and depth == 0 then return true end
      if not defines_it and not NOT_A_USE[directive.name] and directive.rest:find(word) then return false end
    end
    if after or defines_it then after = directive.last end
    depth = depth + (headers.OPENERS[directive.name] and 1 or directive.name == "endif" and -1 or 0)
  end
  return false
end

---Whether the compiler warned of a second definition, which may also lie in a conditional.
---@param program clw.Program
---@param key string
---@return boolean
function macros.is_redefined(program, key)
  return program.log:find("['\"]" .. name_of(key) .. "['\"][ %a]* redefined") ~= nil
end

---Whether nothing can name the macro: not the source, pasted tokens, a header that only the compiler read, or any value
---of another define.
---@param program clw.Program
---@param key string
---@param lists table<string, any> The option `defines`.
---@return boolean
function macros.is_unused(program, key, lists)
  local code = code_of(program):gsub("#line [^\n]*", "")
  if code:find("##", 1, true) or code:find("#%s*include") then return false end
  local word = "%f[%w_]" .. name_of(key) .. "%f[^%w_]"
  for _, values in pairs(lists) do
    if text.value(values):find(word) then return false end
  end
  return select(2, code:gsub(word, "")) == 1
end

return macros
