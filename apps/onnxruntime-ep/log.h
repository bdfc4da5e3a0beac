/* log.h: what the provider tells people. It goes to stderr, because ONNX Runtime's logger drops all but
 * warnings whatever `log_level` says. Safe to call from any thread. */
#ifndef NPUC_EP_LOG_H
#define NPUC_EP_LOG_H

#include "formats/json.h"
#include "settings.h"

void ep_log(const ep_settings *settings, ep_log_level level, const char *format, ...) NPUC_PRINTF(3, 4);

/* Borrows the settings. */
npuc_log ep_log_of_compiler(ep_settings *settings);

/* Says where a compiled model runs. `left_count` of its nodes run in ONNX Runtime. `device` is NULL unless
 * NPU steps run on hardware. */
void ep_log_placement(const ep_settings *settings, const cJSON *report, size_t left_count,
                      const char *device);

#endif
