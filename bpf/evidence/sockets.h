// SPDX-License-Identifier: GPL-2.0-or-later
// Describes the sockets behind a blocked wait: that of the call, or those of poll, select or epoll.
#pragma once

#include <asm/unistd.h>

#include "bpf/evidence/awaited.h"
#include "bpf/evidence/socket_waits.h"

#define SELECT_DESCRIPTORS 1024
#define EPOLL_PWAIT2 441 // on all architectures; older headers lack it
#define WORD_BITS 64
#define CHUNK_BITS (POLL_CHUNK_WORDS * WORD_BITS)
#define POLL_READABLE 0x43  // POLLIN, POLLPRI and POLLRDNORM
#define POLL_WRITABLE 0x104 // POLLOUT and POLLWRNORM
#define POLL_URGENT 0x2     // POLLPRI

static __always_inline struct socket_survey *survey_at(__u32 entry)
{
    struct capture *capture = capture_at(entry);

    return capture ? workspace_of(capture) : NULL;
}

static __always_inline void survey_note(struct socket_survey *survey, enum socket_wait wait)
{
    survey->waits |= 1 << wait;
}

static __always_inline bool file_is_epoll(struct file *file)
{
    __u64 name = 0, expected;

    __builtin_memcpy(&expected, "[eventpo", sizeof(expected));
    bpf_probe_read_kernel(&name, sizeof(name), BPF_CORE_READ(file, f_path.dentry, d_name.name));
    return name == expected;
}

// The one that says most takes the last place if there is no other.
static __always_inline void survey_await(struct socket_survey *survey, __u64 file,
                                         enum socket_wait wait)
{
    __u64 index = survey->awaited_count -
                  (survey->awaited_count == MAX_AWAITED && survey->telling_file == file);

    asm volatile("" : "+r"(index));
    if (index < MAX_AWAITED) {
        survey->awaited_files[index] = file;
        survey->awaited_waits[index] = wait;
        survey->awaited_count = index + 1;
    }
}

// Returns false once the bound is reached. These are global, so each is verified once.
__noinline int survey_file(__u32 entry, __u64 address, __u32 events)
{
    struct socket_survey *survey = survey_at(entry);
    struct file *file = (void *)address;
    enum socket_wait wait = SOCKET_UNKNOWN;

    if (!survey)
        return false;
    if (survey->looked_at >= MAX_POLLED_DESCRIPTORS) {
        survey_note(survey, SOCKET_UNKNOWN);
        return false;
    }
    survey->looked_at++;
    events |= (events & POLL_READABLE ? EVENT_IN : 0) | (events & POLL_WRITABLE ? EVENT_OUT : 0);
    if (file_is_socket(file))
        wait = socket_wait_of(survey, file, events);
    else if (file && !file_is_epoll(file) && (!(events & EVENT_OUT) || events & EVENT_EDGE))
        wait = SOCKET_QUIET;
    // poll and select would not have slept if the pipe had had room.
    else if (file_is_pipe(file) && !survey->is_epoll &&
             BPF_CORE_READ(file, f_mode) & OPEN_FOR_WRITING)
        wait = SOCKET_SEND;
    if (wait >= SOCKET_MAYBE_REPLY && !(survey->waits >> wait))
        survey->telling_file = address;
    if (wait >= SOCKET_MAYBE_REPLY || (survey->has_one && file_is_socket(file)))
        survey_await(survey, address, wait);
    survey_note(survey, wait);
    return true;
}

__noinline __u64 address_of_file(__u64 task, __u32 descriptor)
{
    return (__u64)file_of((void *)task, descriptor);
}

// Not a frame of its own: calls may nest 8 deep in 512 bytes, and Linux 6.1 counts at least 32 for
// each.
static __always_inline bool survey_descriptor(struct socket_survey *survey, __u32 descriptor,
                                              __u32 events)
{
    return survey_file(survey->entry, address_of_file(survey->task, descriptor), events);
}

