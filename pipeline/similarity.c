#include "pipeline/similarity.h"

#include <math.h>

enum {
    RADIUS = 5,
    TAPS = 2 * RADIUS + 1
};

#define SIGMA 1.5
#define C1 (0.01 * 255 * 0.01 * 255)
#define C2 (0.03 * 255 * 0.03 * 255)
#define TINY 1e-10

/* Weighted sums of two arrays and their products. */
typedef struct moments {
    double a, b, aa, bb, ab;
} moments;

typedef struct picture_pair {
    const npuc_array *a, *b;
    int64_t height, width, channels;
    double weights[TAPS];
} picture_pair;

static double element(const npuc_array *array, int64_t index)
{
    return (float)npuc_element_real(array->data, array->type.dtype, index);
}

static moments moments_at(const npuc_array *first, const npuc_array *second, int64_t index)
{
    double a = element(first, index), b = element(second, index);
    return (moments){a, b, a * a, b * b, a * b};
}

static void accumulate(moments *sum, double weight, moments x)
{
    sum->a += weight * x.a;
    sum->b += weight * x.b;
    sum->aa += weight * x.aa;
    sum->bb += weight * x.bb;
    sum->ab += weight * x.ab;
}

/* Mirrors about the first and the last element, without repeating them. */
static int64_t reflect(int64_t at, int64_t size)
{
    while (size > 1 && (at < 0 || at >= size))
        at = at < 0 ? -at : 2 * (size - 1) - at;
    return size > 1 ? at : 0;
}

static void make_gaussian(double weights[TAPS])
{
    double sum = 0;
    for (int i = 0; i < TAPS; i++) {
        weights[i] = exp(-(i - RADIUS) * (i - RADIUS) / (2 * SIGMA * SIGMA));
        sum += weights[i];
    }
    for (int i = 0; i < TAPS; i++)
        weights[i] /= sum;
}

/* Unlike the textbook's, these second moments are not taken about the means. */
static double local_ssim(const moments *m)
{
    return (2 * m->a * m->b + C1) * (2 * m->ab + C2) /
           ((m->a * m->a + m->b * m->b + C1) * (m->aa + m->bb + C2) + TINY);
}

/* Blurs down the columns into `row`, then along it, and sums the similarities of one row of one channel. */
static double sum_row_ssim(const picture_pair *pair, int64_t y, int64_t channel, moments *row)
{
    for (int64_t x = 0; x < pair->width; x++) {
        row[x] = (moments){0};
        for (int tap = 0; tap < TAPS; tap++) {
            int64_t pixel = reflect(y + tap - RADIUS, pair->height) * pair->width + x;
            accumulate(&row[x], pair->weights[tap],
                       moments_at(pair->a, pair->b, pixel * pair->channels + channel));
        }
    }
    double sum = 0;
    for (int64_t x = 0; x < pair->width; x++) {
        moments local = {0};
        for (int tap = 0; tap < TAPS; tap++)
            accumulate(&local, pair->weights[tap], row[reflect(x + tap - RADIUS, pair->width)]);
        sum += local_ssim(&local);
    }
    return sum;
}

/* The first two axes are the picture's, and all others its channels. */
static npuc_status measure_ssim(const npuc_array *a, const npuc_array *b, double *out_ssim, npuc_error *err)
{
    const npuc_type *type = &a->type;
    picture_pair pair = {a, b, type->rank > 0 ? type->dims[0] : 1, type->rank > 1 ? type->dims[1] : 1};
    pair.channels = npuc_type_elements(type) / (pair.height * pair.width);
    make_gaussian(pair.weights);

    npuc_arena scratch = {0};
    moments *row = NPUC_NEW(&scratch, moments, (size_t)pair.width);
    if (row == NULL)
        return npuc_out_of_memory(err);
    double sum = 0;
    for (int64_t y = 0; y < pair.height; y++)
        for (int64_t channel = 0; channel < pair.channels; channel++)
            sum += sum_row_ssim(&pair, y, channel, row);
    npuc_arena_release(&scratch);
    *out_ssim = sum / (double)npuc_type_elements(type);
    return NPUC_OK;
}

/* The peak is the baseline's greatest value, with its sign. Quark rounds only the baseline here. */
static double measure_psnr(const npuc_array *baseline, const npuc_array *other)
{
    int64_t count = npuc_type_elements(&baseline->type);
    double peak = 0, squared_error = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = element(baseline, i);
        double error = value - npuc_element_real(other->data, other->type.dtype, i);
        peak = fmax(peak, value);
        squared_error += error * error;
    }
    return 20 * log10(peak == 0 ? TINY : peak) -
           10 * log10(squared_error == 0 ? TINY : squared_error / (double)count);
}

npuc_status npuc_similarity_measure(const npuc_array *baseline, const npuc_array *other,
                                    double out_values[NPUC_MEASURE_COUNT], npuc_error *err)
{
    moments sum = {0};
    double squared_error = 0;
    for (int64_t i = 0, count = npuc_type_elements(&baseline->type); i < count; i++) {
        moments one = moments_at(baseline, other, i);
        accumulate(&sum, 1, one);
        squared_error += (one.a - one.b) * (one.a - one.b);
    }
    out_values[NPUC_MEASURE_COSINE] = sum.ab / sqrt(sum.aa * sum.bb);
    out_values[NPUC_MEASURE_L2] = sqrt(squared_error);
    out_values[NPUC_MEASURE_PSNR] = measure_psnr(baseline, other);
    return measure_ssim(baseline, other, &out_values[NPUC_MEASURE_SSIM], err);
}

int64_t npuc_label_rank(const npuc_array *scores, int64_t first, int64_t count, int64_t label)
{
    double own = npuc_element_real(scores->data, scores->type.dtype, first + label);
    if (isnan(own))
        return INT64_MAX;
    int64_t rank = 0;
    for (int64_t i = 0; i < count; i++) {
        double score = npuc_element_real(scores->data, scores->type.dtype, first + i);
        rank += score > own || (score == own && i < label);
    }
    return rank;
}
