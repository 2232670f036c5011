// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the system call that a thread is really in, as a 64-bit program would first have made it.
#pragma once

#include <asm/unistd.h>

#include "bpf/base/kernel.h"
#include "bpf/contract/shared.h"

#define FUTEX_COMMAND_MASK 0x7f
#define FUTEX_COMMAND_WAIT 0
#define FUTEX_COMMAND_WAIT_BITSET 9
#define NO_SYSTEM_CALL (-1)

#ifdef __TARGET_ARCH_x86
#define I386_SOCKETCALL 102
// socketcall()'s own numbers stand after the last system call.
#define SOCKETCALL(number) (480 + (number))
#define SOCKETCALLS 32
#define AS(name) (__NR_##name + 1)

// The i386 calls that can wait, each as 1 + the number of a 64-bit call with the same first
// arguments.
static const __u16 i386_calls[SYSTEM_CALLS] = {
    [0] = AS(restart_syscall),
    [3] = AS(read),
    [4] = AS(write),
    [5] = AS(open),
    [7] = AS(wait4),
    [10] = AS(unlink),
    [29] = AS(pause),
    [33] = AS(access),
    [36] = AS(sync),
    [38] = AS(rename),
    [39] = AS(mkdir),
    [40] = AS(rmdir),
    [54] = AS(ioctl),
    [55] = AS(fcntl),
    [93] = AS(ftruncate),
    [114] = AS(wait4),
    [118] = AS(fsync),
    [120] = AS(clone),
    [140] = AS(lseek),
    [142] = AS(select),
    [143] = AS(flock),
    [144] = AS(msync),
    [145] = AS(readv),
    [146] = AS(writev),
    [148] = AS(fdatasync),
    [162] = AS(nanosleep),
    [168] = AS(poll),
    [177] = AS(rt_sigtimedwait),
    [179] = AS(rt_sigsuspend),
    [180] = AS(pread64),
    [181] = AS(pwrite64),
    [190] = AS(vfork),
    [194] = AS(ftruncate),
    [195] = AS(stat),
    [196] = AS(lstat),
    [197] = AS(fstat),
    [220] = AS(getdents64),
    [221] = AS(fcntl),
    [240] = AS(futex),
    [247] = AS(io_getevents),
    [256] = AS(epoll_wait),
    [267] = AS(clock_nanosleep),
    [268] = AS(statfs),
    [280] = AS(mq_timedreceive),
    [284] = AS(waitid),
    [295] = AS(openat),
    [296] = AS(mkdirat),
    [300] = AS(newfstatat),
    [301] = AS(unlinkat),
    [308] = AS(pselect6),
    [309] = AS(ppoll),
    [314] = AS(sync_file_range),
    [319] = AS(epoll_pwait),
    [324] = AS(fallocate),
    [333] = AS(preadv),
    [334] = AS(pwritev),
    [337] = AS(recvmmsg),
    [344] = AS(syncfs),
    [345] = AS(sendmmsg),
    [362] = AS(connect),
    [364] = AS(accept4),
    [369] = AS(sendto),
    [370] = AS(sendmsg),
    [371] = AS(recvfrom),
    [372] = AS(recvmsg),
    [378] = AS(preadv2),
    [379] = AS(pwritev2),
    [383] = AS(statx),
    [401] = AS(msgrcv),
    [407] = AS(clock_nanosleep),
    [413] = AS(pselect6),
    [414] = AS(ppoll),
    [417] = AS(recvmmsg),
    [419] = AS(mq_timedreceive),
    [420] = AS(semtimedop),
    [421] = AS(rt_sigtimedwait),
    [422] = AS(futex),
    [426] = AS(io_uring_enter),
    [435] = AS(clone3),
    [441] = AS(epoll_pwait),
    [SOCKETCALL(3)] = AS(connect),
    [SOCKETCALL(5)] = AS(accept),
    [SOCKETCALL(9)] = AS(sendto),
    [SOCKETCALL(10)] = AS(recvfrom),
    [SOCKETCALL(11)] = AS(sendto),
    [SOCKETCALL(12)] = AS(recvfrom),
    [SOCKETCALL(16)] = AS(sendmsg),
    [SOCKETCALL(17)] = AS(recvmsg),
    [SOCKETCALL(18)] = AS(accept4),
    [SOCKETCALL(19)] = AS(recvmmsg),
    [SOCKETCALL(20)] = AS(sendmmsg),
};

static __always_inline void translate_32_bit_call(struct call *call, const __u64 *registers)
{
    __u64 number = (__u32)call->number;

    call->arguments[0] = (__u32)registers[5];
    call->arguments[1] = (__u32)registers[11];
    call->arguments[2] = (__u32)registers[12];
    call->arguments[3] = (__u32)registers[13];
    call->has_packed_arguments = number == I386_SOCKETCALL;
    if (call->has_packed_arguments)
        number = SOCKETCALL(call->arguments[0] % SOCKETCALLS);
    asm volatile("" : "+r"(number));
    call->number = number < SYSTEM_CALLS ? i386_calls[number] - 1 : NO_SYSTEM_CALL;
}
#else
// There is no table of 32-bit Arm's calls, so kernel frames alone give their reasons.
static __always_inline void translate_32_bit_call(struct call *call, const __u64 *registers)
{
    (void)registers;
    call->number = NO_SYSTEM_CALL;
}
#endif

// A timed wait that a stop has interrupted goes on as restart_syscall. Its arguments are still in
// the registers, and the restart block that matches them tells which call it was.
static __always_inline void undo_restart(struct call *call, struct task_struct *task)
{
    __u32 command = call->arguments[1] & FUTEX_COMMAND_MASK;

    if (call->number != __NR_restart_syscall)
        return;
    if ((command == FUTEX_COMMAND_WAIT || command == FUTEX_COMMAND_WAIT_BITSET) &&
        (__u64)BPF_CORE_READ(task, restart_block.futex.uaddr) == call->arguments[0] &&
        BPF_CORE_READ(task, restart_block.futex.val) == (__u32)call->arguments[2] &&
        call->arguments[3]) {
        call->number = __NR_futex;
        return;
    }
    call->number = __NR_clock_nanosleep;
#ifdef __NR_poll
    if (call->arguments[1] &&
        (__u64)BPF_CORE_READ(task, restart_block.poll.ufds) == call->arguments[0] &&
        BPF_CORE_READ(task, restart_block.poll.nfds) == (int)call->arguments[1])
        call->number = __NR_poll;
#endif
}
