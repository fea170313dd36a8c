local h = require "spec.support.helper"
local layer = require "spec.support.layer"
local private = require("clw.core").private

local SOURCE = "kernel void set(global int *x, long offset, int value) { x[offset + get_global_id(0)] = value; }"

describe("a kernel that binds whole buffers", function()
  for _, debug in ipairs { false, true } do
    it("gets the memory behind a view that starts anywhere" .. (debug and ", in debug mode" or ""), function()
      local ctx = h.context { debug = debug }
      local set = private.bind_whole_buffers(ctx:kernel(SOURCE))
      for _, memory in ipairs { ctx:buffer("int", 6), ctx:svm("int", 6, { fallback = true }) } do
        local view = memory:slice(4, 5)
        set(#view, view, view.offset, 7)
        assert.same({ 0, 0, 0, 7, 7, 0 }, memory:totable())
      end
    end)
  end

  it("is ordered, and checked against maps, by the view alone", function()
    local ctx = h.context()
    local set, memory = private.bind_whole_buffers(ctx:kernel(SOURCE)), ctx:buffer("int", { 1, 2, 3, 4 })
    local go, queue = ctx:user_event(), ctx:queue()
    set({ 1, queue = queue, wait = go }, memory:slice(4, 4), 3, 9)
    do
      local first <close> = memory:slice(1, 2):map()
      set(1, memory:slice(3, 3), 2, 8)
      assert.equal(8, memory[3])
      assert.equal(2, first[2])
      h.raises("clw-memory-mapped", set, 1, memory:slice(2, 3), 1, 0)
    end
    go:complete()
    assert.same({ 1, 2, 8, 9 }, memory:totable())
  end)

  it("needs no sub-buffer #layer", function()
    layer.run(([[
      local ctx = clw.context { debug = false }
      local set = require("clw.core").private.bind_whole_buffers(ctx:kernel(%q))
      local memory = ctx:buffer("int", 2048)
      layer.forbid("clCreateSubBuffer")
      set(1024, memory:slice(1025), 1024, 7)
      assert.same({ 0, 7 }, memory:slice(1024, 1025):totable())
    ]]):format(SOURCE))
  end)

  it("lets an op use one half of a buffer while the other is mapped", function()
    local both = h.context():buffer("float", 2048):fill(1)
    local _ <close> = both:slice(1, 1024):map()
    assert.equal(1024, require("clw").ops.sum(both:slice(1025)))
  end)
end)
