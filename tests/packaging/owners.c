/* Keeps objects that own malloc memory in a local array only, collects, and exits with the heap
 * still there. With an argument it also leaks. It is for SafeStack, which moves the array off the
 * stack, and for LeakSanitizer. */
#include <neap/neap.h>

#include <err.h>
#include <stdlib.h>

enum { COUNT = 1000 };

static neap_heap *heap;

static void destroy(void *object, void *data) {
  (void)object, (void)data;
  errx(1, "a live object was destroyed");
}

int main(int argc, char **argv) {
  (void)argv;
  heap = neap_heap_create(NULL, NULL);
  const neap_type *type =
      neap_type_register(heap, &(neap_type_info){.size = sizeof(void *), .destroy = destroy}, NULL);
  neap_mutator *me = neap_attach(heap);
  void **owners[COUNT];
  for (int i = 0; i < COUNT; i++) {
    owners[i] = neap_alloc(me, type);
    *owners[i] = malloc(100);
  }
  neap_keep_alive(owners);
  neap_collect(me, NEAP_FULL);
  for (int i = 0; i < COUNT; i++) {
    neap_handle_new(me, owners[i]);
    if (argc > 1)
      *owners[i] = NULL;
  }
  return 0;
}
