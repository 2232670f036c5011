// SPDX-License-Identifier: GPL-2.0-or-later
// Records are written here field by field, as the kernel writes them, and must parse back.
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/kernel_abi.h"
#include "base/mem.h"
#include "perf/record.h"
#include "perf/ring.h"
#include "tests/unit/perf/privilege.h"

// Each layout function runs twice from one seed: first it writes random values, and then it
// checks the parsed fields against the same values.
struct script {
    struct perf_event_attr attr;
    uint64_t seed;
    bool checking;
    size_t size;
    uint64_t words[512];
};

static void put(struct script *script, const void *bytes, size_t size)
{
    assert_true(script->size + size <= sizeof(script->words));
    memcpy((uint8_t *)script->words + script->size, bytes, size);
    script->size += size;
}

static uint64_t fixed(struct script *script, uint64_t value, size_t size, uint64_t parsed)
{
    if (size < sizeof(value))
        value &= (UINT64_C(1) << 8 * size) - 1;
    if (script->checking)
        assert_int_equal(parsed, value);
    else
        put(script, &value, size);
    return value;
}

static void unread(struct script *script, uint64_t value, size_t size)
{
    if (!script->checking)
        put(script, &value, size);
}

#define PARSED(expression) (script->checking ? (uint64_t)(expression) : 0)
#define FIXED(value, size, field) fixed(script, value, size, PARSED(field))
#define ANY(field) FIXED(random_next(&script->seed) >> 33, sizeof(field), field)
#define WORD(field) FIXED(random_next(&script->seed), 8, field)
#define COUNT(bound, field) FIXED(random_below(&script->seed, bound), 8, field)
#define HAS(flag) (script->attr.sample_type & PERF_SAMPLE_##flag)
#define READS(flag) (script->attr.read_format & PERF_FORMAT_##flag)

static void words(struct script *script, const uint64_t *parsed, size_t count)
{
    for (size_t i = 0; i < count; i++)
        WORD(parsed[i]);
}

static void bytes(struct script *script, const struct record_bytes *parsed, size_t size)
{
    assert_true(!script->checking || parsed->size == size);
    for (size_t i = 0; i < size; i++)
        ANY(parsed->bytes[i]);
}

static void pad(struct script *script)
{
    while (!script->checking && script->size % 8)
        unread(script, 0, 1);
}

static void string(struct script *script, const char *parsed)
{
    for (size_t length = random_below(&script->seed, 20), i = 0; i <= length; i++)
        FIXED(i < length ? 'a' + i : 0, 1, parsed[i]);
    pad(script);
}

static void counters(struct script *script, const struct record_counters *parsed)
{
    size_t count = READS(GROUP) ? COUNT(4, parsed->count) : 1;

    if (!READS(GROUP))
        WORD(record_counter(parsed, 0).value);
    if (READS(TOTAL_TIME_ENABLED))
        WORD(parsed->enabled_ns);
    if (READS(TOTAL_TIME_RUNNING))
        WORD(parsed->running_ns);
    for (size_t i = 0; i < count; i++) {
        if (READS(GROUP))
            WORD(record_counter(parsed, i).value);
        if (READS(ID))
            WORD(record_counter(parsed, i).id);
        if (READS(LOST))
            WORD(record_counter(parsed, i).lost);
    }
}

static void branches(struct script *script, const struct record_branches *parsed)
{
    uint64_t type = script->attr.branch_sample_type;
    size_t count = COUNT(3, parsed->count);
    bool from_pmu = count || random_below(&script->seed, 2);

    if (from_pmu && (type & PERF_SAMPLE_BRANCH_HW_INDEX))
        WORD(parsed->hardware_index);
    words(script, (const uint64_t *)parsed->entries, 3 * count);
    if (type & RECORD_BRANCH_COUNTERS)
        words(script, parsed->counters.words, count);
}

static void registers(struct script *script, const struct record_registers *parsed, uint64_t mask)
{
    if (COUNT(3, parsed->abi))
        words(script, parsed->values.words, __builtin_popcountll(mask));
}

