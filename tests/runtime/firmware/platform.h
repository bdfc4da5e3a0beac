/* What the runner needs of a machine that has no C library. */
#ifndef NPUC_TESTS_PLATFORM_H
#define NPUC_TESTS_PLATFORM_H

#include "base/bytes.h"

/* Aligned to 4096 bytes, and large enough for any test. */
uint8_t *platform_memory(void);

/* Returns the file's size. */
size_t platform_read(const char *path, uint8_t *data, size_t capacity);
void platform_write(const char *path, npuc_bytes contents);

/* Runs a command on the host, and gives 0 if it succeeded. Only in cortex_m.c. */
int platform_command(const char *command);

/* Where the code can be run. */
const uint8_t *platform_code(npuc_bytes image);

/* A handler of SIGILL, in vnni.c. */
void emulate_vnni(int signal, void *information, void *saved);

/* The platform starts this, and exits with its result. */
int run(void);

#endif
