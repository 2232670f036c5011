// SPDX-License-Identifier: GPL-2.0-or-later
// CPython: its global lock, its pools and asyncio.
#include "base/mem.h"
#include "runtimes/readers/reader.h"
#include "runtimes/runtime.h"

static const struct wait_rule rules[] = {
    // For a version that cannot be read. take_gil has no name in a stripped interpreter.
    {STALL_ON(LOCK, CPYTHON_GIL), .targets = ANY_FUTEX, .library = "take_gil|drop_gil"},
    {STALL_ON(LOCK, CPYTHON_GIL), .targets = ANY_FUTEX, .library = "pthread_cond_*",
     .caller = "PyEval_RestoreThread|PyEval_SaveThread|PyEval_AcquireThread|PyGILState_Ensure|"
               "_PyEval_EvalFrameDefault|_Py_HandlePending|_PyThreadState_Attach"},
    {STALL_ON(LOCK, CPYTHON_GIL), .targets = ONE(TARGET_PYTHON_RUNTIME),
     .library = "*pthread_cond_*|*pthread_mutex_*"},

    {OUTCOME(CONDITION, STALLED, .detail = DETAIL_EXHAUSTED_POOL), .targets = ANY_FUTEX,
     .top = "wait@/threading.py",
     .user = "_do_get@/sqlalchemy/pool/impl.py|_get_conn@/urllib3/connectionpool.py|"
             "get_connection@/redis/connection.py|getconn@/psycopg_pool/pool.py|"
             "_get_socket@/pymongo/pool.py"},
    {IDLE(CONDITION), .targets = ANY_FUTEX, .top = "_worker@/concurrent/futures/thread.py"},
    {IDLE(CHILD), .targets = ANY_FUTEX, .top = "_shutdown@/threading.py"},
    {UNSURE(CHILD), .targets = ANY_FUTEX,
     .top = "_wait_for_tstate_lock@/threading.py|join@/threading.py"},
};

static bool is_in_callback(const struct stack *stack)
{
    return stack_find_innermost(stack, "_run@/asyncio/events.py") >
           stack_find_innermost(stack, "_run_once@/asyncio/base_events.py");
}

const struct runtime runtime_cpython = {RULES(rules), &reader_cpython, is_in_callback};
