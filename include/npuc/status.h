/* npuc/status.h: how every npuc function reports failure, and how it passes on notes and warnings. */
#ifndef NPUC_STATUS_H
#define NPUC_STATUS_H

#if defined(__GNUC__)
#define NPUC_API __attribute__((visibility("default")))
#define NPUC_MUST_USE __attribute__((warn_unused_result))
#else
#define NPUC_API
#define NPUC_MUST_USE
#endif

typedef enum npuc_status {
    NPUC_OK = 0,
    NPUC_NO_MEMORY = 1,
    NPUC_IO_ERROR = 2,
    NPUC_BAD_ARGUMENT = 3, /* an option or input that the caller gave */
    NPUC_BAD_MODEL = 4,
    NPUC_BAD_CONFIG = 5,
    NPUC_BAD_TARGET = 6,
    NPUC_BAD_ARTIFACT = 7,
    NPUC_BAD_STREAM = 8,    /* an NPU command or weight stream */
    NPUC_UNSUPPORTED = 9,   /* valid input that npuc cannot handle */
    NPUC_WRONG_DEVICE = 10, /* the artifact was built for another CPU or NPU */
    NPUC_GATE_MISSED = 11,  /* a limit or requirement that the caller set was not met */
    NPUC_INTERNAL = 12,     /* a fault of npuc's own */
} npuc_status;

/* Filled in by a call that fails. It owns no memory, and needs no initialisation. */
typedef struct npuc_error {
    npuc_status status;
    char message[1024]; /* the file, the place and the cause */
    char hint[384];     /* what to do; may be empty */
} npuc_error;

typedef enum npuc_severity {
    NPUC_PROGRESS = 0, /* what is being worked on now; worth showing only on a terminal */
    NPUC_NOTE = 1,
    NPUC_WARNING = 2,
    NPUC_VERBATIM = 3, /* a line that the config asked for and that scripts read; show it as it is */
} npuc_severity;

/* Receives what is worth telling a person but is no failure. A zeroed log drops everything. */
typedef struct npuc_log {
    void (*write)(void *user, npuc_severity severity, const char *text);
    void *user;
} npuc_log;

#endif
