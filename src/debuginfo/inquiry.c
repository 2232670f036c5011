// SPDX-License-Identifier: GPL-2.0-or-later
#include "debuginfo/inquiry.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/background.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "debuginfo/dwarf_lines.h"
#include "process/privilege.h"

// A reader that neither runs nor speaks for this long waits on a mount that hangs.
#define MAX_ASLEEP_NS (3 * NS_PER_S)
#define MAX_SILENT_NS (60 * NS_PER_S)

const struct answer *inquiry_ask(struct inquiry *inquiry, uint64_t offset)
{
    struct answer *answer = table_get(&inquiry->answers, offset);

    if (answer)
        return answer;
    answer = NEW(struct answer);
    table_add(&inquiry->answers, offset, answer);
    // Another reader would fare no better.
    answer->has_come = inquiry->lack >= LACK_SOUND_FILE && !inquiry->reader;
    if (!answer->has_come)
        VECTOR_PUSH(&inquiry->pending, offset);
    return answer;
}

// In a session of its own, so that the Ctrl-C which ends a run leaves it to serve the total.
static pid_t spawn_reader(const struct reader_settings *settings, int socket)
{
    const char **arguments = mem_alloc(settings->place_count + 2, sizeof(*arguments));
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    pid_t pid;

    arguments[0] = READER_NAME;
    for (size_t i = 0; i < settings->place_count; i++)
        arguments[i + 1] = settings->places[i];
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);

    int failure = posix_spawn(&pid, "/proc/self/exe", &actions, &attributes,
                              (char *const *)arguments, privilege_user_environment());
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    free((void *)arguments);
    return failure ? 0 : pid;
}

static void note_lack(struct inquiry *inquiry, enum lack lack)
{
    inquiry->lack = lack;
    inquiry->lack_ns = clock_now_ns();
}

static struct answer *next_answer(struct inquiry *inquiry)
{
    struct answer *answer =
        table_get(&inquiry->answers, inquiry->pending.items[inquiry->answered++]);

    answer->has_come = true;
    if (!inquiry_is_pending(inquiry)) {
        inquiry->pending.count = inquiry->answered = inquiry->sent = 0;
        inquiry->was_idle = true;
    }
    return answer;
}

static void give_up(struct inquiry *inquiry, enum lack lack)
{
    inquiry_stop(inquiry);
    note_lack(inquiry, lack);
    while (inquiry_is_pending(inquiry))
        next_answer(inquiry);
}

void inquiry_start(struct inquiry *inquiry, const struct reader_settings *settings, int epoll_fd)
{
    struct reader_job job = {.pid = inquiry->pid,
                             .unchanged_since_ns = inquiry->unchanged_since_ns,
                             .wants_lines = settings->wants_lines,
                             .may_fetch = settings->may_fetch};
    int sockets[2];

    snprintf(job.path, sizeof(job.path), "%s", text_chars(inquiry->path));
    snprintf(job.build_id, sizeof(job.build_id), "%s", text_chars(inquiry->build_id));
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets)) {
        give_up(inquiry, LACK_ANSWER);
        return;
    }
    inquiry->socket = sockets[0];
    inquiry->reader = spawn_reader(settings, sockets[1]);
    inquiry->was_idle = false;
    inquiry->cpu_ns = 0;
    close(sockets[1]);
    if (!inquiry->reader)
        close(inquiry->socket);
    if (!inquiry->reader || send(inquiry->socket, &job, sizeof(job), MSG_NOSIGNAL) < 0 ||
        epoll_ctl(epoll_fd, EPOLL_CTL_ADD, inquiry->socket,
                  &(struct epoll_event){.events = EPOLLIN}))
        give_up(inquiry, LACK_ANSWER);
}

static const struct text *take_text(struct cursor *message)
{
    const char *string = cursor_string(message);

    return *string ? text_from(string) : NULL;
}

static const struct frame *take_places(struct cursor *message)
{
    struct frame places[MAX_INLINED_DEPTH];
    const struct frame *inner = NULL;
    size_t count = 0;

    for (; message->left && count < MAX_INLINED_DEPTH; count++) {
        places[count] = (struct frame){.name = take_text(message) ?: text_from("[inlined]"),
                                       .language = LANGUAGE_NATIVE,
                                       .inlined = count > 0};
        places[count].file = take_text(message);
        places[count].line = cursor_u32(message);
    }
    while (count--) {
        places[count].inlined_call = inner;
        inner = frame_create(places[count]);
        frame_unref(places[count].inlined_call);
        text_unref(places[count].name);
        text_unref(places[count].file);
    }
    return inner;
}

