#include "frontend/onnx/write.h"

#include "frontend/onnx/tensor.h"
#include "frontend/onnx/wire.h"

/* Of TensorProto. */
enum {
    FIELD_EXTERNAL_DATA = 13,
    FIELD_DATA_LOCATION = 14,
};

typedef struct port {
    Onnx__ValueInfoProto info;
    Onnx__TypeProto type;
    Onnx__TypeProto__Tensor tensor;
    Onnx__TensorShapeProto shape;
    Onnx__TensorShapeProto__Dimension dims[NPUC_MAX_RANK], *dim_list[NPUC_MAX_RANK];
} port;

bool npuc_onnx_add_port(npuc_arena *arena, npuc_onnx_ports *ports, const char *name, const npuc_type *type)
{
    port *p = NPUC_NEW(arena, port, 1);
    Onnx__ValueInfoProto **place = p != NULL ? NPUC_PUSH(arena, ports) : NULL;
    if (place == NULL)
        return false;
    *p = (port){ONNX__VALUE_INFO_PROTO__INIT, ONNX__TYPE_PROTO__INIT, ONNX__TYPE_PROTO__TENSOR__INIT,
                ONNX__TENSOR_SHAPE_PROTO__INIT};
    for (int axis = 0; axis < type->rank; axis++) {
        onnx__tensor_shape_proto__dimension__init(p->dim_list[axis] = &p->dims[axis]);
        if (type->dims[axis] < 0) /* known only at run time */
            continue;
        p->dims[axis].value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        p->dims[axis].dim_value = type->dims[axis];
    }
    p->shape.n_dim = (size_t)type->rank;
    p->shape.dim = p->dim_list;
    p->tensor.has_elem_type = true;
    p->tensor.elem_type = npuc_onnx_dtype_code(type->dtype);
    p->tensor.shape = &p->shape;
    p->type.value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    p->type.tensor_type = &p->tensor;
    p->info.name = (char *)name;
    p->info.type = &p->type;
    *place = &p->info;
    return true;
}

static void put_varint(npuc_buffer *out, uint64_t value)
{
    do {
        uint8_t byte = (uint8_t)((value & 0x7F) | (value > 0x7F ? 0x80 : 0));
        npuc_buffer_append(out, &byte, 1);
        value >>= 7;
    } while (value > 0);
}

static void put_bytes(npuc_buffer *out, uint32_t number, npuc_bytes payload)
{
    put_varint(out, number << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    put_varint(out, payload.size);
    npuc_buffer_append(out, payload.data, payload.size);
}

static void restore_tensor(const npuc_onnx *owner, npuc_bytes outline, npuc_buffer *out)
{
    npuc_wire_field field;
    npuc_onnx_stored_tensor stored = {0};
    while (npuc_wire_next_field(&outline, &field) == NPUC_WIRE_FIELD)
        if (field.number == NPUC_ONNX_RAW_DATA)
            stored = owner->tensors.items[npuc_load_u32(field.payload.data)];
    while (npuc_wire_next_field(&stored.message, &field) == NPUC_WIRE_FIELD)
        if (field.number != FIELD_EXTERNAL_DATA && field.number != FIELD_DATA_LOCATION)
            npuc_buffer_append(out, field.whole.data, field.whole.size);
    if (stored.external.size > 0)
        put_bytes(out, NPUC_ONNX_RAW_DATA, stored.external);
}

/* The depth is that of the outline, which was limited when it was made. */
static void restore_message(const npuc_onnx *owner, const ProtobufCMessageDescriptor *type,
                            npuc_bytes outline, npuc_buffer *out)
{
    if (type == &onnx__tensor_proto__descriptor) {
        restore_tensor(owner, outline, out);
        return;
    }
    npuc_wire_field field;
    while (npuc_wire_next_field(&outline, &field) == NPUC_WIRE_FIELD) {
        const ProtobufCFieldDescriptor *known = protobuf_c_message_descriptor_get_field(type, field.number);
        if (known == NULL || known->type != PROTOBUF_C_TYPE_MESSAGE) {
            npuc_buffer_append(out, field.whole.data, field.whole.size);
            continue;
        }
        npuc_buffer inner = {0};
        restore_message(owner, known->descriptor, field.payload, &inner);
        put_bytes(out, field.number, npuc_buffer_bytes(&inner));
        out->failed |= inner.failed;
        npuc_buffer_release(&inner);
    }
}

static void pack(const Onnx__ModelProto *proto, npuc_buffer *out)
{
    uint8_t *place = npuc_buffer_extend(out, onnx__model_proto__get_packed_size(proto));
    if (place != NULL)
        onnx__model_proto__pack(proto, place);
}

npuc_status npuc_onnx_serialize(const Onnx__ModelProto *proto, const npuc_onnx *owner, npuc_buffer *out,
                                npuc_error *err)
{
    npuc_buffer outline = {0};
    pack(proto, owner != NULL ? &outline : out);
    if (owner != NULL)
        restore_message(owner, &onnx__model_proto__descriptor, npuc_buffer_bytes(&outline), out);
    out->failed |= outline.failed;
    npuc_buffer_release(&outline);
    if (out->size > INT32_MAX)
        return npuc_fail(err, NPUC_UNSUPPORTED, "the ONNX file to be written exceeds protobuf's 2 GiB");
    return npuc_buffer_status(out, err);
}
