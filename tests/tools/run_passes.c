/* run_passes MODEL [PASS...]: imports a model, runs the named passes or the standard list, and prints
 * the result with a last line that says how far its values are from the imported graph's. */
#include <stdio.h>
#include <time.h>

#include "frontend/reader.h"
#include "ir/text.h"
#include "unit/passes/equivalence.h"

typedef struct job {
    npuc_reader reader;
    npuc_graph *imported, *rewritten;
    npuc_buffer text;
} job;

static npuc_status run_named(char **names, npuc_graph *graph, npuc_error *err)
{
    if (*names == NULL)
        return run_passes(npuc_passes_standard(), graph, err);
    for (; *names != NULL; names++) {
        const npuc_pass *pass = npuc_pass_find(*names);
        if (pass == NULL)
            return npuc_fail(err, NPUC_INTERNAL, "there is no pass '%s'", *names);
        NPUC_TRY(npuc_pass_run(pass, NULL, graph, NULL, err));
    }
    return NPUC_OK;
}

static npuc_status run(job *work, const char *path, char **names, npuc_error *err)
{
    NPUC_TRY(npuc_reader_open(path, &work->reader, err));
    NPUC_TRY(npuc_reader_import(&work->reader, NULL, 0, NULL, &work->imported, err));
    npuc_graph_remove_dead(work->imported);
    NPUC_TRY(npuc_graph_clone(work->imported, &work->rewritten, err));
    clock_t start = clock();
    NPUC_TRY(run_named(names, work->rewritten, err));
    double milliseconds = 1000.0 * (double)(clock() - start) / CLOCKS_PER_SEC;

    difference found;
    NPUC_TRY(check_bookkeeping(work->imported, work->rewritten, err));
    NPUC_TRY(compare_graphs(work->imported, work->rewritten, 1, &found, err));
    npuc_graph_print(work->rewritten, &(npuc_print_options){.max_elements = 4}, &work->text);
    npuc_buffer_printf(&work->text, "# integers=%lld unequal=%lld steps=%g real_error=%g pass_ms=%.2f\n",
                       (long long)found.integers, (long long)found.unequal_integers, found.max_steps,
                       found.max_real_error, milliseconds);
    return npuc_buffer_status(&work->text, err);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: run_passes MODEL [PASS...]\n", stderr);
        return 2;
    }
    job work = {0};
    npuc_error err = {0};
    npuc_status status = run(&work, argv[1], argv + 2, &err);
    if (status == NPUC_OK)
        fputs(npuc_buffer_text(&work.text), stdout);
    else
        fprintf(stderr, "%s\n", err.message);
    npuc_buffer_release(&work.text);
    npuc_graph_destroy(work.rewritten);
    npuc_graph_destroy(work.imported);
    npuc_reader_close(&work.reader);
    return status == NPUC_OK ? 0 : 1;
}
