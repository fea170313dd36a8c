-- Catches clw-gpu-oom, and goes on with a smaller batch.
local clw = require "clw"

local ctx <close> = clw.context { budget = "8MiB" }
local weights = ctx:buffer("float", 1 << 20, { label = "weights" })

---Allocates as large a batch as fits, halving it until one does.
---@param count integer
local function largest_batch(count)
  while true do
    local batch, err = clw.try(ctx.buffer, ctx, "float", count, { label = "batch" })
    if batch then return batch end
    if not err:is("clw-gpu-oom") or count == 1 then error(err) end
    print(err)
    print(("-> %d bytes were asked for and %d are free; trying half\n"):format(err.requested, err.available))
    count = count // 2
  end
end

-- The failures cost nothing: the context and its buffers are as they were.
weights[1] = 0.5
local batch = largest_batch(3 << 20)
batch:fill(2)
assert(#batch == 3 << 18 and batch[#batch] * weights[1] == 1)
print(ctx:memory())
