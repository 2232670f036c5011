// SPDX-License-Identifier: GPL-2.0-or-later
#include "run/recorder.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/printable.h"
#include "present/explain.h"
#include "present/stall_words.h"
#include "process/message.h"
#include "process/signals.h"
#include "run/loop.h"
#include "run/new_file.h"
#include "run/stall_files.h"
#include "snapshot/history.h"
#include "snapshot/writer.h"

#define PAST_BYTES ((size_t)16 << 20)
// Each era of the history begins with a whole interval, which costs more than the changes do.
#define LEAST_PAST_NS (30 * NS_PER_S)
// Triggers that never cease still get files that end, and their lines.
#define MAX_FILE_NS (600 * NS_PER_S)

// Why a file is written. The times are offsets.
struct trigger {
    uint64_t from_ns;
    uint64_t to_ns;
    uint64_t realtime_ns;
    uint64_t weight; // the heaviest names the file's line
    size_t count;
    struct phrase words;
};

struct recorder {
    struct output output;
    const struct options *options;
    struct new_file *reserved; // never published; it keeps a second recorder off the name
    struct history *past;
    uint64_t written_until_ns;
    struct table fired; // the open stalls and the deadlocks of the last interval that have fired
    unsigned usr1_count;

    // Of the file that is being written.
    char *path;
    struct new_file *file;
    struct writer *writer;
    struct trigger trigger;
    uint64_t opened_ns;
    uint64_t missing_ns; // of the past, which the history had no room for
};

int recorder_create(const struct options *options, struct recorder **out, struct error *error)
{
    const char *path = options_recorder_path(options);
    struct new_file *reserved = NULL;
    int result = new_file_create(path, false, &reserved, error);

    if (!result && new_file_is_in_place(reserved))
        result = error_set(error, -EINVAL,
                           "--when-stalled makes a file for each stall, and %.300s is not a plain "
                           "file's name; give one",
                           path);
    if (result) {
        new_file_destroy(reserved);
        return result;
    }
    *out = NEW(struct recorder);
    **out = (struct recorder){.options = options, .reserved = reserved};
    return 0;
}

static void merge_trigger(struct trigger *sum, const struct trigger *part)
{
    struct trigger before = *sum;

    if (!before.to_ns || part->weight > before.weight)
        *sum = *part;
    if (!before.to_ns)
        return;
    sum->from_ns = MIN(before.from_ns, part->from_ns);
    sum->to_ns = MAX(before.to_ns, part->to_ns);
    sum->count = before.count + part->count;
}

static struct trigger trigger_now(const struct interval *interval, uint64_t weight)
{
    uint64_t end_ns = interval->start_ns + interval->elapsed_ns;

    return (struct trigger){end_ns, end_ns, interval->end_realtime_ns, weight, .count = 1};
}

static struct trigger trigger_of_stall(const struct stall_event *event, const struct stall *stall)
{
    const struct stall *longest = event->stalls.items[0];
    struct trigger trigger = {MAX(longest->victim.since_ns, 0), MAX(stall_end_ns(stall), 0),
                              longest->start_realtime_ns, longest->victim.ns, .count = 1};
    struct phrase culprit = {0};

    phrase_add(&trigger.words, "%s  %s  ", stall_clock(longest, false).text,
               stall_length(longest).text);
    explain_victims(&trigger.words, event);
    if (explain_culprit(&culprit, event->chief))
        phrase_add(&trigger.words, "; %s", culprit.text);
    return trigger;
}

// A hang fires once while it is open, and once more when it ends.
static void find_stalls(struct recorder *recorder, const struct interval *interval,
                        struct table *fired, struct trigger *sum)
{
    uint64_t least_ns = recorder->options->when_stalled_ns;

    if (!interval->stall_count || interval->stalls->victim.ns < least_ns)
        return;

