-- The part of spec/support/scenarios.lua that is about images, samplers and pipes.
local scenarios = {}

local function has_images(device) return device.image_support end

local function expect(holder, bytes) assert(holder:read():tobytes() == bytes, "wrong pixels") end

local function images(_, ctx)
  return function()
    assert(#ctx:image_formats() > 0, "the formats were lost")
    local first = ctx:image { width = 2, height = 1, data = { 1, 2, 3, 4, 5, 6, 7, 8 } }
    local second, buffer = ctx:image { width = 2, height = 1 }, ctx:buffer("uchar4", 1)
    expect(second, "\0\0\0\0\0\0\0\0")
    first:read(buffer, { origin = { 1, 2 } })
    second:write(first):write(buffer, { extent = { 1, 1 } }):fill(1, { origin = { 1, 2 } })
    do
      local map <close> = second:map()
      map:set(1, "x", 9)
    end
    expect(second, "\9\6\7\8\255\255\255\255")
    assert(second.element_size == 4 and ctx:sampler().filter_mode == "nearest", "a query was lost")
  end
end

scenarios.images = {
  only_user_of = "clEnqueueMapImage",
  needs = function(device) return has_images(device) and device.host_unified_memory end,
  prepare = images,
}
scenarios.images_on_a_discrete_device = { needs = has_images, prepare = images, pose = { "discrete" } }

scenarios.images_over_buffers = {
  needs = has_images,
  prepare = function(_, ctx)
    local twice = ctx:kernel [[
      kernel void twice(read_only image1d_buffer_t from, write_only image1d_buffer_t to) {
        write_imageui(to, 0, 2 * read_imageui(from, 0));
      }]]
    return function()
      local from = ctx:image { dtype = "uchar", buffer = ctx:buffer("uchar4", 1) }
      local to = ctx:image { dtype = "uchar", buffer = ctx:buffer("uchar4", 1025):slice(1025) }
      twice(1, from:fill { 1, 2, 3, 4 }, to)
      expect(to, "\2\4\6\8")
    end
  end,
}

scenarios.pipes = {
  pose = { "pipes" },
  prepare = function(_, ctx)
    return function() assert(ctx:pipe("int", 4).max_packets == 4, "a query was lost") end
  end,
}

return scenarios
