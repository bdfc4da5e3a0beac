#include "fake_kernel.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ethos-u/simulator.h"

const char *const fake_kind_names[FAKE_KIND_COUNT] = {"nxp-first", "nxp-second", "accel-first", "accel-later",
                                                      "accel-fixed"};

static bool is_nxp(const fake_kernel *kernel)
{
    return kernel->kind <= FAKE_NXP_SECOND;
}

static uint8_t *allocate(size_t size, int filling)
{
    void *data = NULL;
    if (posix_memalign(&data, 4096, size + (size == 0)) != 0)
        abort();
    return memset(data, filling, size);
}

/* The lowest three descriptors are the program's. Only a closed inference's is given out again, because a
 * closed buffer lives on in whatever uses it. */
int fake_object_create(fake_kernel *kernel, fake_type type, size_t size)
{
    for (int i = 3; i < FAKE_MAX_OBJECTS; i++) {
        fake_object *object = &kernel->objects[i];
        if (object->type != 0 && (object->type != FAKE_INFERENCE || object->is_open))
            continue;
        *object = (fake_object){type, true, .size = size};
        if (size > 0) {
            object->for_cpu = allocate(size, 0);
            object->for_npu = kernel->kind == FAKE_NXP_SECOND ? allocate(size, 0) : object->for_cpu;
        }
        return i;
    }
    return -EMFILE;
}

fake_object *fake_object_find(fake_kernel *kernel, uint64_t index, fake_type type)
{
    fake_object *object = index < FAKE_MAX_OBJECTS ? &kernel->objects[index] : NULL;
    return object != NULL && object->is_open && object->type == type ? object : NULL;
}

bool fake_npu_run(fake_kernel *kernel, npuc_bytes commands, const fake_object *constants,
                  const fake_object *arena, size_t sram_bytes)
{
    npuc_ethos_simulator_setup setup = {{npuc_ethos_config_by_word(kernel->config_word), commands},
                                        .region_bytes = {0, arena != NULL ? arena->size : 0, sram_bytes}};
    if (constants != NULL)
        setup.constants = (npuc_bytes){constants->for_npu, constants->size};
    npuc_ethos_simulator *simulator;
    if (kernel->faults || npuc_ethos_simulator_create(&setup, &simulator, &kernel->last_fault) != NPUC_OK)
        return false;
    uint8_t *scratch = allocate(npuc_ethos_simulator_scratch_bytes(simulator), 0);
    uint8_t *regions[NPUC_ETHOS_REGION_COUNT] = {NULL, arena != NULL ? arena->for_npu : NULL,
                                                 allocate(sram_bytes, 0xA5)};
    npuc_status status = npuc_ethos_simulator_run(simulator, regions, scratch, &kernel->last_fault);
    free(regions[2]);
    free(scratch);
    npuc_ethos_simulator_destroy(simulator);
    kernel->job_count++;
    return status == NPUC_OK;
}

static fake_kernel *enter(const npuc_system *system)
{
    fake_kernel *kernel = (fake_kernel *)system;
    pthread_mutex_lock(&kernel->lock);
    return kernel;
}

static int leave(fake_kernel *kernel, int result)
{
    pthread_mutex_unlock(&kernel->lock);
    return result;
}

static int injected_error(fake_kernel *kernel, bool can_be_interrupted)
{
    if (can_be_interrupted && kernel->interrupts && kernel->call_count++ % 2 == 0)
        return -EINTR;
    if (kernel->calls_until_error == 0)
        return 0;
    kernel->calls_until_error--;
    return kernel->calls_until_error == 0 ? -ENOMEM : 0;
}

static fake_type node_at(const fake_kernel *kernel, const char *path)
{
    const char *own = is_nxp(kernel)             ? "/dev/ethosu0"
                      : kernel->has_foreign_node ? "/dev/accel/accel1"
                                                 : "/dev/accel/accel0";
    if (kernel->has_foreign_node && strcmp(path, "/dev/accel/accel0") == 0)
        return FAKE_FOREIGN_DEVICE;
    return !kernel->has_no_npu && strcmp(path, own) == 0 ? FAKE_DEVICE : 0;
}

static bool exists(const npuc_system *system, const char *path)
{
    return node_at((const fake_kernel *)system,
                   strcmp(path, "/dev/accel") == 0 ? "/dev/accel/accel0" : path) != 0;
}

