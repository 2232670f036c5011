// SPDX-License-Identifier: GPL-2.0-or-later
#include "perf/record.h"

#include <errno.h>
#include <sys/sysmacros.h>

#include "base/cursor.h"
#include "base/kernel_abi.h"
#include "base/mem.h"

#define WORD sizeof(uint64_t)
#define BUILD_ID_MAX 20
#define TRAILER_FIELDS                                                                             \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |                 \
     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

static void require(struct cursor *cursor, bool condition)
{
    if (!condition)
        cursor_take(cursor, UINT64_MAX);
}

static uint64_t word_if(struct cursor *cursor, uint64_t present)
{
    return present ? cursor_u64(cursor) : 0;
}

static const void *take_array(struct cursor *cursor, uint64_t count, size_t size)
{
    require(cursor, count <= cursor->left / size);
    return cursor_take(cursor, count * size);
}

static struct record_words take_words(struct cursor *cursor, uint64_t count)
{
    return (struct record_words){take_array(cursor, count, WORD), count};
}

static struct record_bytes take_bytes(struct cursor *cursor, uint64_t size)
{
    return (struct record_bytes){cursor_take(cursor, size), size};
}

// A sample's byte arrays keep the fields after them aligned.
static struct record_bytes take_padded_bytes(struct cursor *cursor, uint64_t size)
{
    struct record_bytes bytes = take_bytes(cursor, size);

    require(cursor, cursor->left % WORD == 0);
    return bytes;
}

static void take_thread(struct cursor *cursor, pid_t *pid, pid_t *tid)
{
    *pid = (pid_t)cursor_u32(cursor);
    *tid = (pid_t)cursor_u32(cursor);
}

// These fields have the same order in a sample and in a trailer, which never has an address.
static void parse_origin(struct cursor *cursor, uint64_t fields, struct record *record)
{
    struct record_origin *origin = &record->origin;

    if (fields & PERF_SAMPLE_TID)
        take_thread(cursor, &origin->pid, &origin->tid);
    origin->time_ns = word_if(cursor, fields & PERF_SAMPLE_TIME);
    if (fields & PERF_SAMPLE_ADDR)
        record->sample.address = cursor_u64(cursor);
    if (fields & PERF_SAMPLE_ID)
        origin->id = cursor_u64(cursor);
    origin->stream_id = word_if(cursor, fields & PERF_SAMPLE_STREAM_ID);
    origin->cpu = (uint32_t)word_if(cursor, fields & PERF_SAMPLE_CPU);
}

