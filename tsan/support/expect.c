#include "tsan/support/expect.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

const char *repeat_command;

void fail(const char *format, ...) {
  char text[400];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  fprintf(stderr, "FAILED: %s\n", text);
  if (repeat_command)
    fprintf(stderr, "Repeat with: %s\n", repeat_command);
  abort();
}

void expect_equal(uint64_t left, uint64_t right, const char *left_text, const char *right_text) {
  EXPECT(left == right, "%s is %" PRIu64 ", but %s is %" PRIu64, left_text, left, right_text,
         right);
}

void *zeroed_memory(size_t bytes) {
  void *memory = calloc(1, bytes);
  EXPECT(memory, "no memory for %zu bytes", bytes);
  return memory;
}

pthread_t start_thread(void *(*body)(void *), void *arg) {
  pthread_t thread;
  EXPECT(pthread_create(&thread, NULL, body, arg) == 0, "cannot start a thread");
  return thread;
}

void nap(uint64_t microseconds) {
  struct timespec length = {(time_t)(microseconds / 1000000),
                            (long)(microseconds % 1000000 * 1000)};
  nanosleep(&length, NULL);
}
