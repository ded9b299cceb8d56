#include "runtime/heap/options.h"

#include "runtime/os/memory.h"
#include "runtime/os/report.h"

#include <errno.h>
#include <string.h>

typedef struct {
  const char *start;
  size_t length;
} span;

typedef enum { SWITCH, COUNT, PERCENT, SIZE, TOPICS, PATH } value_kind;

typedef struct {
  const char *name;
  value_kind kind;
  size_t offset;
  uint64_t least, most;
  const char *expected;
} option;

#define AT(field) offsetof(np_options, field)
#define ON_OR_OFF 0, 0, "on or off"

static const option known[] = {
    {"concurrent", SWITCH, AT(concurrent), ON_OR_OFF},
    {"generational", SWITCH, AT(generational), ON_OR_OFF},
    {"continuous", SWITCH, AT(continuous), ON_OR_OFF},
    {"verify", SWITCH, AT(verify), ON_OR_OFF},
    {"return-blocks", SWITCH, AT(return_blocks), ON_OR_OFF},
    {"reducer", SWITCH, AT(reducer), ON_OR_OFF},
    {"memory-saver", SWITCH, AT(memory_saver), ON_OR_OFF},
    {"rcu-fork-hooks", SWITCH, AT(rcu_fork_hooks), ON_OR_OFF},
    {"shared-stacks", SWITCH, AT(shared_stacks), ON_OR_OFF},
    {"lazy-start", SWITCH, AT(lazy_start), ON_OR_OFF},
    {"track-writes", SWITCH, AT(track_writes), ON_OR_OFF},
    {"collect-every", COUNT, AT(collect_every), 0, UINT32_MAX, "a whole number below 2^32"},
    {"retain-blocks", COUNT, AT(retain_blocks), 0, 4096, "a whole number from 0 to 4096"},
    {"markers", COUNT, AT(markers), 1, NP_MAX_MARKERS, "a whole number from 1 to 64"},
    {"heap-growth", PERCENT, AT(heap_growth), 5, 1000, "a percentage from 5 to 1000"},
    {"heap-limit", SIZE, AT(heap_limit), NP_MIB, 16384 * NP_GIB, "auto or a size from 1M to 16T"},
    {"min-heap", SIZE, AT(min_heap), 0, 16384 * NP_GIB, "a size from 0 to 16T"},
    {"mark-stack-limit", SIZE, AT(mark_stack_limit), 1, 64 * NP_GIB, "a size from 1 to 64G"},
    {"log", TOPICS, AT(log), 0, 0, "off, or any of gc, pacer and reducer joined by +"},
    {"trace", PATH, AT(trace), 0, 0, "a path of under 1024 bytes"},
};

np_options np_options_default(void) {
  return (np_options){.concurrent = true,
                      .generational = true,
                      .return_blocks = true,
                      .reducer = true,
                      .rcu_fork_hooks = true,
                      .shared_stacks = true,
                      .retain_blocks = 1};
}

/* Unlike <ctype.h>, these ignore the host's locale: in a Turkish one, I is not a capital i. */
static bool is_space(char letter) {
  return letter == ' ' || (letter >= '\t' && letter <= '\r');
}

