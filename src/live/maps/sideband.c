// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/maps/sideband.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/kernel_abi.h"
#include "perf/attr.h"
#include "perf/cpus.h"
#include "perf/event.h"
#include "perf/record.h"
#include "perf/ring.h"

#define RING_MAX_BYTES ((size_t)256 << 10)
#define RING_MIN_BYTES ((size_t)64 << 10)
#define ALL_RINGS_BYTES ((size_t)4 << 20)
// An MMAP2 with the longest path, and the LOST record that may precede it.
#define LARGEST_WRITE (PATH_MAX + 256)
#define RETRY_NS NS_PER_S
// arm64 accepts the attr's bit, but writes no record.
#ifdef __x86_64__
#define ANNOUNCES_PATCHES true
#else
#define ANNOUNCES_PATCHES false
#endif

// The bits of the attr that older kernels refuse, newest first.
enum option {
    OPTION_LOST_COUNT, // Linux 6.0
    OPTION_TEXT_POKE,  // 5.9
    OPTION_BPF_EVENT,  // 5.1
    OPTION_KSYMBOL,
    OPTION_COUNT,
};

struct listener {
    int fd;
    struct perf_ring ring;
    uint64_t complete_until_ns; // no record from before this time was dropped
    uint64_t reported;          // by LOST records, which come late
    uint64_t counted;
};

struct sideband {
    struct map_changes *changes;
    struct kernel_symbols *kernel;
    struct event event;
    unsigned wanted; // a bit for each option
    unsigned refused;
    int epoll_fd;
    VECTOR(struct listener) listeners;
    uint64_t lost;
    uint64_t retry_ns; // not 0 while a CPU has no listener
};

static struct event sideband_event(void)
{
    return (struct event){
        .name = "perf's mmap records",
        .attr =
            {
                .size = sizeof(struct perf_event_attr),
                .type = PERF_TYPE_SOFTWARE,
                .config = PERF_COUNT_SW_DUMMY,
                .sample_type = PERF_SAMPLE_TIME,
                .sample_id_all = 1,
                .mmap = 1,
                .mmap2 = 1,
                .comm = 1,
                .comm_exec = 1,
                .task = 1,
                .use_clockid = 1,
                .clockid = CLOCK_MONOTONIC,
                // wakeup_events would count only samples.
                .watermark = 1,
                .wakeup_watermark = 1,
            },
    };
}

static void set_refused(struct sideband *sideband, unsigned refused)
{
    struct perf_event_attr *attr = &sideband->event.attr;
    unsigned asked = sideband->wanted & ~refused;

    sideband->refused = refused;
    attr->read_format = asked & 1U << OPTION_LOST_COUNT ? PERF_FORMAT_LOST : 0;
    attr->text_poke = asked >> OPTION_TEXT_POKE & 1;
    attr->bpf_event = asked >> OPTION_BPF_EVENT & 1;
    attr->ksymbol = asked >> OPTION_KSYMBOL & 1;
}

// Leaves out each set of options in numeric order. A set comes before its supersets, so an option
// that the kernel refuses takes no other with it.
static int open_with_most_options(struct sideband *sideband, int cpu, struct error *error)
{
    unsigned known = sideband->refused;
    int fd = -EOPNOTSUPP;

    for (unsigned refused = known; refused <= sideband->wanted && fd == -EOPNOTSUPP;
         refused = (refused + 1) | known) {
        set_refused(sideband, refused);
        fd = event_open(&sideband->event, cpu, error);
    }
    if (fd < 0)
        set_refused(sideband, known);
    return fd;
}

static void note_gap(struct sideband *sideband, uint64_t from_ns)
{
    map_changes_add_gap(sideband->changes, from_ns, clock_now_ns());
    if (sideband->kernel)
        kernel_symbols_note_gap(sideband->kernel);
}

static void close_listeners(struct sideband *sideband)
{
    VECTOR_FOR_EACH (listener, &sideband->listeners) {
        // Closing is not enough while a child holds a copy of the descriptor.
        epoll_ctl(sideband->epoll_fd, EPOLL_CTL_DEL, listener->fd, NULL);
        perf_ring_deinit(&listener->ring);
        close(listener->fd);
    }
    VECTOR_FREE(&sideband->listeners);
}

