// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/fake_incidents.h"

static struct cause *add_wait(struct fake *fake, struct scripted_wait script)
{
    const struct stack *stack = fake_stack(fake, script.function ?: "", "schedule");
    struct wait *wait = script.ms ? fake_wait(fake, script.reason, stack, script.ms * NS_PER_MS)
                                  : fake_open_wait(fake, script.reason, stack, NS_PER_S);

    wait->cause.detail = script.detail;
    wait->cause.idle = script.idle;
    wait->cause.object = script.object ? fake_text(fake, script.object) : NULL;
    wait->cause.limit = script.limit ? fake_text(fake, script.limit) : NULL;
    return &wait->cause;
}

uint32_t incident_wait(struct fake *fake, struct scripted_wait wait, uint32_t next)
{
    add_wait(fake, wait);
    if (next)
        fake_link_wait(fake, next)->guessed = wait.guessed;
    return fake_last_link(fake);
}

uint32_t incident_waiter(struct fake *fake, pid_t pid, const char *comm, struct scripted_wait wait,
                         uint32_t next)
{
    fake_process(fake, pid, comm);
    fake_thread(fake, pid, comm);
    return incident_wait(fake, wait, next);
}

static struct chain_link *add_idle_root(struct fake *fake, pid_t pid, const char *comm,
                                        enum reason reason, const char *function)
{
    fake_process(fake, pid, comm);
    fake_thread(fake, pid, comm);
    return fake_link(fake, pid, comm,
                     *add_wait(fake, WAIT(reason, .function = function, .idle = true)), 0);
}

uint32_t incident_sleeper(struct fake *fake, pid_t pid, const char *comm, const char *function)
{
    add_idle_root(fake, pid, comm, REASON_SLEEP, function);
    return fake_last_link(fake);
}

uint32_t incident_tiers(struct fake *fake)
{
    const struct scripted_wait row = {REASON_LOCK, .object = "PostgreSQL row lock",
                                      .function = "ProcSleep", .guessed = true};
    const struct scripted_wait query = {AWAITS_REPLY("127.0.0.1:5432"), .function = "proxy"};
    const struct scripted_wait page = {AWAITS_REPLY("127.0.0.1:80"), .function = "fetch"};

    add_idle_root(fake, 10, "postgres", REASON_POLL, "ReadCommand")->cause.detail =
        DETAIL_IN_TRANSACTION;

    uint32_t next = incident_waiter(fake, 11, "postgres", row, fake_last_link(fake));
    return incident_waiter(fake, 13, "curl", page, incident_waiter(fake, 12, "nginx", query, next));
}

// As live: each chain ends at the oldest thread, whose own goes all the way round.
uint32_t incident_cycle(struct fake *fake)
{
    const struct stack *stack = fake_stack(fake, "", "schedule");
    const struct cause for_a = {stack, fake_text(fake, "/a"), .reason = REASON_FILE_LOCK};
    const struct cause for_b = {stack, fake_text(fake, "/b"), .reason = REASON_FILE_LOCK};

    fake_link(fake, 40, "left", for_b, 0)->closes_cycle = true;
    fake_link(fake, 41, "right", for_a, fake_last_link(fake))->ns = NS_PER_S;
    incident_waiter(fake, 40, "left", WAIT(REASON_FILE_LOCK, .object = "/b"), fake_last_link(fake));
    return incident_waiter(fake, 41, "right", WAIT(REASON_FILE_LOCK, .object = "/a"), 0);
}
