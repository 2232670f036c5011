// SPDX-License-Identifier: GPL-2.0-or-later
// Verdicts, details, limits and endings in each format. All of it has been through a snapshot.
#include "tests/unit/unit.h"

#include <string.h>
#include <zlib.h>

#include "base/clock.h"
#include "report/diff.h"
#include "report/format.h"
#include "snapshot/history.h"
#include "tests/unit/fake.h"

#define MS NS_PER_MS
#define LIMIT "memory.max 24M\t/shop/search"

struct bench {
    struct fake *fake;
    const struct interval *total;
    char *written;
    size_t size;
};

static struct cause *add_waiter(struct fake *fake, pid_t pid, const char *comm, enum reason reason,
                                enum detail detail, const char *object)
{
    fake_process(fake, pid, comm);
    fake_thread(fake, pid, comm);

    struct cause *cause =
        &fake_wait(fake, reason, fake_stack(fake, "main;work", ""), 500 * MS)->cause;

    cause->detail = detail;
    cause->object = object ? fake_text(fake, object) : NULL;
    return cause;
}

static void add_ended(struct fake *fake, pid_t pid, const char *comm, struct ending ending)
{
    struct process *process = fake_process(fake, pid, comm);
    struct thread *thread = fake_thread(fake, pid, comm);

    process->exited = thread->exited = true;
    process->ending = ending;
    process->ending.realtime_ns = FAKE_STARTED_REALTIME_NS + 250 * MS;
    thread->state = 'X';
    fake_run(fake, MS);
}

static const struct interval *stage(struct fake *fake)
{
    const struct text *limit = fake_text(fake, LIMIT);

    fake_begin(fake, NS_PER_S);
    add_waiter(fake, 10, "search", REASON_DISK, DETAIL_REFAULT, "/srv/index.db")->limit = limit;
    add_waiter(fake, 11, "cache", REASON_MEMORY, DETAIL_HIGH, "/cache")->limit =
        fake_text(fake, "memory.high 1G\t/cache");
    add_waiter(fake, 12, "java", REASON_GC, DETAIL_NONE, NULL);
    add_waiter(fake, 13, "curl", REASON_POLL, DETAIL_REPLY, "10.0.0.7:80");
    // These two differ in their verdict alone.
    cause_set_verdict(add_waiter(fake, 14, "queue", REASON_CONDITION, 0, NULL), VERDICT_UNSURE);
    cause_set_verdict(add_waiter(fake, 15, "queue", REASON_CONDITION, 0, NULL), VERDICT_IDLE);
    add_ended(fake, 16, "leaky", (struct ending){.signal = SIGKILL, .oom = true, .limit = limit});
    add_ended(fake, 17, "grep", (struct ending){.code = 2});
    add_ended(fake, 18, "parser", (struct ending){.signal = SIGSEGV});
    return fake_end(fake);
}

static int set_up(void **state)
{
    struct bench *bench = NEW(struct bench);

    bench->fake = fake_create("");

    const struct interval *interval = stage(bench->fake);
    struct history *history = history_create(fake_session(bench->fake), HISTORY_DEFAULT_BYTES);

    assert_int_equal(history_append(history, interval, NULL), 0);

    // A copy has only the bytes.
    struct source *copy = history_copy(history, 0);

    assert_int_equal(copy->ops->total(copy, copy->ops->range(copy), &bench->total, NULL), 0);
    copy->ops->destroy(copy);
    history_destroy(history);
    interval_unref(interval);
    *state = bench;
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;

    interval_unref(bench->total);
    fake_destroy(bench->fake);
    free(bench->written);
    free(bench);
    return 0;
}

static void write_as(struct bench *bench, const char *name)
{
    FILE *out = open_memstream(&bench->written, &bench->size);
    struct formatter formatter = {0};
    const struct format *format;

    assert_int_equal(format_find(name, &format, NULL), 0);
    assert_int_equal(format->write_total(out, bench->total, &formatter, NULL), 0);
    formatter_deinit(&formatter);
    fclose(out);
}

// Against a span in which curl waited as long, but to connect.
static void write_diff(struct bench *bench, diff_writer *write)
{
    FILE *out = open_memstream(&bench->written, &bench->size);
    struct diff diff;

    fake_begin(bench->fake, NS_PER_S);
    add_waiter(bench->fake, 13, "curl", REASON_POLL, DETAIL_CONNECT, "10.0.0.7:80");

    const struct interval *old = fake_end(bench->fake);

    diff_init(&diff, old, bench->total);
    write(out, &diff, (const char *[]){"old", "new"});
    diff_deinit(&diff);
    interval_unref(old);
    fclose(out);
}

static void assert_has(const struct bench *bench, const char *part)
{
    if (!strstr(bench->written, part))
        fail_msg("no '%s' in %s", part, bench->written);
}

static void text_words_them(void **state)
{
    write_as(*state, "text");
    assert_has(*state, " disk: refault index.db, memory.max 24M of /shop/search\n");
    assert_has(*state, " memory: high /cache, memory.high 1G\n");
    assert_has(*state, " gc\n");
    assert_has(*state, " poll: awaits a reply from 10.0.0.7:80\n");
    assert_has(*state, " waiting (condition)\n");
    assert_has(*state, " idle (condition)\n");
    assert_has(*state, "\nleaky OOM-killed at ");
    assert_has(*state, " OOM-killed, memory.max 24M of /shop/search\n");
    assert_has(*state, " exited 2\n");
    assert_has(*state, " killed by SIGSEGV\n");
}

