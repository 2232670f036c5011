// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the file and the mount that a thread waits on: by a descriptor, by a path, or by a fault.
#pragma once

#include <asm/unistd.h>

#include "bpf/evidence/operands.h"
#include "bpf/evidence/page_cache.h"

#define WORKING_DIRECTORY (-100) // AT_FDCWD
#define FILE_TYPE_REGULAR 0100000
#define FILE_TYPE_DIRECTORY 0040000
#define FILE_TYPE_BLOCK_DEVICE 0060000
// How much of a kernel stack is searched.
#define SEARCHED_WORDS 160
#define WORDS_ABOVE_A_WAIT 320

enum path_arguments {
    TAKES_NO_PATH,
    TAKES_PATH,
    TAKES_DIRECTORY_AND_PATH,
    TAKES_DESCRIPTOR,
};

#define PATH(name) [__NR_##name] = TAKES_PATH
#define PATH_AT(name) [__NR_##name] = TAKES_DIRECTORY_AND_PATH
#define DESCRIPTOR(name) [__NR_##name] = TAKES_DESCRIPTOR

// The kernel has its own copy of a path only while it looks it up. These can wait after that.
static const __u8 path_calls[SYSTEM_CALLS] = {
    PATH(statfs),
    PATH(truncate),
    PATH(chdir),
    PATH(getxattr),
    PATH(lgetxattr),
    PATH(setxattr),
    PATH(lsetxattr),
    PATH(listxattr),
    PATH(llistxattr),
    PATH(removexattr),
    PATH(lremovexattr),
    PATH(umount2),
    PATH_AT(openat),
    PATH_AT(openat2),
    PATH_AT(newfstatat),
    PATH_AT(statx),
    PATH_AT(faccessat),
    PATH_AT(faccessat2),
    PATH_AT(readlinkat),
    PATH_AT(mkdirat),
    PATH_AT(mknodat),
    PATH_AT(unlinkat),
    PATH_AT(renameat),
    PATH_AT(renameat2),
    PATH_AT(linkat),
    PATH_AT(fchmodat),
    PATH_AT(fchownat),
    PATH_AT(utimensat),
    DESCRIPTOR(fstat),
    DESCRIPTOR(fstatfs),
    DESCRIPTOR(fchmod),
    DESCRIPTOR(fchown),
    DESCRIPTOR(fchdir),
    DESCRIPTOR(fgetxattr),
    DESCRIPTOR(fsetxattr),
#ifdef __NR_open // the calls that newer architectures do without
    PATH(open),
    PATH(creat),
    PATH(stat),
    PATH(lstat),
    PATH(access),
    PATH(readlink),
    PATH(mkdir),
    PATH(rmdir),
    PATH(mknod),
    PATH(unlink),
    PATH(rename),
    PATH(link),
    PATH(chmod),
    PATH(chown),
    PATH(lchown),
    PATH(utimes),
#endif
};

// Kernel addresses of what a thread waits on. Each may be 0.
struct file_place {
    __u64 mount; // a struct vfsmount
    __u64 file;
    __u64 page; // an index into the file
};

static __always_inline struct file_place *place_at(__u32 entry)
{
    struct capture *capture = capture_at(entry);

    return capture ? workspace_of(capture) : NULL;
}

// The field has had several widths.
static __always_inline bool is_frozen(struct super_block___limits *file_system)
{
    return file_system && BPF_CORE_READ_BITFIELD_PROBED(file_system, s_writers.frozen);
}

// Only the fault handler's own record on the kernel stack has the address. It is near the top, and
// is known by a mapping of this process followed by an address inside that.
__noinline int find_fault(__u32 entry, __u64 stack_top, __u64 mm)
{
    struct file_place *place = place_at(entry);

    for (int i = 1; place && i <= SEARCHED_WORDS; i++) {
        struct vm_fault___limits *fault = (void *)(stack_top - i * sizeof(__u64));
        struct vm_area_struct *mapping = BPF_CORE_READ(fault, vma);

        if ((__s64)mapping >= 0 ||
            (__u64)BPF_CORE_READ((struct vm_area_struct___limits *)mapping, vm_mm) != mm)
            continue;

        __u64 address = BPF_CORE_READ(fault, address);
        __u64 start = BPF_CORE_READ(mapping, vm_start);

        if (address % SMALLEST_PAGE_BYTES ||
            address - start >= BPF_CORE_READ(mapping, vm_end) - start ||
            BPF_CORE_READ(fault, pgoff) !=
                BPF_CORE_READ((struct vm_area_struct___limits *)mapping, vm_pgoff) +
                    (address - start) / page_bytes())
            continue;
        place->file = (__u64)BPF_CORE_READ(mapping, vm_file);
        place->page = BPF_CORE_READ(fault, pgoff);
        break;
    }
    return 0;
}

