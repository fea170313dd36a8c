-- Turns the manual's page of errors into a Lua module, for clw.help: each section's text without its example.
--   lua5.4 scripts/embed_errors.lua OUTPUT docs/errors.md

local output = assert(arg[1], "usage: embed_errors.lua OUTPUT PAGE.md")
local page <close> = assert(io.open(arg[2], "rb"))

local lines = { "-- Generated from docs/errors.md by scripts/embed_errors.lua.", "return {" }
for heading, body in page:read("a"):gsub("\n## ", "\0"):gmatch("\0([^\n]*)([^\0]*)") do
  local paragraphs = {}
  for paragraph in body:gsub("```.-```", ""):gsub("\n\n", "\0"):gmatch("%s*([^\0]*[^%s\0])") do
    paragraphs[#paragraphs + 1] = paragraph:gsub("\n", " "):gsub("%[([^]]*)%]%b()", "%1"):gsub("%*%*", "")
  end
  lines[#lines + 1] = ("  [%q] = %q,"):format(heading, table.concat(paragraphs, "\n"))
end
lines[#lines + 1] = "}\n"

local file = assert(io.open(output, "wb"))
assert(file:write(table.concat(lines, "\n")))
assert(file:close())
