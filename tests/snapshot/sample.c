/* Writes the snapshot that check.js expects: a cache that leaks sessions. */
#include <neap/neap.h>
#include <stdio.h>

enum { SESSIONS = 1000, PAYLOAD_BYTES = 64 };

typedef struct session {
  struct session *older;
  void *payload;
} session;

typedef struct {
  session *newest;
  session *last_used; /* weak */
} cache;

static void fill(neap_heap *heap, neap_mutator *mutator) {
  const neap_field cache_fields[] = {{"newest", offsetof(cache, newest)},
                                     {"last_used", offsetof(cache, last_used)}};
  const neap_field session_fields[] = {{"older", offsetof(session, older)},
                                       {"payload", offsetof(session, payload)}};
  const neap_type_info infos[] = {
      {.name = "Cache",
       .size = sizeof(cache),
       .refs = NEAP_SLOT(cache, newest),
       .weak_refs = NEAP_SLOT(cache, last_used),
       .fields = cache_fields,
       .field_count = 2},
      {.name = "Session",
       .size = sizeof(session),
       .refs = NEAP_SLOT(session, older) | NEAP_SLOT(session, payload),
       .fields = session_fields,
       .field_count = 2},
      {.name = "\"edges\":[1],\\\n</script>\xc3\xa9\xf0\x9f\x8c\x8a\xff", .size = PAYLOAD_BYTES}};
  const neap_type *types[3];
  for (size_t i = 0; i < 3; i++)
    types[i] = neap_type_register(heap, &infos[i], NULL);

  cache *sessions = neap_alloc(mutator, types[0]);
  neap_handle_new(mutator, sessions);
  for (size_t i = 0; i < SESSIONS; i++) {
    neap_alloc(mutator, types[1]); /* garbage */
    session *added = neap_alloc(mutator, types[1]);
    added->older = sessions->newest;
    neap_store(mutator, &sessions->newest, added);
    neap_store(mutator, &added->payload, neap_alloc(mutator, types[2]));
    if (i == 0)
      neap_store(mutator, &sessions->last_used, added);
  }
}

int main(int argc, char **argv) {
  neap_error error = {.message = "usage: snapshot_sample PATH"};
  neap_heap *heap =
      argc == 2 ? neap_heap_create(&(neap_config){.precise_stacks = true}, &error) : NULL;
  bool written = false;
  if (heap) {
    neap_mutator *mutator = neap_attach(heap);
    fill(heap, mutator);
    written = neap_snapshot_write(mutator, argv[1], &error);
    neap_detach(mutator);
    neap_heap_destroy(heap);
  }
  if (!written)
    fprintf(stderr, "%s\n", error.message);
  return !written;
}
