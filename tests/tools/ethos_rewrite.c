/* ethos_rewrite IN.tflite OUT.tflite: reads a file that is one ethos-u operator, and writes it our way. */
#include <stdio.h>

#include "base/file.h"
#include "formats/ethos_tflite.h"

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    npuc_error err;
    npuc_arena arena = {0};
    npuc_file file = {0};
    npuc_buffer out = {0};
    npuc_ethos_tflite model;
    bool done = npuc_file_open(argv[1], &file, &err) == NPUC_OK &&
                npuc_ethos_tflite_read(&arena, file.bytes, &model, &err) == NPUC_OK &&
                npuc_ethos_tflite_write(&model, &out, &err) == NPUC_OK &&
                npuc_file_write(argv[2], npuc_buffer_bytes(&out), &err) == NPUC_OK;
    if (!done)
        fprintf(stderr, "%s\n", err.message);
    npuc_buffer_release(&out);
    npuc_file_close(&file);
    npuc_arena_release(&arena);
    return !done;
}
