/* Heap snapshots: the graph, the ids, and failures. */
/* wraps: write */
#include "runtime/heap/heap.h"
#include "tests/snapshot/reader.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"
#include "tests/support/waiting.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { GROUPS = 7 };

static void *folder;
static char *path;
static snapshot file; /* the latest that was read */

/* Runs before each write, and fails it by returning an errno value. */
static int (*before_write)(fixture *f);
static fixture *writing;

ssize_t __real_write(int to, const void *bytes, size_t size);
ssize_t __wrap_write(int to, const void *bytes, size_t size);
ssize_t __wrap_write(int to, const void *bytes, size_t size) {
  errno = before_write ? before_write(writing) : 0;
  return errno ? -1 : __real_write(to, bytes, size);
}

static void take(fixture *f) {
  neap_error error;
  writing = f;
  if (!neap_snapshot_write(f->mutator, path, &error))
    fail_msg("%s", error.message);
  snapshot_free(&file);
  file = snapshot_read(path);
}

static uint64_t id_of(const fixture *f, const void *object) {
  return neap_snapshot_id(f->mutator, object);
}

static const snapshot_node *node_of(const fixture *f, const void *object) {
  return node_with_id(&file, id_of(f, object));
}

static const snapshot_edge *edge_of(const fixture *f, const void *from, const void *to) {
  return edge_between(node_of(f, from), node_of(f, to));
}

static size_t orphans(void) {
  return node_named(&file, "(Unattributed)")->edge_count;
}

static void an_empty_heap_has_only_its_groups(void **state) {
  take(*state);
  assert_int_equal(file.node_count, GROUPS);
  assert_string_equal(file.nodes[0].name, "(GC roots)");
}

static void each_live_object_is_one_node(void **state) {
  fixture *f = *state;
  grow(f, 0, 5000);
  churn(f, MIB);
  void **large = f->roots[1] = new_vector(f, 20000);
  neap_store(f->mutator, &large[19999], (char *)new_bytes(f, 100000) + 70001);
  neap_store(f->mutator, &large[3], path);
  neap_store_word(f->mutator, &large[4], 42);
  take(f);
  assert_int_equal(count_named(&file, "node"), 5000);
  assert_int_equal(file.node_count, GROUPS + 5002);
  assert_int_equal(orphans(), 0);
  assert_int_equal(node_of(f, f->roots[0])->size, sizeof(node));
  assert_int_equal(node_of(f, large[19999])->size, cell_size_at(f, large[19999]));
  assert_int_equal(node_of(f, large)->edge_count, 1);
  assert_int_equal(edge_of(f, large, large[19999])->index, 19999);
  for (const node *at = f->roots[0]; at->id > 4900; at = at->next)
    assert_ptr_equal(node_of(f, at->next)->retainer, node_of(f, at));
}

static void roots_are_grouped_by_kind(void **state) {
  fixture *f = *state;
  f->roots[0] = new_node(f, 0);
  neap_handle *handle = neap_handle_new(f->mutator, new_node(f, 1));
  neap_stack *stack = neap_stack_new(f->mutator, 4);
  neap_stack_resume(f->mutator, stack);
  node *on_stack = new_node(f, 2);
  *stack->top++ = (uintptr_t)on_stack;
  assert_true(neap_finalizer_add(f->mutator, new_node(f, 3)));
  take(f);
  assert_string_equal(node_of(f, f->roots[0])->retainer->name, "(Root callbacks)");
  assert_string_equal(node_of(f, neap_handle_get(handle))->retainer->name, "(Handles)");
  assert_string_equal(node_of(f, on_stack)->retainer->name, "(Value stacks)");
  assert_string_equal(node_of(f, neap_finalizer_next(f->mutator))->retainer->name,
                      "(Finalizer queue)");

  f->roots[1] = stack;
  neap_stack_suspend(f->mutator, stack);
  take(f);
  assert_ptr_equal(node_of(f, on_stack)->retainer, node_of(f, stack));
}

static void a_local_variable_is_a_root(void **state) {
  fixture *f = *state;
  node *local = new_node(f, 0);
  take(f);
  assert_string_equal(node_of(f, local)->retainer->name, "(Thread stacks)");
}

