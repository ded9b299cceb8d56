/* Text on its way to becoming a string or output. The thread owns the buffer, so an error can
 * unwind past whatever was filling it and leak nothing. */
#include "runtime.h"

#include <stdlib.h>

enum { LEAST_BYTES = 64, MOST_KEPT_BYTES = 4096 };

void ebb_scratch_append(ebb_thread *thread, const char *bytes, size_t length) {
  scratch_text *text = &thread->scratch;
  size_t needed = text->length + length + 1;
  if (needed > text->capacity) {
    size_t capacity = needed + text->capacity + LEAST_BYTES;
    text->bytes = allocated(thread, realloc(text->bytes, capacity));
    text->capacity = capacity;
  }
  memcpy(text->bytes + text->length, bytes, length);
  text->length += length;
  text->bytes[text->length] = '\0';
}

void ebb_scratch_clear(ebb_thread *thread) {
  thread->scratch.length = 0;
  ebb_scratch_append(thread, "", 0);
}

void ebb_scratch_free(ebb_thread *thread) {
  free(thread->scratch.bytes);
  thread->scratch = (scratch_text){0};
}

void ebb_scratch_trim(ebb_thread *thread) {
  if (thread->scratch.capacity > MOST_KEPT_BYTES)
    ebb_scratch_free(thread);
}
