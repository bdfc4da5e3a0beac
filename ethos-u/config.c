#include "ethos-u/config.h"

#include <string.h>

const npuc_ethos_config npuc_ethos_configs[NPUC_ETHOS_CONFIG_COUNT] = {
    /* name, product, MACs, cores, banks, micro-block, granules, address bits, bus bytes, DMAs, word */
    {"ethos-u55-32", NPUC_ETHOS_U55, 32, 1, 16, {1, 1, 4}, {2, 4, 4, 4}, 32, 8, 1, 0x00001005},
    {"ethos-u55-64", NPUC_ETHOS_U55, 64, 1, 16, {1, 1, 8}, {2, 4, 4, 8}, 32, 8, 1, 0x00001006},
    {"ethos-u55-128", NPUC_ETHOS_U55, 128, 1, 24, {1, 2, 8}, {4, 8, 8, 12}, 32, 8, 1, 0x00001807},
    {"ethos-u55-256", NPUC_ETHOS_U55, 256, 1, 48, {2, 2, 8}, {8, 16, 16, 20}, 32, 8, 1, 0x00003008},
    {"ethos-u65-256", NPUC_ETHOS_U65, 256, 1, 48, {2, 2, 8}, {8, 16, 16, 20}, 40, 16, 2, 0x10003008},
    {"ethos-u65-512", NPUC_ETHOS_U65, 512, 2, 48, {2, 2, 8}, {8, 16, 16, 20}, 40, 16, 2, 0x10006009},
};

const npuc_ethos_config *npuc_ethos_config_by_name(const char *name)
{
    for (int i = 0; i < NPUC_ETHOS_CONFIG_COUNT; i++)
        if (strcmp(npuc_ethos_configs[i].name, name) == 0)
            return &npuc_ethos_configs[i];
    return NULL;
}

const npuc_ethos_config *npuc_ethos_config_by_macs(npuc_ethos_product product, int macs)
{
    for (int i = 0; i < NPUC_ETHOS_CONFIG_COUNT; i++)
        if (npuc_ethos_configs[i].product == product && npuc_ethos_configs[i].macs == macs)
            return &npuc_ethos_configs[i];
    return NULL;
}

const npuc_ethos_config *npuc_ethos_config_by_word(uint32_t word)
{
    for (int i = 0; i < NPUC_ETHOS_CONFIG_COUNT; i++)
        if (npuc_ethos_configs[i].word == word)
            return &npuc_ethos_configs[i];
    return NULL;
}