// A call that has finished its lookup holds the mount only on its kernel stack. This finds one that
// can hang: it is frozen, or FUSE's.
__noinline int find_hanging_mount(__u32 entry, __u64 sp, __u64 stack_top)
{
    struct file_place *place = place_at(entry);

    for (int i = 0; place && i < WORDS_ABOVE_A_WAIT && sp + i * sizeof(__u64) < stack_top; i++) {
        struct vfsmount___limits *mount = (void *)kernel_word_at(sp + i * sizeof(__u64));

        if ((__s64)mount >= 0)
            continue;

        struct super_block___limits *file_system = BPF_CORE_READ(mount, mnt_sb);
        struct mount *whole = (void *)mount - bpf_core_field_offset(struct mount, mnt);

        if ((is_frozen(file_system) || BPF_CORE_READ(file_system, s_magic) == FUSE_MAGIC) &&
            BPF_CORE_READ(mount, mnt_root, d_sb) == file_system &&
            BPF_CORE_READ(whole, mnt_mountpoint, d_parent)) {
            place->mount = (__u64)mount;
            break;
        }
    }
    return 0;
}

// The next page may not be mapped, so the rest is read only if the path goes on.
static __always_inline void read_given_path(struct waited_file *waited, __u64 address,
                                            struct user_memory memory)
{
    __u64 size = SMALLEST_PAGE_BYTES - address % SMALLEST_PAGE_BYTES;

    if (!read_user(waited->given, GIVEN_PATH_BYTES, address, memory))
        return;
    asm volatile("" : "+r"(size));
    if (size >= GIVEN_PATH_BYTES ||
        read_user(waited->given, ((size - 1) & (GIVEN_PATH_BYTES - 1)) + 1, address, memory))
        waited->source = FILE_UNKNOWN;
}

__noinline int describe_directory(__u32 entry, __u64 task_address, int descriptor)
{
    struct capture *capture = capture_at(entry);
    struct fs_struct___limits *fs = BPF_CORE_READ((struct task_struct___limits *)task_address, fs);

    if (!capture || capture->limits.file.given[0] == '/')
        return 0;
    if (descriptor == WORKING_DIRECTORY)
        dentry_path_of((__u64)BPF_CORE_READ(fs, pwd.mnt), (__u64)BPF_CORE_READ(fs, pwd.dentry),
                       PATH_IN(capture, limits.file.path));
    else
        file_path_of((__u64)file_of((void *)task_address, descriptor),
                     PATH_IN(capture, limits.file.path));
    return 0;
}

static __always_inline bool is_on_storage(const struct call *call)
{
    __u32 type = call->file_mode & FILE_TYPE_MASK;

    return call->has_file && (type == FILE_TYPE_REGULAR || type == FILE_TYPE_DIRECTORY ||
                              type == FILE_TYPE_BLOCK_DEVICE);
}

static __always_inline void find_by_descriptor(const struct call *call, struct task_struct *task,
                                               struct file_place *place)
{
    struct file___limits *file = (void *)file_of(task, call->arguments[0]);
    bool has_offset = call->number == __NR_pread64 || call->number == __NR_preadv ||
                      (call->number == __NR_preadv2 && (__s64)call->arguments[3] >= 0);

    place->file = (__u64)file;
    place->page =
        (has_offset ? call->arguments[3] : (__u64)BPF_CORE_READ(file, f_pos)) / page_bytes();
}

static __always_inline enum path_arguments path_arguments_of(const struct call *call)
{
    __u64 number = (__u32)call->number;

    asm volatile("" : "+r"(number));
    return number < SYSTEM_CALLS ? path_calls[number] : TAKES_NO_PATH;
}

