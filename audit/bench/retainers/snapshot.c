#include "audit/bench/retainers/snapshot.h"

#include "audit/bench/driver/io.h"
#include "audit/bench/retainers/scanner.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* What "neap_version" 1 fixes: the columns of the two tables, and the codes in their first. */
enum { SNAPSHOT_VERSION = 1 };
enum { NODE_CODE, NODE_NAME, NODE_ID, NODE_BYTES, NODE_EDGES, NODE_COLUMNS = 7 };
enum { EDGE_CODE, EDGE_LABEL, EDGE_TARGET, EDGE_COLUMNS };
enum { OBJECT_CODE = 3, SYNTHETIC_CODE = 9 };
static const uint64_t edge_codes[] = {
    [EDGE_ELEMENT] = 1, [EDGE_FIELD] = 2, [EDGE_INTERNAL] = 3, [EDGE_WEAK] = 6};

#define MOST_NODES (UINT32_C(1) << NODE_INDEX_BITS)

typedef struct {
  scanner in;
  snapshot heap;
  json_t *header;
  uint64_t claimed_edges, total_bytes; /* of the nodes so far */
  /* The first thing wrong with the tables. It waits for the header, which may come after them and
   * show that they are another program's. */
  const char *flaw;
} reader;

static void require(reader *from, bool sound, const char *flaw) {
  if (!sound && !from->flaw)
    from->flaw = flaw;
}

static void check_room(const reader *from, uint32_t count, uint32_t most, const char *things) {
  if (count == most)
    fatal("%s is too large: it has over %" PRIu32 " %s", from->in.path, most, things);
}

static void add_node(reader *from, const uint64_t *row) {
  snapshot *heap = &from->heap;
  check_room(from, heap->node_count, MOST_NODES, "nodes");
  from->claimed_edges += row[NODE_EDGES];
  from->total_bytes += row[NODE_BYTES];
  require(from, row[NODE_CODE] == OBJECT_CODE || row[NODE_CODE] == SYNTHETIC_CODE,
          "a node is of an unknown kind");
  require(from, row[NODE_NAME] < NO_INDEX, "a name is not among the strings");
  require(from, from->claimed_edges < NO_INDEX, "the nodes claim too many edges");
  require(from, from->total_bytes <= INT64_MAX, "the objects are larger than any heap");
  heap->nodes = extend(heap->nodes, heap->node_count, sizeof *heap->nodes);
  heap->nodes[heap->node_count++] = (snapshot_node){.id = row[NODE_ID],
                                                    .bytes = row[NODE_BYTES] & INT64_MAX,
                                                    .is_root = row[NODE_CODE] == SYNTHETIC_CODE,
                                                    .name = (uint32_t)row[NODE_NAME],
                                                    .edges_end = (uint32_t)from->claimed_edges};
}

static void add_edge(reader *from, const uint64_t *row) {
  snapshot *heap = &from->heap;
  check_room(from, heap->edge_count, NO_INDEX - 1, "edges");
  edge_kind kind = EDGE_ELEMENT;
  while (kind < EDGE_WEAK && edge_codes[kind] != row[EDGE_CODE])
    kind++;
  uint64_t target = row[EDGE_TARGET] / NODE_COLUMNS;
  require(from, edge_codes[kind] == row[EDGE_CODE], "an edge is of an unknown kind");
  require(from, row[EDGE_LABEL] <= UINT32_MAX, "an edge's name or index is too large");
  require(from, row[EDGE_TARGET] % NODE_COLUMNS == 0 && target < MOST_NODES,
          "an edge leads to no node");
  heap->edges = extend(heap->edges, heap->edge_count, sizeof *heap->edges);
  heap->edges[heap->edge_count++] =
      (snapshot_edge){(uint32_t)row[EDGE_LABEL], target & (MOST_NODES - 1), kind & 3U};
}

static void read_table(reader *from, size_t columns, void (*add)(reader *, const uint64_t *row)) {
  uint64_t row[NODE_COLUMNS] = {0};
  size_t column = 0;
  scan_expect(&from->in, '[');
  for (size_t taken = 0; scan_has_item(&from->in, taken, ']'); taken++) {
    row[column++] = scan_count(&from->in);
    if (column == columns) {
      add(from, row);
      column = 0;
    }
  }
  require(from, column == 0, "a node or an edge lacks some of its numbers");
}

/* There is one for each index in the longest weak array, so they too can be millions. */
static void read_strings(reader *from) {
  snapshot *heap = &from->heap;
  if (heap->text)
    fatal("%s %s: it has \"strings\" twice", from->in.path, from->in.verdict);
  size_t size;
  FILE *text = open_memstream(&heap->text, &size);
  if (!text)
    fatal("out of memory");
  scan_expect(&from->in, '[');
  for (size_t start = 0; scan_has_item(&from->in, heap->string_count, ']');) {
    check_room(from, heap->string_count, NO_INDEX - 1, "strings");
    json_t *string = scan_string(&from->in);
    heap->string_starts = extend(heap->string_starts, heap->string_count, sizeof start);
    heap->string_starts[heap->string_count++] = start;
    if (fwrite(json_string_value(string), json_string_length(string) + 1, 1, text) != 1)
      fatal("out of memory");
    start += json_string_length(string) + 1;
    json_decref(string);
  }
  if (fclose(text) != 0 || !heap->text)
    fatal("out of memory");
}

