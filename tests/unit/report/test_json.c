// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/unit.h"

#include <string.h>

#include "base/mem.h"
#include "report/json.h"
#include "report/syntax/json_writer.h"

static char *quote(const char *string)
{
    char *written;
    size_t size;
    struct json json = {.out = open_memstream(&written, &size)};

    json_string(&json, NULL, string);
    fclose(json.out);
    return written;
}

static void strings_are_escaped(void **state)
{
    char *written = quote("a\"\\\n\033\x7f\xc2\x9b日\xf0\x9f\x98\x80\xff\xe6\x97");

    (void)state;
    assert_string_equal(written, "\"a\\\"\\\\\\u000a\\u001b\\u007f\\u009b\\u65e5\\ud83d\\ude00"
                                 "\\ufffd\\ufffd\\ufffd\"");
    free(written);
}

static void any_bytes_become_one_ascii_string(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 5000; round++) {
        char string[12] = "";

        FOR_EACH (byte, string, sizeof(string) - 1)
            *byte = (char)random_below(&seed, 256);

        char *written = quote(string);
        const char *at = written + 1;

        for (; *at != '"'; at += *at == '\\' ? 2 : 1)
            assert_in_range(*at, ' ', '~');
        assert_string_equal(at, "\"");
        free(written);
    }
}

static char *write_example(void)
{
    struct text_pool pool = {0};
    const struct text *names[] = {text_intern_string(&pool, "serve"),
                                  text_intern_string(&pool, "futex"),
                                  text_intern_string(&pool, "mu")};
    const struct frame *frames[] = {frame_named("serve"), frame_named("futex")};
    const struct stack *stack = stack_create(&(struct stack_parts){frames, 1, frames + 1, 1, true});
    const struct session session = {.event_count = 2, .events = {{names[0], 0}, {names[1], 0}}};
    const struct usage usage = {100, 5, 900, 3, {{10, 50}, {0, 100}}};
    const struct wait waits[] = {
        {{stack, names[2], 7, 43, KIND_BLOCKED, .reason = REASON_LOCK}, .ns = 900},
        {{.kind = KIND_QUEUED}, .ns = 5},
        {{.kind = KIND_BLOCKED, .reason = REASON_DISK}, .earlier_ns = 8},
    };
    const struct peer peers[] = {{.serial = 2, .pid = 41, .tid = 43, .ns = 300, .stack = stack},
                                 {.ns = 400},
                                 {.serial = 2, .pid = 41, .tid = 43, .ns = 200, .estimated = true}};
    const struct thread thread = {.tid = 42,
                                  .state = 'S',
                                  .cgroup_id = 7,
                                  .usage = &usage,
                                  .waits = waits,
                                  .latency = &(struct latency){.blocked = {1024, {[1] = 3}}},
                                  .open_wait = 1,
                                  .open_since_ns = 4500,
                                  .wait_count = 3,
                                  .peers = peers,
                                  .peer_count = 3};
    const struct process process = {
        .pid = 41, .rss_bytes = UNKNOWN, .cgroup_id = 7, .threads = &thread, .thread_count = 1};
    const struct interval interval = {
        .session = &session,
        .end_realtime_ns = UINT64_C(1772373731007999999),
        .start_ns = 4000,
        .elapsed_ns = 1005,
        .self_ns = UNKNOWN,
        .cpus = &(struct cpu){.number = 3, .busy_ns = UNKNOWN},
        .cpu_count = 1,
        .cgroups = &(struct cgroup){.id = 7},
        .cgroup_count = 1,
        .processes = &process,
        .process_count = 1,
        .deadlocks = &(struct deadlock){41, 2, (pid_t[]){42, 43}, names + 1},
        .deadlock_count = 1,
    };
    char *written;
    size_t size;
    FILE *out = open_memstream(&written, &size);

    json_write(out, &interval, false);
    fclose(out);
    stack_unref(stack);
    text_pool_deinit(&pool);
    return written;
}

static void the_model_is_written_with_null_for_unknown(void **state)
{
    static const char *const expected[] = {
        "{'version':1,'time':'2026-03-01T14:02:11.007Z',",
        "'self_ns':null,",
        "{'cpu':3,'run_ns':null,'switches':null,'counters':{'serve':null,'futex':null},",
        "{'id':7,'path':null,'label':null,'parent_id':null,'run_ns':100,'queued_ns':5,",
        "'queued_ns':5,'blocked_ns':900,",
        "'uid':0,'user':null,'started':null,",
        "'rss_bytes':null,",
        "'counters':{'serve':20,'futex':null},'scaled':['serve','futex'],'reasons':{'lock':900},",
        "'wakers':[{'pid':41,'tid':43,'comm':null,'ns':500,'estimated':true,",
        "'estimated':true,'interrupt':false,'cut':true,'user':['serve'],'kernel':['futex']},",
        "{'pid':null,'tid':null,'comm':null,'ns':400,'estimated':false,'interrupt':true,",
        "'interrupt':true,'cut':false,'user':[],'kernel':[]}],'preemptors':[],",
        "[{'kind':'blocked','ns':900,'reason':'lock','object':'mu','holder':43,'cgroup_id':7,",
        "'waiting_ns':505,'waiting_at_least':false,",
        "'idle':false,'verdict':'stalled','detail':null,'limit':null,'limit_setting':null,",
        "'waits_for':{'pid':41,'tid':43,'comm':null,'guessed':false},'open':true,",
        "'cut':true,'user':['serve'],'kernel':['futex']},{'kind':'queued','ns':5,'reason':null,",
        "'user':[],'kernel':[]}]}]}],",
        "'deadlocks':[{'pid':41,'tids':[42,43],'locks':['futex','mu']}],",
        "'functions':[],'regions':[],'causes':[",
    };
    char *written = write_example();

    (void)state;
    for (char *at = written; (at = strchr(at, '"'));)
        *at = '\'';
    FOR_EACH (part, expected, ARRAY_LEN(expected))
        if (!strstr(written, *part))
            fail_msg("%s is not in %s", *part, written);
    assert_null(strstr(written, "\"disk\""));

    // The cgroup, the process and the thread.
    const char *at = written;
    for (int row = 0; row < 3; row++, at++) {
        at = strstr(at, "'reasons':{'lock':900},'stalled_ns':900,'latency':{'queued':{'count':0,"
                        "'p50_ns':null,'p99_ns':null,'max_ns':null,'histogram':[]},"
                        "'blocked':{'count':3,'p50_ns':1024,'p99_ns':1024,'max_ns':1024,"
                        "'histogram':[{'from_ns':1024,'count':3}]}}");
        assert_non_null(at);
    }
    free(written);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strings_are_escaped),
        cmocka_unit_test(any_bytes_become_one_ascii_string),
        cmocka_unit_test(the_model_is_written_with_null_for_unknown),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
