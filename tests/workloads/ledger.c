// SPDX-License-Identifier: GPL-2.0-or-later
// ledger PLOT [plain|inherit|robust]: the thread "transfer" takes accounts_mu and then waits for
// ledger_mu, which "audit" holds. The plot is what "audit" does next. It prints both tids.
#include <err.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

static pthread_mutex_t accounts_mu;
static pthread_mutex_t ledger_mu;
static pthread_barrier_t both_hold;
static pid_t transfer_tid;
static pid_t audit_tid;

static FRAME void check_accounts(void)
{
    pthread_mutex_lock(&accounts_mu);
}

static FRAME void check_accounts_for_an_hour(void)
{
    pthread_mutex_timedlock(&accounts_mu, &(struct timespec){.tv_sec = time(NULL) + 3600});
}

static FRAME void check_ledger(void)
{
    pthread_mutex_lock(&ledger_mu);
}

static FRAME void write_report(void)
{
    sleep_for(3600 * SECOND);
}

static void leave(void)
{
}

static const struct plot {
    const char *name;
    void (*act)(void);
} plots[] = {
    {"deadlock", check_accounts},
    {"timed", check_accounts_for_an_hour},
    {"relock", check_ledger},
    {"held", write_report},
    {"exit", leave},
};

static void *audit(void *argument)
{
    const struct plot *plot = argument;

    set_name("audit");
    audit_tid = gettid();
    pthread_mutex_lock(&ledger_mu);
    pthread_barrier_wait(&both_hold);
    plot->act();
    return NULL;
}

static FRAME void post_entry(void)
{
    pthread_mutex_lock(&ledger_mu);
}

static void *transfer(void *argument)
{
    set_name("transfer");
    transfer_tid = gettid();
    pthread_mutex_lock(&accounts_mu);
    pthread_barrier_wait(&both_hold);
    post_entry();
    return argument;
}

static const struct plot *find_plot(const char *name)
{
    for (size_t i = 0; i < sizeof(plots) / sizeof(plots[0]); i++)
        if (strcmp(plots[i].name, name) == 0)
            return &plots[i];
    errx(2, "usage: ledger deadlock|timed|relock|held|exit [plain|inherit|robust]");
}

int main(int argc, char **argv)
{
    const struct plot *plot = find_plot(argc > 1 ? argv[1] : "");
    const char *kind = argc > 2 ? argv[2] : "plain";
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    if (strcmp(kind, "inherit") == 0)
        pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    if (strcmp(kind, "robust") == 0)
        pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&accounts_mu, &attributes);
    pthread_mutex_init(&ledger_mu, &attributes);
    pthread_barrier_init(&both_hold, NULL, 3);
    start_thread(transfer, NULL);
    start_thread(audit, (void *)plot);
    pthread_barrier_wait(&both_hold);
    report("\"transfer\": %d, \"audit\": %d", transfer_tid, audit_tid);
    await_line();
    return 0;
}
