#include "audit/bench/driver/io.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void leave(int status) {
  fflush(stdout);
  _Exit(status);
}

void fatal(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("neap-bench: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  leave(EXIT_USAGE);
}

void cannot(const char *verb, const char *path) {
  char buffer[128];
  fatal("cannot %s %s: %s", verb, path, strerror_r(errno, buffer, sizeof buffer));
}

void *resize(void *array, size_t count, size_t element_size) {
  void *resized = reallocarray(array, count ? count : 1, element_size);
  if (!resized)
    fatal("out of memory");
  return resized;
}

void *new_zeroed(size_t count, size_t element_size) {
  void *array = calloc(count ? count : 1, element_size);
  if (!array)
    fatal("out of memory");
  return array;
}

void *extend(void *array, size_t count, size_t element_size) {
  return count & (count - 1) ? array : resize(array, 2 * count, element_size);
}

FILE *open_input(const char *path) {
  FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
  if (!file)
    cannot("read", path);
  return file;
}

char *read_file(const char *path, size_t *length) {
  FILE *file = open_input(path);
  char *text = NULL;
  size_t used = 0;
  for (size_t capacity = 1 << 16; !feof(file); capacity *= 2) {
    text = resize(text, capacity + 1, 1);
    used += fread(text + used, 1, capacity - used, file);
    if (ferror(file))
      cannot("read", path);
  }
  fclose(file);
  text = resize(text, used + 1, 1);
  if (used >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0)
    memmove(text, text + 3, used -= 3);
  /* A file system may pad a file with zeroes after a crash. */
  while (used > 0 && (text[used - 1] == '\0' || isspace((unsigned char)text[used - 1])))
    used--;
  text[used] = '\0';
  *length = used;
  return text;
}

void check_version(const char *path, const json_t *object, int supported) {
  if (!json_is_number(json_object_get(object, "version")))
    fatal("%s is without a \"version\" that is a number", path);
  if (number_at(object, "version") != supported)
    fatal("%s is of version %g, and this program reads version %d", path,
          number_at(object, "version"), supported);
}

static FILE *open_as(const char *path, const char *mode) {
  FILE *output = fopen(path, mode);
  if (!output)
    cannot("write", path);
  return output;
}

void check_writable(const char *path) {
  fclose(open_as(path, "ae"));
}

FILE *open_output(const char *path) {
  return open_as(path, "we");
}

void close_output(FILE *output, const char *path) {
  if (ferror(output) || fclose(output) != 0)
    cannot("write", path);
}

void print_json(const json_t *document, size_t flags) {
  json_dumpf(document, stdout, flags | JSON_REAL_PRECISION(6));
  putchar('\n');
}

json_t *member_or(json_t *object, const char *key, json_t *fresh) {
  if (!json_object_get(object, key))
    json_object_set(object, key, fresh);
  json_decref(fresh);
  return json_object_get(object, key);
}