static int open_listener(struct sideband *sideband, int cpu, size_t ring_size, struct error *error)
{
    struct listener listener = {.complete_until_ns = clock_now_ns()};
    struct epoll_event readable = {.events = EPOLLIN};
    int result;

    listener.fd = open_with_most_options(sideband, cpu, error);
    if (listener.fd < 0)
        return listener.fd == -ENODEV ? 0 : listener.fd;
    result = perf_ring_init(&listener.ring, listener.fd, ring_size);
    VECTOR_PUSH(&sideband->listeners, listener);
    if (result < 0)
        return error_set(error, result,
                         "cannot map a perf ring for CPU %d: %s; raise ulimit -l or "
                         "kernel.perf_event_mlock_kb",
                         cpu, strerror(-result));
    if (epoll_ctl(sideband->epoll_fd, EPOLL_CTL_ADD, listener.fd, &readable) < 0)
        return error_set(error, -errno,
                         "cannot poll a perf ring: %s; raise fs.epoll.max_user_watches",
                         strerror(errno));
    return 0;
}

static int open_listeners(struct sideband *sideband, struct error *error)
{
    struct cpu_list online;
    size_t ring_size = RING_MAX_BYTES;
    int result = cpu_list_read(&online, CPUS_ONLINE);

    if (result < 0)
        return error_set(error, result, "cannot read %s: %s; %s", CPUS_ONLINE, strerror(-result),
                         result == -EMFILE ? "raise ulimit -n" : "mount sysfs on /sys");
    while (ring_size > RING_MIN_BYTES && ring_size * online.numbers.count > ALL_RINGS_BYTES)
        ring_size /= 2;
    for (size_t i = 0; i < online.numbers.count && result == 0; i++)
        result = open_listener(sideband, online.numbers.items[i], ring_size, error);
    cpu_list_deinit(&online);
    if (sideband->kernel)
        kernel_symbols_text(sideband->kernel)->is_followed =
            ANNOUNCES_PATCHES && sideband->event.attr.text_poke;
    return result;
}

int sideband_create(struct map_changes *changes, struct kernel_symbols *kernel,
                    struct sideband **out, struct error *error)
{
    int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    struct sideband *sideband;
    int result;

    if (epoll_fd < 0)
        return error_set(error, -errno, "cannot create an epoll descriptor: %s; raise ulimit -n",
                         strerror(errno));
    sideband = NEW(struct sideband);
    sideband->changes = changes;
    sideband->kernel = kernel;
    sideband->event = sideband_event();
    sideband->wanted = kernel ? (1U << OPTION_COUNT) - 1 : 1U << OPTION_LOST_COUNT;
    sideband->epoll_fd = epoll_fd;
    result = open_listeners(sideband, error);
    if (result < 0)
        sideband_destroy(sideband);
    else
        *out = sideband;
    return result;
}

void sideband_destroy(struct sideband *sideband)
{
    close_listeners(sideband);
    close(sideband->epoll_fd);
    free(sideband);
}

void sideband_describe(const struct sideband *sideband, FILE *out)
{
    static const char *const names[OPTION_COUNT] = {"PERF_FORMAT_LOST", "text_poke", "bpf_event",
                                                    "ksymbol"};

    for (enum option option = 0; option < OPTION_COUNT; option++)
        if (sideband->refused >> option & 1)
            fprintf(out, "side-band records without %s: the kernel refuses it\n", names[option]);
    attr_print(out, sideband->event.name, -1, &sideband->event.attr, true);
}

int sideband_fd(const struct sideband *sideband)
{
    return sideband->epoll_fd;
}

uint64_t sideband_lost(const struct sideband *sideband)
{
    return sideband->lost;
}

