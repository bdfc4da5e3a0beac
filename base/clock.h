/* base/clock.h: elapsed time, for reports only. No decision of the compiler depends on it. */
#ifndef NPUC_BASE_CLOCK_H
#define NPUC_BASE_CLOCK_H

#include <time.h>

static inline double npuc_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

#endif
