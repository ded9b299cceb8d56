#include "audit/snapshots/heapsnapshot.h"

#include "audit/snapshots/ids.h"

#include <errno.h>
#include <stdlib.h>

/* Positions in the header's lists. */
enum { NODE_FIELDS = 7, OBJECT_NODE = 3, SYNTHETIC_NODE = 9 };
enum { ELEMENT_EDGE = 1, PROPERTY_EDGE = 2, INTERNAL_EDGE = 3, WEAK_EDGE = 6 };

static const char header[] =
    "{\"snapshot\":{\"meta\":{"
    "\"node_fields\":[\"type\",\"name\",\"id\",\"self_size\",\"edge_count\",\"trace_node_id\","
    "\"detachedness\"],"
    "\"node_types\":[[\"hidden\",\"array\",\"string\",\"object\",\"code\",\"closure\",\"regexp\","
    "\"number\",\"native\",\"synthetic\",\"concatenated string\",\"sliced string\",\"symbol\","
    "\"bigint\"],\"string\",\"number\",\"number\",\"number\",\"number\",\"number\"],"
    "\"edge_fields\":[\"type\",\"name_or_index\",\"to_node\"],"
    "\"edge_types\":[[\"context\",\"element\",\"property\",\"internal\",\"hidden\",\"shortcut\","
    "\"weak\"],\"string_or_number\",\"node\"],"
    "\"trace_function_info_fields\":[\"function_id\",\"name\",\"script_name\",\"script_id\","
    "\"line\",\"column\"],"
    "\"trace_node_fields\":[\"id\",\"function_info_index\",\"count\",\"size\",\"children\"],"
    "\"sample_fields\":[\"timestamp_us\",\"last_assigned_id\"],"
    "\"location_fields\":[\"object_index\",\"script_id\",\"line\",\"column\"]},"
    "\"neap_version\":1,\"trace_function_count\":0";

/* The strings are these; then for each type its name and one for each word up to its last fixed
 * slot; then the numbers of elements, since a weak edge cannot have an index. */
enum { FIRST_GROUP_STRING = 1, FIRST_LINK_STRING = FIRST_GROUP_STRING + NP_GROUPS };
static const char *const fixed_strings[FIRST_LINK_STRING + NP_LINKS] = {
    "",
    [FIRST_GROUP_STRING + NP_GROUP_NATIVE_STACKS] = "(Thread stacks)",
    [FIRST_GROUP_STRING + NP_GROUP_VALUE_STACKS] = "(Value stacks)",
    [FIRST_GROUP_STRING + NP_GROUP_CALLBACKS] = "(Root callbacks)",
    [FIRST_GROUP_STRING + NP_GROUP_HANDLES] = "(Handles)",
    [FIRST_GROUP_STRING + NP_GROUP_FINALIZER_QUEUE] = "(Finalizer queue)",
    [FIRST_GROUP_STRING + NP_GROUP_UNATTRIBUTED] = "(Unattributed)",
    [FIRST_GROUP_STRING + NP_GROUP_ALL] = "(GC roots)",
    [FIRST_LINK_STRING + NP_LINK_OBJECT] = "object",
    [FIRST_LINK_STRING + NP_LINK_KEY] = "key",
    [FIRST_LINK_STRING + NP_LINK_VALUE] = "value",
    [FIRST_LINK_STRING + NP_LINK_KEYED] = "ephemeron value"};

typedef struct {
  const np_graph *graph;
  const uint64_t *ids;
  int file;
  np_buffer out;
  const neap_type *newest_type;
  size_t *type_strings; /* by the type's number: its name */
  size_t first_number_string, number_strings;

  uint64_t rows;         /* in the array being written */
  uint64_t edges;        /* of the node being written */
  const neap_type *type; /* of the node whose edges are being written */
} writer;

static size_t named_words(const neap_type *type) {
  return np_max(type->strong.fixed_bits, type->weak.fixed_bits);
}

static bool number_the_strings(writer *to) {
  /* Pairs with the registering of a type, which other threads may be doing. */
  to->newest_type = atomic_load_explicit(&to->graph->heap->types.newest, memory_order_acquire);
  to->type_strings = calloc(to->newest_type ? to->newest_type->number + 1 : 1, sizeof(size_t));
  size_t next = sizeof fixed_strings / sizeof *fixed_strings;
  for (const neap_type *type = to->newest_type; type && to->type_strings; type = type->next) {
    to->type_strings[type->number] = next;
    next += 1 + named_words(type);
  }
  to->first_number_string = next;
  return to->type_strings != NULL;
}

static void put_row(writer *to, uint64_t first, uint64_t second, uint64_t third) {
  if (to->rows++ > 0)
    np_put(&to->out, "\n,");
  np_put_digits(&to->out, first);
  np_put_number(&to->out, ",", second);
  np_put_number(&to->out, ",", third);
}

static void end_node(writer *to) {
  if (to->rows > 0) {
    np_put_number(&to->out, ",", to->edges);
    np_put(&to->out, ",0,0");
  }
  to->edges = 0;
}

