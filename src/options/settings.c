// SPDX-License-Identifier: GPL-2.0-or-later
#include "options/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/job_thread.h"
#include "base/mem.h"
#include "options/parse.h"
#include "process/invoker.h"
#include "process/message.h"

// The home directory, and the name service that knows it, can be on a server that hangs.
#define PATIENCE_MS 2000
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define BLANKS " \t"
// What follows a kernel frame where perftop shows one.
#define KERNEL_MARK " [k]"

static const char *const screen_keys[SCREEN_SETTINGS] = {"columns", "sort", "theme"};

void settings_deinit(struct settings *settings)
{
    text_assign(&settings->stall_frames, NULL);
    text_assign(&settings->idle_frames, NULL);
    FOR_EACH (value, settings->screen, SCREEN_SETTINGS)
        free(*value);
    free(settings->path);
    *settings = (struct settings){0};
}

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t length = strlen(text); length && strchr(BLANKS, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

// No-break spaces, which text from a web page has, become plain ones. The caller frees it.
static char *copy_line(const char *line)
{
    char *copy = mem_printf("%.*s", (int)strcspn(line, "\r\n"), line);

    for (char *at = copy; (at = strstr(at, NO_BREAK_SPACE));) {
        memmove(at, at + 1, strlen(at));
        *at = ' ';
    }
    return copy;
}

static const char *first_line(const char *text)
{
    return strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) ? text
                                                                   : text + strlen(BYTE_ORDER_MARK);
}

static const char *next_line(const char *line)
{
    line += strcspn(line, "\r\n");
    return line + (!strncmp(line, "\r\n", 2) ? 2 : *line != '\0');
}

// Returns the comment's words, or NULL. A Ruby method has a # inside its name, so only one after a
// blank begins a comment.
static const char *cut_comment(char *line)
{
    char *at = strchr(line, '#');

    while (at && at != line && !strchr(BLANKS, at[-1]))
        at = strchr(at + 1, '#');
    if (!at)
        return NULL;
    *at = '\0';
    return at + 1;
}

// -1 if it is none of the screen's.
static int find_screen_key(const char *key)
{
    for (int i = 0; i < SCREEN_SETTINGS; i++)
        if (!strcasecmp(key, screen_keys[i]))
            return i;
    return -1;
}

static char *unquote(char *text)
{
    size_t length = strlen(text);

    if (length < 2 || !strchr("\"'", text[0]) || text[length - 1] != text[0])
        return text;
    text[length - 1] = '\0';
    return trim(text + 1);
}

static char *cut_kernel_mark(char *frame)
{
    size_t length = strlen(frame);

    if (length >= strlen(KERNEL_MARK) && !strcmp(frame + length - strlen(KERNEL_MARK), KERNEL_MARK))
        frame[length - strlen(KERNEL_MARK)] = '\0';
    return trim(frame);
}

// Inside brackets anything can be part of a name, as in Go's (*Pool) or in Box<int, char *>.
static bool has_outside_brackets(const char *text, size_t length, const char *characters)
{
    unsigned depth = 0;

    FOR_EACH (at, text, length) {
        if (strchr("(<[{", *at))
            depth++;
        else if (strchr(")>]}", *at))
            depth -= depth > 0;
        else if (!depth && strchr(characters, *at))
            return true;
    }
    return false;
}

// NULL, or what is wrong and its remedy. A rule that can match nothing must not pass in silence.
static const char *check_frame(const char *frame, bool is_quoted)
{
    size_t length = strlen(frame);
    bool open_start = frame[0] == '*';
    bool is_operator = strstr(frame, "operator");

    if (!frame[strspn(frame, "*")])
        return "it names no frame; give a function as perftop shows it";
    for (const unsigned char *byte = (const void *)frame; *byte; byte++)
        if (*byte < ' ' || (*byte == 0xe2 && byte[1] == 0x80))
            return "the name has an invisible or typographic character; type it again";
    if (strchr(frame, '|') || has_outside_brackets(frame, length, ","))
        return "it names several frames; give each a line of its own";
    if (strchr(frame, '"') || strchr("=^'`", frame[0]) || strchr(";$'`", frame[length - 1]))
        return "it has a stray quote or punctuation; give the bare name";
    // A runtime names its generated code freely, as in "JS:*serve /app.js:1" or "void Shop.run()".
    if (!is_operator && has_outside_brackets(frame, length, BLANKS))
        return is_quoted ? NULL
                         : "it has several words; give one frame, in quotes if its name has a "
                           "blank, and begin a comment with #";
    if (length > 2 && has_outside_brackets(frame + open_start, length - open_start - 1, "*"))
        return "it has a * inside the name; put one only at the start or the end";
    if (frame[length - 1] == ')' && !is_operator)
        return "frames have no parameter lists; give the bare name";
    return NULL;
}

