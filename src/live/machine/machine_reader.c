// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/machine/machine_reader.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/mem.h"
#include "base/small_file.h"

#define MAX_FILE_BYTES (1 << 20)
#define SECTOR_BYTES 512

enum machine_file {
    FILE_MEMORY,
    FILE_LOAD,
    FILE_DISKS,
    FILE_LINKS,
    FILE_PRESSURES,
};

static const char *const paths[MACHINE_FILES] = {
    "/proc/meminfo",      "/proc/loadavg",         "/proc/diskstats",  "/proc/net/dev",
    "/proc/pressure/cpu", "/proc/pressure/memory", "/proc/pressure/io"};

struct device {
    uint64_t totals[2];
    unsigned round;
    bool counts;
};

void machine_reader_deinit(struct machine_reader *reader)
{
    FOR_EACH (fd, reader->fds, reader->has_opened ? MACHINE_FILES : 0)
        if (*fd >= 0)
            close(*fd);
    table_deinit_with(&reader->disks, free);
    table_deinit_with(&reader->links, free);
    free(reader->text);
}

// The files stay open, since to open one costs more than to read it. Only lists come in parts.
static char *read_file(struct machine_reader *reader, size_t file)
{
    size_t used = 0;
    ssize_t got;

    do {
        got = pread(reader->fds[file], reader->text + used, MAX_FILE_BYTES - 1 - used, (off_t)used);
        used += MAX(got, 0);
    } while (got > 0 && (file == FILE_DISKS || file == FILE_LINKS));
    reader->text[used] = '\0';
    return reader->text;
}

static uint64_t kilobytes(const char *text, const char *label)
{
    uint64_t number = number_after(text, label);

    return number == UNKNOWN ? UNKNOWN : number << 10;
}

static void read_memory(struct machine_reader *reader, uint64_t *of)
{
    const char *text = read_file(reader, FILE_MEMORY);
    uint64_t free_swap = kilobytes(text, "SwapFree:");

    of[MACHINE_MEMORY_BYTES] = kilobytes(text, "MemTotal:");
    of[MACHINE_AVAILABLE_BYTES] = kilobytes(text, "MemAvailable:");
    of[MACHINE_SWAP_BYTES] = kilobytes(text, "SwapTotal:");
    of[MACHINE_SWAP_USED_BYTES] =
        free_swap == UNKNOWN ? UNKNOWN
                             : of[MACHINE_SWAP_BYTES] - MIN(free_swap, of[MACHINE_SWAP_BYTES]);
}

static void read_load(struct machine_reader *reader, uint64_t *of)
{
    char *at = read_file(reader, FILE_LOAD);

    for (int i = MACHINE_LOAD_1; i <= MACHINE_LOAD_15; i++)
        of[i] = *at ? (uint64_t)(strtod(at, &at) * 100 + 0.5) : UNKNOWN;
}

static void read_pressures(struct machine_reader *reader, uint64_t *of)
{
    for (size_t i = 0; i < ARRAY_LEN(reader->pressure_us); i++) {
        const char *total = strstr(read_file(reader, FILE_PRESSURES + i), "total=");
        uint64_t us = total ? number_after(total, "total=") : UNKNOWN;

        of[MACHINE_CPU_PRESSURE_NS + i] = us == UNKNOWN || us < reader->pressure_us[i]
                                              ? UNKNOWN
                                              : (us - reader->pressure_us[i]) * NS_PER_US;
        reader->pressure_us[i] = us;
    }
}

// What passes through a partition, a loop or a volume also passes through a disk, and what passes
// through a bridge or a veth may pass through a card. Only hardware has this link.
static bool is_hardware(const char *class, const char *name)
{
    char path[128];

    snprintf(path, sizeof(path), "/sys/%s/%.64s/device", class, name);
    for (char *slash = path + strlen("/sys//") + strlen(class); slash < strrchr(path, '/'); slash++)
        *slash = (char)(*slash == '/' ? '!' : *slash);
    return !access(path, F_OK);
}

// A container's own card is a veth, whose other end is not among its links.
static bool is_outward_link(const char *name)
{
    return is_hardware("class/net", name) || !strncmp(name, "eth", 3);
}

static void add_device(struct machine_reader *reader, struct table *devices, const char *name,
                       const uint64_t totals[2], uint64_t sums[2])
{
    uint64_t key = hash_bytes(name, strlen(name));
    struct device *device = table_get(devices, key);

    if (!device) {
        table_add(devices, key, device = NEW(struct device));
        *device = (struct device){{totals[0], totals[1]},
                                  .counts = devices == &reader->disks ? is_hardware("block", name)
                                                                      : is_outward_link(name)};
    }
    for (int i = 0; i < 2; i++) {
        sums[i] += device->counts ? totals[i] - MIN(device->totals[i], totals[i]) : 0;
        device->totals[i] = totals[i];
    }
    device->round = reader->round;
}

static bool drop_if_gone(void *device, void *reader)
{
    if (((struct device *)device)->round == ((struct machine_reader *)reader)->round)
        return false;
    free(device);
    return true;
}

// Where a file of devices has their names and their two totals, in fields from 0.
struct device_fields {
    int name;
    int totals[2];
    uint64_t unit;
};

static void read_devices(struct machine_reader *reader, size_t file, struct table *devices,
                         struct device_fields fields, uint64_t sums[2])
{
    char *rest = read_file(reader, file);

    sums[0] = sums[1] = *rest ? 0 : UNKNOWN;
    for (char *line; (line = strsep(&rest, "\n"));) {
        uint64_t totals[2] = {0};
        const char *name = NULL;
        char *after, *word = strchr(line, '|') ? NULL : strtok_r(line, " :", &after);

        for (int i = 0; word && i <= fields.totals[1]; i++, word = strtok_r(NULL, " :", &after)) {
            name = i == fields.name ? word : name;
            if (i == fields.totals[0] || i == fields.totals[1])
                totals[i == fields.totals[1]] = strtoull(word, NULL, 10) * fields.unit;
        }
        if (name)
            add_device(reader, devices, name, totals, sums);
    }
    table_sweep(devices, drop_if_gone, reader);
}

void machine_reader_take(struct machine_reader *reader, struct machine_figures *out)
{
    struct machine_figures figures;

    if (!reader->has_opened) {
        for (size_t i = 0; i < MACHINE_FILES; i++)
            reader->fds[i] = open(paths[i], O_RDONLY | O_CLOEXEC);
        reader->text = mem_resize(NULL, 1, MAX_FILE_BYTES);
        reader->has_opened = true;
    }
    reader->round++;
    read_memory(reader, figures.of);
    read_load(reader, figures.of);
    read_pressures(reader, figures.of);
    read_devices(reader, FILE_DISKS, &reader->disks,
                 (struct device_fields){2, {5, 9}, SECTOR_BYTES}, &figures.of[MACHINE_READ_BYTES]);
    read_devices(reader, FILE_LINKS, &reader->links, (struct device_fields){0, {1, 9}, 1},
                 &figures.of[MACHINE_RECEIVED_BYTES]);
    if (out)
        *out = figures;
}
