-- Short scripts that between them use every OpenCL call that clw makes, for spec/support/walk.lua to break.
--
-- `prepare(clw, ctx)` runs undisturbed and returns the script, which checks its own results. `pose` is for the layer.
-- `builds`, `makes_context` and `copies_much` mark what can be slow.
-- `first_use` gives each run a new Lua state, and no `ctx`.
-- `needs(device)` says whether it can run; where it cannot, the calls that it is the `only_user_of` go unused.
local scenarios = {}

local function expect(memory, ...)
  local values = memory:totable()
  for i = 1, math.max(#values, select("#", ...)) do
    if values[i] ~= select(i, ...) then error(("a wrong result: element %d is %s"):format(i, values[i]), 2) end
  end
end

local SCALE = [[
  kernel void scale(int factor, global const int *x, global int *y) {
    y[get_global_id(0)] = factor * x[get_global_id(0)];
  }]]

scenarios.discovery = {
  first_use = true,
  prepare = function(clw)
    return function()
      local platform = clw.platforms()[1]
      local device = platform:devices()[1]
      assert(platform.name and device.max_mem_alloc_size > 0 and device.platform == platform, "a query was lost")
      assert(clw.device().max_work_group_size > 0 and #clw.devices() > 0, "a device was lost")
    end
  end,
}

local function contexts(clw)
  return function()
    local ctx <close> = clw.context { budget = "1MiB" }
    local queue = ctx:queue { profiling = false }
    local buffer = ctx:buffer("int", 2)
    buffer:fill(3, { queue = queue })
    queue:flush()
    assert(ctx.num_devices == 1 and queue.reference_count > 0 and buffer.flags, "a query was lost")
    expect(buffer, 3, 3)
  end
end

scenarios.contexts = { prepare = contexts, makes_context = true }
scenarios.contexts_on_opencl_1_2 = { prepare = contexts, makes_context = true, pose = { "opencl_1_2" } }

scenarios.sub_devices = {
  only_user_of = "clRetainDevice clReleaseDevice clCreateSubDevices",
  needs = function(device) return device.partition_max_sub_devices > 1 end,
  prepare = function(_, ctx)
    return function() assert(ctx.device:partition({ equally = 1 })[1].max_compute_units == 1, "a wrong sub-device") end
  end,
}

scenarios.wrapping = {
  prepare = function(clw, ctx)
    local scale = ctx:kernel(SCALE)
    return function()
      local buffer = ctx:buffer("int", { 1, 2 })
      local event = scale:launch(2, 2, buffer, buffer):wait()
      expect(clw.wrap("buffer", buffer.handle, { dtype = "int" }), 2, 4)
      clw.wrap("event", event.handle):wait()
      clw.wrap("queue", ctx.default_queue.handle):finish()
      assert(clw.wrap("context", ctx.handle).device.name == clw.wrap("device", ctx.device.handle).name)
      assert(clw.wrap("program", scale.program.handle).num_kernels == 1, "a query was lost")
      assert(clw.wrap("kernel", scale.handle).name == "scale", "a query was lost")
    end
  end,
}

scenarios.host_arrays = {
  prepare = function(clw)
    return function()
      local point = clw.struct("point", { { "x", "int" }, { "weights", "float", 2 } })
      local points = clw.array(point, { { x = 1 }, { x = 2, weights = { 3, 4 } } })
      assert(points[2].weights[2] == 4, "a wrong result")
      local matrix = clw.array("int", { { 1, 2 }, { 3, 4 } })
      expect(clw.array("float", matrix:rows(2)), 3, 4)
      expect(clw.array("int", { bytes = matrix:reshape(4):slice(1, 2):tobytes() }), 1, 2)
      local ok, err = clw.try(matrix.slice, matrix, 9, 9)
      if not ok and err.code ~= "clw-out-of-range" then error(err) end
    end
  end,
}

scenarios.copies = {
  prepare = function(clw, ctx)
    return function()
      local a, b = ctx:buffer("int", { 1, 2, 3, 4 }), ctx:buffer("int", 4, { label = "b" })
      b:slice(1, 2):write(a:slice(3, 4))
      b[4] = 9
      expect(b, 3, 4, 0, 9)
      local pinned = ctx:pinned("int", 4)
      a:fill(7)
      a:read_async(pinned)
      b:write_async(pinned):wait()
      expect(b, 7, 7, 7, 7)
      do
        local mapped <close> = a:map()
        mapped[1] = 5
      end
      expect(a:read(clw.array("int", 4)), 5, 7, 7, 7)
      a:release()
      ctx:trim()
    end
  end,
}

scenarios.rectangles = {
  prepare = function(clw, ctx)
    return function()
      local matrix, column = ctx:buffer("int", { shape = { 2, 2 } }), { origin = { 1, 2 }, extent = { 2, 1 } }
      matrix:write(clw.array("int", { { 5 }, { 6 } }), column)
      expect(matrix:read(column), 5, 6)
      expect(matrix:read(ctx:buffer("int", { shape = { 2, 1 } }), column), 5, 6)
      expect(matrix, 0, 5, 0, 6)
    end
  end,
}

scenarios.rectangles_row_by_row = { prepare = scenarios.rectangles.prepare, pose = { "no_rectangles" } }

scenarios.pinning_by_extension = {
  prepare = function(clw, ctx)
    require("clw.core").private.force_quirks(ctx.device, "pinning_takes_card_memory")
    return function()
      local pinned <close> = ctx:pinned("int", { 1, 2 })
      local buffer <close> = ctx:buffer(pinned)
      expect(clw.array(buffer), 1, 2)
    end
  end,
}

scenarios.staged_copies = {
  copies_much = true,
  pose = { "discrete" },
  prepare = function(clw, ctx)
    local source, copy = clw.array("int", 5 << 20), clw.array("int", 5 << 20)
    local STEP, round = 1 << 16, 0
    return function()
      round = round + 1
      for i = 1, #source, STEP do source[i] = round + i end
      local buffer <close> = ctx:buffer(source)
      buffer:read(copy)
      for i = 1, #source, STEP do assert(copy[i] == round + i, "a wrong result") end
    end
  end,
}

local function launches(clw, ctx)
  local scale, round = ctx:kernel(SCALE), 0
  local aligned = ctx.device.mem_base_addr_align // 32 + 1
  return function()
    round = round + 1
    local x, y = ctx:buffer("int", { 1, 2 }), ctx:buffer("int", aligned + 1):slice(aligned, -1)
    scale(2, round, x, y)
    local event = scale:launch({ 2, queue = ctx:queue() }, 2, y, x)
    clw.wait { event }
    assert(event.duration >= 0 and event.command_type and scale.program:kernel("scale").work_group_size > 0)
    expect(x, 2 * round, 4 * round)
  end
end

scenarios.launches = { prepare = launches }
scenarios.launches_in_debug_mode = { prepare = launches, context = { debug = true } }
scenarios.protected_launches = {
  prepare = launches,
  context = { protect = true },
  only_user_of = "clEnqueueNativeKernel clSetMemObjectDestructorCallback",
  needs = function(device) return require("clw.core").private.quirks(device).fixed_worker_threads end,
}

scenarios.events = {
  prepare = function(clw, ctx)
    require("clw.core").private.force_quirks(ctx.device, "unset_user_event_hangs")
    local scale = ctx:kernel(SCALE)
    return function()
      local x, called = ctx:buffer("int", { 1, 2 }), false
      local gate <close> = ctx:user_event()
      local held = scale:launch({ 2, wait = { gate } }, 3, x, x)
      held:on_complete(function() called = true end)
      local marker, barrier = ctx.default_queue:marker(), ctx.default_queue:barrier()
      gate:complete()
      clw.wait_any { marker, barrier }
      ctx:finish()
      expect(x, 3, 6)
      assert(called, "the callback was lost")
    end
  end,
}

scenarios.fences = {
  prepare = function(_, ctx)
    require("clw.core").private.force_quirks(ctx.device, "sticky_failures,late_callbacks,slow_pageable_reads")
    local scale, other = ctx:kernel(SCALE), ctx:queue()
    return function()
      local x, y = ctx:buffer("int", { 1, 2 }), ctx:buffer("int", 2)
      for _ = 1, 2 do
        local temporary <close> = ctx:buffer("int", 2)
        scale(2, 2, x, temporary)
        scale(2, 1, temporary, x)
      end
      scale({ 2, queue = other }, 3, x, y)
      for _, factor in ipairs { 1, 5, 1 } do scale(2, factor, y, y) end
      expect(y, 60, 120)
      scale(2, 2, x, x)
      ctx:finish()
      expect(x, 8, 16)
    end
  end,
}

scenarios.long_runs = {
  prepare = function(_, ctx)
    local scale = ctx:kernel(SCALE)
    return function()
      local x, y = ctx:buffer("int", { 1, 2 }), ctx:buffer("int", 2)
      for _ = 1, 19 do
        scale(2, -1, x, y)
        scale(2, 1, y, x)
      end
      expect(x, -1, -2)
    end
  end,
}

scenarios.spilling = {
  context = { budget = 16, spill = true },
  prepare = function(_, ctx)
    local scale = ctx:kernel(SCALE)
    local kept = ctx:buffer("int", { 1, 2 }) -- No failure may cost it its contents.
    return function()
      local x <close>, y = ctx:buffer("int", 2), ctx:buffer("int", 2)
      scale(2, 2, kept, x)
      scale(2, 3, x, y)
      expect(y, 6, 12)
      expect(x, 2, 4)
      expect(kept, 1, 2)
    end
  end,
}

scenarios.svm = {
  needs = function(device) return device.svm_capabilities and device.svm_capabilities.coarse_grain_buffer end,
  prepare = function(clw, ctx)
    local link = clw.struct("link", { { "value", "int*" } })
    local follow = ctx:kernel("kernel void follow(global link *l, global int *y) { y[0] = *l->value; }", {
      types = { link },
    })
    return function()
      local values, links, result = ctx:svm("int", { 1, 2 }), ctx:svm(link, 1), ctx:svm("int", 2)
      values[2] = 8
      links[1] = { value = values:pointer(2) }
      result:fill(4)
      follow(1, links, result)
      values:write(result)
      expect(ctx:buffer(values), 8, 4)
      assert(result[1] == 8, "a wrong result")
    end
  end,
}

scenarios.programs = {
  builds = true,
  prepare = function(_, ctx)
    return function()
      local binary = ctx:program(SCALE):binary()
      local x = ctx:buffer("int", { 1, 2 })
      ctx:program({ binary = binary }):kernel("scale")(2, 3, x, x)
      expect(x, 3, 6)
    end
  end,
}

scenarios.linking = {
  builds = true,
  prepare = function(_, ctx)
    return function()
      local program = ctx:link { ctx:program(SCALE, { compile_only = true }) }
      assert(program:kernel("scale").args[2].const, "a query was lost")
    end
  end,
}

scenarios.sub_groups = {
  pose = { "sub_groups" },
  prepare = function(_, ctx)
    local scale = ctx:kernel(SCALE)
    return function() assert(scale.max_num_sub_groups == 4, "a query was lost") end
  end,
}

-- kernel void k() {}, one instruction to a line.
local SPIR_V = string.pack("<" .. ("I4"):rep(30), table.unpack {
  0x07230203, 0x10000, 0, 5, 0,
  0x20011, 4, -- OpCapability Addresses
  0x20011, 6, -- OpCapability Kernel
  0x3000E, 2, 2, -- OpMemoryModel Physical64 OpenCL
  0x4000F, 6, 3, ("k"):byte(), -- OpEntryPoint Kernel %3 "k"
  0x20013, 1, -- %1 = OpTypeVoid
  0x30021, 2, 1, -- %2 = OpTypeFunction %1
  0x50036, 1, 3, 0, 2, -- %3 = OpFunction %1 None %2
  0x200F8, 4, -- %4 = OpLabel
  0x100FD, -- OpReturn
  0x10038, -- OpFunctionEnd
})

scenarios.spir_v = {
  builds = true,
  only_user_of = "clCreateProgramWithIL",
  needs = function(device) return (device.il_version or ""):find("SPIR-V", 1, true) end,
  prepare = function(_, ctx)
    return function() ctx:kernel({ il = SPIR_V }):launch(1):wait() end
  end,
}

scenarios.tiling = {
  pose = { "discrete" },
  prepare = function(clw, ctx)
    local scale = ctx:kernel(SCALE)
    return function()
      local y = clw.array("int", 3)
      clw.tile.run(scale, { rows = 2, progress = false }, 2, clw.array("int", { 1, 2, 3 }), clw.tile.output(y))
      expect(y, 2, 4, 6)
    end
  end,
}

local function deferral(_, ctx)
  local function script()
    local x <close> = ctx:buffer("float", { 1, 2 })
    local first <close>, doubled = x * 2, x * 2
    local second <close> = doubled:reshape(1, 2)
    x[{}] = first -- new storage
    local third <close> = x * 2
    x[1] = 0 -- a copy
    ctx:finish()
    expect(x, 0, 4)
    expect(first, 2, 4)
    expect(second, 2, 4)
    expect(third, 4, 8)
    doubled:release()
  end
  script()
  return script
end

scenarios.deferral = { prepare = deferral, builds = true }

for name, scenario in pairs(require "spec.image.scenarios") do scenarios[name] = scenario end

return scenarios
