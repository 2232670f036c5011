// SPDX-License-Identifier: GPL-2.0-or-later
// A Go function table on its own: a whole Go program is too big to be a seed.
#include "symbols/unwind/go_table.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct elf_layout layout = {.parts[ELF_GO_TABLE].size = size};
    struct file *file = file_from_bytes(data, size);
    struct go_table table;
    char name[64];

    go_table_read(file, &layout, &table);
    for (uint64_t offset = 0; offset < 64; offset += 16) {
        struct unwind_rule *rule = rule_create();

        go_table_name(&table, file, table.text_address + offset, name, sizeof(name));
        go_table_rule(&table, file, table.text_address + offset, rule);
        rule_destroy(rule);
    }
    file_unref(file);
    return 0;
}
