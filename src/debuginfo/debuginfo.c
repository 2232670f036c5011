// SPDX-License-Identifier: GPL-2.0-or-later
#include "debuginfo/debuginfo.h"

#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "present/amount.h"
#include "process/message.h"
#include "process/signals.h"

#define MAX_READERS 4
// Those that wait for a server cost little, and must not keep out the others.
#define MAX_FETCHING_READERS 8
#define MAX_ANSWERS (1 << 18)
#define MAX_INQUIRIES 4096
#define MAX_NAMED_MODULES 3
// A debug package may have been installed meanwhile.
#define RETRY_NS (30 * NS_PER_S)
#define SERVER_PATIENCE_NS (10 * NS_PER_S)
#define PROGRESS_EVERY_NS (2 * NS_PER_S)
// A file in the cache, or one that no server has, takes less than this.
#define QUICK_FETCH_NS (300 * NS_PER_MS)

struct debuginfo {
    struct reader_settings settings;
    int epoll_fd;
    struct table inquiries; // by module
    uint64_t round;         // rises at each taking of notes
};

struct module_inquiry {
    struct inquiry inquiry;
    uint64_t round; // in which it was last asked
};

struct debuginfo *debuginfo_create(const struct reader_settings *settings)
{
    struct debuginfo *debuginfo = NEW(struct debuginfo);

    debuginfo->settings = *settings;
    debuginfo->epoll_fd = -1;
    debuginfo->round = 1;
    return debuginfo;
}

static void free_inquiry(void *value)
{
    struct inquiry *inquiry = value;

    inquiry_reset(inquiry);
    text_unref(inquiry->path);
    text_unref(inquiry->build_id);
    free(inquiry);
}

void debuginfo_destroy(struct debuginfo *debuginfo)
{
    if (!debuginfo)
        return;
    table_deinit_with(&debuginfo->inquiries, free_inquiry);
    if (debuginfo->epoll_fd >= 0)
        close(debuginfo->epoll_fd);
    free(debuginfo);
}

// Without a build id, each process may have another file under one path.
static bool is_module(const void *value, const void *wanted)
{
    const struct inquiry *a = value, *b = wanted;

    return text_equal(a->path, b->path) && text_equal(a->build_id, b->build_id) &&
           (a->build_id || a->pid == b->pid);
}

static struct inquiry *inquiry_for(struct debuginfo *debuginfo, const struct frame *frame,
                                   struct code_owner owner)
{
    struct inquiry wanted = {frame->module, frame->build_id, owner.pid,
                             .unchanged_since_ns = owner.since_realtime_ns};
    uint64_t hash = hash_mix(text_hash(frame->module), text_hash(frame->build_id));
    struct module_inquiry *module = table_find(&debuginfo->inquiries, hash, is_module, &wanted);

    if (!module) {
        module = NEW(struct module_inquiry);
        module->inquiry = wanted;
        text_ref(frame->module);
        text_ref(frame->build_id);
        table_add(&debuginfo->inquiries, hash, module);
    }

    struct inquiry *inquiry = &module->inquiry;
    if (module->round != debuginfo->round) {
        module->round = debuginfo->round;
        inquiry->used_ns = clock_now_ns();
    }
    inquiry->pid = owner.pid ?: inquiry->pid;
    return inquiry;
}

static bool is_kernel(const struct text *path)
{
    return !strcmp(path->chars, "[kernel]");
}

// Go's own table leaves out the suffixes that its symbols have.
static bool has_name(const struct frame *frame, const struct text *name)
{
    return name && !strncmp(name->chars, frame->name->chars, frame->name->length) &&
           (!name->chars[frame->name->length] || name->chars[frame->name->length] == '.');
}

const struct frame *debuginfo_frame(struct debuginfo *debuginfo, const struct frame *frame,
                                    struct code_owner owner)
{
    bool is_unnamed = frame_is_unnamed(frame);

    if (!frame->module || frame->file || frame->offset == FRAME_SEVERAL_PLACES ||
        (is_unnamed ? !frame->build_id : !debuginfo->settings.wants_lines))
        return frame_ref(frame);

    const struct answer *answer = inquiry_ask(inquiry_for(debuginfo, frame, owner), frame->offset);
    struct frame fields = *frame;

    // Only the name shows that these have been found in the right file, or at the right address.
    if ((!frame->build_id || is_kernel(frame->module)) && !has_name(frame, answer->name))
        return frame_ref(frame);
    if (!answer->place && !(is_unnamed && answer->name))
        return frame_ref(frame);
    if (is_unnamed && answer->name)
        fields.name = answer->name;
    // The debug file may describe either of two functions that share their code.
    if (answer->place && !strstr(text_chars(fields.name), FRAME_SHARED_MARK)) {
        fields.file = answer->place->file;
        fields.line = answer->place->line;
        fields.inlined_call = answer->place->inlined_call;
    }
    return frame_create(fields);
}

