// SPDX-License-Identifier: GPL-2.0-or-later
// The causes as sentences and as JSON, and the titles from which PostgreSQL's blocker is guessed.
#include <string.h>

#include "base/mem.h"
#include "report/json.h"
#include "report/why.h"
#include "runtimes/postgresql.h"
#include "tests/screen/shop.h"
#include "tests/unit/fake_incidents.h"
#include "tests/unit/fake_world.h"
#include "tests/unit/unit.h"

typedef void writer(FILE *out, const struct interval *interval);

static void write_json(FILE *out, const struct interval *interval)
{
    json_write(out, interval, true);
}

static char *written_by(writer *write, const struct interval *interval)
{
    char *written;
    size_t size;
    FILE *out = open_memstream(&written, &size);

    write(out, interval);
    fclose(out);
    return written;
}

static struct fake *begin(void)
{
    struct fake *fake = fake_create("");

    fake_begin(fake, NS_PER_S);
    return fake;
}

// It ends the fake. Double quotes become single ones.
static char *finish(struct fake *fake, writer *write)
{
    const struct interval *interval = fake_end(fake);
    char *written = written_by(write, interval);

    for (char *at = written; (at = strchr(at, '"'));)
        *at = '\'';
    interval_unref(interval);
    fake_destroy(fake);
    return written;
}

static void assert_writes(struct fake *fake, writer *write, const char *expected)
{
    char *written = finish(fake, write);

    assert_string_equal(written, expected);
    free(written);
}

static void assert_holds(const char *written, const char *part)
{
    if (!strstr(written, part))
        fail_msg("%s is not in %s", part, written);
}

static void a_calm_span_takes_one_line_and_no_lead(void **state)
{
    (void)state;
    assert_writes(begin(), why_write, "web-3, 1s: nothing is stalled.\n");
    assert_writes(begin(), why_write_lead, "");
}

static void each_cause_is_a_sentence_above_its_victims(void **state)
{
    struct fake *fake = begin();

    (void)state;
    incident_tiers(fake);
    incident_waiter(
        fake, 20, "search",
        WAIT(REASON_DISK, DETAIL_REFAULT, "index.db", .limit = "memory.max 24M\t/shop", .ms = 620),
        0);
    fake_run(fake, 380 * NS_PER_MS);
    assert_writes(fake, why_write,
                  "web-3, 1s: 4 threads in 4 processes are stalled, for 2 causes.\n\n"
                  "1. postgres (10) is idle in a transaction, and probably holds a PostgreSQL row "
                  "lock. 3 threads wait, the oldest for at least 1s.\n"
                  "     postgres (11)  waits for a PostgreSQL row lock (guessed)\n"
                  "       nginx (12)   awaits a reply from 127.0.0.1:5432, in proxy\n"
                  "         curl (13)  awaits a reply from 127.0.0.1:80, in fetch\n"
                  "2. search (20) rereads index.db: cgroup /shop is at its limit, memory.max 24M. "
                  "1 thread waited 620ms, 62% of its time.\n");
}

static void only_a_sure_cycle_is_called_a_deadlock(void **state)
{
    (void)state;
    for (int is_sure = 0; is_sure < 2; is_sure++) {
        struct fake *fake = begin();

        incident_cycle(fake);
        if (is_sure)
            fake_deadlock(fake, 40, "/b", 41, "/a");

        char *written = finish(fake, why_write);
        assert_holds(written, is_sure ? "1. DEADLOCK: " : "1. A circle of waits: ");
        assert_holds(written, ": left (40) waits for a lock on /b, held by right (41), which waits "
                              "for a lock on /a, held by left (40). 2 threads");
        free(written);
    }
}

static void json_has_the_root_the_victims_and_the_chain(void **state)
{
    struct fake *fake = begin();

    (void)state;
    incident_tiers(fake);

    char *written = finish(fake, write_json);
    assert_holds(written, "'waits_for':{'pid':10,'tid':10,'comm':'postgres','guessed':true}");
    assert_holds(written, "'waits_for':null");
    assert_holds(written, "'causes':[{'summary':'postgres (10) is idle in a transaction");
    assert_holds(written, "'stalled_ns':3000000000,'deadlock':false,'root':{'pid':10,'tid':10,");
    assert_holds(written, "'user':['ReadCommand'],'kernel':['schedule']},'victims':[{'pid':11,");
    assert_holds(written, "'guessed':true,'stalled_ns':1000000000},{'pid':12,");
    assert_holds(written, "'chain':[{'pid':13,'tid':13,'comm':'curl','kind':'blocked','reason':"
                          "'socket','detail':'reply','object':'127.0.0.1:80','limit':null,"
                          "'guessed':false},{'pid':12,");
    free(written);
}

// Returns its number of lines.
static size_t assert_harmless(writer *write, const struct interval *interval)
{
    char *written = written_by(write, interval);
    size_t lines = 0;

    // The C locale can show nothing else.
    for (const char *at = written; *at; lines += *at++ == '\n')
        assert_true(*at == '\n' || (*at >= ' ' && *at <= '~'));
    assert_null(strstr(written, "(null)"));
    free(written);
    return lines;
}

