/* The program's three streams are files in memory. Unlike pipes, they cannot fill up, raise SIGPIPE, or be
 * held open by a process that another thread forks. */
#define _GNU_SOURCE /* memfd_create, secure_getenv, environ */
#include "backend-cpu/helper.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define HELPER_PATH "libexec/npuc/npuc-codegen"

static const char where_hint[] =
    "install npuc with its " HELPER_PATH ", or set NPUC_CODEGEN to that program; a cache hit needs neither";

enum {
    STREAM_COUNT = 3
};

/* The kernel knows the real path of the file, which dladdr does not after a change of directory or through a
 * link. */
static const char *find_own_folder(npuc_arena *arena)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (maps == NULL)
        return NULL;
    uintptr_t address = (uintptr_t)&find_own_folder;
    const char *folder = NULL;
    char *line = NULL, *rest;
    for (size_t capacity = 0; folder == NULL && getline(&line, &capacity, maps) > 0;) {
        uintmax_t begin = strtoumax(line, &rest, 16), end = strtoumax(rest + 1, &rest, 16);
        const char *path = strchr(rest, '/');
        if (begin <= address && address < end && path != NULL)
            folder = npuc_arena_copy(arena, path, (size_t)(npuc_path_name(path) - path));
    }
    free(line);
    fclose(maps);
    return folder;
}

npuc_status npuc_helper_find(npuc_arena *arena, const char **out_path, npuc_error *err)
{
    const char *chosen = secure_getenv("NPUC_CODEGEN");
    if (chosen != NULL && chosen[0] != '\0') {
        *out_path = npuc_arena_strdup(arena, chosen);
        return *out_path != NULL ? NPUC_OK : npuc_out_of_memory(err);
    }
    const char *folder = find_own_folder(arena);
    if (folder == NULL) {
        npuc_error_set(err, NPUC_IO_ERROR, "cannot look for the code generator without /proc/self/maps");
        return npuc_error_hint(err, "%s", where_hint);
    }
    /* From bin/ or lib/, and from a multiarch folder such as lib/x86_64-linux-gnu/. */
    static const char *const ways_up[] = {"../", "../../"};
    for (size_t i = 0; i < NPUC_COUNT(ways_up); i++) {
        const char *path = npuc_arena_printf(arena, "%s%s" HELPER_PATH, folder, ways_up[i]);
        if (path == NULL)
            return npuc_out_of_memory(err);
        if (npuc_path_exists(path)) {
            *out_path = path;
            return NPUC_OK;
        }
    }
    npuc_error_set(err, NPUC_IO_ERROR, "the code generator is missing: there is no %s../" HELPER_PATH,
                   folder);
    return npuc_error_hint(err, "%s", where_hint);
}

static bool store(int stream, npuc_bytes bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t count = pwrite(stream, bytes.data + done, bytes.size - done, (off_t)done);
        if (count < 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

static bool fetch(npuc_arena *arena, int stream, npuc_bytes *out_bytes)
{
    struct stat facts;
    uint8_t *data = fstat(stream, &facts) == 0 ? npuc_arena_alloc(arena, (size_t)facts.st_size + 1, 1) : NULL;
    if (data == NULL)
        return false;
    *out_bytes = (npuc_bytes){data, (size_t)facts.st_size};
    return pread(stream, data, out_bytes->size, 0) == facts.st_size;
}

/* Returns an error number. The streams ascend, so that no copy overwrites a later one even if the application
 * has closed its own. */
static int spawn(const char *path, const int streams[STREAM_COUNT], pid_t *out_child)
{
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error != 0)
        return error;
    for (int i = 0; error == 0 && i < STREAM_COUNT; i++)
        error = posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    char *arguments[] = {(char *)path, NULL};
    if (error == 0)
        error = posix_spawn(out_child, path, &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* If the application ignores SIGCHLD or reaps children itself, this still waits, but learns nothing. */
static int wait_for_signal_number(pid_t child)
{
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

static npuc_status run_with(npuc_arena *arena, const char *path, const int streams[STREAM_COUNT],
                            npuc_helper_result *out_result, npuc_error *err)
{
    pid_t child;
    errno = spawn(path, streams, &child);
    if (errno != 0) {
        npuc_fail_errno(err, path, "start the code generator");
        return npuc_error_hint(err, "%s", where_hint);
    }
    npuc_helper_result result = {.signal = wait_for_signal_number(child)};
    if (!fetch(arena, streams[STDOUT_FILENO], &result.output) ||
        !fetch(arena, streams[STDERR_FILENO], &result.messages))
        return npuc_fail_errno(err, path, "read the code generator's answer");
    *out_result = result;
    return NPUC_OK;
}

npuc_status npuc_helper_run(npuc_arena *arena, const char *path, npuc_bytes input,
                            npuc_helper_result *out_result, npuc_error *err)
{
    int streams[STREAM_COUNT], count = 0;
    while (count < STREAM_COUNT && (streams[count] = memfd_create("npuc-codegen", MFD_CLOEXEC)) >= 0)
        count++;
    npuc_status status = count == STREAM_COUNT && store(streams[STDIN_FILENO], input)
                             ? run_with(arena, path, streams, out_result, err)
                             : npuc_fail_errno(err, path, "make the code generator's input");
    while (count > 0)
        close(streams[--count]);
    return status;
}
