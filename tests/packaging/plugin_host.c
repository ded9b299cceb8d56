/* Loads the library named by its argument, uses it through the exported forms of the inline
 * functions, and unloads it. Then it does what would call into unmapped code if a hook had been
 * left behind: it lets a thread that used the library exit, and it forks. */
#include <neap/neap.h>

#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALL(library, name) (__extension__(__typeof__(name) *) find(library, #name))

static void *find(void *library, const char *name) {
  void *function = dlsym(library, name);
  if (!function)
    errx(1, "%s is not exported", name);
  return function;
}

static void look(const neap_cell *cell, void *size) {
  *(size_t *)size = cell->size;
}

static void *load_use_and_unload(void *path) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    errx(1, "%s", dlerror());
  neap_heap *heap = CALL(library, neap_heap_create)(NULL, NULL);
  neap_type_info info = {.name = "box", .size = 16};
  const neap_type *type = CALL(library, neap_type_register)(heap, &info, NULL);
  neap_mutator *me = CALL(library, neap_attach)(heap);

  long *box = CALL(library, neap_alloc)(me, type);
  *box = 42;
  CALL(library, neap_collect)(me, NEAP_REDUCE);
  size_t size = 0;
  /* Inspecting registers this thread with liburcu, which then has an exit hook of its own. */
  if (!CALL(library, neap_inspect)(heap, box, look, &size) || size != 16 || *box != 42)
    errx(1, "a live object was lost");

  CALL(library, neap_detach)(me);
  CALL(library, neap_heap_destroy)(heap);
  if (dlclose(library))
    errx(1, "%s", dlerror());
  return NULL;
}

int main(int argc, char **argv) {
  if (argc != 2)
    errx(2, "usage: plugin_host LIBRARY");
  for (int round = 0; round < 3; round++) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, load_use_and_unload, argv[1]) || pthread_join(thread, NULL))
      errx(1, "cannot run a thread");
    pid_t child = fork();
    if (child == 0)
      _exit(0);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
      errx(1, "fork failed after dlclose");
  }
  return 0;
}
