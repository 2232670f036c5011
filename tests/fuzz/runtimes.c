// SPDX-License-Identifier: GPL-2.0-or-later
// The readers of language runtimes, on real processes that are stopped. The input chooses one, and
// says which of the reads of its memory to corrupt, and how.
#include <dirent.h>
#include <err.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/hash.h"
#include "base/mem.h"
#include "runtimes/runtime_processes.h"
#include "symbols/symbols.h"
#include "tests/fuzz/fuzz.h"

#define MAX_THREADS 64
#define STACK_BYTES 32768

struct stopped_thread {
    pid_t tid;
    uint64_t registers[USER_REGISTER_WORDS];
    uint64_t futex;
    struct stack_memory stack;
    struct python_stack python;
};

// Each command prints a line once it is under way. $SUBJECTS is tests/live/subjects.
static struct subject {
    const char *command;
    pid_t pid;
    struct space *space;
    size_t count;
    struct stopped_thread threads[MAX_THREADS];
} subjects[] = {
    {.command = "exec /usr/bin/python3 $SUBJECTS/service.py deadlock Lock"},
    {.command = "exec java -XX:-UsePerfData -cp /usr/share/java/commons-pool2.jar "
                "$SUBJECTS/Service.java deadlock monitor reentrant"},
    {.command = "exec node $SUBJECTS/service.js read"},
    {.command = "exec fuzz/service-go 10"},
};

static struct runtime_processes marks;
static struct symbols *symbols;
static struct cursor input;
static unsigned calls_to_skip;
static size_t findings; // frames, names, locks and goroutines

static uint64_t corrupt(uint64_t word, uint64_t other, uint64_t random)
{
    const uint64_t choices[] = {0,        UINT64_MAX,  random,
                                other,    word + 8,    word ^ UINT64_C(1) << (random >> 58),
                                word - 1, random >> 56};

    return choices[(random >> 8) % ARRAY_LEN(choices)];
}

// Each three bytes of input are a number of calls to leave alone, a density, and a seed.
static int read_corrupted(void *space, struct memory_range *ranges, size_t count)
{
    int status = space_read_memory(space, ranges, count);

    if (!input.left || calls_to_skip--)
        return status;

    unsigned sparsity = 1 + cursor_u8(&input);
    uint64_t random = cursor_u8(&input);
    calls_to_skip = cursor_u8(&input);
    FOR_EACH (range, ranges, count) {
        for (size_t words = range->size / 8, i = 0; i < words; i++) {
            uint64_t word, other;

            random = hash_mix(random, i);
            memcpy(&word, (char *)range->out + 8 * i, 8);
            memcpy(&other, (char *)range->out + 8 * ((random >> 32) % words), 8);
            word = random % sparsity ? word : corrupt(word, other, hash_mix(random, 1));
            memcpy((char *)range->out + 8 * i, &word, 8);
        }
    }
    return status;
}

static uint64_t peek(const struct subject *subject, uint64_t address)
{
    uint64_t word;

    space_read_memory(subject->space, &(struct memory_range){address, 8, .out = &word}, 1);
    return word;
}

// What the kernel side would copy, for the thread whose pthread_t lies just above its stack.
static void copy_python(const struct subject *subject, const struct python_process *process,
                        struct stopped_thread *thread)
{
    const struct python_layout *at = &process->layout;
    struct python_stack *out = &thread->python;
    uint64_t state = peek(subject, peek(subject, process->interpreters) + at->first_thread);

    while (state && peek(subject, state + at->thread_id) - thread->stack.start > STACK_BYTES)
        state = peek(subject, state + at->next_thread);
    out->thread_state = state;

    uint64_t frame = peek(subject, state + at->current);
    frame = python_has_records(at) ? peek(subject, frame + at->frame_in_record) : frame;
    for (; frame && out->count < PYTHON_MAX_FRAMES; frame = peek(subject, frame + at->previous)) {
        uint64_t code = peek(subject, frame + at->code);

        out->outermost = frame;
        out->frames[out->count++] = (struct python_frame){
            code, python_instruction(at, code, peek(subject, frame + at->instruction)),
            python_check(peek(subject, peek(subject, code + at->name) + PYTHON_STRING_HASH),
                         peek(subject, code + at->file), peek(subject, code + at->first_line))};
    }
}

