// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/bpf.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/mem.h"
#include "symbols/elf/demangle.h"
#include "symbols/files/file.h"
#include "symbols/kernel/kallsyms.h"
#include "tests/unit/unit.h"

static void assert_demangles(const char *mangled, const char *expected)
{
    const struct text *name = demangle(mangled);

    assert_string_equal(name->chars, expected);
    text_unref(name);
}

static void manglings_are_readable(void **state)
{
    (void)state;
    assert_demangles("main", "main");
    assert_demangles("_ZN2ns3BoxIiE4waitEv", "ns::Box<int>::wait");
    assert_demangles("_ZN2ns3BoxIiE4waitEv.cold", "ns::Box<int>::wait");
    assert_demangles("_ZN3std6thread5sleep17h0123456789abcdefE", "std::thread::sleep");
    assert_demangles("_RNvNtCs1234_3app4pool4wait", "app::pool::wait");
    assert_demangles("_ZN2ns3Box", "_ZN2ns3Box");
    assert_demangles("_Z3foo!!", "_Z3foo!!");
}

static void a_long_name_is_readable(void **state)
{
    char plain[4097] = {0};

    (void)state;
    memset(plain, 'x', 4096);
    char *mangled = mem_printf("_Z4096%sv", plain);

    assert_demangles(mangled, plain);
    free(mangled);
}

static void an_endless_name_stays_as_it_is(void **state)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    char name[1024] = "_Z1fI1AIiiE";
    size_t length = strlen(name);

    (void)state;
    // Each template argument holds the one before it twice.
    for (size_t i = 1; i < 36; i++)
        length += snprintf(name + length, 32, "S0_IS%c_S%c_E", digits[i], digits[i]);
    snprintf(name + length, 32, "Evv");
    assert_demangles(name, name);
    // Binds 62^10 lifetimes, in a part that is not printed.
    assert_demangles("_RC1aIC1bFGzzzzzzzzzz_EuE", "_RC1aIC1bFGzzzzzzzzzz_EuE");
}

static struct kernel_symbols *from_list(const char *list, struct file **file)
{
    char path[32];

    *file = file_from_bytes(list, strlen(list));
    snprintf(path, sizeof(path), "/proc/self/fd/%d", (*file)->fd);
    return kernel_symbols_create(path);
}

static void kernel_addresses_are_named(void **state)
{
    static const struct {
        uint64_t address;
        const char *name;
    } cases[] = {
        {0x0fff, "[kernel]"}, {0x1000, "schedule"},   {0x10ff, "schedule"},
        {0x1100, "do_wait"},  {0x1200, "[kernel]"},   {0x2008, "[kernel]"},
        {0x8004, "xfs_sync"}, {0x9004, "bpf_prog_1"}, {0x900000, "[kernel]"},
    };
    struct file *file;
    struct kernel_symbols *symbols = from_list("0000 A fixed_percpu_data\n"
                                               "1000 T schedule\n"
                                               "1000 t an_alias\n"
                                               "10f0 t __pfx_do_wait.isra.0\n"
                                               "1100 t do_wait.isra.0\n"
                                               "1200 T _etext\n"
                                               "2000 D jiffies\n"
                                               "junk\n"
                                               "9000 t bpf_prog_1\t[bpf]\n"
                                               "8000 t xfs_sync\t[xfs]\n",
                                               &file);

    (void)state;
    assert_true(kernel_symbols_available(symbols));
    FOR_EACH (one, cases, ARRAY_LEN(cases))
        assert_string_equal(kernel_symbols_name(symbols, one->address)->chars, one->name);
    kernel_symbols_destroy(symbols);
    file_unref(file);
}

static void hidden_kernel_addresses_name_nothing(void **state)
{
    struct file *file;
    struct kernel_symbols *symbols = from_list("0000 T schedule\n0000 T do_wait\n", &file);

    (void)state;
    assert_false(kernel_symbols_available(symbols));
    assert_string_equal(kernel_symbols_name(symbols, 0x10)->chars, "[kernel]");
    kernel_symbols_destroy(symbols);
    file_unref(file);
}

// The address of the last symbol whose line holds `name`, or 0.
static uint64_t kallsyms_address(const char *name)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    uint64_t address = 0;
    char line[1024];

    assert_non_null(file);
    while (fgets(line, sizeof(line), file))
        if (strstr(line, name))
            address = strtoull(line, NULL, 16);
    fclose(file);
    return address;
}

static void a_bpf_program_is_named_within_its_size(void **state)
{
    const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}};
    union bpf_attr attr;

    (void)state;
    memset(&attr, 0, sizeof(attr));
    attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    attr.insn_cnt = ARRAY_LEN(code);
    attr.insns = (uintptr_t)code;
    attr.license = (uintptr_t) "GPL";
    snprintf(attr.prog_name, sizeof(attr.prog_name), "named_%d", getpid());
    int fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
    uint64_t address = fd < 0 ? 0 : kallsyms_address(attr.prog_name);

    if (!address) {
        print_message("needs root, and BPF programs in kallsyms\n");
        skip();
    }
    struct kernel_symbols *symbols = kernel_symbols_create(NULL);

    assert_non_null(strstr(kernel_symbols_name(symbols, address + 1)->chars, attr.prog_name));
    assert_null(strstr(kernel_symbols_name(symbols, address + 512)->chars, attr.prog_name));
    kernel_symbols_destroy(symbols);
    close(fd);
}

static void kallsyms_is_read_again_after_a_failure(void **state)
{
    struct file *file;
    struct kernel_symbols *symbols = from_list("1000 T first\n2000 T second\n", &file);
    struct rlimit limit;

    (void)state;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    const struct text *name = kernel_symbols_name(symbols, 0x1010);

    setrlimit(RLIMIT_NOFILE, &limit);
    assert_string_equal(name->chars, "[kernel]");
    for (int i = 0; i < 3000 && !kernel_symbols_load(symbols); i++)
        usleep(10000);
    assert_string_equal(kernel_symbols_name(symbols, 0x1010)->chars, "first");
    kernel_symbols_destroy(symbols);
    file_unref(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kallsyms_is_read_again_after_a_failure),
        cmocka_unit_test(manglings_are_readable),
        cmocka_unit_test(a_long_name_is_readable),
        cmocka_unit_test(an_endless_name_stays_as_it_is),
        cmocka_unit_test(kernel_addresses_are_named),
        cmocka_unit_test(a_bpf_program_is_named_within_its_size),
        cmocka_unit_test(hidden_kernel_addresses_name_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
