// SPDX-License-Identifier: GPL-2.0-or-later
#include "options/time_spec.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "options/parse.h"

// Nanoseconds since the epoch fit 64 bits until 2554.
#define LAST_YEAR 2500

static const char *skip_spaces(const char *at)
{
    return at + strspn(at, " ");
}

// Each of these returns what follows its part, or NULL if that is not there.

static const char *take_fraction(const char *at, uint64_t *ns)
{
    if ((*at != '.' && *at != ',') || !isdigit((unsigned char)at[1]))
        return at;
    for (uint64_t place = NS_PER_S / 10; isdigit((unsigned char)*++at); place /= 10)
        *ns += place * (uint64_t)(*at - '0');
    return at;
}

static const char *take_time_of_day(const char *at, struct time_spec *spec)
{
    struct tm *clock = &spec->clock;
    bool has_minutes = false;

    at = strptime(at, "%H", clock);
    if (at && *at == ':') {
        at = strptime(at, ":%M", clock);
        has_minutes = true;
    }
    if (at && *at == ':' && (at = strptime(at, ":%S", clock)))
        at = take_fraction(at, &spec->ns);
    if (!at)
        return NULL;
    at = skip_spaces(at);

    bool afternoon = !strncasecmp(at, "pm", 2);

    if (!afternoon && strncasecmp(at, "am", 2) != 0)
        return has_minutes ? at : NULL;
    if (clock->tm_hour < 1 || clock->tm_hour > 12)
        return NULL;
    clock->tm_hour = clock->tm_hour % 12 + (afternoon ? 12 : 0);
    return skip_spaces(at + 2);
}

static const char *take_zone(const char *at, struct time_spec *spec)
{
    spec->has_zone = *at;
    if (!strncasecmp(at, "UTC", 3))
        return at + 3;
    return *at ? strptime(at, "%z", &spec->clock) : at;
}

static bool is_real_date(const struct tm *date)
{
    struct tm normal = *date;

    timegm(&normal);
    return normal.tm_mday == date->tm_mday && date->tm_year >= 70 &&
           date->tm_year + 1900 <= LAST_YEAR;
}

static bool parse_clock(const char *at, struct time_spec *spec)
{
    const char *after_date = strptime(at, "%Y-%m-%d", &spec->clock);

    spec->kind = after_date ? TIME_SPEC_DATE : TIME_SPEC_TIME_OF_DAY;
    if (after_date) {
        if (!is_real_date(&spec->clock))
            return false;
        if (!*skip_spaces(after_date))
            return true;
        at = after_date + (toupper((unsigned char)*after_date) == 'T');
    }
    at = take_time_of_day(at, spec);
    at = at ? take_zone(at, spec) : NULL;
    return at && !*skip_spaces(at);
}

int time_spec_parse(const char *typed, struct time_spec *out, struct error *error)
{
    const char *at = skip_spaces(typed);
    struct time_spec spec = {*at == '-' ? TIME_SPEC_BEFORE_END : TIME_SPEC_AFTER_START,
                             .typed = typed};
    int result = parse_offset(at + (*at == '-' || *at == '+'), &spec.ns, error);

    if (result == -ERANGE || result == -EDOM)
        return result;
    if (result && !parse_clock(at, &spec))
        return error_set(error, -EINVAL,
                         "'%.64s' is not a time; give one like 90s, -5m, 14:02:11 or "
                         "'2026-03-01 14:02'",
                         typed);
    *out = spec;
    return 0;
}

static uint64_t realtime_of(const struct time_spec *spec, struct tm clock)
{
    clock.tm_isdst = -1;

    time_t seconds = spec->has_zone ? timegm(&clock) - spec->clock.tm_gmtoff : mktime(&clock);

    return seconds < 0 ? 0 : (uint64_t)seconds * NS_PER_S + spec->ns;
}

uint64_t time_spec_realtime_ns(const struct time_spec *spec, uint64_t start_ns, uint64_t end_ns)
{
    time_t start = (time_t)(start_ns / NS_PER_S);
    struct tm clock = spec->clock;
    uint64_t before_ns = 0;
    uint64_t ns = 0;
    struct tm day;

    if (spec->kind == TIME_SPEC_DATE)
        return realtime_of(spec, clock);
    gmtime_r(&start, &day);
    clock.tm_year = day.tm_year;
    clock.tm_mon = day.tm_mon;
    // Two days each way cover every zone. The start counts from its whole second, as it is shown.
    for (int days = -2; days <= 2 && ns < (uint64_t)start * NS_PER_S; days++) {
        clock.tm_mday = day.tm_mday + days;
        before_ns = ns;
        ns = realtime_of(spec, clock);
    }
    return ns > end_ns && start_ns - before_ns < ns - end_ns ? before_ns : ns;
}
