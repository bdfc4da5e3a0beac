/* All the files are written to a staging folder before the first is moved into place. What they replace waits
 * there too, so that it can be put back. */
#include "base/file_set.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

typedef struct change {
    const char *path, *staged, *replaced;
    bool is_needed, has_replaced, is_in_place;
} change;

static bool already_holds(const char *path, npuc_bytes contents)
{
    npuc_file file;
    npuc_error ignored;
    if (npuc_file_open(path, &file, &ignored) != NPUC_OK)
        return false;
    bool same = file.bytes.size == contents.size &&
                (contents.size == 0 || memcmp(file.bytes.data, contents.data, contents.size) == 0);
    npuc_file_close(&file);
    return same;
}

static npuc_status stage(npuc_arena *arena, const char *folder, const char *staging,
                         const npuc_named_bytes *file, change *out_change, npuc_error *err)
{
    change planned = {npuc_arena_printf(arena, "%s/%s", folder, file->name),
                      npuc_arena_printf(arena, "%s/new-%s", staging, file->name),
                      npuc_arena_printf(arena, "%s/old-%s", staging, file->name)};
    if (planned.path == NULL || planned.staged == NULL || planned.replaced == NULL)
        return npuc_out_of_memory(err);
    if (npuc_path_is_folder(planned.path)) {
        errno = EISDIR;
        return npuc_fail_errno(err, planned.path, "write");
    }
    planned.is_needed = !already_holds(planned.path, file->contents);
    *out_change = planned;
    npuc_error cause;
    if (!planned.is_needed || npuc_file_write(planned.staged, file->contents, &cause) == NPUC_OK)
        return NPUC_OK;
    /* The user knows the file by its final path. */
    size_t skipped = npuc_starts_with(cause.message, planned.staged) ? strlen(planned.staged) : 0;
    return npuc_fail(err, NPUC_IO_ERROR, "%s%s", skipped > 0 ? planned.path : "", cause.message + skipped);
}

static npuc_status commit(change *file, npuc_error *err)
{
    if (!file->is_needed)
        return NPUC_OK;
    file->has_replaced = rename(file->path, file->replaced) == 0;
    file->is_in_place = (file->has_replaced || errno == ENOENT) && rename(file->staged, file->path) == 0;
    return file->is_in_place ? NPUC_OK : npuc_fail_errno(err, file->path, "write");
}

static void finish(const change *file, bool undo)
{
    if (!file->is_needed)
        return;
    unlink(file->staged);
    if (!undo)
        unlink(file->replaced);
    else if (file->has_replaced)
        rename(file->replaced, file->path);
    else if (file->is_in_place)
        unlink(file->path);
}

static npuc_status write_all(npuc_arena *arena, const char *folder, const npuc_named_bytes *files,
                             size_t count, npuc_error *err)
{
    change *changes = NPUC_NEW(arena, change, count);
    char *staging = npuc_arena_printf(arena, "%s/" NPUC_TEMPORARY_PREFIX "XXXXXX", folder);
    if (changes == NULL || staging == NULL)
        return npuc_out_of_memory(err);
    if (mkdtemp(staging) == NULL)
        return npuc_fail_errno(err, folder, "write");
    npuc_status status = NPUC_OK;
    for (size_t i = 0; status == NPUC_OK && i < count; i++)
        status = stage(arena, folder, staging, &files[i], &changes[i], err);
    for (size_t i = 0; status == NPUC_OK && i < count; i++)
        status = commit(&changes[i], err);
    for (size_t i = 0; i < count; i++)
        finish(&changes[i], status != NPUC_OK);
    rmdir(staging);
    return status;
}

npuc_status npuc_file_set_write(const char *folder, const npuc_named_bytes *files, size_t count,
                                npuc_error *err)
{
    bool is_new = !npuc_path_exists(folder);
    NPUC_TRY(npuc_folder_create(folder, err));
    npuc_arena arena = {0};
    npuc_status status = write_all(&arena, folder, files, count, err);
    npuc_arena_release(&arena);
    if (status != NPUC_OK && is_new)
        rmdir(folder);
    return status;
}
