// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/nearest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/mem.h"

// A fragment of a name ranks behind one slip of the finger.
#define FRAGMENT_DISTANCE 2
#define FRAGMENT_MIN_LENGTH 3

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

size_t nearest_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, NEAREST_MAX_LENGTH);
    size_t b_length = strnlen(b, NEAREST_MAX_LENGTH);
    unsigned char cost[NEAREST_MAX_LENGTH + 1][NEAREST_MAX_LENGTH + 1] = {0};

    for (size_t j = 0; j <= b_length; j++)
        cost[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        cost[i][0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;

            best = MIN(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

void nearest_offer(struct nearest *nearest, const char *name)
{
    size_t length = strnlen(nearest->wanted, NEAREST_MAX_LENGTH);
    size_t distance = nearest_distance(nearest->wanted, name);

    if (length >= FRAGMENT_MIN_LENGTH && strcasestr(name, nearest->wanted))
        distance = MIN(distance, FRAGMENT_DISTANCE);
    else if (distance > (length + 1) / 3)
        return;
    if (!nearest->count || distance < nearest->distance) {
        nearest->count = 0;
        nearest->distance = distance;
    }
    if (distance == nearest->distance && nearest->count < NEAREST_MAX_NAMES)
        nearest->names[nearest->count++] = name;
}

const char *nearest_phrase(struct nearest *nearest)
{
    nearest->phrase[0] = '\0';
    for (size_t i = 0; i < nearest->count; i++) {
        size_t used = strlen(nearest->phrase);
        const char *separator = i + 1 == nearest->count ? " or " : ", ";

        snprintf(nearest->phrase + used, sizeof(nearest->phrase) - used, "%s%s", i ? separator : "",
                 nearest->names[i]);
    }
    return nearest->phrase;
}
