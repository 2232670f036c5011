// SPDX-License-Identifier: GPL-2.0-or-later
// Waits for storage and for memory, and the cgroup limits behind them.
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/mem.h"
#include "verdicts/judgement.h"

#define FUSE_MAGIC 0x65735546
// Reclaim frees memory in batches, so a cgroup at its limit is often a little below it.
#define NEAR_LIMIT_PART 8
#define NEAR_LIMIT_MAX_PAGES 16384

#define FAULT_FRAMES "handle_mm_fault|do_user_addr_fault|do_page_fault"
#define FUSE_FRAMES "request_wait_answer|*fuse_simple_request|fuse_get_req|fuse_lock_inode"
#define NFS_FRAMES "nfs_*|nfs3_*|nfs4_*|_nfs4_*"
#define PAGE_CACHE_READ_FRAMES                                                                     \
    "filemap_fault|filemap_read|filemap_get_pages|generic_file_buffered_read*"
// Those that ask a file system for leave to write. The request itself is inlined.
#define WRITE_ACCESS_FRAMES                                                                        \
    "mnt_want_write*|*sb_start_write*|vfs_write*|do_iter_write|vfs_fallocate|*ftruncate|"          \
    "*page_mkwrite"

void limits_word_size(char setting[LIMIT_SETTING_BYTES], const char *name, uint64_t bytes)
{
    static const char *const units[] = {"", "K", "M", "G", "T"};
    size_t unit = 0;

    // Only as far as it stays exact, unless that leaves too many digits to read.
    while (unit + 1 < ARRAY_LEN(units) && bytes && (bytes % 1024 == 0 || bytes >= 10000000)) {
        bytes = (bytes + 512) / 1024;
        unit++;
    }
    snprintf(setting, LIMIT_SETTING_BYTES, "%s %llu%s", name, (unsigned long long)bytes,
             units[unit]);
}

static void name_memory_limit(const struct memory_limit *limit, struct judgement *judgement)
{
    const char *max = limit->is_v1 ? "memory.limit_in_bytes" : "memory.max";

    if (limit->kind == LIMIT_NONE ||
        limit->used_pages + MIN(limit->pages / NEAR_LIMIT_PART, NEAR_LIMIT_MAX_PAGES) <
            limit->pages)
        return;
    path_unreverse(&limit->cgroup, judgement->limit_path);
    limits_word_size(judgement->limit_setting,
                     limit->kind == LIMIT_MEMORY_HIGH ? "memory.high" : max,
                     limit->pages * (uint64_t)sysconf(_SC_PAGESIZE));
}

static bool name_io_limit(const struct io_limit *limit, enum io_direction direction,
                          struct judgement *judgement)
{
    static const char *const names[][IO_DIRECTIONS][2] = {
        {{"io.max rbps", "io.max riops"}, {"io.max wbps", "io.max wiops"}},
        {{"blkio.throttle.read_bps_device", "blkio.throttle.read_iops_device"},
         {"blkio.throttle.write_bps_device", "blkio.throttle.write_iops_device"}},
    };
    const struct io_rates *rates = &limit->rates[direction];

    if (limit->kind == LIMIT_NONE || !rates->is_held)
        return false;

    // With both set, the one of which more has been used.
    bool by_count = rates->bps == UINT64_MAX ||
                    (rates->iops != UINT32_MAX && (double)rates->used_ios * (double)rates->bps >
                                                      (double)rates->used_bytes * rates->iops);
    const char *name = names[limit->is_v1 != 0][direction][by_count];

    path_unreverse(&limit->cgroup, judgement->limit_path);
    if (by_count)
        snprintf(judgement->limit_setting, sizeof(judgement->limit_setting), "%s %u", name,
                 rates->iops);
    else
        limits_word_size(judgement->limit_setting, name, rates->bps);
    return true;
}

