std = "lua54"
max_line_length = 120
include_files = { "**/*.lua", "bin/*", "rockspec/*.rockspec", ".busted", ".luacheckrc" }
exclude_files = { "build/", ".?*/" }

files["spec/"] = { std = "+busted" }
-- Definitions for editors have no bodies.
files["lua/clw/types/"] = { unused = false }
