/* Runs one program, for a process that has no use for going on after an error. */
#include "instance.h"

#include <unistd.h>

void ebb_exit_with(const char *message, void *data) {
  (void)data;
  fflush(stdout);
  fprintf(stderr, "%s\n", message);
  _exit(1); /* other threads may be running, so no exit handlers */
}

void ebb_run(neap_heap *heap, const ebb_program *program) {
  ebb_options options = {.name = program->name,
                         .scale = program->scale,
                         .tick = program->tick,
                         .on_error = ebb_exit_with,
                         .data = program->data};
  ebb_error error;
  ebb_instance *instance = ebb_open_on(heap, &options, &error);
  if (!instance)
    ebb_exit_with(error.message, NULL);
  ebb_eval(instance, program->source, program->length);
  ebb_close(instance, NULL);
}
