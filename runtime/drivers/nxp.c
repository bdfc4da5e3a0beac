/* NXP's /dev/ethosu0, which hands each job to firmware on the i.MX 93's Cortex-M33. Buffers, networks and
 * inferences are descriptors; a network is one step's payload.
 *
 * There are two interfaces. In the first, creating an inference starts it, a buffer holds the regions' sizes,
 * and memory is uncached. In the second, an inference is created once and invoked many times, and the kernel
 * keeps the cache coherent for the ranges that it was given. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "ethos-u/config.h"
#include "runtime/drivers/driver.h"

enum {
    SRAM_BYTES = 384 * 1024, /* fixed in the firmware, which has no request that tells it */
    PRODUCT_MAJOR_U55 = 4,
    PRODUCT_MAJOR_U65 = 6,
    NETWORK_IN_BUFFER = 1,
    INFERENCE_OF_ONE_STREAM = 1,
    STATUS_OK = 0,
    STATUS_REJECTED = 3,
    MAX_LISTED = 16,
};

typedef struct capabilities {
    uint32_t version[3], product_major, architecture[3];
    uint32_t log2_macs, stream_version, has_custom_dma, driver_version[3];
} capabilities;

typedef struct buffer_window {
    uint32_t offset, size;
} buffer_window;

typedef struct network_request {
    uint32_t type, buffer;
} network_request;

typedef struct buffer_list {
    uint32_t count, fds[MAX_LISTED];
} buffer_list;

typedef struct range_list {
    uint32_t count, offsets[MAX_LISTED], sizes[MAX_LISTED];
} range_list;

typedef struct first_inference {
    buffer_list inputs, outputs;
    uint32_t type, counter_setup[5];
} first_inference;

typedef struct second_inference {
    buffer_list inputs, outputs;
    uint32_t constants_offset, arena_offset;
    range_list cleaned, invalidated;
    uint32_t type, counter_setup[5];
} second_inference;

typedef struct inference_status {
    uint32_t status, counter_setup[5], counts[4];
    uint64_t cycles;
} inference_status;

/* The first interface's second input. The firmware writes the bases. */
typedef struct region_layout {
    uint32_t input_count, output_count, sizes[NPUC_JOB_REGION_COUNT], bases[NPUC_JOB_REGION_COUNT][2];
} region_layout;

#define REQUEST(number, type) NPUC_IOCTL(NPUC_IOCTL_READ, 0x01, number, type)
#define CAPABILITIES REQUEST(0x02, capabilities)
#define BUFFER_CREATE REQUEST(0x10, uint32_t)
#define BUFFER_SET REQUEST(0x11, buffer_window)
#define NETWORK_CREATE REQUEST(0x20, network_request)
#define FIRST_INFERENCE_CREATE REQUEST(0x30, first_inference)
#define SECOND_INFERENCE_CREATE REQUEST(0x30, second_inference)
#define INFERENCE_STATUS REQUEST(0x31, inference_status)
#define INFERENCE_CANCEL REQUEST(0x32, uint32_t)
#define INFERENCE_INVOKE REQUEST(0x33, inference_status)

typedef struct loaded {
    int constants;
    int networks[]; /* by step; -1 for the CPU's */
} loaded;

typedef struct running {
    int arena;
    int layout;       /* -1 in the second interface */
    int inferences[]; /* by step; all -1 in the first */
} running;

static void close_if_open(const npuc_device *device, int fd)
{
    if (fd >= 0)
        device->system->close(device->system, fd);
}

static npuc_status identify(npuc_device *device, npuc_error *err)
{
    capabilities found = {0};
    int result = npuc_device_ioctl(device, device->fd, CAPABILITIES, &found);
    if (result < 0) {
        npuc_device_fail(device, "ask the firmware which NPU it has", result, err);
        return npuc_error_hint(err, "check that the Cortex-M33 runs /lib/firmware/ethosu_firmware");
    }
    const npuc_ethos_config *config = NULL;
    if ((found.product_major == PRODUCT_MAJOR_U55 || found.product_major == PRODUCT_MAJOR_U65) &&
        found.log2_macs < 16 && found.stream_version == 0)
        config = npuc_ethos_config_by_macs(
            found.product_major == PRODUCT_MAJOR_U55 ? NPUC_ETHOS_U55 : NPUC_ETHOS_U65, 1 << found.log2_macs);
    device->config_word = config != NULL ? config->word : UINT32_MAX;
    device->sram_bytes = SRAM_BYTES;
    return NPUC_OK;
}

