/* NXP's kernel driver, and the firmware behind it. */
#include <errno.h>
#include <string.h>

#include "fake_kernel.h"

/* Words of the request that creates an inference. */
enum {
    INPUT_COUNT = 0,
    INPUTS = 1,
    OUTPUT_COUNT = 17,
    FIRST_TYPE = 34,
    CONSTANTS_OFFSET = 34,
    ARENA_OFFSET = 35,
    CLEANED = 36, /* a count, 16 offsets and 16 sizes */
    INVALIDATED = 69,
    SECOND_TYPE = 102,
};

enum {
    OK,
    ERROR,
    RUNNING,
};

static int device_request(fake_kernel *kernel, uint32_t request, uint32_t *words)
{
    if (request == 0x80340102) {
        const uint32_t capabilities[13] = {
            1, 0, 0, kernel->config_word >> 28 ? 6 : 4, 6, 0, 1, kernel->config_word & 15, 0, 0, 0, 16, 0};
        memcpy(words, capabilities, sizeof capabilities);
        return 0;
    }
    if (request == 0x80040110)
        return words[0] == 0 ? -EINVAL : fake_object_create(kernel, FAKE_BUFFER, words[0]);
    if (request != 0x80080120)
        return 0;
    if (words[0] != 1 || fake_object_find(kernel, words[1], FAKE_BUFFER) == NULL)
        return -EINVAL;
    int fd = fake_object_create(kernel, FAKE_NETWORK, 0);
    if (fd >= 0)
        kernel->objects[fd].owner = (int)words[1];
    return fd;
}

static void clean(fake_object *buffer)
{
    memmove(buffer->for_npu, buffer->for_cpu, buffer->size);
}

static int create_inference(fake_kernel *kernel, int payload, const uint32_t *words)
{
    if (words[INPUT_COUNT] > 16 || words[OUTPUT_COUNT] > 16)
        return -EFAULT;
    for (uint32_t i = 0; i < words[INPUT_COUNT]; i++) {
        fake_object *input = fake_object_find(kernel, words[INPUTS + i], FAKE_BUFFER);
        if (input == NULL)
            return -EINVAL;
        clean(input);
    }
    clean(&kernel->objects[payload]);
    int fd = fake_object_create(kernel, FAKE_INFERENCE, 0);
    if (fd < 0)
        return fd;
    fake_object *inference = &kernel->objects[fd];
    memcpy(inference->request, words, sizeof inference->request);
    inference->owner = payload;
    inference->is_pending = kernel->kind == FAKE_NXP_FIRST;
    inference->status = inference->is_pending ? RUNNING : ERROR;
    return fd;
}

static void sync_ranges(fake_kernel *kernel, const fake_object *inference, int list)
{
    const uint32_t *ranges = &inference->request[list];
    const fake_object *arena = &kernel->objects[inference->request[INPUTS]];
    for (uint32_t i = 0; i < ranges[0] && i < 16; i++) {
        size_t offset = ranges[1 + i], size = ranges[17 + i];
        if (offset + size > arena->size)
            kernel->misuse_count++; /* The kernel would touch what is not the program's. */
        else if (list == CLEANED)
            memcpy(arena->for_npu + offset, arena->for_cpu + offset, size);
        else
            memcpy(arena->for_cpu + offset, arena->for_npu + offset, size);
    }
}

/* Only the first firmware is told the regions' sizes, and so can refuse too much SRAM. */
static bool accepts_layout(const fake_kernel *kernel, const fake_object *layout)
{
    if (layout->size < 8)
        return false;
    uint64_t count = (uint64_t)3 + npuc_load_u32(layout->for_npu) + npuc_load_u32(layout->for_npu + 4);
    return count <= 8 && layout->size >= 8 + 12 * count &&
           npuc_load_u32(layout->for_npu + 16) <= kernel->sram_bytes;
}

static bool run_firmware(fake_kernel *kernel, const fake_object *inference)
{
    const uint32_t *words = inference->request;
    bool is_first = kernel->kind == FAKE_NXP_FIRST;
    uint32_t least = is_first ? 2 : 1;
    if (words[is_first ? FIRST_TYPE : SECOND_TYPE] != 1 || words[INPUT_COUNT] < least)
        return false;
    if (is_first ? !accepts_layout(kernel, &kernel->objects[words[INPUTS + 1]])
                 : words[CONSTANTS_OFFSET] != 0 || words[ARENA_OFFSET] != 0)
        return false;
    const fake_object *payload = &kernel->objects[inference->owner];
    npuc_ethos_stream stream;
    if (npuc_ethos_payload_parse((npuc_bytes){payload->for_npu, payload->window_size}, &stream,
                                 &kernel->last_fault) != NPUC_OK ||
        stream.config->word != kernel->config_word)
        return false;
    const fake_object *constants =
        words[INPUT_COUNT] == least + 1 ? &kernel->objects[words[INPUTS + least]] : NULL;
    return fake_npu_run(kernel, stream.commands, constants, &kernel->objects[words[INPUTS]],
                        kernel->sram_bytes);
}

int fake_nxp_poll(fake_kernel *kernel, fake_object *inference)
{
    if (kernel->hangs || !inference->is_pending)
        return 0;
    inference->status = run_firmware(kernel, inference) ? OK : ERROR;
    inference->is_pending = false;
    if (kernel->kind == FAKE_NXP_SECOND)
        sync_ranges(kernel, inference, INVALIDATED);
    return 1;
}

/* A request that the driver does not know is logged, and gives 0. */
int fake_nxp_ioctl(fake_kernel *kernel, int fd, uint32_t request, uint32_t *words)
{
    fake_object *object = &kernel->objects[fd];
    bool is_first = kernel->kind == FAKE_NXP_FIRST;
    if (object->type == FAKE_DEVICE)
        return device_request(kernel, request, words);
    if (object->type == FAKE_NETWORK && request == (is_first ? 0x80A00130 : 0x81B00130))
        return create_inference(kernel, object->owner, words);
    if (object->type == FAKE_BUFFER && request == 0x80080111) {
        if ((uint64_t)words[0] + words[1] > object->size)
            return -EINVAL;
        object->window_size = words[1];
    } else if (object->type == FAKE_INFERENCE && request == 0x80300131) {
        words[0] = object->status;
    } else if (object->type == FAKE_INFERENCE && request == 0x80300133 && !is_first) {
        sync_ranges(kernel, object, CLEANED);
        object->is_pending = true;
        object->status = RUNNING;
    }
    return 0;
}
