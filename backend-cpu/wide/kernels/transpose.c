/* Transposes matrices of 1-, 2- or 4-byte elements, in squares whose rows are 16 bytes. */
#include "backend-cpu/wide/kernels/reals.h"

typedef npuc_move_params parameters;
typedef VECTOR(8, uint16_t) two_byte_row;
typedef VECTOR(4, uint32_t) four_byte_row;

#define ZIP_PAIRS(from, count) (from), (from) + (count), (from) + 1, (from) + 1 + (count)

/* The elements of the low or the high halves of two rows, in turns. */
LATE void interleave(int32_t element_bytes, const u8x16 *a, const u8x16 *b, u8x16 *out)
{
    two_byte_row a2 = BITS(two_byte_row, *a), b2 = BITS(two_byte_row, *b);
    four_byte_row a4 = BITS(four_byte_row, *a), b4 = BITS(four_byte_row, *b);
    if (element_bytes == 1) {
        out[0] = __builtin_shufflevector(*a, *b, ZIP_4(0), ZIP_4(4));
        out[1] = __builtin_shufflevector(*a, *b, ZIP_4(8), ZIP_4(12));
    } else if (element_bytes == 2) {
        out[0] = BITS(u8x16, __builtin_shufflevector(a2, b2, ZIP_PAIRS(0, 8), ZIP_PAIRS(2, 8)));
        out[1] = BITS(u8x16, __builtin_shufflevector(a2, b2, ZIP_PAIRS(4, 8), ZIP_PAIRS(6, 8)));
    } else {
        out[0] = BITS(u8x16, __builtin_shufflevector(a4, b4, ZIP_PAIRS(0, 4)));
        out[1] = BITS(u8x16, __builtin_shufflevector(a4, b4, ZIP_PAIRS(2, 4)));
    }
}

/* Each round moves one bit of the row's number into the column's. A matrix may be smaller than the square. */
INLINE void transpose_square(const parameters *p, const uint8_t *from, uint8_t *to)
{
    int32_t side = (int32_t)sizeof(u8x16) / p->element_bytes, rows = lesser(side, p->rows),
            rounds = __builtin_ctz((unsigned)side);
    u8x16 squares[2][sizeof(u8x16)];
    UNROLLED_FOR (int32_t row = 0; row < side; row++)
        squares[0][row] =
            row < rows ? LOAD(u8x16, from + (ptrdiff_t)row * p->from_row_stride * p->element_bytes) : 0;
    UNROLLED_FOR (int32_t round = 0; round < rounds; round++)
        UNROLLED_FOR (int32_t row = 0; row < side / 2; row++)
            interleave(p->element_bytes, &squares[round % 2][row], &squares[round % 2][row + side / 2],
                       &squares[1 - round % 2][2 * row]);
    UNROLLED_FOR (int32_t column = 0; column < lesser(side, p->columns); column++)
        __builtin_memcpy(to + (ptrdiff_t)column * p->to_column_stride * p->element_bytes,
                         &squares[rounds % 2][column], (size_t)rows * p->element_bytes);
}

npuc_kernel npuc_kernel_transpose;

/* The last square along each side overlaps the one before it. */
void npuc_kernel_transpose(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    (void)scratch;
    const parameters *p = params;
    int32_t side = (int32_t)sizeof(u8x16) / p->element_bytes, width = NPUC_VECTOR_BYTES / p->element_bytes;
    uint32_t strips = count_parts(p->columns, width), bands = count_parts(p->rows, NPUC_TRANSPOSED_ROWS);
    ROLLED_FOR (uint32_t item = begin; item < end; item++) {
        uint32_t line = item / strips / bands;
        int32_t left = (int32_t)(item % strips) * width,
                top = (int32_t)(item / strips % bands) * NPUC_TRANSPOSED_ROWS;
        const uint8_t *from = (const uint8_t *)args[0] + map_index(&p->from_lines, line) * p->element_bytes;
        uint8_t *to = (uint8_t *)args[1] + map_index(&p->to_lines, line) * p->element_bytes;
        ROLLED_FOR (int32_t i = 0; i < lesser(NPUC_TRANSPOSED_ROWS, p->rows - top); i += side) {
            ROLLED_FOR (int32_t j = 0; j < lesser(width, p->columns - left); j += side) {
                ptrdiff_t row = lesser(top + i, greater(p->rows - side, 0)),
                          column = lesser(left + j, greater(p->columns - side, 0));
                transpose_square(p, from + (row * p->from_row_stride + column) * p->element_bytes,
                                 to + (column * p->to_column_stride + row) * p->element_bytes);
            }
        }
    }
}
