// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/sampling/sampler.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "perf/attr.h"
#include "perf/ring.h"
#include "perf/transient.h"

#define MAX_RATE_PATH "/proc/sys/kernel/perf_event_max_sample_rate"
#define RING_MIN_BYTES ((size_t)256 << 10)
#define RING_MAX_BYTES ((size_t)16 << 20)
#define ALL_RINGS_BYTES ((size_t)128 << 20)
// A ring holds this part of a second, and wakes its reader when this part of it is full.
#define RING_FRACTION 4
#define CHAIN_SAMPLE_BYTES 1024
#define RETRY_NS NS_PER_S

struct sampled_cpu {
    int cpu;
    int fd;
    struct perf_ring ring;
    // During a drain: its oldest sample. The header is NULL if it has none.
    const struct perf_event_header *header;
    struct record next;
};

struct sampler {
    struct sampling_event sampling;
    struct sample_scope scope;
    FILE *diagnostics;
    struct sample_filter *filter;
    int epoll_fd;
    struct cpu_list online;
    VECTOR(struct sampled_cpu) cpus;
    uint64_t oldest_ns; // no sample that is still to come is older
    uint64_t retry_ns;  // when to try again the CPUs that could not be opened; 0 for never
};

static uint32_t read_kernel_max_hz(void)
{
    char line[32] = "";
    FILE *file = fopen(MAX_RATE_PATH, "re");
    uint32_t hz = file && fgets(line, sizeof(line), file) ? strtoul(line, NULL, 10) : 0;

    if (file)
        fclose(file);
    return hz;
}

// CPUs can differ, and samples of different events could not be weighed against each other.
static int probe_all_cpus(void *context, const struct event *event, struct error *error)
{
    const struct sampler *sampler = context;

    VECTOR_FOR_EACH (cpu, &sampler->online.numbers) {
        int fd = event_open(event, *cpu, error);

        if (fd >= 0)
            close(fd);
        else if (fd != -ENODEV)
            return fd;
    }
    return 0;
}

static size_t choose_ring_size(const struct sampler *sampler)
{
    const struct perf_event_attr *attr = &sampler->sampling.event.attr;
    size_t wanted =
        (attr->sample_stack_user ?: CHAIN_SAMPLE_BYTES) * attr->sample_freq / RING_FRACTION;
    size_t size = RING_MAX_BYTES;

    while (size > RING_MIN_BYTES &&
           (size * 2 / 3 > wanted || size * sampler->online.numbers.count > ALL_RINGS_BYTES))
        size /= 2;
    return size;
}

static void close_cpu(struct sampler *sampler, struct sampled_cpu *sampled)
{
    // Closing is not enough while a child holds a copy of the descriptor.
    ioctl(sampled->fd, PERF_EVENT_IOC_DISABLE, 0);
    epoll_ctl(sampler->epoll_fd, EPOLL_CTL_DEL, sampled->fd, NULL);
    perf_ring_deinit(&sampled->ring);
    close(sampled->fd);
}

static void close_cpus(struct sampler *sampler)
{
    VECTOR_FOR_EACH (sampled, &sampler->cpus)
        close_cpu(sampler, sampled);
    VECTOR_FREE(&sampler->cpus);
}

static int open_cpu(struct sampler *sampler, int cpu, struct error *error)
{
    struct event *event = &sampler->sampling.event;
    struct epoll_event readable = {.events = EPOLLIN};
    size_t ring_size = choose_ring_size(sampler);

    event->attr.watermark = 1;
    event->attr.wakeup_watermark = ring_size / RING_FRACTION;

    struct sampled_cpu sampled = {.cpu = cpu, .fd = event_open(event, cpu, error)};
    if (sampler->diagnostics)
        attr_print(sampler->diagnostics, event->name, cpu, &event->attr, sampled.fd >= 0);
    if (sampled.fd < 0)
        return sampled.fd == -ENODEV ? 0 : sampled.fd;

    int status = perf_ring_init(&sampled.ring, sampled.fd, ring_size);
    if (status) {
        close(sampled.fd);
        return error_set(error, status,
                         "cannot map a ring for the samples of CPU %d: %s; lower -F, raise "
                         "ulimit -l, or grant CAP_IPC_LOCK",
                         cpu, strerror(-status));
    }
    if (ioctl(sampled.fd, PERF_EVENT_IOC_SET_BPF, sample_filter_fd(sampler->filter)) ||
        epoll_ctl(sampler->epoll_fd, EPOLL_CTL_ADD, sampled.fd, &readable) ||
        ioctl(sampled.fd, PERF_EVENT_IOC_ENABLE, 0)) {
        status = -errno;
        close_cpu(sampler, &sampled);
        return error_set(error, status, "cannot start sampling on CPU %d: %s; run perftop as root",
                         cpu, strerror(-status));
    }
    VECTOR_PUSH(&sampler->cpus, sampled);
    return 0;
}

static int start(struct sampler *sampler, const struct sampler_options *options,
                 struct error *error)
{
    const struct sampling_request request = {
        .hz = options->hz,
        .kernel_max_hz = read_kernel_max_hz(),
        .graph = options->graph,
        .probe = probe_all_cpus,
        .context = sampler,
        .diagnostics = options->diagnostics,
        .has_ibs = !access(PMU_ROOT "/ibs_op", F_OK),
    };
    int status = cpu_list_read(&sampler->online, CPUS_ONLINE);

