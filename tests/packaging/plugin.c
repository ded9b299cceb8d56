/* A plugin that contains its own libneap.a, and exports only this function. */
#include <neap/neap.h>

#include <pthread.h>
#include <stdlib.h>

static neap_heap *heap;
static const neap_type *type;

static void create(void) {
  heap = neap_heap_create(&(neap_config){.options = "continuous=on"}, NULL);
  type = neap_type_register(heap, &(neap_type_info){.name = "page", .size = 1024}, NULL);
}

/* Makes garbage, and calls `meanwhile` while it is attached and running. */
void plugin_run(void (*meanwhile)(void));
void plugin_run(void (*meanwhile)(void)) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, create);
  neap_mutator *me = neap_attach(heap);
  long *kept = neap_alloc(me, type);
  *kept = 42;
  for (int i = 0; i < 200; i++)
    neap_inspect(heap, neap_alloc(me, type), NULL, NULL);
  if (meanwhile)
    meanwhile();
  neap_collect(me, NEAP_REDUCE);
  if (*kept != 42)
    abort();
  neap_detach(me);
}