static void json_has_their_keys(void **state)
{
    write_as(*state, "json");
    assert_has(*state, "\"idle\":false,\"verdict\":\"stalled\",\"detail\":\"refault\","
                       "\"limit\":\"/shop/search\",\"limit_setting\":\"memory.max 24M\"");
    assert_has(*state, "\"idle\":true,\"verdict\":\"unsure\",\"detail\":null,"
                       "\"limit\":null,\"limit_setting\":null");
    assert_has(*state, "\"idle\":true,\"verdict\":\"idle\"");
    assert_has(*state, "\"reasons\":{\"memory\":500000000}");
    assert_has(*state, "\"reasons\":{\"gc\":500000000}");
    assert_has(*state, "\"exited\":false,\"ended\":null,\"exit\":null");
    assert_has(*state,
               "\"ended\":\"2026-03-01T14:02:11.250Z\",\"exit\":{\"code\":null,\"signal\":9,"
               "\"oom\":true,\"limit\":\"/shop/search\","
               "\"limit_setting\":\"memory.max 24M\"}");
    assert_has(*state, "\"exit\":{\"code\":2,\"signal\":null,\"oom\":false,\"limit\":null,");
}

static void prometheus_has_a_series_for_each_qualified_wait(void **state)
{
    const struct bench *bench = *state;

    write_as(*state, "prometheus");
    assert_has(bench, "\nperftop_command_wait_verdict_seconds_total{command=\"search\","
                      "reason=\"disk\",verdict=\"stalled\",detail=\"refault\"} 0.500000000\n");
    assert_has(bench, "\nperftop_cgroup_wait_verdict_seconds_total{cgroup=\"/\","
                      "reason=\"condition\",verdict=\"unsure\"} 0.500000000\n");
    assert_has(bench, "_wait_seconds_total{command=\"java\",reason=\"gc\",");
    assert_has(bench, "_wait_seconds_total{command=\"cache\",reason=\"memory\",");
    assert_null(strstr(bench->written, "verdict=\"idle\""));
    assert_null(strstr(bench->written, "reason=\"gc\",verdict"));
}

// Its place in the profile's string table, which is field 6. All fields here are short.
static uint8_t string_index(const uint8_t *profile, size_t size, const char *string)
{
    uint8_t index = 0;

    for (const uint8_t *at = profile; at < profile + size;) {
        uint8_t tag = *at++;

        if (!(tag & 7)) {
            while (*at++ & 0x80)
                ;
            continue;
        }
        assert_in_range(*at, 0, 0x7f);
        if (tag >> 3 == 6 && *at == strlen(string) && !memcmp(at + 1, string, *at))
            return index;
        index += tag >> 3 == 6;
        at += 1 + *at;
    }
    return 0;
}

static bool has_label(const uint8_t *profile, size_t size, const char *key, const char *value)
{
    const uint8_t label[] = {3 << 3 | 2, 4,
                             1 << 3,     string_index(profile, size, key),
                             2 << 3,     string_index(profile, size, value)};

    return memmem(profile, size, label, sizeof(label));
}

static void pprof_labels_them(void **state)
{
    struct bench *bench = *state;
    uint8_t profile[8192];

    write_as(bench, "pprof");

    z_stream gzip = {.next_in = (uint8_t *)bench->written,
                     .avail_in = bench->size,
                     .next_out = profile,
                     .avail_out = sizeof(profile)};

    assert_int_equal(inflateInit2(&gzip, 15 + 16), Z_OK);
    assert_int_equal(inflate(&gzip, Z_FINISH), Z_STREAM_END);
    inflateEnd(&gzip);
    assert_true(has_label(profile, gzip.total_out, "verdict", "unsure"));
    assert_true(has_label(profile, gzip.total_out, "verdict", "stalled"));
    assert_false(has_label(profile, gzip.total_out, "verdict", "idle"));
    assert_true(has_label(profile, gzip.total_out, "detail", "refault"));
    assert_true(has_label(profile, gzip.total_out, "limit", "/shop/search"));
    assert_true(has_label(profile, gzip.total_out, "reason", "memory"));
    assert_true(has_label(profile, gzip.total_out, "reason", "gc"));
}

static void a_diff_keeps_them_apart_in_text(void **state)
{
    write_diff(*state, diff_write_text);
    assert_has(*state, " poll, connect\n");
    assert_has(*state, " poll, reply\n");
    assert_has(*state, " memory, high\n");
    assert_has(*state, " condition (waiting)\n");
    assert_has(*state, " condition (idle)\n");
}

static void a_diff_keeps_them_apart_in_json(void **state)
{
    write_diff(*state, diff_write_json);
    assert_has(*state, "\"verdict\":\"stalled\",\"detail\":\"connect\",\"estimated\":false,"
                       "\"ns_per_s\":{\"old\":500000000,\"new\":0}");
    assert_has(*state, "\"verdict\":\"stalled\",\"detail\":\"reply\",\"estimated\":false,"
                       "\"ns_per_s\":{\"old\":0,\"new\":500000000}");
    assert_has(*state, "\"idle\":true,\"verdict\":\"unsure\",\"detail\":null");
    assert_has(*state, "\"idle\":true,\"verdict\":\"idle\",\"detail\":null");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(text_words_them),
        TEST(json_has_their_keys),
        TEST(prometheus_has_a_series_for_each_qualified_wait),
        TEST(pprof_labels_them),
        TEST(a_diff_keeps_them_apart_in_text),
        TEST(a_diff_keeps_them_apart_in_json),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
