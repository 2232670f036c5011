// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/users.h"

#include <errno.h>
#include <pwd.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/background.h"
#include "base/channel.h"
#include "base/clock.h"
#include "base/mem.h"
#include "config.h"

#define MAX_CACHED 4096
#define ENTRY_BYTES 16384
#define REFRESH_PATIENCE_NS (200 * NS_PER_MS)
// After an error of the name service, as opposed to its word that there is no such user.
#define RETRY_NS (5 * NS_PER_S)
#ifdef STATIC_BINARY
#define WHERE " in /etc/passwd, which is all that a static build reads"
#else
#define WHERE ""
#endif

struct user_answer {
    int code; // a positive errno
    uid_t uid;
    const struct text *name; // NULL if there is no such user
};

// Its thread and its caller each hold a reference, since either may be done first.
struct user_lookup {
    struct refs refs;
    struct channel *answers;
    char *name; // NULL for a lookup by uid
    uid_t uid;
};

struct user_entry {
    const struct text *name;
    uint64_t retry_ns; // 0 once the name service has answered
    unsigned refresh;  // the last in which it was looked up
};

static void discard_answer(void *answer)
{
    text_unref(((struct user_answer *)answer)->name);
}

static void lookup_unref(struct user_lookup *lookup)
{
    if (!lookup || !refs_drop(&lookup->refs))
        return;
    channel_destroy(lookup->answers, discard_answer);
    free(lookup->name);
    free(lookup);
}

static void *look_up(void *argument)
{
    struct user_lookup *lookup = argument;
    struct user_answer answer = {.uid = lookup->uid};
    char strings[ENTRY_BYTES];
    struct passwd entry;
    struct passwd *found = NULL;

    setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, getpid()));
    answer.code = lookup->name ? getpwnam_r(lookup->name, &entry, strings, sizeof(strings), &found)
                               : getpwuid_r(lookup->uid, &entry, strings, sizeof(strings), &found);
    if (found)
        answer = (struct user_answer){.uid = found->pw_uid, .name = text_from(found->pw_name)};
    // There is no such user, for instance because there is no /etc/passwd.
    if (answer.code == ENOENT || answer.code == ESRCH)
        answer.code = 0;
    channel_send(lookup->answers, &answer);
    lookup_unref(lookup);
    return NULL;
}

// NULL if there is no descriptor or thread to spare.
static struct user_lookup *lookup_start(const char *name, uid_t uid)
{
    struct user_lookup *lookup = NEW(struct user_lookup);
    pthread_t thread;

    refs_init(&lookup->refs);
    lookup->name = name ? mem_strdup(name) : NULL;
    lookup->uid = uid;
    if (!channel_create(sizeof(struct user_answer), 1, &lookup->answers, NULL)) {
        refs_take(&lookup->refs);
        if (!background_start(&thread, look_up, lookup)) {
            pthread_detach(thread);
            return lookup;
        }
        refs_drop(&lookup->refs);
    }
    lookup_unref(lookup);
    return NULL;
}

static void forget_entries(struct users *users)
{
    struct user_entry *entry;

    TABLE_FOR_EACH (entry, &users->entries) {
        text_unref(entry->name);
        free(entry);
    }
    table_deinit(&users->entries);
}

void users_deinit(struct users *users)
{
    forget_entries(users);
    lookup_unref(users->overdue);
}

static void await_overdue(struct users *users, uint64_t deadline_ns)
{
    struct user_answer answer;

    if (!users->overdue || !channel_receive_by(users->overdue->answers, &answer, deadline_ns))
        return;

    struct user_entry *entry = table_get(&users->entries, users->overdue->uid);
    if (entry && answer.name)
        text_assign(&entry->name, answer.name);
    if (entry)
        entry->retry_ns = answer.code ? clock_now_ns() + RETRY_NS : 0;
    discard_answer(&answer);
    lookup_unref(users->overdue);
    users->overdue = NULL;
}

void users_begin_refresh(struct users *users)
{
    if (users->entries.count >= MAX_CACHED)
        forget_entries(users);
    await_overdue(users, 0);
    users->refresh++;
    users->deadline_ns = 0;
    users->is_stalled = false;
}

const struct text *users_name(struct users *users, uid_t uid)
{
    struct user_entry *entry = table_get(&users->entries, uid);

    if (!entry) {
        entry = NEW(struct user_entry);
        *entry = (struct user_entry){text_printf("%u", uid), .retry_ns = 1};
        table_add(&users->entries, uid, entry);
    }
    // Only its first use in a refresh may change the name, which later uses have borrowed.
    if (entry->retry_ns && entry->refresh != users->refresh && !users->overdue &&
        entry->retry_ns <= clock_now_ns()) {
        users->deadline_ns = users->deadline_ns ?: clock_now_ns() + REFRESH_PATIENCE_NS;
        users->overdue = lookup_start(NULL, uid);
        await_overdue(users, users->deadline_ns);
    }
    entry->refresh = users->refresh;
    users->is_stalled |= entry->retry_ns != 0;
    return entry->name;
}

bool users_is_stalled(const struct users *users)
{
    return users->is_stalled;
}

int users_find(const char *user, uint64_t patience_ns, uid_t *uid, struct error *error)
{
    struct user_lookup *lookup = lookup_start(user, 0);
    struct user_answer answer = {.code = lookup ? ETIMEDOUT : EAGAIN};
    unsigned long long number = strtoull(user, NULL, 10);
    bool is_number = *user && !user[strspn(user, "0123456789")] && number < (uid_t)-1;

    if (is_number)
        patience_ns = MIN(patience_ns, REFRESH_PATIENCE_NS);
    if (lookup)
        channel_receive_by(lookup->answers, &answer, clock_now_ns() + patience_ns);
    lookup_unref(lookup);
    if (answer.name || is_number) {
        *uid = answer.name ? answer.uid : number;
        discard_answer(&answer);
        return 0;
    }
    if (answer.code)
        return error_set(error, -answer.code, "cannot look up the user '%s': %s; give a uid", user,
                         answer.code == ETIMEDOUT ? "the name service does not answer"
                                                  : strerror(answer.code));
    return error_set(error, -ENOENT, "no user is named '%s'" WHERE "; give a login name or a uid",
                     user);
}
