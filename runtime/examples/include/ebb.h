/* Ebb, a small Scheme that shows how to embed Neap in a library.
 *
 * Instances share nothing. Any thread may call one, but only one thread at a time. Between calls
 * an instance belongs to no thread and runs no code. */
#ifndef EBB_H
#define EBB_H

#include <neap/neap.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Values that pass between the host and a program ---- */

typedef enum { EBB_ERROR, EBB_NUMBER, EBB_STRING, EBB_BOOLEAN, EBB_OTHER } ebb_kind;

/* A result's text ends in a NUL, and lasts until the instance's next call returns. */
typedef struct {
  ebb_kind kind;
  bool truth;
  double number;
  const char *text; /* a string, or an error's "NAME:LINE: message" */
  size_t length;
} ebb_value;

ebb_value ebb_number(double number);
ebb_value ebb_string(const char *text); /* does not copy it */

/* ---- Instances ---- */

typedef struct ebb_instance ebb_instance;

/* Zeroed or NULL options mean every default. A callback must not call into any instance. */
typedef struct {
  const char *name;         /* begins each error message, and is copied. NULL: "ebb" */
  const char *heap_options; /* Neap's, such as "heap-limit=16M" */
  double scale;             /* the value of the global `scale` */
  void (*tick)(void *data); /* what (tick) calls */
  /* Hears of a call's error at once, on the thread that failed, while others may still run. */
  void (*on_error)(const char *message, void *data);
  void (*on_warning)(const char *message, void *data); /* see neap_on_warning */
  void *data;
} ebb_options;

/* Every ebb_error argument may be NULL. */
typedef struct {
  char message[1024];
} ebb_error;

/* Makes an instance with a heap of its own. NULL if it fails. */
ebb_instance *ebb_open(const ebb_options *options, ebb_error *error);

/* Each of these returns once all the threads that it spawned have ended. An error in any of them
 * stops the rest and becomes the result. The instance stays usable. */
ebb_value ebb_eval(ebb_instance *instance, const char *source, size_t length); /* its last form */
ebb_value ebb_call(ebb_instance *instance, const char *global, const ebb_value *args, size_t count);

/* Closes the program's files and frees the instance, which must be in no call, or NULL. False if a
 * file could not be closed. */
bool ebb_close(ebb_instance *instance, ebb_error *error);

/* ---- For a process that runs one program, on a heap that it has made ---- */

typedef struct {
  const char *name; /* for error messages */
  const char *source;
  size_t length;
  double scale;             /* the value of the global `scale` */
  void (*tick)(void *data); /* what (tick) calls, or NULL */
  void *data;
} ebb_program;

/* Tells the collector how Ebb's values hold pointers. */
neap_config ebb_config(void);

/* Returns when the program and all its threads have ended. The heap must come from ebb_config. An
 * error in the program prints a message and ends the process with status 1. */
void ebb_run(neap_heap *heap, const ebb_program *program);

/* An on_error callback that does the same. Nothing else here prints an error or exits. */
void ebb_exit_with(const char *message, void *data);

#ifdef __cplusplus
}
#endif

#endif