    stall_events events = stall_events_find(interval->stalls, interval->stall_count);
    VECTOR_FOR_EACH (event, &events) {
        const struct stall *fresh = NULL;
        bool is_known = false;

        VECTOR_FOR_EACH (stall, &event->stalls) {
            const struct chain_link *victim = &(*stall)->victim;
            uint64_t key = hash_mix(victim->thread_serial, victim->since_ns);
            bool has_fired = table_get(&recorder->fired, key);

            if (victim->ns < least_ns)
                break;
            if (victim->open)
                table_add_key(fired, key);
            is_known |= has_fired;
            fresh = fresh ?: has_fired && victim->open ? NULL : *stall;
        }
        // Each thread that runs into a hang is not news.
        if (!fresh || (is_known && fresh->victim.open))
            continue;

        struct trigger trigger = trigger_of_stall(event, fresh);
        if (!fresh->victim.has_since || fresh->victim.since_ns < 0 || is_known)
            trigger.realtime_ns = interval->end_realtime_ns;
        trigger.count = !is_known || !recorder->file;
        merge_trigger(sum, &trigger);
    }
    stall_events_deinit(&events);
}

static void find_deadlocks(struct recorder *recorder, const struct interval *interval,
                           struct table *fired, struct trigger *sum)
{
    FOR_EACH (deadlock, interval->deadlocks, interval->deadlock_count) {
        struct trigger trigger = trigger_now(interval, UINT64_MAX);
        uint64_t key = deadlock->pid;

        FOR_EACH (tid, deadlock->tids, deadlock->length)
            key = hash_mix(key, *tid);
        table_add_key(fired, key);
        if (table_get(&recorder->fired, key))
            continue;
        phrase_add(&trigger.words, "%s  ", amount_clock(trigger.realtime_ns, "%T").text);
        explain_deadlock(&trigger.words, interval, deadlock);
        // Its own stall has most likely fired just before.
        trigger.count = !sum->to_ns && !recorder->file;
        merge_trigger(sum, &trigger);
    }
}

// Its to_ns is 0 if nothing has fired.
static struct trigger find_trigger(struct recorder *recorder, const struct interval *interval)
{
    unsigned usr1_count = signals_usr1_count();
    struct trigger sum = {0};
    struct table fired = {0};

    find_stalls(recorder, interval, &fired, &sum);
    find_deadlocks(recorder, interval, &fired, &sum);
    if (usr1_count != recorder->usr1_count) {
        struct trigger asked = trigger_now(interval, 0);

        asked.from_ns = interval->start_ns;
        phrase_add(&asked.words, "%s  SIGUSR1", amount_clock(asked.realtime_ns, "%T").text);
        merge_trigger(&sum, &asked);
    }
    recorder->usr1_count = usr1_count;
    table_deinit(&recorder->fired);
    recorder->fired = fired;
    return sum;
}

// What an earlier file has is left out, so that each is about its own stall.
static int write_past(struct recorder *recorder, struct error *error)
{
    struct source *past = history_source(recorder->past);
    struct source_range range = past->ops->range(past);
    uint64_t from_ns = recorder->trigger.from_ns;
    int result = 0;

    from_ns = MAX(from_ns - MIN(recorder->options->before_ns, from_ns), recorder->written_until_ns);
    for (uint64_t i = 0; i < range.count && !result; i++) {
        const struct interval *interval;

        result = past->ops->load(past, range.first + i, &interval, error);
        if (result)
            break;
        if (!i)
            recorder->missing_ns = interval->start_ns - MIN(from_ns, interval->start_ns);
        if (interval->start_ns + interval->elapsed_ns > from_ns || i + 1 == range.count)
            result = writer_append(recorder->writer, interval, error);
        interval_unref(interval);
    }
    return result;
}

static int open_file(struct recorder *recorder, const struct interval *interval,
                     struct error *error)
{
    const struct options *options = recorder->options;
    const char *path = options_recorder_path(options);

    recorder->path = stall_file_name(path, recorder->trigger.realtime_ns);
    recorder->opened_ns = interval->start_ns;

