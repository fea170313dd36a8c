-- The way from the trees to ../stream, which builds on them, and loads only when a script first streams something.
return setmetatable({}, { __index = function(_, name) return require("clw.internal.stream")[name] end })
  --[[@as clw.internal.Streams]]
