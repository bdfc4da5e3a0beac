/* `verify` must fail when the compiler is wrong, so these tests make it wrong. */
#include "unit/check.h"

#include "base/random.h"
#include "pipeline/build.h"
#include "pipeline/verify.h"
#include "unit/ir/example.h"

static const char model_text[] =
    "%x = input : i8[64,32]\n"
    "%w = constant random(1) : i8[32,32]\n"
    "%first = matmul %x (i8 scale=0.1), %w (i8 scale=0.01) -> (i8 scale=0.9)\n"
    "%second = matmul %first (i8 scale=0.9), %w (i8 scale=0.01) -> (i8 scale=4.1)\n"
    "%third = matmul %second (i8 scale=4.1), %w (i8 scale=0.01) -> (i8 scale=19)\n"
    "output %third";

typedef struct fault {
    const char *name;
    float scale_factor; /* on the second layer's result */
    int zero_point_shift;
    bool only_in_production;
    const char *message; /* NULL if it must pass */
} fault;

static void check_fault(const fault *f, npuc_job *job)
{
    npuc_node *node = (npuc_node *)example_find(job->graph, "second");
    const npuc_grid *right = node->grid;
    node->grid =
        npuc_grid_per_tensor(&job->arena, NPUC_I8, right->scales[0] * f->scale_factor, f->zero_point_shift);
    npuc_error err;
    npuc_model *production = NULL;
    assert_ok(npuc_build_model(job, npuc_cpu_level_host(), false, &production, &err), &err);
    node->grid = f->only_in_production ? right : node->grid;

    npuc_verifier verifier;
    assert_ok(npuc_verifier_create(job, production, 1, &verifier, &err), &err);
    uint8_t input[64 * 32];
    uint64_t seed = 0;
    for (size_t i = 0; i < sizeof input; i++)
        input[i] = (uint8_t)npuc_random_bits(&seed);
    assert_ok(npuc_verifier_add_sample(&verifier, (const void *const[]){input}, &err), &err);
    npuc_status status = npuc_verifier_conclude(&verifier, &err);
    if (status != (f->message == NULL ? NPUC_OK : NPUC_GATE_MISSED))
        fail_msg("%s: status %d", f->name, status);
    if (f->message != NULL)
        assert_contains(err.message, f->message);
    npuc_verifier_release(&verifier);
    npuc_model_close(production);
}

static void faults_are_found_and_named(void **state)
{
    (void)state;
    static const fault faults[] = {
        {"none", 1, 0, false, NULL},
        {"a wrong scale", 1.05f, 0, false, "layer 'second' (matmul) on the NPU: differs from the reference"},
        {"always one step high", 1, 1, false, "layer 'second' (matmul) on the NPU: is biased"},
        {"a wrong production build", 1, 1, true, "output 'third' of the production build differs"},
    };
    const npuc_options options = {.target = "imx93"};
    for (size_t i = 0; i < NPUC_COUNT(faults); i++) {
        npuc_error err;
        npuc_job job = {.path = "model", .options = &options, .imported = example_parse(model_text)};
        for (int fact = 0; fact < NPUC_FACT_COUNT; fact++)
            job.identity.facts[fact] = "";
        assert_ok(npuc_settings_resolve(&options, &job.settings, &err), &err);
        assert_ok(npuc_graph_clone(job.imported, &job.graph, &err), &err);
        check_fault(&faults[i], &job);
        npuc_job_close(&job);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(faults_are_found_and_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