__noinline int survey_epoll(__u32 entry, __u32 descriptor)
{
    struct socket_survey *survey = survey_at(entry);

    if (!survey || !bpf_core_type_exists(struct eventpoll___net))
        return 0;

    struct file *file = file_of((void *)survey->task, descriptor);
    if (!file_is_epoll(file))
        return 0;

    struct eventpoll___net *set = BPF_CORE_READ(file, private_data);
    struct epitem___net *item = (void *)BPF_CORE_READ(set, rbr.rb_leftmost);

    survey->is_epoll = true;
    for (int i = 0; i <= MAX_POLLED_DESCRIPTORS && item; i++) {
        survey_file(entry, (__u64)BPF_CORE_READ(item, ffd.file), BPF_CORE_READ(item, event.events));
        item = (void *)next_epoll_item((__u64)item);
    }
    return 0;
}

// Each word is a struct pollfd. poll() ignores a negative descriptor.
__noinline int survey_poll_chunk(__u32 entry, __u32 count)
{
    struct socket_survey *survey = survey_at(entry);

    for (__u32 i = 0; survey && i < POLL_CHUNK_WORDS && i < count; i++)
        if ((__s32)survey->chunk[i] >= 0)
            survey_descriptor(survey, survey->chunk[i], (__u16)(survey->chunk[i] >> 32));
    return 0;
}

__noinline int survey_select_word(__u32 entry, __u64 word, __u32 first, __u32 end, __u32 events)
{
    struct socket_survey *survey = survey_at(entry);

    for (__u32 i = 0; survey && i < WORD_BITS && word >> i && first + i < end; i++)
        if (word >> i & 1 && !survey_descriptor(survey, first + i, events))
            break;
    return 0;
}

// A file that is on two queues, as a terminal is, has two entries in a row.
__noinline int survey_poll_entries(__u32 entry, __u64 at, __u64 end)
{
    struct socket_survey *survey = survey_at(entry);

    for (int i = 0; survey && i < MAX_POLLED_DESCRIPTORS && at < end; i++) {
        __u64 file = (__u64)BPF_CORE_READ((struct poll_table_entry___net *)at, filp);

        // select() asks every file for urgent data.
        if (file != survey->previous_file)
            survey_file(entry, file,
                        BPF_CORE_READ((struct poll_table_entry___net *)at, key) & ~POLL_URGENT);
        survey->previous_file = file;
        at += bpf_core_type_size(struct poll_table_entry___net);
    }
    if (survey && at < end)
        survey_note(survey, SOCKET_UNKNOWN);
    return 0;
}

// The table holds its first few entries itself, and a list of pages the rest.
static __always_inline void survey_poll_table(struct socket_survey *survey, __u64 address)
{
    struct poll_wqueues___net *table = (void *)address;
    struct poll_table_page___net *page = BPF_CORE_READ(table, table);
    __u64 first = (__u64)first_poll_entry(address);

    if (!table || BPF_CORE_READ(page, next))
        survey_note(survey, SOCKET_UNKNOWN);
    survey_poll_entries(survey->entry, first,
                        first + (__u64)BPF_CORE_READ(table, inline_index) *
                                    bpf_core_type_size(struct poll_table_entry___net));
    survey_poll_entries(survey->entry,
                        (__u64)page + bpf_core_field_offset(struct poll_table_page___net, entries),
                        (__u64)BPF_CORE_READ(page, entry));
}

// As much of `bytes` as fits.
static __always_inline bool read_chunk(struct socket_survey *survey, __u64 from, __u64 bytes,
                                       struct user_memory memory)
{
    if (bytes > sizeof(survey->chunk))
        bytes = sizeof(survey->chunk);
    // A mask that changes nothing, but shows the verifier the bounds.
    asm volatile("" : "+r"(bytes));
    bytes = ((bytes - 1) & (sizeof(survey->chunk) - 1)) + 1;
    if (!read_user(survey->chunk, bytes, from, memory))
        return true;
    survey_note(survey, SOCKET_UNKNOWN);
    return false;
}

