// SPDX-License-Identifier: GPL-2.0-or-later
#include "doctor/checks.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/background.h"
#include "base/capabilities.h"
#include "base/clock.h"
#include "collect/kernel_types.h"
#include "collect/support.h"
#include "doctor/test_process.h"
#include "live/machine/cgroup_mount.h"
#include "live/optional_capabilities.h"
#include "live/refresher.h"
#include "symbols/files/file.h"
#include "symbols/kernel/kallsyms.h"

// One round shows everything, unless a sample or a stack happens to be missed.
#define MAX_ROUNDS 5
#define SAMPLE_HZ 499
// The work of starting must not cost the trial its stacks.
#define WHOLE_CPU 1.0
#define REPORT_IT "report it, with the output of perftop doctor -v"

struct trial {
    struct checks *checks;
    struct test_process process;
    struct filter filter;
    struct event_list events;
    struct refresher_options options;
    struct refresher refresher;
    // What the kernel has accepted, and an interval has yet to show.
    bool awaited[FEATURE_COUNT];
};

static struct error *problem_of(struct checks *checks, enum checked_feature feature)
{
    return &checks->of[feature].problem;
}

static void judge(struct checks *checks, enum checked_feature feature, int status)
{
    checks->of[feature].outcome = status ? OUTCOME_FAILS : OUTCOME_WORKS;
}

static void describe(struct checks *checks, enum checked_feature feature, const char *detail)
{
    snprintf(checks->of[feature].detail, sizeof(checks->of[feature].detail), "%s", detail);
}

// For something that has failed: the capability is the likely cause, if it is missing.
static int blame_capability(enum optional_capability which, struct error *error)
{
    int status = optional_capabilities_check(which, error);

    return status ? status
                  : error_set(error, -EACCES,
                              "it is refused in spite of the capability; check the security "
                              "policy, and how /proc is mounted");
}

static int try_kernel_symbols(struct error *error)
{
    struct kernel_symbols *symbols = kernel_symbols_create(NULL);
    bool available = kernel_symbols_available(symbols);

    kernel_symbols_destroy(symbols);
    if (available)
        return 0;
    return error_set(error, -EPERM, "/proc/kallsyms gives no addresses; %s",
                     capability_is_effective(CAP_SYSLOG) ? "set kernel.kptr_restrict to 1"
                                                         : "grant CAP_SYSLOG");
}

static int try_cgroups(struct error *error)
{
    struct cgroup_mount mount = {0};
    uint64_t id;
    int status = cgroup_mount_find(&mount, "/", &id, error);

    cgroup_mount_deinit(&mount);
    return status;
}

static int try_root_of(pid_t pid, struct error *error)
{
    int root = file_root_of(pid);

    if (root < 0)
        return blame_capability(OPTIONAL_CAP_PTRACE, error);
    close(root);
    return 0;
}

// A file that not even its owner may read stands for another user's.
static int try_private_file(struct error *error)
{
    struct file *own = file_from_bytes("", 1);
    struct file *reopened = own && !fchmod(own->fd, 0) ? file_reopen(dup(own->fd)) : NULL;
    int status = reopened ? 0 : blame_capability(OPTIONAL_CAP_READ_FILES, error);

    file_unref(reopened);
    file_unref(own);
    return status;
}

static void *learn_nice(void *nice)
{
    background_prioritize("perftop-doctor");
    *(int *)nice = getpriority(PRIO_PROCESS, gettid());
    return NULL;
}

static int try_priority(struct error *error)
{
    pthread_t thread;
    int nice = 0;
    int status = background_start_collecting(&thread, learn_nice, &nice, error);

    if (status)
        return status;
    pthread_join(thread, NULL);
    return nice < 0 ? 0 : blame_capability(OPTIONAL_CAP_NICE, error);
}

// A feature that the kernel has accepted still counts as failed until an interval shows its data.
static void await(struct trial *trial, enum checked_feature feature, int status, const char *unseen)
{
    trial->awaited[feature] = !status;
    if (!status)
        error_set(problem_of(trial->checks, feature), -ENODATA, "%s; " REPORT_IT, unseen);
    judge(trial->checks, feature, -ENODATA);
}

static void confirm(struct trial *trial, enum checked_feature feature, bool seen)
{
    if (!seen || !trial->awaited[feature])
        return;
    trial->awaited[feature] = false;
    judge(trial->checks, feature, 0);
}