static size_t extras_per_counter(uint64_t format)
{
    return __builtin_popcountll(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
}

// The times follow a lone counter's value, but precede a group's values.
static void parse_counters(struct cursor *cursor, uint64_t format, struct record_counters *out)
{
    bool group = format & PERF_FORMAT_GROUP;
    size_t extras = extras_per_counter(format);

    out->format = format;
    out->count = group ? cursor_u64(cursor) : 1;
    if (!group)
        out->values = cursor_take(cursor, WORD);
    out->enabled_ns = word_if(cursor, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
    out->running_ns = word_if(cursor, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    if (group)
        out->values = take_array(cursor, out->count, (1 + extras) * WORD);
    else
        out->extras = take_array(cursor, extras, WORD);
}

struct record_counter record_counter(const struct record_counters *counters, size_t index)
{
    const uint64_t *value = counters->values + index * (1 + extras_per_counter(counters->format));
    const uint64_t *extra = counters->extras ? counters->extras : value + 1;
    struct record_counter counter = {.value = *value};

    if (counters->format & PERF_FORMAT_ID)
        counter.id = *extra++;
    if (counters->format & PERF_FORMAT_LOST)
        counter.lost = *extra;
    return counter;
}

static void parse_branches(struct cursor *cursor, uint64_t type, bool index_when_empty,
                           struct record_branches *out)
{
    out->count = cursor_u64(cursor);
    out->has_hardware_index =
        (type & PERF_SAMPLE_BRANCH_HW_INDEX) && (out->count || index_when_empty);
    out->hardware_index = word_if(cursor, out->has_hardware_index);
    out->entries = take_array(cursor, out->count, sizeof(*out->entries));
    if (type & RECORD_BRANCH_COUNTERS)
        out->counters = take_words(cursor, out->count);
}

static void parse_registers(struct cursor *cursor, uint64_t mask, struct record_registers *out)
{
    out->abi = cursor_u64(cursor);
    require(cursor, out->abi <= PERF_SAMPLE_REGS_ABI_64);
    if (out->abi != PERF_SAMPLE_REGS_ABI_NONE)
        out->values = take_words(cursor, __builtin_popcountll(mask));
}

static struct record_bytes take_user_stack(struct cursor *cursor)
{
    struct record_bytes stack = take_padded_bytes(cursor, cursor_u64(cursor));
    uint64_t filled = word_if(cursor, stack.size);

    require(cursor, filled <= stack.size);
    stack.size = filled;
    return stack;
}

// The order is that of the kernel's perf_output_sample(), not of the comment in its header.
static bool parse_sample(struct cursor body, const struct perf_event_attr *attr,
                         bool index_when_empty, struct record *record)
{
    struct record_sample *sample = &record->sample;
    struct cursor *cursor = &body;
    uint64_t fields = attr->sample_type;

    *sample = (struct record_sample){0};
    record->origin.id = word_if(cursor, fields & PERF_SAMPLE_IDENTIFIER);
    sample->ip = word_if(cursor, fields & PERF_SAMPLE_IP);
    parse_origin(cursor, fields, record);
    sample->period = word_if(cursor, fields & PERF_SAMPLE_PERIOD);
    if (fields & PERF_SAMPLE_READ)
        parse_counters(cursor, attr->read_format, &sample->counters);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        sample->callchain = take_words(cursor, cursor_u64(cursor));
    if (fields & PERF_SAMPLE_RAW)
        sample->raw = take_padded_bytes(cursor, cursor_u32(cursor));
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        parse_branches(cursor, attr->branch_sample_type, index_when_empty, &sample->branches);
    if (fields & PERF_SAMPLE_REGS_USER)
        parse_registers(cursor, attr->sample_regs_user, &sample->user_registers);
    if (fields & PERF_SAMPLE_STACK_USER)
        sample->user_stack = take_user_stack(cursor);
    sample->weight = word_if(cursor, fields & PERF_SAMPLE_WEIGHT_TYPE);
    sample->data_source = word_if(cursor, fields & PERF_SAMPLE_DATA_SRC);
    sample->transaction = word_if(cursor, fields & PERF_SAMPLE_TRANSACTION);
    if (fields & PERF_SAMPLE_REGS_INTR)
        parse_registers(cursor, attr->sample_regs_intr, &sample->interrupt_registers);
    sample->physical_address = word_if(cursor, fields & PERF_SAMPLE_PHYS_ADDR);
    sample->cgroup_id = word_if(cursor, fields & PERF_SAMPLE_CGROUP);
    sample->data_page_size = word_if(cursor, fields & PERF_SAMPLE_DATA_PAGE_SIZE);
    sample->code_page_size = word_if(cursor, fields & PERF_SAMPLE_CODE_PAGE_SIZE);
    if (fields & PERF_SAMPLE_AUX)
        sample->aux = take_padded_bytes(cursor, cursor_u64(cursor));
    return !cursor->failed && !cursor->left;
}

static void parse_lost(struct cursor *cursor, struct record *record)
{
    record->lost.id = word_if(cursor, record->type == PERF_RECORD_LOST);
    record->lost.count = cursor_u64(cursor);
}

static void parse_throttle(struct cursor *cursor, struct record *record)
{
    record->throttle.time_ns = cursor_u64(cursor);
    record->throttle.id = cursor_u64(cursor);
    record->throttle.stream_id = cursor_u64(cursor);
}

static void parse_mmap(struct cursor *cursor, struct record *record)
{
    struct record_mmap *mmap = &record->mmap;

    take_thread(cursor, &mmap->pid, &mmap->tid);
    mmap->start = cursor_u64(cursor);
    mmap->length = cursor_u64(cursor);
    mmap->file_offset = cursor_u64(cursor);
    require(cursor, mmap->length <= UINT64_MAX - mmap->start);
    if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        mmap->build_id.size = (uint8_t)cursor_u32(cursor);
        mmap->build_id.bytes = cursor_take(cursor, BUILD_ID_MAX);
        require(cursor, mmap->build_id.size <= BUILD_ID_MAX);
    } else {
        uint32_t device_major = cursor_u32(cursor);
        uint32_t device_minor = cursor_u32(cursor);

        mmap->device = makedev(device_major, device_minor);
        mmap->inode = cursor_u64(cursor);
        mmap->inode_generation = cursor_u64(cursor);
    }
    mmap->protection = cursor_u32(cursor);
    mmap->flags = cursor_u32(cursor);
    mmap->path = cursor_string(cursor);
}

static void parse_comm(struct cursor *cursor, struct record *record)
{
    take_thread(cursor, &record->comm.pid, &record->comm.tid);
    record->comm.name = cursor_string(cursor);
    record->comm.is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
}

static void parse_task(struct cursor *cursor, struct record *record)
{
    record->task.pid = (pid_t)cursor_u32(cursor);
    record->task.parent_pid = (pid_t)cursor_u32(cursor);
    record->task.tid = (pid_t)cursor_u32(cursor);
    record->task.parent_tid = (pid_t)cursor_u32(cursor);
    record->task.time_ns = cursor_u64(cursor);
}

static void parse_cgroup(struct cursor *cursor, struct record *record)
{
    record->cgroup.id = cursor_u64(cursor);
    record->cgroup.path = cursor_string(cursor);
}

static void parse_ksymbol(struct cursor *cursor, struct record *record)
{
    record->ksymbol.address = cursor_u64(cursor);
    record->ksymbol.length = cursor_u32(cursor);
    record->ksymbol.type = cursor_u16(cursor);
    record->ksymbol.flags = cursor_u16(cursor);
    record->ksymbol.name = cursor_string(cursor);
}

static void parse_bpf(struct cursor *cursor, struct record *record)
{
    record->bpf.type = cursor_u16(cursor);
    record->bpf.flags = cursor_u16(cursor);
    record->bpf.id = cursor_u32(cursor);
    record->bpf.tag = take_bytes(cursor, RECORD_BPF_TAG_SIZE);
}

static void parse_text_poke(struct cursor *cursor, struct record *record)
{
    struct record_text_poke *poke = &record->text_poke;
    uint16_t old_size;
    uint16_t new_size;

    poke->address = cursor_u64(cursor);
    old_size = cursor_u16(cursor);
    new_size = cursor_u16(cursor);
    poke->old_text = take_bytes(cursor, old_size);
    poke->new_text = take_bytes(cursor, new_size);
}

static void (*const body_parsers[])(struct cursor *, struct record *) = {
    [PERF_RECORD_LOST] = parse_lost,         [PERF_RECORD_LOST_SAMPLES] = parse_lost,
    [PERF_RECORD_THROTTLE] = parse_throttle, [PERF_RECORD_UNTHROTTLE] = parse_throttle,
    [PERF_RECORD_MMAP2] = parse_mmap,        [PERF_RECORD_COMM] = parse_comm,
    [PERF_RECORD_FORK] = parse_task,         [PERF_RECORD_EXIT] = parse_task,
    [PERF_RECORD_CGROUP] = parse_cgroup,     [PERF_RECORD_KSYMBOL] = parse_ksymbol,
    [PERF_RECORD_BPF_EVENT] = parse_bpf,     [PERF_RECORD_TEXT_POKE] = parse_text_poke,
};

// The trailer is found from the end, since a body may be padded, or extended by a newer kernel.
static bool parse_side_band(struct cursor cursor, const struct perf_event_attr *attr,
                            struct record *record)
{
    uint64_t fields = attr->sample_id_all ? attr->sample_type & TRAILER_FIELDS : 0;
    size_t trailer_size = __builtin_popcountll(fields) * WORD;
    struct cursor body;

    if (trailer_size > cursor.left)
        return false;
    body = cursor_over(cursor.at, cursor.left - trailer_size);
    cursor_take(&cursor, body.left);
    parse_origin(&cursor, fields, record);
    if (fields & PERF_SAMPLE_IDENTIFIER)
        record->origin.id = cursor_u64(&cursor);
    if (record->type < ARRAY_LEN(body_parsers) && body_parsers[record->type])
        body_parsers[record->type](&body, record);
    return !body.failed;
}

int record_parse(const struct perf_event_attr *attr, const void *data, size_t size,
                 struct record *out)
{
    struct cursor cursor = cursor_over(data, size);
    size_t header_size = sizeof(struct perf_event_header);
    size_t record_size;
    bool fits;

    memset(out, 0, sizeof(*out));
    out->type = cursor_u32(&cursor);
    out->misc = cursor_u16(&cursor);
    record_size = cursor_u16(&cursor);
    if (record_size < header_size || record_size > size || record_size % WORD)
        return -EBADMSG;
    cursor.left = record_size - header_size;
    // An empty branch stack has a hardware index only if the PMU supplied one, and nothing but the
    // record's size tells which.
    if (out->type == PERF_RECORD_SAMPLE)
        fits = parse_sample(cursor, attr, false, out) || parse_sample(cursor, attr, true, out);
    else
        fits = parse_side_band(cursor, attr, out);
    return fits ? 0 : -EBADMSG;
}
