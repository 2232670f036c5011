// SPDX-License-Identifier: GPL-2.0-or-later
// CPython's global interpreter lock.
#include "runtimes/cpython.h"

#include <string.h>

#include "base/mem.h"
#include "runtimes/runtime.h"

#define GIL "Python GIL"

static const struct wait_rule rules[] = {
    // take_gil is static, and so has no name in a stripped interpreter.
    {STALL_ON(LOCK, GIL), .library = "take_gil|drop_gil"},
    {STALL_ON(LOCK, GIL), .targets = ANY_FUTEX, .library = "pthread_cond_*",
     .caller = "PyEval_RestoreThread|PyEval_SaveThread|PyEval_AcquireThread|PyGILState_Ensure|"
               "_PyEval_EvalFrameDefault|_Py_HandlePending|_PyThreadState_Attach"},
    {STALL_ON(LOCK, GIL), .targets = ONE(TARGET_PYTHON_RUNTIME),
     .library = "*pthread_cond_*|*pthread_mutex_*"},
};

const struct runtime runtime_cpython = {rules, ARRAY_LEN(rules)};

bool cpython_is_gil(const struct text *lock)
{
    return !strcmp(text_chars(lock), GIL);
}
