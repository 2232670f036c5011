// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/unit.h"

#include <string.h>

#include "analysis/cgroup_label.h"
#include "analysis/cgroup_spec.h"
#include "base/mem.h"

#define SHORT "0123456789ab"
#define HALF SHORT "cdef0123456789abcdef"
#define ID HALF HALF
#define UID "1544eb37-e4f7-49eb-8cc4-3d01c41be77b"
#define POD_SLICE "kubepods-burstable-pod1544eb37_e4f7_49eb_8cc4_3d01c41be77b.slice"
#define IN_POD "/kubepods.slice/kubepods-burstable.slice/" POD_SLICE

static const struct {
    const char *path;
    const char *label;
    const char *spec; // which must choose it
} cases[] = {
    {"/", NULL, NULL},
    {"/shop/podcasts/.service", NULL, NULL},
    {"/system.slice/nginx.service", "unit nginx.service", "unit:nginx"},
    {"/system.slice/nginx.service/workers", "unit nginx.service", NULL},
    {"/system.slice/_cpu.service", "unit cpu.service", "Unit:cpu"},
    {"/system.slice/a\\x2db.socket", "unit a-b.socket", "unit:a-b"},
    {"/system.slice/a\\x2db.mount", "unit a-b.mount", "unit:a\\x2db.mount"},
    {"/a\\x00\\x2.scope", "unit a\\x00\\x2.scope", NULL},
    {"/user.slice/user@7.service/app-kate-" HALF ".scope", "unit app-kate-" HALF ".scope", NULL},
    {"/docker/" ID, "docker " SHORT, "container:0123"},
    {"/system.slice/docker-" ID ".scope", "docker " SHORT, "container:" ID},
    {"/system.slice/docker-" ID ".scope/init.scope", "unit init.scope", NULL},
    {"/default/" ID, "container " SHORT, "container:01"},
    {"/machine.slice/libpod-" ID ".scope/container", "podman " SHORT, NULL},
    {"/libpod_parent/libpod-" ID, "podman " SHORT, "container:01"},
    {"/libpod_parent/" ID "/libpod-" ID, "podman " SHORT " in pod " SHORT, NULL},
    {"/machine.slice/machine-libpod_pod_" ID ".slice", "pod " SHORT, NULL},
    {"/machine.slice/libpod-conmon-" ID ".scope", "unit libpod-conmon-" ID ".scope", NULL},
    {"/lxc.payload.web/x", "lxc web", NULL},
    {"/lxc/101", "lxc 101", "container:101"},
    {"/lxc.monitor.web", NULL, NULL},
    {"/machine.slice/machine-my\\x2dbox.scope", "machine my-box", "container:my-box"},
    {"/machine.slice/systemd-nspawn@deb.service/payload", "machine deb", NULL},
    {"/kubepods/burstable", NULL, NULL},
    {"/kubepods/burstable/pod" UID, "pod " UID, NULL},
    {"/kubepods/pod" HALF "/" ID, "container " SHORT " in pod " HALF, "container:01"},
    {"/kubepods/pod" UID "/crio-conmon-" ID, "pod " UID, NULL},
    {IN_POD, "pod " UID, "unit:" POD_SLICE},
    {IN_POD "/cri-containerd-" ID ".scope", "containerd " SHORT " in pod " UID, "container:01"},
    {IN_POD "/crio-" ID ".scope/init.scope", "unit init.scope in pod " UID, NULL},
    {"/system.slice/containerd.service/" POD_SLICE ":cri-containerd:" ID,
     "containerd " SHORT " in pod " UID, "container:01"},
};

static void paths_are_labelled_and_chosen_alike(void **state)
{
    char buffer[CGROUP_LABEL_SIZE];

    (void)state;
    FOR_EACH (example, cases, ARRAY_LEN(cases)) {
        const char *label = cgroup_label(example->path, buffer);
        struct cgroup_candidate candidate = {7, example->path, false};

        assert_string_equal(label ? label : "none", example->label ? example->label : "none");
        if (example->spec && cgroup_spec_match(example->spec, &candidate, 1, NULL) < 0)
            fail_msg("%s does not choose %s", example->spec, example->path);
    }
    assert_null(cgroup_label(NULL, buffer));
}

static void any_path_gives_a_whole_label(void **state)
{
    static const char *const parts[] = {"/",    "/",        "-",   ":",    ".scope",     "pod",
                                        "lxc/", "machine-", "\\x", "2d",   "_",          (ID),
                                        (HALF), "kubepods", UID,   "crio", "libpod_pod_"};
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        char path[2048] = "";
        char buffer[CGROUP_LABEL_SIZE];
        char below[CGROUP_LABEL_SIZE];
        char *end = path;

        for (uint64_t left = random_below(&seed, 30); left; left--)
            end = stpcpy(end, parts[random_below(&seed, ARRAY_LEN(parts))]);
        if (!cgroup_label(path, buffer))
            continue;
        assert_in_range(strlen(buffer), 5, CGROUP_LABEL_SIZE - 2);
        stpcpy(end, "/plain");
        if (!strstr(path, "lxc/"))
            assert_string_equal(cgroup_label(path, below), buffer);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_labelled_and_chosen_alike),
        cmocka_unit_test(any_path_gives_a_whole_label),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
