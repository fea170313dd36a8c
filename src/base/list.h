// Circular doubly linked lists whose links live inside their items.
#ifndef CLW_LIST_H
#define CLW_LIST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct clw_link {
  struct clw_link *prev, *next;
} clw_link;

#define CLW_ITEM(link, type, member) ((type *)(void *)((char *)(link)-offsetof(type, member)))

// The loop's body may remove `link`, but no other item.
// NOLINTBEGIN(bugprone-macro-parentheses): `link` is a name to declare
#define CLW_EACH(link, list)                                                                                           \
  for (clw_link *link = (list)->next, *link##_next = link->next; link != (list);                                       \
       link = link##_next, link##_next = link->next)

// NOLINTEND(bugprone-macro-parentheses)

static inline void clw_list_init(clw_link *list) { list->prev = list->next = list; }

static inline bool clw_list_empty(const clw_link *list) { return list->next == list; }

static inline void clw_list_append(clw_link *list, clw_link *link) {
  link->prev = list->prev;
  link->next = list;
  list->prev->next = link;
  list->prev = link;
}

// Harmless twice.
static inline void clw_list_remove(clw_link *link) {
  link->prev->next = link->next;
  link->next->prev = link->prev;
  clw_list_init(link);
}

static inline void clw_list_move(clw_link *list, clw_link *link) {
  clw_list_remove(link);
  clw_list_append(list, link);
}

static inline void clw_list_move_all(clw_link *list, clw_link *from) {
  if (clw_list_empty(from)) return;
  from->next->prev = list->prev;
  from->prev->next = list;
  list->prev->next = from->next;
  list->prev = from->prev;
  clw_list_init(from);
}

void clw_list_sort(clw_link *list, uint64_t (*key)(clw_link *link));

#endif
