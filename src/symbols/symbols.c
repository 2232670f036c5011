// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/symbols.h"

#include "symbols/space.h"
#include "symbols/trace.h"

struct symbols *symbols_create(const struct symbols_options *options)
{
    struct symbols *symbols = NEW(struct symbols);

    modules_init(&symbols->modules, options ? options->workers : 0);
    return symbols;
}

void symbols_destroy(struct symbols *symbols)
{
    if (!symbols)
        return;
    traces_deinit(&symbols->traces);
    modules_deinit(&symbols->modules);
    free(symbols);
}

void symbols_trim(struct symbols *symbols)
{
    traces_trim(&symbols->traces);
    modules_trim(&symbols->modules);
}
