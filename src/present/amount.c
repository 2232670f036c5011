// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/amount.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/mem.h"

__attribute__((format(printf, 1, 2))) static struct amount print(const char *format, ...)
{
    struct amount amount;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(amount.text, sizeof(amount.text), format, arguments);
    va_end(arguments);
    return amount;
}

struct amount amount_exact(uint64_t number)
{
    // Most cells of most screens are this simple, and printf is a large part of a screen's cost.
    if (number < 10)
        return (struct amount){{(char)('0' + number)}};
    return number == UNKNOWN ? (struct amount){"-"} : print("%" PRIu64, number);
}

static struct amount abbreviate(uint64_t number, double step, const char *suffix)
{
    double scaled = (double)number / step;

    for (; scaled >= 999.5 && suffix[1]; suffix++)
        scaled /= step;
    return print("%.*f%c", scaled < 99.95, scaled, *suffix);
}

struct amount amount_count(uint64_t count)
{
    if (count < 10000 || count == UNKNOWN)
        return amount_exact(count);
    return abbreviate(count, 1000, "kMGTPE");
}

struct amount amount_bytes(uint64_t bytes)
{
    if (bytes < 1000 || bytes == UNKNOWN)
        return amount_exact(bytes);
    return abbreviate(bytes, 1024, "KMGTPE");
}

struct amount amount_percent(uint64_t part, uint64_t whole)
{
    uint64_t tenths = scale_rounded(part, 1000, whole);
    uint64_t percent = scale_rounded(part, 100, whole);

    if (!tenths || tenths == 1000)
        return tenths ? (struct amount){"100.0"} : (struct amount){"0.0"};
    if (tenths < 10000)
        return print("%" PRIu64 ".%" PRIu64, tenths / 10, tenths % 10);
    return percent < 10000000 ? amount_exact(percent) : amount_count(percent);
}

struct amount amount_ratio(uint64_t part, uint64_t whole)
{
    if (scale_rounded(part, 1, whole) == UNKNOWN)
        return amount_exact(UNKNOWN);

    double ratio = (double)part / (double)whole;
    return print("%.*f", (ratio < 9.995) + (ratio < 99.95), ratio);
}

// Three digits at most, and no zeros after the point.
static struct amount print_in_unit(uint64_t ns, uint64_t unit_ns, const char *unit)
{
    return print("%.3g%s", (double)ns / (double)unit_ns, unit);
}

struct amount amount_duration(uint64_t ns)
{
    if (!ns || ns == UNKNOWN)
        return amount_exact(ns);
    if (ns < NS_PER_US)
        return print_in_unit(ns, 1, "ns");
    if (ns < NS_PER_MS - NS_PER_US / 2)
        return print_in_unit(ns, NS_PER_US, "us");
    if (ns < NS_PER_S - NS_PER_MS / 2)
        return print_in_unit(ns, NS_PER_MS, "ms");
    if (ns < 60 * NS_PER_S)
        return print_in_unit(ns, NS_PER_S, "s");

    uint64_t seconds = scale_rounded(ns, 1, NS_PER_S);
    uint64_t minutes = seconds / 60;
    uint64_t hours = minutes / 60;

    if (!hours)
        return print("%" PRIu64 "m%02" PRIu64 "s", minutes, seconds % 60);
    if (hours < 100)
        return print("%" PRIu64 "h%02" PRIu64 "m", hours, minutes % 60);
    return print("%" PRIu64 "d%02" PRIu64 "h", hours / 24, hours % 24);
}

struct amount amount_clock(uint64_t realtime_ns, const char *format)
{
    time_t seconds = (time_t)(realtime_ns / NS_PER_S);
    struct amount amount;
    struct tm local;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    if (!localtime_r(&seconds, &local) || !strftime(amount.text, sizeof(amount), format, &local))
        return amount_exact(UNKNOWN);
#pragma GCC diagnostic pop
    return amount;
}

struct amount amount_utc(uint64_t realtime_ns)
{
    time_t seconds = (time_t)(realtime_ns / NS_PER_S);
    struct amount stamp = {""};
    struct tm utc;

    if (!realtime_ns || realtime_ns == UNKNOWN || !gmtime_r(&seconds, &utc))
        return stamp;

    size_t used = strftime(stamp.text, sizeof(stamp.text), "%Y-%m-%dT%H:%M:%S", &utc);

    snprintf(stamp.text + used, sizeof(stamp.text) - used, ".%03uZ",
             (unsigned)(realtime_ns % NS_PER_S / NS_PER_MS));
    return stamp;
}

void split_cells(const struct usage *usage, uint64_t elapsed_ns, int width, int cells[KIND_COUNT])
{
    const uint64_t times[KIND_COUNT] = {
        [KIND_BLOCKED] = usage->blocked_ns,
        [KIND_QUEUED] = usage->queued_ns,
        [KIND_RUN] = usage->run_ns,
    };
    double life = (double)usage->blocked_ns + (double)usage->queued_ns + (double)usage->run_ns;
    int largest = 0;
    int used = 0;

    for (int kind = 0; kind < KIND_COUNT; kind++) {
        cells[kind] = times[kind] ? (int)((double)times[kind] * width / life + 0.5) : 0;
        if (!cells[kind] && times[kind] && times[kind] >= elapsed_ns / 100)
            cells[kind] = 1;
        used += cells[kind];
        if (times[kind] > times[largest])
            largest = kind;
    }
    if (life > 0)
        cells[largest] += width - used;
}
