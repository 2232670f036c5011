// SPDX-License-Identifier: GPL-2.0-or-later
// What a goroutine waits for.
#include "base/mem.h"
#include "runtimes/readers/reader.h"
#include "runtimes/runtime.h"

#define ON_NETWORK "runtime.netpollblock"
#define STALL_FOR(reason, why) OUTCOME(reason, STALLED, .detail = DETAIL_##why)

// The last one holds always.
static const struct wait_rule goroutine_rules[] = {
    {STALL(GC), .user = "runtime.gcAssistAlloc|runtime.gcWaitOnMark|runtime.gcStart"},
    {STALL(LOCK), .user = "sync.(*Mutex).lockSlow|internal/sync.(*Mutex).lockSlow|"
                          "sync.(*RWMutex).*|sync.runtime_SemacquireMutex|"
                          "sync.runtime_SemacquireRWMutex*"},
    {UNSURE(CHILD), .user = "sync.(*WaitGroup).Wait|os.(*Process).wait|os.(*Process).Wait"},
    {STALL_FOR(SOCKET, DNS), .user = "net.(*Resolver).lookupIPAddr|net.(*Resolver).exchange"},
    {STALL_FOR(SOCKET, CONNECT), .library = ON_NETWORK, .user = "net.(*netFD).connect"},
    {STALL_FOR(SOCKET, SEND), .library = ON_NETWORK, .user = "net.(*netFD).Write"},
    {STALL_FOR(SOCKET, REPLY), .library = "runtime.selectgo",
     .caller = "net/http.(*persistConn).roundTrip|*ClientConn).roundTrip|*ClientConn).RoundTrip"},
    {STALL_FOR(CONDITION, EXHAUSTED_POOL), .library = "runtime.selectgo",
     .caller = "database/sql.(*DB).conn|net/http.(*Transport).getConn"},
    {IDLE(SOCKET), .library = ON_NETWORK,
     .user = "net.(*netFD).accept|net/http.(*connReader).backgroundRead|"
             "net/http.(*persistConn).readLoop|net/http.(*conn).readRequest"},
    {IDLE(CONDITION), .library = "runtime.selectgo",
     .caller = "net/http.(*persistConn).writeLoop|net/http.(*persistConn).readLoop|"
               "database/sql.(*DB).connectionOpener|database/sql.(*DB).connectionCleaner"},
    {UNSURE(SOCKET), .library = ON_NETWORK, .user = "net.(*netFD).*"},
    {UNSURE(POLL), .library = ON_NETWORK},
    {IDLE(SIGNAL), .user = "os/signal.signal_recv"},
    {STALL(FILE_LOCK), .user = "syscall.Flock|syscall.FcntlFlock|*/unix.Flock"},
    {STALL(DISK), .user = "syscall.Fsync|syscall.Fdatasync"},
    {UNSURE(SLEEP), .library = "time.Sleep"},
    {UNSURE(CONDITION), .library = "runtime.chanrecv|runtime.chansend|runtime.selectgo|"
                                   "runtime.block|sync.runtime_notifyListWait|runtime.semacquire1"},
    {UNSURE(OTHER), .states = NULL},
};

const struct runtime runtime_go = {.reader = &reader_go};

// From 1.20 on, a server's connection peeks for its next request. A handler can peek too.
static bool awaits_request(const struct stack *stack)
{
    int peek = stack_find_innermost(stack, "bufio.(*Reader).Peek");

    return peek > 0 && stack_find_innermost(stack, "net/http.(*conn).serve") == peek - 1;
}

const struct rule_outcome *go_classify(const struct stack *stack)
{
    static const struct wait_rule between_requests = {IDLE(SOCKET)};

    if (awaits_request(stack))
        return &between_requests.outcome;
    return wait_rules_apply(goroutine_rules, ARRAY_LEN(goroutine_rules),
                            &(struct clues){.stack = stack});
}

bool go_is_system_goroutine(const struct stack *stack)
{
    FOR_EACH (frame, stack->frames, stack->user_count)
        if (frames_find(frame, 1, "runtime.*|unique.*") < 0)
            return false;
    return !stack->cut;
}