static void stop_thread(struct subject *subject, pid_t tid)
{
    struct stopped_thread *thread = &subject->threads[subject->count++];
    struct iovec vector = {thread->registers, sizeof(thread->registers)};
    uint8_t *bytes = mem_alloc(1, STACK_BYTES);
    struct registers registers;

    thread->tid = tid;
    if (ptrace(PTRACE_SEIZE, tid, NULL, PTRACE_O_EXITKILL) || ptrace(PTRACE_INTERRUPT, tid) ||
        waitpid(tid, NULL, __WALL) < 0 || ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &vector))
        err(1, "stop thread %d", tid);
    arch_load_registers(thread->registers, &registers);
    thread->futex = registers.values[ARCH_CALL_PUSHES ? 5 : 0]; // the first argument
    thread->stack = (struct stack_memory){registers.values[ARCH_SP], bytes, .size = STACK_BYTES};
    for (size_t at = 0; at < STACK_BYTES; at += 256)
        space_read_memory(subject->space,
                          &(struct memory_range){thread->stack.start + at, 256, .out = bytes + at},
                          1);
}

static void start(struct subject *subject)
{
    int input_ends[2], output_ends[2];
    char path[64];

    if (pipe(input_ends) || pipe(output_ends) || (subject->pid = fork()) < 0)
        err(1, "start a subject");
    if (!subject->pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(input_ends[0], STDIN_FILENO);
        dup2(output_ends[1], STDOUT_FILENO);
        execl("/bin/sh", "sh", "-c", subject->command, NULL);
        _exit(127);
    }
    close(output_ends[1]);
    if (read(output_ends[0], path, 1) != 1)
        errx(1, "this failed: %s", subject->command);
    // Nothing says when its threads have reached their waits.
    usleep(300000);
    subject->space = space_create(symbols, subject->pid);
    space_read_proc(subject->space);
    snprintf(path, sizeof(path), "/proc/%d/task", subject->pid);

    DIR *tasks = opendir(path);
    for (const struct dirent *entry; subject->count < MAX_THREADS && (entry = readdir(tasks));)
        if (entry->d_name[0] != '.')
            stop_thread(subject, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(tasks);
}

static bool always(const struct thread_moment *moment)
{
    (void)moment;
    return true;
}

static bool visit(void *space, const struct goroutine *goroutine)
{
    if (goroutine->state != GOROUTINE_RUNNING)
        trace_unref(space_unwind_from(space, &goroutine->registers, &goroutine->stack));
    return ++findings % 2;
}

static void read_thread(struct runtime_processes *processes, struct subject *subject,
                        struct stopped_thread *thread, bool is_open)
{
    const struct reader_type *type = runtime_processes_type(processes, subject->space);
    struct thread_moment moment = {UINT64_MAX / 2,          0,
                                   thread->futex,           thread->tid,
                                   is_open ? always : NULL, &thread->python,
                                   thread->registers,       thread->stack};
    struct runtime_lock lock;
    struct trace_names names;
    struct runtime_reader *reader;

    if (runtime_processes_enter(processes, subject->space, subject->pid, &moment, &reader))
        return;
    if (type->visit_goroutines) {
        type->visit_goroutines(reader, visit, subject->space);
        return;
    }
    if (reader->python && !thread->python.interpreters) {
        thread->python.interpreters = reader->python->interpreters;
        copy_python(subject, reader->python, thread);
    }

    struct trace *trace =
        space_unwind(symbols, subject->space,
                     &(struct user_stack){thread->registers, thread->stack.bytes,
                                          thread->stack.size, .walker = &reader->walker});
    trace_names(trace, NAMING_NOW, &names);
    FOR_EACH (frame, names.frames, names.count)
        findings += frame_is_managed(*frame);
    trace_unref(trace);
    findings += type->find_lock && type->find_lock(reader, &lock);
    findings += type->holds_gil && type->holds_gil(reader);
    findings += runtime_processes_name_thread(processes, thread->tid) != NULL;
}

static void read_all(struct subject *subject)
{
    struct runtime_processes processes;

    runtime_processes_init(&processes);
    processes.source = read_corrupted;
    for (int is_open = 1; is_open >= 0; is_open--)
        FOR_EACH (thread, subject->threads, subject->count)
            read_thread(&processes, subject, thread, is_open);
    runtime_processes_trim(&processes);
    runtime_processes_deinit(&processes);
    symbols_trim(symbols);
}

static void start_all(void)
{
    runtime_processes_init(&marks);
    symbols =
        symbols_create(&(struct symbols_options){.without_helper = true, .marks = marks.marks});
    FOR_EACH (subject, subjects, ARRAY_LEN(subjects)) {
        start(subject);
        findings = 0;
        read_all(subject);
        if (findings < 5)
            errx(1, "there is nothing to corrupt in: %s", subject->command);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!symbols)
        start_all();
    input = cursor_over(data, size);

    struct subject *subject = &subjects[cursor_u8(&input) % ARRAY_LEN(subjects)];
    calls_to_skip = cursor_u8(&input);
    calls_to_skip <<= cursor_u8(&input) % 4;
    read_all(subject);
    return 0;
}
