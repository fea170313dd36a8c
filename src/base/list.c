#include "base/list.h"

// Merge sort. Dealing alternately needs no count, and the keys are distinct, so stability does not matter.
void clw_list_sort(clw_link *list, uint64_t (*key)(clw_link *link)) {
  if (list->next == list->prev) return;
  clw_link halves[2];
  clw_list_init(&halves[0]);
  clw_list_init(&halves[1]);
  for (int half = 0; !clw_list_empty(list); half = !half) clw_list_move(&halves[half], list->next);
  clw_list_sort(&halves[0], key);
  clw_list_sort(&halves[1], key);
  while (!clw_list_empty(&halves[0]) && !clw_list_empty(&halves[1])) {
    clw_list_move(list, halves[key(halves[1].next) < key(halves[0].next)].next);
  }
  clw_list_move_all(list, &halves[0]);
  clw_list_move_all(list, &halves[1]);
}
