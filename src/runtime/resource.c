// A root lists the uses that a new command may have to follow, in two interval trees: one of writers and one of
// readers, since a reader never follows a reader. Each is a treap, ordered by `begin` and balanced by a hash of the
// node's address, so a command costs the logarithm of the uses in flight plus the ones that it really meets.
//
// A use leaves its tree when its command ends, or sooner when a later use supersedes it: whatever would have to follow
// the earlier one then follows the later, which in turn follows the earlier.
#include "runtime/resource.h"

#include "runtime/queue.h"

// How many readers a new reader looks at, for one that it supersedes. Missing one only leaves the tree larger.
enum { MOST_READERS_SEARCHED = 8 };

void clw_resource_init(clw_resource *resource, const clw_resource_hooks *hooks) {
  resource->hooks = hooks;
  resource->root = resource;
  clw_list_init(&resource->spoiled_link);
  clw_list_init(&resource->watches);
}

static bool precedes(const clw_use *a, const clw_use *b) {
  return a->begin != b->begin ? a->begin < b->begin : (uintptr_t)a < (uintptr_t)b;
}

static uint64_t priority(const clw_use *use) {
  uint64_t bits = (uintptr_t)use * UINT64_C(0x9E3779B97F4A7C15);
  return (bits ^ bits >> 32) * UINT64_C(0x9E3779B97F4A7C15);
}

static clw_use *measure(clw_use *node) {
  node->reach = clw_max(node->end, clw_max(node->left ? node->left->reach : 0, node->right ? node->right->reach : 0));
  return node;
}

static void split(clw_use *node, const clw_use *at, clw_use **before, clw_use **after) {
  if (!node) {
    *before = *after = NULL;
  } else if (precedes(node, at)) {
    split(node->right, at, &node->right, after);
    *before = measure(node);
  } else {
    split(node->left, at, before, &node->left);
    *after = measure(node);
  }
}

static clw_use *join(clw_use *before, clw_use *after) {
  if (!before || !after) return before ? before : after;
  if (priority(before) > priority(after)) {
    before->right = join(before->right, after);
    return measure(before);
  }
  after->left = join(before, after->left);
  return measure(after);
}

static clw_use *with(clw_use *node, clw_use *use) {
  if (!node || priority(use) > priority(node)) {
    split(node, use, &use->left, &use->right);
    return measure(use);
  }
  clw_use **side = precedes(use, node) ? &node->left : &node->right;
  *side = with(*side, use);
  return measure(node);
}

static clw_use *without(clw_use *node, const clw_use *use) {
  if (node == use) return join(node->left, node->right);
  clw_use **side = precedes(use, node) ? &node->left : &node->right;
  *side = without(*side, use);
  return measure(node);
}

// `previous` may have left the tree since.
static clw_use *next_overlap(clw_use *node, const clw_use *use, const clw_use *previous) {
  for (; node && node->reach > use->begin; node = node->right) {
    if (previous && !precedes(previous, node)) continue;
    clw_use *found = node->left ? next_overlap(node->left, use, previous) : NULL;
    if (found || node->begin >= use->end) return found;
    if (node->end > use->begin) return node;
  }
  return NULL;
}

static clw_use **tree_of(const clw_use *use) {
  return use->mode & CLW_WRITES ? &use->root->writers : &use->root->readers;
}

static bool is_ordered(const clw_use *earlier, const clw_use *later) {
  unsigned modes = earlier->mode | later->mode;
  return (modes & CLW_WRITES) && ((modes & (CLW_STRICT | CLW_FIRM)) || !(earlier->unordered || later->unordered));
}

// Writers first, and then readers if `use` writes.
static clw_use *next_met(const clw_use *use, const clw_use *previous) {
  if (previous && !(previous->mode & CLW_WRITES)) return next_overlap(use->root->readers, use, previous);
  clw_use *found = next_overlap(use->root->writers, use, previous);
  return found || !(use->mode & CLW_WRITES) ? found : next_overlap(use->root->readers, use, NULL);
}

clw_use *clw_next_conflict(const clw_use *use, const clw_use *previous) {
  clw_use *found = use->begin < use->end ? next_met(use, previous) : NULL;
  while (found && !is_ordered(found, use)) found = next_met(use, found);
  return found;
}

static inline bool supersedes(const clw_use *later, const clw_use *earlier) {
  if (earlier->begin < later->begin || earlier->end > later->end) return false;
  if ((earlier->mode & ~later->mode & (CLW_STRICT | CLW_FIRM | CLW_WRITES)) ||
      (later->unordered && !earlier->unordered))
    return false;
  const clw_queue *queue = later->command->queue;
  bool same_line = queue && queue == earlier->command->queue && !queue->out_of_order;
  return same_line || is_ordered(earlier, later);
}