static void read_header(reader *from) {
  json_decref(from->header);
  from->header = scan_value(&from->in);
  if (!json_is_number(json_object_get(from->header, "neap_version")))
    fatal("%s is not a Neap snapshot: its header has no \"neap_version\"", from->in.path);
  if (number_at(from->header, "neap_version") != (double)SNAPSHOT_VERSION)
    fatal("%s is of version %g, and this program reads version %d", from->in.path,
          number_at(from->header, "neap_version"), SNAPSHOT_VERSION);
  from->in.verdict = "is damaged";
}

static void read_member(reader *from, const char *key) {
  if (strcmp(key, "snapshot") == 0)
    read_header(from);
  else if (strcmp(key, "nodes") == 0)
    read_table(from, NODE_COLUMNS, add_node);
  else if (strcmp(key, "edges") == 0)
    read_table(from, EDGE_COLUMNS, add_edge);
  else if (strcmp(key, "strings") == 0)
    read_strings(from);
  else
    json_decref(scan_value(&from->in));
}

static void read_document(reader *from) {
  scanner *in = &from->in;
  int first = scan_peek(in);
  if (first == '[')
    fatal("%s is not a Neap snapshot: if it is a trace, use neap-bench report", in->path);
  if (first != '{')
    fatal("%s is not a Neap snapshot: %s", in->path,
          first == EOF ? "it is empty" : "it is not JSON in UTF-8");
  scan_expect(in, '{');
  for (size_t taken = 0; scan_has_item(in, taken, '}'); taken++) {
    json_t *key = scan_string(in);
    scan_expect(in, ':');
    read_member(from, json_string_value(key));
    json_decref(key);
  }
  if (!from->header)
    fatal("%s is not a Neap snapshot: it has no \"snapshot\" header", in->path);
  scanner_close(in);
}

static const char *flaw_in_counts(const reader *from) {
  const snapshot *heap = &from->heap;
  if (number_at(from->header, "node_count") != heap->node_count)
    return "the number of nodes is not the header's \"node_count\"";
  if (number_at(from->header, "edge_count") != heap->edge_count)
    return "the number of edges is not the header's \"edge_count\"";
  if (from->claimed_edges != heap->edge_count)
    return "the number of edges is not what the nodes claim";
  return NULL;
}

static const char *flaw_in_graph(const snapshot *heap) {
  if (heap->node_count == 0 || !heap->nodes[0].is_root)
    return "it does not begin with the roots";
  for (uint32_t node = 0; node < heap->node_count; node++)
    if (heap->nodes[node].name >= heap->string_count)
      return "a name is not among the strings";
  for (uint32_t i = 0; i < heap->edge_count; i++) {
    snapshot_edge edge = heap->edges[i];
    if (edge.kind != EDGE_ELEMENT && edge.label >= heap->string_count)
      return "a name is not among the strings";
    if (edge.target >= heap->node_count)
      return "an edge leads to no node";
    if (heap->nodes[edge.target].is_root != (i < heap->nodes[0].edges_end))
      return "an edge mistakes an object for a kind of root, or the reverse";
  }
  return NULL;
}

static uint32_t find_unattributed(const snapshot *heap) {
  for (uint32_t i = 0; i < heap->nodes[0].edges_end; i++) {
    uint32_t root = heap->edges[i].target;
    if (strcmp(snapshot_text(heap, heap->nodes[root].name), "(Unattributed)") == 0)
      return root;
  }
  return NO_INDEX;
}

typedef struct {
  json_t *by_text;
  uint32_t *by_name; /* NO_INDEX until it is looked up */
} name_table;

static uint32_t first_alike(const snapshot *heap, name_table *table, uint32_t name) {
  if (table->by_name[name] == NO_INDEX)
    table->by_name[name] = (uint32_t)json_integer_value(
        member_or(table->by_text, snapshot_text(heap, name), json_integer(name)));
  return table->by_name[name];
}

/* Types may share a name, and a user cannot tell them apart. */
static void merge_names(snapshot *heap) {
  name_table table = {json_object(), new_indexes(heap->string_count)};
  for (uint32_t node = 0; node < heap->node_count; node++)
    heap->nodes[node].name = first_alike(heap, &table, heap->nodes[node].name);
  for (uint32_t i = 0; i < heap->edge_count; i++)
    if (heap->edges[i].kind == EDGE_FIELD || heap->edges[i].kind == EDGE_INTERNAL)
      heap->edges[i].label = first_alike(heap, &table, heap->edges[i].label);
  json_decref(table.by_text);
  free(table.by_name);
}

static void refuse_if(const char *path, const char *flaw) {
  if (flaw)
    fatal("%s is damaged: %s", path, flaw);
}

snapshot snapshot_read(const char *path) {
  reader from = {.in = scanner_open(path, "is not a Neap snapshot")};
  read_document(&from);
  refuse_if(path, from.flaw);
  refuse_if(path, flaw_in_counts(&from));
  refuse_if(path, flaw_in_graph(&from.heap));
  from.heap.unattributed = find_unattributed(&from.heap);
  if (from.heap.unattributed == NO_INDEX)
    refuse_if(path, "its roots lack \"(Unattributed)\"");
  merge_names(&from.heap);
  json_decref(from.header);
  return from.heap;
}

void snapshot_free(snapshot *heap) {
  free(heap->nodes);
  free(heap->edges);
  free(heap->text);
  free(heap->string_starts);
}

uint32_t snapshot_edge_source(const snapshot *heap, uint32_t edge) {
  uint32_t first = 0;
  for (uint32_t end = heap->node_count; first < end;) {
    uint32_t middle = (first + end) / 2;
    if (heap->nodes[middle].edges_end <= edge)
      first = middle + 1;
    else
      end = middle;
  }
  return first;
}