static void name_file(const struct waited_file *file, char name[TARGET_NAME_BYTES])
{
    char whole[TARGET_NAME_BYTES + GIVEN_PATH_BYTES + sizeof("/...")] = "";
    const char *given = file->given;
    size_t length = strnlen(given, GIVEN_PATH_BYTES - 1);
    bool is_cut = length == GIVEN_PATH_BYTES - 1;

    if (given[0] != '/' && (file->path.length || file->path.whole))
        path_unreverse(&file->path, whole);
    if (whole[0] && given[0] == '.' && (length == 1 || given[1] == '/')) {
        given += MIN(length, 2);
        length -= MIN(length, 2);
    }

    char *end = strchr(whole, '\0');
    if (length && end > whole && end[-1] != '/')
        *end++ = '/';
    end = stpcpy(mempcpy(end, given, length), is_cut ? "..." : "");

    size_t kept = MIN((size_t)(end - whole), TARGET_NAME_BYTES - sizeof("..."));
    memcpy(stpcpy(name, end - kept > whole ? "..." : ""), end - kept, kept + 1);
}

static bool stall(struct judgement *judgement, enum reason reason, enum detail detail)
{
    judgement->reason = reason;
    judgement->detail = detail;
    judgement->verdict = VERDICT_STALLED;
    return true;
}

// These can come in any call, or on the way out of one, so the call's own target is no part of it.
static bool judge_memory(const struct wait_evidence *evidence, struct judgement *judgement)
{
    static const struct {
        const char *frames;
        enum detail detail;
        bool by_cgroup;
    } waits[] = {
        {"*mem_cgroup_handle_over_high", DETAIL_HIGH, true},
        {"try_to_free_mem_cgroup_pages", DETAIL_RECLAIM, true},
        {"mem_cgroup_oom_synchronize", DETAIL_NONE, true},
        {"try_to_compact_pages|compact_zone", DETAIL_COMPACTION, false},
        {"try_to_free_pages|*node_reclaim", DETAIL_RECLAIM, false},
    };

    FOR_EACH (wait, waits, ARRAY_LEN(waits)) {
        if (!stack_has_kernel_frame(evidence->clues.stack, wait->frames))
            continue;
        if (wait->by_cgroup)
            name_memory_limit(&evidence->limits.memory, judgement);

        const char *unnamed = wait->by_cgroup ? "its cgroup" : "the machine";
        snprintf(judgement->object, sizeof(judgement->object), "%s",
                 judgement->limit_path[0] ? judgement->limit_path : unnamed);
        return stall(judgement, REASON_MEMORY, wait->detail);
    }
    return false;
}

static bool is_swapping_in(const struct stack *stack)
{
    return stack_has_kernel_frame(stack, "do_swap_page|shmem_swapin*") &&
           !stack_has_kernel_frame(stack, "*migration_entry_wait*");
}

// After the thaw, only the function that asked for the lock tells it from others of its kind.
static bool waits_for_thaw(const struct clues *clues, const struct waited_file *file)
{
    const struct stack *stack = clues->stack;
    const struct frame *const *frames = stack->frames + stack->user_count;
    int lock = frames_find(frames, stack->kernel_count, "*percpu_down_read*|percpu_rwsem_wait");

    if (lock < 0 &&
        frames_find(clues->scheduler_frames, clues->scheduler_count, "*percpu_down_read*") >= 0)
        lock = (int)stack->kernel_count;
    return lock > 0 &&
           (file->is_frozen || frames_find(frames + lock - 1, 1, WRITE_ACCESS_FRAMES) >= 0);
}

static bool meets_io_limit(const struct wait_evidence *evidence, bool reads_cache,
                           struct judgement *judgement)
{
    enum call_kind call = evidence->clues.call;
    bool reads = reads_cache || call == CALL_READ;
    bool writes = !reads && (call == CALL_WRITE || call == CALL_SYNC);

    return (!writes && name_io_limit(&evidence->limits.io, IO_READ, judgement)) ||
           (!reads && name_io_limit(&evidence->limits.io, IO_WRITE, judgement));
}

// For a wait in state D. `reason` is that of a plain wait for the device.
static bool judge_storage(const struct wait_evidence *evidence, const struct waited_file *file,
                          enum reason reason, struct judgement *judgement)
{
    const struct stack *stack = evidence->clues.stack;

