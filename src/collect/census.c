// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/census.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "collect/proc_files.h"
#include "collect/programs.h"

#include "bpf/census.skel.h"
#include "bpf/census_raw.skel.h"

#define OWNERS_PER_READ 2048

static void load_raw(struct census_taker *taker, const struct kernel_types *types)
{
    LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = types->btf ? types->path : NULL);
    struct census_raw_bpf *bpf = census_raw_bpf__open_opts(&options);

    taker->program_fd = bpf ? census_raw_bpf__load(bpf) : -errno;
    if (taker->program_fd)
        census_raw_bpf__destroy(bpf);
    else
        taker->raw = bpf;
}

void census_taker_load(struct census_taker *taker, const struct kernel_types *types)
{
    if (taker->raw || taker->program_fd > 0 ||
        (taker->program_fd && !error_is_transient(taker->program_fd)))
        return;
    if (types->needs_raw_hooks) {
        load_raw(taker, types);
        return;
    }

    // The program keeps its maps alive, so the rest of the object can go.
    struct census_bpf *bpf = census_bpf__open_and_load();
    int fd = bpf ? fcntl(bpf_program__fd(bpf->progs.list_endpoints), F_DUPFD_CLOEXEC, 1) : -1;

    taker->program_fd = fd < 0 ? -errno : fd;
    census_bpf__destroy(bpf);
}

void census_taker_deinit(struct census_taker *taker)
{
    if (taker->program_fd > 0)
        close(taker->program_fd);
    census_raw_bpf__destroy(taker->raw);
}

// The kernel hands its output over in pieces of any length.
static int read_owners(int iterator, struct census *census)
{
    const size_t size = sizeof(struct endpoint_owner);
    size_t bytes = 0;

    while (census->owners.count < CENSUS_MAX_ENDPOINTS) {
        if (census->owners.capacity < census->owners.count + OWNERS_PER_READ) {
            census->owners.capacity = 2 * census->owners.capacity + OWNERS_PER_READ;
            census->owners.items = mem_resize(census->owners.items, census->owners.capacity, size);
        }

        ssize_t got =
            read(iterator, (char *)census->owners.items + bytes, (OWNERS_PER_READ - 1) * size);
        if (!got || (got < 0 && errno != EAGAIN && errno != EINTR))
            return got ? -errno : 0;
        bytes += MAX(got, 0);
        census->owners.count = bytes / size;
    }
    return -E2BIG;
}

static int iterate(int program_fd, struct census *census)
{
    int link = RETRY_TRANSIENT(bpf_link_create(program_fd, 0, BPF_TRACE_ITER, NULL));
    int iterator = link < 0 ? link : bpf_iter_create(link);
    int status = iterator < 0 ? iterator : read_owners(iterator, census);

    if (iterator >= 0)
        close(iterator);
    if (link >= 0)
        close(link);
    return status;
}

struct file_visit {
    struct census_raw_bpf *bpf;
    struct census *census;
};

static int visit_file(void *context, int files, int fd)
{
    const struct file_visit *visit = context;

    visit->bpf->bss->written_count = 0;

    int status = programs_run(visit->bpf->progs.list_endpoints, -1, files, fd);
    FOR_EACH (owner, visit->bpf->bss->written, visit->bpf->bss->written_count)
        VECTOR_PUSH(&visit->census->owners, *owner);
    return visit->census->owners.count >= CENSUS_MAX_ENDPOINTS ? -E2BIG : status;
}

int census_taker_list(const struct census_taker *taker, struct census *census)
{
    if (taker->raw)
        return proc_visit_processes("fd", visit_file, &(struct file_visit){taker->raw, census});
    return taker->program_fd > 0 ? iterate(taker->program_fd, census) : taker->program_fd;
}

static int compare_owners(const void *first, const void *second)
{
    const struct endpoint_owner *a = first;
    const struct endpoint_owner *b = second;

    return COMPARE(a->id, b->id) ?: COMPARE(a->process_key, b->process_key);
}

const struct census *census_take(struct capture_source *source)
{
    struct census *census = NEW(struct census);

    refs_init(&census->refs);
    census->began_ns = clock_now_ns();
    census->status = source->ops->list_owners(source, census);
    VECTOR_SORT(&census->owners, compare_owners);
    return census;
}

const struct census *census_ref(const struct census *census)
{
    if (census)
        refs_take(&census->refs);
    return census;
}

void census_unref(const struct census *census)
{
    if (census && refs_drop(&census->refs)) {
        free(census->owners.items);
        free((void *)census);
    }
}

size_t census_find(const struct census *census, uint64_t id, const struct endpoint_owner **first)
{
    if (!census || !census->owners.count || !id)
        return 0;

    size_t before = COUNT_UP_TO(census->owners.items, census->owners.count, id, id - 1);
    *first = census->owners.items + before;
    return COUNT_UP_TO(*first, census->owners.count - before, id, id);
}
