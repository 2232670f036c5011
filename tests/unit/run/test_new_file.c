// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "run/new_file.h"

static int enter_directory(void **directory)
{
    *directory = strdup("/tmp/perftop-test-XXXXXX");
    return !mkdtemp(*directory) || chdir(*directory) ? -1 : 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

static int remove_directory(void **directory)
{
    int result = nftw(*directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);

    free(*directory);
    return result;
}

static int save(const char *path, const char *content)
{
    struct new_file *file = NULL;
    int result = new_file_create(path, false, &file, NULL);

    if (!result) {
        fputs(content, new_file_stream(file));
        result = new_file_publish(file, NULL);
    }
    new_file_destroy(file);
    return result;
}

static void assert_reads(int fd, const char *expected)
{
    char content[16] = "";

    assert_int_equal(read(fd, content, sizeof(content) - 1), strlen(expected));
    assert_string_equal(content, expected);
    close(fd);
}

static void the_old_file_stays_until_the_new_one_is_published(void **state)
{
    struct new_file *file;
    struct stat status;

    (void)state;
    assert_int_equal(save("out", "old"), 0);
    assert_int_equal(chmod("out", 0666), 0);
    assert_int_equal(new_file_create("out", false, &file, NULL), 0);
    fputs("abandoned", new_file_stream(file));
    new_file_destroy(file);
    assert_reads(open("out", O_RDONLY), "old");
    assert_int_equal(save("out", "new"), 0);
    assert_reads(open("out", O_RDONLY), "new");
    assert_int_equal(stat("out", &status), 0);
    assert_int_equal(status.st_mode, S_IFREG | 0600);
}

static void nothing_is_written_through_a_link(void **state)
{
    (void)state;
    assert_int_equal(save("other", "kept"), 0);
    assert_int_equal(symlink("other", "soft") || link("other", "hard"), 0);
    assert_int_equal(save("soft", "new"), -EMLINK);
    assert_int_equal(save("hard", "new"), 0);
    assert_reads(open("other", O_RDONLY), "kept");
    assert_reads(open("hard", O_RDONLY), "new");
}

static void own_links_to_directories_are_followed(void **state)
{
    assert_int_equal(mkdir("real", 0700) || symlink("real/", "near") || symlink(*state, "far") ||
                         symlink("loop", "loop"),
                     0);
    assert_int_equal(save("far//near/../near/out", "new"), 0);
    assert_reads(open("real/out", O_RDONLY), "new");
    assert_int_equal(save("/proc/self/cwd/real/out", "newer"), 0);
    assert_reads(open("real/out", O_RDONLY), "newer");
    assert_int_equal(save("loop/out", ""), -ELOOP);
    assert_int_equal(save("real", ""), -EISDIR);
    assert_int_equal(save("real/", ""), -EISDIR);
    assert_int_equal(save("real/out/out", ""), -ENOTDIR);
    assert_int_equal(save("missing/out", ""), -ENOENT);
}

static void pipes_are_written_in_place(void **state)
{
    (void)state;
    assert_int_equal(mkfifo("fifo", 0600), 0);
    assert_int_equal(save("fifo", "unread"), -ENXIO);

    int reader = open("fifo", O_RDONLY | O_NONBLOCK);

    assert_int_equal(save("fifo", "piped"), 0);
    assert_reads(reader, "piped");
}

static void an_inherited_descriptor_keeps_its_position(void **state)
{
    char path[32];

    (void)state;
    assert_int_equal(save("log", "one "), 0);

    int fd = open("log", O_WRONLY | O_APPEND);

    snprintf(path, sizeof(path), "/dev/fd/%d", fd);
    assert_int_equal(save(path, "two"), 0);
    assert_int_equal(fcntl(fd, F_SETFD, FD_CLOEXEC), 0);
    assert_int_equal(save(path, "three"), -EBADF);
    close(fd);
    assert_reads(open("log", O_RDONLY), "one two");
}

static void a_name_and_its_pieces_have_one_writer(void **state)
{
    struct new_file *rotating;
    struct new_file *piece;

    (void)state;
    assert_int_equal(new_file_create("out.2", false, &piece, NULL), 0);
    assert_int_equal(new_file_create("out", false, &rotating, NULL), 0);
    assert_int_equal(save("./out", ""), -EBUSY);
    assert_int_equal(save("out.1", "free"), 0);
    assert_int_equal(new_file_keep_older(rotating, 3, NULL), -EBUSY);
    assert_reads(open("out.1", O_RDONLY), "free");
    new_file_destroy(piece);
    assert_int_equal(new_file_reserve_older(rotating, 3, NULL), 0);
    assert_int_equal(save("out.2", ""), -EBUSY);
    assert_int_equal(save("out.3", "") || save("out.02", ""), 0);
    new_file_destroy(rotating);
    assert_int_equal(save("out", "") || save("out.2", ""), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_old_file_stays_until_the_new_one_is_published,
                                        enter_directory, remove_directory),
        cmocka_unit_test_setup_teardown(nothing_is_written_through_a_link, enter_directory,
                                        remove_directory),
        cmocka_unit_test_setup_teardown(own_links_to_directories_are_followed, enter_directory,
                                        remove_directory),
        cmocka_unit_test_setup_teardown(pipes_are_written_in_place, enter_directory,
                                        remove_directory),
        cmocka_unit_test_setup_teardown(an_inherited_descriptor_keeps_its_position, enter_directory,
                                        remove_directory),
        cmocka_unit_test_setup_teardown(a_name_and_its_pieces_have_one_writer, enter_directory,
                                        remove_directory),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
