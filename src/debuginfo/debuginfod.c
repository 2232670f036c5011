// SPDX-License-Identifier: GPL-2.0-or-later
#include "debuginfo/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <errno.h>

#include "base/library.h"
#include "base/mem.h"
#include "config.h"

#ifdef STATIC_BINARY

int debuginfod_fetch(const uint8_t *build_id, size_t size, fetch_progress *progress)
{
    (void)build_id, (void)size, (void)progress;
    return -ELIBACC;
}

#else

static fetch_progress *report;

static int note_progress(debuginfod_client *client, long bytes, long all_bytes)
{
    (void)client;
    // Until the size is known, the first counts the library's own rounds.
    report(all_bytes > 0 ? MAX(bytes, 0) : 0, MAX(all_bytes, 0));
    return 0;
}

// It is loaded only now, since it brings thirty more libraries with it.
int debuginfod_fetch(const uint8_t *build_id, size_t size, fetch_progress *progress)
{
    void *library = LIBRARY_OPEN("libdebuginfod.so.1");
    debuginfod_client *client = library ? LIBRARY_FUNCTION(library, debuginfod_begin)() : NULL;

    if (!client)
        return -ELIBACC;
    report = progress;
    // Newer libraries say nothing until a server has answered.
    report(0, 0);
    LIBRARY_FUNCTION(library, debuginfod_set_progressfn)(client, note_progress);

    int fd =
        LIBRARY_FUNCTION(library, debuginfod_find_debuginfo)(client, build_id, (int)size, NULL);
    LIBRARY_FUNCTION(library, debuginfod_end)(client);
    return fd;
}

#endif
