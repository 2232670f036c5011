// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/stacks/annotation_request.h"

#include "base/clock.h"
#include "live/stacks/annotation_builder.h"
#include "live/stacks/symbolizer.h"
#include "live/stacks/worker.h"

struct annotator {
    int doorbell;
    bool is_stale;        // the resolver's own
    pthread_mutex_t lock; // guards the rest
    pthread_cond_t answered;
    const struct text *function; // NULL for none
    pid_t pid;
    const struct annotation *answer;
};

struct annotator *annotator_create(int doorbell)
{
    struct annotator *annotator = NEW(struct annotator);

    annotator->doorbell = doorbell;
    pthread_mutex_init(&annotator->lock, NULL);
    condition_init(&annotator->answered);
    return annotator;
}

void annotator_destroy(struct annotator *annotator)
{
    text_unref(annotator->function);
    annotation_unref(annotator->answer);
    pthread_cond_destroy(&annotator->answered);
    pthread_mutex_destroy(&annotator->lock);
    free(annotator);
}

bool annotator_serve(struct annotator *annotator, struct symbolizer *symbolizer, bool renew)
{
    pthread_mutex_lock(&annotator->lock);
    const struct text *function =
        renew || annotator->is_stale || !annotator->answer ? text_ref(annotator->function) : NULL;
    pid_t pid = annotator->pid;
    pthread_mutex_unlock(&annotator->lock);

    if (!function)
        return false;
    mappings_kernel_at(symbolizer->mappings, UINT64_MAX);

    const struct annotation *answer =
        annotate(&symbolizer->hits, symbolizer->symbols, function->chars, pid);

    pthread_mutex_lock(&annotator->lock);
    if (answer && function == annotator->function) {
        annotation_unref(annotator->answer);
        annotator->answer = annotation_ref(answer);
        pthread_cond_broadcast(&annotator->answered);
    }
    pthread_mutex_unlock(&annotator->lock);
    annotator->is_stale = !answer;
    annotation_unref(answer);
    text_unref(function);
    return annotator->is_stale;
}

const struct annotation *annotator_ask(struct annotator *annotator, const char *function, pid_t pid,
                                       uint64_t patience_ns)
{
    const struct text *wanted = function ? text_from(function) : NULL;
    uint64_t deadline_ns = clock_now_ns() + patience_ns;

    pthread_mutex_lock(&annotator->lock);
    if (!text_equal(wanted, annotator->function) || pid != annotator->pid) {
        text_assign(&annotator->function, wanted);
        annotator->pid = pid;
        annotation_unref(annotator->answer);
        annotator->answer = NULL;
        doorbell_ring(annotator->doorbell);
        while (wanted && !annotator->answer &&
               condition_wait_until(&annotator->answered, &annotator->lock, deadline_ns))
            continue;
    }

    const struct annotation *answer = annotation_ref(annotator->answer);
    pthread_mutex_unlock(&annotator->lock);
    text_unref(wanted);
    return answer;
}
