#include "crew.h"

#include "base/checked.h"
#include "runtime/device.h"
#include "runtime/pool.h"

typedef struct assignment {
    cli_crew *crew;
    cli_task *task;
    void *user;
} assignment;

unsigned cli_thread_count(const cli_arguments *arguments)
{
    return arguments->thread_count > 0 ? arguments->thread_count
                                       : (unsigned)npuc_min(npuc_pool_available_cpus(), NPUC_MAX_THREADS);
}

npuc_status cli_crew_create(cli_arguments *arguments, const npuc_model *model, size_t count,
                            cli_crew *out_crew, npuc_error *err)
{
    cli_crew *crew = out_crew;
    *crew = (cli_crew){NPUC_NEW(&arguments->options.arena, cli_member, count)};
    if (crew->members == NULL)
        return npuc_out_of_memory(err);
    npuc_log_write(&arguments->options.log, NPUC_PROGRESS, "loading the model");
    unsigned threads_each = (unsigned)npuc_max(cli_thread_count(arguments) / (int64_t)count, 1);
    for (; crew->count < count; crew->count++) {
        crew->members[crew->count].index = crew->count;
        NPUC_TRY(npuc_context_create(model, threads_each, &crew->members[crew->count].context, err));
    }
    npuc_context_announce(crew->members[0].context, &arguments->options.log);
    return NPUC_OK;
}

void cli_crew_release(cli_crew *crew)
{
    for (size_t i = 0; i < crew->count; i++)
        npuc_context_destroy(crew->members[i].context);
    *crew = (cli_crew){0};
}

static void run_members(void *user, unsigned thread, uint32_t begin, uint32_t end)
{
    (void)thread;
    const assignment *given = user;
    for (uint32_t i = begin; i < end; i++) {
        cli_member *member = &given->crew->members[i];
        member->status = given->task(given->user, member, &member->err);
        if (member->status != NPUC_OK)
            atomic_store(&given->crew->failed, true);
    }
}

npuc_status cli_crew_run(cli_crew *crew, cli_task *task, void *user, npuc_error *err)
{
    npuc_pool *pool;
    NPUC_TRY(npuc_pool_create((unsigned)crew->count, &pool, err));
    npuc_pool_run(pool, run_members, &(assignment){crew, task, user}, (uint32_t)crew->count, 1);
    npuc_pool_destroy(pool);
    for (size_t i = 0; i < crew->count; i++) {
        if (crew->members[i].status != NPUC_OK) {
            *err = crew->members[i].err;
            return crew->members[i].status;
        }
    }
    return NPUC_OK;
}
