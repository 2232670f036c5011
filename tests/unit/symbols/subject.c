// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/symbols/subject.h"

#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/mem.h"
#include "symbols/elf/arch.h"

int subject_setup(void **state)
{
    struct subject *subject = NEW(struct subject);

    *state = subject;
    subject->symbols = symbols_create(&(struct symbols_options){0});
    snprintf(subject->directory, sizeof(subject->directory), "/tmp/perftop-symbols-XXXXXX");
    return mkdtemp(subject->directory) ? chdir(subject->directory) : -1;
}

int subject_teardown(void **state)
{
    struct subject *subject = *state;

    subject_kill(subject);
    space_destroy(subject->space);
    symbols_destroy(subject->symbols);
    int result = chdir("/");

    shell("rm -rf %s", subject->directory);
    free(subject);
    return result;
}

void shell(const char *format, ...)
{
    char command[4096];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(command, sizeof(command), format, arguments);
    va_end(arguments);
    if (system(command) != 0) // NOLINT(cert-env33-c)
        fail_msg("failed: %s", command);
}

void require_program(const char *name)
{
    char command[64];

    snprintf(command, sizeof(command), "command -v %s >/dev/null", name);
    if (system(command) == 0) // NOLINT(cert-env33-c)
        return;
    print_message("%s is not installed\n", name);
    assert_null(getenv("CI"));
    skip();
}

void subject_kill(struct subject *subject)
{
    if (!subject->pid)
        return;
    kill(subject->pid, SIGKILL);
    // Its traced threads must be reaped first. The helper is a child too, and stays.
    for (pid_t reaped = 0; reaped >= 0 && reaped != subject->pid;)
        reaped = waitpid(-1, NULL, __WALL);
    subject->pid = 0;
}

// Returns the signal that it should be resumed with.
static long await_stop(const struct subject *subject)
{
    int status;

    assert_int_equal(waitpid(subject->pid, &status, 0), subject->pid);
    assert_true(WIFSTOPPED(status));
    return (WSTOPSIG(status) & 0x7f) == SIGTRAP ? 0 : WSTOPSIG(status);
}

void subject_start(struct subject *subject, const char *mode)
{
    subject_kill(subject);
    subject->pid = fork();
    if (!subject->pid) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execl("./program", "program", mode, NULL);
        _exit(127);
    }
    await_stop(subject);
    ptrace(PTRACE_SETOPTIONS, subject->pid, NULL, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
}

void subject_run_to(struct subject *subject, long call, long other_call)
{
    struct __ptrace_syscall_info info = {0};
    long pending = 0;

    while (info.op != PTRACE_SYSCALL_INFO_ENTRY ||
           ((long)info.entry.nr != call && (long)info.entry.nr != other_call)) {
        ptrace(PTRACE_SYSCALL, subject->pid, NULL, pending);
        pending = await_stop(subject);
        assert_true(ptrace(PTRACE_GET_SYSCALL_INFO, subject->pid, sizeof(info), &info) > 0);
    }
    subject_copy_stack(subject, subject->pid);
    subject_read_mappings(subject);
}

void subject_run(struct subject *subject, const char *mode)
{
    subject_start(subject, mode);
    subject_run_to(subject, SYS_getppid, SYS_getppid);
}

void subject_step(struct subject *subject)
{
    ptrace(PTRACE_SINGLESTEP, subject->pid, NULL, NULL);
    await_stop(subject);
    subject_copy_stack(subject, subject->pid);
}

void subject_copy_stack(struct subject *subject, pid_t tid)
{
    struct iovec vector = {subject->registers, sizeof(subject->registers)};
    struct registers registers = {0};
    char path[32];

    assert_int_equal(ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &vector), 0);
    arch_load_registers(subject->registers, &registers);
    snprintf(path, sizeof(path), "/proc/%d/mem", tid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size =
        pread(fd, subject->bytes, sizeof(subject->bytes), (off_t)registers.values[ARCH_SP]);

    close(fd);
    assert_true(size > 0);
    subject->stack = (struct user_stack){subject->registers, subject->bytes, .size = size};
}

void subject_read_mappings(struct subject *subject)
{
    space_destroy(subject->space);
    subject->space = space_create(subject->symbols, subject->pid);
    assert_int_equal(space_read_proc(subject->space), 0);
}

const char *subject_names(struct subject *subject)
{
    struct trace *trace = space_unwind(subject->symbols, subject->space, &subject->stack);
    FILE *out = fmemopen(subject->names, sizeof(subject->names), "w");
    struct trace_names names;

    subject->names[0] = '\0';
    assert_true(trace_names(trace, NAMING_WAIT, &names));
    fputs(names.cut ? "...;" : "", out);
    for (size_t i = 0; i < names.count; i++)
        fprintf(out, "%s%s", i ? ";" : "", names.frames[i]->name->chars);
    fclose(out);
    trace_unref(trace);
    return subject->names;
}

void assert_stack(struct subject *subject, const char *pattern)
{
    if (fnmatch(pattern, subject_names(subject), FNM_EXTMATCH))
        fail_msg("%s is not %s", subject->names, pattern);
}
