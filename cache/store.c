/* Writing an entry. The lock keeps its files in step with each other; no reader depends on it. */
#define _DEFAULT_SOURCE /* flock */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cache/entry.h"

const char *const npuc_variant_extensions[] = {NPUC_ARTIFACT_EXTENSION, NPUC_REPORT_EXTENSION,
                                               NPUC_SUMMARY_EXTENSION,  NPUC_IMPORTED_IR_EXTENSION,
                                               NPUC_FINAL_IR_EXTENSION, NULL};

/* Writers hold the lock while they have a temporary file, so any that the holder finds is a dead writer's. */
static void remove_temporaries(const char *folder, int descriptor)
{
    npuc_arena arena = {0};
    npuc_error ignored;
    npuc_names names = {0};
    if (npuc_folder_list(&arena, folder, &names, &ignored) == NPUC_OK)
        for (size_t i = 0; i < names.count; i++)
            if (npuc_starts_with(names.items[i], NPUC_TEMPORARY_PREFIX))
                unlinkat(descriptor, names.items[i], 0);
    npuc_arena_release(&arena);
}

int npuc_cache_lock(const char *folder)
{
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return -1;
    int result;
    do
        result = flock(descriptor, LOCK_EX);
    while (result != 0 && errno == EINTR);
    if (result == 0)
        remove_temporaries(folder, descriptor);
    return descriptor;
}

void npuc_cache_unlock(int lock)
{
    if (lock >= 0)
        close(lock);
}

static npuc_status write_named(npuc_arena *arena, const char *stem, const char *ending, npuc_bytes contents,
                               npuc_error *err)
{
    const char *path = npuc_arena_printf(arena, "%s%s", stem, ending);
    return path == NULL ? npuc_out_of_memory(err) : npuc_file_write(path, contents, err);
}

/* An earlier dump must not stay beside a new artifact. */
static npuc_status write_dump(npuc_arena *arena, const npuc_cache_entry *entry, const char *extension,
                              npuc_bytes dump, bool is_new, npuc_error *err)
{
    const char *path = npuc_arena_printf(arena, "%s%s", entry->variant, extension);
    if (path == NULL)
        return npuc_out_of_memory(err);
    if (dump.size == 0 && is_new)
        unlink(path);
    return dump.size == 0 ? NPUC_OK : npuc_file_write(path, dump, err);
}

/* What is there under the other label describes an earlier compile. */
static npuc_status write_labelled(npuc_arena *arena, const char *folder, const npuc_cache_files *files,
                                  npuc_error *err)
{
    if (files->vitis == NULL) {
        npuc_vitis_files_remove(arena, folder);
        return write_named(arena, folder, "/" NPUC_SUMMARY_FILE, files->summary, err);
    }
    const char *native = npuc_arena_printf(arena, "%s/" NPUC_SUMMARY_FILE, folder);
    if (native != NULL)
        unlink(native);
    NPUC_TRY(write_named(arena, folder, "/" NPUC_VAIML_SUMMARY_FILE, files->summary, err));
    return npuc_vitis_files_write(arena, folder, files->vitis, err);
}

static npuc_status write_files(npuc_arena *arena, const npuc_cache_entry *entry,
                               const npuc_cache_files *files, npuc_error *err)
{
    /* `cache prune` may have removed the folder while this writer waited for the lock. */
    NPUC_TRY(npuc_folder_create(entry->folder, err));
    bool is_new = files->artifact.size > 0;
    if (is_new)
        NPUC_TRY(npuc_file_write(entry->artifact_path, files->artifact, err));
    NPUC_TRY(write_named(arena, entry->variant, NPUC_REPORT_EXTENSION, files->report, err));
    NPUC_TRY(write_named(arena, entry->variant, NPUC_SUMMARY_EXTENSION, files->summary, err));
    NPUC_TRY(write_dump(arena, entry, NPUC_IMPORTED_IR_EXTENSION, files->imported_ir, is_new, err));
    NPUC_TRY(write_dump(arena, entry, NPUC_FINAL_IR_EXTENSION, files->final_ir, is_new, err));
    NPUC_TRY(write_named(arena, entry->folder, "/" NPUC_REPORT_FILE, files->report, err));
    return write_labelled(arena, entry->folder, files, err);
}

npuc_status npuc_cache_store(const npuc_cache_entry *entry, const npuc_cache_files *files, npuc_error *err)
{
    NPUC_TRY(npuc_folder_create(entry->folder, err));
    npuc_arena arena = {0};
    int lock = npuc_cache_lock(entry->folder);
    npuc_status status = write_files(&arena, entry, files, err);
    npuc_cache_unlock(lock);
    npuc_arena_release(&arena);
    return status;
}
