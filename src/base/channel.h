// SPDX-License-Identifier: GPL-2.0-or-later
// The one way in which threads pass requests and answers: a queue that poll() can watch.
//
// Messages have one size and are copied; what they point to changes owner with them. Any thread
// may send or receive, and a sender never waits.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define CHANNEL_NO_DEADLINE UINT64_MAX
// As a capacity, for a sender that has its own limit.
#define CHANNEL_UNBOUNDED 0

struct channel;

int channel_create(size_t message_bytes, size_t capacity, struct channel **out,
                   struct error *error);
// `discard` gets each message that was never received, and may be NULL. Accepts a NULL channel.
void channel_destroy(struct channel *channel, void (*discard)(void *message));

// False if the channel is full. The message then stays the sender's.
bool channel_send(struct channel *channel, const void *message);
// Sends by editing in place, so that messages merge and a slow receiver sees only their sum.
// Returns the newest message that still waits, or else a new one of zeros. The channel is locked
// until channel_end_amend(), and must outlive that call.
void *channel_begin_amend(struct channel *channel);
void channel_end_amend(struct channel *channel);
// Takes the oldest message. False if there is none.
bool channel_receive(struct channel *channel, void *message);
// The same, but waits for one until clock_now_ns() reaches the deadline.
bool channel_receive_by(struct channel *channel, void *message, uint64_t deadline_ns);

size_t channel_count(struct channel *channel);
// Readable while a message waits; after an amendment, at times until a receive finds none. Only
// poll it.
int channel_fd(const struct channel *channel);