static void a_coroutine_holds_its_object(void **state) {
  fixture *f = *state;
  static uint64_t stack[64];
  node *closure = new_node(f, 0);
  f->roots[0] = neap_coroutine_new(f->mutator, stack, sizeof stack, closure, NULL);
  take(f);
  assert_string_equal(edge_of(f, f->roots[0], closure)->name, "object");
}

static void fields_have_names_and_weak_edges_are_weak(void **state) {
  fixture *f = *state;
  const neap_field fields[] = {{"owner", 16}, {"first", 0}};
  const neap_type *type = register_type(f, &(neap_type_info){.name = "table",
                                                             .size = 24,
                                                             .refs = 3,
                                                             .weak_refs = 4,
                                                             .element_size = 16,
                                                             .element_refs = 1,
                                                             .element_weak_refs = 2,
                                                             .fields = fields,
                                                             .field_count = LENGTH(fields)});
  void **table = f->roots[0] = neap_alloc_array(f->mutator, type, 3);
  static const size_t words[] = {0, 1, 2, 7, 8};
  for (size_t i = 0; i < LENGTH(words); i++)
    neap_store(f->mutator, &table[words[i]], f->roots[1 + i] = new_node(f, i));
  take(f);
  static const char *const names[] = {"first", "+8", "owner", NULL, "2"};
  for (size_t i = 0; i < LENGTH(words); i++) {
    const snapshot_edge *edge = edge_of(f, table, f->roots[1 + i]);
    assert_int_equal(edge->weak, words[i] == 2 || words[i] == 8);
    if (names[i])
      assert_string_equal(edge->name, names[i]);
    else
      assert_true(!edge->name && edge->index == 2);
  }
}

static void an_ephemeron_s_value_is_held_by_its_key(void **state) {
  fixture *f = *state;
  enum { COUNT = 50 };
  void **keys = f->roots[0] = new_vector(f, COUNT);
  void **table = f->roots[1] = new_vector(f, COUNT);
  for (size_t i = 0; i < COUNT; i++)
    neap_store(f->mutator, &keys[COUNT - 1 - i], new_node(f, i));
  for (size_t i = 0; i < COUNT; i++)
    neap_store(f->mutator, &table[i], neap_ephemeron_new(f->mutator, keys[i], new_node(f, i)));
  f->roots[2] = neap_ephemeron_new(f->mutator, path, new_node(f, 0));
  take(f);
  for (size_t i = 0; i < COUNT; i++) {
    void *value = neap_ephemeron_value(f->mutator, table[i]);
    assert_ptr_equal(node_of(f, value)->retainer, node_of(f, keys[i]));
    assert_true(edge_of(f, table[i], keys[i])->weak && edge_of(f, table[i], value)->weak);
  }
  assert_false(edge_of(f, f->roots[2], neap_ephemeron_value(f->mutator, f->roots[2]))->weak);
  assert_int_equal(orphans(), 0);
}

static void any_name_stays_text(void **state) {
  fixture *f = *state;
  const char *name = "a\"\\\n]<\xc3\xa9\xf0\x9f\x8c\x8a\xff\xed\xa0\x80\xc0\xaf\xe2\x82";
  f->roots[0] =
      neap_alloc(f->mutator, register_type(f, &(neap_type_info){.name = name, .size = 8}));
  take(f);
  assert_string_equal(node_of(f, f->roots[0])->name,
                      "a\\u0022\\u005c\\u000a\\u005d\\u003c\\u00e9\\ud83c\\udf0a"
                      "\\ufffd\\ufffd\\ufffd\\ufffd\\ufffd\\ufffd\\ufffd\\ufffd");
}

static void trace_outside(void *object, neap_visitor *visitor, void *slot) {
  (void)object;
  neap_visit(visitor, slot, 1);
}

static int fail_in_a_pause(fixture *f) {
  return NP_GET(f->heap->world.conductor) ? EDEADLK : 0;
}

static void trace_callbacks_give_edges_and_nothing_is_written_in_the_pause(void **state) {
  fixture *f = *state;
  static void *outside;
  f->roots[0] = neap_alloc(
      f->mutator,
      register_type(f, &(neap_type_info){.size = 8, .trace = trace_outside, .data = &outside}));
  outside = new_node(f, 0);
  grow(f, 1, 20000);
  before_write = fail_in_a_pause;
  take(f);
  before_write = NULL;
  assert_ptr_equal(node_of(f, outside)->retainer, node_of(f, f->roots[0]));
}

