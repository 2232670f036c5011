// SPDX-License-Identifier: GPL-2.0-or-later
#include "cmd/values.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#define BLANKS " \t\n"
#define DIGITS "0123456789"
#define ID_SEPARATORS "," BLANKS
#define ID_MAX 4194304 // the kernel's PID_MAX_LIMIT
#define SIZE_MIN_BYTES 4096.0
#define SIZE_MAX_BYTES 0x1p40
#define DURATION_MAX_NS (NS_PER_S * 3600 * 24 * 365)

typedef VECTOR(pid_t) id_list;

static const struct time_unit {
    const char *names[3];
    uint64_t ns;
} time_units[] = {
    {{"ms", "msec"}, NS_PER_MS},
    {{"s", "sec", "seconds"}, NS_PER_S},
    {{"m", "min", "minutes"}, 60 * NS_PER_S},
    {{"h", "hour", "hours"}, 3600 * NS_PER_S},
    {{"d", "day", "days"}, NS_PER_S * 3600 * 24},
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

int value_parse_count(const char *typed, uint64_t max, uint64_t *out, struct error *error)
{
    const char *at = skip_blanks(typed);
    uint64_t value = take_digits(&at);

    if (*skip_blanks(at) || !value || value > max)
        return error_set(error, -EINVAL,
                         "cannot use '%.64s'; give a whole number from 1 to %" PRIu64, typed, max);
    *out = value;
    return 0;
}

int value_parse_percent(const char *typed, double *out, struct error *error)
{
    const char *at = skip_blanks(typed);
    double percent = (double)take_digits(&at);

    if (*at == '.' || *at == ',') {
        const char *fraction = ++at;
        double digits = (double)take_digits(&at);

        percent += digits / pow(10, (double)(at - fraction));
    }
    at = skip_blanks(at);
    if (*skip_blanks(at + (*at == '%')) || percent < 0.1 || percent > 100)
        return error_set(error, -EINVAL, "cannot use '%.64s'; give a percentage from 0.1 to 100",
                         typed);
    *out = percent / 100;
    return 0;
}

// 0 if there is no such unit.
static uint64_t take_unit_ns(const char **at)
{
    const char *start = *at;

    while (isalpha((unsigned char)**at))
        ++*at;

    size_t length = *at - start;
    FOR_EACH (unit, time_units, ARRAY_LEN(time_units))
        FOR_EACH (name, unit->names, ARRAY_LEN(unit->names))
            if (*name && strlen(*name) == length && !strncasecmp(*name, start, length))
                return unit->ns;
    return 0;
}

// One number and its unit. Only a term that stands alone may leave the unit out.
static int take_term(const char **at, bool first, unsigned __int128 *sum_ns)
{
    const char *start = *at;
    uint64_t whole = take_digits(at);
    size_t whole_length = *at - start;
    bool comma = **at == ',';

    if (comma || **at == '.')
        ++*at;

    const char *fraction = *at;
    size_t fraction_length = strspn(fraction, DIGITS);

    if ((!whole_length || comma) && !fraction_length)
        return -EINVAL;
    if (comma && whole && fraction_length == 3)
        return -EDOM;
    *at = skip_blanks(fraction + fraction_length);

    uint64_t unit_ns = first && !**at ? NS_PER_S : take_unit_ns(at);
    uint64_t fraction_ns = 0;

    if (!unit_ns)
        return -EINVAL;
    while (fraction_length--)
        fraction_ns = (fraction_ns + (fraction[fraction_length] - '0') * unit_ns) / 10;
    *sum_ns += (unsigned __int128)whole * unit_ns + fraction_ns;
    *at = skip_blanks(*at);
    return 0;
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
        return error_set(error, -EINVAL,
                         "the comma in '%.64s' could mark thousands or a fraction; "
                         "leave it out, or use a point",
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

int value_parse_duration(const char *typed, uint64_t *out_ns, struct error *error)
{
    return parse_time(typed, NS_PER_MS, DURATION_MAX_NS, "1ms to 365d", out_ns, error);
}

int value_parse_offset(const char *typed, uint64_t *out_ns, struct error *error)
{
    return parse_time(typed, 0, DURATION_MAX_NS, "0 to 365d", out_ns, error);
}

int value_parse_size(const char *typed, uint64_t *out_bytes, struct error *error)
{
    static const char prefixes[] = "kmgt";
    const char *at = skip_blanks(typed);
    double bytes = (double)take_digits(&at);

    if (*at == '.') {
        double place = 1;

        while (isdigit((unsigned char)*++at))
            bytes += (*at - '0') * (place /= 10);
    }
    at = skip_blanks(at);

    const char *prefix = *at ? strchr(prefixes, tolower((unsigned char)*at)) : NULL;

    if (prefix) {
        bytes *= (double)(UINT64_C(1024) << 10 * (prefix - prefixes));
        at += 1 + (tolower((unsigned char)at[1]) == 'i');
    }
    at += tolower((unsigned char)*at) == 'b';
    if (*skip_blanks(at) || bytes < SIZE_MIN_BYTES || bytes > SIZE_MAX_BYTES)
        return error_set(error, -EINVAL, "cannot use '%.64s'; give a size from 4K to 1T, like 100M",
                         typed);
    *out_bytes = (uint64_t)bytes;
    return 0;
}

int value_parse_delay(const char *typed, uint64_t *out_ns, struct error *error)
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
        int result = parse_ids(typed, &ids, kind, error);                                          \
        *(vector) = (__typeof__(*(vector))){ids.items, ids.count, ids.capacity};                   \
        result;                                                                                    \
    })

int value_parse_pids(const char *typed, struct filter *filter, struct error *error)
{
    return PARSE_INTO(&filter->pids, typed, "pid", error);
}

int value_parse_tids(const char *typed, struct filter *filter, struct error *error)
{
    return PARSE_INTO(&filter->tids, typed, "tid", error);
}
