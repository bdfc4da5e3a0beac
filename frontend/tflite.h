/* frontend/tflite.h: reads a TensorFlow Lite model into the IR. Safe on any bytes. */
#ifndef NPUC_FRONTEND_TFLITE_H
#define NPUC_FRONTEND_TFLITE_H

#include "frontend/reader.h"

extern const npuc_format npuc_format_tflite;

#endif
