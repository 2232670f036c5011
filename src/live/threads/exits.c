// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/exits.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "verdicts/judgement.h"

void exits_note_oom(struct tracked_thread *thread, const struct oom_notice *notice)
{
    const char *name = notice->with_swap ? "memory.memsw.limit_in_bytes"
                       : notice->is_v1   ? "memory.limit_in_bytes"
                                         : "memory.max";
    char setting[LIMIT_SETTING_BYTES];
    char path[TARGET_NAME_BYTES];

    if (!thread || thread->process->oom_limit)
        return;
    limits_word_size(setting, name, notice->limit_pages * (uint64_t)getpagesize());
    path_unreverse(&notice->cgroup, path);

    char *limit = mem_printf("%s\t%s", setting, path);
    thread->process->oom_limit = text_from(limit);
    free(limit);
}

void exits_note_death(struct tracked_thread *thread, const struct thread_identity *identity)
{
    struct tracked_process *process = thread->process;
    struct ending *ending = &process->facts.ending;

    // Each thread gives the status of its process as it then stood, so the last one is right.
    if (thread->state.since_ns >= process->last_death_ns) {
        process->last_death_ns = thread->state.since_ns;
        process->last_exit_flags = identity->exit_flags;
        process->last_exit_status = identity->exit_status;
    }
    if (process->living_threads || !(process->last_exit_flags & EXIT_KNOWN))
        return;

    int status = process->last_exit_status;
    ending->realtime_ns = clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - process->last_death_ns);
    ending->signal = WTERMSIG(status);
    ending->code = ending->signal ? 0 : WEXITSTATUS(status);
    // The OOM killer also marks a process that is exiting anyway.
    ending->oom = ending->signal == SIGKILL && process->last_exit_flags & EXIT_OOM_VICTIM;
    ending->limit = ending->oom ? process->oom_limit : NULL;
}