// NULL, or what is wrong and its remedy.
static const char *parse_line(struct settings *settings, char *line)
{
    cut_comment(line);

    char *value = strchr(line, '=');
    if (!*trim(line))
        return NULL;
    if (!value)
        return "it has no =; write NAME = VALUE, as in theme = light or stall = FRAME";
    *value++ = '\0';

    const char *key = trim(line);
    char *written = trim(value);
    char *name = unquote(written);
    const char *frame = cut_kernel_mark(name);
    const struct text **frames = !strcasecmp(key, "stall")  ? &settings->stall_frames
                                 : !strcasecmp(key, "idle") ? &settings->idle_frames
                                                            : NULL;
    int screen = find_screen_key(key);

    if (screen >= 0) {
        free(settings->screen[screen]);
        settings->screen[screen] = *name ? parse_columns(name) : NULL;
        return NULL;
    }
    if (!frames)
        return "there is no such setting; write stall = FRAME or idle = FRAME, or set columns, "
               "sort or theme";

    const char *problem = check_frame(frame, name != written);
    if (problem)
        return problem;

    const struct text *longer =
        text_printf("%s%s%s", text_chars(*frames), *frames ? "|" : "", frame);
    text_unref(*frames);
    *frames = longer;
    return NULL;
}

int settings_parse(struct settings *settings, const char *name, const char *bytes, size_t size,
                   struct error *error)
{
    *settings = (struct settings){0};
    if (memchr(bytes, '\0', size))
        return error_set(error, -EINVAL, "%.300s is binary, or UTF-16; save it as UTF-8", name);

    char *text = mem_printf("%.*s", (int)size, bytes);
    const char *line = first_line(text);
    int result = 0;

    for (unsigned number = 1; *line && !result; number++) {
        int length = (int)strcspn(line, "\r\n");
        char *copy = copy_line(line);
        const char *problem = parse_line(settings, copy);

        if (problem)
            result = error_set(error, -EINVAL, "%.200s, line %u, '%.*s': %s", name, number,
                               MIN(length, 80), line, problem);
        free(copy);
        line = next_line(line);
    }
    free(text);
    if (result)
        settings_deinit(settings);
    return result;
}

// Under sudo, an error must not quote a file that the user could not read.
static int read_file(struct settings *settings, const char *path, int fd, struct error *error)
{
    uid_t user = invoker_get().uid;
    struct stat status;

    if (fstat(fd, &status) || !S_ISREG(status.st_mode) || (user && status.st_uid != user))
        return error_set(error, -EPERM,
                         "%.300s is not a plain file of your own; replace it with one", path);

    char *bytes = mem_alloc(1, SETTINGS_MAX_BYTES + 1);
    ssize_t size = read(fd, bytes, SETTINGS_MAX_BYTES + 1);
    int result;

    if (size < 0)
        result = error_set(error, -errno, "cannot read %.300s: %m; mend or remove it", path);
    else if (size > SETTINGS_MAX_BYTES)
        result = error_set(error, -EFBIG, "%.300s is larger than 64 KiB; shorten it", path);
    else
        result = settings_parse(settings, path, bytes, size, error);
    free(bytes);
    return result;
}

