/* A circular intrusive list. A link can leave its list without knowing which one that is, and a
 * link in no list points at itself. */
#ifndef SIDELOCK_COMMON_LIST_H
#define SIDELOCK_COMMON_LIST_H

#include <stdbool.h>
#include <stddef.h>

struct list {
    struct list *next, *prev;
};

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Visits each link. The body may remove the current link, and no other. */
#define LIST_EACH(link, head)                                                                      \
    for (struct list * (link) = (head)->next, *link##_next = (link)->next; (link) != (head);       \
         (link) = link##_next, link##_next = (link)->next)

static inline void list_init(struct list *list)
{
    list->next = list->prev = list;
}

static inline bool list_empty(const struct list *list)
{
    return list->next == list;
}

/* Puts `link` before `position`; before the head is the end of the list. */
static inline void list_append(struct list *position, struct list *link)
{
    link->next = position;
    link->prev = position->prev;
    position->prev->next = link;
    position->prev = link;
}

static inline void list_remove(struct list *link)
{
    link->prev->next = link->next;
    link->next->prev = link->prev;
    list_init(link);
}

/* Removes and returns the first link, or NULL. */
static inline struct list *list_pop(struct list *head)
{
    struct list *first = head->next;
    if (first == head) {
        return NULL;
    }
    head->next = first->next;
    first->next->prev = head;
    list_init(first);
    return first;
}

/* Moves all of `from` to just before `position`. */
static inline void list_splice(struct list *position, struct list *from)
{
    if (list_empty(from)) {
        return;
    }
    from->next->prev = position->prev;
    from->prev->next = position;
    position->prev->next = from->next;
    position->prev = from->prev;
    list_init(from);
}

#endif
