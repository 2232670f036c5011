// SPDX-License-Identifier: GPL-2.0-or-later
// Events that a PMU describes in sysfs: pmu/term=value,alias/, and an alias alone.
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "perf/cpus.h"
#include "perf/event_kinds.h"

#define CONFIG_BITS 64
#define RAW_TERM_PREFIX 'r'

struct pmu {
    const char *root;
    const char *name;
};

// `part` is "", "format" or "events".
static bool pmu_read(struct pmu pmu, const char *part, const char *name, char out[ATTRIBUTE_MAX])
{
    char *directory = mem_printf("%s/%s/%s", pmu.root, pmu.name, part);
    bool found = attribute_read(AT_FDCWD, directory, name, out);

    free(directory);
    return found;
}

static void pmu_list(struct pmu pmu, const char *part, struct names *names)
{
    char *directory = mem_printf("%s/%s/%s", pmu.root, pmu.name, part);

    names_add_directory(names, AT_FDCWD, directory, "");
    free(directory);
}

static uint32_t pmu_type(struct pmu pmu)
{
    char text[ATTRIBUTE_MAX];

    return pmu_read(pmu, "", "type", text) ? strtoul(text, NULL, 10) : UINT32_MAX;
}

uint32_t core_pmu_of(const char *pmu_root, int cpu)
{
    struct names pmus = {0};
    size_t kinds = 0;
    uint32_t type = 0;

    names_add_directory(&pmus, AT_FDCWD, pmu_root, "");
    VECTOR_FOR_EACH (name, &pmus.all) {
        char *path = mem_printf("%s/%s/cpus", pmu_root, *name);
        struct cpu_list cpus;

        kinds += !cpu_list_read(&cpus, path);
        if (cpu_list_contains(&cpus, cpu))
            type = pmu_type((struct pmu){pmu_root, *name});
        cpu_list_deinit(&cpus);
        free(path);
    }
    names_deinit(&pmus);
    return kinds > 1 ? type : 0;
}

static int adopt(struct pmu pmu, struct event *event, struct error *error)
{
    char unused[ATTRIBUTE_MAX];

    if (pmu_read(pmu, "", "cpumask", unused))
        return error_set(error, -EINVAL,
                         "%s cannot be charged to a thread: the %s PMU counts for hardware that "
                         "CPUs share; use 'perf stat -a' for it",
                         event->name, pmu.name);
    event->attr.type = pmu_type(pmu);
    event->names_core_pmu = pmu_read(pmu, "", "cpus", unused);
    event->hardware =
        event->attr.type != PERF_TYPE_SOFTWARE && event->attr.type != PERF_TYPE_TRACEPOINT;
    return 0;
}

int event_adopt_pmu(struct event_lookup *lookup, struct event *event)
{
    struct names pmus = {0};
    int result = 0;

    names_add_directory(&pmus, AT_FDCWD, lookup->pmu_root, "");
    VECTOR_FOR_EACH (name, &pmus.all)
        if (pmu_type((struct pmu){lookup->pmu_root, *name}) == event->attr.type)
            result = adopt((struct pmu){lookup->pmu_root, *name}, event, lookup->error);
    names_deinit(&pmus);
    return result;
}

static __u64 *config_field(struct perf_event_attr *attr, const char *name)
{
    if (!strcasecmp(name, "config"))
        return &attr->config;
    if (!strcasecmp(name, "config1"))
        return &attr->config1;
    return strcasecmp(name, "config2") ? NULL : &attr->config2;
}

// A format such as "config:0-7,32-35" names the bits that take the value, lowest first.
static int place_value(char *format, const char *term, uint64_t value, struct event *event,
                       struct error *error)
{
    __u64 *field = config_field(&event->attr, strsep(&format, ":"));
    struct cpu_list bits = {0};

    if (!field || !format || cpu_list_parse(&bits, format) || !bits.numbers.count ||
        bits.numbers.items[bits.numbers.count - 1] >= CONFIG_BITS) {
        cpu_list_deinit(&bits);
        return error_set(error, -EINVAL, "term '%s' has a format that perftop cannot set; omit it",
                         term);
    }
    VECTOR_FOR_EACH (bit, &bits.numbers) {
        *field = (*field & ~(1ULL << *bit)) | (value & 1) << *bit;
        value >>= 1;
    }

    size_t width = bits.numbers.count;
    cpu_list_deinit(&bits);
    return value ? error_set(error, -EINVAL, "the value of '%s' is too large; it has %zu bits",
                             term, width)
                 : 0;
}

static bool parse_value(const char *text, int base, uint64_t *value)
{
    char *end;

    errno = 0;
    *value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? base : 16);
    return isxdigit((unsigned char)*text) && !*end && !errno;
}

// -ENOENT, without a message, if the PMU has no such term.
static int apply_term(struct pmu pmu, const char *term, const char *text, struct event *event,
                      struct error *error)
{
    __u64 *whole = config_field(&event->attr, term);
    char format[ATTRIBUTE_MAX];
    uint64_t value = 1;

