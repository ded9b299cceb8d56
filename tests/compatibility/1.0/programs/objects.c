/* Every field of a config and of a type means what it did, and so do roots and weakness. */
#include "tests/compatibility/1.0/programs/common.h"

#include <poll.h>

static void layouts(void) {
  host h = host_open_exact();
  static const uint64_t word_65[] = {0, 2};
  const struct {
    neap_type_info info;
    size_t slot, other; /* words */
  } shapes[] = {
      {{.name = "fixed", .size = 24, .refs = 4}, 2, 1},
      {{.name = "array", .size = 8, .element_size = 16, .element_refs = 2}, 4, 3},
      {{.name = "wide", .size = 528, .refs_map = word_65}, 65, 1},
      {{.name = "wide array", .element_size = 528, .element_refs_map = word_65}, 66 + 65, 66},
  };
  for (size_t i = 0; i < LENGTH(shapes); i++) {
    const neap_type *type = type_of(h.heap, shapes[i].info);
    node **words = kept(&h, neap_alloc_array(h.me, type, shapes[i].info.element_size ? 2 : 0));
    neap_store(h.me, &words[shapes[i].slot], node_new(&h, i));
    words[shapes[i].other] = node_new(&h, 99);
    CHECK(live_nodes(&h) == i + 1 && words[shapes[i].slot]->number == i);
  }
  neap_type_info raw = {.name = "raw", .size = 16, .no_zeroing = true};
  CHECK(neap_alloc(h.me, type_of(h.heap, raw)) != NULL);
  raw.refs = 1;
  CHECK(!neap_type_register(h.heap, &raw, NULL));
  host_close(&h);
}

static void tagged_words(void) {
  const uint64_t tag = UINT64_C(0xfffc) << 48;
  const uint64_t other_tag = UINT64_C(0xfffd) << 48;
  const uint64_t address = (UINT64_C(1) << 48) - 1;
  host h = host_open((neap_config){
      .tag_mask = ~address, .tag_value = tag, .address_mask = address, .precise_stacks = true});
  node *holder = kept(&h, node_new(&h, 1));
  uintptr_t target = (uintptr_t)node_new(&h, 2);
  neap_store_word(h.me, &holder->next, tag | target);
  CHECK(live_nodes(&h) == 2 && neap_load_word(&holder->next) == (tag | target));
  neap_store_word(h.me, &holder->next, other_tag | target);
  CHECK(live_nodes(&h) == 1);
  host_close(&h);
}

typedef struct {
  node *slot; /* off the heap */
  uint64_t destroyed;
} outside;

static void visit_outside(neap_visitor *visitor, void *data) {
  neap_visit(visitor, &((outside *)data)->slot, 1);
}

static void trace_outside(void *object, neap_visitor *visitor, void *data) {
  (void)object;
  visit_outside(visitor, data);
}

static void record_destruction(void *object, void *data) {
  ((outside *)data)->destroyed += *(uint64_t *)object;
}

static void callbacks_and_roots(void) {
  host h = host_open((neap_config){.precise_stacks = true, .no_barriers = true});
  outside traced = {0};
  outside root = {0};
  neap_type_info info = {.name = "owner",
                         .size = 8,
                         .destroy = record_destruction,
                         .trace = trace_outside,
                         .data = &traced};
  uint64_t *owner = neap_alloc(h.me, type_of(h.heap, info));
  *owner = 7;
  neap_handle *handle = neap_handle_new(h.me, owner);
  CHECK(neap_roots_add(h.me, visit_outside, &root));
  traced.slot = node_new(&h, 1);
  root.slot = node_new(&h, 2);
  CHECK(live_nodes(&h) == 2 && neap_handle_get(handle) == owner && traced.destroyed == 0);

  neap_roots_remove(h.me, visit_outside, &root);
  neap_handle_set(h.me, handle, root.slot);
  CHECK(live_nodes(&h) == 1 && root.slot->number == 2);
  neap_collect(h.me, NEAP_FULL);
  CHECK(traced.destroyed == 7);
  neap_handle_free(h.me, handle);
  CHECK(live_nodes(&h) == 0);
  host_close(&h);
}

static void weakness(void) {
  host h = host_open_exact();
  neap_type_info info = {
      .name = "table", .size = 8, .weak_refs = 1, .element_size = 8, .element_weak_refs = 1};
  node **table = kept(&h, neap_alloc_array(h.me, type_of(h.heap, info), 1));
  node *key = node_new(&h, 1);
  neap_handle *handle = neap_handle_new(h.me, key);
  neap_store(h.me, &table[0], key);
  neap_store(h.me, &table[1], key);
  neap_weak *weak = kept(&h, neap_weak_new(h.me, key));
  neap_ephemeron *entry = kept(&h, neap_ephemeron_new(h.me, key, node_new(&h, 2)));

  CHECK(live_nodes(&h) == 2 && neap_weak_get(h.me, weak) == key);
  CHECK(neap_weak_load(h.me, &table[0]) == key && !neap_weak_cleared(&table[1]));
  CHECK(neap_ephemeron_key(h.me, entry) == key && !neap_ephemeron_cleared(entry));
  CHECK(((node *)neap_ephemeron_value(h.me, entry))->number == 2);
  neap_handle_free(h.me, handle);
  CHECK(live_nodes(&h) == 0 && !neap_weak_get(h.me, weak));
  CHECK(!neap_weak_load(h.me, &table[0]) && neap_weak_cleared(&table[1]));
  CHECK(neap_ephemeron_cleared(entry) && !neap_ephemeron_value(h.me, entry));
  host_close(&h);
}

static void finalizers(void) {
  host h = host_open_exact();
  struct pollfd queue = {.fd = neap_finalizer_fd(h.heap), .events = POLLIN};
  node *reachable = kept(&h, node_new(&h, 1));
  CHECK(neap_finalizer_add(h.me, reachable) && poll(&queue, 1, 0) == 0);
  node *dropped = node_new(&h, 2);
  CHECK(neap_finalizer_add(h.me, dropped));
  CHECK(live_nodes(&h) == 2 && poll(&queue, 1, 0) == 1);
  CHECK(neap_finalizer_next(h.me) == dropped && dropped->number == 2);
  CHECK(!neap_finalizer_next(h.me));
  neap_finalizer_queue_all(h.me);
  CHECK(neap_finalizer_next(h.me) == reachable);
  host_close(&h);
}

static void drop_hoard(neap_mutator *me, size_t bytes, void *hoard) {
  CHECK(bytes >= 5 * MIB);
  neap_handle_set(me, hoard, NULL);
}

static void limit(void) {
  host h = host_open((neap_config){.options = "heap-limit=8M", .precise_stacks = true});
  const neap_type *bytes = type_of(h.heap, (neap_type_info){.name = "bytes", .element_size = 1});
  neap_handle *hoard = neap_handle_new(h.me, neap_alloc_array(h.me, bytes, 5 * MIB));
  CHECK(neap_handle_get(hoard) && !neap_alloc_array(h.me, bytes, 5 * MIB));
  neap_on_limit(h.heap, drop_hoard, hoard);
  CHECK(neap_alloc_array(h.me, bytes, 5 * MIB) && !neap_handle_get(hoard));
  CHECK(!neap_alloc_array(h.me, bytes, SIZE_MAX));
  host_close(&h);
}

int main(void) {
  layouts();
  tagged_words();
  callbacks_and_roots();
  weakness();
  finalizers();
  limit();
}
