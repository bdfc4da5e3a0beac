/* Compiles a classifier through the cache, and runs it on the raw float32 elements in a file.
 *
 *     cc classify.c $(pkg-config --cflags --libs npuc) -o classify
 *     ./classify model.onnx imx93 input.bin */
#include <stdio.h>

#include <npuc/compiler.h>

static void print_message(void *user, npuc_severity severity, const char *text)
{
    if (severity != NPUC_PROGRESS)
        fprintf(user, "%s\n", text);
}

static npuc_status compile(const char *model, const char *target, npuc_compilation **out_compilation,
                           npuc_error *err)
{
    npuc_options *options = npuc_options_create();
    if (options == NULL) {
        *err = (npuc_error){NPUC_NO_MEMORY, "out of memory", ""};
        return err->status;
    }
    npuc_options_set_log(options, (npuc_log){print_message, stderr});
    npuc_status status = npuc_options_set(options, "target", target, err);
    /* Without this, the CPU's part would be compiled for the board. */
    if (status == NPUC_OK)
        status = npuc_options_set(options, "cpu", "host", err);
    if (status == NPUC_OK)
        status = npuc_compile(model, options, out_compilation, err);
    npuc_options_destroy(options);
    return status;
}

static bool read_input(const char *path, void *elements, size_t size_bytes)
{
    FILE *file = fopen(path, "rb");
    if (file == NULL)
        return false;
    bool complete = fread(elements, 1, size_bytes, file) == size_bytes;
    return fclose(file) == 0 && complete;
}

static npuc_status classify(const npuc_model *model, npuc_context *context, const char *path, npuc_error *err)
{
    const npuc_tensor_info *input = npuc_model_input(model, 0), *output = npuc_model_output(model, 0);
    if (input == NULL || output == NULL || output->type.dtype != NPUC_F32 ||
        !read_input(path, npuc_context_input(context, 0), input->size_bytes)) {
        *err = (npuc_error){NPUC_BAD_ARGUMENT,
                            "expected a float32 classifier, and a file that fills its input", ""};
        return err->status;
    }
    if (npuc_context_run_in_place(context, err) != NPUC_OK)
        return err->status;
    const float *scores = npuc_context_output(context, 0);
    size_t best = 0;
    for (size_t i = 1; i < output->size_bytes / sizeof *scores; i++)
        best = scores[i] > scores[best] ? i : best;
    printf("class %zu\n", best);
    return NPUC_OK;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: classify MODEL.onnx TARGET INPUT.bin\n", stderr);
        return 2;
    }
    npuc_error err;
    npuc_compilation *compilation = NULL;
    npuc_context *context = NULL;
    npuc_status status = compile(argv[1], argv[2], &compilation, &err);
    if (status == NPUC_OK)
        status = npuc_context_create(npuc_compilation_model(compilation), 0, &context, &err);
    if (status == NPUC_OK)
        status = classify(npuc_compilation_model(compilation), context, argv[3], &err);
    if (status != NPUC_OK)
        fprintf(stderr, "%s\n%s\n", err.message, err.hint);
    npuc_context_destroy(context);
    npuc_compilation_destroy(compilation);
    return status == NPUC_OK ? 0 : 1;
}
