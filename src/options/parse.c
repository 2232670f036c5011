// SPDX-License-Identifier: GPL-2.0-or-later
#include "options/parse.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "present/columns.h"
#include "process/invoker.h"

#define BLANKS " \t\r\n"
#define DIGITS "0123456789"
#define ID_SEPARATORS ",;" BLANKS
#define THOUSANDS_MARKS ",_' "
#define ID_MAX 4194304 // the kernel's PID_MAX_LIMIT
#define SIZE_MIN_BYTES 4096
#define SIZE_MAX_BYTES (UINT64_C(1) << 40)
#define DURATION_MAX_NS (NS_PER_S * 3600 * 24 * 365)

typedef VECTOR(pid_t) id_list;

// Each list ends with an empty entry.
struct unit_names {
    const char *names[5];
    uint64_t size;
};

static const struct unit_names time_units[] = {
    {{"us", "usec"}, 1000},
    {{"ms", "msec", "msecs", "millisecond", "milliseconds"}, NS_PER_MS},
    {{"s", "sec", "secs", "second", "seconds"}, NS_PER_S},
    {{"m", "min", "mins", "minute", "minutes"}, 60 * NS_PER_S},
    {{"h", "hr", "hrs", "hour", "hours"}, 3600 * NS_PER_S},
    {{"d", "day", "days"}, NS_PER_S * 3600 * 24},
    {},
};

static const struct unit_names size_units[] = {
    {{"", "b", "bytes"}, 1},
    {{"k", "kb", "ki", "kib"}, UINT64_C(1) << 10},
    {{"m", "mb", "mi", "mib"}, UINT64_C(1) << 20},
    {{"g", "gb", "gi", "gib"}, UINT64_C(1) << 30},
    {{"t", "tb", "ti", "tib"}, UINT64_C(1) << 40},
    {},
};

static const struct unit_names count_units[] = {{{""}, 1}, {{"k"}, 1000}, {}};
static const struct unit_names rate_units[] = {{{"", "hz"}, 1}, {{"k", "khz"}, 1000}, {}};

struct decimal {
    uint64_t whole;
    const char *fraction; // its digits
    size_t fraction_length;
};

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, BLANKS);
}

// Steps over digits. The result stops at UINT64_MAX.
static uint64_t take_digits(const char **at)
{
    uint64_t value = 0;

    for (; isdigit((unsigned char)**at); ++*at)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, **at - '0', &value))
            value = UINT64_MAX;
    return value;
}

// Steps over a number with a point or a comma. -EDOM for one like 1,000.
static int take_decimal(const char **at, struct decimal *out)
{
    const char *start = *at;

    out->whole = take_digits(at);

    bool has_whole = *at > start;
    bool comma = **at == ',';

    *at += comma || **at == '.';
    out->fraction = *at;
    out->fraction_length = strspn(*at, DIGITS);
    *at = skip_blanks(*at + out->fraction_length);
    if ((!has_whole || comma) && !out->fraction_length)
        return -EINVAL;
    return comma && out->whole && out->fraction_length == 3 ? -EDOM : 0;
}

// Rounded down.
static unsigned __int128 decimal_times(struct decimal number, uint64_t factor)
{
    uint64_t part = 0;

    while (number.fraction_length--)
        part = (part + (number.fraction[number.fraction_length] - '0') * factor) / 10;
    return (unsigned __int128)number.whole * factor + part;
}

// 0 if there is no such unit.
static uint64_t take_unit(const char **at, const struct unit_names *units)
{
    const char *start = *at;

    while (isalpha((unsigned char)**at))
        ++*at;

    size_t length = *at - start;
    *at = skip_blanks(*at);
    for (; units->size; units++)
        FOR_EACH (name, units->names, ARRAY_LEN(units->names))
            if (*name && strlen(*name) == length && !strncasecmp(*name, start, length))
                return units->size;
    return 0;
}

static int refuse_comma(const char *typed, struct error *error)
{
    return error_set(error, -EDOM,
                     "the comma in '%.64s' could mark thousands or a fraction; "
                     "leave it out, or use a point",
                     typed);
}

// Steps over digits with marks of thousands, which in a whole number cannot be a decimal comma.
static uint64_t take_grouped_digits(const char **at)
{
    const char *start = *at;
    uint64_t value = take_digits(at);
    char mark = **at;

    if (!value || *at - start > 3 || !mark || !strchr(THOUSANDS_MARKS, mark))
        return value;
    while (**at == mark && strspn(*at + 1, DIGITS) == 3 && value < UINT64_MAX / 1000) {
        ++*at;
        value = value * 1000 + take_digits(at);
    }
    return value;
}