static void an_object_keeps_its_id(void **state) {
  fixture *f = *state;
  node *kept = f->roots[0] = new_node(f, 0);
  assert_int_equal(id_of(f, kept), 0);
  take(f);
  uint64_t id = id_of(f, kept);
  assert_string_equal(node_with_id(&file, id)->name, "node");
  assert_int_equal(id_of(f, (char *)kept + sizeof *kept - 1), id);
  assert_int_equal(id_of(f, NULL) | id_of(f, path) | id_of(f, kept + 1), 0);
  grow(f, 1, 3000);
  collect_both(f);
  assert_int_equal(id_of(f, f->roots[1]), 0);
  take(f);
  assert_int_equal(id_of(f, kept), id);

  neap_snapshot_forget_ids(f->mutator);
  assert_int_equal(id_of(f, kept), 0);
  collect_both(f);
  take(f);
  assert_at_least(id_of(f, kept), id + 3000);
}

static void a_new_object_never_inherits_an_id(void **state) {
  fixture *f = *state;
  grow(f, 0, 2);
  node *dead = f->roots[0];
  take(f);
  uint64_t id = id_of(f, dead);
  f->roots[0] = dead->next;
  collect(f, NEAP_FULL);
  UNTIL(f->roots[1] == dead) {
    f->roots[1] = new_node(f, 0);
  }
  assert_int_equal(id_of(f, dead), 0);
  take(f);
  assert_true(id_of(f, dead) > id);
}

/* Hangs part of a list from an object that is newer than the snapshot, while that is being written.
 */
static gate hiding;
static bool hide_list(worker *self) {
  AWAIT(self->mutator, hiding.held > 0);
  void **anchor = self->data;
  node *newer = node_new(self->mutator, self->f->node_type, 0);
  newer->next = *anchor;
  neap_store(self->mutator, anchor, newer);
  hiding.shut = false;
  return true;
}

static int wait_for_hiding(fixture *f) {
  (void)f;
  gate_pass(&hiding);
  return 0;
}

static void what_only_a_newer_object_holds_is_unattributed(void **state) {
  fixture *f = *state;
  grow(f, 0, 30000); /* the first write comes long before the walk gets to the end */
  node *anchor = f->roots[0];
  while (anchor->id > 1000)
    anchor = anchor->next;
  node *hidden = anchor->next;
  hiding = (gate){.shut = true};
  before_write = wait_for_hiding;
  worker hider;
  workers_start(f, &hider, 1, hide_list, &anchor->next);
  take(f);
  before_write = NULL;
  workers_join(&hider, 1);
  assert_int_equal(count_named(&file, "node"), 30000);
  assert_int_equal(orphans(), 1);
  assert_string_equal(node_of(f, hidden)->retainer->name, "(Unattributed)");
}

static bool rewire_until_stopped(worker *self) {
  fixture *f = self->f;
  void **slots = self->data;
  for (size_t i = 0; !self->stop; i++) {
    node *made = node_new(self->mutator, f->mortal_type, TRACKED_IDS);
    made->next = i % 8 ? neap_load(&slots[i * 7 % 64]) : NULL;
    neap_store(self->mutator, &slots[i % 64], made);
    neap_handle_free(self->mutator, neap_handle_new(self->mutator, made));
    if (neap_snapshot_id(self->mutator, made) != 0)
      return false;
    if (i % 64 == 0)
      relax(self->mutator);
  }
  return true;
}

static void the_file_is_whole_while_other_threads_run(void **state) {
  fixture *f = *state;
  grow(f, 0, 10000);
  worker workers[2];
  workers_start(f, workers, LENGTH(workers), rewire_until_stopped, f->roots[1] = new_vector(f, 64));
  for (size_t i = 0; i < 5; i++) {
    take(f);
    assert_int_equal(count_named(&file, "node"), 10000);
  }
  workers_join(workers, LENGTH(workers));
}

static bool write_while_cancelled(worker *self) {
  pthread_cancel(pthread_self());
  return neap_snapshot_write(self->mutator, path, NULL);
}

static void writing_is_no_cancellation_point(void **state) {
  worker cancelled;
  workers_start(*state, &cancelled, 1, write_while_cancelled, NULL);
  workers_join(&cancelled, 1);
}