/* The descriptor is the caller's to close, even after a failure. */
static npuc_status create_buffer(const npuc_device *device, uint64_t size, int *out_fd, npuc_area *out_area,
                                 npuc_error *err)
{
    buffer_window window = {0, (uint32_t)size};
    int result = *out_fd =
        size > INT32_MAX ? -ENOMEM : npuc_device_ioctl(device, device->fd, BUFFER_CREATE, &window.size);
    if (result >= 0)
        result = npuc_device_ioctl(device, *out_fd, BUFFER_SET, &window);
    if (result >= 0)
        result = device->system->map(device->system, *out_fd, 0, window.size, &out_area->data);
    out_area->size_bytes = window.size;
    return result < 0 ? npuc_device_fail_to_allocate(device, size, result, err) : NPUC_OK;
}

static npuc_status upload(const npuc_device *device, npuc_bytes contents, int *out_fd, npuc_error *err)
{
    npuc_area area = {0};
    NPUC_TRY(create_buffer(device, contents.size, out_fd, &area, err));
    if (area.data != NULL)
        memcpy(area.data, contents.data, contents.size);
    device->system->unmap(device->system, area.data, area.size_bytes);
    return NPUC_OK;
}

static npuc_status create_network(const npuc_device *device, npuc_bytes payload, int *out_fd, npuc_error *err)
{
    int buffer = -1;
    npuc_status status = upload(device, payload, &buffer, err);
    if (status == NPUC_OK) {
        network_request request = {NETWORK_IN_BUFFER, (uint32_t)buffer};
        *out_fd = npuc_device_ioctl(device, device->fd, NETWORK_CREATE, &request);
        if (*out_fd < 0)
            status = npuc_device_fail(device, "load a command stream", *out_fd, err);
    }
    close_if_open(device, buffer); /* The network keeps it alive. */
    return status;
}

static npuc_status load(npuc_device *device, npuc_error *err)
{
    const npuc_artifact *artifact = device->artifact;
    size_t size = sizeof(loaded) + artifact->steps.count * sizeof(int);
    loaded *model = device->state = npuc_arena_alloc(&device->arena, 1, size);
    if (model == NULL)
        return npuc_out_of_memory(err);
    memset(model, -1, size);
    if (artifact->npu_constants.size > 0)
        NPUC_TRY(upload(device, artifact->npu_constants, &model->constants, err));
    for (size_t i = 0; i < artifact->steps.count; i++) {
        npuc_step step = npuc_artifact_step_at(artifact, i);
        if (step.kind == NPUC_STEP_NPU)
            NPUC_TRY(create_network(device, step.payload, &model->networks[i], err));
    }
    return NPUC_OK;
}

static void unload(npuc_device *device)
{
    const loaded *model = device->state;
    for (size_t i = 0; i < device->artifact->steps.count; i++)
        close_if_open(device, model->networks[i]);
    close_if_open(device, model->constants);
}

static buffer_list list_inputs(const npuc_session *session)
{
    const running *own = session->state;
    const int fds[] = {own->arena, own->layout, ((const loaded *)session->device->state)->constants};
    buffer_list list = {0};
    for (size_t i = 0; i < NPUC_COUNT(fds); i++)
        if (fds[i] >= 0)
            list.fds[list.count++] = (uint32_t)fds[i];
    return list;
}

/* The kernel answers a request that it does not know with 0, which must not be taken for a descriptor. */
static int create_inference(const npuc_device *device, size_t step, uint32_t request, void *argument)
{
    int fd = npuc_device_ioctl(device, ((const loaded *)device->state)->networks[step], request, argument);
    return fd == 0 ? -ENOTTY : fd;
}

