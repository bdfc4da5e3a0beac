/* npuc-codegen: answers one request for machine code, as backend-cpu/protocol.h describes.
 * If NPUC_CODEGEN_DUMP names a folder, each kernel's optimised IR and object are also written there. */
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend-cpu/codegen/link.h"
#include "backend-cpu/codegen/specialise.h"
#include "backend-cpu/protocol.h"
#include "base/checked.h"
#include "base/file.h"
#include "base/number.h"
#include "runtime/pool.h"

enum {
    MAX_THREADS = 16 /* Each costs memory, and a model has some dozens of kernels. */
};

typedef struct kernel_job {
    const npuc_library_file *kernel;
    npuc_bytes params;
    npuc_buffer object;
    npuc_error error;
} kernel_job;

typedef struct codegen_request {
    npuc_codegen_header header;
    kernel_job *jobs;
    const char *dump_folder;
    atomic_size_t next_job;
    npuc_specialiser specialisers[MAX_THREADS];
} codegen_request;

static npuc_status read_input(void *data, size_t size, npuc_error *err)
{
    if (data == NULL)
        return npuc_out_of_memory(err);
    return fread(data, 1, size, stdin) == size
               ? NPUC_OK
               : npuc_fail(err, NPUC_BAD_ARGUMENT, "the request is cut short");
}

static npuc_status read_job(npuc_arena *arena, npuc_cpu_level level, kernel_job *job, npuc_error *err)
{
    npuc_codegen_kernel sizes;
    NPUC_TRY(read_input(&sizes, sizeof sizes, err));
    char *name = NPUC_NEW(arena, char, (size_t)sizes.name_bytes + 1);
    NPUC_TRY(read_input(name, sizes.name_bytes, err));
    uint8_t *params = NPUC_NEW(arena, uint8_t, sizes.params_bytes);
    NPUC_TRY(read_input(params, sizes.params_bytes, err));
    job->params = (npuc_bytes){params, sizes.params_bytes};
    job->kernel = npuc_library_kernel(level, name);
    return job->kernel != NULL ? NPUC_OK : npuc_fail(err, NPUC_BAD_ARGUMENT, "there is no kernel '%s'", name);
}

static npuc_status read_request(npuc_arena *arena, codegen_request *request, npuc_error *err)
{
    npuc_codegen_header *header = &request->header;
    NPUC_TRY(read_input(header, sizeof *header, err));
    if (memcmp(header->revision, npuc_source_revision, sizeof header->revision) != 0)
        return npuc_fail(err, NPUC_BAD_ARGUMENT, "it is of revision %s, but the request is of %.*s",
                         npuc_source_revision, (int)sizeof header->revision, header->revision);
    if (header->level >= NPUC_CPU_LEVEL_COUNT)
        return npuc_fail(err, NPUC_BAD_ARGUMENT, "there is no CPU level %u", header->level);
    request->jobs = NPUC_NEW(arena, kernel_job, header->kernel_count);
    if (request->jobs == NULL)
        return npuc_out_of_memory(err);
    for (size_t i = 0; i < header->kernel_count; i++)
        NPUC_TRY(read_job(arena, header->level, &request->jobs[i], err));
    return NPUC_OK;
}

static npuc_status compile_job(codegen_request *request, npuc_specialiser *specialiser, size_t index)
{
    kernel_job *job = &request->jobs[index];
    if (request->dump_folder == NULL)
        return npuc_specialise(specialiser, job->kernel, job->params, NULL, &job->object, &job->error);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%zu-%s.ll", request->dump_folder, index, job->kernel->name);
    NPUC_TRY(npuc_specialise(specialiser, job->kernel, job->params, path, &job->object, &job->error));
    snprintf(path, sizeof path, "%s/%zu-%s.o", request->dump_folder, index, job->kernel->name);
    return npuc_file_write(path, npuc_buffer_bytes(&job->object), &job->error);
}