static size_t files_in_folder(void) {
  glob_t found = {0};
  glob(path_in(folder, "*"), 0, NULL, &found); /* NOLINT(concurrency-mt-unsafe): one caller */
  size_t count = found.gl_pathc;
  globfree(&found);
  return count;
}

static size_t writes_left;
static int fill_the_disk(fixture *f) {
  (void)f;
  return writes_left-- == 0 ? ENOSPC : 0;
}

static void a_failure_at_any_write_leaves_the_earlier_file_whole(void **state) {
  fixture *f = *state;
  write_file(path, "earlier");
  grow(f, 0, 20000);
  size_t descriptors = descriptor_count();
  size_t failures = 0;
  neap_error error;
  before_write = fill_the_disk;
  for (writes_left = 0; !neap_snapshot_write(f->mutator, path, &error); writes_left = ++failures) {
    assert_int_equal(error.code, ENOSPC);
    assert_contains(error.message, "heap.heapsnapshot\": No space left");
    char *text = read_file(path);
    assert_string_equal(text, "earlier");
    free(text);
    assert_int_equal(files_in_folder(), 1);
    assert_int_equal(id_of(f, f->roots[0]), 0);
  }
  before_write = NULL;
  assert_at_least(failures, 4);
  assert_int_equal(descriptor_count(), descriptors);
  snapshot_free(&file);
  file = snapshot_read(path);
}

static int error_for(fixture *f, const char *target) {
  neap_error error;
  assert_false(neap_snapshot_write(f->mutator, target, NULL));
  assert_false(neap_snapshot_write(f->mutator, target, &error));
  return error.code;
}

static void bad_requests_get_errors(void **state) {
  fixture *f = *state;
  assert_int_equal(error_for(f, NULL), EINVAL);
  assert_int_equal(error_for(f, ""), ENOENT);
  assert_int_equal(error_for(f, path_in(folder, "missing/heap")), ENOENT);
  assert_int_equal(error_for(f, folder), EISDIR);
  assert_int_equal(mkfifo(path_in(folder, "pipe"), 0600), 0);
  assert_int_equal(error_for(f, path_in(folder, "pipe")), ENOTSUP);
  assert_int_equal(unlink(path_in(folder, "pipe")), 0);
  neap_defer_begin(f->mutator);
  assert_int_equal(error_for(f, path), EDEADLK);
  neap_defer_end(f->mutator);
}

static void a_link_is_followed(void **state) {
  fixture *f = *state;
  write_file(path, "earlier");
  assert_int_equal(symlink(path, path_in(folder, "link")), 0);
  assert_true(neap_snapshot_write(f->mutator, path_in(folder, "link"), NULL));
  snapshot_free(&file);
  file = snapshot_read(path);
  assert_int_equal(unlink(path_in(folder, "link")), 0);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      WITH(an_empty_heap_has_only_its_groups, ""),
      EVERY_MODE(each_live_object_is_one_node),
      BOTH_WAYS(roots_are_grouped_by_kind, ""),
      SCANNED(a_local_variable_is_a_root, ""),
      WITH(a_coroutine_holds_its_object, ""),
      WITH(fields_have_names_and_weak_edges_are_weak, ""),
      WITH(an_ephemeron_s_value_is_held_by_its_key, ""),
      WITH(any_name_stays_text, ""),
      CONFIGURED(trace_callbacks_give_edges_and_nothing_is_written_in_the_pause, "no barriers",
                 .no_barriers = true, .precise_stacks = true),
      EVERY_MODE(an_object_keeps_its_id),
      BOTH_WAYS(a_new_object_never_inherits_an_id, ""),
      WITH(what_only_a_newer_object_holds_is_unattributed, ""),
      EVERY_MODE(the_file_is_whole_while_other_threads_run),
      WITH(a_failure_at_any_write_leaves_the_earlier_file_whole, ""),
      WITH(bad_requests_get_errors, ""),
      WITH(writing_is_no_cancellation_point, ""),
      WITH(a_link_is_followed, ""),
  };
  if (scratch_set_up(&folder) != 0)
    return 1;
  path = strdup(path_in(folder, "heap.heapsnapshot"));
  int failed = RUN_SUITE(tests, argc, argv);
  snapshot_free(&file);
  free(path);
  return scratch_tear_down(&folder) != 0 || failed != 0;
}
