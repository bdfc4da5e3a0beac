/* The roundings that LLVM calls where the CPU has no instruction for them, as on x86-64 without SSE4.1. */

/* Ties to even: from 2^52 up a double has no fraction, so the addition rounds. */
static double nearest(double x)
{
    double size = __builtin_fabs(x);
    return size < 0x1p52 ? __builtin_copysign(size + 0x1p52 - 0x1p52, x) : x;
}

static double down(double x)
{
    return nearest(x) > x ? nearest(x) - 1 : nearest(x);
}

static double up(double x)
{
    return -down(-x);
}

static double towards_zero(double x)
{
    return __builtin_copysign(down(__builtin_fabs(x)), x);
}

/* A float's rounding is the same in double. */
#define ROUNDING(name, function)   \
    double name(double x)          \
    {                              \
        return function(x);        \
    }                              \
    float name##f(float x)         \
    {                              \
        return (float)function(x); \
    }

ROUNDING(roundeven, nearest)
ROUNDING(rint, nearest)
ROUNDING(nearbyint, nearest)
ROUNDING(floor, down)
ROUNDING(ceil, up)
ROUNDING(trunc, towards_zero)