static int lowered(char letter) {
  return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static span after(span text, size_t length) {
  return (span){text.start + length, text.length - length};
}

static span trim(span text) {
  while (text.length > 0 && is_space(text.start[0]))
    text = after(text, 1);
  while (text.length > 0 && is_space(text.start[text.length - 1]))
    text.length--;
  return text;
}

/* Takes what precedes the first separator off `rest`. */
static span split(span *rest, char separator) {
  const char *found = memchr(rest->start, separator, rest->length);
  span first = {rest->start, found ? (size_t)(found - rest->start) : rest->length};
  *rest = after(*rest, first.length + (found != NULL));
  return trim(first);
}

static bool is(span text, const char *word) {
  size_t same = 0;
  while (same < text.length && lowered(text.start[same]) == word[same])
    same++;
  return same == text.length && word[same] == '\0';
}

static bool is_off(span text) {
  return is(text, "off") || is(text, "false") || is(text, "0") || is(text, "no");
}

static bool parse_switch(span text, bool *value) {
  *value = is(text, "on") || is(text, "true") || is(text, "1") || is(text, "yes");
  return *value || is_off(text);
}

/* 0 unless `unit` is a unit of size. All are powers of 1024. */
static uint64_t size_of_unit(span unit) {
  if (unit.length == 0 || is(unit, "b"))
    return 1;
  static const char prefixes[] = "kmgt";
  const char *prefix = strchr(prefixes, lowered(unit.start[0]));
  span rest = after(unit, 1);
  if (!prefix || !(rest.length == 0 || is(rest, "b") || is(rest, "i") || is(rest, "ib")))
    return 0;
  return UINT64_C(1) << (10 * (prefix - prefixes + 1));
}

/* By hand, because strtod follows the host's locale. Sizes may have a fraction, as in 1.5G. */
static bool parse_number(span text, const option *wanted, uint64_t *value) {
  double digits = 0;
  double scale = 1;
  bool in_fraction = false;
  size_t length = 0;
  for (; length < text.length; length++) {
    char next = text.start[length];
    if (next >= '0' && next <= '9') {
      digits = digits * 10 + (next - '0');
      scale *= in_fraction ? 10 : 1;
    } else if (next == '.' && wanted->kind == SIZE && !in_fraction) {
      in_fraction = true;
    } else {
      break;
    }
  }
  span unit = trim(after(text, length));
  uint64_t multiple = wanted->kind == SIZE
                          ? size_of_unit(unit)
                          : unit.length == 0 || (wanted->kind == PERCENT && is(unit, "%"));
  double number = digits / scale * (double)multiple;
  if (length == 0 || multiple == 0 ||
      !(number >= (double)wanted->least && number <= (double)wanted->most))
    return false;
  *value = (uint64_t)number;
  return true;
}

static bool parse_topics(span text, unsigned *topics) {
  *topics = 0;
  if (is_off(text))
    return true;
  do {
    span topic = split(&text, '+');
    unsigned bit = is(topic, "gc")        ? NP_LOG_GC
                   : is(topic, "pacer")   ? NP_LOG_PACER
                   : is(topic, "reducer") ? NP_LOG_REDUCER
                                          : 0;
    if (!bit)
      return false;
    *topics |= bit;
  } while (text.length > 0);
  return true;
}

static bool parse_path(span text, char *path) {
  if (text.length == 0 || text.length >= NP_MAX_PATH)
    return false;
  size_t length = is(text, "none") || is_off(text) ? 0 : text.length;
  memcpy(path, text.start, length);
  path[length] = '\0';
  return true;
}

static bool parse_value(const option *wanted, span text, void *field) {
  switch (wanted->kind) {
  case SWITCH:
    return parse_switch(text, field);
  case TOPICS:
    return parse_topics(text, field);
  case PATH:
    return parse_path(text, field);
  default:
    if (wanted->offset == AT(heap_limit) && is(text, "auto")) {
      *(uint64_t *)field = 0;
      return true;
    }
    return parse_number(text, wanted, field);
  }
}

/* How much of a user's text a message quotes. */
static int quoted(span text) {
  return text.length < 60 ? (int)text.length : 60;
}

static bool can_change(const option *wanted) {
  return wanted->offset == AT(heap_limit) || wanted->offset == AT(heap_growth) ||
         wanted->offset == AT(min_heap);
}

static bool parse(np_options *options, const char *text, const char *source, bool running,
                  neap_error *error) {
  if (text && strncmp(text, "\xef\xbb\xbf", 3) == 0) /* a byte order mark, from a saved file */
    text += 3;
  for (span rest = {text, text ? strlen(text) : 0}; rest.length > 0;) {
    span value = split(&rest, ',');
    if (value.length == 0)
      continue;
    span name = split(&value, '=');
    value = trim(value);
    const option *wanted = NULL;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
      if (is(name, known[i].name))
        wanted = &known[i];
    if (!wanted)
      return np_fail(error, EINVAL, "unknown option \"%.*s\" in %s", quoted(name), name.start,
                     source);
    if (running && !can_change(wanted))
      return np_fail(error, EINVAL,
                     "option %s is fixed once the heap is made: %s takes heap-limit, heap-growth "
                     "and min-heap",
                     wanted->name, source);
    if (!parse_value(wanted, value, (char *)options + wanted->offset))
      return np_fail(error, EINVAL, "option %s in %s takes %s, not \"%.*s\"", wanted->name, source,
                     wanted->expected, quoted(value), value.start);
  }
  return true;
}

bool np_options_parse(np_options *options, const char *text, const char *source,
                      neap_error *error) {
  return parse(options, text, source, false, error);
}

bool np_options_parse_changes(np_options *changes, const char *text, neap_error *error) {
  changes->heap_limit = changes->heap_growth = changes->min_heap = NP_UNCHANGED;
  return parse(changes, text, "neap_configure", true, error);
}
