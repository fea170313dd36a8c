-- A list node for the specs of stored pointers, and kernels that follow them.
local clw = require "clw"
local kernels = require "spec.support.kernels"

local list = { node = clw.struct("node", { { "value", "int" }, { "next", "node*" } }) }

local SOURCE = [[
kernel void sum(global const node *head, global int *total, int steps, uint rounds) {
  *total = stall(rounds);
  for (; head && steps > 0; head = head->next, steps--) *total += head->value;
}

kernel void assign(global node *head, int value, uint rounds) {
  for (value += stall(rounds); head; head = head->next) head->value = value;
}

kernel void link(global node *from, global node *to) { from->next = to; }
kernel void reverse(global node *head) {
  for (global node *before = 0, *next; head; before = head, head = next) { next = head->next; head->next = before; }
}

kernel void copy_next(global node *to, global const node *from) { to->next = from->next; }
kernel void unlink_next(global node *at) { if (at->next) at->next = at->next->next; }
kernel void link_address(global node *from, ulong address) { from->next = (global node *)address; }
]]

function list.kernels(ctx)
  local made = ctx:program(kernels.source .. SOURCE, { types = { list.node } }):kernels()
  made.slow = kernels.slow_rounds()
  return made
end

--- Nodes with the values 1 to `count`, each in an allocation of its own. Returns the first and the last.
function list.build(ctx, count, options)
  local last = ctx:svm(list.node, { { value = count } }, options)
  local first = last
  for value = count - 1, 1, -1 do
    first = ctx:svm(list.node, { { value = value, next = first:pointer(1) } }, options)
  end
  return first, last
end

return list
