/* A beam search over the sets of chains that have run. A chain is a run of operations that feed only each
 * other; it is never broken up, so that it can still become a cascade. */
#include "backend-npu/schedule/order.h"

#include <string.h>

#include "backend-npu/schedule/network.h"
#include "backend-npu/schedule/parts.h"
#include "backend-npu/simplify.h"
#include "base/checked.h"

enum {
    MAX_CHAINS = 256, /* A program with more keeps its order. */
    BEAM = 16,
    MAX_BRANCHES = 8, /* Of the chains that are ready, only the first so many are tried. */
};

/* An order with the same peak must hold this much less on the whole. */
static const double least_gain = 0.05;

typedef struct chain_set {
    uint64_t words[MAX_CHAINS / 64];
} chain_set;

typedef struct tensor_facts {
    chain_set users, writers;
    size_t reads;
    size_t seen_by;  /* the latest visit to a chain that has touched it */
    size_t last_use; /* the last operation of the chain in hand that touches it */
    bool outlives;   /* It is a result of the program. */
} tensor_facts;

typedef struct chain {
    size_t first, end;
    chain_set before; /* the chains whose results it reads */
} chain;

typedef struct state {
    chain_set done;
    int64_t live_bytes, peak_bytes;
    double load; /* the sum over all operations of the square of the bytes held */
    size_t last_chain;
    const struct state *before;
} state;

typedef struct search {
    const npuc_npu_operation *operations;
    tensor_facts *facts;
    chain chains[MAX_CHAINS];
    size_t chain_count, visit;
} search;

static void add_chain(chain_set *set, size_t index)
{
    set->words[index / 64] |= UINT64_C(1) << index % 64;
}

static bool includes(const chain_set *set, const chain_set *part)
{
    uint64_t missing = 0;
    for (size_t i = 0; i < NPUC_COUNT(set->words); i++)
        missing |= part->words[i] & ~set->words[i];
    return missing == 0;
}

static bool intersect(const chain_set *a, const chain_set *b)
{
    uint64_t common = 0;
    for (size_t i = 0; i < NPUC_COUNT(a->words); i++)
        common |= a->words[i] & b->words[i];
    return common != 0;
}

/* NULL for a constant, and for an operand that is the same tensor as the one before. */
static const npuc_npu_tensor *tensor_of(const npuc_npu_operation *operation, npuc_npu_role role)
{
    const npuc_npu_tensor *tensor = npuc_npu_map_of(operation, role)->tensor;
    bool is_repeat = role == NPUC_NPU_IFM2 && tensor == operation->ifm.tensor;
    return tensor == NULL || tensor->kind == NPUC_NPU_CONSTANT || is_repeat ? NULL : tensor;
}

static bool continues_chain(const search *s, const npuc_npu_operation *operation)
{
    const npuc_npu_tensor *made = operation[-1].ofm.tensor;
    bool reads_it = operation->ifm.tensor == made || operation->ifm2.tensor == made;
    bool is_sibling = operation->ofm.tensor == made && operation->ifm.tensor == operation[-1].ifm.tensor;
    return is_sibling || (reads_it && s->facts[made->index].reads == 1);
}

static void note_uses(search *s, const npuc_npu_operation *operation)
{
    chain *current = &s->chains[s->chain_count - 1];
    for (npuc_npu_role role = 0; role < NPUC_NPU_ROLE_COUNT; role++) {
        const npuc_npu_tensor *tensor = tensor_of(operation, role);
        if (tensor == NULL)
            continue;
        tensor_facts *facts = &s->facts[tensor->index];
        add_chain(&facts->users, s->chain_count - 1);
        if (role == NPUC_NPU_OFM)
            add_chain(&facts->writers, s->chain_count - 1);
        for (size_t i = 0; i < NPUC_COUNT(facts->writers.words) && role != NPUC_NPU_OFM; i++)
            current->before.words[i] |= facts->writers.words[i];
    }
}

static bool find_chains(search *s, const npuc_storage *storage, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const npuc_npu_tensor *made = s->operations[i].ofm.tensor;
        s->facts[made->index].outlives = !npuc_npu_is_private(storage, made);
        for (npuc_npu_role role = NPUC_NPU_IFM; role <= NPUC_NPU_IFM2; role++)
            if (tensor_of(&s->operations[i], role) != NULL)
                s->facts[tensor_of(&s->operations[i], role)->index].reads++;
    }
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !continues_chain(s, &s->operations[i])) {
            if (s->chain_count == MAX_CHAINS)
                return false;
            s->chains[s->chain_count++].first = i;
        }
        s->chains[s->chain_count - 1].end = i + 1;
        note_uses(s, &s->operations[i]);
    }
    return true;
}

