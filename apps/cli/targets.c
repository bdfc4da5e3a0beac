/* npuc targets */
#include <stdio.h>
#include <string.h>

#include "backend-npu/rules.h"
#include "base/number.h"
#include "cli.h"
#include "console.h"
#include "formats/json.h"
#include "subject.h"
#include "targets/from_vela.h"

static npuc_status list_targets(npuc_arena *arena, npuc_error *err)
{
    for (const npuc_builtin_target *builtin = npuc_builtin_targets; builtin->name != NULL; builtin++) {
        npuc_target target;
        NPUC_TRY(npuc_target_load(arena, builtin->name, &target, err));
        printf("%-16s %s\n", target.name, target.description);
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

static void print_rule(const npuc_npu_rule *rule)
{
    printf("%s\n    %s\n", rule == &npuc_npu_common_rule ? "Every operator" : rule->operators,
           rule->condition);
    for (const npuc_npu_limit *limit = rule->limits; limit->key != NULL; limit++)
        printf("    at most %s %s\n", npuc_format_count((uint64_t)limit->most).text, limit->text);
}

static void print_rules(void)
{
    printf("\n");
    print_rule(&npuc_npu_common_rule);
    for (const npuc_npu_rule *rule = npuc_npu_rules; rule->lower != NULL; rule++)
        if (rule->operators != NULL)
            print_rule(rule);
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
           target->arena_in_sram ? "the arena and weight buffers" : "weight buffers and feature maps");
    printf("%s: for %s\n", external, target->arena_in_sram ? "constants" : "constants and the arena");
    print_port("SRAM", &target->timing.ports[NPUC_PORT_SRAM]);
    print_port(external, &target->timing.ports[NPUC_PORT_EXTERNAL]);
    if (target->max_activation_products != 0)
        printf("Left to the CPU, for speed: a MatMul of two activations with over %s products\n",
               npuc_format_count((uint64_t)target->max_activation_products).text);
    print_rules();
}

/* A list of the words of a text. */
static void add_words(npuc_json_place parent, const char *key, const char *text)
{
    npuc_json_place list = npuc_json_add_array(parent, key);
    for (char word[64]; *text != '\0'; text += strspn(text, " ")) {
        size_t length = strcspn(text, " ");
        snprintf(word, sizeof word, "%.*s", (int)length, text);
        npuc_json_add_text(list, NULL, word);
        text += length;
    }
}

static void add_rule(npuc_json_place entry, const npuc_npu_rule *rule)
{
    npuc_json_add_text(entry, "condition", rule->condition);
    npuc_json_place limits = npuc_json_add_object(entry, "limits");
    for (const npuc_npu_limit *limit = rule->limits; limit->key != NULL; limit++)
        npuc_json_add_count(limits, limit->key, (uint64_t)limit->most);
}

static void add_types(npuc_json_place entry, const char *key, npuc_dtype_set types)
{
    npuc_json_place list = npuc_json_add_array(entry, key);
    for (int dtype = 0; dtype < NPUC_DTYPE_COUNT; dtype++)
        if (types >> dtype & 1)
            npuc_json_add_text(list, NULL, npuc_dtype_name((npuc_dtype)dtype));
}

static void add_operators(npuc_json_place root, const npuc_target *target)
{
    npuc_json_place list = npuc_json_add_array(root, "operators");
    for (size_t i = 0; i < target->operators.count; i++) {
        const npuc_operator_row *row = &target->operators.items[i];
        if ((row->types[NPUC_BASIS_DOCUMENTED] | row->types[NPUC_BASIS_INFERRED]) == 0)
            continue;
        npuc_json_place entry = npuc_json_add_object(list, NULL);
        npuc_json_add_text(npuc_json_add_array(entry, "names"), NULL, row->name);
        add_types(entry, "documented_types", row->types[NPUC_BASIS_DOCUMENTED]);
        add_types(entry, "inferred_types", row->types[NPUC_BASIS_INFERRED]);
    }
    if (target->npu == NULL)
        return;
    for (const npuc_npu_rule *rule = npuc_npu_rules; rule->lower != NULL; rule++)
        if (rule->operators != NULL) {
            npuc_json_place entry = npuc_json_add_object(list, NULL);
            add_words(entry, "names", rule->operators);
            add_rule(entry, rule);
        }
    add_rule(npuc_json_add_object(root, "every_operator"), &npuc_npu_common_rule);
}

static void add_target(npuc_json_place entry, const npuc_target *target)
{
    npuc_json_add_text(entry, "name", target->name);
    npuc_json_add_text(entry, "description", target->description);
    npuc_json_add_text(entry, "cpu", target->cpu_is_host ? "host" : npuc_cpu_level_name(target->cpu));
    npuc_json_add_text(entry, "npu", target->npu != NULL ? target->npu->name : NULL);
    npuc_json_add_bool(entry, "only_plans", npuc_target_only_plans(target));
}

/* Describes one target or, for a NULL name, lists the built-in ones. */
static npuc_status describe(npuc_arena *arena, const char *name, npuc_json_place root, npuc_error *err)
{
    npuc_target target;
    if (name != NULL) {
        NPUC_TRY(npuc_target_load(arena, name, &target, err));
        add_target(root, &target);
        add_operators(root, &target);
        return NPUC_OK;
    }
    npuc_json_place list = npuc_json_add_array(root, "targets");
    for (const npuc_builtin_target *builtin = npuc_builtin_targets; builtin->name != NULL; builtin++) {
        NPUC_TRY(npuc_target_load(arena, builtin->name, &target, err));
        add_target(npuc_json_add_object(list, NULL), &target);
    }
    return NPUC_OK;
}

static npuc_status print_json(npuc_arena *arena, const char *name, npuc_error *err)
{
    cJSON *root = cJSON_CreateObject();
    bool failed = root == NULL;
    npuc_status status = describe(arena, name, (npuc_json_place){root, &failed}, err);
    if (status == NPUC_OK)
        status = failed ? npuc_out_of_memory(err) : cli_print_json(root, err);
    cJSON_Delete(root);
    return status;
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

static npuc_status convert_from_vela(cli_arguments *arguments, const char *path, npuc_error *err)
{
    if (arguments->operand != NULL || cli_value(arguments, FLAG_JSON) != NULL)
        return cli_usage_error(arguments, err, "--from-vela takes neither a target's name nor --json");
    const char *output = cli_value(arguments, FLAG_OUTPUT);
    arguments->operand = path; /* so that -o cannot overwrite it */
    NPUC_TRY(cli_protect_operand(arguments, err));
    npuc_vela_choice choice = {cli_value(arguments, FLAG_SYSTEM_CONFIG),
                               cli_value(arguments, FLAG_MEMORY_MODE),
                               cli_value(arguments, FLAG_ACCELERATOR_CONFIG)};
    npuc_buffer xml = {0};
    npuc_status status =
        npuc_target_from_vela(&arguments->options.arena, path, choice, &arguments->options.log, &xml, err);
    if (status == NPUC_OK && output != NULL)
        status = npuc_file_write(output, npuc_buffer_bytes(&xml), err);
    else if (status == NPUC_OK)
        fputs(npuc_buffer_text(&xml), stdout);
    npuc_buffer_release(&xml);
    return status;
}

static npuc_status targets(cli_arguments *arguments, npuc_error *err)
{
    if (cli_value(arguments, FLAG_FROM_VELA) != NULL)
        return convert_from_vela(arguments, cli_value(arguments, FLAG_FROM_VELA), err);
    static const cli_flag only_for_vela[] = {FLAG_SYSTEM_CONFIG, FLAG_MEMORY_MODE, FLAG_ACCELERATOR_CONFIG,
                                             FLAG_OUTPUT};
    for (size_t i = 0; i < NPUC_COUNT(only_for_vela); i++)
        if (cli_value(arguments, only_for_vela[i]) != NULL)
            return cli_usage_error(arguments, err, "Vela's flags and -o go with --from-vela FILE.ini");
    bool as_xml = cli_value(arguments, FLAG_XML) != NULL;
    if (cli_value(arguments, FLAG_JSON) != NULL)
        return as_xml ? cli_usage_error(arguments, err, "give either --json or --xml")
                      : print_json(&arguments->options.arena, arguments->operand, err);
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
    .usage = "[NAME|FILE.xml] [--json|--xml], or --from-vela FILE.ini [-o FILE.xml]",
    .summary = "list the built-in targets, or describe one",
    .details = "Without a name, lists the built-in targets. With a name or a file, checks and describes that "
               "target, with the operators that its NPU takes and their limits.",
    .flags = CLI_BIT(FLAG_JSON) | CLI_BIT(FLAG_XML) | CLI_BIT(FLAG_FROM_VELA) | CLI_BIT(FLAG_SYSTEM_CONFIG) |
             CLI_BIT(FLAG_MEMORY_MODE) | CLI_BIT(FLAG_ACCELERATOR_CONFIG) | CLI_BIT(FLAG_OUTPUT),
    .run = targets,
};
