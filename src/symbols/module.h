// SPDX-License-Identifier: GPL-2.0-or-later
// A module is one version of one mapped file, with the unwind rules and names read from it so far.
// Every space that maps the file shares it. The module cache owns it; spaces and traces take
// references. For the stacks thread; only the symbol tables load on workers.
#pragma once

#include "model/frame.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/files/mapped_file.h"
#include "symbols/unwind/cfi.h"
#include "symbols/unwind/eh_frame.h"
#include "symbols/unwind/go_table.h"
#include "symbols/workers.h"

// What a table's slot and malloc add to each cached rule or name.
#define MODULE_ENTRY_BYTES 48

// What all modules share.
struct module_context {
    struct helper *helper; // NULL if files are opened by the thread that needs them
    struct workers *workers;
    struct file_cache *blocks;
    struct cfi *cfi;
    const char *const *marks; // see struct symbols_options
    struct text_pool names;
    struct frame_pool frames;
    VECTOR(struct module *) open; // those with a file
    size_t max_open_files;
    uint64_t now_ns; // as of the last mapping, poll or trim
};

struct module {
    struct module_context *context;
    unsigned references;
    unsigned users; // mappings, and traces that have no names yet: these may need the file
    uint64_t used_ns;
    // A recent mapping, through which the file may be opened again. The path is owned.
    pid_t pid;
    struct mapping mapping;
    struct stat status;  // zeros if the file was never found
    struct file *file;   // NULL while closed
    uint64_t retry_ns;   // when to look for a closed file again
    bool open_failed;    // the last time, and for a reason that may pass
    uint64_t checked_ns; // when the file was last found to be the one that was mapped
    bool is_vdso;
    bool is_elf;
    uint8_t mark; // 1 + the index of the first of the context's marks that it has; 0 for none
    struct elf_layout layout;
    const struct text *build_id; // that of the layout, once a frame has needed it
    struct go_table go;
    struct cfi_section eh_frame;    // only if it has no search table
    struct cfi_section debug_frame; // only if some code needs it
    struct symbol_load *load;       // NULL until names are needed
    struct table rules;             // by file offset
    struct table frames;            // by file offset
    size_t cached_bytes;            // in those two
};

// It has no file yet.
struct module *module_create(struct module_context *context, const struct mapping *mapping);
// Takes over `image`, which is NULL for perftop's own vdso.
struct module *module_create_vdso(struct module_context *context, const struct mapping *mapping,
                                  struct file *image);
// Takes over the reference to the file of a module that has none open. False if its headers cannot
// be read now. Past max_open_files, it closes the file of the least needed module.
bool module_take_file(struct module *module, struct file *file);
// Opens the file again if it was closed or an earlier try failed. False if it cannot.
bool module_open_file(struct module *module);
// The same for an ELF file. One that is known to be none is not opened.
bool module_open_elf(struct module *module);
void module_close_file(struct module *module);
// Orders modules without users first, and then by when they were last used.
int module_compare_need(const struct module *a, const struct module *b);
// Says where the file is mapped now.
void module_note_mapping(struct module *module, pid_t pid, uint64_t start, uint64_t end);
const char *module_base_name(const struct module *module);
void module_unref(struct module *module);
// These take and drop a reference that counts among the users.
struct module *module_use(struct module *module);
void module_release(struct module *module);

// For the instruction at a file offset, or for the call before it. It lasts until the next trim.
const struct unwind_rule *module_rule(struct module *module, uint64_t offset, bool is_return);

// Starts to load the symbols, unless they are there. True once they are.
bool module_load_symbols(struct module *module, bool wait);
// Whether module_frame() can answer. If not, it starts the load.
bool module_can_name(struct module *module, uint64_t offset, bool wait);
// Borrowed until the next trim. Without the symbols, it is an offset.
const struct frame *module_frame(struct module *module, uint64_t offset);
// Whether that name is final. If not, the symbols were loading or the file could not be read.
bool module_has_name(const struct module *module, uint64_t offset);
// The symbol that holds an ELF address. False until the symbols are loaded.
bool module_find_symbol(const struct module *module, uint64_t address, struct symbol_match *match);
// The variable at an ELF address, or NULL; the caller owns it.
const struct text *module_data_name(struct module *module, uint64_t address);

bool module_is_loading(const struct module *module);
// What module_forget() would free.
size_t module_bytes(const struct module *module);
// Drops the symbols, rules and names, which can all be read again. Not while it is loading.
void module_forget(struct module *module);
