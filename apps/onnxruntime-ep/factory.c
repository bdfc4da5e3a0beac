/* The plugin's entry points, and the factory through which ONNX Runtime makes a provider for each session. */
#include <stdlib.h>
#include <string.h>

#include <npuc/compiler.h>

#include "provider.h"
#include "quark.h"

NPUC_API OrtStatus *CreateEpFactories(const char *registered_name, const OrtApiBase *base,
                                      const OrtLogger *logger, OrtEpFactory **out_factories, size_t capacity,
                                      size_t *out_count);
NPUC_API OrtStatus *ReleaseEpFactory(OrtEpFactory *callbacks);

typedef struct factory {
    OrtEpFactory callbacks;
    const char *name;
    OrtCustomOpDomain *domains[EP_QUARK_DOMAIN_COUNT];
} factory;

static const char *get_name(const OrtEpFactory *callbacks)
{
    return ((const factory *)callbacks)->name;
}

static const char *get_vendor(const OrtEpFactory *callbacks)
{
    (void)callbacks;
    return "npuc";
}

static uint32_t get_vendor_id(const OrtEpFactory *callbacks)
{
    (void)callbacks;
    return 0;
}

static const char *get_version(const OrtEpFactory *callbacks)
{
    (void)callbacks;
    return npuc_version();
}

/* Tensors are in ordinary memory on every target, so the provider offers itself for the CPU. */
static OrtStatus *get_supported_devices(OrtEpFactory *callbacks, const OrtHardwareDevice *const *devices,
                                        size_t count, OrtEpDevice **out_devices, size_t capacity,
                                        size_t *out_count)
{
    *out_count = 0;
    for (size_t i = 0; i < count && capacity > 0; i++) {
        if (ort->HardwareDevice_Type(devices[i]) != OrtHardwareDeviceType_CPU)
            continue;
        OrtStatus *status = ort->GetEpApi()->CreateEpDevice(callbacks, devices[i], NULL, NULL, out_devices);
        *out_count = status == NULL;
        return status;
    }
    return NULL;
}

static OrtStatus *create_provider(OrtEpFactory *callbacks, const OrtHardwareDevice *const *devices,
                                  const OrtKeyValuePairs *const *metadata, size_t count,
                                  const OrtSessionOptions *session_options, const OrtLogger *logger,
                                  OrtEp **out_provider)
{
    (void)devices, (void)metadata, (void)count, (void)logger;
    *out_provider = ep_provider_create(get_name(callbacks), session_options);
    return *out_provider != NULL ? NULL : ort->CreateStatus(ORT_FAIL, "npuc: out of memory");
}

static void release_provider(OrtEpFactory *callbacks, OrtEp *provider)
{
    (void)callbacks;
    ep_provider_destroy(provider);
}

static OrtStatus *create_allocator(OrtEpFactory *callbacks, const OrtMemoryInfo *memory,
                                   const OrtKeyValuePairs *options, OrtAllocator **out_allocator)
{
    (void)callbacks, (void)memory, (void)options;
    *out_allocator = NULL;
    return NULL;
}

static OrtStatus *create_data_transfer(OrtEpFactory *callbacks, OrtDataTransferImpl **out_transfer)
{
    (void)callbacks;
    *out_transfer = NULL;
    return NULL;
}

static bool is_stream_aware(const OrtEpFactory *callbacks)
{
    (void)callbacks;
    return false;
}

static OrtStatus *count_domains(OrtEpFactory *callbacks, size_t *out_count)
{
    (void)callbacks;
    *out_count = EP_QUARK_DOMAIN_COUNT;
    return NULL;
}

static OrtStatus *get_domains(OrtEpFactory *callbacks, OrtCustomOpDomain **out_domains, size_t count)
{
    for (size_t i = 0; i < count && i < EP_QUARK_DOMAIN_COUNT; i++)
        out_domains[i] = ((factory *)callbacks)->domains[i];
    return NULL;
}

OrtStatus *CreateEpFactories(const char *registered_name, const OrtApiBase *base, const OrtLogger *logger,
                             OrtEpFactory **out_factories, size_t capacity, size_t *out_count)
{
    (void)logger;
    const OrtApi *api = base->GetApi(EP_API_VERSION);
    if (api == NULL)
        return base->GetApi(1)->CreateStatus(ORT_FAIL, "npuc: the provider needs ONNX Runtime 1.24 or newer");
    ort = api;
    ort_version = base->GetVersionString();
    factory *made = capacity > 0 ? malloc(sizeof *made) : NULL;
    if (made == NULL)
        return ort->CreateStatus(ORT_FAIL, "npuc: out of memory");
    *made = (factory){.callbacks = {.ort_version_supported = EP_API_VERSION,
                                    .GetName = get_name,
                                    .GetVendor = get_vendor,
                                    .GetVendorId = get_vendor_id,
                                    .GetVersion = get_version,
                                    .GetSupportedDevices = get_supported_devices,
                                    .CreateEp = create_provider,
                                    .ReleaseEp = release_provider,
                                    .CreateAllocator = create_allocator,
                                    .CreateDataTransfer = create_data_transfer,
                                    .IsStreamAware = is_stream_aware,
                                    .GetNumCustomOpDomains = count_domains,
                                    .GetCustomOpDomains = get_domains},
                      .name = strcmp(registered_name, EP_VITIS_AI_NAME) == 0 ? EP_VITIS_AI_NAME : EP_NAME};
    npuc_error err;
    if (ep_quark_create_domains(made->domains, &err) != NPUC_OK) {
        ort->ReleaseStatus(ReleaseEpFactory(&made->callbacks));
        return ep_status(err.status, &err);
    }
    out_factories[0] = &made->callbacks;
    *out_count = 1;
    return NULL;
}

OrtStatus *ReleaseEpFactory(OrtEpFactory *callbacks)
{
    for (size_t i = 0; i < EP_QUARK_DOMAIN_COUNT; i++)
        ort->ReleaseCustomOpDomain(((factory *)callbacks)->domains[i]);
    free(callbacks);
    return NULL;
}
