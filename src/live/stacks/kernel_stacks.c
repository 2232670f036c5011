// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/stacks/kernel_stacks.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/mem.h"
#include "symbols/kernel/kallsyms.h"
#include "verdicts/classify.h"

#define MAX_CACHED 2048
// Samples fall anywhere in the kernel. Past this many frames, a new address keeps only its name.
#define MAX_FRAMES 32768
#define KERNEL_MODULE "[kernel]"

struct cached {
    struct kernel_stack stack;
    bool may_change; // it has no names yet, or a frame outside the core, where code can change
    size_t count;
    __u64 addresses[];
};

struct address_list {
    const __u64 *addresses;
    size_t count;
};

static const struct text *read_build_id(void)
{
    FILE *notes = fopen("/sys/kernel/notes", "re");
    const struct text *id = NULL;
    uint8_t body[256];
    Elf64_Nhdr note;

    while (notes && !id && fread(&note, sizeof(note), 1, notes) == 1) {
        size_t name_bytes = ((size_t)note.n_namesz + 3) / 4 * 4;
        size_t bytes = name_bytes + ((size_t)note.n_descsz + 3) / 4 * 4;

        if (bytes > sizeof(body) || fread(body, 1, bytes, notes) != bytes)
            break;
        if (note.n_type == NT_GNU_BUILD_ID && name_bytes == 4 && !memcmp(body, "GNU", 4))
            id = frame_build_id(body + name_bytes, note.n_descsz);
    }
    if (notes)
        fclose(notes);
    return id;
}

void kernel_stacks_init(struct kernel_stacks *stacks)
{
    *stacks = (struct kernel_stacks){.symbols = kernel_symbols_create(NULL)};
    stacks->available = kernel_symbols_available(stacks->symbols);
    stacks->build_id = read_build_id();

    const struct text *name = text_from(KERNEL_MODULE);
    stacks->unresolved = frame_intern(&stacks->frames, (struct frame){.name = name});
    text_unref(name);
}

static void clear_cache(struct kernel_stacks *stacks)
{
    struct cached *cached;

    TABLE_FOR_EACH (cached, &stacks->cache)
        free(cached);
    table_deinit(&stacks->cache);
}

void kernel_stacks_deinit(struct kernel_stacks *stacks)
{
    clear_cache(stacks);
    frame_pool_deinit(&stacks->frames);
    text_unref(stacks->build_id);
    kernel_symbols_destroy(stacks->symbols);
}

void kernel_stacks_warm(struct kernel_stacks *stacks)
{
    if (stacks->available)
        kernel_symbols_load(stacks->symbols);
}

bool kernel_stacks_have_names(struct kernel_stacks *stacks)
{
    return stacks->available && kernel_symbols_load(stacks->symbols);
}

const struct frame *kernel_stacks_frame(struct kernel_stacks *stacks, uint64_t address)
{
    struct frame fields = {.name = kernel_symbols_name(stacks->symbols, address),
                           .language = LANGUAGE_NATIVE};

    // A module or a BPF program has no lasting place.
    if (stacks->frames.frames.count < MAX_FRAMES &&
        kernel_symbols_in_core(stacks->symbols, address)) {
        fields.module = stacks->unresolved->name;
        fields.build_id = stacks->build_id;
        fields.offset = kernel_symbols_offset(stacks->symbols, address);
    }
    return frame_intern(&stacks->frames, fields);
}

static bool is_hook_frame(const struct text *name)
{
    static const char *const prefixes[] = {
        "bpf_",
        "__bpf_",
        "__traceiter_",
        "trace_call_bpf",
        "kprobe_",
        "aggr_pre_handler",
        "ftrace",

        "finish_task_switch",
        "opt_pre_handler",
        "optimized_callback",
    };

    for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
        if (!strncmp(name->chars, prefixes[i], strlen(prefixes[i])))
            return true;
    return false;
}

// A return address can be the first byte of the next function.
static const struct text *caller_name(struct kernel_stacks *stacks, uint64_t address)
{
    return kernel_symbols_name(stacks->symbols, address - 1);
}

// Naming a BPF program or a trampoline could reload the symbols, and is not needed to drop it. A
// kprobe's own address comes first, and is no return address.
static bool is_hook_address(struct kernel_stacks *stacks, uint64_t address, bool is_first)
{
    return !kernel_symbols_in_core(stacks->symbols, address) ||
           is_hook_frame(caller_name(stacks, address)) ||
           (is_first && is_hook_frame(kernel_symbols_name(stacks->symbols, address)));
}

// The iterator's stacks have no hook's frames and none of the scheduler's, so they can begin in a
// module. A hook's code is called by the scheduler or by another hook, or else has a hook's name.
static bool begins_in_module(struct kernel_stacks *stacks, const struct address_list *key)
{
    size_t core = 0;

    while (core < key->count && !kernel_symbols_in_core(stacks->symbols, key->addresses[core]))
        core++;
    if (!core || core == key->count ||
        kernel_symbols_in_scheduler(stacks->symbols, key->addresses[core]) ||
        is_hook_address(stacks, key->addresses[core], false))
        return false;

    const struct text *name = caller_name(stacks, key->addresses[0]);
    return !is_hook_frame(name) && !text_equal(name, stacks->unresolved->name);
}

