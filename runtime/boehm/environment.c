#include "runtime/boehm/environment.h"

#include "runtime/os/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_OPTIONS = 512, LEAST_GROWTH = 5 };

_Atomic nb_word nb_free_space_divisor = 3;

/* A later one wins. Those with no "=" at the end hold whatever the variable's value is. */
static const struct {
  const char *variable, *option;
} equivalents[] = {{"GC_INITIAL_HEAP_SIZE", "min-heap="},
                   {"GC_MAXIMUM_HEAP_SIZE", "heap-limit="},
                   {"GC_NPROCS", "markers="},
                   {"GC_MARKERS", "markers="},
                   {"GC_PRINT_STATS", "log=gc"},
                   {"GC_PRINT_VERBOSE_STATS", "log=gc+pacer"},
                   {"GC_DISABLE_INCREMENTAL", "track-writes=off"}};

static const char *const unsupported[] = {"GC_FIND_LEAK", "GC_DUMP_REGULARLY", "GC_BACKTRACES",
                                          "GC_LOG_FILE"};

static _Noreturn void refuse(neap_error *error) {
  np_write_line(error->message);
  _Exit(EXIT_FAILURE);
}

/* As Boehm does, it takes an empty one for none. */
static const char *value_of(const char *variable) {
  const char *value = secure_getenv(variable);
  return value && *value ? value : NULL;
}

unsigned nb_heap_growth(void) {
  return (unsigned)np_max(200 / NP_GET(nb_free_space_divisor), LEAST_GROWTH);
}

static bool read_divisor(neap_error *error) {
  const char *value = value_of("GC_FREE_SPACE_DIVISOR");
  if (!value)
    return true;
  char *end;
  long divisor = strtol(value, &end, 10);
  if (divisor < 1 || end[strspn(end, " \t\r\n")] != '\0')
    return np_fail(error, 0, "GC_FREE_SPACE_DIVISOR takes a whole number above 0, not \"%.60s\"",
                   value);
  NP_SET(nb_free_space_divisor, (nb_word)divisor);
  return true;
}

static bool read_options(char options[static LONGEST_OPTIONS], neap_error *error) {
  for (size_t i = 0; i < sizeof unsupported / sizeof *unsupported; i++)
    if (value_of(unsupported[i]))
      return np_fail(error, 0, "%s is set, which Neap does not support", unsupported[i]);
  if (!read_divisor(error))
    return false;
  size_t length = (size_t)sprintf(options, "heap-growth=%u", nb_heap_growth());
  for (size_t i = 0; i < sizeof equivalents / sizeof *equivalents; i++) {
    const char *value = value_of(equivalents[i].variable);
    const char *option = equivalents[i].option;
    if (!value)
      continue;
    char *added = options + length;
    length +=
        (size_t)sprintf(added, ",%s%.60s", option, option[strlen(option) - 1] == '=' ? value : "");
    np_options checked = np_options_default();
    if (!np_options_parse(&checked, added, equivalents[i].variable, error))
      return false;
  }
  return true;
}

neap_heap *nb_create_heap(void) {
  char options[LONGEST_OPTIONS];
  neap_config config = {.options = options, .precise_stacks = true, .no_barriers = true};
  neap_error error;
  neap_heap *heap = read_options(options, &error)
                        ? neap_heap_create_with_defaults(&config, sizeof config,
                                                         "lazy-start=on,track-writes=on", &error)
                        : NULL;
  if (!heap)
    refuse(&error);
  if (value_of("GC_ALL_INTERIOR_POINTERS"))
    GC_all_interior_pointers = 1;
  return heap;
}