static int parse_whole(const char *typed, const struct unit_names *units, uint64_t max,
                       uint64_t *out, struct error *error)
{
    const char *at = skip_blanks(typed);
    unsigned __int128 value = take_grouped_digits(&at);

    if (value && *at == '.' && strspn(at + 1, DIGITS) == 3)
        return error_set(error, -EINVAL,
                         "the point in '%.64s' could mark thousands or a fraction; "
                         "give a whole number without it",
                         typed);
    at = skip_blanks(at);
    value *= take_unit(&at, units);
    if (*at || !value || value > max)
        return error_set(error, -EINVAL,
                         "cannot use '%.64s'; give a whole number from 1 to %" PRIu64, typed, max);
    *out = (uint64_t)value;
    return 0;
}

int parse_count(const char *typed, uint64_t max, uint64_t *out, struct error *error)
{
    return parse_whole(typed, count_units, max, out, error);
}

int parse_rate(const char *typed, uint64_t max_hz, uint64_t *out_hz, struct error *error)
{
    return parse_whole(typed, rate_units, max_hz, out_hz, error);
}

int parse_percent(const char *typed, double *out, struct error *error)
{
    const uint64_t scale = 1000000;
    const char *at = skip_blanks(typed);
    struct decimal number;
    int result = take_decimal(&at, &number);
    double percent = (double)decimal_times(number, scale) / (double)scale;

    if (result == -EDOM)
        return refuse_comma(typed, error);
    if (result || *skip_blanks(at + (*at == '%')) || percent < 0.1 || percent > 100)
        return error_set(error, -EINVAL, "cannot use '%.64s'; give a percentage from 0.1 to 100",
                         typed);
    *out = percent / 100;
    return 0;
}

// One number and its unit. Only a term that stands alone may leave the unit out.
static int take_term(const char **at, bool first, unsigned __int128 *sum_ns)
{
    struct decimal number;
    int result = take_decimal(at, &number);

    if (result)
        return result;

    uint64_t unit_ns = first && !**at ? NS_PER_S : take_unit(at, time_units);

    *sum_ns += decimal_times(number, unit_ns);
    return unit_ns ? 0 : -EINVAL;
}

static int parse_time(const char *typed, uint64_t min_ns, uint64_t max_ns, const char *range,
                      uint64_t *out_ns, struct error *error)
{
    const char *at = skip_blanks(typed);
    unsigned __int128 ns = 0;
    int result = take_term(&at, true, &ns);

    while (!result && *at)
        result = take_term(&at, false, &ns);
    if (result == -EDOM)
        return refuse_comma(typed, error);
    if (result && *at == ':' && isdigit((unsigned char)at[1]))
        return error_set(error, -EINVAL,
                         "'%.64s' could start with hours or minutes; give units, as in 1m30s",
                         typed);
    if (result)
        return error_set(error, -EINVAL,
                         "'%.64s' is not a time; give one like 10, 1.5s, 250ms or 5m", typed);
    if (ns < min_ns || ns > max_ns)
        return error_set(error, -ERANGE, "'%.64s' is out of range; give a time from %s", typed,
                         range);
    *out_ns = (uint64_t)ns;
    return 0;
}

int parse_duration(const char *typed, uint64_t *out_ns, struct error *error)
{
    return parse_time(typed, NS_PER_MS, DURATION_MAX_NS, "1ms to 365d", out_ns, error);
}

int parse_offset(const char *typed, uint64_t *out_ns, struct error *error)
{
    return parse_time(typed, 0, DURATION_MAX_NS, "0 to 365d", out_ns, error);
}

int parse_size(const char *typed, uint64_t *out_bytes, struct error *error)
{
    const char *at = skip_blanks(typed);
    struct decimal number;
    int result = take_decimal(&at, &number);
    unsigned __int128 bytes = decimal_times(number, take_unit(&at, size_units));

    if (result == -EDOM)
        return refuse_comma(typed, error);
    if (result || *at || bytes < SIZE_MIN_BYTES || bytes > SIZE_MAX_BYTES)
        return error_set(error, -EINVAL, "cannot use '%.64s'; give a size from 4K to 1T, like 100M",
                         typed);
    *out_bytes = (uint64_t)bytes;
    return 0;
}

int parse_delay(const char *typed, uint64_t *out_ns, struct error *error)
{
    return parse_time(typed, DELAY_MIN_NS, DELAY_MAX_NS, "10ms to 1h", out_ns, error);
}

static int add_id(pid_t id, id_list *ids, const char *kind, struct error *error)
{
    VECTOR_FOR_EACH (known, ids)
        if (*known == id)
            return 0;
    if (ids->count == FILTER_MAX_VALUES)
        return error_set(error, -E2BIG, "more than %d %ss; filter by cgroup or user instead",
                         FILTER_MAX_VALUES, kind);
    VECTOR_PUSH(ids, id);
    return 0;
}

