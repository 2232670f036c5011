// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/sample_filter.h"

#include <errno.h>
#include <fcntl.h>

#include "collect/programs.h"
#include "collect/support.h"

#include "bpf/sampling.skel.h"

static int load(struct sampling_bpf *filter, const struct perftop_bpf *bpf)
{
    int status = bpf_map__reuse_fd(filter->maps.threads, bpf_map__fd(bpf->maps.threads));

    if (!status)
        status = bpf_map__reuse_fd(filter->maps.slot_by_task, bpf_map__fd(bpf->maps.slot_by_task));
    if (!status)
        status = sampling_bpf__load(filter);
    if (status)
        return status;

    int fd = fcntl(bpf_program__fd(filter->progs.keep_sample), F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? -errno : fd;
}

int sample_filter_load(struct collector *collector, const struct sample_scope *scope,
                       struct error *error)
{
    struct sampling_bpf *filter = sampling_bpf__open();
    int result = -ENOMEM;

    if (filter) {
        filter->rodata->scope = *scope;
        result = load(filter, collector_programs(collector)->bpf);
        sampling_bpf__destroy(filter);
    }
    return result < 0 ? support_explain_failure(result, "load the filter for samples", error)
                      : result;
}
