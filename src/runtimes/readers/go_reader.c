// SPDX-License-Identifier: GPL-2.0-or-later
// Reads a Go program's goroutines while it runs: all of them, or an even share of a great many.
#include <string.h>

#include "base/hash.h"
#include "base/mem.h"
#include "runtimes/readers/go_layout.h"

#define MAX_GOROUTINES (16 << 20)
#define MAX_VISITED 4096
#define MAX_FOLLOWED 1024
#define BATCH 128
#define MAX_STACK_BYTES 8192
// Set while the collector scans its stack.
#define STATUS_SCANNED 0x1000

enum status {
    STATUS_RUNNABLE = 1,
    STATUS_RUNNING = 2,
    STATUS_IN_CALL = 3,
    STATUS_WAITING = 4,
    STATUS_COPYING = 8,
    STATUS_PREEMPTED = 9,
    STATUS_LEAKED = 10,
};

struct go {
    struct runtime_reader reader;
    struct go_layout layout;
    uint64_t round;
    // Those that are read every time. A goroutine's record is never freed or moved.
    struct table followed;
};

struct sighting {
    uint64_t address;
    double weight;
    uint8_t before[GO_GOROUTINE_BYTES]; // its record, before its stack was read
    uint8_t after[GO_GOROUTINE_BYTES];
    uint8_t stack[MAX_STACK_BYTES];
};

struct survey {
    struct go *go;
    goroutine_visitor *visit;
    void *context;
    struct table followed; // for the next time
    struct sighting *batch;
    size_t count;
};

static uint64_t word_at(const uint8_t *record, uint64_t offset)
{
    uint64_t word;

    memcpy(&word, record + offset, sizeof(word));
    return word;
}

// False if it is dead.
static bool read_state(const struct go_layout *at, const uint8_t *record, struct goroutine *out)
{
    uint32_t status = word_at(record, at->status) & ~STATUS_SCANNED;
    bool is_in_call = status == STATUS_IN_CALL;
    uint64_t sp = word_at(record, is_in_call ? at->call_sp : at->saved);

    *out = (struct goroutine){
        .stack = {sp, .size = MIN(word_at(record, GO_STACK_HIGH) - sp, MAX_STACK_BYTES)}};
    registers_set(&out->registers, ARCH_SP, sp);
    registers_set(&out->registers, ARCH_PC,
                  word_at(record, is_in_call ? at->call_pc : at->saved + 8));
    if (status == STATUS_RUNNABLE || status == STATUS_PREEMPTED)
        out->state = GOROUTINE_RUNNABLE;
    else if (status == STATUS_RUNNING || status == STATUS_COPYING)
        out->state = GOROUTINE_RUNNING;
    else if (!is_in_call && status != STATUS_WAITING && status != STATUS_LEAKED)
        return false;
    return true;
}

static void report(struct survey *survey, const struct sighting *sighting)
{
    const struct go_layout *at = &survey->go->layout;
    struct goroutine goroutine, later;

    if (!read_state(at, sighting->before, &goroutine) || !read_state(at, sighting->after, &later))
        return;
    // If it has run meanwhile, the stack does not go with the registers.
    if (memcmp(&goroutine.registers, &later.registers, sizeof(later.registers)) != 0 ||
        later.state == GOROUTINE_RUNNING)
        goroutine.state = GOROUTINE_RUNNING;
    goroutine.weight = sighting->weight;
    goroutine.stack.bytes = sighting->stack;
    if (survey->visit(survey->context, &goroutine) && survey->followed.count < MAX_FOLLOWED)
        table_add_key(&survey->followed, sighting->address);
}

static void read_batch(struct survey *survey)
{
    struct target_memory *memory = survey->go->reader.memory;
    struct memory_range ranges[2 * BATCH];
    size_t count = 0;

    FOR_EACH (sighting, survey->batch, survey->count)
        ranges[count++] =
            (struct memory_range){sighting->address, GO_GOROUTINE_BYTES, .out = sighting->before};
    memory_gather(memory, ranges, count);
    count = 0;
    FOR_EACH (sighting, survey->batch, survey->count) {
        struct goroutine goroutine;

        memcpy(sighting->after, sighting->before, GO_GOROUTINE_BYTES);
        if (!read_state(&survey->go->layout, sighting->before, &goroutine) ||
            goroutine.state == GOROUTINE_RUNNING)
            continue;
        ranges[count++] = (struct memory_range){goroutine.stack.start, goroutine.stack.size,
                                                .out = sighting->stack};
        ranges[count++] =
            (struct memory_range){sighting->address, GO_GOROUTINE_BYTES, .out = sighting->after};
    }
    memory_gather(memory, ranges, count);
    FOR_EACH (sighting, survey->batch, survey->count)
        report(survey, sighting);
    survey->count = 0;
}

static void add_goroutine(struct survey *survey, uint64_t address, double weight)
{
    survey->batch[survey->count].address = address;
    survey->batch[survey->count++].weight = weight;
    if (survey->count == BATCH)
        read_batch(survey);
}

// Each of `count` equal parts of the list gives one, and another each time.
static void add_share(struct survey *survey, uint64_t items, uint64_t length, size_t count)
{
    struct go *go = survey->go;
    struct memory_range *ranges = mem_alloc(count, sizeof(*ranges));
    uint64_t *addresses = mem_alloc(count, sizeof(*addresses));

    if (count == length)
        memory_read(go->reader.memory, items, addresses, count * sizeof(*addresses));
    for (size_t i = 0; count < length && i < count; i++) {
        uint64_t first = i * length / count, size = (i + 1) * length / count - first;

        // Neighbours differ, since goroutines are often started in a repeating pattern.
        ranges[i] = (struct memory_range){items + 8 * (first + (hash_mix(1, i) + go->round) % size),
                                          8, .out = &addresses[i]};
    }
    memory_gather(go->reader.memory, ranges, count < length ? count : 0);
    for (size_t i = 0; i < count; i++) {
        uint64_t size = (i + 1) * length / count - i * length / count;

        if (addresses[i] && (count == length || !table_get(&go->followed, addresses[i])))
            add_goroutine(survey, addresses[i], (double)size);
    }
    free(addresses);
    free(ranges);
}

static bool visit_goroutines(struct runtime_reader *reader, goroutine_visitor *visit, void *context)
{
    struct go *go = (struct go *)reader;
    uint64_t items = memory_word(reader->memory, go->layout.list);
    uint64_t length = memory_word(reader->memory, go->layout.list + 8);

    if (!length || length > MAX_GOROUTINES)
        return false;

    struct survey survey = {go, visit, context,
                            .batch = mem_resize(NULL, BATCH, sizeof(struct sighting))};
    FOR_EACH (entry, go->followed.entries, length > MAX_VISITED ? go->followed.capacity : 0)
        if (entry->value)
            add_goroutine(&survey, entry->key, 1);
    add_share(&survey, items, length, MIN(length, MAX_VISITED));
    read_batch(&survey);
    free(survey.batch);
    table_deinit(&go->followed);
    go->followed = survey.followed;
    go->round++;
    return !reader->memory->error;
}

static int open_go(struct runtime_reader *reader)
{
    return go_layout_read(reader, &((struct go *)reader)->layout);
}

static void close_go(struct runtime_reader *reader)
{
    table_deinit(&((struct go *)reader)->followed);
}

const struct reader_type reader_go = {
    .name = "Go",
    .versions = "Go 1.19 to 1.26",
    .mark = MARK_OF_GO,
    .size = sizeof(struct go),
    .open = open_go,
    .close = close_go,
    .visit_goroutines = visit_goroutines,
};
