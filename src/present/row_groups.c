// SPDX-License-Identifier: GPL-2.0-or-later
// Rows that stand for several: processes of one command, and threads that idle at one stack.
#include <stdio.h>
#include <string.h>

#include "present/amount.h"
#include "present/rows.h"

#define MIN_FOLDED_THREADS 4 // fewer are as quick to read one by one

struct fold {
    struct row row;
    struct usage usage;
    uint32_t members;
    uint64_t living;
    uint64_t exited;
    bool placed;
};

struct folding {
    uint64_t (*key)(const struct row *row); // 0 for a row that stays as it is
    // Completes the fold's row, or returns false to keep its members.
    bool (*finish)(struct fold *fold, char *name, size_t size);
};

// Of several processes, only kills are worth telling: an OOM kill first, and else the last kind.
static void add_ending(struct row *sum, const struct row *row)
{
    if (!row->ending || !ending_is_kill(row->ending))
        return;
    if (sum->ending && ending_is_like(sum->ending, row->ending)) {
        sum->ending_count += row->ending_count;
        sum->ending = row->ending;
    } else if (!sum->ending || !sum->ending->oom) {
        sum->ending_count = row->ending_count;
        sum->ending = row->ending;
    }
}

static void add_member(struct fold *fold, const struct row *row)
{
    if (fold->members++) {
        stall_sum_add(&fold->row.stalls, &row->stalls);
        fold->row.thread_count += row->thread_count;
        fold->row.root_of = fold->row.root_of ?: row->root_of;
        row_add_state(&fold->row, row->state);
    } else {
        fold->row = *row;
        fold->row.ending = NULL;
    }
    add_ending(&fold->row, row);
    usage_add(&fold->usage, row->usage);
    if (row->process->exited)
        fold->exited += MAX(row->process->folded_count, 1);
    else
        fold->living++;
}

static void fold_rows(struct row_list *rows, const struct folding *folding)
{
    struct table folds = {0};
    size_t kept = 0;

    VECTOR_FOR_EACH (row, rows) {
        uint64_t key = folding->key(row);
        struct fold *fold = key ? table_get(&folds, key) : NULL;

        if (key && !fold)
            table_add(&folds, key, fold = ARENA_NEW(&rows->arena, struct fold, 1));
        if (fold)
            add_member(fold, row);
    }
    VECTOR_FOR_EACH (row, rows) {
        uint64_t key = folding->key(row);
        struct fold *fold = key ? table_get(&folds, key) : NULL;
        char name[128];

        if (fold && fold->placed)
            continue;
        if (fold && folding->finish(fold, name, sizeof(name))) {
            fold->placed = true;
            *row = fold->row;
            row->key = key;
            row->usage = &fold->usage;
            row->name = arena_copy(&rows->arena, name, strlen(name) + 1, 1);
        }
        rows->items[kept++] = *row;
    }
    rows->count = kept;
    table_deinit(&folds);
}

static uint64_t command_key(const struct row *row)
{
    return process_command_key(row->process);
}

static bool finish_command(struct fold *fold, char *name, size_t size)
{
    const char *command = text_chars(fold->row.process->comm);
    struct amount living = amount_exact(fold->living);
    struct amount exited = amount_exact(fold->exited);

    if (fold->living == 1 && !fold->exited)
        return false;
    if (!fold->exited)
        snprintf(name, size, "%.40s (%s live)", command, living.text);
    else if (!fold->living)
        snprintf(name, size, "%.40s (%s exited)", command, exited.text);
    else
        snprintf(name, size, "%.40s (%s live, %s exited)", command, living.text, exited.text);
    fold->row.folded = FOLDED_COMMAND;
    fold->row.process = NULL;
    return true;
}

void rows_fold_commands(struct row_list *rows)
{
    fold_rows(rows, &(struct folding){command_key, finish_command});
}

static uint64_t idle_key(const struct row *row)
{
    return row->holds || row->root_of ? 0 : thread_idle_key(row->thread);
}

static bool finish_idle(struct fold *fold, char *name, size_t size)
{
    if (fold->members < MIN_FOLDED_THREADS)
        return false;
    snprintf(name, size, "%u idle threads", fold->members);
    fold->row.folded = FOLDED_IDLE;
    fold->row.process = NULL;
    fold->row.thread = NULL;
    return true;
}

void rows_fold_idle_threads(struct row_list *rows)
{
    fold_rows(rows, &(struct folding){idle_key, finish_idle});
}