    int result = new_file_create(recorder->path, false, &recorder->file, error)
                     ?: writer_create(new_file_fd(recorder->file), recorder->path, interval->session,
                                      &recorder->writer, error)
                     ?: write_past(recorder, error) ?: new_file_publish(recorder->file, error);
    if (!result)
        stall_files_prune(path, recorder->path, options->pieces ?: DEFAULT_STALL_FILES);
    return result;
}

// A reader that has left does not stop the recording.
static void print_line(const struct recorder *recorder)
{
    const struct trigger *trigger = &recorder->trigger;
    struct phrase rest = {0};

    if (trigger->count > 1)
        phrase_add(&rest, " (and %zu more)", trigger->count - 1);
    if (recorder->missing_ns)
        phrase_add(&rest, " (the first %s are no longer in memory)",
                   amount_duration(recorder->missing_ns).text);

    char *line = mem_printf("%s  %s%s", recorder->path, trigger->words.text, rest.text);
    if (recorder->options->format) {
        message_print("%s", line);
    } else {
        printable_write(stdout, line);
        fputc('\n', stdout);
        fflush(stdout);
    }
    free(line);
}

static void drop_file(struct recorder *recorder)
{
    writer_destroy(recorder->writer);
    new_file_destroy(recorder->file);
    free(recorder->path);
    recorder->writer = NULL;
    recorder->file = NULL;
    recorder->path = NULL;
    recorder->trigger = (struct trigger){0};
}

static int close_file(struct recorder *recorder, struct error *error)
{
    int result = writer_finish(recorder->writer, error) ?: new_file_publish(recorder->file, error);

    if (!result)
        print_line(recorder);
    drop_file(recorder);
    return result;
}

static int take_interval(struct recorder *recorder, const struct interval *interval,
                         struct error *error)
{
    const struct options *options = recorder->options;
    uint64_t end_ns = interval->start_ns + interval->elapsed_ns;

    if (!recorder->past) {
        recorder->past = history_create(interval->session, PAST_BYTES);
        history_limit_age(recorder->past,
                          MAX(options->before_ns + options->when_stalled_ns + 2 * options->delay_ns,
                              LEAST_PAST_NS));
    }

    int result = history_append(recorder->past, interval, error);
    struct trigger trigger = find_trigger(recorder, interval);

    if (trigger.to_ns)
        merge_trigger(&recorder->trigger, &trigger);
    if (result || !recorder->trigger.to_ns)
        return result;
    result = recorder->file ? writer_append(recorder->writer, interval, error)
                                  ?: new_file_publish(recorder->file, error)
                            : open_file(recorder, interval, error);
    recorder->written_until_ns = end_ns;
    if (result ||
        (end_ns < recorder->trigger.to_ns + options->after_ns &&
         end_ns < recorder->opened_ns + MAX_FILE_NS + options->after_ns &&
         writer_bytes(recorder->writer) < (options->max_bytes ?: DEFAULT_STALL_FILE_BYTES)))
        return result;
    return close_file(recorder, error);
}

// A disk that is full now may have room for the next stall, so a failure only ends that file.
static int record(void *argument, struct error *error)
{
    struct recorder *recorder = argument;
    struct output_item item;
    int failure = 0;

    while (output_receive(&recorder->output, &item, CHANNEL_NO_DEADLINE) &&
           item.event != OUTPUT_END) {
        int result = take_interval(recorder, item.interval, error);

        interval_unref(item.interval);
        if (!result)
            continue;
        message_print("a stall is not recorded: %s", error->message);
        drop_file(recorder);
        failure = result;
    }
    return (recorder->file ? close_file(recorder, error) : 0) ?: failure;
}

void recorder_attach(struct recorder *recorder, struct loop *loop)
{
    recorder->output = (struct output){
        .name = options_recorder_path(recorder->options),
        .job = {.run = record, .argument = recorder, .target_fd = -1},
        .wants_intervals = true,
    };
    VECTOR_PUSH(&loop->outputs, &recorder->output);
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    drop_file(recorder);
    history_destroy(recorder->past);
    table_deinit(&recorder->fired);
    new_file_destroy(recorder->reserved);
    free(recorder);
}