/* Trying the second interface starts nothing, so that is how the two are told apart. */
static npuc_status prepare_inferences(npuc_session *session, npuc_error *err)
{
    const npuc_device *device = session->device;
    const npuc_artifact *artifact = device->artifact;
    running *own = session->state;
    range_list whole_arena = {1, {0}, {(uint32_t)session->arena.size_bytes}};
    second_inference request = {list_inputs(session), .cleaned = whole_arena, .invalidated = whole_arena,
                                .type = INFERENCE_OF_ONE_STREAM};
    int result = 0;
    for (size_t i = 0; result >= 0 && i < artifact->steps.count; i++)
        if (((const loaded *)device->state)->networks[i] >= 0)
            result = own->inferences[i] = create_inference(device, i, SECOND_INFERENCE_CREATE, &request);
    if (result != -ENOTTY)
        return result < 0 ? npuc_device_fail(device, "prepare a job", result, err) : NPUC_OK;
    region_layout layout = {.sizes = {(uint32_t)artifact->npu_constants.size,
                                      (uint32_t)artifact->info.arena_bytes,
                                      (uint32_t)artifact->info.fast_bytes}};
    return upload(device, (npuc_bytes){(const uint8_t *)&layout, sizeof layout}, &own->layout, err);
}

static npuc_status begin(npuc_session *session, npuc_error *err)
{
    const npuc_artifact *artifact = session->device->artifact;
    size_t size = sizeof(running) + artifact->steps.count * sizeof(int);
    running *own = session->state = malloc(size);
    if (own == NULL)
        return npuc_out_of_memory(err);
    memset(own, -1, size);
    NPUC_TRY(create_buffer(session->device, artifact->info.arena_bytes + NPUC_ARTIFACT_SLACK_BYTES,
                           &own->arena, &session->arena, err));
    return prepare_inferences(session, err);
}

static void end(npuc_session *session)
{
    const running *own = session->state;
    for (size_t i = 0; i < session->device->artifact->steps.count; i++)
        close_if_open(session->device, own->inferences[i]);
    close_if_open(session->device, own->layout);
    close_if_open(session->device, own->arena);
}

/* It is the poll that makes the kernel invalidate the cache, so the status alone would not do. */
static npuc_status finish(npuc_session *session, int inference, npuc_error *err)
{
    const npuc_device *device = session->device;
    double deadline_ms = npuc_clock_ms() + session->timeout_ms;
    int result;
    do {
        double left_ms = deadline_ms - npuc_clock_ms();
        result = device->system->poll(device->system, inference, left_ms > 0 ? (int)left_ms + 1 : 0);
    } while (result == -EINTR);
    session->is_lost = result <= 0;
    if (result == 0) {
        npuc_device_ioctl(device, inference, INFERENCE_CANCEL, &(uint32_t){0});
        return npuc_session_fail_to_finish(session, err);
    }
    inference_status outcome = {0};
    if (result > 0)
        result = npuc_device_ioctl(device, inference, INFERENCE_STATUS, &outcome);
    if (result < 0)
        return npuc_device_fail(device, "wait for the NPU", result, err);
    if (outcome.status == STATUS_OK)
        return NPUC_OK;
    npuc_error_set(err, NPUC_BAD_STREAM, "%s: the firmware %s (status %u)", device->path,
                   outcome.status == STATUS_REJECTED ? "rejected the job" : "says that the job failed",
                   outcome.status);
    return npuc_error_hint(err, "the Cortex-M33's console has its reason; " NPUC_HINT_NPU_FAULT);
}

static npuc_status run(npuc_session *session, size_t step, npuc_error *err)
{
    const npuc_device *device = session->device;
    int prepared = ((const running *)session->state)->inferences[step];
    first_inference request = {list_inputs(session), .type = INFERENCE_OF_ONE_STREAM};
    int result = prepared >= 0 ? npuc_device_ioctl(device, prepared, INFERENCE_INVOKE, &(inference_status){0})
                               : create_inference(device, step, FIRST_INFERENCE_CREATE, &request);
    if (result == -ENOTTY) {
        npuc_error_set(err, NPUC_UNSUPPORTED, "%s: the driver has neither interface that npuc knows",
                       device->path);
        return npuc_error_hint(err, "use `npuc export --format tflite` with NXP's own runtime");
    }
    if (result < 0)
        return npuc_device_fail(device, "start a job", result, err);
    npuc_status status = finish(session, prepared >= 0 ? prepared : result, err);
    if (prepared < 0)
        close_if_open(device, result);
    return status;
}

const npuc_driver npuc_nxp_driver = {identify, load, unload, begin, end, run};
