// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>

#include "symbols/files/file.h"
#include "symbols/kernel/kallsyms.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct file *file = file_from_bytes(data, size);
    char path[32];

    snprintf(path, sizeof(path), "/proc/self/fd/%d", file->fd);
    struct kernel_symbols *symbols = kernel_symbols_create(path);

    kernel_symbols_available(symbols);
    for (uint64_t address = 0; address < 0x100; address += 0x10)
        kernel_symbols_name(symbols, address);
    kernel_symbols_destroy(symbols);
    file_unref(file);
    return 0;
}
