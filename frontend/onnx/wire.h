/* frontend/onnx/wire.h: reads the fields of a protobuf message in place. Nothing is allocated or copied. */
#ifndef NPUC_FRONTEND_ONNX_WIRE_H
#define NPUC_FRONTEND_ONNX_WIRE_H

#include <stdbool.h>

#include <protobuf-c/protobuf-c.h>

#include "base/bytes.h"

typedef struct npuc_wire_field {
    uint32_t number;
    ProtobufCWireType type;
    npuc_bytes whole;     /* tag, length and payload */
    npuc_bytes payload;   /* a number's encoding, or what a length prefix announces */
    uint64_t wanted_size; /* of the payload; more than it has if the field is cut short */
} npuc_wire_field;

typedef enum npuc_wire_result {
    NPUC_WIRE_FIELD,
    NPUC_WIRE_END,
    NPUC_WIRE_CUT_SHORT, /* the field goes on past the end of the message */
    NPUC_WIRE_MALFORMED,
} npuc_wire_result;

/* These take their result from the front of `*rest`. A field is never looked into. */
npuc_wire_result npuc_wire_next_field(npuc_bytes *rest, npuc_wire_field *out_field);
bool npuc_wire_next_varint(npuc_bytes *rest, uint64_t *out_value);

#endif