static void user_stack(struct script *script, const struct record_bytes *parsed)
{
    size_t size = 8 * random_below(&script->seed, 4);
    size_t filled = random_below(&script->seed, size + 1);

    unread(script, size, 8);
    bytes(script, parsed, filled);
    for (size_t i = filled; i < size; i++)
        unread(script, 0xee, 1);
    if (size)
        unread(script, filled, 8);
}

static void origin(struct script *script, const struct record *record, uint64_t id)
{
    if (HAS(TID)) {
        ANY(record->origin.pid);
        ANY(record->origin.tid);
    }
    if (HAS(TIME))
        WORD(record->origin.time_ns);
    if (HAS(ADDR) && record->type == PERF_RECORD_SAMPLE)
        WORD(record->sample.address);
    if (HAS(ID))
        FIXED(id, 8, record->origin.id);
    if (HAS(STREAM_ID))
        WORD(record->origin.stream_id);
    if (HAS(CPU)) {
        ANY(record->origin.cpu);
        unread(script, 0, 4);
    }
}

static void sample_tail(struct script *script, const struct record_sample *parsed)
{
    if (HAS(WEIGHT) || HAS(WEIGHT_STRUCT))
        WORD(parsed->weight);
    if (HAS(DATA_SRC))
        WORD(parsed->data_source);
    if (HAS(TRANSACTION))
        WORD(parsed->transaction);
    if (HAS(REGS_INTR))
        registers(script, &parsed->interrupt_registers, script->attr.sample_regs_intr);
    if (HAS(PHYS_ADDR))
        WORD(parsed->physical_address);
    if (HAS(CGROUP))
        WORD(parsed->cgroup_id);
    if (HAS(DATA_PAGE_SIZE))
        WORD(parsed->data_page_size);
    if (HAS(CODE_PAGE_SIZE))
        WORD(parsed->code_page_size);
    if (HAS(AUX))
        bytes(script, &parsed->aux, FIXED(8 * random_below(&script->seed, 3), 8, parsed->aux.size));
}

static void sample(struct script *script, const struct record *record, uint64_t id)
{
    const struct record_sample *parsed = &record->sample;

    if (HAS(IDENTIFIER))
        FIXED(id, 8, record->origin.id);
    if (HAS(IP))
        WORD(parsed->ip);
    origin(script, record, id);
    if (HAS(PERIOD))
        WORD(parsed->period);
    if (HAS(READ))
        counters(script, &parsed->counters);
    if (HAS(CALLCHAIN))
        words(script, parsed->callchain.words, COUNT(5, parsed->callchain.count));
    if (HAS(RAW))
        bytes(script, &parsed->raw,
              FIXED(4 + 8 * random_below(&script->seed, 3), 4, parsed->raw.size));
    if (HAS(BRANCH_STACK))
        branches(script, &parsed->branches);
    if (HAS(REGS_USER))
        registers(script, &parsed->user_registers, script->attr.sample_regs_user);
    if (HAS(STACK_USER))
        user_stack(script, &parsed->user_stack);
    sample_tail(script, parsed);
}

static void mmap_body(struct script *script, const struct record *record)
{
    const struct record_mmap *parsed = &record->mmap;

    ANY(parsed->pid);
    ANY(parsed->tid);
    ANY(parsed->start);
    ANY(parsed->length);
    WORD(parsed->file_offset);
    if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        unread(script, 16, 4);
        bytes(script, &parsed->build_id, 16);
        unread(script, 0, 4);
    } else {
        ANY(major(parsed->device));
        ANY(minor(parsed->device));
        WORD(parsed->inode);
        WORD(parsed->inode_generation);
    }
    ANY(parsed->protection);
    ANY(parsed->flags);
    string(script, parsed->path);
}

