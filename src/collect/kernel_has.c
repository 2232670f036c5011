// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/kernel_has.h"

#include <bpf/bpf.h>
#include <linux/btf.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/kernel_abi.h"
#include "base/mem.h"
#include "perf/transient.h"

struct verifier_log {
    char text[1024];
};

enum load_outcome {
    REFUSED,
    INTERPRETED,
    COMPILED,
};

// What the verifier says to a program that only calls this helper.
static struct verifier_log verifier_log_of_call(enum bpf_func_id helper)
{
    const struct bpf_insn call[] = {
        {.code = BPF_JMP | BPF_CALL, .imm = helper},
        {.code = BPF_JMP | BPF_EXIT},
    };
    struct verifier_log log = {""};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .log_buf = log.text, .log_size = sizeof(log.text),
                .log_level = 1);
    int fd = RETRY_TRANSIENT(
        bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", call, 2, &options));

    if (fd >= 0)
        close(fd);
    return log;
}

// libbpf's own probe does not know the newer wording of the refusal.
bool kernel_has_usable_helper(enum bpf_func_id helper)
{
    struct verifier_log log = verifier_log_of_call(helper);

    return !strstr(log.text, "unknown func") && !strstr(log.text, "invalid func") &&
           !strstr(log.text, "cannot use helper");
}

// The verifier names a helper that is not allowed, but not a number that it has never heard of.
bool kernel_has_helper(enum bpf_func_id helper, const char *name)
{
    struct verifier_log log = verifier_log_of_call(helper);

    return strstr(log.text, name) != NULL;
}

// Without this PMU libbpf would go through tracefs, where a probe outlives a crash.
bool kernel_has_kprobes(void)
{
    return !access("/sys/bus/event_source/devices/kprobe/type", R_OK);
}

// Searches BTF's strings, which is far cheaper than a load that fails. True if in doubt.
bool kernel_has_tracepoint(const char *type)
{
    enum {
        CHUNK = 65536,
        OVERLAP = 64 // more than any of the names
    };
    FILE *file = fopen(KERNEL_BTF_PATH, "re");
    struct btf_header header = {0};
    char *chunk = mem_alloc(CHUNK + OVERLAP, 1);
    bool found = !file || fread(&header, sizeof(header), 1, file) != 1 ||
                 fseek(file, (long)header.hdr_len + header.str_off, SEEK_SET);

    for (size_t size; !found && (size = fread(chunk + OVERLAP, 1, CHUNK, file));) {
        found = memmem(chunk, size + OVERLAP, type, strlen(type) + 1) != NULL;
        memmove(chunk, chunk + size, OVERLAP);
    }
    if (file)
        fclose(file);
    free(chunk);
    return found;
}

static enum load_outcome load_atomic(int operation)
{
    const struct bpf_insn code[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_K},
        {.code = BPF_STX | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_10, .off = -8},
        {.code = BPF_STX | BPF_ATOMIC | BPF_DW, .dst_reg = BPF_REG_10, .off = -8, .imm = operation},
        {.code = BPF_JMP | BPF_EXIT},
    };
    int fd = RETRY_TRANSIENT(
        bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", code, ARRAY_LEN(code), NULL));
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof(info);

    if (fd < 0)
        return REFUSED;
    bpf_obj_get_info_by_fd(fd, &info, &size);
    close(fd);
    return info.jited_prog_len ? COMPILED : INTERPRETED;
}

// Before 5.18, arm64's compiler knows only the add, and leaves a program with others to the
// interpreter, if there is one.
bool kernel_has_atomics(void)
{
    enum load_outcome exchange = load_atomic(BPF_XCHG);

    return exchange == COMPILED || exchange == load_atomic(BPF_ADD);
}
