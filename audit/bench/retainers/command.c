/* neap-bench retainers: what keeps the objects of a type alive, by a heap snapshot. */
#include "audit/bench/driver/commands.h"
#include "audit/bench/driver/flags.h"
#include "audit/bench/driver/units.h"
#include "audit/bench/retainers/census.h"
#include "audit/bench/retainers/summary.h"
#include "audit/bench/retainers/text.h"

#include <limits.h>
#include <stdlib.h>

enum { DEFAULT_GROUPS = 10, DEFAULT_STEPS = 20, TYPES_IN_AN_ERROR = 40 };

typedef struct {
  const char *path;
  const char *type; /* NULL to list the types */
  summary_limits most;
  bool json;
} request;

static request parse_request(int argc, char **argv) {
  enum { FLAG_JSON = 256, FLAG_TOP, FLAG_STEPS };
  static const struct option flags[] = {{"json", no_argument, NULL, FLAG_JSON},
                                        {"top", required_argument, NULL, FLAG_TOP},
                                        {"steps", required_argument, NULL, FLAG_STEPS},
                                        {"help", no_argument, NULL, 'h'},
                                        {0}};
  request asked = {.most = {DEFAULT_GROUPS, DEFAULT_STEPS}};
  for (int flag; (flag = next_flag(argc, argv, ":h", flags)) != -1;)
    if (flag == FLAG_JSON)
      asked.json = true;
    else if (flag == FLAG_TOP)
      asked.most.groups = (uint32_t)parse_integer("--top", optarg, 1, INT_MAX);
    else
      asked.most.steps = (uint32_t)parse_integer("--steps", optarg, 2, INT_MAX);
  if (argc - optind < 1 || argc - optind > 2)
    fatal("retainers takes a file and a type: neap-bench retainers SNAPSHOT [TYPE]");
  asked.path = argv[optind];
  asked.type = argv[optind + 1];
  return asked;
}

static _Noreturn void refuse_type(const request *asked, const snapshot *heap,
                                  const census *present) {
  if (present->count == 0)
    fatal("%s has no objects at all", asked->path);
  fprintf(stderr, "neap-bench: %s has no objects of type '%s'. It has these:\n", asked->path,
          show_name(asked->type).text);
  print_types(stderr, census_json(heap, present), TYPES_IN_AN_ERROR);
  leave(EXIT_USAGE);
}

static json_t *answer(const request *asked, const snapshot *heap, const census *present) {
  if (!asked->type)
    return census_json(heap, present);
  uint32_t type = census_find(heap, present, asked->type);
  if (type == NO_INDEX)
    refuse_type(asked, heap, present);
  return summarise_retainers(heap, type, asked->most);
}

int command_retainers(int argc, char **argv) {
  request asked = parse_request(argc, argv);
  snapshot heap = snapshot_read(asked.path);
  census present = census_take(&heap);
  json_t *document = answer(&asked, &heap, &present);
  if (asked.json)
    print_json(document, JSON_INDENT(2));
  else if (asked.type)
    print_retainers(document);
  else
    print_types(stdout, document, SIZE_MAX);
  json_decref(document);
  free(present.types);
  snapshot_free(&heap);
  return EXIT_SUCCESS;
}
