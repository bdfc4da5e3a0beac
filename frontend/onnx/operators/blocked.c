/* ONNX Runtime's operators on weights of a few bits, with a scale for each block. */
#include <inttypes.h>

#include "base/checked.h"
#include "frontend/onnx/algebra.h"
#include "frontend/onnx/operators/quantization.h"

static int64_t read_bits(npuc_onnx_call *call)
{
    int64_t bits = npuc_onnx_int(call, "bits", 4);
    if (bits == 2 || bits == 4 || bits == 8)
        return bits;
    npuc_onnx_unsupported(call, "attribute 'bits' is %" PRId64 "; 2, 4 and 8 are supported", bits);
    return 8;
}

/* Gives each value in the bytes of the last axis a byte of its own, lowest bits first, and keeps `count`. */
static npuc_node *unpack(npuc_builder *b, npuc_node *x, int64_t bits, int64_t count)
{
    if (x == NULL || x->type.rank == 0)
        return x;
    npuc_ints shape = shape_of(x);
    shape.at[shape.count - 1] *= 8 / bits;
    if (bits < 8) {
        npuc_node *shifts = cast(b, times(b, npuc_compose_iota(b, 8 / bits, 1, 2), (double)bits), NPUC_U8);
        x = npuc_build_binary(b, NPUC_BINARY_SHIFT_RIGHT, npuc_compose_along(b, x, 0, 2), shifts);
        x = reshape(b, npuc_compose_with(b, NPUC_BINARY_AND, x, (1 << bits) - 1), shape);
    }
    return slice(b, x, shape.count - 1, 0, count);
}

static npuc_node *middle(npuc_builder *b, int64_t bits)
{
    return npuc_build_scalar(b, NPUC_U8, 0, 1 << (bits - 1));
}

/* `accuracy_level` only allows an implementation to be less exact. */
npuc_node *npuc_onnx_matmul_n_bits(npuc_onnx_call *call)
{
    npuc_builder *b = call->builder;
    npuc_node *x = call->inputs[0], *zero_points = call->inputs[3], *bias = call->inputs[5];
    int64_t depth = npuc_onnx_count(call, "K"), columns = npuc_onnx_count(call, "N"), bits = read_bits(call);
    int64_t block = npuc_onnx_count(call, "block_size"), blocks = npuc_ceil_div(depth, block);
    if (call->inputs[4] != NULL || npuc_onnx_int(call, "weight_prepacked", 0) != 0)
        return npuc_onnx_unsupported(call, "reordered and prepacked weights are not supported");
    npuc_node *weights = reshape(b, call->inputs[1], INTS(columns, blocks, block * bits / 8));
    weights = cast(b, unpack(b, weights, bits, block), NPUC_F32);
    if (zero_points == NULL)
        zero_points = middle(b, bits);
    else if (zero_points->type.dtype == NPUC_U8)
        zero_points =
            unpack(b, reshape(b, zero_points, INTS(columns, npuc_ceil_div(blocks * bits, 8))), bits, blocks);
    npuc_ints each_block = INTS(columns, blocks, 1);
    weights = subtract(
        b, weights,
        cast(b, call->inputs[3] != NULL ? reshape(b, zero_points, each_block) : zero_points, NPUC_F32));
    weights = multiply(b, weights, cast(b, reshape(b, call->inputs[2], each_block), NPUC_F32));
    weights =
        cast(b, slice(b, reshape(b, weights, INTS(columns, blocks * block)), 1, 0, depth), x->type.dtype);
    npuc_node *operands[] = {npuc_build_raise_rank(b, x, 2), weights, bias};
    npuc_node *product =
        npuc_compose(b, NPUC_OP_MATMUL, &(npuc_attrs){.transpose_b = true}, operands, bias != NULL ? 3 : 2);
    return x->type.rank < 2 ? flatten(b, product) : product;
}

/* Where it can, it picks first and dequantizes afterwards, so that the table stays small. */
npuc_node *npuc_onnx_gather_block_quantized(npuc_onnx_call *call)
{
    npuc_builder *b = call->builder;
    npuc_node *x = call->inputs[0], *indices = call->inputs[1];
    int rank = x->type.rank, axis = npuc_onnx_axis(call, npuc_onnx_int(call, "gather_axis", 0), rank);
    npuc_quantization how = {call->inputs[2], call->inputs[3]};
    how.axis = npuc_onnx_axis(call, npuc_onnx_int(call, "quantize_axis", 1), rank);
    how.block_size = npuc_onnx_has(call, "block_size") ? npuc_onnx_count(call, "block_size") : 128;
    npuc_dtype dtype = how.scale->type.dtype;
    if (x->type.dtype == NPUC_U8) {
        int64_t bits = read_bits(call);
        x = unpack(b, x, bits, dim(x, -1) * (8 / bits));
        how.zero_point =
            how.zero_point != NULL ? unpack(b, how.zero_point, bits, dim(how.scale, -1)) : middle(b, bits);
    }
    if (how.axis == axis)
        return cast(b, gather(b, npuc_onnx_dequantize(call, x, how), indices, axis), dtype);
    how.axis += how.axis > axis ? indices->type.rank - 1 : 0;
    how.scale = gather(b, how.scale, indices, axis);
    if (call->inputs[3] != NULL)
        how.zero_point = gather(b, how.zero_point, indices, axis);
    return cast(b, npuc_onnx_dequantize(call, gather(b, x, indices, axis), how), dtype);
}
