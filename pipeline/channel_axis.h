/* pipeline/channel_axis.h: finds which axis of an input or output holds an image's channels. */
#ifndef NPUC_PIPELINE_CHANNEL_AXIS_H
#define NPUC_PIPELINE_CHANNEL_AXIS_H

#include "ir/graph.h"

enum {
    NPUC_NO_CHANNEL_AXIS = -1
};

/* The axis that the nearest convolution or pool takes for channels. Names and sizes play no part. */
int npuc_channel_axis(const npuc_node *port);

#endif