    if (text && *text && !strcasecmp(term, "name")) {
        snprintf(event->name, sizeof(event->name), "%s", text);
        return 0;
    }
    if (!text && tolower((unsigned char)*term) == RAW_TERM_PREFIX &&
        parse_value(term + 1, 16, &value)) {
        event->attr.config = value;
        return 0;
    }
    // How often to sample makes no difference to a count.
    if (!whole && !pmu_read(pmu, "format", term, format))
        return !strcasecmp(term, "period") || !strcasecmp(term, "freq") ? 0 : -ENOENT;
    value = 1;
    if (text && !parse_value(text, 10, &value))
        return error_set(error, -EINVAL, "'%s' is no value for '%s'; give a number, such as 0x3c",
                         text, term);
    if (!whole)
        return place_value(format, term, value, event, error);
    *whole = value;
    return 0;
}

static int refuse_term(struct pmu pmu, const char *term, struct error *error)
{
    char *remedy = mem_printf("see format/ and events/ in %s/%s", pmu.root, pmu.name);
    struct names known = {0};

    pmu_list(pmu, "format", &known);
    pmu_list(pmu, "events", &known);

    int result = names_refuse_unknown(error, "term", term, &known, remedy);
    names_deinit(&known);
    free(remedy);
    return result;
}

// An alias stands for terms. It leaves those with the value "?" to the user, who typed `typed`.
static int apply_alias(struct pmu pmu, const char *alias, const char *typed, struct event *event,
                       struct error *error)
{
    char terms[ATTRIBUTE_MAX];
    int result = 0;

    if (!pmu_read(pmu, "events", alias, terms))
        return refuse_term(pmu, alias, error);
    for (char *rest = terms, *value; !result && (value = strsep(&rest, ","));) {
        const char *term = strsep(&value, "=");

        if (!value || strcmp(value, "?") != 0)
            result = apply_term(pmu, term, value, event, error);
        else if (!strcasestr(typed, term))
            result = error_set(error, -EINVAL, "%s needs a value; write %s/%s,%s=N/", alias,
                               pmu.name, alias, term);
        if (result == -ENOENT)
            result = refuse_term(pmu, term, error);
    }
    return result;
}

static int apply_terms(struct pmu pmu, const char *typed, struct event *event, struct error *error)
{
    char *terms = mem_strdup(typed);
    int result = adopt(pmu, event, error);

    for (char *rest = *terms ? terms : NULL, *value; !result && (value = strsep(&rest, ","));) {
        const char *term = strsep(&value, "=");

        term += strspn(term, " ");
        result = apply_term(pmu, term, value, event, error);
        if (result == -ENOENT)
            result =
                value ? refuse_term(pmu, term, error) : apply_alias(pmu, term, typed, event, error);
    }
    free(terms);
    // Given by number, these need the same event_origin as when they are given by name.
    if (!result && event->attr.type == PERF_TYPE_SOFTWARE) {
        if (event->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES)
            event->origin = EVENT_FROM_SWITCHES;
        else if (event->attr.config <= PERF_COUNT_SW_TASK_CLOCK)
            event->origin = EVENT_FROM_RUN_TIME;
    }
    return result;
}

int event_resolve_terms(struct event_lookup *lookup, const char *name, struct event *event)
{
    if (!strchr(name, '/'))
        return -ENOENT;

    char *copy = mem_strdup(name);
    char *rest = copy;
    const char *typed_pmu = strsep(&rest, "/");
    const char *terms = strsep(&rest, "/");
    struct names pmus = {0};
    int result;

    names_add_directory(&pmus, AT_FDCWD, lookup->pmu_root, "");

    struct pmu pmu = {lookup->pmu_root, names_find(&pmus, typed_pmu)};
    if (!rest || *rest)
        result =
            error_set(lookup->error, -EINVAL,
                      "cannot read event '%s'; write pmu/term=value/, then u or k if wanted", name);
    else if (!pmu.name)
        result = names_refuse_unknown(lookup->error, "PMU", typed_pmu, &pmus,
                                      "this machine's are in " PMU_ROOT);
    else
        result = apply_terms(pmu, terms, event, lookup->error);
    names_deinit(&pmus);
    free(copy);
    return result;
}

int event_resolve_alias(struct event_lookup *lookup, const char *name, struct event *event)
{
    struct names pmus = {0};
    const char *owner = NULL;
    int result = -ENOENT;

    names_add_directory(&pmus, AT_FDCWD, lookup->pmu_root, "");
    VECTOR_FOR_EACH (each, &pmus.all) {
        struct pmu pmu = {lookup->pmu_root, *each};
        char unused[ATTRIBUTE_MAX];

        if (!pmu_read(pmu, "events", name, unused)) {
            pmu_list(pmu, "events", &lookup->known);
        } else if (!owner) {
            owner = *each;
            result = apply_terms(pmu, name, event, lookup->error);
        } else if (!result) {
            result = error_set(lookup->error, -EINVAL,
                               "several PMUs have '%s'; choose one, as in %s/%s/ or %s/%s/", name,
                               owner, name, *each, name);
        }
    }
    names_deinit(&pmus);
    return result;
}
