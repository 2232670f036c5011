// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/polled/polled_records.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/clock.h"
#include "collect/proc_files.h"
#include "live/polled/polled_cgroups.h"
#include "live/polled/polled_time.h"

#define MAX_THREADS (4U << 20) // the kernel's own limit on pids
// A start is known only to a tick, and a scan takes time.
#define BIRTH_TOLERANCE_NS (100 * NS_PER_MS)
// A process's clock and those of its threads are read at different moments, and lag by a tick.
#define LEAST_MISSED_NS (20 * NS_PER_MS)
#define LEAST_MISSED_PART 5
#define SCANS_PER_STATUS 4   // of a thread that has hardly run
#define STATUSES_FOR_ALL 100 // in each scan, after which those that ran but little take turns
#define LITTLE_PART 10
// Each holds a page of the kernel's, and takes from half of the limit on open files.
#define MAX_KEPT_FILES 4096
#define UNKEPT_FILES 256

struct process_record {
    struct polled_process id;
    struct task_origin origin;
    uint64_t scan;    // the last that found a thread of it
    uint64_t cpu_ns;  // by its clock, which includes threads that have exited; 0 before a reading
    uint64_t seen_ns; // the run time that this scan has found in its threads
};

struct polled_thread {
    struct record_summary summary;
    struct thread_identity identity;
    struct thread_state state;
    struct polled_time time;
    uint64_t sampled_ns;  // as in struct polled_wait
    uint64_t scan;        // the last that found it
    uint64_t active_scan; // the last that found that it had run
    uint32_t slot;
    int times_fd; // 0 if it is not kept open
    bool has_old_status;
};

struct polled_records {
    struct record_source source;
    int proc;
    bool sees_all;
    struct cpu_list online_cpus;
    struct polled_cgroups cgroups;
    uint64_t missed_processes; // a running total of those that ran much in threads not seen
    uint64_t most_missed_ns;   // of one, in the last interval
    char note[160];
    int keepable_files;
    size_t statuses_read; // in this scan, of threads that had run

    pthread_mutex_t mutex; // for the rest, against the stacks thread's reads
    VECTOR(struct polled_thread *) slots;
    VECTOR(uint32_t) free_slots;
    struct table threads;   // the living, by tid
    struct table processes; // by pid
    uint8_t required_marks;
    size_t active_cursor;
    uint64_t last_key;
    uint64_t scan;
    uint64_t cut_ns;
    uint64_t last_cut_ns;
};

// One thread as a scan finds it.
struct task_sighting {
    int tasks; // its process's directory of them
    struct process_record *process;
    uint64_t cgroup_id;
    pid_t tid;
    struct task_times times;
    struct task_status status;
    struct polled_thread *known; // by that tid; may be NULL
};

static struct polled_thread *take_slot(struct polled_records *records)
{
    if (records->free_slots.count)
        return records->slots.items[records->free_slots.items[--records->free_slots.count]];

    struct polled_thread *thread = NEW(struct polled_thread);
    thread->slot = records->slots.count;
    VECTOR_PUSH(&records->slots, thread);
    return thread;
}

// One that was born since the last cut has all of its time counted, and any other from now on.
static struct polled_thread *enroll(struct polled_records *records,
                                    const struct task_sighting *seen)
{
    struct polled_thread *thread = take_slot(records);
    uint64_t suspended_ns = clock_read_ns(CLOCK_BOOTTIME) - clock_offsets.boot_ns - clock_now_ns();
    uint64_t enrolled_ns = records->cut_ns;
    struct task_origin origin;

    thread->time = (struct polled_time){seen->times, seen->status, 0};
    if (records->last_cut_ns && task_read_origin(seen->tasks, seen->tid, &origin) &&
        origin.start_boot_ns - suspended_ns + BIRTH_TOLERANCE_NS > records->last_cut_ns) {
        enrolled_ns =
            MIN(MAX(origin.start_boot_ns - suspended_ns, records->last_cut_ns), records->cut_ns);
        thread->time = (struct polled_time){.status.letter = 'R'};
    }
    thread->summary.is_used = true;
    thread->state.since_ns = enrolled_ns;
    thread->identity = (struct thread_identity){
        .process_key = seen->process->id.key,
        .process_start_boot_ns = seen->process->origin.start_boot_ns,
        .enrolled_ns = enrolled_ns,
        .pid = seen->process->id.pid,
        .tid = seen->tid,
        .kernel = seen->process->origin.is_kernel,
    };
    table_add(&records->threads, seen->tid, thread);
    return thread;
}