    sampler->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (!status && sampler->epoll_fd < 0)
        status = -errno;
    if (status)
        return error_set(error, status, "cannot start sampling: %s; raise ulimit -n",
                         strerror(-status));
    status = sampling_negotiate(&request, &sampler->sampling, error);
    for (size_t i = 0; !status && i < sampler->online.numbers.count; i++)
        status = open_cpu(sampler, sampler->online.numbers.items[i], error);
    return status;
}

int sampler_create(struct collector *collector, const struct sampler_options *options,
                   struct sampler **out, struct error *error)
{
    struct sample_filter *filter;
    int status = sample_filter_create(collector, &options->scope, options->hz, &filter, error);

    if (status)
        return status;

    struct sampler *sampler = NEW(struct sampler);
    sampler->filter = filter;
    sampler->scope = options->scope;
    sampler->diagnostics = options->diagnostics;
    status = start(sampler, options, error);
    if (status)
        sampler_destroy(sampler);
    else
        *out = sampler;
    return status;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    close_cpus(sampler);
    cpu_list_deinit(&sampler->online);
    if (sampler->epoll_fd >= 0)
        close(sampler->epoll_fd);
    sample_filter_destroy(sampler->filter);
    free(sampler);
}

const struct sampling_event *sampler_event(const struct sampler *sampler)
{
    return &sampler->sampling;
}

const struct sample_scope *sampler_scope(const struct sampler *sampler)
{
    return &sampler->scope;
}

int sampler_fd(const struct sampler *sampler)
{
    return sampler->epoll_fd;
}

static bool is_sampled(const struct sampler *sampler, int cpu)
{
    VECTOR_FOR_EACH (sampled, &sampler->cpus)
        if (sampled->cpu == cpu)
            return true;
    return false;
}

static void open_missing_cpus(struct sampler *sampler, struct sampler_losses *losses)
{
    struct cpu_list online;
    int status = cpu_list_read(&online, CPUS_ONLINE);
    bool retry = error_is_transient(status);

    if (!status) {
        cpu_list_deinit(&sampler->online);
        sampler->online = online;
    }
    VECTOR_FOR_EACH (cpu, &sampler->online.numbers) {
        // After a transient error the next CPU would fare no better.
        if (is_sampled(sampler, *cpu) || (!retry && !(status = open_cpu(sampler, *cpu, NULL))))
            continue;
        losses->samples++;
        retry |= error_is_transient(status);
    }
    sampler->retry_ns = retry ? clock_now_ns() + RETRY_NS : 0;
}

void sampler_reopen(struct sampler *sampler, struct sampler_losses *losses)
{
    close_cpus(sampler);
    open_missing_cpus(sampler, losses);
}

bool sampler_is_due(const struct sampler *sampler, uint64_t until_ns)
{
    return until_ns >= sampler->oldest_ns;
}

// Moves on to the CPU's next sample, and counts the losses on the way.
static void advance(const struct sampler *sampler, struct sampled_cpu *sampled, uint64_t until_ns,
                    struct sampler_losses *losses)
{
    const struct perf_event_attr *attr = &sampler->sampling.event.attr;
    struct record *record = &sampled->next;

    while ((sampled->header = perf_ring_next(&sampled->ring))) {
        if (record_parse(attr, sampled->header, sampled->header->size, record) < 0)
            losses->samples++;
        else if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
            losses->samples += record->lost.count;
        else if (record->type == PERF_RECORD_THROTTLE)
            losses->throttles++;
        else if (record->type == PERF_RECORD_SAMPLE)
            break;
    }
    // perf's own clock cannot be compared with any other.
    if (!attr->use_clockid)
        record->origin.time_ns = until_ns;
}

static struct sampled_cpu *find_oldest(const struct sampler *sampler)
{
    struct sampled_cpu *oldest = NULL;

    VECTOR_FOR_EACH (sampled, &sampler->cpus)
        if (sampled->header &&
            (!oldest || sampled->next.origin.time_ns < oldest->next.origin.time_ns))
            oldest = sampled;
    return oldest;
}

void sampler_drain(struct sampler *sampler, uint64_t until_ns, sample_handler *take, void *context,
                   struct sampler_losses *losses)
{
    uint64_t began_ns = clock_now_ns();
    struct sampled_cpu *oldest;

    if (sampler->retry_ns && began_ns >= sampler->retry_ns)
        open_missing_cpus(sampler, losses);
    sample_filter_drain(sampler->filter);
    VECTOR_FOR_EACH (sampled, &sampler->cpus)
        advance(sampler, sampled, until_ns, losses);
    while ((oldest = find_oldest(sampler)) && oldest->next.origin.time_ns <= until_ns) {
        const struct record_origin *origin = &oldest->next.origin;

        take(context, &oldest->next, sampler->sampling.graph,
             sample_filter_supplement(sampler->filter, origin->tid, origin->time_ns));
        advance(sampler, oldest, until_ns, losses);
    }
    sampler->oldest_ns = oldest ? MIN(oldest->next.origin.time_ns, began_ns) : began_ns;
    VECTOR_FOR_EACH (sampled, &sampler->cpus) {
        if (sampled->header)
            perf_ring_unread(&sampled->ring, sampled->header);
        perf_ring_release(&sampled->ring);
    }
}