static size_t count_hook_frames(struct kernel_stacks *stacks, const struct address_list *key)
{
    size_t count = 0;

    if (begins_in_module(stacks, key))
        return 0;
    while (count < key->count && is_hook_address(stacks, key->addresses[count], !count))
        count++;
    return count;
}

void kernel_stacks_find_scheduler_frames(struct kernel_stacks *stacks, const __u64 *words,
                                         size_t count, struct kernel_stack *stack)
{
    stack->scheduler_count = 0;
    FOR_EACH (word, words, count)
        if (stacks->available && stack->scheduler_count < MAX_SCHEDULER_FRAMES &&
            kernel_symbols_in_scheduler(stacks->symbols, *word))
            stack->scheduler_frames[stack->scheduler_count++] =
                kernel_stacks_frame(stacks, *word - 1);
}

size_t kernel_stacks_count_interrupt_frames(struct kernel_stacks *stacks, const __u64 *addresses,
                                            size_t count)
{
    if (!kernel_stacks_have_names(stacks))
        return 0;
    for (size_t i = 0; i < count; i++)
        if (kernel_symbols_in_scheduler(stacks->symbols, addresses[i]))
            return i;
    // A new thread does not come out of the scheduler's own functions.
    for (size_t i = 0; i < count; i++)
        if (kernel_symbols_in_core(stacks->symbols, addresses[i]) &&
            !strcmp(caller_name(stacks, addresses[i])->chars, "schedule_tail"))
            return i;
    return count;
}

static void name(struct kernel_stacks *stacks, const struct address_list *key,
                 struct kernel_stack *out)
{
    if (!kernel_stacks_have_names(stacks)) {
        out->frames[out->count++] = stacks->unresolved;
        return;
    }

    size_t innermost = count_hook_frames(stacks, key);
    for (size_t i = key->count; i-- > innermost;)
        if (!kernel_symbols_in_scheduler(stacks->symbols, key->addresses[i]))
            out->frames[out->count++] = kernel_stacks_frame(stacks, key->addresses[i] - 1);
    kernel_stacks_find_scheduler_frames(stacks, key->addresses, key->count, out);
    out->interrupt = classify_interrupt(out->frames, out->count, &out->interrupt_start);
}

// The hook's own frames come first, and are never named.
static bool has_loadable_frame(struct kernel_stacks *stacks, const struct address_list *key)
{
    size_t i = count_hook_frames(stacks, key);

    while (i < key->count && kernel_symbols_in_core(stacks->symbols, key->addresses[i]))
        i++;
    return i < key->count;
}

static bool has_addresses(const void *value, const void *wanted)
{
    const struct cached *cached = value;
    const struct address_list *key = wanted;

    return cached->count == key->count &&
           !memcmp(cached->addresses, key->addresses, key->count * sizeof(__u64));
}

const struct kernel_stack *kernel_stacks_name(struct kernel_stacks *stacks, const __u64 *addresses,
                                              size_t count)
{
    struct address_list key = {addresses, MIN(count, CAPTURE_KERNEL_FRAMES)};
    size_t bytes = key.count * sizeof(__u64);
    uint64_t hash = hash_bytes(addresses, bytes);
    struct cached *cached = table_find(&stacks->cache, hash, has_addresses, &key);

    if (cached && cached->may_change) {
        cached->stack = (struct kernel_stack){0};
        name(stacks, &key, &cached->stack);
    }
    if (cached)
        return &cached->stack;
    if (stacks->cache.count >= MAX_CACHED)
        clear_cache(stacks);
    cached = mem_alloc(1, sizeof(*cached) + bytes);
    cached->count = key.count;
    cached->may_change = stacks->available &&
                         (!kernel_stacks_have_names(stacks) || has_loadable_frame(stacks, &key));
    memcpy(cached->addresses, addresses, bytes);
    name(stacks, &key, &cached->stack);
    table_add(&stacks->cache, hash, cached);
    return &cached->stack;
}

struct kernel_stack kernel_stacks_of_names(struct kernel_stacks *stacks, const char *names)
{
    struct kernel_stack stack = {0};

    for (const char *end = strrchr(names, '\n'); end && stack.count < CAPTURE_KERNEL_FRAMES;) {
        const char *before = memrchr(names, '\n', (size_t)(end - names));
        const char *start = before ? before + 1 : names;
        const struct text *name = text_create(start, (size_t)(end - start));

        stack.frames[stack.count++] = frame_intern(
            &stacks->frames, (struct frame){.name = name, .language = LANGUAGE_NATIVE});
        text_unref(name);
        end = before;
    }
    if (!stack.count)
        stack.frames[stack.count++] = stacks->unresolved;
    return stack;
}