    if (waits_for_thaw(&evidence->clues, file))
        return stall(judgement, REASON_DISK, DETAIL_FROZEN_FS);
    if (stack_has_kernel_frame(stack, "balance_dirty_pages*")) {
        name_io_limit(&evidence->limits.io, IO_WRITE, judgement);
        return stall(judgement, REASON_DISK, DETAIL_DIRTY);
    }
    // Also one that queues for a lock or a page, behind another client.
    if (file->magic == FUSE_MAGIC)
        return stall(judgement, REASON_DISK, DETAIL_FUSE);
    if (file->magic == NFS_SUPER_MAGIC || stack_has_kernel_frame(stack, NFS_FRAMES))
        return stall(judgement, REASON_DISK, DETAIL_NFS);

    bool reads_cache = stack_has_kernel_frame(stack, PAGE_CACHE_READ_FRAMES);

    // Want of memory comes first: without it there would be no read to limit.
    if (reads_cache && file->evicted_pages > file->unread_pages) {
        name_memory_limit(&evidence->limits.memory, judgement);
        return stall(judgement, reason, DETAIL_REFAULT);
    }
    if (meets_io_limit(evidence, reads_cache, judgement) ||
        stack_has_kernel_frame(stack,
                               "blkcg_maybe_throttle_*|ioc_rqos_throttle|blkcg_iolatency_throttle"))
        return stall(judgement, reason, DETAIL_IO_LIMIT);
    return false;
}

// Spares the commonest waits any search of their frames.
static bool may_wait_for_storage(const struct wait_evidence *evidence, enum reason reason)
{
    if (reason == REASON_STOPPED)
        return false;
    return evidence->clues.state == 'D' || evidence->limits.file.source != FILE_UNKNOWN ||
           reason == REASON_DISK || reason == REASON_PAGE_FAULT;
}

bool limits_judge(const struct wait_evidence *evidence, struct judgement *judgement)
{
    static const struct waited_file no_file;
    const struct waited_file *file = &evidence->limits.file;
    const struct stack *stack = evidence->clues.stack;
    bool is_uninterruptible = evidence->clues.state == 'D';

    if (!may_wait_for_storage(evidence, judgement->reason))
        return false;
    if (is_uninterruptible && judge_memory(evidence, judgement))
        return true;
    if (is_uninterruptible && is_swapping_in(stack)) {
        name_memory_limit(&evidence->limits.memory, judgement);
        return stall(judgement, REASON_PAGE_FAULT, DETAIL_SWAP);
    }

    // A fault inside a call is not on the call's file.
    bool in_fault = stack_has_kernel_frame(stack, FAULT_FRAMES);
    if (file->source == FILE_UNKNOWN || in_fault != (file->source == FILE_BY_FAULT))
        file = &no_file;
    // The rules name a descriptor's file, where the mount would be wrong for any but a freeze.
    if (file != &no_file && (!file->is_frozen || waits_for_thaw(&evidence->clues, file)))
        name_file(file, judgement->object);
    if (judgement->reason == REASON_FILE_LOCK)
        return false;
    if (stack_has_kernel_frame(stack, FUSE_FRAMES))
        return stall(judgement, REASON_DISK, DETAIL_FUSE);
    return is_uninterruptible &&
           judge_storage(evidence, file, in_fault ? REASON_PAGE_FAULT : REASON_DISK, judgement);
}

void limits_judge_throttled(const struct limit_evidence *evidence, struct judgement *judgement)
{
    const struct cpu_limit *limit = &evidence->cpu;

    // The limit may have been lifted since.
    if (limit->kind == LIMIT_NONE || limit->quota_ns == UINT64_MAX)
        return;
    snprintf(judgement->limit_setting, sizeof(judgement->limit_setting), "%s %gms/%gms",
             limit->is_v1 ? "cpu.cfs_quota_us" : "cpu.max", (double)limit->quota_ns / 1e6,
             (double)limit->period_ns / 1e6);
}