static int find_and_read(void *settings, struct error *error)
{
    const char *folder = getenv("XDG_CONFIG_HOME");
    char *path = folder && folder[0] == '/' ? mem_printf("%s/perftop/config", folder)
                                            : parse_path("~/.config/perftop/config");
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    int result = 0;

    if (fd >= 0) {
        result = read_file(settings, path, fd, error);
        close(fd);
    } else if (errno != ENOENT && errno != ENOTDIR &&
               !faccessat(AT_FDCWD, path, F_OK, AT_EACCESS)) {
        result =
            error_set(error, -EACCES, "cannot open %.300s; make it readable, or remove it", path);
    }
    if (result)
        free(path);
    else
        ((struct settings *)settings)->path = path;
    return result;
}

int settings_load(struct settings *settings, struct error *error)
{
    // A thread that never returns keeps these.
    static struct settings loaded;
    static struct job_thread job = {find_and_read, &loaded, .target_fd = -1};

    int result = job_thread_fd(&job) < 0 ? job_thread_start(&job, "perftop-config", error) : 0;
    struct pollfd done = {.fd = job_thread_fd(&job), .events = POLLIN};

    *settings = (struct settings){0};
    if (result)
        return result;
    if (TEMP_FAILURE_RETRY(poll(&done, 1, PATIENCE_MS)) != 1) {
        message_print(
            "your settings are left out: the home directory or the name service does not answer");
        return 0;
    }
    result = job_thread_join(&job);
    *settings = loaded;
    loaded = (struct settings){0};
    return result ? error_set(error, result, "%s", job.error.message) : 0;
}

struct saving {
    const char *path;
    const char *const *values;
};

// A line that is there keeps its place and its comment.
static void write_settings(FILE *out, const char *old, const char *const *values)
{
    const char *ending = strstr(old, "\r\n") ? "\r\n" : "\n";
    bool is_written[SCREEN_SETTINGS] = {0};

    for (const char *line = first_line(old); *line; line = next_line(line)) {
        char *copy = copy_line(line);
        const char *comment = cut_comment(copy);
        int key = find_screen_key(trim(strsep(&(char *){copy}, "=")));

        if (key >= 0 && values[key]) {
            fprintf(out, "%s = %s%s%s%s", screen_keys[key], values[key], comment ? "  #" : "",
                    comment ?: "", ending);
            is_written[key] = true;
        } else {
            fprintf(out, "%.*s%s", (int)strcspn(line, "\r\n"), line, ending);
        }
        free(copy);
    }
    for (int i = 0; i < SCREEN_SETTINGS; i++)
        if (values[i] && !is_written[i])
            fprintf(out, "%s = %s%s", screen_keys[i], values[i], ending);
}

// In a child, which frees nothing. A link, as to a repository of dotfiles, stays one.
static int rewrite(const void *argument)
{
    const struct saving *saving = argument;
    char *path = realpath(saving->path, NULL) ?: mem_strdup(saving->path);
    char *old = mem_alloc(1, SETTINGS_MAX_BYTES + 2);
    char *temporary = mem_printf("%s.XXXXXX", path);
    struct stat status = {.st_mode = S_IRUSR | S_IWUSR};

    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, S_IRWXU);
    }

    int fd = open(path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 ? errno != ENOENT : fstat(fd, &status) || read(fd, old, SETTINGS_MAX_BYTES + 1) < 0)
        return -errno;
    if (fd >= 0 && (!S_ISREG(status.st_mode) || strlen(old) != (size_t)status.st_size))
        return -EINVAL;

    FILE *out = fdopen(mkostemp(temporary, O_CLOEXEC), "w");
    if (!out)
        return -errno;
    write_settings(out, old, saving->values);
    if (!fchmod(fileno(out), status.st_mode & ACCESSPERMS) && !fflush(out) && !fsync(fileno(out)) &&
        !rename(temporary, path))
        return 0;

    int failure = -errno;
    unlink(temporary);
    return failure;
}

int settings_save(const char *path, const char *const values[SCREEN_SETTINGS], struct error *error)
{
    int result = path ? invoker_run(rewrite, &(struct saving){path, values}, PATIENCE_MS) : -ENOENT;

    return result ? error_set(error, result,
                              "cannot remember the screen's settings in %.300s: %s; mend that, or "
                              "set XDG_CONFIG_HOME",
                              path ?: "your home", strerror(-result))
                  : 0;
}
