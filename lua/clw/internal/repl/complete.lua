-- What Tab does.
local arguments = require "clw.internal.repl.arguments"
local builtin = require "clw.internal.program.builtin"
local lexer = require "clw.internal.repl.lexer"
local resolve = require "clw.internal.repl.resolve"
local text = require "clw.internal.text"
local topics = require "clw.internal.help.topics"

local MOST_LISTED = 200

---@class clw.internal.Choices
---@field prefix string What has been typed.
---@field names string[]
---@field suffix? string Follows the name if it is the only one.

---@param list string[]
---@param set table<any, any>
---@return string[] list
local function add_keys(list, set)
  for key in next, set do
    if type(key) == "string" then list[#list + 1] = key end
  end
  return list
end

---@param names string[]
---@return string[]
local function identifiers(names)
  local kept = {}
  for _, name in ipairs(names) do
    if name:find("^[A-Za-z_][A-Za-z0-9_]*$") and not lexer.KEYWORDS[name] then kept[#kept + 1] = name end
  end
  return kept
end

---@param token clw.internal.LuaToken An unfinished string.
---@return clw.internal.Choices
local function files(token)
  local folder, prefix = token.text:match("^(.-)([^/]*)$")
  local special, names = "[\\" .. token.opener .. "]", {}
  for _, name in ipairs(require("clw.optional.editline").list(folder == "" and "." or folder:gsub("\\(.)", "%1"))) do
    local is_hidden = name:find("^%.") and not prefix:find("^%.") or name == "./"
    if not is_hidden and utf8.len(name) and not name:find("[\0-\31\127]") then
      names[#names + 1] = name:gsub(special, "\\%0")
    end
  end
  return { prefix = prefix, names = names, suffix = token.opener }
end

---@param scope clw.internal.Scope
---@param tokens clw.internal.LuaToken[] The last is an unfinished string.
---@return clw.internal.Choices
local function in_string(scope, tokens)
  local token, names = tokens[#tokens], {}
  local type, callee = arguments.type_at(scope, tokens, #tokens)
  local member = callee and callee.member
  if callee and member and member.name == "kernel" and member.owner.name == "clw.Program" then
    names = resolve.kernel_names(callee.owner)
  elseif member and member.name == "help" then
    names = topics.names()
  elseif type:find("clw.Dtype", 1, true) then
    for name in pairs(builtin.NUMERIC) do names[#names + 1] = name:match("^%a+$") end
  elseif #tokens > 2 and tokens[#tokens - 1].kind == "[" then
    names = resolve.names(resolve.expression(scope, tokens, #tokens - 2), ".")
  else
    for literal in resolve.expand(type):gmatch('"(.-)"') do names[#names + 1] = literal end
    if #names == 0 then return files(token) end
  end
  return { prefix = token.text, names = names, suffix = token.opener }
end

---@param scope clw.internal.Scope
---@param tokens clw.internal.LuaToken[] Those before the word.
---@param prefix string
---@return clw.internal.Choices?
local function in_code(scope, tokens, prefix)
  local before = tokens[#tokens] and tokens[#tokens].kind
  if before == "." or before == ":" then
    local names = resolve.names(resolve.expression(scope, tokens, #tokens - 1), before)
    return { prefix = prefix, names = identifiers(names) }
  end
  local opener, starts = arguments.enclosing(tokens, #tokens + 1)
  if opener and tokens[opener].kind == "{" and starts[#starts] > #tokens then
    local given, names = {}, {}
    for index = 1, #starts - 1 do
      local after = tokens[starts[index] + 1]
      if after and after.kind == "=" then given[tokens[starts[index]].text] = true end
    end
    for _, option in ipairs(arguments.options((arguments.type_at(scope, tokens, opener)))) do
      if not given[option.name] and option.name:sub(1, #prefix) == prefix then names[#names + 1] = option.name end
    end
    names = identifiers(names)
    if names[1] then return { prefix = prefix, names = names, suffix = " = " } end
  end
  if prefix == "" then return nil end
  local names = add_keys(resolve.names({ value = _G }, "."), scope.variables)
  for index = 2, #tokens do -- What this entry has declared so far.
    local keyword = tokens[index - 1].kind
    if keyword == "local" or keyword == "for" then names[#names + 1] = tokens[index].text end
  end
  return { prefix = prefix, names = add_keys(identifiers(names), lexer.KEYWORDS) }
end

---@param scope clw.internal.Scope
---@param source string The entry, up to the cursor.
---@return clw.internal.Choices? choices Nil where a tab is a tab.
local function choices_at(scope, source)
  local topic = source:match("^%s*%?%s*(%S*)$")
  if topic then
    local names = topics.names()
    local choices = topic:find("^[%w_.:]+$") and choices_at(scope, topic) or { prefix = "", names = {} }
    for _, name in ipairs(choices.names) do
      if not lexer.KEYWORDS[name] then names[#names + 1] = topic:sub(1, #topic - #choices.prefix) .. name end
    end
    -- Members are offered once their owner is typed.
    for index, name in ipairs(names) do names[index] = name:sub(1, (name:find("[.:]", #topic + 1) or 0) - 1) end
    return { prefix = topic, names = names }
  end
  local tokens, in_comment = lexer.tokens(source)
  local last = tokens[#tokens]
  if in_comment or not last or source:find("\n[ \t]*$") then
    return nil
  elseif last.unfinished then
    return #last.opener == 1 and in_string(scope, tokens) or nil
  elseif last.last == #source and (last.kind == "name" or lexer.KEYWORDS[last.kind]) then
    return in_code(scope, tokens, table.remove(tokens).text)
  end
  return in_code(scope, tokens, "")
end

---@param names string[]
---@param width integer
---@return string
local function listing(names, width)
  local count, widest, rows = math.min(#names, MOST_LISTED), 0, {}
  for index = 1, count do widest = math.max(widest, text.width(names[index])) end
  local height = math.ceil(count / math.max(width // (widest + 2), 1))
  for index = 1, count do
    local row = (index - 1) % height + 1
    rows[row] = rows[row] or {}
    table.insert(rows[row], names[index])
  end
  return text.columns(rows) .. (#names > count and ("\n... %d more"):format(#names - count) or "")
end

---@param scope clw.internal.Scope
---@param source string The entry, up to the cursor.
---@param width integer Of the terminal.
---@return string insertion
---@return string? listing The choices, if there are several and they have nothing more in common.
return function(scope, source, width)
  local choices = choices_at(scope, source)
  if not choices then return "\t" end
  local prefix, matches = choices.prefix, {}
  for _, name in ipairs(choices.names) do
    if name:sub(1, #prefix) == prefix and (prefix ~= "" or not name:find("^__")) then matches[name] = true end
  end
  local names = text.keys(matches)
  if #names <= 1 then
    local name = names[1]
    return name and name:sub(#prefix + 1) .. (not name:find("/$") and choices.suffix or "") or ""
  end
  local common = names[1]
  for _, name in ipairs(names) do
    while name:sub(1, #common) ~= common do common = common:sub(1, utf8.offset(common, -1) - 1) end
  end
  if #common > #prefix then return common:sub(#prefix + 1) end
  return "", listing(names, width)
end