// Ends an idle reader if that is needed.
static bool make_room(struct debuginfo *debuginfo)
{
    struct inquiry *inquiry, *idle = NULL;
    size_t reading = 0, fetching = 0;

    TABLE_FOR_EACH (inquiry, &debuginfo->inquiries) {
        if (!inquiry->reader)
            continue;
        ++*(inquiry->is_fetching ? &fetching : &reading);
        if (!inquiry_is_pending(inquiry) && (!idle || inquiry->heard_ns < idle->heard_ns))
            idle = inquiry;
    }
    if (reading + fetching < MAX_READERS + MAX_FETCHING_READERS && reading < MAX_READERS)
        return true;
    if (idle)
        inquiry_stop(idle);
    return idle;
}

bool debuginfo_advance(struct debuginfo *debuginfo)
{
    struct inquiry *inquiry;
    bool has_news = false, has_room = true;

    TABLE_FOR_EACH (inquiry, &debuginfo->inquiries)
        has_news |= inquiry_advance(inquiry);
    TABLE_FOR_EACH (inquiry, &debuginfo->inquiries) {
        if (inquiry->reader || !inquiry_is_pending(inquiry) ||
            !(has_room = has_room && make_room(debuginfo)))
            continue;
        if (debuginfo->epoll_fd < 0)
            debuginfo->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
        inquiry_start(inquiry, &debuginfo->settings, debuginfo->epoll_fd);
        has_news |= inquiry_advance(inquiry) || !inquiry->reader;
    }
    return has_news;
}

int debuginfo_fd(const struct debuginfo *debuginfo)
{
    return debuginfo->epoll_fd;
}

bool debuginfo_is_busy(const struct debuginfo *debuginfo)
{
    const struct inquiry *inquiry;

    TABLE_FOR_EACH (inquiry, &debuginfo->inquiries)
        if (inquiry_is_pending(inquiry))
            return true;
    return false;
}

static const char *base_name(const struct inquiry *inquiry)
{
    const char *slash = strrchr(inquiry->path->chars, '/');

    return slash ? slash + 1 : inquiry->path->chars;
}

static void describe_download(struct phrase *words, const struct inquiry *inquiry)
{
    phrase_add(words, "fetching the debug file of %.100s: ", base_name(inquiry));
    if (inquiry->all_bytes)
        phrase_add(words, "%s of %s", amount_bytes(inquiry->fetched_bytes).text,
                   amount_bytes(inquiry->all_bytes).text);
    else
        phrase_add(words, "waiting for the server");
}

// One that waits for a reader's place counts as whatever holds those.
static bool is_worth_waiting(const struct debuginfo *debuginfo, bool for_downloads)
{
    uint64_t now_ns = clock_now_ns();
    const struct inquiry *inquiry;

    TABLE_FOR_EACH (inquiry, &debuginfo->inquiries)
        if (inquiry->reader && inquiry_is_pending(inquiry) &&
            (!inquiry->is_fetching || now_ns < inquiry->fetch_began_ns + QUICK_FETCH_NS ||
             (for_downloads && now_ns < inquiry->fetched_ns + SERVER_PATIENCE_NS)))
            return true;
    return false;
}

static bool print_downloads(const struct debuginfo *debuginfo)
{
    const struct inquiry *inquiry;
    bool has_printed = false;

    TABLE_FOR_EACH (inquiry, &debuginfo->inquiries) {
        struct phrase words = {0};

        if (!inquiry->is_fetching || clock_now_ns() < inquiry->fetch_began_ns + QUICK_FETCH_NS)
            continue;
        describe_download(&words, inquiry);
        message_print("%s", words.text);
        has_printed = true;
    }
    return has_printed;
}

void debuginfo_wait(struct debuginfo *debuginfo, uint64_t deadline_ns, bool for_downloads)
{
    uint64_t print_ns = 0;

    for (debuginfo_advance(debuginfo);
         clock_now_ns() < deadline_ns &&
         is_worth_waiting(debuginfo, for_downloads && !signals_came());
         debuginfo_advance(debuginfo)) {
        if (for_downloads && clock_now_ns() >= print_ns && print_downloads(debuginfo))
            print_ns = clock_now_ns() + PROGRESS_EVERY_NS;
        poll(&(struct pollfd){debuginfo->epoll_fd, .events = POLLIN}, 1, DEBUGINFO_POLL_MS);
    }
}

