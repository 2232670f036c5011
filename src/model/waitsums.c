// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/waitsums.h"

#include <stdio.h>
#include <string.h>

#include "base/printable.h"

#define SEPARATOR " > "
#define SEPARATOR_WIDTH 3
#define FRAME_WIDTH 48 // so that one C++ name cannot fill the line
#define FRAME_SIZE (FRAME_WIDTH * 4 + 4)

struct summing {
    struct rows *rows;
    struct scope_walk walk;
    struct table sums;
    struct wait_sum *last; // the threads of a pool mostly wait alike
    uint64_t all_ns;
};

static bool sum_matches(const void *sum, const void *cause)
{
    return cause_equal(&((const struct wait_sum *)sum)->cause, cause);
}

static struct wait_sum *find_sum(struct summing *summing, const struct cause *cause)
{
    if (summing->last && sum_matches(summing->last, cause))
        return summing->last;

    uint64_t hash = cause_hash(cause);
    struct wait_sum *sum = table_find(&summing->sums, hash, sum_matches, cause);

    if (!sum) {
        const char *reason = reason_name(cause->reason);

        sum = ARENA_NEW(&summing->rows->arena, struct wait_sum, 1);
        sum->cause = *cause;
        table_add(&summing->sums, hash, sum);
        VECTOR_PUSH(summing->rows,
                    (struct row){.key = hash,
                                 .name = reason ? reason : time_kind_name(cause->kind),
                                 .interval = summing->walk.interval,
                                 .wait = sum});
    }
    return summing->last = sum;
}

static void add_thread(struct summing *summing, const struct thread *thread)
{
    FOR_EACH (wait, thread->waits, thread->wait_count) {
        struct cause cause = wait->cause;

        if (!wait->ns || cause.kind == KIND_RUN ||
            !scope_has_cgroup(&summing->walk,
                              cause.cgroup_id ? cause.cgroup_id : thread->cgroup_id))
            continue;
        cause.cgroup_id = 0;
        cause.holder = 0;
        cause.estimated = false;

        struct wait_sum *sum = find_sum(summing, &cause);
        sum->ns += wait->ns;
        sum->estimated |= wait->cause.estimated;
        sum->thread_count += sum->last_thread_serial != thread->serial;
        sum->last_thread_serial = thread->serial;
        summing->all_ns += wait->ns;
    }
}

static int compare_longest_first(const void *first, const void *second)
{
    const struct row *a = first;
    const struct row *b = second;

    return a->wait->ns != b->wait->ns ? COMPARE(b->wait->ns, a->wait->ns) : COMPARE(a->key, b->key);
}

void rows_add_waits(struct rows *rows, const struct interval *interval, struct scope scope)
{
    struct summing summing = {.rows = rows, .walk = {.interval = interval, .scope = scope}};
    struct wait_sum *sum;

    FOR_EACH (process, interval->processes, interval->process_count) {
        if (!scope_has_process(&scope, process))
            continue;
        FOR_EACH (thread, process->threads, process->thread_count)
            if (scope_has_thread(&scope, thread))
                add_thread(&summing, thread);
    }
    TABLE_FOR_EACH (sum, &summing.sums)
        sum->all_ns = summing.all_ns;
    table_deinit(&summing.sums);
    VECTOR_SORT(rows, compare_longest_first);
}

struct amount wait_sum_duration(const struct wait_sum *sum)
{
    struct amount amount;

    snprintf(amount.text, sizeof(amount.text), "%s%.30s", sum->estimated ? "~" : "",
             amount_duration(sum->ns).text);
    return amount;
}

// Returns its width.
static int shorten_frame(const struct text *frame, char out[FRAME_SIZE])
{
    const char *name = text_chars(frame);
    int width = printable_copy(out, FRAME_SIZE - 3, name, FRAME_WIDTH);

    if (width == printable_width(name))
        return width;
    memcpy(out + strlen(out), "...", 4);
    return width + 3;
}

// Every wait ends in the scheduler, so the frame that tells is the last one before it.
static const struct text *telling_kernel_frame(const struct stack *stack)
{
    size_t at = stack->user_count;

    while (at + 1 < stack_depth(stack) && !strstr(text_chars(stack->frames[at + 1]), "schedule"))
        at++;
    return stack->frames[at];
}

// The outermost user frame from which the rest fit. The innermost always counts as fitting.
static size_t first_fitting(const struct stack *stack, int width, size_t size)
{
    char name[FRAME_SIZE];
    size_t first = stack->user_count;
    size_t bytes = 0;

    for (; first; first--) {
        bool innermost = first == stack->user_count;

        width -= shorten_frame(stack->frames[first - 1], name) + (innermost ? 0 : SEPARATOR_WIDTH);
        bytes += strlen(name) + SEPARATOR_WIDTH;
        if (!innermost && (width < (first > 1 ? 3 + SEPARATOR_WIDTH : 0) || bytes >= size))
            break;
    }
    return first;
}

void stack_line_init(struct stack_line *line, const struct stack *stack, int width)
{
    char name[FRAME_SIZE];
    char *at = line->user;

    line->kernel[0] = '\0';
    if (!stack_depth(stack)) {
        snprintf(line->user, sizeof(line->user), "[no stack]");
        return;
    }
    if (stack->kernel_count) {
        shorten_frame(telling_kernel_frame(stack), name);
        snprintf(line->kernel, sizeof(line->kernel), "%s%s [k]", stack->user_count ? SEPARATOR : "",
                 name);
    }
    // On a short line, the program's own frames say more.
    if (stack->user_count && width - printable_width(line->kernel) < FRAME_WIDTH &&
        first_fitting(stack, width - printable_width(line->kernel), sizeof(line->user)))
        line->kernel[0] = '\0';
    at = stpcpy(at, stack->cut ? "[cut] " : "");
    width -= printable_width(line->user) + printable_width(line->kernel);

    size_t first = first_fitting(stack, width, sizeof(line->user) - sizeof("[cut] ..."));
    at = stpcpy(at, first ? "..." : "");
    for (size_t i = first; i < stack->user_count; i++) {
        shorten_frame(stack->frames[i], name);
        at = stpcpy(stpcpy(at, i ? SEPARATOR : ""), name);
    }
}
