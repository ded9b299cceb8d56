/* The program's files and complaints. Whatever fails here ends it, with a message. */
#ifndef NEAP_BENCH_IO_H
#define NEAP_BENCH_IO_H

#include <jansson.h>
#include <stdio.h>

enum { EXIT_USAGE = 2 };

_Noreturn void leave(int status);
/* For a bad command line, or a file that cannot be used. */
_Noreturn void fatal(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The same, with errno as the reason. */
_Noreturn void cannot(const char *verb, const char *path);

void *resize(void *array, size_t count, size_t element_size);
void *new_zeroed(size_t count, size_t element_size);
/* Makes room for one more element in an array that only ever grew this way. */
void *extend(void *array, size_t count, size_t element_size);

/* "-" is standard input. */
FILE *open_input(const char *path);
/* The same, but all of it: from malloc, without any byte-order mark or trailing space. */
char *read_file(const char *path, size_t *length);
/* Of the "version" member of an object from that file. */
void check_version(const char *path, const json_t *object, int supported);
/* Leaves the file as it is, or creates it empty. */
void check_writable(const char *path);
FILE *open_output(const char *path);
void close_output(FILE *output, const char *path);
void print_json(const json_t *document, size_t flags);

static inline const char *text_at(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static inline double number_at(const json_t *object, const char *key) {
  return json_number_value(json_object_get(object, key));
}

/* The member that has that key. Takes `fresh`, which becomes the member if there is none. */
json_t *member_or(json_t *object, const char *key, json_t *fresh);

#endif
