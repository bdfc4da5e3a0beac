/* Prints docs/operators.md from the front end's table. */
#include <stdio.h>
#include <string.h>

#include "frontend/onnx_operators.h"

static const char introduction[] =
    "# ONNX operators\n\n"
    "These are the operators that npuc reads, with every input and attribute that it accepts. One row covers "
    "all\n"
    "opsets. `B?` may be left out, and `X*` comes once or more. [Models](models.md#operators) states the "
    "limits, and\n"
    "the pass summary says which device runs a node.\n\n"
    "This page is generated: `build/tests/list_operators > docs/operators.md`.\n";

static void print_cell(const char *words)
{
    printf(*words != '\0' ? " `%s` |" : "%s |", words);
}

int main(void)
{
    fputs(introduction, stdout);
    const char *domain = NULL;
    npuc_onnx_operator_info row;
    for (size_t i = 0; npuc_onnx_operator_at(i, &row); i++) {
        if (domain == NULL || strcmp(domain, row.domain) != 0)
            printf("\n## %s\n\n| Operator | Inputs | Attributes |\n|---|---|---|\n",
                   *row.domain != '\0' ? row.domain : "ai.onnx");
        domain = row.domain;
        printf("| %s |", row.name);
        print_cell(row.inputs);
        print_cell(row.attributes);
        putchar('\n');
    }
    return 0;
}
