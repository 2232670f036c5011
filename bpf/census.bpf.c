// SPDX-License-Identifier: GPL-2.0-or-later
// Lists who owns each endpoint, in one pass over all open files. It only reads, and takes no lock.
//
// It is an object of its own, which is loaded when a wait first needs it.

#include "bpf/evidence/endpoint_ids.h"

// A queue is walked in batches, since the verifier follows every turn of a loop.
#define BATCH 64
#define MAX_BATCHES 20 // what one file writes has to fit the iterator's 32 KiB
#define MAX_LOCKS 32
#define MAX_LOCK_WAITERS 8
#define FILE_TYPE_CHARACTER_DEVICE 0020000
#define FUSE_DEVICE (10 << 20 | 229)

char LICENSE[] SEC("license") = "GPL";

// NOLINTBEGIN(bugprone-reserved-identifier): CO-RE needs the kernel's own names.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task_file {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
    struct file *file;
};

struct request_sock {
    struct request_sock *dl_next;
    struct sock *sk;
};

struct inet_connection_sock {
    struct {
        struct request_sock *rskq_accept_head;
    } icsk_accept_queue;
};

struct sk_buff {
    struct sk_buff *next;
    struct sock *sk;
};

struct file_lock_context {
    struct list_head___net flc_flock;
    struct list_head___net flc_posix;
};

struct inode___locks {
    __u32 i_rdev;
    struct file_lock_context *i_flctx;
};

struct file_lock_core {
    struct list_head___net flc_list;
    struct list_head___net flc_blocked_requests;
    struct list_head___net flc_blocked_member;
    int flc_pid;
    struct file *flc_file;
};

// Before Linux 6.9.
struct file_lock___whole {
    struct list_head___net fl_list;
    struct list_head___net fl_blocked_requests;
    struct list_head___net fl_blocked_member;
    unsigned int fl_pid;
    struct file *fl_file;
};

struct fuse_chan {
    struct fuse_conn *conn;
};

struct fuse_dev {
    struct fuse_conn *fc;
};

struct fuse_dev___with_channel {
    struct fuse_chan *chan;
};

#pragma clang attribute pop
// NOLINTEND(bugprone-reserved-identifier)

