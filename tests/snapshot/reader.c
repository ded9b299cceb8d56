#include "tests/snapshot/reader.h"

#include "tests/support/scratch.h"

#include <stdlib.h>
#include <string.h>

enum { NODE_FIELDS = 7, ELEMENT_EDGE = 1, WEAK_EDGE = 6 };

typedef struct {
  const char **items;
  size_t count;
} string_list;

static void *present(void *pointer) {
  if (!pointer) {
    fail_msg("the snapshot lacks something");
    abort();
  }
  return pointer;
}

static char *after(char *text, const char *marker) {
  return (char *)present(strstr(text, marker)) + strlen(marker);
}

static uint64_t next_number(char **at) {
  *at += strspn(*at, ",\n");
  assert_in_range(**at, '0', '9');
  return strtoull(*at, at, 10);
}

/* Ends each in place. A quote inside one is written as \u0022. */
static string_list read_strings(char *text) {
  string_list strings = {present(calloc(strlen(text), sizeof(char *))), 0};
  while (*text == '"') {
    strings.items[strings.count++] = text + 1;
    text = after(text + 1, "\"");
    text[-1] = '\0';
    text += strspn(text, ",\n");
  }
  assert_string_equal(text, "]}\n");
  return strings;
}

static const char *string_at(string_list strings, uint64_t index) {
  assert_true(index < strings.count);
  return strings.items[index];
}

static void read_nodes(snapshot *file, string_list strings) {
  char *at = after(file->text, "\"nodes\":[");
  size_t edges = 0;
  for (size_t i = 0; i < file->node_count; i++) {
    uint64_t fields[NODE_FIELDS];
    for (size_t field = 0; field < NODE_FIELDS; field++)
      fields[field] = next_number(&at);
    file->nodes[i] = (snapshot_node){.name = string_at(strings, fields[1]),
                                     .id = fields[2],
                                     .size = fields[3],
                                     .edges = file->edges + edges,
                                     .edge_count = fields[4]};
    edges += fields[4];
  }
  assert_memory_equal(at, "\n]", 2);
  assert_int_equal(edges, file->edge_count);
}

static void read_edges(snapshot *file, string_list strings) {
  char *at = after(file->text, "\"edges\":[");
  for (size_t i = 0; i < file->edge_count; i++) {
    uint64_t type = next_number(&at);
    uint64_t name = next_number(&at);
    uint64_t to = next_number(&at);
    assert_true(to % NODE_FIELDS == 0 && to / NODE_FIELDS < file->node_count);
    file->edges[i] = (snapshot_edge){type == ELEMENT_EDGE ? NULL : string_at(strings, name), name,
                                     type == WEAK_EDGE, &file->nodes[to / NODE_FIELDS]};
  }
  assert_memory_equal(at, "\n]", 2);
}

static void find_retainers(snapshot *file) {
  size_t *queue = present(calloc(file->node_count, sizeof *queue));
  size_t reached = 1;
  file->nodes[0].retainer = file->nodes;
  for (size_t done = 0; done < reached; done++) {
    const snapshot_node *from = &file->nodes[queue[done]];
    for (const snapshot_edge *edge = from->edges; edge < from->edges + from->edge_count; edge++)
      if (!edge->weak && !edge->to->retainer) {
        edge->to->retainer = from;
        queue[reached++] = (size_t)(edge->to - file->nodes);
      }
  }
  free(queue);
  assert_int_equal(reached, file->node_count);
}

static int compare_ids(const void *a, const void *b) {
  return memcmp(a, b, sizeof(uint64_t));
}

static void assert_ids_differ(const snapshot *file) {
  uint64_t *ids = present(calloc(file->node_count, sizeof *ids));
  for (size_t i = 0; i < file->node_count; i++)
    ids[i] = file->nodes[i].id;
  qsort(ids, file->node_count, sizeof *ids, compare_ids);
  for (size_t i = 1; i < file->node_count; i++)
    assert_int_not_equal(ids[i - 1], ids[i]);
  free(ids);
}

snapshot snapshot_read(const char *path) {
  snapshot file = {.text = present(read_file(path))};
  file.node_count = next_number(&(char *){after(file.text, "\"node_count\":")});
  file.edge_count = next_number(&(char *){after(file.text, "\"edge_count\":")});
  file.nodes = present(calloc(file.node_count, sizeof *file.nodes));
  file.edges = present(calloc(file.edge_count, sizeof *file.edges));
  string_list strings = read_strings(after(file.text, "\"strings\":["));
  read_nodes(&file, strings);
  read_edges(&file, strings);
  free(strings.items);
  find_retainers(&file);
  assert_ids_differ(&file);
  return file;
}

void snapshot_free(snapshot *file) {
  free(file->text);
  free(file->nodes);
  free(file->edges);
  *file = (snapshot){0};
}

size_t count_named(const snapshot *file, const char *name) {
  size_t count = 0;
  for (size_t i = 0; i < file->node_count; i++)
    count += strcmp(file->nodes[i].name, name) == 0;
  return count;
}

const snapshot_node *node_named(const snapshot *file, const char *name) {
  for (size_t i = 0; i < file->node_count; i++)
    if (strcmp(file->nodes[i].name, name) == 0)
      return &file->nodes[i];
  return present(NULL);
}

const snapshot_node *node_with_id(const snapshot *file, uint64_t id) {
  for (size_t i = 0; i < file->node_count; i++)
    if (file->nodes[i].id == id)
      return &file->nodes[i];
  return present(NULL);
}

const snapshot_edge *edge_between(const snapshot_node *from, const snapshot_node *to) {
  for (size_t i = 0; i < from->edge_count; i++)
    if (from->edges[i].to == to)
      return &from->edges[i];
  return present(NULL);
}
