// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/stacks/wait_details.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/mem.h"
#include "runtimes/futex.h"
#include "verdicts/classify.h"

#define MAX_RULINGS 8192
// A condition's or a rwlock's futex lies this far into it at most.
#define MAX_FUTEX_OFFSET 56

// What the rules say of one set of clues.
struct ruling {
    const struct rule_outcome *outcome;
    bool is_in_callback;
};

void wait_details_deinit(struct wait_details *details)
{
    text_unref(details->user_rules.stall);
    text_unref(details->user_rules.idle);
    text_pool_deinit(&details->texts);
    table_deinit_with(&details->rulings, free);
}

void wait_details_trim(struct wait_details *details)
{
    text_pool_sweep(&details->texts);
}

static const struct text *own(struct wait_details *details, const char *chars, size_t length)
{
    return text_ref(text_intern(&details->texts, chars, length));
}

struct resolved_peer wait_details_peer(struct wait_details *details, const struct task_name *task,
                                       enum peer_role role)
{
    return (struct resolved_peer){
        .peer = {.pid = task->pid,
                 .tid = task->tid,
                 .comm = own(details, task->comm, strnlen(task->comm, COMM_BYTES)),
                 .role = role},
        .slot = task->slot,
        .generation = task->generation,
        .share = 1,
    };
}

static void note_futex(struct wait_details *details, uint64_t address, struct space *space,
                       struct wait_findings *findings)
{
    char number[24];

    findings->target =
        own(details, number, (size_t)snprintf(number, sizeof(number), "%#llx", (__u64)address));
    if (space)
        findings->futex = space_find_variable(space, address);
}

bool wait_details_name_target(struct wait_details *details, struct wait_findings *findings,
                              enum naming naming)
{
    const struct text *symbol;

    if (!variable_name(findings->futex, naming, &symbol))
        return false;
    if (!symbol)
        return true;

    const char *offset = strrchr(symbol->chars, '+');
    bool is_near_start =
        offset && !strncmp(offset, "+0x", 3) && strtoul(offset, NULL, 16) < MAX_FUTEX_OFFSET;

    findings->start_length = is_near_start ? (size_t)(offset - symbol->chars) : symbol->length;

    findings->target_has_symbol = true;
    text_assign(&findings->target, text_intern(&details->texts, symbol->chars, symbol->length));
    if (!strncmp(symbol->chars, "_PyRuntime+", strlen("_PyRuntime+")))
        findings->evidence.clues.target = TARGET_PYTHON_RUNTIME;
    text_unref(symbol);
    return true;
}

void wait_findings_deinit(struct wait_findings *findings)
{
    text_unref(findings->target);
    variable_release(findings->futex);
}

static void explain_call(struct wait_details *details, const struct capture *capture,
                         struct space *space, bool outside_glibc, struct resolved_wait *resolved,
                         struct wait_findings *findings)
{
    const struct call *call = &capture->call;
    char name[TARGET_NAME_BYTES];

    findings->evidence.call = *call;
    findings->evidence.sockets = capture->sockets;
    findings->evidence.limits = capture->limits;
    findings->evidence.is_open = capture->type == CAPTURE_OPEN_WAIT;
    findings->awaited = capture->awaited;
    if (findings->evidence.is_open && capture->asleep_ns && capture->asleep_ns < capture->time_ns)
        resolved->last_ran_ns = capture->time_ns - capture->asleep_ns;
    findings->evidence.clues = (struct clues){
        .call = call_kind_of(call),
        .target = call_target_kind(call),
        .state = capture->letter,
        .in_iowait = capture->flags & CAPTURE_IN_IOWAIT,
        .kernel_thread = capture->flags & CAPTURE_KERNEL_THREAD,
        .main_thread = capture->task.tid == capture->task.pid,
    };
    if (findings->evidence.clues.target == TARGET_PIPE &&
        findings->evidence.clues.call == CALL_READ && call->arguments[0] == STDIN_FILENO)
        findings->evidence.clues.target = TARGET_STANDARD_INPUT;
    if (findings->evidence.clues.call == CALL_FUTEX && outside_glibc)
        findings->evidence.clues.target = musl_futex_kind(capture);
    if (findings->evidence.clues.call == CALL_FUTEX &&
        findings->evidence.clues.target != TARGET_THREAD) {
        note_futex(details, call->arguments[0], space, findings);
        resolved->lock =
            (struct lock_reading){call->arguments[0], .timed = futex_has_timeout(call)};
    } else if (call_name_target(call, name)) {
        findings->target = own(details, name, strlen(name));
    }
    if (resolved->lock.address && capture->flags & CAPTURE_STILL_WAITED && !outside_glibc)
        resolved->sampled_owner = glibc_mutex_owner(call);
    // Once the wait has ended, the mutex has another owner or none.
    if (resolved->lock.address && capture->type == CAPTURE_OPEN_WAIT) {
        resolved->lock.read_ns = capture->time_ns;
        if (!outside_glibc || futex_inherits_priority(call))
            resolved->lock.owner = glibc_mutex_owner(call);
    }
}