#define LOCK_OFFSET(name)                                                                          \
    (bpf_core_type_exists(struct file_lock_core)                                                   \
         ? bpf_core_field_offset(struct file_lock_core, flc_##name)                                \
         : bpf_core_field_offset(struct file_lock___whole, fl_##name))

// One pass runs at a time. Global functions cannot be given the output, so they collect here.
struct {
    __u64 process_key;
    __u64 count;
    struct endpoint_owner owners[BATCH];
} found;

static __always_inline void add_entry(__u64 id, bool took_lock, bool has_unread)
{
    __u64 index = found.count;

    asm volatile("" : "+r"(index));
    if (index < BATCH) {
        found.owners[index] = (struct endpoint_owner){id, found.process_key, took_lock, has_unread};
        found.count = index + 1;
    }
}

static __always_inline void add_owner(__u64 id, bool took_lock)
{
    add_entry(id, took_lock, false);
}

static __always_inline void add_connection(struct sock___net *sock)
{
    add_entry(tcp_endpoint_id(sock, false), false, BPF_CORE_READ(sock, sk_receive_queue.qlen));
}

#ifdef RAW_HOOKS
// Stands in for the iterator's output. User space empties it after each file.
struct endpoint_owner written[(MAX_BATCHES + 2) * BATCH];
__u64 written_count;

static __always_inline void write_bytes(struct seq_file *output, __u64 bytes)
{
    __u64 index = written_count;

    (void)output;
    asm volatile("" : "+r"(index));
    if (index <= (MAX_BATCHES + 1ULL) * BATCH &&
        !bpf_probe_read_kernel(&written[index], bytes, found.owners))
        written_count += found.count;
}
#else
static __always_inline void write_bytes(struct seq_file *output, __u64 bytes)
{
    bpf_seq_write(output, found.owners, bytes);
}
#endif

static __always_inline void write_found(struct seq_file *output)
{
    __u64 bytes = found.count * sizeof(found.owners[0]);

    if (bytes > sizeof(found.owners))
        bytes = sizeof(found.owners);
    // Linux 6.1 knows the bound only of the very register that was compared.
    asm volatile("" : "+r"(bytes));
    if (bytes)
        write_bytes(output, bytes);
    found.count = 0;
}

// A connection that has not been accepted belongs to the listener's owner. These return the next
// entry of the queue, or 0 after the last.
__noinline __u64 add_queued_tcp(__u64 entry)
{
    struct request_sock *request = (void *)entry;

    add_connection((void *)BPF_CORE_READ(request, sk));
    return (__u64)BPF_CORE_READ(request, dl_next);
}

__noinline __u64 add_queued_unix(__u64 entry, __u64 head)
{
    struct sk_buff *request = (void *)entry;

    if (entry == head)
        return 0;
    add_owner(endpoint_id(ENDPOINT_UNIX, (__u64)BPF_CORE_READ(request, sk)), false);
    return (__u64)BPF_CORE_READ(request, next);
}

// `head` is 0 for TCP.
__noinline __u64 add_queued(__u64 entry, __u64 head)
{
    for (int i = 0; i < BATCH && entry; i++)
        entry = head ? add_queued_unix(entry, head) : add_queued_tcp(entry);
    return entry;
}

__noinline int add_socket(__u64 address)
{
    struct sock___net *sock = (void *)address;
    __u16 family = BPF_CORE_READ(sock, __sk_common.skc_family);
    __u16 protocol = BPF_CORE_READ(sock, sk_protocol);
    bool is_loopback;

    if (family == FAMILY_UNIX) {
        add_owner(endpoint_id(ENDPOINT_UNIX, address), false);
    } else if (family != FAMILY_INET && family != FAMILY_INET6) {
        return 0;
    } else if (!BPF_CORE_READ(sock, __sk_common.skc_dport)) {
        __u64 bound = address_word((void *)sock, false, &is_loopback);
        __u16 port = BPF_CORE_READ(sock, __sk_common.skc_num);

        add_owner(port_id(sock, bound, port, is_loopback || !bound), false);
    } else if (protocol == PROTOCOL_TCP) {
        add_connection(sock);
    }
    return 0;
}

static __always_inline void write_queue(struct seq_file *output, struct sock___net *listener)
{
    __u64 head = 0;
    __u64 entry = 0;

    if (BPF_CORE_READ(listener, __sk_common.skc_family) == FAMILY_UNIX) {
        head = (__u64)listener + bpf_core_field_offset(struct sock___net, sk_receive_queue);
        entry = kernel_word_at(head);
    } else if (BPF_CORE_READ(listener, sk_protocol) == PROTOCOL_TCP) {
        entry = (__u64)BPF_CORE_READ((struct inet_connection_sock *)listener,
                                     icsk_accept_queue.rskq_accept_head);
    }
    for (int i = 0; i < MAX_BATCHES && entry; i++) {
        write_found(output);
        entry = add_queued(entry, head);
    }
}

// Only a lock that is in somebody's way is listed. Those who queue behind another waiter find it
// by the file.
__noinline int add_lock(__u64 lock, __u64 file, int pid)
{
    __u64 head = lock + LOCK_OFFSET(blocked_requests);
    __u64 entry = kernel_word_at(head);
    bool took_lock = (int)kernel_word_at(lock + LOCK_OFFSET(pid)) == pid;

    if (entry == head || kernel_word_at(lock + LOCK_OFFSET(file)) != file)
        return 0;
    add_owner(endpoint_id(ENDPOINT_LOCK, (__u64)BPF_CORE_READ((struct file *)file, f_inode)),
              took_lock);
    for (int i = 0; i < MAX_LOCK_WAITERS && entry && entry != head; i++) {
        __u64 waiter = entry - LOCK_OFFSET(blocked_member);

        add_owner(endpoint_id(ENDPOINT_LOCK_AGAINST, kernel_word_at(waiter + LOCK_OFFSET(file))),
                  took_lock);
        entry = kernel_word_at(entry);
    }
    return 0;
}

__noinline int add_locks(__u64 head, __u64 file, int pid)
{
    __u64 entry = kernel_word_at(head);

    for (int i = 0; i < MAX_LOCKS && entry && entry != head; i++) {
        add_lock(entry - LOCK_OFFSET(list), file, pid);
        entry = kernel_word_at(entry);
    }
    return 0;
}

static __always_inline __u64 fuse_connection_of(struct file *file)
{
    struct fuse_dev___with_channel *newer = BPF_CORE_READ(file, private_data);
    struct fuse_dev *device = (void *)newer;

    if (bpf_core_field_exists(newer->chan))
        return (__u64)BPF_CORE_READ(newer, chan, conn);
    // A module's types may be out of reach. The connection has long been the first member.
    return bpf_core_field_exists(device->fc) ? (__u64)BPF_CORE_READ(device, fc)
                                             : kernel_word_at((__u64)device);
}

__noinline int add_file(__u64 address, int pid)
{
    struct file *file = (void *)address;
    struct inode___locks *inode = (void *)BPF_CORE_READ(file, f_inode);
    __u32 type = BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE_MASK;
    __u32 mode = BPF_CORE_READ(file, f_mode);

    if (type == FILE_TYPE_FIFO && mode & OPEN_FOR_READING)
        add_owner(endpoint_id(ENDPOINT_PIPE_READER, (__u64)inode), false);
    if (type == FILE_TYPE_FIFO && mode & OPEN_FOR_WRITING)
        add_owner(endpoint_id(ENDPOINT_PIPE_WRITER, (__u64)inode), false);
    if (type == FILE_TYPE_CHARACTER_DEVICE && BPF_CORE_READ(inode, i_rdev) == FUSE_DEVICE)
        add_owner(endpoint_id(ENDPOINT_FUSE, fuse_connection_of(file)), false);
    if (!bpf_core_field_exists(inode->i_flctx))
        return 0;

    __u64 locks = (__u64)BPF_CORE_READ(inode, i_flctx);
    if (locks) {
        add_locks(locks + bpf_core_field_offset(struct file_lock_context, flc_flock), address, pid);
        add_locks(locks + bpf_core_field_offset(struct file_lock_context, flc_posix), address, pid);
    }
    return 0;
}

static __always_inline int list_file(struct seq_file *output, struct task_struct *task,
                                     struct file *file)
{
    if (!task || !file)
        return 0;
    found.process_key = process_key_of(task);
    if (file_is_socket(file)) {
        struct sock___net *sock = sock_of(file);

        add_socket((__u64)sock);
        if (BPF_CORE_READ(sock, __sk_common.skc_state) == STATE_LISTEN)
            write_queue(output, sock);
    } else {
        add_file(address_of(file), FIELD(task, tgid));
    }
    write_found(output);
    return 0;
}

#ifdef RAW_HOOKS
// The arguments are the caller's descriptor for /proc/PID/fd, and a descriptor of that process.
SEC("raw_tp")
int list_endpoints(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = task_of_directory(context->args[0]);

    return list_file(NULL, task, file_of(task, context->args[1]));
}
#else
SEC("iter/task_file")
int list_endpoints(struct bpf_iter__task_file *context)
{
    return list_file(context->meta->seq, context->task, context->file);
}
#endif
