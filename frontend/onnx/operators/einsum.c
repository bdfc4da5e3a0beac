/* Einsum. Operands are multiplied from left to right, each pair as one batched matrix product. */
#include <string.h>

#include "base/checked.h"
#include "frontend/onnx/algebra.h"
#include "frontend/onnx/operators/families.h"

/* A label is a bit of a mask. The axes of an ellipsis come first, and then the letters in ASCII's order. */
enum {
    FIRST_UPPER = NPUC_MAX_RANK,
    FIRST_LOWER = FIRST_UPPER + 26,
    LABEL_COUNT = FIRST_LOWER + 26
};

typedef struct term {
    npuc_node *value;
    npuc_ints labels; /* of its axes */
} term;

static uint64_t bit(int64_t label)
{
    return UINT64_C(1) << label;
}

static uint64_t mask_of(const npuc_ints *labels)
{
    uint64_t mask = 0;
    for (int i = 0; i < labels->count; i++)
        mask |= bit(labels->at[i]);
    return mask;
}

static int find(const npuc_ints *labels, int64_t label)
{
    int at = 0;
    while (at < labels->count && labels->at[at] != label)
        at++;
    return at;
}

static void append(npuc_onnx_call *call, npuc_ints *labels, int64_t label)
{
    if (labels->count < NPUC_MAX_RANK)
        labels->at[labels->count++] = label;
    else
        npuc_onnx_unsupported(call, "a tensor would have more than %d axes", NPUC_MAX_RANK);
}

