// SPDX-License-Identifier: GPL-2.0-or-later
#include "process/privilege.h"

#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/mem.h"
#include "process/message.h"

static char **user_environment;

static bool has_more_than_user(void)
{
    return getauxval(AT_SECURE) && getuid() != 0;
}

// Any other may steer a library, as TERMINFO and LIBPFM_* do, or be meant for tests.
static bool is_harmless(const char *variable)
{
    static const char *const starts[] = {"TERM=", "NO_COLOR=", "LINES=", "COLUMNS=",        "LANG=",
                                         "LC_",   "TZ=",       "PATH=",  "DEBUGINFOD_URLS="};

    FOR_EACH (start, starts, ARRAY_LEN(starts))
        if (!strncmp(variable, *start, strlen(*start)))
            return true;
    return false;
}

static void hide_environment(void)
{
    static char *harmless[64];
    size_t count = 0;

    for (char **variable = environ; *variable && count + 1 < ARRAY_LEN(harmless); variable++)
        if (is_harmless(*variable))
            harmless[count++] = *variable;
    user_environment = environ;
    environ = harmless;
}

void privilege_init(void)
{
    if (getuid() != 0 && (getuid() != geteuid() || getgid() != getegid())) {
        message_print("a setuid or setgid perftop would lend its owner's files to any user; undo "
                      "that with chmod ug-s, and grant capabilities with setcap");
        _exit(STATUS_FAILED);
    }
    if (has_more_than_user())
        hide_environment();
}

// Going on with more than was meant is worse than stopping.
static void change_to(struct capabilities sets)
{
    int status = capabilities_set(sets);

    if (!status)
        return;
    message_print("cannot give up capabilities: %s; allow capset in the security policy",
                  strerror(-status));
    message_end_queue(-1);
    _exit(STATUS_FAILED_BESIDE_COMMAND);
}

static void use_only(uint64_t wanted)
{
    struct capabilities sets = capabilities_get();

    sets.effective = sets.permitted & wanted;
    if (has_more_than_user())
        change_to(sets);
}

void privilege_lower(void)
{
    use_only(0);
}

void privilege_raise(void)
{
    use_only(UINT64_MAX);
}

void privilege_drop(void)
{
    if (has_more_than_user())
        change_to((struct capabilities){0});
}

char **privilege_user_environment(void)
{
    return user_environment ?: environ;
}

void privilege_return_to_user(void)
{
    environ = privilege_user_environment();
    if (getuid() != 0 && geteuid() != 0)
        change_to((struct capabilities){0});
}
