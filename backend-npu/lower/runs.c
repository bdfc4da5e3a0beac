#include "backend-npu/lower/runs.h"

#include <math.h>

#include "backend-npu/lower/copy.h"
#include "base/checked.h"

enum {
    /* How many partners are tried for a run's first result, and how far away, which bounds the work. */
    MAX_PARTNERS = 64,
    MAX_DISTANCE = 8192,
    FEW_COPIES = 64, /* More than this cost more than a pass for each axis does. */
};

typedef struct search {
    const npuc_sample *samples;
    bool *done; /* from `first` on */
    int64_t first, end;
    float tolerance;
} search;

static bool can_join(const search *s, const npuc_npu_run *run, int64_t at)
{
    return !s->done[at - s->first] && fabsf(s->samples[at].weight - run->weight) <= s->tolerance;
}

static npuc_npu_run extend(const search *s, npuc_npu_run run, int64_t partner)
{
    run.to_step = partner - run.to;
    run.from_step = s->samples[partner].below - run.from;
    for (int64_t at = partner;
         at < s->end && can_join(s, &run, at) && s->samples[at].below == run.from + run.count * run.from_step;
         at += run.to_step)
        run.count++;
    return run;
}

/* The hardware cannot repeat an input, so a run always moves on. */
static npuc_npu_run longest_run(const search *s, int64_t start)
{
    const npuc_npu_run single = {1, start, 1, s->samples[start].below, 1, s->samples[start].weight};
    npuc_npu_run best = single;
    int64_t end = npuc_min(s->end, start + MAX_DISTANCE), partners = 0;
    for (int64_t at = start + 1; at < end && partners < MAX_PARTNERS; at++) {
        if (start + best.count * (at - start) >= s->end)
            break;
        if (!can_join(s, &single, at) || s->samples[at].below == single.from)
            continue;
        npuc_npu_run run = extend(s, single, at);
        best = run.count > best.count ? run : best;
        partners++;
    }
    return best;
}

void npuc_npu_find_runs(npuc_npu_lowering *lowering, const npuc_sample *samples, int64_t first, int64_t end,
                        float tolerance, npuc_npu_runs *runs)
{
    if (first == end)
        return;
    const search s = {samples, npuc_npu_alloc(lowering, end - first, sizeof(bool)), first, end, tolerance};
    for (int64_t at = first; at < end && npuc_npu_has_room(lowering, (int64_t)runs->count); at++) {
        if (s.done[at - first])
            continue;
        npuc_npu_run *run = NPUC_PUSH(lowering->arena, runs);
        if (run == NULL) {
            npuc_npu_run_out_of_memory(lowering);
            return;
        }
        *run = longest_run(&s, at);
        for (int64_t i = 0; i < run->count; i++)
            s.done[at - first + i * run->to_step] = true;
    }
}

npuc_npu_view npuc_npu_run_results(const npuc_npu_view *view, int axis, const npuc_npu_run *run)
{
    return npuc_npu_view_slice(view, axis, run->to, run->count, run->to_step);
}

npuc_npu_view npuc_npu_run_inputs(const npuc_npu_view *view, int axis, const npuc_npu_run *run, int offset)
{
    return npuc_npu_view_slice(view, axis, run->from + offset, run->count, run->from_step);
}

/* One copy for each choice of a run on every axis from `axis` to before `end`. */
static void copy_crossings(npuc_npu_lowering *lowering, const npuc_npu_view *from, const npuc_npu_runs *runs,
                           int axis, int end, const npuc_npu_view *to)
{
    while (axis < end && runs[axis].count == 0)
        axis++;
    if (axis == end) {
        npuc_npu_copy(lowering, from, to);
        return;
    }
    for (size_t i = 0; i < runs[axis].count && !npuc_npu_failed(lowering); i++) {
        npuc_npu_view source = npuc_npu_run_inputs(from, axis, &runs[axis].items[i], 0);
        npuc_npu_view destination = npuc_npu_run_results(to, axis, &runs[axis].items[i]);
        copy_crossings(lowering, &source, runs, axis + 1, end, &destination);
    }
}

void npuc_npu_copy_runs(npuc_npu_lowering *lowering, const npuc_npu_view *from, const npuc_npu_runs *runs,
                        const npuc_npu_view *to)
{
    npuc_npu_view source = *from;
    int end = to->rank;
    size_t copies = 1;
    for (int axis = to->rank - 1; axis >= 0; axis--) {
        if (runs[axis].count <= 1)
            continue;
        if (copies > 1 && copies * runs[axis].count > FEW_COPIES) {
            npuc_npu_view part = source;
            for (int later = axis + 1; later < end; later++)
                part.size[later] = to->size[later];
            part = npuc_npu_scratch(lowering, &part);
            copy_crossings(lowering, &source, runs, axis + 1, end, &part);
            source = part;
            end = axis + 1;
            copies = 1;
        }
        copies *= runs[axis].count;
    }
    copy_crossings(lowering, &source, runs, 0, end, to);
}
