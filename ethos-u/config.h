/* ethos-u/config.h: the six hardware configurations of Ethos-U55 and U65, as constant data. */
#ifndef NPUC_ETHOS_CONFIG_H
#define NPUC_ETHOS_CONFIG_H

#include <stdbool.h>
#include <stdint.h>

enum {
    NPUC_ETHOS_CONFIG_COUNT = 6,
    NPUC_ETHOS_MAX_CORES = 2,
    NPUC_ETHOS_BANK_BYTES = 1024,
    NPUC_ETHOS_TABLE_BYTES = 2048, /* Tables lie in the last two banks of SHRAM. */
    NPUC_ETHOS_TABLE_SLOT_BYTES = 256,
    NPUC_ETHOS_IFM_MICRO_DEPTH = 8,
    /* Starting one more waits for the oldest. No product holds more DMAs than this either. */
    NPUC_ETHOS_KERNELS_IN_FLIGHT = 2,
    NPUC_ETHOS_MAX_BLOCKDEP = 3,
};

/* The values are those of the configuration word. */
typedef enum npuc_ethos_product {
    NPUC_ETHOS_U55,
    NPUC_ETHOS_U65,
} npuc_ethos_product;

typedef struct npuc_ethos_block {
    int height, width, depth;
} npuc_ethos_block;

typedef struct npuc_ethos_config {
    const char *name; /* "ethos-u55-128" */
    npuc_ethos_product product;
    int macs; /* 8-bit multiply-accumulates a cycle, over all cores */
    int cores;
    int shram_banks;              /* of each core */
    npuc_ethos_block micro_block; /* of the OFM */
    struct {
        int ifm, ifm32, acc32, acc40;
    } granule_banks; /* SHRAM buffers take a multiple of these; `ifm` is for 8 and 16 bits */
    int address_bits, bus_bytes, dmas_in_flight;
    uint32_t word; /* what the driver compares with the hardware */
} npuc_ethos_config;

extern const npuc_ethos_config npuc_ethos_configs[NPUC_ETHOS_CONFIG_COUNT];

/* Each returns NULL if there is no such configuration. */
const npuc_ethos_config *npuc_ethos_config_by_name(const char *name);
const npuc_ethos_config *npuc_ethos_config_by_macs(npuc_ethos_product product, int macs);
const npuc_ethos_config *npuc_ethos_config_by_word(uint32_t word);

/* Where table slot 0 starts in SHRAM. */
static inline int npuc_ethos_table_address(const npuc_ethos_config *config)
{
    return config->shram_banks * NPUC_ETHOS_BANK_BYTES - NPUC_ETHOS_TABLE_BYTES;
}

/* Whether an operation without a table may use the table banks as working memory, and so destroy the tables.
 */
static inline bool npuc_ethos_shares_table_banks(const npuc_ethos_config *config)
{
    return config->shram_banks <= 16;
}

#endif