// The totals of a thread that has slept through some cuts stand at the first of them.
static void catch_up(struct thread_state *state, uint64_t time_ns)
{
    if (state->since_ns >= time_ns)
        return;
    state->blocked_ns += time_ns - state->since_ns;
    state->since_ns = time_ns;
}

static void identify(struct polled_thread *thread, const struct task_sighting *seen)
{
    struct thread_identity *identity = &thread->identity;
    const struct task_status *status = &seen->status;

    thread->summary.version.renames += identity->ppid != status->ppid ||
                                       identity->uid != status->uid ||
                                       thread->state.cgroup_id != seen->cgroup_id ||
                                       memcmp(identity->comm, status->comm, COMM_BYTES) != 0;
    identity->ppid = status->ppid;
    identity->uid = status->uid;
    identity->own_tid = status->own_tid ?: seen->tid;
    memcpy(identity->comm, status->comm, COMM_BYTES);
    thread->state.cgroup_id = seen->cgroup_id;
}

// Totals that fall are those of a later thread with the same tid.
static bool is_same_thread(const struct polled_thread *thread, const struct task_sighting *seen)
{
    const struct polled_time *last = &thread->time;

    return thread->identity.process_key == seen->process->id.key &&
           seen->times.run_ns >= last->times.run_ns &&
           seen->times.queued_ns >= last->times.queued_ns &&
           seen->status.sleeps >= last->status.sleeps &&
           seen->status.preemptions >= last->status.preemptions;
}

static void note_thread(struct polled_records *records, const struct task_sighting *seen)
{
    struct polled_thread *thread = seen->known ?: enroll(records, seen);
    struct thread_state *state = &thread->state;

    if (!is_same_thread(thread, seen))
        return;
    thread->scan = seen->process->scan = records->scan;
    thread->sampled_ns = 0;
    identify(thread, seen);
    if (state->phase == PHASE_BLOCKED && state->letter == seen->status.letter &&
        thread->time.times.timeslices == seen->times.timeslices) {
        thread->time.times = seen->times;
        thread->time.status = seen->status;
        return;
    }
    thread->active_scan = records->scan;
    seen->process->seen_ns += seen->times.run_ns - thread->time.times.run_ns;
    catch_up(state, records->last_cut_ns);
    thread->sampled_ns = polled_time_advance(&thread->time, &seen->times, &seen->status,
                                             records->cut_ns - state->since_ns, state);
    state->short_blocked_ns += thread->sampled_ns;
    state->since_ns = records->cut_ns;
    state->letter = seen->status.letter;
    state->phase = state->letter == 'R' ? PHASE_RUNNING : PHASE_BLOCKED;
    thread->summary.version.sequence++;
}

static struct process_record *meet_process(struct polled_records *records, pid_t pid)
{
    struct process_record *process = table_get(&records->processes, pid);
    struct task_origin origin;
    char path[32];

    // The whole process's file would add up all of its threads.
    snprintf(path, sizeof(path), "%d/task", pid);

    int tasks = process ? -1 : openat(records->proc, path, O_PATH | O_CLOEXEC);
    if (tasks >= 0 && task_read_origin(tasks, pid, &origin)) {
        process = NEW(struct process_record);
        *process = (struct process_record){{pid, ++records->last_key}, .origin = origin};
        table_add(&records->processes, pid, process);
    }
    if (tasks >= 0)
        close(tasks);
    return process;
}

static void check_for_missed_threads(struct polled_records *records, struct process_record *process)
{
    const struct polled_thread *leader = table_get(&records->threads, process->id.pid);
    clockid_t clock;
    uint64_t cpu_ns = clock_getcpuclockid(process->id.pid, &clock) ? 0 : clock_read_ns(clock);
    uint64_t used_ns = process->cpu_ns && cpu_ns > process->cpu_ns ? cpu_ns - process->cpu_ns : 0;
    uint64_t missed_ns = used_ns - MIN(used_ns, process->seen_ns);

    process->cpu_ns = cpu_ns;
    process->seen_ns = 0;
    if (missed_ns < MAX(LEAST_MISSED_NS, used_ns / LEAST_MISSED_PART) ||
        (leader && (leader->summary.marks & records->required_marks) != records->required_marks))
        return;
    records->missed_processes++;
    if (missed_ns <= records->most_missed_ns)
        return;
    records->most_missed_ns = missed_ns;
    snprintf(records->note, sizeof(records->note),
             "process %d ran more than is shown, in threads that came and went; sudo shows those",
             process->id.pid);
}

