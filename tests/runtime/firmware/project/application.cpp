// Runs three models in turn in one arena, frame after frame, from inputs.bin to outputs.bin, and then
// provokes each failure. The exit status is the line of the first check that does not hold. It is C++, and
// has no C library.
#include "mixed.h"
#include "sparse.h"
#include "stream.h"

extern "C" {
#include "ethosu_driver.h"

struct bytes {
    const uint8_t *data;
    size_t size;
};
size_t platform_read(const char *path, uint8_t *data, size_t capacity);
void platform_write(const char *path, bytes contents);
int run();

extern uint8_t mixed_weights[], mixed_stream[], sparse_constants[]; // from board.ld
}

#define CHECK(condition) \
    if (!(condition))    \
    return __LINE__

constexpr size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

constexpr size_t ARENA_BYTES = larger(MIXED_ARENA_BYTES, larger(STREAM_ARENA_BYTES, SPARSE_ARENA_BYTES));
constexpr size_t FAST_BYTES = larger(MIXED_FAST_BYTES, STREAM_FAST_BYTES);
constexpr int FRAME_COUNT = 5, RESET_AT_FRAME = 3;
constexpr uint8_t DIRT = 0xA5;
constexpr uint32_t FLUSH_AND_TRUNCATE = 0x01C00000;

alignas(MIXED_ARENA_ALIGNMENT) static uint8_t arena[ARENA_BYTES + 256];
alignas(32) static uint8_t fast_memory[FAST_BYTES + 1];
static stream_state state;
static uint8_t inputs[1 << 17], outputs[1 << 17];
static size_t read_bytes, written_bytes;

static void take(void *to, size_t size)
{
    for (size_t i = 0; i < size; i++)
        static_cast<uint8_t *>(to)[i] = inputs[read_bytes++];
}

static void give(const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        outputs[written_bytes++] = static_cast<const uint8_t *>(from)[i];
}

// Whether the last model kept to its own part. The next must not depend on what it finds.
static bool soil_arena(size_t used_bytes)
{
    bool is_intact = true;
    for (size_t i = 0; i < sizeof arena; i++) {
        is_intact &= i < used_bytes || arena[i] == DIRT;
        arena[i] = DIRT;
    }
    return is_intact;
}

static uint32_t read_fpscr()
{
    uint32_t value;
    __asm__ volatile("vmrs %0, fpscr" : "=r"(value));
    return value;
}

static int run_frame()
{
    take(mixed_input_image(arena), MIXED_INPUT_IMAGE_BYTES);
    CHECK(mixed_run(arena, MIXED_ARENA_BYTES) == NPUC_BUNDLE_OK);
    give(arena + mixed_outputs[0].offset, mixed_outputs[0].size_bytes);
    CHECK(soil_arena(MIXED_ARENA_BYTES));

    take(stream_input_x_a(arena), STREAM_INPUT_X_A_BYTES);
    CHECK(stream_run(arena, STREAM_ARENA_BYTES, &state) == NPUC_BUNDLE_OK);
    for (const npuc_bundle_tensor &output : stream_outputs)
        give(arena + output.offset, output.size_bytes);
    CHECK(soil_arena(STREAM_ARENA_BYTES));

    take(sparse_input_x(arena), SPARSE_INPUT_X_BYTES);
    CHECK(sparse_run(arena, SPARSE_ARENA_BYTES) == NPUC_BUNDLE_OK);
    give(sparse_output_scores_out(arena), SPARSE_OUTPUT_SCORES_OUT_BYTES);
    give(sparse_output_hits_out(arena), 2 * sparse_extent_hits_out(arena) * sizeof(int64_t));
    CHECK(soil_arena(SPARSE_ARENA_BYTES));
    return 0;
}

static bool is_damage_found(uint8_t *byte, npuc_bundle_status (*self_test)(void *, size_t))
{
    *byte ^= 1;
    npuc_bundle_status status = self_test(arena, ARENA_BYTES);
    *byte ^= 1;
    return status == NPUC_BUNDLE_DAMAGED;
}

static int check_self_tests()
{
    CHECK(mixed_self_test(arena, ARENA_BYTES) == NPUC_BUNDLE_OK);
    CHECK(stream_self_test(arena, ARENA_BYTES) == NPUC_BUNDLE_OK);
    CHECK(sparse_self_test(arena, ARENA_BYTES) == NPUC_BUNDLE_OK);
    CHECK(is_damage_found(mixed_weights + MIXED_WEIGHTS_BYTES / 2, mixed_self_test));
    CHECK(is_damage_found(mixed_stream + MIXED_STREAMS_BYTES / 2, mixed_self_test));
    CHECK(is_damage_found(sparse_constants + SPARSE_CONSTANTS_BYTES / 2, sparse_self_test));
    stand_in.miscomputes = true;
    CHECK(mixed_self_test(arena, ARENA_BYTES) == NPUC_BUNDLE_WRONG_ANSWER);
    stand_in.miscomputes = false;
    return 0;
}

static int check_refusals()
{
    const unsigned job_count = stand_in.job_count;
    CHECK(mixed_run(nullptr, ARENA_BYTES) == NPUC_BUNDLE_BAD_ARENA);
    CHECK(mixed_run(arena, MIXED_ARENA_BYTES - 1) == NPUC_BUNDLE_BAD_ARENA);
    CHECK(stream_run(arena + 16, ARENA_BYTES, &state) == NPUC_BUNDLE_BAD_ARENA);
    if (MIXED_FAST_BYTES > 0) {
        stand_in.driver.fast_memory_size = size_t{MIXED_FAST_BYTES} - 1;
        CHECK(mixed_run(arena, ARENA_BYTES) == NPUC_BUNDLE_NO_FAST_MEMORY);
        stand_in.driver.fast_memory_size = FAST_BYTES;
    }
    stand_in.config_word = NPU_CONFIG_WORD - 1; // half the MACs
    CHECK(stream_run(arena, ARENA_BYTES, &state) == NPUC_BUNDLE_NPU_FAILED);
    stand_in.config_word = 0;
    CHECK(mixed_run(arena, ARENA_BYTES) == NPUC_BUNDLE_NO_NPU);
    stand_in.config_word = NPU_CONFIG_WORD;
    CHECK(stand_in.job_count == job_count && !stand_in.driver.reserved);
    return 0;
}

int run()
{
    stand_in.config_word = NPU_CONFIG_WORD;
    stand_in.driver.fast_memory = FAST_BYTES > 0 ? reinterpret_cast<uintptr_t>(fast_memory) : 0;
    stand_in.driver.fast_memory_size = FAST_BYTES;
    __asm__ volatile("vmsr fpscr, %0" : : "r"(read_fpscr() | FLUSH_AND_TRUNCATE));
    platform_read("inputs.bin", inputs, sizeof inputs);

    for (int frame = 0; frame < FRAME_COUNT; frame++) {
        if (frame == RESET_AT_FRAME)
            stream_reset(&state);
        // In the middle of a stream, whose state they must leave alone.
        int line = frame == 1 ? check_self_tests() : frame == 2 ? check_refusals() : 0;
        soil_arena(0);
        if (line != 0 || (line = run_frame()) != 0)
            return line;
    }
    CHECK((read_fpscr() & FLUSH_AND_TRUNCATE) == FLUSH_AND_TRUNCATE);
    platform_write("outputs.bin", {outputs, written_bytes});
    return 0;
}