static __always_inline void survey_poll(struct socket_survey *survey, const struct call *call,
                                        struct user_memory memory)
{
    __u32 count = call->arguments[1];

    if (count > MAX_POLLED_DESCRIPTORS)
        survey_note(survey, SOCKET_UNKNOWN);
    for (__u32 done = 0; done < MAX_POLLED_DESCRIPTORS && done < count; done += POLL_CHUNK_WORDS) {
        if (!read_chunk(survey, call->arguments[0] + done * sizeof(__u64),
                        (count - done) * sizeof(__u64), memory))
            return;
        survey_poll_chunk(survey->entry, count - done);
    }
}

// The kernel writes its results over the sets only after an ended wait has been captured.
static __always_inline void survey_select(struct socket_survey *survey, __u64 set, __u32 end,
                                          __u32 events, struct user_memory memory)
{
    if (end > SELECT_DESCRIPTORS)
        survey_note(survey, SOCKET_UNKNOWN);
    for (__u32 first = 0; set && first < SELECT_DESCRIPTORS && first < end; first += CHUNK_BITS) {
        if (!read_chunk(survey, set + first / 8, (end - first + 7) / 8, memory))
            return;
        for (__u32 i = 0; i < POLL_CHUNK_WORDS; i++)
            survey_select_word(survey->entry, survey->chunk[i], first + i * WORD_BITS, end, events);
    }
}

static __always_inline bool is_select(int number)
{
#ifdef __NR_select
    if (number == __NR_select)
        return true;
#endif
    return number == __NR_pselect6;
}

static __always_inline bool is_epoll_wait(int number)
{
#ifdef __NR_epoll_wait
    if (number == __NR_epoll_wait)
        return true;
#endif
    return number == __NR_epoll_pwait || number == EPOLL_PWAIT2;
}

// Runs for each captured wait that began asleep, after describe_operand().
static __always_inline void describe_sockets(struct capture *capture, struct user_memory memory)
{
    struct call *call = &capture->call;
    struct socket_survey *survey = workspace_of(capture);
    __u32 descriptor;

    _Static_assert(sizeof(*survey) <= WORKSPACE_BYTES, "enlarge the workspace");
    *survey = (struct socket_survey){
        .task = address_of(memory.task),
        .entry = entry_of(capture),
        .start_us = capture->wait.span.start_ns / 1000,
        .woken_us = capture->wait.span.woken_ns / 1000,
    };

    bool is_poll = operand_of(call) == OPERAND_POLL_ARRAY;

    survey->has_one = is_poll && (__u32)call->arguments[1] == 1;
    if (!reads_memory_here(memory) && (is_poll || is_select(call->number))) {
        // With no descriptors, either is a sleep.
        if ((__u32)(is_poll ? call->arguments[1] : call->arguments[0]))
            survey_poll_table(survey, poll_table_of(memory.task));
    } else if (is_poll) {
        survey_poll(survey, call, memory);
    } else if (is_select(call->number)) {
        survey_select(survey, call->arguments[2], call->arguments[0], EVENT_OUT, memory);
        survey_select(survey, call->arguments[1], call->arguments[0], EVENT_IN, memory);
    } else if (is_epoll_wait(call->number)) {
        survey_epoll(survey->entry, call->arguments[0]);
    } else if (call->has_file && (call->file_mode & FILE_TYPE_MASK) == FILE_TYPE_SOCKET &&
               read_first_argument(call, memory, &descriptor)) {
        // As for a receive. Any other call says by itself what it waits for.
        survey->has_one = true;
        survey_descriptor(survey, descriptor, EVENT_IN);
    }
    capture->sockets.waits = survey->waits;
    capture->sockets.has_several = survey->looked_at > 1;
    for (int i = 0; i < MAX_AWAITED && i < survey->awaited_count; i++)
        await_polled(survey->entry, survey->awaited_files[i], survey->awaited_waits[i]);
    if (survey->telling_file && !call->has_file)
        describe_file(survey->entry, survey->telling_file);
}
