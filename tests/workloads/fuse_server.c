// SPDX-License-Identifier: GPL-2.0-or-later
// fuse_server DIRECTORY POINT
// Shows the directory's files at the point, in a mount namespace of its own. Each line makes it
// stop answering, or answer again. It reads requests even then, which makes their senders
// unkillable. Its exit releases them all. It speaks the kernel's protocol itself, and so needs no
// library.
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "workload.h"

#define MAX_HELD 1024
#define MAX_READ_BYTES (1 << 20)

struct request {
    struct fuse_in_header header;
    union {
        struct fuse_open_in open;
        struct fuse_read_in read;
        char name[FUSE_MIN_READ_BUFFER];
    };
};

static int device;
// A node's id is its descriptor.
static int nodes[256];
static size_t node_count;

static void reply(const struct request *request, int error, const void *body, size_t size)
{
    struct fuse_out_header header = {sizeof(header) + size, -error, request->header.unique};

    require(writev(device, (struct iovec[]){{&header, sizeof(header)}, {(void *)body, size}}, 2) >
                    0 ||
                errno == ENOENT,
            "reply");
}

static struct fuse_attr attributes_of(int fd)
{
    struct stat status;

    require(fstat(fd, &status) == 0, "fstat");
    return (struct fuse_attr){.ino = status.st_ino,
                              .size = status.st_size,
                              .mtime = status.st_mtime,
                              .mode = status.st_mode,
                              .nlink = 1};
}

static void look_up(const struct request *request, int directory)
{
    int fd = openat(directory, request->name, O_RDONLY);

    if (fd < 0) {
        reply(request, errno, NULL, 0);
        return;
    }
    struct fuse_entry_out entry = {.attr = attributes_of(fd)};
    size_t i = 0;

    while (i < node_count && attributes_of(nodes[i]).ino != entry.attr.ino)
        i++;
    require(i < sizeof(nodes) / sizeof(*nodes), "room for a node");
    if (i < node_count)
        close(fd);
    else
        nodes[node_count++] = fd;
    entry.nodeid = nodes[i];
    reply(request, 0, &entry, sizeof(entry));
}

// Only contents may be cached, so every lookup, stat, open and close comes here.
static void answer(const struct request *request)
{
    static char bytes[MAX_READ_BYTES];
    int fd = request->header.nodeid == FUSE_ROOT_ID ? nodes[0] : (int)request->header.nodeid;
    ssize_t size;

    switch (request->header.opcode) {
    case FUSE_INIT:
        reply(request, 0,
              &(struct fuse_init_out){7, 26, .max_readahead = MAX_READ_BYTES, .max_write = 4096},
              sizeof(struct fuse_init_out));
        break;
    case FUSE_LOOKUP:
        look_up(request, fd);
        break;
    case FUSE_GETATTR:
        reply(request, 0, &(struct fuse_attr_out){.attr = attributes_of(fd)},
              sizeof(struct fuse_attr_out));
        break;
    case FUSE_OPEN:
        reply(request, 0,
              &(struct fuse_open_out){.open_flags =
                                          FOPEN_KEEP_CACHE |
                                          (request->open.flags & O_DIRECT ? FOPEN_DIRECT_IO : 0)},
              sizeof(struct fuse_open_out));
        break;
    case FUSE_READ:
        size = pread(fd, bytes, request->read.size, (off_t)request->read.offset);
        require(size >= 0, "pread");
        reply(request, 0, bytes, size);
        break;
    case FUSE_STATFS:
        reply(request, 0, &(struct fuse_statfs_out){.st.namelen = 255},
              sizeof(struct fuse_statfs_out));
        break;
    case FUSE_FLUSH:
    case FUSE_RELEASE:
        reply(request, 0, NULL, 0);
        break;
    case FUSE_FORGET:
    case FUSE_BATCH_FORGET:
    case FUSE_INTERRUPT:
        break;
    default:
        reply(request, ENOSYS, NULL, 0);
    }
}

static void mount_at(const char *point)
{
    char options[96];

    require(!unshare(CLONE_NEWNS) && !mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL),
            "unshare");
    device = open("/dev/fuse", O_RDWR);
    require(device >= 0, "open /dev/fuse");
    snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other",
             device);
    require(!mount("fuse_server", point, "fuse", MS_RDONLY, options), "mount");
}

int main(int argc, char **argv)
{
    static struct request requests[MAX_HELD];
    size_t held = 0;
    bool hung = false;

    require(argc == 3, "two arguments");
    nodes[node_count++] = open(argv[1], O_RDONLY | O_DIRECTORY);
    mount_at(argv[2]);
    report("\"pid\": %d", getpid());
    for (;;) {
        struct pollfd sources[] = {{.fd = 0, .events = POLLIN}, {.fd = device, .events = POLLIN}};

        poll(sources, held < MAX_HELD ? 2 : 1, -1);
        if (sources[1].revents && read(device, &requests[held], sizeof(*requests)) > 0)
            held++;
        if (sources[0].revents) {
            await_line();
            hung = !hung;
            report("\"held\": %zu", held);
        }
        for (size_t i = 0; !hung && i < held; i++)
            answer(&requests[i]);
        held = hung ? held : 0;
    }
}
