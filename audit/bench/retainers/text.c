#include "audit/bench/retainers/text.h"

#include "audit/bench/driver/io.h"
#include "audit/bench/driver/units.h"

#include <stdbool.h>
#include <string.h>

static long long integer_at(const json_t *object, const char *key) {
  return json_integer_value(json_object_get(object, key));
}

static cell name_at(const json_t *object, const char *key) {
  return show_name(text_at(object, key));
}

static cell counted(long long count, const char *noun) {
  cell shown;
  snprintf(shown.text, sizeof shown.text, "%lld %s%s", count, noun, count == 1 ? "" : "s");
  return shown;
}

static void print_amount(const json_t *amount) {
  printf("%s, %s", counted(integer_at(amount, "count"), "object").text,
         show_bytes(number_at(amount, "total_bytes")).text);
}

static bool edge_is(const json_t *step, const char *kind) {
  return strcmp(text_at(step, "edge"), kind) == 0;
}

/* The steps in a gap have no index and no ids. */
static void print_step(const json_t *step) {
  bool exact = json_object_get(step, "id") != NULL;
  if (edge_is(step, "field"))
    printf("%s%s ", text_at(step, "field")[0] == '+' ? "" : ".", name_at(step, "field").text);
  else if (edge_is(step, "element") && exact)
    printf("[%lld] ", integer_at(step, "index"));
  else if (edge_is(step, "element"))
    fputs("[] ", stdout);
  else if (edge_is(step, "ephemeron") && exact)
    printf("(as key of ephemeron @%lld) ", integer_at(step, "ephemeron_id"));
  else if (edge_is(step, "ephemeron"))
    fputs("(as key) ", stdout);
  printf("-> %s", name_at(step, "type").text);
  if (exact)
    printf(" @%lld", integer_at(step, "id"));
}

static void print_gap(const json_t *gap) {
  const json_t *kinds = json_object_get(gap, "through");
  printf("... %s: ", counted(integer_at(gap, "skipped"), "more step").text);
  for (size_t i = 0; i < json_array_size(kinds); i++) {
    fputs(i > 0 ? ", " : "", stdout);
    print_step(json_array_get(kinds, i));
  }
  if (json_is_true(json_object_get(gap, "through_others")))
    fputs(", and others", stdout);
}

static void print_group(const json_t *group) {
  long long least = integer_at(group, "least_steps");
  long long most = integer_at(group, "most_steps");
  putchar('\n');
  print_amount(group);
  if (least == most)
    printf(", %s from a root%s:\n", counted(most, "step").text,
           integer_at(group, "count") > 1 ? ". One of them" : "");
  else
    printf(", %lld to %lld steps from a root. The nearest is @%lld, and the farthest:\n", least,
           most, integer_at(group, "nearest_id"));
  printf("  %s\n", name_at(group, "root").text);
  const json_t *path = json_object_get(group, "path");
  for (size_t i = 0; i < json_array_size(path); i++) {
    const json_t *entry = json_array_get(path, i);
    fputs("    ", stdout);
    if (json_object_get(entry, "skipped"))
      print_gap(entry);
    else
      print_step(entry);
    putchar('\n');
  }
}

void print_retainers(const json_t *document) {
  const json_t *all = json_object_get(document, "all");
  const json_t *groups = json_object_get(document, "groups");
  const json_t *left_out = json_object_get(document, "left_out");
  printf("%s: ", name_at(document, "type").text);
  print_amount(all);
  printf(", in %s by shortest path\n", counted(integer_at(all, "group_count"), "group").text);
  for (size_t i = 0; i < json_array_size(groups); i++)
    print_group(json_array_get(groups, i));
  if (integer_at(left_out, "group_count") > 0) {
    printf("\nLeft out: %s with ", counted(integer_at(left_out, "group_count"), "group").text);
    print_amount(left_out);
    puts(". Raise --top to see more.");
  }
}

void print_types(FILE *output, const json_t *document, size_t most) {
  const json_t *types = json_object_get(document, "types");
  size_t count = json_array_size(types);
  fprintf(output, "%10s %10s  type\n", "objects", "size");
  for (size_t i = 0; i < count && i < most; i++) {
    const json_t *type = json_array_get(types, i);
    fprintf(output, "%10lld %10s  %s\n", integer_at(type, "count"),
            show_bytes(number_at(type, "total_bytes")).text, name_at(type, "type").text);
  }
  if (count > most)
    fprintf(output, "Left out: %s. Give no TYPE to see them all.\n",
            counted((long long)(count - most), "type").text);
}