/* Reads one term from the front of `*text`, in which an ellipsis stands for `hidden` axes. */
static npuc_ints parse_term(npuc_onnx_call *call, const char **text, int hidden)
{
    npuc_ints labels = {0};
    for (char c; (c = **text) != '\0' && c != ',' && c != '-' && npuc_onnx_ok(call); ++*text) {
        if (strncmp(*text, "...", 3) == 0) {
            for (int i = hidden; i > 0; i--)
                append(call, &labels, FIRST_UPPER - i);
            *text += 2;
        } else if ((c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z')) {
            append(call, &labels, c >= 'a' ? FIRST_LOWER + c - 'a' : FIRST_UPPER + c - 'A');
        } else if (c != ' ') {
            npuc_onnx_invalid(call,
                              "the equation has a character that is no letter, comma, arrow or ellipsis");
        }
    }
    return labels;
}

static term parse_operand(npuc_onnx_call *call, const char **text, size_t index)
{
    const char *start = *text;
    term operand = {call->inputs[index]};
    int hidden = operand.value->type.rank - parse_term(call, &start, 0).count;
    operand.labels = parse_term(call, text, hidden);
    if (operand.labels.count != operand.value->type.rank ||
        (**text == ',') != (index + 1 < call->input_count))
        npuc_onnx_invalid(call, "the equation does not fit input %zu, which is %s", index,
                          npuc_type_format(&operand.value->type).text);
    *text += **text == ',';
    return operand;
}

/* Without an arrow, the result has the ellipsis and then the letters that occur once. */
static npuc_ints parse_result(npuc_onnx_call *call, const char *text, uint64_t seen, uint64_t repeated)
{
    npuc_ints labels = {0};
    if (*text == '\0') {
        for (int label = 0; label < LABEL_COUNT; label++)
            if (seen & bit(label) && (label < FIRST_UPPER || !(repeated & bit(label))))
                append(call, &labels, label);
        return labels;
    }
    bool has_arrow = text[1] == '>';
    text += has_arrow ? 2 : 1;
    labels = parse_term(call, &text, __builtin_popcountll(seen & (bit(FIRST_UPPER) - 1)));
    if (!has_arrow || *text != '\0' || (mask_of(&labels) & ~seen) != 0 ||
        __builtin_popcountll(mask_of(&labels)) != labels.count)
        npuc_onnx_invalid(call,
                          "the equation's result must have each of its labels once, and from the inputs");
    return labels;
}

/* Takes the diagonal where a label repeats, and sums over the labels that are not `needed`. */
static term simplify(npuc_onnx_call *call, term t, uint64_t needed)
{
    npuc_builder *b = call->builder;
    for (int axis = t.labels.count - 1; axis >= 0 && t.value != NULL; axis--) {
        int first = find(&t.labels, t.labels.at[axis]), rank = t.labels.count;
        if (first == axis && needed & bit(t.labels.at[axis]))
            continue;
        if (first != axis) {
            if (dim(t.value, first) != dim(t.value, axis))
                npuc_onnx_invalid(call, "axes %d and %d share a label, but differ in size", first, axis);
            npuc_node *rows = npuc_compose_iota(b, dim(t.value, first), first, rank);
            t.value =
                or_else(b, equal(b, rows, npuc_compose_iota(b, dim(t.value, axis), axis, rank)), t.value, 0);
        }
        npuc_node *sum = reduce_along(b, NPUC_REDUCE_SUM, t.value, axis);
        t.value = reshape(b, sum, dropping(shape_of(t.value), axis, 1));
        t.labels = dropping(t.labels, axis, 1);
    }
    return t;
}

static npuc_ints labels_in(const npuc_ints *labels, uint64_t mask)
{
    npuc_ints kept = {0};
    for (int i = 0; i < labels->count; i++)
        if (mask & bit(labels->at[i]))
            kept.at[kept.count++] = labels->at[i];
    return kept;
}

/* The term as [batch, rows, columns], each of which is a list of labels. Those of size 1 grow to `sizes`. */
static npuc_node *as_matrices(npuc_builder *b, term t, const npuc_ints groups[3], const int64_t *sizes)
{
    npuc_ints perm = {0}, full = {0}, merged = npuc_ints_filled(3, 1);
    for (int group = 0; group < 3; group++) {
        for (int i = 0; i < groups[group].count; i++) {
            int64_t size = sizes[groups[group].at[i]];
            perm.at[perm.count++] = find(&t.labels, groups[group].at[i]);
            full.at[full.count++] = size;
            merged.at[group] = npuc_min(merged.at[group] * size, INT64_C(1) << 31);
        }
    }
    npuc_node *x = npuc_compose_broadcast(b, transpose(b, t.value, perm), full);
    return reshape(b, x, groups[0].count > 0 ? merged : INTS(merged.at[1], merged.at[2]));
}

static term contract(npuc_onnx_call *call, term x, term y, uint64_t needed)
{
    npuc_builder *b = call->builder;
    int64_t sizes[LABEL_COUNT] = {0};
    for (int i = 0; i < y.labels.count; i++)
        sizes[y.labels.at[i]] = dim(y.value, i);
    uint64_t shared = mask_of(&x.labels) & mask_of(&y.labels);
    for (int i = 0; i < x.labels.count; i++)
        if (dim(x.value, i) != 1 || !(shared & bit(x.labels.at[i])))
            sizes[x.labels.at[i]] = dim(x.value, i);
    npuc_ints batch = labels_in(&x.labels, shared & needed), depth = labels_in(&x.labels, shared & ~needed);
    const npuc_ints kept[] = {batch, labels_in(&x.labels, ~shared), labels_in(&y.labels, ~shared)};
    npuc_node *left = as_matrices(b, x, (npuc_ints[]){batch, kept[1], depth}, sizes);
    npuc_node *right = as_matrices(b, y, (npuc_ints[]){batch, depth, kept[2]}, sizes);

    term product = {0};
    npuc_ints shape = {0};
    for (size_t group = 0; group < NPUC_COUNT(kept); group++) {
        for (int i = 0; i < kept[group].count; i++) {
            append(call, &product.labels, kept[group].at[i]);
            append(call, &shape, sizes[kept[group].at[i]]);
        }
    }
    product.value = reshape(b, matmul(b, left, right, false), shape);
    return product;
}

npuc_node *npuc_onnx_einsum(npuc_onnx_call *call)
{
    const Onnx__AttributeProto *equation = npuc_onnx_attribute(call, "equation", NPUC_ONNX_KIND(STRING));
    if (equation == NULL)
        return npuc_onnx_invalid(call, "attribute 'equation' is missing");
    char *copy = npuc_onnx_scope_alloc(call->scope, equation->s.len + 1, 1);
    term *terms = npuc_onnx_scope_alloc(call->scope, call->input_count, sizeof *terms);
    uint64_t *later = npuc_onnx_scope_alloc(call->scope, call->input_count, sizeof *later), seen = 0,
             repeated = 0;
    if (copy == NULL || terms == NULL || later == NULL)
        return NULL;
    const char *text = equation->s.len > 0 ? memcpy(copy, equation->s.data, equation->s.len) : copy;
    for (size_t i = 0; i < call->input_count; i++) {
        terms[i] = parse_operand(call, &text, i);
        for (int axis = 0; axis < terms[i].labels.count; axis++) {
            repeated |= seen & bit(terms[i].labels.at[axis]);
            seen |= bit(terms[i].labels.at[axis]);
        }
    }
    npuc_ints wanted = parse_result(call, text, seen, repeated);
    if (!npuc_onnx_ok(call))
        return NULL;
    for (size_t i = call->input_count; i-- > 0;)
        later[i] =
            i + 1 < call->input_count ? later[i + 1] | mask_of(&terms[i + 1].labels) : mask_of(&wanted);

    term result = simplify(call, terms[0], later[0]);
    for (size_t i = 1; i < call->input_count && npuc_onnx_ok(call); i++) {
        term next = simplify(call, terms[i], later[i] | mask_of(&result.labels));
        result = npuc_onnx_ok(call) ? contract(call, result, next, later[i]) : result;
    }
    for (int i = 0; i < wanted.count; i++)
        wanted.at[i] = find(&result.labels, wanted.at[i]);
    return transpose(call->builder, result.value, wanted);
}
