// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/step_words.h"

const char *life_command(const struct life *life)
{
    return text_chars(life->process->command_line ?: life->process->comm);
}

const char *life_doing(const struct life *life)
{
    const struct thread *busiest = life->process->threads;
    uint64_t reason_ns[REASON_COUNT] = {0};
    enum reason longest = REASON_UNKNOWN;

    for (size_t i = 1; i < life->process->thread_count; i++)
        if (life->process->threads[i].usage->run_ns > busiest->usage->run_ns)
            busiest = &life->process->threads[i];
    FOR_EACH (wait, busiest->waits, busiest->wait_count) {
        enum reason reason = wait->cause.reason;

        reason_ns[reason] += wait->cause.kind == KIND_BLOCKED ? wait->ns : 0;
    }

    // The time that it waited for children is theirs, however it waited.
    static const enum reason for_children[] = {REASON_CHILD, REASON_SIGNAL, REASON_POLL,
                                               REASON_PIPE};
    uint64_t theirs_ns = life->children_ns;
    FOR_EACH (reason, for_children, ARRAY_LEN(for_children)) {
        uint64_t ns = MIN(theirs_ns, reason_ns[*reason]);

        reason_ns[*reason] -= ns;
        theirs_ns -= ns;
    }
    for (enum reason reason = 0; reason < REASON_COUNT; reason++)
        longest = reason_ns[reason] > reason_ns[longest] ? reason : longest;

    // And it is on the path only for what it has not spent waiting for a sibling.
    const struct usage *usage = busiest->usage;
    uint64_t runnable_ns = usage->run_ns + usage->queued_ns;
    if (reason_ns[longest] > runnable_ns && life->critical_ns > 2 * runnable_ns)
        return reason_name(longest) ?: "blocked";
    return usage->queued_ns > usage->run_ns ? "queued" : "running";
}

void explain_step(struct phrase *phrase, const struct critical_step *step)
{
    if (step->count > 1)
        phrase_add(phrase, "%zu runs of %s, such as ", step->count,
                   text_chars(step->life->process->comm));
    phrase_add(phrase, "%s", life_command(step->life));
}

struct life_bar life_bar(const struct critical_path *path, const struct life *life, int width)
{
    const struct life *command = path->lives.items;
    double cells_per_ns = (double)width / (double)MAX(path->wall_ns, 1);
    double from = ((double)life->from_ns - (double)command->from_ns) * cells_per_ns;
    double to = ((double)life->to_ns - (double)command->from_ns) * cells_per_ns;
    int first = (int)MAX(MIN(from + 0.5, width - 1), 0);

    return (struct life_bar){first, (int)MAX(MIN(to + 0.5, width), first + 1)};
}

bool life_is_critical(const struct life *life)
{
    return life->critical_ns > (life->to_ns - life->from_ns) / 2;
}
