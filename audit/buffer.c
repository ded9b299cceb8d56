#include "audit/buffer.h"

#include "runtime/heap/bits.h"
#include "runtime/os/file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { LEAST_CAPACITY = 4096, REPLACEMENT_CHARACTER = 0xfffd };

void np_buffer_free(np_buffer *buffer) {
  free(buffer->bytes);
  *buffer = (np_buffer){0};
}

bool np_buffer_grow(np_buffer *buffer, size_t more) {
  if (buffer->error)
    return false;
  size_t capacity = np_max(2 * (buffer->size + more), LEAST_CAPACITY);
  char *bytes = realloc(buffer->bytes, capacity);
  if (!bytes) {
    buffer->error = ENOMEM;
    return false;
  }
  buffer->bytes = bytes;
  buffer->capacity = capacity;
  return true;
}

void np_buffer_drain(np_buffer *buffer, int file) {
  if (!buffer->error)
    buffer->error = np_file_write(file, buffer->bytes, buffer->size, &(size_t){0});
  buffer->size = 0;
}

void np_put_digits(np_buffer *buffer, uint64_t number) {
  enum { MOST_DIGITS = 20 };
  if (buffer->capacity - buffer->size < MOST_DIGITS && !np_buffer_grow(buffer, MOST_DIGITS))
    return;
  size_t count = 1;
  for (uint64_t power = 10; count < MOST_DIGITS && power <= number; power *= 10)
    count++;
  char *digits = buffer->bytes + buffer->size;
  buffer->size += count;
  for (; count > 0; number /= 10)
    digits[--count] = (char)('0' + number % 10);
}

/* Takes one character off the text. */
static uint32_t decode_utf8(const unsigned char **text) {
  static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
  const unsigned char *at = (*text)++;
  if (*at < 0x80)
    return *at;
  if (*at < 0xc0 || *at >= 0xf8)
    return REPLACEMENT_CHARACTER;
  unsigned more = 1U + (*at >= 0xe0) + (*at >= 0xf0);
  uint32_t character = *at & 0x3fU >> more;
  for (unsigned i = 1; i <= more; i++) {
    if ((at[i] & 0xc0) != 0x80)
      return REPLACEMENT_CHARACTER;
    character = character << 6 | (at[i] & 0x3fU);
  }
  if (character < least[more] || character > 0x10ffff || (character & ~0x7ffU) == 0xd800)
    return REPLACEMENT_CHARACTER;
  *text += more;
  return character;
}

static void put_escape(np_buffer *buffer, uint32_t unit) {
  char escape[sizeof "\\uffff"];
  (void)snprintf(escape, sizeof escape, "\\u%04x", unit & 0xffff);
  np_put(buffer, escape);
}

/* Readers that stream look for brackets without regard to quotes, so those are escaped too. */
void np_put_string(np_buffer *buffer, const char *before, const char *text) {
  np_put(buffer, before);
  np_put(buffer, "\"");
  for (const unsigned char *at = (const unsigned char *)text; *at;) {
    uint32_t character = decode_utf8(&at);
    if (character >= 0x10000) {
      put_escape(buffer, 0xd800 + ((character - 0x10000) >> 10));
      put_escape(buffer, 0xdc00 + (character & 0x3ff));
    } else if (character < ' ' || character > '~' || strchr("\"\\[]{}<", (int)character)) {
      put_escape(buffer, character);
    } else {
      np_put_bytes(buffer, at - 1, 1);
    }
  }
  np_put(buffer, "\"");
}
