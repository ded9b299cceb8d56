/* Bytes on their way to a file, and JSON's numbers and strings, whatever the locale. */
#ifndef NP_AUDIT_BUFFER_H
#define NP_AUDIT_BUFFER_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* A zeroed one is empty. */
typedef struct {
  char *bytes;
  size_t size, capacity;
  int error; /* the first errno value met. The contents are then worthless */
} np_buffer;

void np_buffer_free(np_buffer *buffer);
/* Makes room for that many more bytes. */
bool np_buffer_grow(np_buffer *buffer, size_t more);
/* Writes it all out, and leaves it empty. */
void np_buffer_drain(np_buffer *buffer, int file);

static inline void np_buffer_drain_if_large(np_buffer *buffer, int file) {
  if (buffer->size >= 128 * 1024)
    np_buffer_drain(buffer, file);
}

static inline void np_put_bytes(np_buffer *buffer, const void *bytes, size_t size) {
  if (size == 0 || (size > buffer->capacity - buffer->size && !np_buffer_grow(buffer, size)))
    return;
  memcpy(buffer->bytes + buffer->size, bytes, size);
  buffer->size += size;
}

static inline void np_put(np_buffer *buffer, const char *text) {
  np_put_bytes(buffer, text, strlen(text));
}

void np_put_digits(np_buffer *buffer, uint64_t number);

static inline void np_put_number(np_buffer *buffer, const char *before, uint64_t number) {
  np_put(buffer, before);
  np_put_digits(buffer, number);
}

/* In quotes, and in ASCII. A byte that is not part of valid UTF-8 becomes U+FFFD. */
void np_put_string(np_buffer *buffer, const char *before, const char *text);

#endif
