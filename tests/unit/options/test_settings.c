// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/unit.h"

#include <string.h>

#include "base/mem.h"
#include "options/settings.h"

static void check(const char *text, const char *stall, const char *idle)
{
    struct settings settings;

    assert_int_equal(settings_parse(&settings, "config", text, strlen(text), NULL), 0);
    assert_string_equal(text_chars(settings.stall_frames), stall);
    assert_string_equal(text_chars(settings.idle_frames), idle);
    settings_deinit(&settings);
}

static void files_are_read_as_people_type_and_save_them(void **unused)
{
    (void)unused;
    check("", "", "");
    check("stall = a\nidle = b\nstall = c", "a|c", "b");
    check("\xef\xbb\xbf# mine\r\n\r\n\tSTALL=a  \r\nIdle\t=\t\"b*\" # why\r\n", "a", "b*");
    check("stall = 'Pool::take'\ridle = Queue#pop\r", "Pool::take", "Queue#pop");
    check("stall = Box<int, long>::operator()", "Box<int, long>::operator()", "");
    check("stall = pipe_read [k]\nidle = 'do_wait [k]'", "pipe_read", "do_wait");
    check("stall = net/http.(*Transport).roundTrip\nidle = *(*Pool).Get*",
          "net/http.(*Transport).roundTrip", "*(*Pool).Get*");
    check("stall = run()::{lambda(void*, int)#1}::_FUN", "run()::{lambda(void*, int)#1}::_FUN", "");
    check("stall = (anonymous namespace)::take\nidle = <&'a T as Read>::read",
          "(anonymous namespace)::take", "<&'a T as Read>::read");
    check("stall = operator new\nidle = \"virtual thunk to A::b\"", "operator new",
          "virtual thunk to A::b");
    check("stall = 'JS:*serve /app.js:1'\nidle = 'void Shop.run()'", "JS:*serve /app.js:1",
          "void Shop.run()");
    check("stall\u00a0=\u00a0'operator\u00a0new'\u00a0#\u00a0why", "operator new", "");
}

static void a_mistake_names_its_line_and_its_cause(void **unused)
{
    static const char *const cases[][2] = {
        {"stall a", "no ="},
        {"stall: a", "no ="},
        {"stalled = a", "no such setting"},
        {"stall =", "no frame"},
        {"stall = *", "no frame"},
        {"stall = a, b", "several"},
        {"stall = a|b", "several"},
        {"stall = a*b", "inside"},
        {"stall = take()", "bare name"},
        {"stall = take(int, char *)", "bare name"},
        {"stall = Box<int>::a, b", "several"},
        {"stall = main.(*T).a*b", "inside"},
        {"stall == a", "bare name"},
        {"stall = a;", "bare name"},
        {"stall = 'a", "bare name"},
        {"stall = `a`", "bare name"},
        {"stall = ^a$", "bare name"},
        {"stall = a b", "several words"},
        {"stall = main > a", "several words"},
        {"stall = a // why", "several words"},
        {"stall = \"a", "bare name"},
        {"stall =\u200ba", "invisible"},
    };

    (void)unused;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        char *text = mem_printf("idle = z\r\n\n%s\n", cases[i][0]);
        struct settings settings;
        struct error error;

        assert_true(settings_parse(&settings, "config", text, strlen(text), &error) < 0);
        assert_non_null(strstr(error.message, "config, line 3"));
        assert_non_null(strstr(error.message, cases[i][1]));
        assert_null(settings.idle_frames);
        free(text);
    }
}

// Matching reads one byte before each name's end, so none may be empty.
static void no_input_gives_a_pattern_with_an_empty_name(void **unused)
{
    static const char *const pieces[] = {"stall", "=", "stall = ", " ",  "\n", "\r",
                                         "#",     "*", "|",        "\"", "'",  "a"};
    uint64_t seed = 15;
    unsigned patterns = 0;

    (void)unused;
    for (int round = 0; round < 20000; round++) {
        char text[80];
        char *end = text;
        struct settings settings;

        for (uint64_t count = random_below(&seed, 9); count; count--)
            end = stpcpy(end, pieces[random_below(&seed, ARRAY_LEN(pieces))]);
        if (settings_parse(&settings, "config", text, end - text, NULL) || !settings.stall_frames)
            continue;

        char *framed = mem_printf("|%s|", settings.stall_frames->chars);
        assert_true(!strstr(framed, "||") && !strstr(framed, "|*|") && !strstr(framed, "|**|"));
        free(framed);
        settings_deinit(&settings);
        patterns++;
    }
    assert_true(patterns > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_are_read_as_people_type_and_save_them),
        cmocka_unit_test(a_mistake_names_its_line_and_its_cause),
        cmocka_unit_test(no_input_gives_a_pattern_with_an_empty_name),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
