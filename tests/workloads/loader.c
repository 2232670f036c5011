// SPDX-License-Identifier: GPL-2.0-or-later
// loader: for each line, replaces its BPF program with a new one, which it keeps busy by test runs.
// The programs are named turn_1, turn_2 and so on, and are attached to nothing.
#include <linux/bpf.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

#define STEPS 1000
#define RUNS_PER_CALL 2000

static int call_bpf(enum bpf_cmd command, union bpf_attr *attr)
{
    int result = (int)syscall(SYS_bpf, command, attr, sizeof(*attr));

    require(result >= 0, "bpf");
    return result;
}

static int load(int turn)
{
    struct bpf_insn code[STEPS] = {{.code = BPF_ALU64 | BPF_MOV, .imm = turn}};
    union bpf_attr attr;

    for (int i = 1; i < STEPS - 1; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL, .imm = 0x1357};
    code[STEPS - 1].code = BPF_JMP | BPF_EXIT;
    memset(&attr, 0, sizeof(attr));
    attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    attr.insn_cnt = STEPS;
    attr.insns = (uintptr_t)code;
    attr.license = (uintptr_t) "GPL";
    snprintf(attr.prog_name, sizeof(attr.prog_name), "turn_%d", turn % 1000);
    return call_bpf(BPF_PROG_LOAD, &attr);
}

static void run_until_input(int program)
{
    const char packet[64] = {0};
    union bpf_attr attr;

    do {
        memset(&attr, 0, sizeof(attr));
        attr.test.prog_fd = program;
        attr.test.data_in = (uintptr_t)packet;
        attr.test.data_size_in = sizeof(packet);
        attr.test.repeat = RUNS_PER_CALL;
        call_bpf(BPF_PROG_TEST_RUN, &attr);
    } while (!poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0));
}

int main(void)
{
    report_ready_and_wait();
    for (int turn = 1;; turn++) {
        int program = load(turn);

        report("\"name\": \"turn_%d\"", turn);
        run_until_input(program);
        close(program);
        await_line();
    }
}
