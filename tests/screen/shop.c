// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/screen/shop.h"

#include "base/mem.h"

#define SYSCALL "entry_SYSCALL_64;do_syscall_64;"
#define SCHEDULE ";schedule;__schedule"

enum {
    CGROUP_SHOP = 10,
    CGROUP_WEB,
    CGROUP_BATCH
};

static struct process *add_process(struct fake *fake, pid_t pid, const char *comm, uint64_t cgroup)
{
    struct process *process = fake_process(fake, pid, comm);

    process->cgroup_id = cgroup;
    process->user = fake_text(fake, "www");
    process->rss_bytes = 3 << 19;
    return process;
}

static void add_runner(struct fake *fake, pid_t tid, const char *comm, uint64_t ms)
{
    fake_thread(fake, tid, comm);
    fake_run(fake, ms * NS_PER_MS);
    fake_usage(fake)->switches = ms;
    fake_usage(fake)->counts[0].raw = ms * 2000;
    fake_usage(fake)->counts[1].raw = ms * 3000;
}

static void add_orders(struct fake *fake)
{
    const struct stack *lock = fake_stack(
        fake, "start_thread;serve;cache_lookup;pthread_mutex_lock", SYSCALL "futex_wait" SCHEDULE);
    const struct stack *poll = fake_stack(fake, "main;epoll_wait", SYSCALL "ep_poll" SCHEDULE);

    add_process(fake, 4121, "orders", CGROUP_WEB)->command_line =
        fake_text(fake, "/srv/orders --cache redis");
    add_runner(fake, 4121, "orders", 0);
    fake_open_wait(fake, REASON_POLL, poll, NS_PER_S)->cause.idle = true;
    add_runner(fake, 4125, "worker", 300);
    fake_wait(fake, REASON_LOCK, lock, 600 * NS_PER_MS);
    fake_wait(fake, REASON_PREEMPTED, NULL, 100 * NS_PER_MS);
    add_runner(fake, 4126, "worker", 100);
    fake_wait(fake, REASON_LOCK, lock, 900 * NS_PER_MS)->cause.estimated = true;
}

struct interval *shop_begin(struct fake *fake, uint64_t ffmpeg_ms)
{
    struct interval *interval = fake_begin(fake, NS_PER_S);

    fake_cgroup(fake, CGROUP_SHOP, FAKE_ROOT_CGROUP, "/shop");
    fake_cgroup(fake, CGROUP_WEB, CGROUP_SHOP, "/shop/web");
    fake_cgroup(fake, CGROUP_BATCH, FAKE_ROOT_CGROUP, "/batch");

    struct process *kernel = fake_process(fake, 2, "kthreadd");
    kernel->kernel = true;
    kernel->rss_bytes = UNKNOWN;
    add_runner(fake, 2, "kthreadd", 0);
    fake_open_wait(fake, REASON_IDLE, fake_stack(fake, "", "kthreadd" SCHEDULE), NS_PER_S)
        ->cause.idle = true;

    add_process(fake, 3310, "redis-server", CGROUP_SHOP);
    add_runner(fake, 3310, "redis-server", 330);
    fake_wait(fake, REASON_DISK, fake_stack(fake, "main;flush;fdatasync", SYSCALL "sync" SCHEDULE),
              670 * NS_PER_MS);
    add_orders(fake);
    add_process(fake, 5007, "ffmpeg", CGROUP_BATCH);
    add_runner(fake, 5007, "ffmpeg", ffmpeg_ms);
    fake_usage(fake)->counts[0].uncounted_ns = ffmpeg_ms * NS_PER_MS / 2;
    fake_wait(fake, REASON_THROTTLED, fake_stack(fake, "main;encode", ""),
              (1000 - ffmpeg_ms) * NS_PER_MS);
    return interval;
}

const char *hostile_name(size_t index)
{
    static const char *const names[] = {
        ") R 1 (",
        "a\nb",
        "a;b",
        "\"q'",
        "\033[2J\033]0;x\a",
        "%s%n",
        "a\xffz",
        "a\xe6\x97",
        "",
        "e\xcc\x81",
        "\xc2\x9b",
        "日本語",
        "\xcc\x81",
        "x日本語日本語日本語日本語日本語日本語",
    };

    return index < ARRAY_LEN(names) ? names[index] : NULL;
}
