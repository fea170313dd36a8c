-- Rewrites files that assign to a `for` variable, which Lua 5.5 refuses: the loop gets a local of the same name.
--   lua5.5 scripts/shadow_loop_variables.lua FILE...

---@param lines string[]
---@param from integer The line of the assignment.
---@param name string
---@return boolean found
local function shadow(lines, from, name)
  for number = from, 1, -1 do
    local head, rest = lines[number]:match("^(%s*for%s+" .. name .. "%f[^%w_].-%sdo)(%s*)$")
    if head then
      lines[number] = ("%s local %s = %s%s"):format(head, name, name, rest)
      return true
    end
  end
  return false
end

for _, path in ipairs(arg) do
  local lines = {}
  for line in io.lines(path) do lines[#lines + 1] = line end
  while true do
    local _, problem = load(table.concat(lines, "\n"), "@" .. path)
    if not problem then break end
    local number, name = problem:match(":(%d+): attempt to assign to const variable '(.-)'")
    assert(number and shadow(lines, tonumber(number) --[[@as integer]], name), problem)
  end
  local file <close> = assert(io.open(path, "w"))
  assert(file:write(table.concat(lines, "\n"), "\n"))
end
