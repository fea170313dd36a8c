local Channel = require "clw.internal.tile.channel"
local assert = require "luassert"
local h = require "spec.support.helper"

local support = {}

---How many bytes of host arrays the tiles take to the device while `work` runs, and the files that it makes.
function support.traffic(work)
  local sources = require "clw.internal.stream.sources"
  local load, temporary, read, temporaries = Channel.load, sources.temporary, 0, 0
  local _ <close> = setmetatable({}, { __close = function() Channel.load, sources.temporary = load, temporary end })
  function Channel.load(channel, flight)
    load(channel, flight)
    if channel.stream.uploaded then read = read + channel.window.size end
  end
  function sources.temporary(...)
    temporaries = temporaries + 1
    return temporary(...)
  end
  work()
  return read, temporaries
end

---Equal shapes, types and bytes; with a tolerance, nearly equal numbers.
function support.same(got, want, tolerance, note)
  note = note or ""
  if type(want) == "userdata" then
    assert.same({ want.dtype, { table.unpack(want.shape) } }, { got.dtype, { table.unpack(got.shape) } }, note)
    if got:tobytes() == want:tobytes() then return end
    got, want = got:totable(), want:totable()
  else
    got, want = { got }, { want }
  end
  for at, value in ipairs(want) do
    local near = tolerance and math.abs(got[at] - value) <= tolerance * math.max(math.abs(value), 1)
    if not (near or got[at] == value or value ~= value and got[at] ~= got[at]) then
      error(("%s: element %d is %s, not %s"):format(note, at, got[at], value), 2)
    end
  end
end

---Fails if the context holds any device memory that the script does not.
function support.check_idle(ctx)
  h.collect()
  ctx:finish()
  assert.equal(0, ctx:memory().used)
end

return support
