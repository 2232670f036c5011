// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/ring_reader.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/mem.h"

// libbpf goes on for as long as records come, unless a callback fails. It has consumed that record.
static int on_record(void *context, void *record, size_t size)
{
    struct ring_reader *reader = context;

    reader->take(reader->context, record, size);
    reader->bytes_left -= MIN(reader->bytes_left, size);
    return reader->bytes_left ? 0 : -EAGAIN;
}

int ring_reader_init(struct ring_reader *reader, const struct bpf_map *map)
{
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET};

    reader->ring_bytes = bpf_map__max_entries(map);
    reader->ring = ring_buffer__new(bpf_map__fd(map), on_record, reader, NULL);
    if (!reader->ring)
        return -errno;
    reader->wakeup_fd = epoll_create1(EPOLL_CLOEXEC);
    if (reader->wakeup_fd < 0 ||
        epoll_ctl(reader->wakeup_fd, EPOLL_CTL_ADD, bpf_map__fd(map), &interest))
        return -errno;
    return 0;
}

void ring_reader_deinit(struct ring_reader *reader)
{
    if (reader->ring && reader->wakeup_fd >= 0)
        close(reader->wakeup_fd);
    ring_buffer__free(reader->ring);
}

void ring_reader_drain(struct ring_reader *reader,
                       void (*take)(void *context, const void *record, size_t size), void *context)
{
    struct epoll_event wakeup;

    reader->take = take;
    reader->context = context;
    reader->bytes_left = reader->ring_bytes;
    epoll_wait(reader->wakeup_fd, &wakeup, 1, 0);
    ring_buffer__consume(reader->ring);
}
