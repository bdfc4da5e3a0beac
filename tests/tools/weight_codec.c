/* weight_codec encode|decode IN OUT: converts between raw int16 weights and an MLW stream. */
#include "ethos-u/weight_codec.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"

enum {
    CAPACITY = 1 << 25
};

static npuc_status convert(const char *direction, npuc_bytes input, npuc_buffer *out, npuc_error *err)
{
    if (strcmp(direction, "encode") == 0)
        return npuc_ethos_weights_encode((const int16_t *)input.data, input.size / 2, out, err);

    int16_t *weights = npuc_buffer_extend(out, CAPACITY * sizeof *weights);
    size_t count;
    NPUC_TRY(npuc_buffer_status(out, err));
    NPUC_TRY(npuc_ethos_weights_decode(input, weights, CAPACITY, &count, err));
    out->size = count * sizeof *weights;
    return NPUC_OK;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    npuc_error err;
    npuc_file input = {0};
    npuc_buffer output = {0};
    bool done = npuc_file_open(argv[2], &input, &err) == NPUC_OK &&
                convert(argv[1], input.bytes, &output, &err) == NPUC_OK &&
                npuc_file_write(argv[3], npuc_buffer_bytes(&output), &err) == NPUC_OK;
    if (!done)
        fprintf(stderr, "%s\n", err.message);
    npuc_buffer_release(&output);
    npuc_file_close(&input);
    return !done;
}
