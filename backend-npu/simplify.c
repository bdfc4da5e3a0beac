/* A move is an operation that only copies elements, perhaps through an 8-bit table. It goes away if one of
 * its two tensors can live inside the other: a slice is then read where it lies, and the parts of a
 * concatenation are written where they belong. Every element is written once, so the order of operations can
 * stay. */
#include "backend-npu/simplify.h"

#include <string.h>

#include "backend-npu/embedding.h"

enum {
    IFM,
    IFM2,
    OFM,
    ROLES
};

enum {
    TABLE_BYTES = 256,
    MAX_ATTEMPTS = 4, /* for one tensor, so that the time stays linear */
};

/* One map of one operation, in the list of its tensor. */
typedef struct access {
    size_t operation;
    int role;
    struct access *next;
} access;

typedef struct tensor_facts {
    access *first;
    bool is_needed;
    int attempts;
} tensor_facts;

typedef struct simplifier {
    npuc_arena *arena;
    const npuc_storage *storage;
    npuc_npu_operation *operations;
    bool *is_dropped;
    tensor_facts *facts;
    bool out_of_memory;
} simplifier;

bool npuc_npu_is_private(const npuc_storage *storage, const npuc_npu_tensor *tensor)
{
    return tensor->kind == NPUC_NPU_SCRATCH ||
           (tensor->kind == NPUC_NPU_VALUE && npuc_storage_is_private(storage, tensor->node));
}

static void add_access(simplifier *s, const npuc_npu_tensor *tensor, access *added)
{
    added->next = s->facts[tensor->index].first;
    s->facts[tensor->index].first = added;
}

/* Backwards, so that every reader of a tensor is known before its writers are judged. */
static void collect_accesses(simplifier *s, size_t count, access *accesses)
{
    for (size_t i = count; i-- > 0;) {
        const npuc_npu_operation *operation = &s->operations[i];
        const npuc_npu_tensor *tensors[] = {operation->ifm.tensor, operation->ifm2.tensor,
                                            operation->ofm.tensor};
        s->is_dropped[i] =
            !s->facts[tensors[OFM]->index].is_needed && npuc_npu_is_private(s->storage, tensors[OFM]);
        for (int role = 0; role < ROLES && !s->is_dropped[i]; role++) {
            if (tensors[role] == NULL)
                continue;
            s->facts[tensors[role]->index].is_needed = true;
            *accesses = (access){i, role};
            add_access(s, tensors[role], accesses++);
        }
    }
}

/* The form that lower/copy.c gives a copy is the maximum with the least integer. */
static bool is_move(const npuc_npu_operation *operation)
{
    const npuc_dtype_info *type = npuc_dtype_describe(operation->ofm.dtype);
    bool copies = operation->code == NPUC_ETHOS_OP_ELEMENTWISE && operation->mode == NPUC_ETHOS_MAX &&
                  operation->has_scalar && operation->scalar == type->min &&
                  operation->ifm.dtype == operation->ofm.dtype &&
                  operation->ifm.zero_point == operation->ofm.zero_point &&
                  operation->ifm2.zero_point == operation->ofm.zero_point;
    return (copies || operation->only_looks_up) && operation->min == type->min &&
           operation->max == type->max &&
           (operation->table.data == NULL || operation->table.size_bytes == TABLE_BYTES);
}

static bool moves_alike(const npuc_npu_operation *a, const npuc_npu_operation *b)
{
    if (a->table.data == NULL || b->table.data == NULL)
        return a->table.data == b->table.data;
    return a->ofm.dtype == b->ofm.dtype && memcmp(a->table.data, b->table.data, TABLE_BYTES) == 0;
}

/* Whether an operation that has been embedded does just what `move` does, and now does it on the spot. */
static bool is_redundant(const npuc_npu_operation *operation, const npuc_npu_operation *move)
{
    return is_move(operation) && moves_alike(operation, move) &&
           npuc_npu_maps_coincide(&operation->ifm, &operation->ofm);
}

/* An operation gets a table only where Vela is seen to put one. One that has a table merges the two. */
static bool can_take_table(const npuc_npu_operation *operation)
{
    bool writes_backwards = operation->ofm.stride_y < 0 || operation->ofm.stride_x < 0;
    return operation->ifm.dtype == operation->ofm.dtype && !operation->upscales && !writes_backwards;
}

/* What turns a byte of this type into its place in a table. */
static uint8_t index_flip(npuc_dtype dtype)
{
    return dtype == NPUC_I8 ? 0x80 : 0;
}

