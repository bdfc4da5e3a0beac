/* The rules between operations. DMAs and kernel operations are two queues that run at the same time, each in
 * order, and only waits order one against the other. Within the kernel queue, BLOCKDEP says how many blocks
 * of the previous operation may be unfinished when the next one starts to read. Writing needs no such guard:
 * blocks pass through one pipeline, so all earlier ones have been read and written by then. */
#include "base/checked.h"
#include "ethos-u/checker.h"

static bool report_conflict(checker *c, npuc_ethos_rule rule, const checker_operation *operation,
                            const checker_operation *running, int age)
{
    for (int i = 0; i < operation->access_count; i++) {
        for (int j = 0; j < running->access_count; j++) {
            const checker_access *ours = &operation->accesses[i], *theirs = &running->accesses[j];
            if (!ours->is_write && !theirs->is_write)
                continue;
            int64_t offset = checker_common_byte(c, &ours->footprint, &theirs->footprint);
            if (offset < 0)
                continue;
            checker_report(c, rule, "%s at %s may still be in use as %s (%s at word %zu); needs %s %d",
                           ours->name, checker_place(ours->footprint.region, offset).text, theirs->name,
                           npuc_ethos_code_name(running->command.code), running->command.word,
                           rule == NPUC_ETHOS_RULE_DMA_WAIT ? "DMA_WAIT" : "KERNEL_WAIT", age);
            return true;
        }
    }
    return false;
}

/* After a report, go on as if the wait had been there, so that one missing wait is one violation. */
static void check_waits(checker *c, npuc_ethos_rule rule, const checker_operation *operation,
                        checker_queue *others)
{
    for (int age = 0; age < others->in_flight; age++) {
        if (report_conflict(c, rule, operation, checker_queue_at(others, age), age))
            others->in_flight = age;
    }
}

/* Yields false if the operation has no such job. */
static bool job_reads(const npuc_ethos_kernel *kernel, const checker_access *access, int job,
                      npuc_ethos_footprint *out_footprint)
{
    if (job / npuc_ethos_jobs_per_block(kernel) >= npuc_ethos_block_count(kernel))
        return false;
    if (access->map != NULL)
        npuc_ethos_footprint_of_box(access->map, npuc_ethos_job_box(kernel, access->map, job), out_footprint);
    else
        *out_footprint = access->footprint; /* Any job may need any weight. */
    return true;
}

/* If job i, from the first, reads what block j, from the last, writes, BLOCKDEP may be at most i + j.
 * Lowers `limit` to the least such sum. */
static int safe_dependency(checker *c, const npuc_ethos_kernel *kernel, const checker_access *read,
                           const npuc_ethos_kernel *previous, int limit)
{
    int64_t block_count = npuc_ethos_block_count(previous);
    npuc_ethos_footprint reads, writes;
    for (int job = 0; job < limit && job_reads(kernel, read, job, &reads); job++) {
        for (int block = 0; job + block < limit && block < block_count; block++) {
            npuc_ethos_box box = npuc_ethos_output_box(previous, block_count - 1 - block);
            npuc_ethos_footprint_of_box(&previous->ofm, box, &writes);
            if (checker_common_byte(c, &reads, &writes) >= 0)
                limit = job + block;
        }
    }
    return limit;
}

static bool writes_ofm(const checker_operation *operation)
{
    for (int i = 0; i < operation->access_count; i++) {
        if (operation->accesses[i].map == &operation->command.kernel.ofm)
            return true;
    }
    return false;
}

static void check_block_dependency(checker *c, const checker_operation *operation,
                                   const checker_operation *running)
{
    const npuc_ethos_kernel *kernel = &operation->command.kernel, *previous = &running->command.kernel;
    int dependency = (int)npuc_min(kernel->block_dependency, NPUC_ETHOS_MAX_BLOCKDEP);
    if (dependency > 0 && npuc_ethos_shares_table_banks(c->config) && npuc_ethos_uses_table(previous) &&
        !npuc_ethos_uses_table(kernel)) {
        checker_report(
            c, NPUC_ETHOS_RULE_BLOCKDEP,
            "BLOCKDEP is %d, but must be 0: the operation may overwrite the table that word %zu uses",
            dependency, running->command.word);
        return;
    }
    for (int i = 0; i < operation->access_count && writes_ofm(running); i++) {
        const checker_access *access = &operation->accesses[i];
        if (access->is_write || access->footprint.region != previous->ofm.region)
            continue;
        int safe = safe_dependency(c, kernel, access, previous, dependency);
        if (safe < dependency)
            checker_report(
                c, NPUC_ETHOS_RULE_BLOCKDEP,
                "BLOCKDEP is %d, but may be at most %d: %s could be read before word %zu writes it",
                dependency, safe, access->name, running->command.word);
    }
}

void checker_check_hazards(checker *c, const checker_operation *operation)
{
    if (operation->command.code == NPUC_ETHOS_OP_DMA_START) {
        /* The DMA starts only when there is room for it, and then runs beside those that are left. */
        c->dmas.in_flight = (int)npuc_min(c->dmas.in_flight, c->dmas.capacity - 1);
        check_waits(c, NPUC_ETHOS_RULE_DMA_WAIT, operation, &c->dmas);
        check_waits(c, NPUC_ETHOS_RULE_KERNEL_WAIT, operation, &c->kernels);
        return;
    }
    check_waits(c, NPUC_ETHOS_RULE_DMA_WAIT, operation, &c->dmas);
    if (c->kernels.in_flight > 0)
        check_block_dependency(c, operation, checker_queue_at(&c->kernels, 0));
}