typedef VECTOR(const struct inquiry *) inquiry_list;

static int compare_names(const void *a, const void *b)
{
    return strcmp(base_name(*(const struct inquiry *const *)a),
                  base_name(*(const struct inquiry *const *)b));
}

static void list_modules(struct phrase *words, inquiry_list *modules)
{
    size_t count = 0;

    VECTOR_SORT(modules, compare_names);
    VECTOR_FOR_EACH (module, modules)
        if ((module == modules->items || compare_names(module - 1, module)) &&
            count++ < MAX_NAMED_MODULES)
            phrase_add(words, "%s%.80s", count > 1 ? ", " : "", base_name(*module));
    if (count > MAX_NAMED_MODULES)
        phrase_add(words, " and %zu more", count - MAX_NAMED_MODULES);
}

static const char *explain(const struct debuginfo *debuginfo, enum lack lack)
{
    static const char *const reasons[LACK_COUNT] = {
        [LACK_FILE] = "no debug file was found; install it, or use --debug-dir or --debuginfod",
        [LACK_PART] = "its .dwo or dwz file is missing, or its owner cannot read that; install it",
        [LACK_SAME_BUILD] = "the file in --debug-dir is of another build; compare the build ids",
        [LACK_DOWNLOAD] = "the download failed; check DEBUGINFOD_URLS",
        [LACK_LIBRARY] = "libdebuginfod cannot be loaded; install libdebuginfod1",
        [LACK_SOUND_FILE] = "the debug file is damaged, too large, or compressed with zstd",
        [LACK_ANSWER] = "reading the debug file takes too long; check its mount",
    };

    if (lack == LACK_FILE && debuginfo->settings.may_fetch)
        return "no debug file was found, here or on the server; install it, or use --debug-dir";
    return reasons[lack];
}

// Stripped files are the rule, so a lack of their names alone is not worth a note.
static bool is_notable(const struct debuginfo *debuginfo, const struct inquiry *inquiry)
{
    return inquiry->lack != LACK_FILE ||
           (debuginfo->settings.wants_lines && inquiry->path->chars[0] != '[');
}

static bool drop_if_idle(void *value, void *unused)
{
    (void)unused;
    if (inquiry_is_pending(value))
        return false;
    free_inquiry(value);
    return true;
}

static void begin_round(struct debuginfo *debuginfo)
{
    struct inquiry *inquiry;
    size_t answers = 0;

    debuginfo->round++;
    TABLE_FOR_EACH (inquiry, &debuginfo->inquiries) {
        if (inquiry->lack && inquiry->lack != LACK_PART && !inquiry_is_pending(inquiry) &&
            inquiry->used_ns > inquiry->lack_ns + RETRY_NS && inquiry->pid)
            inquiry_reset(inquiry);
        answers += inquiry->answers.count;
    }
    if (answers > MAX_ANSWERS || debuginfo->inquiries.count > MAX_INQUIRIES)
        table_sweep(&debuginfo->inquiries, drop_if_idle, NULL);
}

void debuginfo_take_notes(struct debuginfo *debuginfo, debuginfo_notes *notes)
{
    const char *missing = debuginfo->settings.wants_lines ? "source lines" : "names";
    inquiry_list lists[LACK_COUNT] = {0}; // those that are pending stand under LACK_NONE
    const struct module_inquiry *module;

    TABLE_FOR_EACH (module, &debuginfo->inquiries) {
        const struct inquiry *inquiry = &module->inquiry;
        struct phrase words = {0};

        if (module->round != debuginfo->round)
            continue;
        if (inquiry->is_fetching) {
            describe_download(&words, inquiry);
            if (clock_now_ns() < inquiry->fetched_ns + SERVER_PATIENCE_NS)
                VECTOR_PUSH(notes, text_printf("no %s yet: %s", missing, words.text));
            else
                VECTOR_PUSH(
                    notes,
                    text_printf(
                        "no %s for %.100s: the server does not answer; check DEBUGINFOD_URLS",
                        missing, base_name(inquiry)));
        } else if (inquiry->lack ? is_notable(debuginfo, inquiry) : inquiry_is_pending(inquiry)) {
            VECTOR_PUSH(&lists[inquiry->lack], inquiry);
        }
    }
    for (enum lack lack = 0; lack < LACK_COUNT; lack++) {
        struct phrase modules = {0};

        list_modules(&modules, &lists[lack]);
        if (lists[lack].count)
            VECTOR_PUSH(notes,
                        text_printf("no %s for %s: %s", missing, modules.text,
                                    explain(debuginfo, lack) ?: "they are still being read"));
        VECTOR_FREE(&lists[lack]);
    }
    begin_round(debuginfo);
}