static void append_table(simplifier *s, npuc_npu_operation *writer, const npuc_npu_operation *move)
{
    const uint8_t *first = writer->table.data, *second = move->table.data;
    writer->table = move->table;
    if (first == NULL && writer->ofm.dtype == move->ofm.dtype)
        return;
    uint8_t *entries = npuc_arena_alloc(s->arena, TABLE_BYTES, 1);
    s->out_of_memory |= entries == NULL;
    for (int i = 0; entries != NULL && i < TABLE_BYTES; i++)
        entries[i] = second[(first != NULL ? first[i] : i ^ index_flip(writer->ofm.dtype)) ^
                            index_flip(move->ofm.dtype)];
    writer->table.data = entries;
}

/* `side` is the role that the guest has in `move`. Moves like it must carry the whole guest, or the host
 * would have no room for the rest. With a table, the guest's own values are never stored. */
static bool can_merge(const simplifier *s, const npuc_npu_embedding *embedding,
                      const npuc_npu_operation *move, int side)
{
    int64_t carried = 0;
    for (const access *at = s->facts[embedding->guest->index].first; at != NULL; at = at->next) {
        if (s->is_dropped[at->operation])
            continue;
        npuc_npu_operation operation = s->operations[at->operation];
        if (!npuc_npu_embed(embedding, &move->ofm, &operation))
            return false;
        if (at->role == side && is_redundant(&operation, move))
            carried += npuc_npu_map_elements(&operation.ofm);
        else if (move->table.data != NULL && (at->role != OFM || !can_take_table(&operation)))
            return false;
    }
    return carried * (int64_t)embedding->element_bytes == embedding->guest->size_bytes;
}

static void merge(simplifier *s, const npuc_npu_embedding *embedding, const npuc_npu_operation *move,
                  int side)
{
    access *at = s->facts[embedding->guest->index].first;
    s->facts[embedding->guest->index].first = NULL;
    for (access *next; at != NULL; at = next) {
        next = at->next;
        npuc_npu_operation *operation = &s->operations[at->operation];
        if (s->is_dropped[at->operation] || !npuc_npu_embed(embedding, &move->ofm, operation))
            continue;
        s->is_dropped[at->operation] = at->role == side && is_redundant(operation, move);
        if (at->role == OFM && move->table.data != NULL)
            append_table(s, operation, move);
        add_access(s, embedding->host, at);
    }
}

/* Tries to put the tensor on one side of an operation inside the tensor on its other side. */
static void try_to_remove(simplifier *s, size_t index, int side)
{
    const npuc_npu_operation move = s->operations[index];
    const npuc_npu_map *guest = side == IFM ? &move.ifm : &move.ofm,
                       *host = side == IFM ? &move.ofm : &move.ifm;
    if (s->is_dropped[index] || !is_move(&move) || (side == OFM && move.table.data != NULL) ||
        !npuc_npu_is_private(s->storage, guest->tensor) || host->tensor->kind == NPUC_NPU_CONSTANT ||
        guest->tensor == host->tensor)
        return;
    npuc_npu_embedding embedding;
    if (s->facts[guest->tensor->index].attempts++ < MAX_ATTEMPTS &&
        npuc_npu_embedding_guess(guest, host, &embedding) && can_merge(s, &embedding, &move, side))
        merge(s, &embedding, &move, side);
}

npuc_status npuc_npu_simplify(npuc_arena *arena, const npuc_storage *storage, npuc_npu_program *program,
                              npuc_error *err)
{
    size_t count = program->operations.count;
    simplifier s = {arena, storage, program->operations.items, NPUC_NEW(arena, bool, count),
                    NPUC_NEW(arena, tensor_facts, program->tensors.count)};
    access *accesses = NPUC_NEW(arena, access, count * ROLES);
    if (s.is_dropped == NULL || s.facts == NULL || accesses == NULL)
        return npuc_out_of_memory(err);
    collect_accesses(&s, count, accesses);

    /* In these directions a host has its final place before its guests come, so no map moves often. */
    for (size_t i = 0; i < count; i++)
        try_to_remove(&s, i, OFM);
    for (size_t i = 0; i < program->tensors.count; i++)
        s.facts[i].attempts = 0;
    for (size_t i = count; i-- > 0;)
        try_to_remove(&s, i, IFM);

    program->operations.count = 0;
    for (size_t i = 0; i < count; i++)
        if (!s.is_dropped[i])
            s.operations[program->operations.count++] = s.operations[i];
    return s.out_of_memory ? npuc_out_of_memory(err) : NPUC_OK;
}
