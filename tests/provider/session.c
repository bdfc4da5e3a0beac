/* Uses the provider as a C application would: from ONNX Runtime's library, with nothing of npuc's but the
 * plugin.
 *
 *     provider_session LIBONNXRUNTIME PLUGIN PROVIDER_NAME path|bytes MODEL [KEY=VALUE...] -- X.npy...
 *
 * A key with a dot is a session option, and any other the provider's. Each file is fed to the float input "x"
 * on a thread of its own, and the bytes of the model's first output are written to X.npy.out. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <onnxruntime_c_api.h>

#include "base/file.h"
#include "base/type.h"
#include "formats/npy.h"

enum {
    API_VERSION = 24,
    MAX_ITEMS = 32,
    RUNS = 5
};

static const OrtApi *ort;
static OrtEnv *env;
static OrtSession *session;

static void require(bool condition, const char *message)
{
    if (condition)
        return;
    fprintf(stderr, "%s\n", message);
    exit(1);
}

static void check(OrtStatus *status)
{
    require(status == NULL, status != NULL ? ort->GetErrorMessage(status) : "");
}

static void load(const char *library_path)
{
    void *library = dlopen(library_path, RTLD_NOW);
    require(library != NULL, "cannot load ONNX Runtime");
    const OrtApiBase *(*get_base)(void) = (const OrtApiBase *(*)(void))dlsym(library, "OrtGetApiBase");
    ort = get_base()->GetApi(API_VERSION);
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "test", &env));
}

static const OrtEpDevice *find_device(const char *provider_name)
{
    const OrtEpDevice *const *devices, *found = NULL;
    size_t count;
    check(ort->GetEpDevices(env, &devices, &count));
    for (size_t i = 0; i < count; i++)
        if (strcmp(ort->EpDevice_EpName(devices[i]), provider_name) == 0)
            found = devices[i];
    require(found != NULL, "the provider has no device");
    return found;
}

/* Returns the arguments that follow "--". */
static char **configure(OrtSessionOptions *options, const char *provider_name, char **arguments)
{
    const char *keys[MAX_ITEMS], *values[MAX_ITEMS];
    size_t count = 0;
    for (char *equals; (equals = strchr(*arguments, '=')) != NULL && count < MAX_ITEMS; arguments++) {
        *equals = '\0';
        keys[count] = *arguments;
        values[count] = equals + 1;
        if (strchr(*arguments, '.') != NULL)
            check(ort->AddSessionConfigEntry(options, keys[count], values[count]));
        else
            count++;
    }
    const OrtEpDevice *device = find_device(provider_name);
    check(ort->SessionOptionsAppendExecutionProvider_V2(options, env, &device, 1, keys, values, count));
    return arguments + 1;
}

static OrtStatus *create_from_bytes(const char *path, const OrtSessionOptions *options)
{
    npuc_file file;
    npuc_error err;
    require(npuc_file_open(path, &file, &err) == NPUC_OK, err.message);
    OrtStatus *status = ort->CreateSessionFromArray(env, file.bytes.data, file.bytes.size, options, &session);
    npuc_file_close(&file);
    return status;
}

static OrtValue *run(const OrtValue *input)
{
    OrtAllocator *allocator;
    char *output_name;
    check(ort->GetAllocatorWithDefaultOptions(&allocator));
    check(ort->SessionGetOutputName(session, 0, allocator, &output_name));
    const char *input_names[] = {"x"}, *output_names[] = {output_name};
    OrtValue *output = NULL;
    for (int i = 0; i < RUNS; i++) {
        ort->ReleaseValue(output);
        output = NULL;
        check(ort->Run(session, NULL, input_names, &input, 1, output_names, 1, &output));
    }
    allocator->Free(allocator, output_name);
    return output;
}

static void *run_file(void *path)
{
    npuc_arena arena = {0};
    npuc_file file;
    npuc_array array;
    npuc_error err;
    require(npuc_file_open(path, &file, &err) == NPUC_OK, err.message);
    require(npuc_npy_parse(&arena, file.bytes, &array, &err) == NPUC_OK, err.message);
    OrtMemoryInfo *memory;
    OrtValue *input;
    check(ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
    check(ort->CreateTensorWithDataAsOrtValue(memory, (void *)array.data, npuc_type_bytes(&array.type),
                                              array.type.dims, (size_t)array.type.rank,
                                              ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
    OrtValue *output = run(input);
    npuc_bytes result;
    check(ort->GetTensorData(output, (const void **)&result.data));
    check(ort->GetTensorSizeInBytes(output, &result.size));
    require(npuc_file_write(npuc_arena_printf(&arena, "%s.out", (char *)path), result, &err) == NPUC_OK,
            err.message);
    ort->ReleaseValue(output);
    ort->ReleaseValue(input);
    ort->ReleaseMemoryInfo(memory);
    npuc_file_close(&file);
    npuc_arena_release(&arena);
    return NULL;
}

static void run_files(char **paths)
{
    pthread_t threads[MAX_ITEMS];
    size_t count = 0;
    for (; paths[count] != NULL && count < MAX_ITEMS; count++)
        require(pthread_create(&threads[count], NULL, run_file, paths[count]) == 0, "cannot start a thread");
    while (count > 0)
        pthread_join(threads[--count], NULL);
}

int main(int count, char **arguments)
{
    require(count > 6, "too few arguments");
    const char *provider_name = arguments[3], *model = arguments[5];
    load(arguments[1]);
    check(ort->RegisterExecutionProviderLibrary(env, provider_name, arguments[2]));
    OrtSessionOptions *options;
    check(ort->CreateSessionOptions(&options));
    char **paths = configure(options, provider_name, arguments + 6);
    OrtStatus *status = strcmp(arguments[4], "bytes") == 0
                            ? create_from_bytes(model, options)
                            : ort->CreateSession(env, model, options, &session);
    ort->ReleaseSessionOptions(options);

    /* A refusal still ends in good order, so that the leak checker judges that path too. */
    bool failed = status != NULL;
    if (failed)
        fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
    else
        run_files(paths);
    ort->ReleaseStatus(status);
    ort->ReleaseSession(session);
    check(ort->UnregisterExecutionProviderLibrary(env, provider_name));
    ort->ReleaseEnv(env);
    return failed;
}