static void take_runtime_lock(struct wait_details *details, const struct runtime_lock *lock,
                              struct resolved_wait *resolved, struct wait_findings *findings)
{
    wait_findings_deinit(findings);
    findings->futex = (struct variable){0};
    findings->target = own(details, lock->name, strlen(lock->name));
    findings->evidence.clues.target = TARGET_RUNTIME_LOCK;
    resolved->lock =
        (struct lock_reading){lock->address ?: resolved->lock.address, lock->read_ns, lock->owner,
                              resolved->lock.timed && !lock->is_polled, lock->is_polled};
}

// The caller owns it; NULL for none.
static const struct text *name_limit(struct wait_details *details,
                                     const struct judgement *judgement)
{
    char limit[sizeof(judgement->limit_setting) + sizeof(judgement->limit_path)];

    if (!judgement->limit_path[0])
        return NULL;
    return own(details, limit,
               (size_t)snprintf(limit, sizeof(limit), "%s\t%s", judgement->limit_setting,
                                judgement->limit_path));
}

static void explain_queueing(struct wait_details *details, const struct capture *capture,
                             struct resolved_wait *resolved)
{
    const struct preemptor_list *preemptors = &capture->preemptors;
    struct cause *cause = &resolved->causes[KIND_QUEUED];
    size_t count = preemptors->covered_ns ? MIN(preemptors->count, RECENT_TIMESLICES) : 0;

    cause->kind = KIND_QUEUED;
    cause->reason = capture->wait.booking & (BOOKED_AFTER_SLEEP | BOOKED_AFTER_BIRTH)
                        ? REASON_WAKEUP
                        : REASON_PREEMPTED;
    if (capture->throttled_by.length || capture->throttled_by.whole) {
        struct judgement judgement = {.reason = REASON_THROTTLED};

        path_unreverse(&capture->throttled_by, judgement.limit_path);
        limits_judge_throttled(&capture->limits, &judgement);
        cause->reason = REASON_THROTTLED;
        cause->object = own(details, judgement.limit_path, strlen(judgement.limit_path));
        cause->limit = name_limit(details, &judgement);
    }
    // With room for the waker.
    resolved->peers = mem_alloc(count + 1, sizeof(struct resolved_peer));
    FOR_EACH (preemptor, preemptors->entries, count) {
        struct resolved_peer *other = &resolved->peers[resolved->peer_count++];
        const struct wait_span *span = &capture->wait.span;

        *other = wait_details_peer(details, &preemptor->name, PEER_PREEMPTOR);
        other->share = (double)preemptor->ns / (double)preemptors->covered_ns;
        // Only the last turns are remembered, and stand for the earlier ones.
        other->peer.estimated = preemptors->covered_ns < span->end_ns - span->woken_ns;
    }
}

void wait_details_from_capture(struct wait_details *details, const struct capture *capture,
                               struct space *space, const struct trace *trace,
                               const struct runtime_lock *lock, struct resolved_wait *resolved,
                               struct wait_findings *findings)
{
    char command_line[COMMAND_LINE_BYTES];
    size_t length = command_line_of(capture, command_line);

