/* What a heap adds to a short process. This worker is started again with one argument, and then
 * either exits at once, or first makes a heap and allocates one object. */
#include "audit/bench/experiments/startup.h"

#include "audit/bench/clock.h"
#include "audit/bench/workloads/programs.h"

#include <spawn.h>
#include <stdlib.h>
#include <sys/single_threaded.h>
#include <sys/wait.h>
#include <unistd.h>

static char empty[] = "--exit", with_heap[] = "--allocate-and-exit";

int startup_run_child(const char *argument) {
  if (strcmp(argument, with_heap) == 0) {
    neap_heap *heap = gc_create_heap();
    gc_type type = gc_register_info(heap, &(neap_type_info){.name = "only", .size = 32, .refs = 1});
    *(volatile uint64_t *)gc_alloc(allocated(neap_attach(heap)), type) = 1;
    return __libc_single_threaded ? 0 : 1;
  }
  return strcmp(argument, empty) == 0 ? 0 : -1;
}

static void *run_child(void *argument) {
  char path[] = "/proc/self/exe";
  pid_t child;
  int status = -1;
  if (posix_spawn(&child, path, NULL, NULL, (char *[]){path, argument, NULL}, environ) == 0)
    waitpid(child, &status, 0);
  bench_check(status == 0, "a short process failed, or started a thread");
  return NULL;
}

static int64_t time_child(bench_thread *thread, char *argument) {
  uint64_t start_ns = now_ns();
  bench_wait(thread, run_child, argument);
  return (int64_t)(now_ns() - start_ns);
}

static int compare(const void *a, const void *b) {
  return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* `size` pairs of them. */
static void run(bench_thread *thread) {
  size_t count = bench_share(thread, thread->request->size);
  int64_t *extra_ns = allocated(calloc(count, sizeof *extra_ns));
  for (size_t i = 0; i < count; i++) {
    extra_ns[i] = time_child(thread, with_heap);
    extra_ns[i] -= time_child(thread, empty);
  }
  qsort(extra_ns, count, sizeof *extra_ns, compare);
  result_metric("extra_ns", extra_ns[count / 2] > 0 ? (uint64_t)extra_ns[count / 2] : 0);
  thread->checksum = count;
  free(extra_ns);
}

const bench_program startup_program = {.name = "startup", .run = run};
