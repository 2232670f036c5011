// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/kernel/memory.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "symbols/kernel/bpf_syscall.h"

static bool read_at(int fd, uint64_t offset, void *out, size_t size)
{
    return pread(fd, out, size, (off_t)offset) == (ssize_t)size;
}

static int read_core_file(uint64_t address, uint8_t *out, size_t size)
{
    int fd = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
    Elf64_Ehdr header;
    Elf64_Phdr part;
    bool found = false;

    if (fd < 0)
        return -errno;
    // A container masks the file with /dev/null.
    unsigned count = read_at(fd, 0, &header, sizeof(header)) ? header.e_phnum : 0;

    for (unsigned i = 0; !found && i < count; i++)
        found = read_at(fd, header.e_phoff + i * sizeof(part), &part, sizeof(part)) &&
                part.p_type == PT_LOAD && size <= part.p_filesz &&
                address - part.p_vaddr <= part.p_filesz - size &&
                read_at(fd, part.p_offset + (address - part.p_vaddr), out, size);
    close(fd);
    return found ? 0 : -ENODATA;
}

#define LOAD_WIDE(target, source, value)                                                           \
    {.code = BPF_LD | BPF_DW, .dst_reg = (target), .src_reg = (source), .imm = (int32_t)(value)},  \
    {                                                                                              \
        .imm = (int32_t)((uint64_t)(value) >> 32)                                                  \
    }

// The range is part of the program, which can therefore read nothing else.
static int copy_to_map(int map, uint64_t address, size_t size)
{
    const struct bpf_insn code[] = {
        LOAD_WIDE(BPF_REG_1, BPF_PSEUDO_MAP_VALUE, map),
        {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_2, .imm = (int32_t)size},
        LOAD_WIDE(BPF_REG_3, 0, address),
        {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel},
        {.code = BPF_JMP | BPF_EXIT},
    };
    union bpf_attr attr;

    memset(&attr, 0, sizeof(attr));
    attr.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
    attr.insn_cnt = sizeof(code) / sizeof(code[0]);
    attr.insns = (uintptr_t)code;
    attr.license = (uintptr_t) "GPL";
    strcpy(attr.prog_name, "perftop_text");

    int program = call_bpf(BPF_PROG_LOAD, &attr);
    if (program < 0)
        return -errno;
    memset(&attr, 0, sizeof(attr));
    attr.test.prog_fd = program;

    int result = call_bpf(BPF_PROG_TEST_RUN, &attr) < 0 ? -errno : (int)attr.test.retval;
    close(program);
    return result;
}

static int read_by_program(uint64_t address, void *out, size_t size)
{
    const uint32_t key = 0;
    union bpf_attr attr;

    memset(&attr, 0, sizeof(attr));
    attr.map_type = BPF_MAP_TYPE_ARRAY;
    attr.key_size = sizeof(key);
    attr.value_size = size;
    attr.max_entries = 1;

    int map = call_bpf(BPF_MAP_CREATE, &attr);
    if (map < 0)
        return -errno;

    int result = copy_to_map(map, address, size);
    memset(&attr, 0, sizeof(attr));
    attr.map_fd = map;
    attr.key = (uintptr_t)&key;
    attr.value = (uintptr_t)out;
    if (!result && call_bpf(BPF_MAP_LOOKUP_ELEM, &attr) < 0)
        result = -errno;
    close(map);
    return result;
}

int kernel_memory_read(uint64_t address, uint8_t *out, size_t size, struct error *error)
{
    int from_file = read_core_file(address, out, size);
    int result = from_file ? read_by_program(address, out, size) : 0;

    if (!result)
        return 0;
    return error_set(error, result,
                     "the kernel's text cannot be read from /proc/kcore (%s) or through BPF (%s); "
                     "run as root, on a kernel that is not locked down",
                     strerror(-from_file), strerror(-result));
}