static bool awaits_any(const struct trial *trial)
{
    return memchr(trial->awaited, true, sizeof(trial->awaited));
}

static void add_counter(struct trial *trial, enum checked_feature feature, const char *name)
{
    struct error *error = problem_of(trial->checks, feature);
    struct event_list alone = {0};
    int cpu = MAX(sched_getcpu(), 0);
    int status = event_list_parse(&alone, name, error);
    int fd = status
                 ? status
                 : event_open_on_core(alone.events, cpu, core_pmu_of(PMU_ROOT, cpu), NULL, error);

    if (fd == -EACCES)
        support_check_privileges(error);
    if (fd >= 0) {
        close(fd);
        trial->events.events[trial->events.count++] = alone.events[0];
    }
    await(trial, feature, MIN(fd, 0), "the event opens, but counts nothing");
}

static void add_sampler(struct trial *trial)
{
    const struct sampler_options options = {.hz = SAMPLE_HZ,
                                            .diagnostics = trial->options.diagnostics};
    struct sampler *sampler;
    int status = sampler_create(trial->refresher.collector, &options, &sampler,
                                problem_of(trial->checks, FEATURE_SAMPLING));

    if (!status) {
        describe(trial->checks, FEATURE_SAMPLING, sampler_event(sampler)->event.name);
        refresher_set_sampler(&trial->refresher, sampler);
    }
    await(trial, FEATURE_SAMPLING, status, "the event opens, but no sample came");
}

static void add_region(struct trial *trial)
{
    struct refresher_options options = trial->options;
    char program[PATH_MAX] = "";

    (void)!readlink("/proc/self/exe", program, sizeof(program) - 1);

    char *spec = mem_printf("usdt:%s:" TEST_PROCESS_REGION, program);
    options.regions = (const char *const *)&spec;
    options.region_count = 1;

    int status = refresher_add_regions(&trial->refresher, &options,
                                       problem_of(trial->checks, FEATURE_REGIONS));
    await(trial, FEATURE_REGIONS, status, "the probes were placed, but saw no pass");
    free(spec);
}

static void await_stacks(struct trial *trial)
{
    struct checks *checks = trial->checks;
    const char *hook;
    int status = collector_check_stack_hook(trial->refresher.collector, &hook,
                                            problem_of(checks, FEATURE_FINISHED_WAIT_STACKS));

    describe(checks, FEATURE_FINISHED_WAIT_STACKS, hook);
    await(trial, FEATURE_FINISHED_WAIT_STACKS, status, "the hook attaches, but took no stack");
    await(trial, FEATURE_OPEN_WAIT_STACKS, 0, "the task iterator took no stack");
    await(trial, FEATURE_OTHER_USERS_SYMBOLS, 0, "a process's stack was not unwound");
    // This names the capability instead, if it is missing.
    optional_capabilities_check(OPTIONAL_CAP_PTRACE,
                                problem_of(checks, FEATURE_OTHER_USERS_SYMBOLS));
}

static void examine_thread(struct trial *trial, const struct thread *thread)
{
    const struct usage *usage = thread->usage;

    confirm(trial, FEATURE_TIME_SPLIT, usage->run_ns && usage->blocked_ns && usage->switches);
    for (size_t i = 0; i < trial->events.count; i++)
        confirm(trial,
                trial->events.events[i].hardware ? FEATURE_HARDWARE_COUNTERS
                                                 : FEATURE_SOFTWARE_COUNTERS,
                usage->counts[i].raw);
    for (uint32_t i = 0; i < thread->wait_count; i++) {
        const struct cause *cause = &thread->waits[i].cause;

        if (!cause->stack)
            continue;
        // No refresh falls into a round, so only the hook can have seen its sleep.
        confirm(trial, FEATURE_FINISHED_WAIT_STACKS, cause->reason == REASON_SLEEP);
        confirm(trial, FEATURE_OPEN_WAIT_STACKS,
                cause->kind == KIND_BLOCKED && thread->open_wait == i + 1);
        confirm(trial, FEATURE_SAMPLING, cause->kind == KIND_RUN);
        // A caller is found only through the mappings and their files.
        confirm(trial, FEATURE_OTHER_USERS_SYMBOLS, cause->stack->user_count > 1);
    }
}

