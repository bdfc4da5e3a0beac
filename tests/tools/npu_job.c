/* npu_job: the NPU of an emulated board. Runs the payload in payload.bin on the simulator, with the regions
 * in weights.bin, arena.bin and fast.bin, and leaves the arena in result.bin. */
#include <stdio.h>

#include "base/file.h"
#include "ethos-u/simulator.h"

enum {
    PAYLOAD,
    WEIGHTS,
    ARENA,
    FAST,
    FILE_COUNT
};

static npuc_status simulate(npuc_arena *arena, const npuc_file *files, npuc_error *err)
{
    npuc_bytes before = files[ARENA].bytes, fast = files[FAST].bytes;
    npuc_ethos_simulator_setup setup = {.constants = files[WEIGHTS].bytes,
                                        .region_bytes = {0, before.size, fast.size}};
    NPUC_TRY(npuc_ethos_payload_parse(files[PAYLOAD].bytes, &setup.stream, err));
    npuc_ethos_simulator *simulator;
    NPUC_TRY(npuc_ethos_simulator_create(&setup, &simulator, err));
    uint8_t *regions[NPUC_ETHOS_REGION_COUNT] = {NULL, npuc_arena_copy(arena, before.data, before.size),
                                                 npuc_arena_copy(arena, fast.data, fast.size)};
    void *scratch = npuc_arena_alloc(arena, npuc_ethos_simulator_scratch_bytes(simulator), 1);
    npuc_status status = regions[1] == NULL || regions[2] == NULL || scratch == NULL
                             ? npuc_out_of_memory(err)
                             : npuc_ethos_simulator_run(simulator, regions, scratch, err);
    npuc_ethos_simulator_destroy(simulator);
    return status == NPUC_OK ? npuc_file_write("result.bin", (npuc_bytes){regions[1], before.size}, err)
                             : status;
}

int main(void)
{
    static const char *const names[FILE_COUNT] = {"payload.bin", "weights.bin", "arena.bin", "fast.bin"};
    npuc_file files[FILE_COUNT] = {0};
    npuc_arena arena = {0};
    npuc_error err;
    npuc_status status = NPUC_OK;
    for (size_t i = 0; status == NPUC_OK && i < FILE_COUNT; i++)
        status = npuc_file_open(names[i], &files[i], &err);
    if (status == NPUC_OK)
        status = simulate(&arena, files, &err);
    if (status != NPUC_OK)
        fprintf(stderr, "npu_job: %s\n", err.message);
    for (size_t i = 0; i < FILE_COUNT; i++)
        npuc_file_close(&files[i]);
    npuc_arena_release(&arena);
    return status != NPUC_OK;
}
