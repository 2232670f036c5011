// SPDX-License-Identifier: GPL-2.0-or-later
#include "snapshot/pieces.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "snapshot/file_type.h"
#include "snapshot/input.h"

// As many as --keep allows.
#define MAX_PIECES 1000

struct piece_file {
    struct block_store store;
    int fd;
};

char *piece_name(const char *newest, unsigned age)
{
    return age ? mem_printf("%s.%u", newest, age) : mem_strdup(newest);
}

char *piece_split_name(const char *name, unsigned *age)
{
    const char *dot = strrchr(name, '.');
    char *end = NULL;
    unsigned long number = dot && dot[1] >= '1' && dot[1] <= '9' ? strtoul(dot + 1, &end, 10) : 0;

    *age = number && number < MAX_PIECES && !*end ? number : 0;
    return *age ? mem_printf("%.*s", (int)(dot - name), name) : mem_strdup(name);
}

int piece_read_start(struct block_store *store, const struct bytes *session, uint64_t *offset,
                     struct block_label *first)
{
    uint8_t header[SNAPSHOT_HEADER_BYTES];
    struct block block = {.next_offset = *offset + sizeof(header)};
    bool has_session = false;

    if (store->read(store, *offset, header, sizeof(header)) != sizeof(header) ||
        memcmp(header, SNAPSHOT_MAGIC, SNAPSHOT_MAGIC_BYTES) != 0)
        return -ENOMSG;
    if (file_type_check(header, sizeof(header), "", NULL))
        return -EXDEV;
    for (;;) {
        uint64_t at = block.next_offset;
        int result = block_read(store, at, &block);

        if (result)
            return result == -ENODATA ? -EAGAIN : result;
        if (block.type == BLOCK_SESSION) {
            has_session = session->size && block.packed_size == session->size &&
                          !memcmp(block.packed, session->data, session->size);
            if (!has_session)
                return -EXDEV;
        } else if (block.type == BLOCK_INTERVAL && has_session) {
            *offset = at;
            *first = block.label;
            return 0;
        } else if (block.type == BLOCK_INTERVAL || block.type == BLOCK_END) {
            return -EBADMSG;
        }
    }
}

static ssize_t read_piece(struct block_store *store, uint64_t offset, void *out, size_t size)
{
    return input_read_fd(((struct piece_file *)store)->fd, offset, out, size);
}

// -1 unless that name is a piece of this recording. The user did not name it, so no symbolic link
// is followed.
static int open_piece(const char *newest, unsigned age, const struct bytes *session,
                      struct block_label *first)
{
    char *name = piece_name(newest, age);
    struct piece_file file = {
        {.read = read_piece},
        open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW)};
    uint64_t offset = 0;

    if (file.fd >= 0 && piece_read_start(&file.store, session, &offset, first)) {
        close(file.fd);
        file.fd = -1;
    }
    bytes_deinit(&file.store.buffer);
    free(name);
    return file.fd;
}

// A rotation moves pieces in the direction of this search, so it misses none. It does leave one
// name empty at a time.
int piece_open_next(const char *newest, const struct bytes *session, uint64_t end_ns)
{
    int next = -1;

    for (unsigned age = 0, empty = 0; age < MAX_PIECES && empty < 2; age++) {
        struct block_label first = {0};
        int fd = open_piece(newest, age, session, &first);

        empty = fd < 0 ? empty + 1 : 0;
        if (fd < 0)
            continue;
        if (first.start_ns < end_ns) {
            close(fd);
            break;
        }
        if (next >= 0)
            close(next);
        next = fd;
    }
    return next;
}

unsigned piece_count(const char *newest, const struct bytes *session)
{
    struct block_label first;
    unsigned count = 0;

    for (int fd; count < MAX_PIECES && (fd = open_piece(newest, count, session, &first)) >= 0;
         count++)
        close(fd);
    return count;
}
