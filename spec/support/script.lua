-- Whole scripts in a child process, for what depends on the environment or on how a process ends.
local h = require "spec.support.helper"

-- One line, so that the script's own line numbers stay true.
local PRELUDE = 'local clw, checks, kernels = require "clw", require "spec.support.checks", '
  .. 'require "spec.support.kernels"; local raises, contains = checks.raises, checks.contains; '

local script = {}

--- Like `h.run_lua`, with `clw`, `checks`, `kernels`, `raises` and `contains` defined.
function script.run(source, options) return h.run_lua(PRELUDE .. source, options) end

--- The same, asserting that the script succeeds.
function script.passes(source, options) return h.exits(script.run(source, options)) end

return script
