// SPDX-License-Identifier: GPL-2.0-or-later
#include "process/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/mem.h"
#include "process/inheritance.h"
#include "process/message.h"
#include "process/privilege.h"
#include "process/relay.h"

struct command {
    char *const *argv;
    pid_t pid;
    int pidfd;
    // A byte releases the child, and the errno of a failed exec comes back. -1 once it is used.
    int gate;
    int status;
    struct relay relay;
};

// What the user has redirected stays as it is.
static void leave_terminal(int output)
{
    int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);

    // Unlike setsid(), this keeps it in the job, so Ctrl-C and Ctrl-Z still reach it.
    if (terminal >= 0)
        ioctl(terminal, TIOCNOTTY);
    if (isatty(STDIN_FILENO))
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    if (isatty(STDERR_FILENO))
        dup2(output, STDERR_FILENO);
}

static int status_of_exec_error(int code)
{
    return code == ENOENT || code == ENOTDIR ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
}

static _Noreturn void run_child(const struct command *command, enum command_streams streams,
                                int gate)
{
    char go;

    if (streams == COMMAND_CAPTURED) {
        close(command->relay.control);
        leave_terminal(command->relay.input);
    } else if (streams == COMMAND_STDOUT_TO_STDERR) {
        dup2(STDERR_FILENO, STDOUT_FILENO);
    }
    inheritance_restore();
    privilege_return_to_user();
    if (read(gate, &go, 1) != 1)
        _exit(STATUS_FAILED_BESIDE_COMMAND);
    execvp(command->argv[0], command->argv);

    int code = errno;

    send(gate, &code, sizeof(code), MSG_NOSIGNAL);
    _exit(status_of_exec_error(code));
}

static int fork_child(struct command *command, enum command_streams streams)
{
    int gate[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate))
        return -errno;
    command->gate = gate[0];
    command->pid = fork();
    if (command->pid == 0) {
        close(gate[0]);
        run_child(command, streams, gate[1]);
    }
    // Were it left ignored, the kernel would discard the exit status.
    signal(SIGCHLD, SIG_DFL);
    if (command->pid > 0)
        command->pidfd = (int)syscall(SYS_pidfd_open, command->pid, 0);

    int result = command->pidfd < 0 ? -errno : 0;

    close(gate[1]);
    return result;
}

int command_create(char *const *argv, enum command_streams streams, struct command **out,
                   struct error *error)
{
    struct command *command = NEW(struct command);

    *command =
        (struct command){.argv = argv, .pidfd = -1, .gate = -1, .status = -1, .relay = {-1, -1}};

    int result = streams == COMMAND_CAPTURED ? relay_start(&command->relay) : 0;

    if (!result)
        result = fork_child(command, streams);
    if (command->relay.input >= 0)
        close(command->relay.input);
    if (result) {
        command_destroy(command);
        return error_set(error, result,
                         "cannot make a process for %.200s: %s; check 'ulimit -u' and 'ulimit -n'",
                         argv[0], strerror(-result));
    }
    *out = command;
    return 0;
}

pid_t command_pid(const struct command *command)
{
    return command->pid;
}

static void reap(struct command *command, int flags)
{
    int status;

    if (command->status < 0 && command->pid > 0 &&
        TEMP_FAILURE_RETRY(waitpid(command->pid, &status, flags)) > 0)
        command->status =
            WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNAL_BASE + WTERMSIG(status);
}

int command_release(struct command *command, struct error *error)
{
    int code = 0;

    // If a signal has ended the child meanwhile, its status says so.
    if (send(command->gate, "", 1, MSG_NOSIGNAL) == 1)
        (void)!TEMP_FAILURE_RETRY(recv(command->gate, &code, sizeof(code), MSG_WAITALL));
    close(command->gate);
    command->gate = -1;
    if (!code)
        return 0;
    reap(command, 0);
    return error_set(
        error, -code, "cannot run %.300s: %s; check %s", command->argv[0], strerror(code),
        status_of_exec_error(code) == STATUS_NOT_FOUND ? "its name, and PATH, which sudo changes"
                                                       : "that it is an executable file");
}

int command_fd(const struct command *command)
{
    return command->pidfd;
}

int command_status(struct command *command)
{
    reap(command, WNOHANG);
    return command->status;
}

void command_show_output(struct command *command)
{
    relay_end(&command->relay);
}

void command_destroy(struct command *command)
{
    if (!command)
        return;
    if (command->gate >= 0) {
        shutdown(command->gate, SHUT_WR);
        close(command->gate);
        reap(command, 0);
    }
    command_show_output(command);
    if (command->pidfd >= 0)
        close(command->pidfd);
    free(command);
}