// A thread that has lived through one scan will probably see more.
static bool read_times(struct polled_records *records, struct task_sighting *seen)
{
    struct polled_thread *thread = seen->known;

    if (thread && !thread->times_fd && records->keepable_files > 0) {
        int fd = task_open_times(seen->tasks, seen->tid);

        thread->times_fd = MAX(fd, 0);
        records->keepable_files -= fd > 0;
    }
    return thread && thread->times_fd ? task_reread_times(thread->times_fd, &seen->times)
                                      : task_read_times(seen->tasks, seen->tid, &seen->times);
}

static void close_times(struct polled_records *records, struct polled_thread *thread)
{
    if (!thread->times_fd)
        return;
    close(thread->times_fd);
    thread->times_fd = 0;
    records->keepable_files++;
}

// Without a run, a thread can only be woken, renamed or adopted. One that ran little between
// sleeps is most likely asleep again.
static bool status_can_wait(struct polled_records *records, const struct task_sighting *seen)
{
    const struct polled_thread *thread = seen->known;

    if (!thread || thread->state.phase != PHASE_BLOCKED ||
        (records->scan + thread->slot) % SCANS_PER_STATUS == 0)
        return false;

    const struct task_times *last = &thread->time.times;
    uint64_t awake_ns = seen->times.run_ns - last->run_ns + seen->times.queued_ns - last->queued_ns;

    if (!awake_ns && seen->times.timeslices == last->timeslices)
        return !thread->has_old_status;
    return thread->state.letter == 'S' &&
           awake_ns < (records->cut_ns - records->last_cut_ns) / LITTLE_PART &&
           ++records->statuses_read > STATUSES_FOR_ALL;
}

// That file is most of a scan's cost.
static bool read_status(struct polled_records *records, struct task_sighting *seen)
{
    struct polled_thread *thread = seen->known;
    bool can_wait = status_can_wait(records, seen);

    if (thread)
        thread->has_old_status =
            can_wait && seen->times.timeslices != thread->time.times.timeslices;
    if (!can_wait)
        return task_read_status(seen->tasks, seen->tid, &seen->status);
    seen->status = thread->time.status;
    return true;
}

static void scan_process(struct polled_records *records, pid_t pid)
{
    struct stat owner;
    char path[32];

    snprintf(path, sizeof(path), "%d/task", pid);
    if (!records->sees_all &&
        (fstatat(records->proc, path, &owner, 0) || owner.st_uid != geteuid()))
        return;

    struct task_sighting seen = {.process = meet_process(records, pid),
                                 .cgroup_id =
                                     polled_cgroups_find(&records->cgroups, records->proc, pid)};
    DIR *tasks = seen.process && seen.cgroup_id ? proc_open_directory(records->proc, path) : NULL;

    if (!tasks)
        return;
    seen.tasks = dirfd(tasks);
    while ((seen.tid = proc_next_number(tasks)) >= 0) {
        seen.known = table_get(&records->threads, seen.tid);
        if (read_times(records, &seen) && read_status(records, &seen) &&
            seen.status.letter != 'Z' && seen.status.letter != 'X')
            note_thread(records, &seen);
    }
    closedir(tasks);
    check_for_missed_threads(records, seen.process);
}

// Its time since the last cut is not known.
static bool drop_thread_if_gone(void *value, void *context)
{
    struct polled_records *records = context;
    struct polled_thread *thread = value;

    if (thread->scan == records->scan)
        return false;
    close_times(records, thread);
    catch_up(&thread->state, records->last_cut_ns);
    thread->state.phase = PHASE_DEAD;
    thread->summary.is_dead = true;
    thread->summary.version.sequence++;
    return true;
}

static bool drop_process_if_gone(void *value, void *context)
{
    bool is_gone =
        ((struct process_record *)value)->scan != ((struct polled_records *)context)->scan;

    if (is_gone)
        free(value);
    return is_gone;
}

