-- A binary search tree built in Lua, from structs and pointers, and searched by a kernel.
local clw = require "clw"

local ctx <close> = clw.context()
if not (ctx.device.svm_capabilities or {}).coarse_grain_buffer then
  print(ctx.device.name .. " has no shared virtual memory, which stored pointers need")
  return
end

local node = clw.struct("node", { { "key", "int" }, { "left", "node*" }, { "right", "node*" } })

local contains = ctx:kernel([[
  kernel void contains(global const node *root, global const int *keys, global int *found) {
    size_t i = get_global_id(0);
    global const node *at = root;
    while (at && at->key != keys[i]) at = keys[i] < at->key ? at->left : at->right;
    found[i] = at != 0;
  }]], { types = { node } })

-- Returns a pointer to a balanced tree of the squares of first..last. A stored pointer keeps its target alive, so
-- nothing else has to hold the nodes.
local function tree_of_squares(first, last)
  if first > last then return clw.null end
  local middle = (first + last) // 2
  local left, right = tree_of_squares(first, middle - 1), tree_of_squares(middle + 1, last)
  return ctx:svm(node, { { key = middle * middle, left = left, right = right } }):pointer(1)
end

local root = tree_of_squares(1, 31)
print(("the root holds %d, and its left child %d"):format(root:get().key, root:get().left:get().key))

local keys, found = ctx:svm("int", 1000), ctx:svm("int", 1000)
for i = 1, #keys do keys[i] = i end
contains(#keys, root, keys, found)

-- Reading waits for the kernel and maps the memory.
local count = 0
for key, is_found in ipairs(found) do
  assert((is_found == 1) == (math.sqrt(key) % 1 == 0), "wrong answer for " .. key)
  count = count + is_found
end
print(("%d of %d keys are in the tree"):format(count, #keys))