static void run_operation(search *s, size_t index, const chain_set *done_before, state *now)
{
    const npuc_npu_operation *operation = &s->operations[index];
    int64_t born = 0, dying = 0;
    for (npuc_npu_role role = 0; role < NPUC_NPU_ROLE_COUNT; role++) {
        const npuc_npu_tensor *tensor = tensor_of(operation, role);
        tensor_facts *facts = tensor == NULL ? NULL : &s->facts[tensor->index];
        if (facts == NULL || (role != NPUC_NPU_OFM && tensor == operation->ofm.tensor))
            continue;
        int64_t bytes = npuc_round_up(tensor->size_bytes, NPUC_NPU_ALIGNMENT);
        if (role == NPUC_NPU_OFM && facts->seen_by != s->visit && !intersect(&facts->users, done_before))
            born = bytes;
        if (facts->last_use == index && !facts->outlives && includes(&now->done, &facts->users))
            dying += bytes;
        facts->seen_by = s->visit;
    }
    int64_t held = now->live_bytes + born - (npuc_npu_is_pointwise(operation) ? npuc_min(born, dying) : 0);
    now->peak_bytes = npuc_max(now->peak_bytes, held);
    now->load += (double)held * (double)held;
    now->live_bytes += born - dying;
}

static state run_chain(search *s, const state *from, size_t index)
{
    const chain *next = &s->chains[index];
    state now = {from->done, from->live_bytes, from->peak_bytes, from->load, index, from};
    add_chain(&now.done, index);
    s->visit++;
    for (size_t i = next->first; i < next->end; i++)
        for (npuc_npu_role role = 0; role < NPUC_NPU_ROLE_COUNT; role++)
            if (tensor_of(&s->operations[i], role) != NULL)
                s->facts[tensor_of(&s->operations[i], role)->index].last_use = i;
    for (size_t i = next->first; i < next->end; i++)
        run_operation(s, i, &from->done, &now);
    return now;
}

static bool is_better(const state *a, const state *b)
{
    if (a->peak_bytes != b->peak_bytes)
        return a->peak_bytes < b->peak_bytes;
    return a->live_bytes != b->live_bytes ? a->live_bytes < b->live_bytes : a->load < b->load;
}

/* It takes the place of the state that has run the same chains, or else of a free or the worst one. */
static void offer(state *beam, size_t *count, const state *found)
{
    state *rival = NULL;
    for (state *known = beam; known < beam + *count; known++) {
        if (memcmp(&known->done, &found->done, sizeof found->done) == 0) {
            *known = is_better(found, known) ? *found : *known;
            return;
        }
        rival = rival == NULL || is_better(rival, known) ? known : rival;
    }
    if (*count < BEAM)
        beam[(*count)++] = *found;
    else if (is_better(found, rival))
        *rival = *found;
}

/* `beams` has room for a beam after each number of chains, and starts with the first state. */
static const state *find_best(search *s, state *beams)
{
    size_t count = 1;
    for (size_t turn = 0; turn < s->chain_count; turn++, beams += BEAM) {
        size_t next_count = 0;
        for (const state *from = beams; from < beams + count; from++)
            for (size_t index = 0, branches = 0; index < s->chain_count && branches < MAX_BRANCHES; index++) {
                chain_set with_it = from->done;
                add_chain(&with_it, index);
                if (includes(&from->done, &with_it) || !includes(&with_it, &s->chains[index].before))
                    continue;
                state found = run_chain(s, from, index);
                offer(beams + BEAM, &next_count, &found);
                branches++;
            }
        count = next_count;
    }
    return beams;
}

static int64_t input_bytes(const search *s, const npuc_npu_program *program)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < program->tensors.count; i++)
        if (s->facts[i].reads > 0 && !intersect(&s->facts[i].writers, &s->facts[i].users))
            bytes += npuc_round_up(program->tensors.items[i]->size_bytes, NPUC_NPU_ALIGNMENT);
    return bytes;
}

static npuc_status reorder(npuc_arena *scratch, const npuc_storage *storage, npuc_npu_program *program,
                           npuc_error *err)
{
    size_t count = program->operations.count;
    search s = {program->operations.items, NPUC_NEW(scratch, tensor_facts, program->tensors.count)};
    if (s.facts == NULL)
        return npuc_out_of_memory(err);
    if (!find_chains(&s, storage, count) || s.chain_count < 2)
        return NPUC_OK;
    state *beams = NPUC_NEW(scratch, state, (s.chain_count + 1) * BEAM);
    if (beams == NULL)
        return npuc_out_of_memory(err);
    state given = beams[0] = (state){.live_bytes = input_bytes(&s, program)};
    for (size_t index = 0; index < s.chain_count; index++)
        given = run_chain(&s, &given, index);
    const state *best = find_best(&s, beams);
    if (best->peak_bytes > given.peak_bytes ||
        (best->peak_bytes == given.peak_bytes && best->load > (1 - least_gain) * given.load))
        return NPUC_OK;

    const npuc_npu_operation *old = npuc_arena_copy(scratch, s.operations, count * sizeof *old);
    if (old == NULL)
        return npuc_out_of_memory(err);
    for (; best->before != NULL; best = best->before) {
        const chain *moved = &s.chains[best->last_chain];
        count -= moved->end - moved->first;
        memcpy(program->operations.items + count, old + moved->first,
               (moved->end - moved->first) * sizeof *old);
    }
    return NPUC_OK;
}

npuc_status npuc_npu_order(const npuc_storage *storage, npuc_npu_program *program, npuc_error *err)
{
    npuc_arena scratch = {0};
    npuc_status status = reorder(&scratch, storage, program, err);
    npuc_arena_release(&scratch);
    return status;
}