static void kernel_code_body(struct script *script, const struct record *record)
{
    if (record->type == PERF_RECORD_KSYMBOL) {
        WORD(record->ksymbol.address);
        ANY(record->ksymbol.length);
        ANY(record->ksymbol.type);
        ANY(record->ksymbol.flags);
        string(script, record->ksymbol.name);
    } else if (record->type == PERF_RECORD_BPF_EVENT) {
        ANY(record->bpf.type);
        ANY(record->bpf.flags);
        ANY(record->bpf.id);
        bytes(script, &record->bpf.tag, 8);
    } else if (record->type == PERF_RECORD_TEXT_POKE) {
        WORD(record->text_poke.address);
        unread(script, 5, 2);
        unread(script, 2, 2);
        bytes(script, &record->text_poke.old_text, 5);
        bytes(script, &record->text_poke.new_text, 2);
        pad(script);
    }
}

static void body(struct script *script, const struct record *record)
{
    uint32_t type = record->type;

    if (type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES) {
        if (type == PERF_RECORD_LOST)
            WORD(record->lost.id);
        WORD(record->lost.count);
    } else if (type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE) {
        WORD(record->throttle.time_ns);
        WORD(record->throttle.id);
        WORD(record->throttle.stream_id);
    } else if (type == PERF_RECORD_MMAP2) {
        mmap_body(script, record);
    } else if (type == PERF_RECORD_COMM) {
        ANY(record->comm.pid);
        ANY(record->comm.tid);
        string(script, record->comm.name);
    } else if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) {
        ANY(record->task.pid);
        ANY(record->task.parent_pid);
        ANY(record->task.tid);
        ANY(record->task.parent_tid);
        WORD(record->task.time_ns);
    } else if (type == PERF_RECORD_CGROUP) {
        WORD(record->cgroup.id);
        string(script, record->cgroup.path);
    } else {
        kernel_code_body(script, record);
    }
}

static void run(struct script *script, const struct record *record, uint64_t seed)
{
    uint64_t id = random_next(&seed);

    script->seed = seed;
    if (record->type == PERF_RECORD_SAMPLE) {
        sample(script, record, id);
        return;
    }
    body(script, record);
    if (!script->attr.sample_id_all)
        return;
    origin(script, record, id);
    if (HAS(IDENTIFIER))
        FIXED(id, 8, record->origin.id);
}

#define FIELD_SETS ((uint64_t)PERF_SAMPLE_WEIGHT_STRUCT << 1)

static void write_record(struct script *script, uint32_t type, uint64_t fields, uint64_t *seed)
{
    struct record record = {.type = type, .misc = random_next(seed)};
    struct perf_event_header header = {.type = type, .misc = record.misc};

    memset(script, 0, offsetof(struct script, words));
    script->size = sizeof(header);
    script->attr.sample_type = fields;
    script->attr.read_format = random_below(seed, PERF_FORMAT_LOST << 1);
    script->attr.branch_sample_type = random_next(seed);
    script->attr.sample_regs_user = random_below(seed, 256);
    script->attr.sample_regs_intr = random_below(seed, 256) << 32;
    script->attr.sample_id_all = random_below(seed, 2);
    run(script, &record, *seed);
    header.size = script->size;
    memcpy(script->words, &header, sizeof(header));
}

static uint32_t type_for(int round)
{
    return round % 4 ? PERF_RECORD_SAMPLE : round / 4 % 24;
}

static void test_what_is_written_parses_back(void **state)
{
    (void)state;
    uint64_t seed = 7;
    struct script script;
    struct record record;

    for (int round = 0; round < 60000; round++) {
        write_record(&script, type_for(round), random_below(&seed, FIELD_SETS), &seed);
        assert_int_equal(record_parse(&script.attr, script.words, script.size, &record), 0);
        assert_int_equal(record.type, type_for(round));
        script.checking = true;
        run(&script, &record, seed);
    }
}

// All 33 million sets take too long for every run, so only PERFTOP_TEST_EXHAUSTIVE asks for them.
static void test_sets_of_fields_in_turn(void **state)
{
    (void)state;
    uint64_t stride = getenv("PERFTOP_TEST_EXHAUSTIVE") ? 1 : 251;
    uint64_t seed = 9;
    struct script script;
    struct record record;

    for (uint64_t fields = 0; fields < FIELD_SETS; fields += stride) {
        write_record(&script, PERF_RECORD_SAMPLE, fields, &seed);
        assert_int_equal(record_parse(&script.attr, script.words, script.size, &record), 0);
        script.checking = true;
        run(&script, &record, seed);
    }
}

