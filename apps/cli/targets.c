/* npuc targets */
#include <stdio.h>

#include "base/number.h"
#include "cli.h"
#include "console.h"
#include "targets/target.h"

static npuc_status list_targets(npuc_arena *arena, npuc_error *err)
{
    for (const npuc_builtin_target *builtin = npuc_builtin_targets; builtin->name != NULL; builtin++) {
        npuc_target target;
        NPUC_TRY(npuc_target_load(arena, builtin->name, &target, err));
        printf("%-15s %s\n", target.name, target.description);
    }
    return NPUC_OK;
}

static void print_port(const char *label, const npuc_ethos_port *port)
{
    printf("%s port: %g bytes a cycle, read latency %d cycles\n", label, port->bytes_per_cycle,
           port->read_latency_cycles);
}

static void print_operators(const npuc_target *target)
{
    printf("NPU: a planning target; " NPUC_PLANNING_NOTE "\n\n%-24s %-22s %s\n", "operator",
           npuc_basis_names[NPUC_BASIS_DOCUMENTED], npuc_basis_names[NPUC_BASIS_INFERRED]);
    for (size_t i = 0; i < target->operators.count; i++) {
        const npuc_operator_row *row = &target->operators.items[i];
        npuc_dtype_set documented = row->types[NPUC_BASIS_DOCUMENTED],
                       inferred = row->types[NPUC_BASIS_INFERRED];
        if ((documented | inferred) != 0)
            printf("%-24s %-22s %s\n", row->name,
                   documented == 0 ? "-" : npuc_dtype_set_format(documented).text,
                   inferred == 0 ? "-" : npuc_dtype_set_format(inferred).text);
    }
}

static void print_target(const npuc_target *target)
{
    cli_print_text(target->name, 0);
    printf(": ");
    cli_print_text(target->description, 0);
    printf("\nCPU: %s%s\n", npuc_cpu_level_name(target->cpu_is_host ? npuc_cpu_level_host() : target->cpu),
           target->cpu_is_host ? " (this machine's)" : "");
    if (npuc_target_only_plans(target)) {
        print_operators(target);
        return;
    }
    if (target->npu == NULL) {
        printf("NPU: none\n");
        return;
    }
    const char *external = target->external_is_dram ? "DRAM" : "Flash";
    printf("NPU: %s, %d MACs a cycle at %g MHz\n", target->npu->name, target->npu->macs,
           target->timing.clock_hz / 1e6);
    printf("SRAM: %s, for %s\n",
           target->sram_bytes == UINT64_MAX ? "no limit" : npuc_format_size(target->sram_bytes).text,
           target->arena_in_sram ? "the arena and weight buffers" : "weight buffers");
    printf("%s: for %s\n", external, target->arena_in_sram ? "constants" : "constants and the arena");
    print_port("SRAM", &target->timing.ports[NPUC_PORT_SRAM]);
    print_port(external, &target->timing.ports[NPUC_PORT_EXTERNAL]);
}

static npuc_status print_xml(const npuc_target *target, npuc_error *err)
{
    npuc_buffer text = {0};
    npuc_target_print(target, &text);
    npuc_status status = npuc_buffer_status(&text, err);
    if (status == NPUC_OK)
        fputs(npuc_buffer_text(&text), stdout);
    npuc_buffer_release(&text);
    return status;
}

static npuc_status targets(cli_arguments *arguments, npuc_error *err)
{
    bool as_xml = cli_value(arguments, FLAG_XML) != NULL;
    if (arguments->operand == NULL)
        return as_xml ? cli_usage_error(arguments, err, "--xml needs the name of a target")
                      : list_targets(&arguments->options.arena, err);
    npuc_target target;
    NPUC_TRY(npuc_target_load(&arguments->options.arena, arguments->operand, &target, err));
    if (as_xml)
        return print_xml(&target, err);
    print_target(&target);
    return NPUC_OK;
}

const cli_command cli_targets = {
    .name = "targets",
    .usage = "[NAME|FILE.xml] [--xml]",
    .summary = "list the built-in targets, or describe one",
    .details = "Without a name, lists the built-in targets. With a name or a file, checks and describes that "
               "target.",
    .flags = CLI_BIT(FLAG_XML),
    .run = targets,
};