static void queue_record(struct map_changes *changes, const struct record *record)
{
    struct map_change change = {.time_ns = record->origin.time_ns};

    if (record->type == PERF_RECORD_MMAP2) {
        change.kind = MAP_CHANGE_MAP;
        change.pid = record->mmap.pid;
        change.tid = record->mmap.tid;
        change.mapping = (struct mapping){
            .start = record->mmap.start,
            .end = record->mmap.start + record->mmap.length,
            .file_offset = record->mmap.file_offset,
            .device = record->mmap.device,
            .inode = record->mmap.inode,
            .path = record->mmap.path,
            .time_ns = record->origin.time_ns,
        };
    } else if (record->type == PERF_RECORD_COMM && record->comm.is_exec) {
        change.kind = MAP_CHANGE_EXEC;
        change.pid = record->comm.pid;
        change.tid = record->comm.tid;
    } else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT) {
        change.kind = record->type == PERF_RECORD_FORK ? MAP_CHANGE_FORK : MAP_CHANGE_EXIT;
        change.pid = record->task.pid;
        change.tid = record->task.tid;
        change.parent.pid = record->task.parent_pid;
        change.parent.tid = record->task.parent_tid;
    }
    if (change.pid > 0)
        map_changes_add(changes, &change);
}

static void tell_kernel_symbols(struct kernel_symbols *kernel, const struct record *record)
{
    const struct record_ksymbol *symbol = &record->ksymbol;
    const struct record_text_poke *poke = &record->text_poke;

    if (record->type == PERF_RECORD_KSYMBOL)
        kernel_symbols_announce(
            kernel, (struct dynamic_code_record){
                        .time_ns = record->origin.time_ns,
                        .start = symbol->address,
                        .size = symbol->length,
                        .name = text_from(symbol->name),
                        .is_unload = symbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER,
                    });
    else if (record->type == PERF_RECORD_BPF_EVENT)
        kernel_symbols_programs_changed(kernel);
    else if (record->type == PERF_RECORD_TEXT_POKE)
        patched_text_poke(kernel_symbols_text(kernel), poke->address, poke->old_text.bytes,
                          poke->old_text.size, poke->new_text.bytes, poke->new_text.size);
}

// All that this CPU has dropped, reported or not. A kernel that cannot say is taken to have
// dropped one more.
static uint64_t ask_dropped(const struct listener *listener)
{
    struct {
        uint64_t count;
        uint64_t lost;
    } values;

    if (read(listener->fd, &values, sizeof(values)) == sizeof(values))
        return values.lost;
    return MAX(listener->reported, listener->counted) + 1;
}

static void drain_listener(struct sideband *sideband, struct listener *listener)
{
    struct perf_ring *ring = &listener->ring;
    const struct perf_event_header *header;
    uint64_t dropped;
    bool was_full;

    while ((header = perf_ring_next(ring))) {
        struct record record;

        if (record_parse(&sideband->event.attr, header, header->size, &record) < 0) {
            sideband->lost++;
            note_gap(sideband, listener->complete_until_ns);
            continue;
        }
        if (record.type == PERF_RECORD_LOST)
            listener->reported += record.lost.count;
        else if (ring->size - perf_ring_held(ring) >= LARGEST_WRITE)
            listener->complete_until_ns = record.origin.time_ns;
        queue_record(sideband->changes, &record);
        if (sideband->kernel)
            tell_kernel_symbols(sideband->kernel, &record);
    }
    was_full = perf_ring_release(ring) < LARGEST_WRITE;
    dropped = was_full ? ask_dropped(listener) : listener->reported;
    if (dropped > listener->counted) {
        sideband->lost += dropped - listener->counted;
        listener->counted = dropped;
        note_gap(sideband, listener->complete_until_ns);
    }
}

void sideband_drain(struct sideband *sideband)
{
    if (sideband->retry_ns && clock_now_ns() >= sideband->retry_ns)
        sideband_reopen(sideband);
    else if (sideband->retry_ns)
        note_gap(sideband, 0);
    VECTOR_FOR_EACH (listener, &sideband->listeners)
        drain_listener(sideband, listener);
}

// A CPU that came back online has had no ring since some unknown time. Its records are lost, so
// those in the old rings are of no use either.
void sideband_reopen(struct sideband *sideband)
{
    close_listeners(sideband);
    sideband->retry_ns = 0;
    if (open_listeners(sideband, NULL) < 0) {
        close_listeners(sideband);
        sideband->retry_ns = clock_now_ns() + RETRY_NS;
        sideband->lost++;
    }
    note_gap(sideband, 0);
}
