/* Type rules of the operators whose order of work, or whose places, depend on the data. */
#include <inttypes.h>

#include "ir/infer.h"

/* A kernel keeps a heap of this many 32-bit positions in its scratch memory, whose size has 32 bits. */
#define MAX_RANKED (INT64_C(1) << 28)

static npuc_status require_count(int64_t count, int64_t most, npuc_error *err)
{
    if (count < 0 || count > most)
        return npuc_fail(err, NPUC_BAD_MODEL, "the count is %" PRId64 "; expected 0 to %" PRId64, count,
                         most);
    return NPUC_OK;
}

static npuc_status require_type(const char *name, const npuc_type *found, npuc_type wanted, npuc_error *err)
{
    if (!npuc_type_equal(found, &wanted))
        return npuc_fail(err, NPUC_BAD_MODEL, "the %s are %s; expected %s", name,
                         npuc_type_format(found).text, npuc_type_format(&wanted).text);
    return NPUC_OK;
}

static int64_t dim(const npuc_type *type, int axis)
{
    return axis < type->rank ? type->dims[axis] : 1;
}

npuc_status npuc_infer_cumulate(const npuc_attrs *attrs, const npuc_type *inputs, size_t input_count,
                                npuc_type *out_type, npuc_error *err)
{
    NPUC_TRY(npuc_require_axis(attrs->cumulate.axis, &inputs[0], err));
    return npuc_infer_same(attrs, inputs, input_count, out_type, err);
}

npuc_status npuc_infer_sort(const npuc_attrs *attrs, const npuc_type *inputs, size_t input_count,
                            npuc_type *out_type, npuc_error *err)
{
    (void)input_count;
    NPUC_TRY(npuc_require_axis(attrs->sort.axis, &inputs[0], err));
    NPUC_TRY(require_count(attrs->sort.count, inputs[0].dims[attrs->sort.axis], err));
    *out_type = inputs[0];
    out_type->dtype = NPUC_I64;
    out_type->dims[attrs->sort.axis] = attrs->sort.count;
    return require_count(attrs->sort.count, MAX_RANKED, err);
}

npuc_status npuc_infer_scatter(const npuc_attrs *attrs, const npuc_type *inputs, size_t input_count,
                               npuc_type *out_type, npuc_error *err)
{
    (void)attrs, (void)input_count;
    int64_t count = dim(&inputs[1], 0), columns = dim(&inputs[0], 1);
    *out_type = (npuc_type){inputs[0].dtype, 2, {dim(&inputs[0], 0), columns}};
    NPUC_TRY(require_type("data", &inputs[0], *out_type, err));
    NPUC_TRY(require_type("rows", &inputs[1], (npuc_type){NPUC_I64, 1, {count}}, err));
    return require_type("updates", &inputs[2], (npuc_type){inputs[0].dtype, 2, {count, columns}}, err);
}

npuc_status npuc_infer_suppress(const npuc_attrs *attrs, const npuc_type *inputs, size_t input_count,
                                npuc_type *out_type, npuc_error *err)
{
    (void)input_count;
    int64_t images = dim(&inputs[0], 0), boxes = dim(&inputs[0], 1), classes = dim(&inputs[1], 1);
    NPUC_TRY(require_type("boxes", &inputs[0], (npuc_type){NPUC_F32, 3, {images, boxes, 4}}, err));
    NPUC_TRY(require_type("scores", &inputs[1], (npuc_type){NPUC_F32, 3, {images, classes, boxes}}, err));
    NPUC_TRY(require_type("thresholds", &inputs[2], (npuc_type){NPUC_F32, 1, {2}}, err));
    NPUC_TRY(require_count(boxes, MAX_RANKED, err));
    *out_type = (npuc_type){NPUC_I64, 3, {images, classes, attrs->count}};
    return require_count(attrs->count, boxes, err);
}

npuc_status npuc_infer_roi_align(const npuc_attrs *attrs, const npuc_type *inputs, size_t input_count,
                                 npuc_type *out_type, npuc_error *err)
{
    (void)input_count;
    const npuc_type *x = &inputs[0];
    if (x->dtype != NPUC_F32 || x->rank != 4 || npuc_type_elements(x) == 0)
        return npuc_fail(err, NPUC_BAD_MODEL, "expected float32 images that are not empty, found %s",
                         npuc_type_format(x).text);
    int64_t regions = dim(&inputs[1], 0);
    NPUC_TRY(require_type("regions", &inputs[1], (npuc_type){NPUC_F32, 2, {regions, 4}}, err));
    NPUC_TRY(require_type("image numbers", &inputs[2], (npuc_type){NPUC_I64, 1, {regions}}, err));
    NPUC_TRY(npuc_require_list("the size", &attrs->roi.size, 2, 1, err));
    *out_type = (npuc_type){NPUC_F32, 4, {regions, x->dims[1], attrs->roi.size.at[0], attrs->roi.size.at[1]}};
    return require_count(attrs->roi.samples, NPUC_MAX_ROI_SAMPLES, err);
}
