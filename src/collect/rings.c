// SPDX-License-Identifier: GPL-2.0-or-later
// Drains the two ring buffers.

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "collect/internal.h"

// libbpf goes on for as long as records come, unless a callback fails. It has consumed that record.
static int spend(size_t *bytes_left, size_t size)
{
    *bytes_left -= MIN(*bytes_left, size);
    return *bytes_left ? 0 : -EAGAIN;
}

static int on_notice(void *context, void *data, size_t size)
{
    struct collector *collector = context;

    collector->take_notice(collector->notice_context, data);
    return spend(&collector->notice_bytes_left, size);
}

static int on_capture(void *context, void *data, size_t size)
{
    struct collector *collector = context;
    const struct capture *capture = data;

    if (capture->flags & CAPTURE_LEFT_UNREAD)
        capture = capture_complete(collector, capture, size);
    collector->take_capture(collector->capture_context, capture);
    return spend(&collector->capture_bytes_left, size);
}

// A ring's own descriptor is readable whenever it holds a record. This one is readable only after
// the kernel side has asked for a wake-up.
static int open_alarm(const struct bpf_map *ring, int *alarm)
{
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET};

    *alarm = epoll_create1(EPOLL_CLOEXEC);
    return *alarm < 0 || epoll_ctl(*alarm, EPOLL_CTL_ADD, bpf_map__fd(ring), &interest) ? -errno
                                                                                        : 0;
}

static void silence(int alarm)
{
    struct epoll_event event;

    epoll_wait(alarm, &event, 1, 0);
}

int rings_open(struct collector *collector)
{
    const struct perftop_bpf *bpf = collector->bpf;

    collector->notice_ring =
        ring_buffer__new(bpf_map__fd(bpf->maps.notice_ring), on_notice, collector, NULL);
    if (!collector->notice_ring)
        return -errno;
    collector->stack_ring =
        ring_buffer__new(bpf_map__fd(bpf->maps.stack_ring), on_capture, collector, NULL);
    if (!collector->stack_ring)
        return -errno;

    int status = open_alarm(bpf->maps.notice_ring, &collector->notice_alarm);
    return status ? status : open_alarm(bpf->maps.stack_ring, &collector->stack_alarm);
}

void rings_close(struct collector *collector)
{
    if (collector->notice_alarm >= 0)
        close(collector->notice_alarm);
    if (collector->stack_alarm >= 0)
        close(collector->stack_alarm);
    ring_buffer__free(collector->notice_ring);
    ring_buffer__free(collector->stack_ring);
}

int collector_notice_fd(const struct collector *collector)
{
    return collector->notice_alarm;
}

int collector_capture_fd(const struct collector *collector)
{
    return collector->stack_alarm;
}

void collector_drain_notices(struct collector *collector,
                             void (*take)(void *context, const struct notice *notice),
                             void *context)
{
    collector->take_notice = take;
    collector->notice_context = context;
    collector->notice_bytes_left = NOTICE_RING_BYTES;
    silence(collector->notice_alarm);
    ring_buffer__consume(collector->notice_ring);
}

void collector_drain_captures(struct collector *collector, capture_handler *take, void *context)
{
    collector->take_capture = take;
    collector->capture_context = context;
    collector->capture_bytes_left = STACK_RING_BYTES;
    silence(collector->stack_alarm);
    ring_buffer__consume(collector->stack_ring);
}
