-- Lua source as tokens. It takes any text, since what is being typed is mostly unfinished.
local lexer = {}

---@class clw.internal.LuaToken
---@field kind string "name", "number", "string", or else the keyword or symbol itself.
---@field text string A string's is what stands between its delimiters.
---@field first integer
---@field last integer
---@field opener? string Of a string: its quote or long bracket.
---@field unfinished? boolean

---@type table<string, true>
lexer.KEYWORDS = {}
for word in ([[and break do else elseif end false for function goto if in local nil not or repeat return then true until
while]]):gmatch("%a+") do
  lexer.KEYWORDS[word] = true
end

---@param source string
---@param at integer
---@return clw.internal.LuaToken?
local function string_at(source, at)
  local opener = source:match("^%[=*%[", at) or source:match("^[\"']", at)
  if not opener then return nil end
  local start = at + #opener
  local stop ---@type integer?
  if #opener > 1 then
    stop = source:find((opener:gsub("%[", "]")), start, true)
  else
    stop = source:find("[\\" .. opener .. "]", start)
    while stop and source:sub(stop, stop) == "\\" do
      stop = source:find("[\\" .. opener .. "]", stop + 2)
    end
  end
  return { kind = "string", text = source:sub(start, (stop or 0) - 1), opener = opener, unfinished = not stop,
    first = at, last = stop and stop + #opener - 1 or #source }
end

---@param source string
---@param at integer
---@return clw.internal.LuaToken
local function word_at(source, at)
  local name, number = source:match("^[A-Za-z_][A-Za-z0-9_]*", at), source:match("^%.?%d[%w.]*", at)
  local text = name or number or source:match("^%.%.%.?", at) or source:match("^[=~<>]=", at)
    or source:match("^::", at) or source:sub(at, at)
  local kind = name and not lexer.KEYWORDS[name] and "name" or number and "number" or text
  return { kind = kind, text = text, first = at, last = at + #text - 1 }
end

---@param source string
---@return clw.internal.LuaToken[] tokens
---@return boolean ends_in_comment
function lexer.tokens(source)
  local tokens, at = {}, source:find("%S")
  while at do
    local last
    if source:find("^%-%-", at) then
      local long = source:find("^%[", at + 2) and string_at(source, at + 2)
      last = long and not long.unfinished and long.last or not long and source:find("\n", at, true)
      if not last then return tokens, true end
    else
      tokens[#tokens + 1] = string_at(source, at) or word_at(source, at)
      last = tokens[#tokens].last
    end
    at = source:find("%S", last + 1)
  end
  return tokens, false
end

---Adds the cause to an error's text, if an index such as `x[at[i]]` has ended a `[[` string of the source.
---@param message string
---@param source string
---@return string
function lexer.explain_cut_string(message, source)
  for _, token in ipairs((lexer.tokens(source))) do
    local index = token.opener == "[[" and not token.unfinished
      and (token.text:match("[^\n]*$") .. "]]"):match("[%w_]+%b[]$")
    if index then
      local line = select(2, source:sub(1, token.last):gsub("\n", "")) + 1
      return ("%s\n  hint: the ]] of %s in line %d ends the [[ string; write the string as [=[ ... ]=]")
        :format(message, index, line)
    end
  end
  return message
end

return lexer