/* Kernels differ too much in cost for the pool's ranges, so each thread takes one kernel at a time. */
static void compile_jobs(void *user, unsigned thread, uint32_t begin, uint32_t end)
{
    (void)begin, (void)end;
    codegen_request *request = user;
    for (size_t i; (i = atomic_fetch_add(&request->next_job, 1)) < request->header.kernel_count;)
        request->jobs[i].error.status = compile_job(request, &request->specialisers[thread], i);
}

/* Whoever runs many compiles at a time gives each its share of the cores. */
static int64_t allowed_threads(void)
{
    const char *text = getenv("NPUC_CODEGEN_THREADS");
    int64_t cores = npuc_pool_available_cpus(), share;
    return text != NULL && npuc_parse_integer(text, &share) ? npuc_min(share, cores) : cores;
}

static npuc_status compile_all(codegen_request *request, npuc_error *err)
{
    if (request->dump_folder != NULL)
        NPUC_TRY(npuc_folder_create(request->dump_folder, err));
    npuc_specialise_start(request->header.level);
    int64_t thread_count =
        npuc_clamp(npuc_min(allowed_threads(), request->header.kernel_count), 1, MAX_THREADS);
    npuc_pool *pool;
    if (npuc_pool_create((unsigned)thread_count, &pool, err) != NPUC_OK)
        NPUC_TRY(npuc_pool_create(1, &pool, err));
    npuc_pool_run(pool, compile_jobs, request, (uint32_t)thread_count, 1);
    npuc_pool_destroy(pool);
    return NPUC_OK;
}

/* In the order of the request, so that the image does not depend on which thread finished first. */
static npuc_status link_all(const codegen_request *request, npuc_linker *linker, uint32_t *entries,
                            npuc_error *err)
{
    for (size_t i = 0; i < npuc_library_count; i++)
        if (npuc_library[i].level == request->header.level && npuc_library[i].kind == NPUC_LIBRARY_SUPPORT)
            NPUC_TRY(npuc_link_library(linker, npuc_library_bytes(&npuc_library[i]), err));
    for (size_t i = 0; i < request->header.kernel_count; i++) {
        const kernel_job *job = &request->jobs[i];
        *err = job->error;
        if (err->status != NPUC_OK || npuc_link_function(linker, npuc_buffer_bytes(&job->object),
                                                         NPUC_ENTRY_SYMBOL, &entries[i], err) != NPUC_OK)
            return npuc_error_prefix(err, "kernel '%s' for %s", job->kernel->name,
                                     npuc_cpu_level_name(request->header.level));
    }
    return NPUC_OK;
}

static npuc_status answer(npuc_arena *arena, npuc_error *err)
{
    codegen_request request = {.dump_folder = getenv("NPUC_CODEGEN_DUMP")};
    NPUC_TRY(read_request(arena, &request, err));
    NPUC_TRY(compile_all(&request, err));
    npuc_codegen_header header = request.header;
    npuc_linker linker = {.arena = arena};
    uint32_t *entries = NPUC_NEW(arena, uint32_t, header.kernel_count);
    NPUC_TRY(entries != NULL ? link_all(&request, &linker, entries, err) : npuc_out_of_memory(err));

    npuc_bytes code = npuc_buffer_bytes(&linker.image);
    header.body_bytes = header.kernel_count * sizeof *entries + code.size;
    fwrite(&header, sizeof header, 1, stdout);
    fwrite(entries, sizeof *entries, header.kernel_count, stdout);
    fwrite(code.data, 1, code.size, stdout);
    return fflush(stdout) == 0 && !ferror(stdout) ? NPUC_OK
                                                  : npuc_fail_errno(err, "standard output", "write");
}

int main(int argc, char **argv)
{
    if (argc > 1 || isatty(STDIN_FILENO)) {
        fprintf(stderr, "%s is the code generator of npuc revision %s. npuc starts it when it needs it.\n",
                argv[0], npuc_source_revision);
        return 2;
    }
    npuc_arena arena = {0};
    npuc_error err;
    npuc_status status = answer(&arena, &err);
    if (status != NPUC_OK)
        fprintf(stderr, "%s\n", err.message);
    _exit(status != NPUC_OK); /* The compiler is waiting, and nothing needs freeing or LLVM's destructors. */
}
