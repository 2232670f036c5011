// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/profiles/remarks.h"

#include "present/summary.h"

struct shares {
    uint64_t all_ns;
    uint64_t estimated_ns;
    uint64_t cut_ns;
    uint64_t stackless_ns;
};

static void add_sample(const struct flame_sample *sample, void *context)
{
    const struct cause *cause = sample->cause;
    struct shares *shares = context;

    shares->all_ns += sample->ns;
    if (cause->estimated)
        shares->estimated_ns += sample->ns;
    if (!stack_depth(cause->stack))
        shares->stackless_ns += sample->ns;
    else if (cause->stack->cut)
        shares->cut_ns += sample->ns;
}

static void add_share(struct remarks *remarks, uint64_t ns, uint64_t all_ns, const char *words)
{
    if (ns)
        VECTOR_PUSH(&remarks->lines, mem_printf("%s (%s%%) %s", amount_duration(ns).text,
                                                amount_percent(ns, all_ns).text, words));
}

void remarks_init(struct remarks *remarks, const struct interval *interval, enum flame_kind kind)
{
    struct shares shares = {0};
    struct summary summary;

    *remarks = (struct remarks){0};
    flame_walk(interval, &(struct flame_query){.kind = kind}, add_sample, &shares);
    summary_init(&summary, interval);
    VECTOR_PUSH(&remarks->lines,
                mem_printf("perftop: %s time on %s, over %s until %s", flame_kind_name(kind),
                           text_chars(interval->session->host),
                           amount_duration(interval->elapsed_ns).text,
                           amount_utc(interval->end_realtime_ns).text));
    if (interval->filter)
        VECTOR_PUSH(&remarks->lines, mem_printf("filter: %s", interval->filter->chars));
    if (!shares.all_ns)
        VECTOR_PUSH(&remarks->lines, mem_strdup("no watched thread had time of this kind"));
    if (summary.losses[0])
        VECTOR_PUSH(&remarks->lines, mem_strdup(summary.losses));
    add_share(remarks, shares.estimated_ns, shares.all_ns, "is estimated from samples");
    add_share(remarks, shares.cut_ns, shares.all_ns, "lacks its outer frames: [cut]");
    add_share(remarks, shares.stackless_ns, shares.all_ns, "was lost or not sampled: [no stack]");
    FOR_EACH (note, interval->notes, interval->note_count)
        VECTOR_PUSH(&remarks->lines, mem_printf("note: %s", text_chars(*note)));
}

void remarks_deinit(struct remarks *remarks)
{
    VECTOR_FOR_EACH (line, &remarks->lines)
        free(*line);
    VECTOR_FREE(&remarks->lines);
}