static void assert_name_is_harmless(const char *name)
{
    struct fake *fake = begin();
    char *limit = mem_printf("%s\t%s", name, name);
    uint32_t root = incident_sleeper(fake, 20, name, *name ? name : "f");

    incident_waiter(fake, 21, name, WAIT(REASON_LOCK, .object = name, .function = name), root);
    incident_waiter(fake, 22, name, WAIT(REASON_DISK, .object = name, .limit = limit), 0);

    const struct interval *interval = fake_end(fake);
    assert_int_equal(assert_harmless(why_write, interval), 5);
    assert_int_equal(assert_harmless(write_json, interval), 1);
    interval_unref(interval);
    fake_destroy(fake);
    free(limit);
}

static void no_name_adds_a_line_or_an_escape(void **state)
{
    char long_name[3 * 2000 + 1] = "";

    (void)state;
    for (size_t i = 0; hostile_name(i); i++)
        assert_name_is_harmless(hostile_name(i));
    for (size_t i = 0; i < sizeof(long_name) - 1; i++)
        long_name[i] = "日"[i % 3];
    for (size_t i = 0; i < 3; i++)
        assert_name_is_harmless(long_name + i);
}

static void a_long_object_does_not_push_out_the_rest_of_a_sentence(void **state)
{
    struct fake *fake = begin();
    char *path = mem_printf("/%02000d/db.lock", 0);

    (void)state;
    incident_waiter(fake, 21, "job", WAIT(REASON_FILE_LOCK, .object = path, .guessed = true),
                    incident_sleeper(fake, 20, "backup", "nap"));

    char *written = finish(fake, why_write);
    assert_holds(written, "0/db.lock, and sleeps, in nap. 1 thread waits");
    assert_holds(written, "0/db.lock (guessed)\n");
    free(written);
    free(path);
}

static void every_kind_of_wait_has_words(void **state)
{
    struct world *world = world_create(&(struct world_options){4, 3, 2, 2, true});
    uint64_t seed = 1;
    size_t lines = 0;

    (void)state;
    for (int round = 0; round < 1000; round++) {
        const struct interval *interval = world_next(world);

        FOR_EACH (link, (struct chain_link *)interval->links, interval->link_count)
            if (!link->next)
                link->cause.reason = random_below(&seed, REASON_COUNT);
        lines += assert_harmless(why_write, interval);
        interval_unref(interval);
    }
    assert_true(lines > 4000);
    world_destroy(world);
}

static void titles_give_the_state_and_the_database(void **state)
{
    static const struct {
        const char *title;
        enum session_state state;
    } cases[] = {
        {"postgres: 15/main: al shop 10.0.0.7(512) idle in transaction",
         SESSION_IDLE_IN_TRANSACTION},
        {"postgres: al shop [local] idle in transaction", SESSION_IDLE_IN_TRANSACTION},
        {"postgres: al shop ::1(512) idle in transaction (aborted)", SESSION_IDLE},
        {"postgres: al shop [local] idle", SESSION_IDLE},
        {"postgres: al shop [local] UPDATE waiting", SESSION_WAITING},
        {"postgres: al shop 10.0.0.7(512) SELECT", SESSION_ACTIVE},
        {"postgres: checkpointer ", SESSION_NONE},
        {"postgres: [local] idle", SESSION_NONE},
        {"grep postgres: al shop [local] idle in transaction", SESSION_NONE},
        {"", SESSION_NONE},
    };

    (void)state;
    assert_int_equal(postgresql_read_title(NULL).state, SESSION_NONE);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct text *text = text_from(cases[i].title);
        struct backend_title title = postgresql_read_title(text);

        assert_int_equal(title.state, cases[i].state);
        assert_int_equal(title.database_length, title.state ? strlen("shop") : 0);
        if (title.state)
            assert_memory_equal(title.database, "shop", strlen("shop"));
        text_unref(text);
    }
}

static void any_title_is_read_within_its_bytes(void **state)
{
    static const char *const pieces[] = {"postgres: ", " [local] ", ") ", " ", "idle", "waiting"};
    uint64_t seed = 1;
    size_t sessions = 0;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        char bytes[128] = "";
        char *end = stpcpy(bytes, round % 4 ? pieces[0] : "");

        for (uint64_t count = random_below(&seed, 9); count; count--) {
            if (random_below(&seed, 3))
                end = stpcpy(end, pieces[random_below(&seed, ARRAY_LEN(pieces))]);
            else
                *end++ = (char)random_below(&seed, 256);
        }

        const struct text *text = text_create(bytes, end - bytes);
        struct backend_title title = postgresql_read_title(text);

        if (title.state) {
            assert_in_range(title.database - text->chars, 1, text->length);
            assert_in_range(title.database_length, 0, strlen(title.database));
            sessions++;
        }
        text_unref(text);
    }
    assert_true(sessions > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_calm_span_takes_one_line_and_no_lead),
        cmocka_unit_test(each_cause_is_a_sentence_above_its_victims),
        cmocka_unit_test(only_a_sure_cycle_is_called_a_deadlock),
        cmocka_unit_test(json_has_the_root_the_victims_and_the_chain),
        cmocka_unit_test(no_name_adds_a_line_or_an_escape),
        cmocka_unit_test(a_long_object_does_not_push_out_the_rest_of_a_sentence),
        cmocka_unit_test(every_kind_of_wait_has_words),
        cmocka_unit_test(titles_give_the_state_and_the_database),
        cmocka_unit_test(any_title_is_read_within_its_bytes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
