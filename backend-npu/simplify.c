#include "backend-npu/simplify.h"

typedef struct tensor_facts {
    bool is_read;
    bool must_exist; /* Otherwise it is only looked up in `table`, to give `looked_up`. */
    npuc_npu_table table;
    const npuc_npu_tensor *looked_up;
} tensor_facts;

bool npuc_npu_is_private(const npuc_storage *storage, const npuc_npu_tensor *tensor)
{
    return tensor->kind == NPUC_NPU_SCRATCH ||
           (tensor->kind == NPUC_NPU_VALUE && npuc_storage_is_private(storage, tensor->node));
}

static void note_read(tensor_facts *facts, const npuc_npu_operation *operation, const npuc_npu_map *map)
{
    if (map->tensor == NULL)
        return;
    tensor_facts *known = &facts[map->tensor->index];
    if (!operation->only_looks_up || (known->is_read && known->looked_up != operation->ofm.tensor))
        known->must_exist = true;
    known->is_read = true;
    known->table = operation->table;
    known->looked_up = operation->ofm.tensor;
}

/* An operation has only one table, and gets it only where Vela is seen to put one. */
static bool can_take_table(const npuc_npu_operation *operation)
{
    bool writes_backwards = operation->ofm.stride_y < 0 || operation->ofm.stride_x < 0;
    return operation->table.data == NULL && operation->ifm.dtype == operation->ofm.dtype &&
           !operation->upscales && !writes_backwards;
}

/* Backwards, so that every reader of a tensor is known before its writers are judged. */
static void collect_facts(const npuc_storage *storage, const npuc_npu_program *program, tensor_facts *facts)
{
    for (size_t i = 0; i < program->tensors.count; i++)
        facts[i].is_read = facts[i].must_exist = !npuc_npu_is_private(storage, program->tensors.items[i]);
    for (size_t i = program->operations.count; i-- > 0;) {
        const npuc_npu_operation *operation = &program->operations.items[i];
        tensor_facts *written = &facts[operation->ofm.tensor->index];
        if (!written->is_read)
            continue;
        written->must_exist |= !can_take_table(operation);
        note_read(facts, operation, &operation->ifm);
        note_read(facts, operation, &operation->ifm2);
    }
}

npuc_status npuc_npu_simplify(npuc_arena *scratch, const npuc_storage *storage, npuc_npu_program *program,
                              npuc_error *err)
{
    tensor_facts *facts = NPUC_NEW(scratch, tensor_facts, program->tensors.count);
    if (facts == NULL)
        return npuc_out_of_memory(err);
    collect_facts(storage, program, facts);

    size_t kept = 0;
    for (size_t i = 0; i < program->operations.count; i++) {
        npuc_npu_operation operation = program->operations.items[i];
        const tensor_facts *written = &facts[operation.ofm.tensor->index];
        if (!written->is_read || !facts[operation.ifm.tensor->index].must_exist)
            continue;
        if (!written->must_exist) {
            operation.table = written->table;
            operation.ofm.tensor = written->looked_up;
        }
        program->operations.items[kept++] = operation;
    }
    program->operations.count = kept;
    return NPUC_OK;
}
