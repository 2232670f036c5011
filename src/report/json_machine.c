// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/json_machine.h"

#include <math.h>

#include "analysis/scale.h"
#include "analysis/scope.h"
#include "base/clock.h"
#include "base/mem.h"

static double ratio(uint64_t part, uint64_t whole)
{
    return part == UNKNOWN || !whole ? NAN : (double)part / (double)whole;
}

void json_write_group_state(struct json *json, const struct group_state *state)
{
    static const char *const keys[GROUP_FIGURES] = {"memory_bytes", "memory_limit_bytes",
                                                    "cpu_limit_ns_per_s", "tasks", "task_limit"};

    json_text(json, "name", state ? state->name : NULL);
    for (int i = 0; i < GROUP_FIGURES; i++)
        json_number(json, keys[i], state ? state->of[i] : UNKNOWN);
}

static void write_v1_groups(struct json *json, const struct interval *interval)
{
    json_open(json, "cgroups_v1", '[');
    FOR_EACH (group, interval->groups, interval->group_count) {
        if (!group->v1_name)
            continue;
        json_open(json, NULL, '{');
        json_text(json, "path", group->v1_name);
        json_write_group_state(json, group);
        json_open(json, "pids", '[');
        FOR_EACH (process, interval->processes, interval->process_count)
            if (process_has_v1_group(process, group->id))
                json_number(json, NULL, process->pid);
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

void json_write_machine(struct json *json, const struct interval *interval)
{
    static const char *const pressures[] = {"cpu", "memory", "io"};
    static const char *const rates[] = {"disk_read_bytes_per_s", "disk_write_bytes_per_s",
                                        "network_receive_bytes_per_s", "network_send_bytes_per_s"};
    const uint64_t *of = interval->machine.of;

    json_open(json, "machine", '{');
    json_number(json, "memory_bytes", of[MACHINE_MEMORY_BYTES]);
    json_number(json, "memory_used_bytes", machine_used_bytes(&interval->machine));
    json_number(json, "memory_available_bytes", of[MACHINE_AVAILABLE_BYTES]);
    json_number(json, "swap_bytes", of[MACHINE_SWAP_BYTES]);
    json_number(json, "swap_used_bytes", of[MACHINE_SWAP_USED_BYTES]);
    json_open(json, "load", '[');
    for (int i = MACHINE_LOAD_1; i <= MACHINE_LOAD_15; i++)
        json_real(json, NULL, ratio(of[i], 100));
    json_close(json, ']');
    json_open(json, "pressure", '{');
    for (size_t i = 0; i < ARRAY_LEN(pressures); i++)
        json_real(json, pressures[i], ratio(of[MACHINE_CPU_PRESSURE_NS + i], interval->elapsed_ns));
    json_close(json, '}');
    for (size_t i = 0; i < ARRAY_LEN(rates); i++)
        json_number(json, rates[i],
                    scale_rounded(of[MACHINE_READ_BYTES + i], NS_PER_S, interval->elapsed_ns));
    json_close(json, '}');
    write_v1_groups(json, interval);
}