static int cut(struct record_source *source, uint64_t *cut_ns, struct error *error)
{
    struct polled_records *records = (struct polled_records *)source;
    DIR *all = proc_open_directory(records->proc, ".");

    if (!all)
        return error_set(error, -errno, "cannot list /proc: %m; raise the limit on open files");
    pthread_mutex_lock(&records->mutex);
    records->last_cut_ns = records->cut_ns;
    *cut_ns = records->cut_ns = clock_now_ns();
    records->scan++;
    records->most_missed_ns = 0;
    records->statuses_read = 0;
    for (pid_t pid; (pid = proc_next_number(all)) >= 0;)
        scan_process(records, pid);
    table_sweep(&records->threads, drop_thread_if_gone, records);
    table_sweep(&records->processes, drop_process_if_gone, records);
    pthread_mutex_unlock(&records->mutex);
    closedir(all);
    cpu_list_deinit(&records->online_cpus);
    cpu_list_read(&records->online_cpus, CPUS_ONLINE);
    return 0;
}

static struct polled_thread *thread_in(struct record_source *source, uint32_t slot)
{
    const struct polled_records *records = (struct polled_records *)source;

    return slot < records->slots.count ? records->slots.items[slot] : NULL;
}

static void read_summaries(struct record_source *source, uint32_t first_slot, uint32_t count,
                           struct record_summary *out)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct polled_thread *thread = thread_in(source, first_slot + i);

        out[i] = thread ? thread->summary : (struct record_summary){0};
    }
}

static bool read_thread(struct record_source *source, uint32_t slot, bool at_cut,
                        struct thread_reading *out)
{
    const struct polled_thread *thread = thread_in(source, slot);

    (void)at_cut;
    if (!thread || !thread->summary.is_used)
        return false;

    const struct process_record *parent =
        table_get(&((struct polled_records *)source)->processes, thread->identity.ppid);
    *out = (struct thread_reading){thread->state, thread->identity, .is_latest = true};
    out->identity.parent_key = parent ? parent->id.key : 0;
    return true;
}

static void read_stats(struct record_source *source, struct record_stats *out)
{
    *out =
        (struct record_stats){.lost_events = ((struct polled_records *)source)->missed_processes};
}

static void drain_notices(struct record_source *source, notice_handler *take, void *context)
{
    struct polled_cgroups *cgroups = &((struct polled_records *)source)->cgroups;

    VECTOR_FOR_EACH (notice, &cgroups->notices)
        take(context, notice);
    VECTOR_FREE(&cgroups->notices);
}

static void free_slot(struct record_source *source, uint32_t slot)
{
    struct polled_records *records = (struct polled_records *)source;
    struct polled_thread *thread = records->slots.items[slot];

    pthread_mutex_lock(&records->mutex);
    *thread =
        (struct polled_thread){.summary.generation = thread->summary.generation + 1, .slot = slot};
    pthread_mutex_unlock(&records->mutex);
    VECTOR_PUSH(&records->free_slots, slot);
}

static int release_slots(struct record_source *source)
{
    (void)source;
    return 0;
}

static void set_marks(struct record_source *source, uint32_t slot, uint8_t marks)
{
    struct polled_records *records = (struct polled_records *)source;

    pthread_mutex_lock(&records->mutex);
    records->slots.items[slot]->summary.marks = marks;
    pthread_mutex_unlock(&records->mutex);
}

// All threads are read alike. The marks only spare samples of those that are not watched.
static int set_filter(struct record_source *source, const struct record_filter *filter,
                      struct error *error)
{
    struct polled_records *records = (struct polled_records *)source;

    (void)error;
    pthread_mutex_lock(&records->mutex);
    records->required_marks = filter->required_marks;
    pthread_mutex_unlock(&records->mutex);
    return 0;
}

static void replace_cgroup(struct record_source *source, uint64_t old_id, uint64_t new_id)
{
    (void)source, (void)old_id, (void)new_id;
}

static void forget_cgroup(struct record_source *source, uint64_t id)
{
    polled_cgroups_forget(&((struct polled_records *)source)->cgroups, id);
}