static void put_object(writer *to, np_cell cell) {
  const np_space *space = &to->graph->heap->space;
  const np_block *block = &space->blocks[cell.block];
  uint32_t rank = 0;
  np_roll_find(to->graph->roll, np_cell_offset(space, cell), &rank);
  put_row(to, OBJECT_NODE, to->type_strings[np_block_type(block)->number], to->ids[rank]);
  np_put_number(&to->out, ",", block->cell_size);
}

static void put_group(writer *to, np_group group) {
  uint64_t id = 1 + NP_ID_STEP * (group == NP_GROUP_ALL ? 0 : group + 1);
  put_row(to, SYNTHETIC_NODE, FIRST_GROUP_STRING + group, id);
  np_put(&to->out, ",0");
}

static int drained(writer *to) {
  np_buffer_drain_if_large(&to->out, to->file);
  return to->out.error;
}

static int put_nodes(void *context, const np_record *records, size_t count) {
  writer *to = context;
  for (const np_record *record = records; record < records + count; record++)
    if (record->kind == NP_RECORD_OBJECT) {
      end_node(to);
      put_object(to, (np_cell){record->index, record->target});
    } else if (record->kind == NP_RECORD_GROUP) {
      end_node(to);
      put_group(to, record->index);
    } else {
      to->edges++;
    }
  return drained(to);
}

static void put_slot(writer *to, size_t word, bool weak, uint64_t target) {
  const np_layout *layout = weak ? &to->type->weak : &to->type->strong;
  if (word < layout->fixed_bits) {
    put_row(to, weak ? WEAK_EDGE : PROPERTY_EDGE, to->type_strings[to->type->number] + 1 + word,
            target);
    return;
  }
  size_t element = np_excess(word, layout->tail_start) / layout->period;
  if (weak)
    to->number_strings = np_max(to->number_strings, element + 1);
  put_row(to, weak ? WEAK_EDGE : ELEMENT_EDGE, (weak ? to->first_number_string : 0) + element,
          target);
}

static void put_edge(writer *to, np_record edge) {
  uint64_t target = (uint64_t)to->graph->positions[edge.target] * NODE_FIELDS;
  if (edge.kind == NP_RECORD_MEMBER)
    put_row(to, ELEMENT_EDGE, edge.index, target);
  else if (edge.kind == NP_RECORD_LINK || edge.kind == NP_RECORD_WEAK_LINK)
    put_row(to, edge.kind == NP_RECORD_LINK ? INTERNAL_EDGE : WEAK_EDGE,
            FIRST_LINK_STRING + edge.index, target);
  else
    put_slot(to, edge.index, edge.kind == NP_RECORD_WEAK_SLOT, target);
}

static int put_edges(void *context, const np_record *records, size_t count) {
  writer *to = context;
  for (const np_record *record = records; record < records + count; record++)
    if (record->kind == NP_RECORD_OBJECT)
      to->type = np_block_type(&to->graph->heap->space.blocks[record->index]);
    else if (record->kind != NP_RECORD_GROUP)
      put_edge(to, *record);
  return drained(to);
}

static void put_numbered_string(writer *to, const char *before, size_t number) {
  np_put_number(&to->out, before, number);
  np_put(&to->out, "\"");
  drained(to);
}

static void put_word_name(writer *to, const neap_type *type, size_t word) {
  size_t field = 0;
  while (field < type->field_count && type->fields[field].offset != word * 8)
    field++;
  if (field < type->field_count)
    np_put_string(&to->out, ",\n", type->fields[field].name);
  else
    put_numbered_string(to, ",\n\"+", word * 8);
}

static void put_strings(writer *to) {
  for (size_t i = 0; i < sizeof fixed_strings / sizeof *fixed_strings; i++)
    np_put_string(&to->out, i > 0 ? ",\n" : "", fixed_strings[i]);
  for (const neap_type *type = to->newest_type; type; type = type->next) {
    np_put_string(&to->out, ",\n", type->name);
    for (size_t word = 0; word < named_words(type); word++)
      put_word_name(to, type, word);
  }
  for (size_t i = 0; i < to->number_strings; i++)
    put_numbered_string(to, ",\n\"", i);
}

static int put_snapshot(writer *to) {
  np_put(&to->out, header);
  np_put_number(&to->out, ",\"node_count\":", to->graph->node_count);
  np_put_number(&to->out, ",\"edge_count\":", to->graph->edge_count);
  np_put(&to->out, "},\n\"nodes\":[");
  int result = np_graph_replay(to->graph, put_nodes, to);
  end_node(to);
  np_put(&to->out, "\n],\n\"edges\":[");
  to->rows = 0;
  if (result == 0)
    result = np_graph_replay(to->graph, put_edges, to);
  np_put(&to->out, "\n],\n\"trace_function_infos\":[],\n\"trace_tree\":[],\n\"samples\":[],\n"
                   "\"locations\":[],\n\"strings\":[");
  put_strings(to);
  np_put(&to->out, "]}\n");
  np_buffer_drain(&to->out, to->file);
  return result ? result : to->out.error;
}

int np_heapsnapshot_write(const np_graph *graph, const uint64_t *ids, int file) {
  writer to = {.graph = graph, .ids = ids, .file = file};
  int result = number_the_strings(&to) ? put_snapshot(&to) : ENOMEM;
  np_buffer_free(&to.out);
  free(to.type_strings);
  return result;
}
