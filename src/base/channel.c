// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/channel.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/mem.h"

struct channel {
    int event_fd;
    size_t message_bytes;
    bool is_unbounded;

    pthread_mutex_t lock; // guards the rest
    char *messages;
    size_t capacity;
    size_t first;
    size_t count;
    bool is_signalled; // event_fd is readable, or about to be
};

int channel_create(size_t message_bytes, size_t capacity, struct channel **out, struct error *error)
{
    int event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    if (event_fd < 0)
        return error_set(error, -errno, "cannot start: %m; raise the limit with ulimit -Hn");

    struct channel *channel = NEW(struct channel);
    channel->event_fd = event_fd;
    channel->message_bytes = message_bytes;
    channel->is_unbounded = capacity == CHANNEL_UNBOUNDED;
    channel->capacity = MAX(capacity, 1);
    channel->messages = mem_alloc(channel->capacity, message_bytes);
    pthread_mutex_init(&channel->lock, NULL);
    *out = channel;
    return 0;
}

static void *message_at(const struct channel *channel, size_t position)
{
    return channel->messages +
           (channel->first + position) % channel->capacity * channel->message_bytes;
}

void channel_destroy(struct channel *channel, void (*discard)(void *message))
{
    if (!channel)
        return;
    for (size_t i = 0; discard && i < channel->count; i++)
        discard(message_at(channel, i));
    pthread_mutex_destroy(&channel->lock);
    close(channel->event_fd);
    free(channel->messages);
    free(channel);
}

// The ring is full, so two copies of it in a row hold its messages in order from `first` on.
static void grow(struct channel *channel)
{
    size_t bytes = channel->capacity * channel->message_bytes;

    channel->messages = mem_resize(channel->messages, 2, bytes);
    memcpy(channel->messages + bytes, channel->messages, bytes);
    channel->capacity *= 2;
}

// Whether the caller, who has added a message, must make event_fd readable.
static bool claim_signal(struct channel *channel)
{
    bool was_signalled = channel->is_signalled;

    channel->is_signalled = true;
    return !was_signalled;
}

bool channel_send(struct channel *channel, const void *message)
{
    pthread_mutex_lock(&channel->lock);
    if (channel->is_unbounded && channel->count == channel->capacity)
        grow(channel);

    bool has_room = channel->count < channel->capacity;
    if (has_room) {
        memcpy(message_at(channel, channel->count++), message, channel->message_bytes);
        if (claim_signal(channel))
            eventfd_write(channel->event_fd, 1);
    }
    pthread_mutex_unlock(&channel->lock);
    return has_room;
}

void *channel_begin_amend(struct channel *channel)
{
    pthread_mutex_lock(&channel->lock);
    if (!channel->count)
        memset(message_at(channel, channel->count++), 0, channel->message_bytes);
    return message_at(channel, channel->count - 1);
}

// It signals after unlocking, or the receiver could wake only to wait for the lock.
void channel_end_amend(struct channel *channel)
{
    bool signals = claim_signal(channel);

    pthread_mutex_unlock(&channel->lock);
    if (signals)
        eventfd_write(channel->event_fd, 1);
}

bool channel_receive(struct channel *channel, void *message)
{
    pthread_mutex_lock(&channel->lock);
    bool has_message = channel->count > 0;
    eventfd_t unused;

    if (has_message) {
        memcpy(message, message_at(channel, 0), channel->message_bytes);
        channel->first = (channel->first + 1) % channel->capacity;
        channel->count--;
    }
    if (!channel->count && channel->is_signalled && !eventfd_read(channel->event_fd, &unused))
        channel->is_signalled = false;
    pthread_mutex_unlock(&channel->lock);
    return has_message;
}

bool channel_receive_by(struct channel *channel, void *message, uint64_t deadline_ns)
{
    while (!channel_receive(channel, message)) {
        uint64_t now_ns = clock_now_ns();

        if (now_ns >= deadline_ns)
            return false;

        struct timespec timeout = clock_timespec(deadline_ns - now_ns);
        ppoll(&(struct pollfd){.fd = channel->event_fd, .events = POLLIN}, 1,
              deadline_ns == CHANNEL_NO_DEADLINE ? NULL : &timeout, NULL);
    }
    return true;
}

size_t channel_count(struct channel *channel)
{
    pthread_mutex_lock(&channel->lock);
    size_t count = channel->count;
    pthread_mutex_unlock(&channel->lock);
    return count;
}

int channel_fd(const struct channel *channel)
{
    return channel->event_fd;
}