int polled_records_create(struct polled_records **out, struct error *error)
{
    // There are no lengths, routines or records of CPUs, so nothing asks for them.
    static const struct record_source_ops ops = {
        .cut = cut,
        .read_summaries = read_summaries,
        .read_thread = read_thread,
        .read_stats = read_stats,
        .drain_notices = drain_notices,
        .free_slot = free_slot,
        .release_slots = release_slots,
        .set_marks = set_marks,
        .set_filter = set_filter,
        .replace_cgroup = replace_cgroup,
        .forget_cgroup = forget_cgroup,
    };
    struct polled_records *records = *out = NEW(struct polled_records);
    struct task_times own;
    uint64_t cut_ns;

    pthread_mutex_init(&records->mutex, NULL);
    records->keepable_files = MIN(MAX_KEPT_FILES, getdtablesize() / 2 - UNKEPT_FILES);
    records->sees_all = !geteuid() || capability_is_effective(CAP_SYS_PTRACE);
    records->source = (struct record_source){
        .ops = &ops,
        .capacity = MAX_THREADS,
        .root_cgroup_id = polled_cgroups_init(&records->cgroups),
        .notice_fd = -1,
        .online_cpus = &records->online_cpus,
        .is_polled = true,
        .lacks_other_users = !records->sees_all,
    };
    records->proc = open("/proc", O_PATH | O_CLOEXEC);
    if (!task_read_times(records->proc, getpid(), &own) || !own.timeslices)
        return error_set(error, -ENOTSUP,
                         "/proc/PID/schedstat has no times on this kernel; boot one built with "
                         "CONFIG_SCHED_INFO");
    return cut(&records->source, &cut_ns, error);
}

void polled_records_destroy(struct polled_records *records)
{
    if (!records)
        return;
    VECTOR_FOR_EACH (thread, &records->slots) {
        close_times(records, *thread);
        free(*thread);
    }
    VECTOR_FREE(&records->slots);
    VECTOR_FREE(&records->free_slots);
    table_deinit(&records->threads);
    table_deinit_with(&records->processes, free);
    polled_cgroups_deinit(&records->cgroups);
    cpu_list_deinit(&records->online_cpus);
    pthread_mutex_destroy(&records->mutex);
    if (records->proc >= 0)
        close(records->proc);
    free(records);
}

struct record_source *polled_records_source(struct polled_records *records)
{
    return &records->source;
}

int polled_records_proc(const struct polled_records *records)
{
    return records->proc;
}

bool polled_records_read_wait(struct polled_records *records, uint32_t slot,
                              struct polled_wait *out)
{
    pthread_mutex_lock(&records->mutex);

    const struct polled_thread *thread = thread_in(&records->source, slot);
    bool lives = thread && thread->summary.is_used && !thread->summary.is_dead;

    if (lives) {
        *out = (struct polled_wait){
            .task = {slot, thread->summary.generation, thread->identity.pid,
                     .tid = thread->identity.tid},
            .own_tid = thread->identity.own_tid,
            .is_kernel = thread->identity.kernel,
            .is_blocked = thread->state.phase == PHASE_BLOCKED,
            .since_ns = thread->state.since_ns,
            .timeslices = thread->time.times.timeslices,
            .sampled_ns = thread->sampled_ns,
        };
        memcpy(out->task.comm, thread->identity.comm, COMM_BYTES);
    }
    pthread_mutex_unlock(&records->mutex);
    return lives;
}

polled_process_list polled_records_list_processes(struct polled_records *records)
{
    polled_process_list list = {0};
    const struct process_record *process;

    pthread_mutex_lock(&records->mutex);
    TABLE_FOR_EACH (process, &records->processes)
        if (!process->origin.is_kernel)
            VECTOR_PUSH(&list, process->id);
    pthread_mutex_unlock(&records->mutex);
    return list;
}

size_t polled_records_list_active(struct polled_records *records, uint32_t *slots, size_t room)
{
    size_t count = 0;

    pthread_mutex_lock(&records->mutex);
    for (size_t i = 0; i < records->slots.count && count < room; i++) {
        const struct polled_thread *thread =
            records->slots.items[++records->active_cursor % records->slots.count];

        if (thread->active_scan == records->scan && !thread->identity.kernel &&
            (thread->summary.marks & records->required_marks) == records->required_marks)
            slots[count++] = thread->slot;
    }
    pthread_mutex_unlock(&records->mutex);
    return count;
}

const char *polled_records_note(const struct polled_records *records)
{
    return records->most_missed_ns ? records->note : NULL;
}