    *findings = (struct wait_findings){.slept = capture->wait.booking & BOOKED_AFTER_SLEEP};
    *resolved = (struct resolved_wait){
        .wait = capture->wait,
        .generation = capture->generation,
        .type = RESOLVED_COMMAND,
        .captured_ns = capture->time_ns,
        .command_line = length ? own(details, command_line, length) : NULL,
    };
    if (capture->type == CAPTURE_COMMAND)
        return;
    resolved->type = capture->type == CAPTURE_OPEN_WAIT ? RESOLVED_OPEN : RESOLVED_ENDED;
    resolved->place = capture->type == CAPTURE_ENDED_WAIT ? capture->place : 0;
    if (findings->slept)
        explain_call(details, capture, space, trace_ends_outside_glibc(trace), resolved, findings);
    if (lock)
        take_runtime_lock(details, lock, resolved, findings);
    explain_queueing(details, capture, resolved);
}

static const struct ruling *apply_rules(struct wait_details *details, const struct clues *clues)
{
    uint64_t facts = (uint64_t)clues->call << 24 | (uint64_t)clues->target << 16 |
                     (uint64_t)(uint8_t)clues->state << 8 | (uint64_t)clues->main_thread << 2 |
                     (uint64_t)clues->in_iowait << 1 | clues->kernel_thread;
    uint64_t hash = hash_mix(clues->stack->hash, facts);

    FOR_EACH (frame, clues->scheduler_frames, clues->scheduler_count)
        hash = hash_mix(hash, (*frame)->name->hash);

    struct ruling *ruling = table_get(&details->rulings, hash);
    if (ruling)
        return ruling;
    if (details->rulings.count >= MAX_RULINGS)
        table_deinit_with(&details->rulings, free);
    ruling = NEW(struct ruling);
    *ruling = (struct ruling){classify_blocked(clues), classify_is_in_callback(clues->stack)};
    table_add(&details->rulings, hash, ruling);
    return ruling;
}

// A mutex begins with its futex, so its offset tells it from the other members of a structure.
static const struct text *name_object(struct wait_details *details,
                                      const struct wait_findings *findings,
                                      const struct rule_outcome *outcome)
{
    bool is_mutex =
        outcome->reason == REASON_LOCK && findings->evidence.clues.target == TARGET_MUTEX;

    if (!findings->target_has_symbol || is_mutex)
        return text_ref(findings->target);
    return own(details, findings->target->chars, findings->start_length);
}

static void explain_blocking(struct wait_details *details, const struct wait_findings *findings,
                             struct resolved_wait *resolved)
{
    const struct ruling *ruling = apply_rules(details, &findings->evidence.clues);
    const struct rule_outcome *outcome = ruling->outcome;
    struct judgement judgement = {outcome->reason, outcome->verdict, .detail = outcome->detail};
    struct cause *cause = &resolved->causes[KIND_BLOCKED];

    if (!limits_judge(&findings->evidence, &judgement) && !outcome->detail)
        network_judge(&findings->evidence, &judgement);
    if (ruling->is_in_callback)
        classify_callback(&judgement);
    classify_by_user_rules(&details->user_rules, findings->evidence.clues.stack, &judgement);
    cause->reason = judgement.reason;
    cause->detail = judgement.detail;
    cause->limit = name_limit(details, &judgement);
    cause_set_verdict(cause, judgement.verdict);

    // An address tells a lock from another, but would only keep idle threads from folding.
    bool is_useful =
        !resolved->lock.address || findings->target_has_symbol || cause->reason == REASON_LOCK;
    const char *object = judgement.object[0] ? judgement.object : outcome->object;

    if (object)
        cause->object = own(details, object, strlen(object));
    else if (outcome->names_target && is_useful)
        cause->object = name_object(details, findings, outcome);
    // An ended wait for a lock that has no name still shows that its process is contended.
    if (cause->reason != REASON_LOCK || (!outcome->names_target && findings->evidence.is_open))
        resolved->lock = (struct lock_reading){0};
    resolved->leads = leads_create(&findings->evidence, &findings->awaited, cause, &details->texts);
}

void wait_details_from_stack(struct wait_details *details, const struct stack *stack,
                             const struct kernel_stack *kernel, struct wait_findings *findings,
                             struct resolved_wait *resolved)
{
    struct clues *clues = &findings->evidence.clues;

    resolved->causes[KIND_BLOCKED].stack = stack_ref(stack);
    resolved->causes[KIND_QUEUED].stack = stack_ref(stack);
    clues->stack = stack;
    clues->scheduler_frames = kernel->scheduler_frames;
    clues->scheduler_count = kernel->scheduler_count;
    if (findings->slept)
        explain_blocking(details, findings, resolved);
}