static int parse_ids(const char *typed, id_list *ids, const char *kind, struct error *error)
{
    const char *at = typed + strspn(typed, ID_SEPARATORS);
    size_t count_before = ids->count;
    int result = 0;

    if (!*at)
        return error_set(error, -EINVAL, "the list of %ss is empty; give one like 12,34", kind);
    for (; *at && !result; at += strspn(at, ID_SEPARATORS)) {
        const char *word = at;
        size_t length = strcspn(word, ID_SEPARATORS);
        uint64_t id = take_digits(&at);

        if (at != word + length || !id || id > ID_MAX)
            result =
                error_set(error, -EINVAL,
                          "'%.*s' is not a %s; give numbers from 1 to %d, as pgrep prints them",
                          (int)MIN(length, 64), word, kind, ID_MAX);
        else
            result = add_id((pid_t)id, ids, kind, error);
    }
    if (result)
        ids->count = count_before;
    return result;
}

// A filter's vectors are of two anonymous types, so neither can be passed as it is.
#define PARSE_INTO(vector, typed, kind, error)                                                     \
    ({                                                                                             \
        id_list ids = {(vector)->items, (vector)->count, (vector)->capacity};                      \
        int parsed = parse_ids(typed, &ids, kind, error);                                          \
        *(vector) = (__typeof__(*(vector))){ids.items, ids.count, ids.capacity};                   \
        parsed;                                                                                    \
    })

int parse_pids(const char *typed, struct filter *filter, struct error *error)
{
    const char *first = typed + strspn(typed, ID_SEPARATORS);

    // What begins like a number is a mistyped one.
    if (!*first || strchr("0123456789+-$", *first))
        return PARSE_INTO(&filter->pids, typed, "pid", error);

    char *list = mem_strdup(first), *rest;
    int result = 0;

    for (const char *word = strtok_r(list, ",", &rest); word && !result;
         word = strtok_r(NULL, ",", &rest)) {
        if (strchr("0123456789", *skip_blanks(word)))
            result = PARSE_INTO(&filter->pids, word, "pid", error);
        else if (filter->names.count == FILTER_MAX_VALUES)
            result =
                error_set(error, -E2BIG, "more than %d names; filter by cgroup or user instead",
                          FILTER_MAX_VALUES);
        else
            VECTOR_PUSH(&filter->names, parse_trim(word));
    }
    free(list);
    return result;
}

int parse_tids(const char *typed, struct filter *filter, struct error *error)
{
    return PARSE_INTO(&filter->tids, typed, "tid", error);
}

char *parse_trim(const char *typed)
{
    const char *start = skip_blanks(typed);
    int length = (int)strlen(start);

    while (length && strchr(BLANKS, start[length - 1]))
        length--;
    return mem_printf("%.*s", length, start);
}

char *parse_path(const char *typed)
{
    uid_t uid = invoker_get().uid;

    if (strncmp(typed, "~/", 2) != 0)
        return mem_strdup(typed);

    // sudo has replaced HOME with root's, and file capabilities hide it.
    const struct passwd *user = uid != getuid() || !getenv("HOME") ? getpwuid(uid) : NULL;
    const char *home = user ? user->pw_dir : getenv("HOME");

    return mem_printf("%s%s", home && *home ? home : "~", typed + 1);
}

// The heading counts as a name, with or without its percent sign, and so do top's names.
static const char *column_name(const char *word)
{
    static const char *const habits[][2] = {{"cpu,%cpu,cpu%,pcpu", "run"},
                                            {"mem,%mem,mem%,memory,res", "rss"},
                                            {"args,cmd", "cmdline"},
                                            {"comm,name", "command"}};
    const struct column_type *type;

    FOR_EACH (habit, habits, ARRAY_LEN(habits))
        if (columns_have((*habit)[0], word))
            return (*habit)[1];
    for (size_t i = 0; (type = column_type_at(i)); i++) {
        size_t stem = strcspn(type->title, "%");

        if (!type->view_only && !strncasecmp(word, type->title, stem) &&
            (!word[stem] || !strcmp(word + stem, "%")))
            return type->name;
    }
    return word;
}

char *parse_columns(const char *typed)
{
    char *words = mem_strdup(typed);
    char *names = NULL;
    char *rest;

    for (const char *word = strtok_r(words, "," BLANKS, &rest); word;
         word = strtok_r(NULL, "," BLANKS, &rest)) {
        char *longer =
            mem_printf("%s%s%s", names ? names : "", names ? "," : "", column_name(word));

        free(names);
        names = longer;
    }
    free(words);
    return names ? names : mem_strdup(typed);
}
