#include "frontend/onnx/wire.h"

enum {
    MAX_VARINT_BYTES = 10
};

bool npuc_wire_next_varint(npuc_bytes *rest, uint64_t *out_value)
{
    uint64_t value = 0;
    for (size_t i = 0; i < rest->size && i < MAX_VARINT_BYTES; i++) {
        value |= (uint64_t)(rest->data[i] & 0x7F) << (7 * i);
        if (rest->data[i] < 0x80) {
            *rest = (npuc_bytes){rest->data + i + 1, rest->size - i - 1};
            *out_value = value;
            return true;
        }
    }
    return false;
}

static npuc_wire_result explain_bad_varint(npuc_bytes rest)
{
    return rest.size < MAX_VARINT_BYTES ? NPUC_WIRE_CUT_SHORT : NPUC_WIRE_MALFORMED;
}

/* Leaves `rest` at the start of the payload. */
static npuc_wire_result measure_payload(npuc_bytes *rest, ProtobufCWireType type, uint64_t *out_size)
{
    npuc_bytes after = *rest;
    switch (type) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        if (!npuc_wire_next_varint(&after, out_size))
            return explain_bad_varint(after);
        *out_size = rest->size - after.size;
        return NPUC_WIRE_FIELD;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        return npuc_wire_next_varint(rest, out_size) ? NPUC_WIRE_FIELD : explain_bad_varint(*rest);
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        *out_size = 4;
        return NPUC_WIRE_FIELD;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        *out_size = 8;
        return NPUC_WIRE_FIELD;
    default:
        return NPUC_WIRE_MALFORMED;
    }
}

npuc_wire_result npuc_wire_next_field(npuc_bytes *rest, npuc_wire_field *out_field)
{
    *out_field = (npuc_wire_field){.whole = *rest};
    if (rest->size == 0)
        return NPUC_WIRE_END;

    uint64_t tag;
    if (!npuc_wire_next_varint(rest, &tag))
        return explain_bad_varint(*rest);
    if (tag >> 3 == 0 || tag > UINT32_MAX)
        return NPUC_WIRE_MALFORMED;
    out_field->number = (uint32_t)(tag >> 3);
    out_field->type = (ProtobufCWireType)(tag & 7);

    npuc_wire_result result = measure_payload(rest, out_field->type, &out_field->wanted_size);
    if (result != NPUC_WIRE_FIELD)
        return result;
    out_field->payload = *rest;
    if (out_field->wanted_size > rest->size)
        return NPUC_WIRE_CUT_SHORT;

    size_t size = (size_t)out_field->wanted_size;
    *rest = (npuc_bytes){rest->data + size, rest->size - size};
    out_field->payload.size = size;
    out_field->whole.size -= rest->size;
    return NPUC_WIRE_FIELD;
}
