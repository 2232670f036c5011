// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <locale.h>
#include <string.h>
#include <unistd.h>

#include "cmd/subcommand.h"
#include "debuginfo/reader_process.h"
#include "process/inheritance.h"
#include "process/message.h"
#include "process/privilege.h"

int main(int argc, char **argv)
{
    // A file that took the number of a closed standard stream would receive its output. The
    // placeholder fails writes as a closed one does, and a command does not inherit it.
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
            return STATUS_FAILED;
    message_on_exhaustion(STATUS_FAILED);
    inheritance_record();
    privilege_init();
    if (argc > 0 && !strcmp(argv[0], READER_NAME))
        reader_process_run(argv + 1);
    // Characters only: numbers keep their point in every locale.
    setlocale(LC_CTYPE, "");
    return subcommand_main(argv + (argc > 0));
}
