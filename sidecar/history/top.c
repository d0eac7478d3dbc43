#include "sidecar/history/top.h"

#include <stdlib.h>

static void advance(struct top *top, nanos now)
{
    while (now - top->began_at >= (top->span + 1) * TOP_SPAN) {
        ranking_clear(&top->spans[++top->span % 2]);
    }
}

static void add_to_each(struct ranking *ranking, const struct text *names, size_t name_count,
                        const struct tally *tally)
{
    for (size_t i = 0; i < name_count; i++) {
        ranking_add(ranking, names[i], tally);
    }
}

void top_add(struct top *top, const struct text *names, size_t name_count, nanos time, bool failed,
             nanos now)
{
    advance(top, now);
    add_to_each(&top->spans[top->span % 2], names, name_count,
                &(struct tally){time, time, .count = 1, .failed = failed});
}

void top_clear(struct top *top)
{
    ranking_clear(&top->spans[0]);
    ranking_clear(&top->spans[1]);
}

void top_view_add_ongoing(struct top_view *view, const struct text *names, size_t name_count,
                          nanos age)
{
    add_to_each(&view->ranking, names, name_count,
                &(struct tally){age, age, .count = 1, .ongoing = 1});
}

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    int order = (a->tally.total < b->tally.total) - (a->tally.total > b->tally.total);
    return order != 0 ? order : text_compare(a->name, b->name);
}

/* Only what a span is sure of goes into the view, so its doubt is added afterwards. */
void top_look(struct top *top, struct top_view *view, nanos now)
{
    advance(top, now);
    for (size_t span = 0; span < 2; span++) {
        size_t count = ranking_list(&top->spans[span], view->names);
        for (size_t i = 0; i < count; i++) {
            ranking_add(&view->ranking, view->names[i].name, &view->names[i].tally);
        }
    }
    view->count = ranking_list(&view->ranking, view->names);
    for (struct ranked *each = view->names; each < view->names + view->count; each++) {
        for (size_t span = 0; span < 2; span++) {
            each->doubt = clock_after(each->doubt, ranking_doubt(&top->spans[span], each->name));
        }
    }
    qsort(view->names, view->count, sizeof *view->names, compare_ranked);
    view->period = now - top->began_at - clock_max(top->span - 1, 0) * TOP_SPAN;
}

void top_view_clear(struct top_view *view)
{
    ranking_clear(&view->ranking);
}