static inline void unlist_superseded(clw_use **tree, const clw_use *use, size_t most) {
  clw_use *only = *tree;
  if (!only->left && !only->right) {
    only->listed = !supersedes(use, only);
    if (!only->listed) *tree = NULL;
    return;
  }
  for (clw_use *earlier = NULL; most > 0 && (earlier = next_overlap(*tree, use, earlier)); most--) {
    if (supersedes(use, earlier)) clw_unlist_use(earlier);
  }
}

void clw_list_use(clw_use *use) {
  if (use->begin >= use->end) return;
  bool writes = (use->mode & CLW_WRITES) != 0;
  clw_resource *root = use->root;
  if (writes && root->writers) unlist_superseded(&root->writers, use, SIZE_MAX);
  if (root->readers) unlist_superseded(&root->readers, use, writes ? SIZE_MAX : MOST_READERS_SEARCHED);
  const clw_queue *queue = use->command->queue;
  root->line = queue && !queue->out_of_order && (root->line == queue || clw_is_unused(root)) ? queue : NULL;
  clw_use **tree = tree_of(use);
  use->left = use->right = NULL;
  *tree = *tree ? with(*tree, use) : measure(use);
  use->listed = true;
}

void clw_unlist_use(clw_use *use) {
  if (use->listed) *tree_of(use) = without(*tree_of(use), use);
  use->listed = false;
}

// False if a use is not running on `queue`.
static bool find_newest(const clw_use *node, const clw_queue *queue, clw_command **newest) {
  if (!node) return true;
  clw_command *command = node->command;
  if (command->phase != CLW_RUNNING || command->queue != queue) return false;
  if (!*newest || command->serial > (*newest)->serial) *newest = command;
  return find_newest(node->left, queue, newest) && find_newest(node->right, queue, newest);
}

static clw_command *last_user(const clw_resource *root, const clw_queue *queue) {
  clw_command *newest = NULL;
  return find_newest(root->writers, queue, &newest) && find_newest(root->readers, queue, &newest) ? newest : NULL;
}

bool clw_can_hand_over(const clw_resource *root, const clw_queue *queue) {
  bool only_commands = root->counted.references == root->use_count + (root->testator != NULL);
  return only_commands && queue && !queue->out_of_order && last_user(root, queue);
}

static void disinherit(clw_resource *testator) {
  clw_resource *heir = testator->heir;
  if (!heir) return;
  testator->heir = heir->testator = NULL;
  clw_unlist_use(&heir->inherited);
  clw_drop(heir->inherited.command);
  clw_drop(heir);
}

static void bequeath(clw_resource *testator, clw_command *last, clw_resource *heir) {
  // As a read, so that a failure of the old commands does not become the heir's.
  heir->inherited = (clw_use){clw_retain(last), .root = heir, .end = SIZE_MAX, .mode = CLW_READS | CLW_STRICT};
  clw_list_use(&heir->inherited);
  disinherit(testator);
  heir->testator = testator;
  testator->heir = clw_retain(heir);
}

void clw_hand_over(clw_resource *old, clw_resource *heir) {
  clw_command *last = last_user(old, (old->writers ? old->writers : old->readers)->command->queue);
  // One that no command has used is passed over, so that the chain of heirs is no longer than the queue.
  bequeath(old->use_count ? old : old->testator, last, heir);
}

// A held command finds its storage only when it starts.
bool clw_can_move_uses(const clw_resource *root) { return root->counted.state->scheduler->held_count == 0; }

// The uses that are not listed end before these.
static void adopt(clw_use *use, clw_resource *root) {
  if (!use) return;
  root->use_count++;
  use->root->use_count--;
  clw_drop(use->kept);
  use->kept = clw_retain(root);
  use->root = root;
  adopt(use->left, root);
  adopt(use->right, root);
}

void clw_swap_uses(clw_resource *a, clw_resource *b) {
  clw_resource *roots[] = {a, b}, *testators[] = {a->testator, b->testator};
  clw_command *last[2] = {0};
  for (size_t i = 0; i < 2; i++) {
    if (!testators[i]) continue;
    last[i] = clw_retain(roots[i]->inherited.command);
    disinherit(testators[i]);
  }
  a->line = b->line = NULL;
  clw_use *writers = a->writers, *readers = a->readers;
  adopt(a->writers = b->writers, a);
  adopt(a->readers = b->readers, a);
  adopt(b->writers = writers, b);
  adopt(b->readers = readers, b);
  for (size_t i = 0; i < 2; i++) {
    if (testators[i]) bequeath(testators[i], last[i], roots[1 - i]);
    clw_drop(last[i]);
  }
}

void clw_resource_end(clw_resource *resource) {
  clw_list_remove(&resource->spoiled_link);
  clw_list_remove(&resource->watches);
  disinherit(resource);
}
