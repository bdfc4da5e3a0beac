#include "runtime/simulation.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "ethos-u/simulator.h"
#include "runtime/fault.h"

struct npuc_simulation {
    const npuc_artifact *artifact;
    pthread_mutex_t lock;
    npuc_ethos_simulator *prepared[]; /* by step */
};

npuc_simulation *npuc_simulation_create(const npuc_artifact *artifact)
{
    npuc_simulation *simulation = calloc(1, sizeof *simulation + artifact->steps.count * sizeof(void *));
    if (simulation == NULL)
        return NULL;
    simulation->artifact = artifact;
    pthread_mutex_init(&simulation->lock, NULL);
    return simulation;
}

void npuc_simulation_destroy(npuc_simulation *simulation)
{
    if (simulation == NULL)
        return;
    for (size_t i = 0; i < simulation->artifact->steps.count; i++)
        npuc_ethos_simulator_destroy(simulation->prepared[i]);
    pthread_mutex_destroy(&simulation->lock);
    free(simulation);
}

static npuc_status prepare(npuc_simulation *simulation, const npuc_npu_job *job, npuc_error *err)
{
    npuc_ethos_simulator_setup setup = {.constants = {job->regions[0], job->region_bytes[0]}};
    memcpy(setup.region_bytes, job->region_bytes, sizeof job->region_bytes);
    NPUC_TRY(npuc_ethos_payload_parse(job->payload, &setup.stream, err));

    /* The simulated device is the artifact's, and refuses another's stream as the real driver would. */
    uint32_t device = simulation->artifact->info.npu_config_word, wanted = setup.stream.config->word;
    if (device != wanted)
        return npuc_fault_explain((npuc_fault){NPUC_FAULT_WRONG_NPU, .found = device, .wanted = wanted}, err);
    return npuc_ethos_simulator_create(&setup, &simulation->prepared[job->step], err);
}

npuc_status npuc_simulation_run(npuc_simulation *simulation, const npuc_npu_job *job, npuc_buffer *scratch,
                                npuc_error *err)
{
    pthread_mutex_lock(&simulation->lock);
    npuc_status status = simulation->prepared[job->step] != NULL ? NPUC_OK : prepare(simulation, job, err);
    const npuc_ethos_simulator *simulator = simulation->prepared[job->step];
    pthread_mutex_unlock(&simulation->lock);
    if (status != NPUC_OK)
        return status;

    size_t scratch_bytes = npuc_ethos_simulator_scratch_bytes(simulator);
    if (scratch->size < scratch_bytes) {
        npuc_buffer_release(scratch);
        if (npuc_buffer_extend(scratch, scratch_bytes) == NULL)
            return npuc_out_of_memory(err);
    }
    uint8_t *regions[NPUC_ETHOS_REGION_COUNT] = {0};
    memcpy(regions, job->regions, sizeof job->regions);
    return npuc_ethos_simulator_run(simulator, regions, scratch->data, err);
}