static void test_a_cut_sample_is_refused(void **state)
{
    (void)state;
    uint64_t seed = 8;
    struct script script;
    struct record record;

    for (int round = 0; round < 2000; round++) {
        write_record(&script, PERF_RECORD_SAMPLE, random_below(&seed, FIELD_SETS), &seed);
        // Without its last word, a sample with an index may be a whole one without.
        if (script.attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
            continue;
        for (size_t size = 8; size < script.size; size += 4) {
            uint8_t *copy = mem_alloc(size, 1);

            memcpy(copy, script.words, size);
            assert_int_equal(record_parse(&script.attr, copy, size, &record), -EBADMSG);
            memcpy(copy + offsetof(struct perf_event_header, size), &(uint16_t){size},
                   sizeof(uint16_t));
            assert_int_equal(record_parse(&script.attr, copy, size, &record), -EBADMSG);
            free(copy);
        }
    }
}

static int open_fault_sampler(struct perf_event_attr *attr)
{
    *attr = (struct perf_event_attr){
        .size = sizeof(*attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_PAGE_FAULTS_MIN,
        .sample_period = 1,
        .sample_type =
            (PERF_SAMPLE_WEIGHT_STRUCT - 1) & ~PERF_SAMPLE_BRANCH_STACK & ~PERF_SAMPLE_AUX,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_ID,
        .sample_regs_user = 7,
        .sample_regs_intr = 3,
        .sample_stack_user = 64,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    return (int)syscall(SYS_perf_event_open, attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static void check_fault(const struct record *record, uint64_t start_ns)
{
    const struct record_sample *fault = &record->sample;

    assert_int_equal(record->origin.pid, getpid());
    assert_in_range(record->origin.time_ns, start_ns, clock_now_ns());
    assert_int_equal(fault->period, 1);
    assert_int_equal(record_counter(&fault->counters, 0).id, record->origin.id);
    assert_int_equal(fault->callchain.words[0], PERF_CONTEXT_USER);
    assert_int_equal(fault->callchain.words[1], fault->ip);
    assert_int_equal(fault->user_registers.values.count, 3);
    assert_int_equal(fault->user_stack.size, 64);
    assert_int_equal(fault->interrupt_registers.values.words[1],
                     fault->user_registers.values.words[1]);
    assert_int_equal(fault->physical_address % getpagesize(), fault->address % getpagesize());
    assert_int_not_equal(fault->cgroup_id, 0);
    assert_int_equal(fault->data_page_size, getpagesize());
    assert_true(fault->code_page_size && fault->code_page_size % getpagesize() == 0);
}

static void test_this_kernel_writes_the_same_order(void **state)
{
    (void)state;
    char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t start_ns = clock_now_ns();
    const struct perf_event_header *header;
    struct perf_event_attr attr;
    struct perf_ring ring;
    int found = 0;
    int fd;

    skip_unless_root();
    fd = open_fault_sampler(&attr);
    assert_int_equal(perf_ring_init(&ring, fd, 16 * (size_t)getpagesize()), 0);
    *(volatile char *)(page + 123) = 1;
    while ((header = perf_ring_next(&ring))) {
        struct record record;

        assert_int_equal(record_parse(&attr, header, header->size, &record), 0);
        if (record.type == PERF_RECORD_SAMPLE && record.sample.address == (uintptr_t)page + 123) {
            check_fault(&record, start_ns);
            found++;
        }
    }
    assert_int_equal(found, 1);
    perf_ring_deinit(&ring);
    close(fd);
    munmap(page, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_is_written_parses_back),
        cmocka_unit_test(test_sets_of_fields_in_turn),
        cmocka_unit_test(test_a_cut_sample_is_refused),
        cmocka_unit_test(test_this_kernel_writes_the_same_order),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