static int watch_round(struct trial *trial, struct error *error)
{
    const struct refresher_request request = {.delay_ns = trial->options.delay_ns,
                                              .complete = true};
    const struct interval *interval;
    int status = test_process_do_round(&trial->process, error);

    if (!status)
        status = refresher_refresh(&trial->refresher, &request, &interval, error);
    if (status)
        return status;
    FOR_EACH (process, interval->processes, interval->process_count)
        examine_thread(trial, process->threads);
    confirm(trial, FEATURE_REGIONS, interval->region_count && interval->regions->passes.count);
    interval_unref(interval);
    return 0;
}

static int watch_rounds(struct trial *trial, struct error *error)
{
    struct checks *checks = trial->checks;
    struct refresher *refresher = &trial->refresher;

    judge(checks, FEATURE_MULTIPLEXING,
          collector_check_multiplexing(refresher->collector,
                                       problem_of(checks, FEATURE_MULTIPLEXING)));
    await(trial, FEATURE_TIME_SPLIT, 0, "the hooks attach, but saw no switch");
    await_stacks(trial);
    add_sampler(trial);
    add_region(trial);

    int status = refresher_start(refresher, error);
    if (status)
        return status;
    refresher_prime(refresher, trial->options.delay_ns);
    stacks_thread_await(refresher->stacks_thread, 0);
    for (int round = 0; !status && round < MAX_ROUNDS && awaits_any(trial); round++)
        status = watch_round(trial, error);
    return status;
}

static int watch_test_process(struct trial *trial, struct error *error)
{
    VECTOR_PUSH(&trial->filter.pids, trial->process.pid);
    add_counter(trial, FEATURE_SOFTWARE_COUNTERS, "page-faults");
    add_counter(trial, FEATURE_HARDWARE_COUNTERS, "cycles");

    int status = refresher_init(&trial->refresher, &trial->options, error);
    if (!status)
        status = support_check_spare_descriptors(error);
    if (!status)
        status = watch_rounds(trial, error);
    refresher_deinit(&trial->refresher);
    filter_deinit(&trial->filter);
    return status;
}

static void run_trial(struct checks *checks, const char *btf_path, FILE *diagnostics)
{
    struct trial trial = {.checks = checks,
                          .options = {.events = &trial.events,
                                      .filter = &trial.filter,
                                      .delay_ns = NS_PER_S,
                                      .cpu_share = WHOLE_CPU,
                                      .btf_path = btf_path,
                                      .diagnostics = diagnostics}};
    struct error error;
    int status = test_process_init(&trial.process, &error);

    if (!status) {
        judge(checks, FEATURE_CONTAINER_SYMBOLS,
              try_root_of(trial.process.pid, problem_of(checks, FEATURE_CONTAINER_SYMBOLS)));
        status = watch_test_process(&trial, &error);
        test_process_deinit(&trial.process);
    }
    if (!status)
        return;
    for (enum checked_feature feature = 0; feature < FEATURE_COUNT; feature++)
        if (trial.awaited[feature])
            checks->of[feature].outcome = OUTCOME_UNTRIED;
    checks->of[FEATURE_TIME_SPLIT] = (struct check_result){OUTCOME_FAILS, .problem = error};
    // Only the hooks can tell that a file has another layout.
    if (status == KERNEL_TYPES_MISFIT)
        checks->of[FEATURE_BTF] = checks->of[FEATURE_TIME_SPLIT];
}

static void try_btf(struct checks *checks, const char *path)
{
    struct kernel_types types;
    int status = kernel_types_init(&types, path, problem_of(checks, FEATURE_BTF));

    judge(checks, FEATURE_BTF, status);
    if (!status && types.name)
        describe(checks, FEATURE_BTF, types.name);
    kernel_types_deinit(&types);
}

void checks_run(struct checks *checks, const char *btf_path, FILE *diagnostics)
{
    static const struct {
        enum checked_feature feature;
        int (*try)(struct error *error);
    } direct[] = {
        {FEATURE_PRIVILEGES, support_check_privileges},
        {FEATURE_KERNEL_SYMBOLS, try_kernel_symbols},
        {FEATURE_PRIVATE_SYMBOLS, try_private_file},
        {FEATURE_CGROUP_V2, try_cgroups},
        {FEATURE_PRIORITY, try_priority},
    };

    *checks = (struct checks){0};
    run_trial(checks, btf_path, diagnostics);
    if (checks->of[FEATURE_BTF].outcome == OUTCOME_UNTRIED)
        try_btf(checks, btf_path);
    FOR_EACH (check, direct, ARRAY_LEN(direct))
        judge(checks, check->feature, check->try(problem_of(checks, check->feature)));
}