static int read_link(const npuc_system *system, const char *path, char *out, size_t size)
{
    const fake_kernel *kernel = (const fake_kernel *)system;
    bool is_first = strcmp(path, "/sys/class/accel/accel0/device/driver") == 0;
    if (kernel->has_no_sysfs || (!is_first && strcmp(path, "/sys/class/accel/accel1/device/driver") != 0))
        return -ENOENT;
    return snprintf(out, size, "../../../bus/%s",
                    is_first && kernel->has_foreign_node ? "pci/drivers/intel_vpu"
                                                         : "platform/drivers/ethosu");
}

static int open_node(const npuc_system *system, const char *path)
{
    fake_kernel *kernel = enter(system);
    int error = node_at(kernel, path) == 0 ? -ENOENT
                : kernel->open_error != 0  ? -kernel->open_error
                                           : injected_error(kernel, true);
    return leave(kernel, error != 0 ? error : fake_object_create(kernel, node_at(kernel, path), 0));
}

static void close_node(const npuc_system *system, int fd)
{
    fake_kernel *kernel = enter(system);
    if (fd < 0 || fd >= FAKE_MAX_OBJECTS || !kernel->objects[fd].is_open)
        kernel->misuse_count++;
    for (int i = 0; i < FAKE_MAX_OBJECTS; i++)
        if (i == fd || (!is_nxp(kernel) && kernel->objects[i].owner == fd))
            kernel->objects[i].is_open = false;
    leave(kernel, 0);
}

static int control(const npuc_system *system, int fd, uint32_t request, void *argument)
{
    fake_kernel *kernel = enter(system);
    int result = fd < 0 || fd >= FAKE_MAX_OBJECTS || !kernel->objects[fd].is_open
                     ? -EBADF
                     : injected_error(kernel, true);
    /* As in the kernel, the request's number says how much is copied. */
    uint32_t words[128] = {0};
    size_t size = request >> 16 & 0x3FFF;
    if (result != 0 || size > sizeof words)
        return leave(kernel, result != 0 ? result : -EINVAL);
    memcpy(words, argument, size);
    bool is_accel = !is_nxp(kernel) || kernel->objects[fd].type == FAKE_FOREIGN_DEVICE;
    result = (is_accel ? fake_accel_ioctl : fake_nxp_ioctl)(kernel, fd, request, words);
    memcpy(argument, words, size);
    return leave(kernel, result);
}

static int map(const npuc_system *system, int fd, uint64_t offset, size_t size, uint8_t **out_data)
{
    fake_kernel *kernel = enter(system);
    fake_object *buffer = fake_object_find(kernel, is_nxp(kernel) ? (uint64_t)fd : offset >> 32, FAKE_BUFFER);
    if (buffer == NULL || size == 0 || size > buffer->size ||
        (is_nxp(kernel) ? offset != 0 : buffer->owner != fd))
        return leave(kernel, -EINVAL);
    int error = injected_error(kernel, false);
    if (error == 0) {
        buffer->map_count++;
        *out_data = buffer->for_cpu;
    }
    return leave(kernel, error);
}

static void unmap(const npuc_system *system, uint8_t *data, size_t size)
{
    fake_kernel *kernel = enter(system);
    for (int i = 0; i < FAKE_MAX_OBJECTS; i++)
        if (kernel->objects[i].for_cpu == data && size + 4096 > kernel->objects[i].size)
            kernel->objects[i].map_count--;
    leave(kernel, 0);
}

static int wait_readable(const npuc_system *system, int fd, int timeout_ms)
{
    fake_kernel *kernel = enter(system);
    fake_object *inference = fake_object_find(kernel, (uint64_t)fd, FAKE_INFERENCE);
    kernel->misuse_count += timeout_ms < 0;
    int error = inference == NULL ? -EBADF : injected_error(kernel, true);
    return leave(kernel, error != 0 ? error : fake_nxp_poll(kernel, inference));
}

fake_kernel *fake_kernel_create(fake_kind kind)
{
    fake_kernel *kernel = (void *)allocate(sizeof *kernel, 0);
    kernel->system =
        (npuc_system){exists, read_link, open_node, close_node, control, map, unmap, wait_readable};
    kernel->kind = kind;
    kernel->config_word = 0x10003008;
    kernel->sram_bytes = 384 * 1024;
    pthread_mutex_init(&kernel->lock, NULL);
    return kernel;
}

int fake_kernel_destroy(fake_kernel *kernel)
{
    int count = kernel->misuse_count;
    for (int i = 0; i < FAKE_MAX_OBJECTS; i++) {
        fake_object *object = &kernel->objects[i];
        count += object->is_open + abs(object->map_count);
        if (object->for_npu != object->for_cpu)
            free(object->for_npu);
        free(object->for_cpu);
    }
    pthread_mutex_destroy(&kernel->lock);
    free(kernel);
    return count;
}
