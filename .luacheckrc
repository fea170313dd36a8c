std = "lua54"
max_line_length = 120
include_files = { "**/*.lua", "bin/*", "rockspec/*.rockspec", ".busted", ".luacheckrc" }
exclude_files = { "build/", ".?*/" }

-- A to-be-closed variable is in use even when nothing reads it; such a name starts with an underscore.
ignore = { "211/_.*" }

files["spec/"] = { std = "+busted" }
-- Definitions for editors have no bodies.
files["lua/clw/types/"] = { unused = false }