static __always_inline void find_file(struct capture *capture, struct user_memory memory,
                                      struct file_place *place)
{
    struct waited_file *waited = &capture->limits.file;
    const struct call *call = &capture->call;
    struct task_struct *task = memory.task;
    struct nameidata___limits *lookup = FIELD((struct task_struct___limits *)task, nameidata);
    enum path_arguments takes = path_arguments_of(call);
    bool has_directory = takes == TAKES_DIRECTORY_AND_PATH;
    __u64 given = has_directory ? call->arguments[1] : call->arguments[0];

    if (lookup) {
        waited->source = FILE_BY_PATH;
        place->mount = (__u64)BPF_CORE_READ(lookup, path.mnt);
        bpf_probe_read_kernel_str(waited->given, GIVEN_PATH_BYTES,
                                  BPF_CORE_READ(lookup, name, name));
        describe_directory(entry_of(capture), address_of(task), BPF_CORE_READ(lookup, dfd));
    } else if (is_on_storage(call) || takes == TAKES_DESCRIPTOR || (has_directory && !given)) {
        waited->source = FILE_BY_DESCRIPTOR;
        find_by_descriptor(call, task, place);
    } else if (takes != TAKES_NO_PATH &&
               !(capture->flags & CAPTURE_USER_UNREADABLE && capture->flags & CAPTURE_MAP_LOCKED)) {
        waited->source = FILE_BY_PATH;
        read_given_path(waited, given, memory);
        describe_directory(entry_of(capture), address_of(task),
                           has_directory ? (int)call->arguments[0] : WORKING_DIRECTORY);
    } else if (call->number < 0) {
        find_fault(entry_of(capture), address_of(user_registers_of(task)),
                   address_of(FIELD(task, mm)));
        waited->source = place->file ? FILE_BY_FAULT : FILE_UNKNOWN;
    }
}

// Takes what the file, or else the mount, has to say. Global, to be verified once.
__noinline int describe_place(__u32 entry, int in_iowait)
{
    struct capture *capture = capture_at(entry);

    if (!capture)
        return 0;

    struct waited_file *waited = &capture->limits.file;
    struct file_place *place = workspace_of(capture);
    struct file *file = (void *)place->file;
    struct vfsmount___limits *mount =
        file ? (void *)BPF_CORE_READ(file, f_path.mnt) : (void *)place->mount;
    struct super_block___limits *file_system = BPF_CORE_READ(mount, mnt_sb);

    place->mount = (__u64)mount;
    waited->magic = BPF_CORE_READ(file_system, s_magic);
    // Reads go on while a file system is frozen.
    if (!in_iowait && is_frozen(file_system)) {
        waited->is_frozen = true;
        waited->source = waited->source ?: FILE_BY_PATH;
        waited->given[0] = '\0';
        dentry_path_of(place->mount, (__u64)BPF_CORE_READ(mount, mnt_root),
                       PATH_IN(capture, limits.file.path));
    } else if (place->file) {
        file_path_of(place->file, PATH_IN(capture, limits.file.path));
        if (in_iowait)
            sample_page_cache(entry, place->file, place->page);
    }
    return 0;
}

// Returns the address of the file's struct vfsmount, or 0.
static __always_inline __u64 describe_waited_file(struct capture *capture,
                                                  struct user_memory memory)
{
    struct waited_file *waited = &capture->limits.file;
    bool in_iowait = capture->flags & CAPTURE_IN_IOWAIT;
    struct file_place *place = workspace_of(capture);

    *place = (struct file_place){0};
    waited->is_frozen = waited->evicted_pages = waited->unread_pages = waited->magic = 0;
    waited->path.length = waited->path.whole = waited->given[0] = 0;
    find_file(capture, memory, place);
    if (!place->mount && !place->file && !in_iowait &&
        (capture->letter == 'D' || waited->source == FILE_BY_PATH ||
         path_arguments_of(&capture->call) != TAKES_NO_PATH))
        find_hanging_mount(entry_of(capture), saved_kernel_sp_of(memory.task),
                           address_of(user_registers_of(memory.task)));
    if (place->mount || place->file)
        describe_place(entry_of(capture), in_iowait);
    return place->mount;
}
