// SPDX-License-Identifier: GPL-2.0-or-later
#include "perf/cpus.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

// Enough for every other one of 8,192 CPUs.
#define MAX_LIST_BYTES 32768

// Steps over a CPU number; -1 if there is none.
static int take_number(const char **text)
{
    unsigned long number;
    char *end;

    if (!isdigit((unsigned char)**text))
        return -1;
    number = strtoul(*text, &end, 10);
    *text = end;
    return number > CPUS_MAX_NUMBER ? -1 : (int)number;
}

static bool add_ranges(struct cpu_list *list, const char *text)
{
    for (int last = -1;; text++) {
        int first = take_number(&text);

        if (first <= last)
            return false;
        last = first;
        if (*text == '-') {
            text++;
            last = take_number(&text);
        }
        if (last < first)
            return false;
        for (int cpu = first; cpu <= last; cpu++)
            VECTOR_PUSH(&list->numbers, cpu);
        if (*text != ',')
            return !text[strspn(text, " \n")];
    }
}

int cpu_list_parse(struct cpu_list *list, const char *text)
{
    *list = (struct cpu_list){0};
    text += strspn(text, " \n");
    // The kernel prints a mask that it never allocated as "(null)".
    if (!*text || strncmp(text, "(null)", strlen("(null)")) == 0 || add_ranges(list, text))
        return 0;
    cpu_list_deinit(list);
    return -EINVAL;
}

int cpu_list_reread(struct cpu_list *list, struct kept_file *file, const char *path)
{
    char text[MAX_LIST_BYTES];
    ssize_t length = small_file_reread(file, path, text, sizeof(text));

    *list = (struct cpu_list){0};
    return length > 0 ? cpu_list_parse(list, text) : (int)length;
}

int cpu_list_read(struct cpu_list *list, const char *path)
{
    struct kept_file file = {0};
    int result = cpu_list_reread(list, &file, path);

    kept_file_close(&file);
    return result;
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

bool cpu_list_contains(const struct cpu_list *list, int cpu)
{
    return list->numbers.count &&
           bsearch(&cpu, list->numbers.items, list->numbers.count, sizeof(cpu), compare_numbers);
}

void cpu_list_deinit(struct cpu_list *list)
{
    VECTOR_FREE(&list->numbers);
}
