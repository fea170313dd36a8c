local clw = require "clw"
local corpus = require "spec.check.corpus"
local h = require "spec.support.helper"
local sanitize = require "clw.internal.sanitize"
local sanitizing = require "spec.check.sanitizing"

describe("the sanitizer, on a corpus", function()
  local ctx, program
  before_each(function() h.needs(h.driver ~= "rusticl", "a compiler that survives this kernel") end)
  setup(function()
    if not sanitizing.is_possible() or h.driver == "rusticl" then return end
    ctx = h.shared_context { sanitize = true }
    program = ctx:program { file = h.write_file(h.shared_temp_dir() .. "/corpus.cl", corpus.source) }
  end)

  -- A driver takes long to prepare each kernel's first launch, so it gets them only under soak.
  local function launch(name, bug)
    local kernel, numbers = program:kernel(name), ctx:buffer("int", h.list(32, function(i) return i - 1 end))
    local run = h.soak and kernel or function(...) sanitize.try_launch(kernel, ...) end
    run({ 32, group = 16 }, numbers, ctx:buffer("int", 32), clw.local_mem("int", 16), bug)
  end

  local function is_clean(name)
    local counts, said = sanitizing.watch(launch, name, 0)
    assert.same({ clean = 1 }, counts, said)
  end

  for _, case in ipairs(corpus) do
    it(("finds %s, and passes its twin"):format(case[1]), function()
      sanitizing.needs_oclgrind()
      local err = sanitizing.faults(case[2], launch, case[1], 1)
      assert.equal(case[1], err.kernel)
      h.contains(err.message, ("corpus.cl:%d:"):format(case.line), case[3]:match("[^\n]*$"))
      is_clean(case[1])
    end)
  end

  for _, case in ipairs(corpus.innocent) do
    it("passes " .. case[1], function()
      sanitizing.needs_oclgrind()
      is_clean(case[1])
    end)
  end
end)