static void take_progress(struct inquiry *inquiry, struct cursor *message)
{
    uint64_t bytes = cursor_u64(message);

    if (!inquiry->is_fetching)
        inquiry->fetch_began_ns = clock_now_ns();
    if (!inquiry->is_fetching || bytes != inquiry->fetched_bytes)
        inquiry->fetched_ns = clock_now_ns();
    inquiry->is_fetching = true;
    inquiry->fetched_bytes = bytes;
    inquiry->all_bytes = cursor_u64(message);
}

// A file may have taken the reader over, so nothing in it is trusted. True if it is an answer.
static bool take_message(struct inquiry *inquiry, struct cursor message)
{
    uint8_t type = cursor_u8(&message);

    if (type == MESSAGE_FETCHING)
        take_progress(inquiry, &message);
    else
        inquiry->is_fetching = false;
    if (type == MESSAGE_LACK)
        note_lack(inquiry, cursor_u8(&message) % LACK_COUNT);
    if (type != MESSAGE_ANSWER || inquiry->answered == inquiry->sent)
        return false;

    struct answer *answer = next_answer(inquiry);
    answer->name = take_text(&message);
    answer->place = take_places(&message);
    return true;
}

static void send_batch(struct inquiry *inquiry)
{
    size_t count = MIN(inquiry->pending.count - inquiry->sent, READER_BATCH);

    if (!count || inquiry->answered < inquiry->sent)
        return;
    send(inquiry->socket, inquiry->pending.items + inquiry->sent, count * sizeof(uint64_t),
         MSG_NOSIGNAL | MSG_DONTWAIT);
    inquiry->sent += count;
    inquiry->heard_ns = inquiry->ran_ns = clock_now_ns();
}

static bool hangs(struct inquiry *inquiry)
{
    uint64_t now_ns = clock_now_ns();
    clockid_t clock;

    if (!clock_getcpuclockid(inquiry->reader, &clock) && clock_read_ns(clock) != inquiry->cpu_ns) {
        inquiry->cpu_ns = clock_read_ns(clock);
        inquiry->ran_ns = now_ns;
    }
    // libdebuginfod has time limits of its own.
    return !inquiry->is_fetching &&
           (now_ns > inquiry->ran_ns + MAX_ASLEEP_NS || now_ns > inquiry->heard_ns + MAX_SILENT_NS);
}

bool inquiry_advance(struct inquiry *inquiry)
{
    uint8_t *bytes = inquiry->reader ? mem_resize(NULL, 1, READER_MAX_MESSAGE) : NULL;
    bool has_news = false;
    ssize_t size = -1;

    if (!bytes)
        return false;
    errno = EAGAIN;
    for (int i = 0; i < 2 * READER_BATCH &&
                    (size = recv(inquiry->socket, bytes, READER_MAX_MESSAGE, MSG_DONTWAIT)) > 0;
         i++) {
        inquiry->heard_ns = inquiry->ran_ns = clock_now_ns();
        has_news |= take_message(inquiry, cursor_over(bytes, size));
    }

    bool has_left = !size || (size < 0 && errno != EAGAIN);
    free(bytes);
    if (has_left && inquiry->was_idle) {
        inquiry_stop(inquiry);
        return has_news;
    }
    if (!has_left)
        send_batch(inquiry);
    if (!has_left && !(inquiry_is_pending(inquiry) && hangs(inquiry)))
        return has_news;
    give_up(inquiry, has_left ? LACK_SOUND_FILE : LACK_ANSWER);
    return true;
}

static void *reap(void *pid)
{
    waitpid((pid_t)(intptr_t)pid, NULL, 0);
    return NULL;
}

void inquiry_stop(struct inquiry *inquiry)
{
    if (!inquiry->reader)
        return;

    pthread_t reaper = 0;

    kill(inquiry->reader, SIGKILL);
    close(inquiry->socket);
    // A mount that hangs can keep it from dying.
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (!background_start(&reaper, reap, (void *)(intptr_t)inquiry->reader))
        pthread_detach(reaper);
    inquiry->reader = 0;
    inquiry->sent = inquiry->answered;
    inquiry->is_fetching = false;
}

static void free_answer(void *value)
{
    struct answer *answer = value;

    text_unref(answer->name);
    frame_unref(answer->place);
    free(answer);
}

void inquiry_reset(struct inquiry *inquiry)
{
    inquiry_stop(inquiry);
    table_deinit_with(&inquiry->answers, free_answer);
    VECTOR_FREE(&inquiry->pending);
    inquiry->answered = inquiry->sent = 0;
    inquiry->lack = LACK_NONE;
}
