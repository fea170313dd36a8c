local clw = require "clw"
local h = require "spec.support.helper"
local kernels = require "spec.support.kernels"

local SOURCE = [[
// Counts the visits to each point of a grid, and records how the first work-item sees the launch.
kernel void survey(global int *visits, global long *seen, int width, int height) {
  size_t x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1);
  size_t z = get_global_id(2) - get_global_offset(2);
  visits[(z * height + y) * width + x] += 1;
  if (x + y + z > 0) return;
  seen[0] = get_work_dim();
  for (int axis = 0; axis < 3; axis++) {
    seen[1 + axis] = get_global_size(axis);
    seen[4 + axis] = get_local_size(axis);
    seen[7 + axis] = get_global_id(axis);
  }
}

__attribute__((reqd_work_group_size(4, 2, 1)))
kernel void fixed(global int *group) {
  if (get_global_id(0) + get_global_id(1) == 0) vstore2((int2)(get_local_size(0), get_local_size(1)), 0, group);
}

kernel void nothing(void) {}
]]

describe("a launch", function()
  local ctx, k
  setup(function()
    ctx = h.shared_context()
    k = ctx:program(SOURCE):kernels()
  end)

  local function survey(range, width, height, depth)
    local visits, seen = ctx:buffer("int", width * (height or 1) * (depth or 1)), ctx:buffer("long", 10)
    k.survey(range, visits, seen, width, height or 1)
    assert.same(h.list(#visits, 1), visits:totable())
    return {
      dimensions = seen[1], size = seen:slice(2, 4):totable(), group = seen:slice(5, 7):totable(),
      offset = seen:slice(8, 10):totable(),
    }
  end

  it("visits each point of a count once, with a legal group of its own choice", function()
    for _, count in ipairs { 1, 4099, 8192 } do
      local seen = survey(count, count)
      assert.same({ 1, { count, 1, 1 }, 0 }, { seen.dimensions, seen.size, count % seen.group[1] })
    end
  end)

  it("takes up to three dimensions, a group and an offset", function()
    assert.same({ dimensions = 2, size = { 6, 4, 1 }, group = { 3, 2, 1 }, offset = { 0, 8, 0 } },
      survey({ 6, 4, group = { 3, 2 }, offset = { 0, 8 } }, 6, 4))
    assert.same({ 2, 3, 5 }, survey({ 2, 3, 5 }, 2, 3, 5).size)
    assert.same({ 3, 1, 1 }, survey({ 9, group = 3 }, 9).group)
  end)

  it("keeps a large offset exact, or refuses it where the driver would cut it to an int", function()
    assert.equal((1 << 31) - 1, survey({ 1, offset = { (1 << 31) - 1 } }, 1).offset[1])
    for _, offset in ipairs { 1 << 31, (1 << 32) + 5 } do
      if h.driver == "nvidia" then
        local err = h.raises("clw-gpu-limit-exceeded", survey, { 1, offset = { offset } }, 1)
        assert.same({ offset, (1 << 31) - 1 }, { err.requested, err.available })
      else
        assert.equal(offset, survey({ 1, offset = { offset } }, 1).offset[1])
      end
    end
  end)

  it("pads the range to whole groups with round_up", function()
    assert.same({ 6, 4, 1 }, survey({ 4, 3, group = { 3, 2 }, round_up = true }, 6, 4).size)
    assert.same({ 6, 4, 1 }, survey({ 6, 4, group = { 3, 2 }, round_up = true }, 6, 4).size)
  end)

  it("does nothing for an empty range, but still checks its arguments and honours `wait`", function()
    local visits, seen, gate = ctx:buffer("int", 1), ctx:buffer("long", 10), ctx:user_event()
    for _, range in ipairs { 0, { 0 }, { 4, 0 }, { 0, group = 4, round_up = true } } do
      k.survey:launch(range, visits, seen, 1, 1):wait()
    end
    assert.equal(0, visits[1])
    h.raises("clw-invalid-kernel-arg", k.survey, 0, visits)
    local event = k.nothing:launch { 0, wait = { gate } }
    local early = event.done
    gate:complete()
    assert.is_false(early)
    event:wait(30)
  end)

  it("uses the group that the kernel requires, and refuses another", function()
    local group = ctx:buffer("int", 2)
    k.fixed({ 8, 4 }, group)
    assert.same({ 4, 2 }, group:totable())
    h.contains(h.raises("clw-invalid-work-group-size", k.fixed, { 8, 4, group = { 2, 4 } }, group).hint, "4", "2")
    h.raises("clw-invalid-work-group-size", k.fixed, { 6, 4 }, group)
    h.raises("clw-invalid-work-group-size", k.fixed, 8, group)
  end)

  it("refuses a group that is 0, has other dimensions or does not divide the range", function()
    h.contains(h.raises("clw-invalid-work-group-size", k.nothing, { 100, group = 16 }), "100", "16", "round_up")
    for _, range in ipairs {
      { 8, group = 0 }, { 8, group = 0, round_up = true }, { 8, 8, group = { 2, 0 } }, { 8, group = { 2, 2 } },
      { 8, 8, group = { 2 } }, { 8, 8, group = 2 }, { 8, group = {} }, { 8, group = 16 }, { 8, group = -2 },
    } do
      assert.is_false(h.raises("clw-invalid-work-group-size", k.nothing, range):is("clw-gpu-limit-exceeded"))
    end
  end)

  it("refuses a malformed range", function()
    for _, range in ipairs {
      -1, 1.5, 0 / 0, math.huge, "4", true, {}, { 1, 1, 1, 1 }, { 4, -1 }, { 4, "4" }, { 4, offset = { -1 } },
      { 4, offset = { 0, 0 } }, { 4, 4, offset = { 0.5, 0 } }, { 4, round_up = 1 }, { group = 4 }, { 4, nil, 4 },
    } do
      h.raises("clw-invalid-argument", k.nothing, range)
    end
    h.contains(h.raises("clw-invalid-argument", k.nothing), "range")
    h.contains(h.raises("clw-invalid-argument", k.survey, ctx:buffer("int", 1), ctx:buffer("long", 10), 1, 1), "range")
  end)

  it("returns nothing when called, and an event from launch", function()
    assert.equal(0, select("#", k.nothing(1)))
    assert.equal("ndrange_kernel", k.nothing:launch(1):wait().command_type)
  end)

  it("makes no garbage", function()
    local add, buffer = kernels.of(ctx).add, ctx:buffer("int", 1)
    local range = { 1, group = { 1 }, queue = ctx:queue(), wait = {} }
    local function launch(times)
      for _ = 1, times do
        add(1, buffer, 1, 1)
        add(range, buffer, 1, 1)
      end
    end
    collectgarbage("stop")
    finally(function() collectgarbage("restart") end)
    launch(10)
    local before = collectgarbage("count")
    launch(500)
    local growth = collectgarbage("count") - before
    assert.equal(0, growth)
    assert.equal(1020, buffer[1])
  end)

  it("keeps each launch's own arguments while they wait behind a user event", function()
    local add, gate = kernels.of(ctx).add, ctx:user_event()
    local buffers = h.list(3, function() return ctx:buffer("int", 1) end)
    for i, buffer in ipairs(buffers) do add({ 1, wait = { gate } }, buffer, 1, 10 * i) end
    local free = ctx:buffer("int", 1)
    add({ 1, queue = ctx:queue() }, free, 1, 7)
    gate:complete()
    add(1, free, 1, 7)
    assert.same({ 10, 20, 30, 14 }, { buffers[1][1], buffers[2][1], buffers[3][1], free[1] })
  end)

  it("runs the first script of the manual", function()
    local saxpy = ctx:kernel [[
      kernel void saxpy(float a, global const float *x, global float *y) {
        size_t i = get_global_id(0);
        y[i] += a * x[i];
      }]]
    local x, y = ctx:buffer("float", { 1, 2, 3 }), ctx:buffer("float", 3)
    saxpy(#x, 2, x, y)
    assert.same({ 2, 4, 6 }, y:totable())
    assert.same({ "saxpy", ctx, "number" }, { saxpy.name, saxpy.context, type(saxpy.work_group_size) })
    assert.is_true(clw.now() > 0)
  end)
end)
