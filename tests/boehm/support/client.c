#include "tests/boehm/support/client.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GARBAGE_ITEMS = 256, BALLAST_ITEMS = 50000, JUGGLED_COLLECTIONS = 3 };

void fail(const char *file, int line, const char *condition) {
  fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
  abort();
}

void run(const char *name, void (*test)(void)) {
  puts(name);
  fflush(stdout);
  test();
}

item *new_item(uintptr_t id) {
  item *object = GC_NEW(item);
  CHECK(object && !object->next && !object->id && !object->inverse);
  object->id = id;
  object->inverse = ~id;
  return object;
}

bool is_item(const item *object, uintptr_t id) {
  return object && object->id == id && object->inverse == ~id;
}

bool is_filled(const void *start, int byte, size_t bytes) {
  const unsigned char *first = start;
  return bytes == 0 || (*first == byte && memcmp(first, first + 1, bytes - 1) == 0);
}

watch *new_watch(void) {
  static watch groups[64];
  static atomic_size_t used;
  size_t index = used++;
  CHECK(index < COUNT(groups));
  return &groups[index];
}

void *watched(watch *group, void *object) {
  CHECK(object && group->count < WATCHED);
  void **link = &group->links[group->count++];
  *link = group;
  CHECK(GC_general_register_disappearing_link(link, object) == GC_SUCCESS);
  return object;
}

watch *fill(item **slots, size_t count) {
  watch *group = new_watch();
  for (size_t i = 0; i < count; i++)
    slots[i] = watched(group, new_item(i));
  return group;
}

static size_t count_deaths(const watch *group) {
  CHECK(group->count > 0);
  collect();
  size_t deaths = 0;
  for (size_t i = 0; i < group->count; i++)
    deaths += !group->links[i];
  return deaths;
}

bool all_live(const watch *group) {
  return count_deaths(group) == 0;
}

bool most_die(const watch *group) {
  return count_deaths(group) > group->count * 3 / 4;
}

__attribute__((noinline)) static void clear_stack(void) {
  char frame[16 * KIB];
  explicit_bzero(frame, sizeof frame);
}

void collect(void) {
  clear_stack();
  GC_gcollect();
}

/* The larger object brings on the next collection sooner than items alone would. */
void make_garbage(void) {
  for (size_t i = 0; i < GARBAGE_ITEMS; i++)
    new_item(UINTPTR_MAX);
  for (size_t i = 0; i < GARBAGE_ITEMS / 16; i++)
    CHECK(GC_MALLOC_ATOMIC(1000));
}

void churn(unsigned collections) {
  for (GC_word end = GC_get_gc_no() + collections; GC_get_gc_no() < end;)
    make_garbage();
}

void keep_ballast(void) {
  static item *volatile ballast;
  for (size_t i = 0; i < BALLAST_ITEMS; i++) {
    item *link = new_item(i);
    link->next = ballast;
    ballast = link;
  }
}

/* Slot i and carrier i each hold an item with that id, and exchange them. A collector that reads
 * one before an exchange and the other after it, and neither again, sees one of the items twice. */
void juggle(item **slots, size_t count, size_t stride) {
  item **carriers = GC_MALLOC(count * sizeof(item *));
  CHECK(carriers && count > 0);
  for (size_t i = 0; i < count; i++) {
    slots[i * stride] = new_item(i);
    carriers[i] = new_item(i);
  }
  size_t step = 0;
  for (GC_word end = GC_get_gc_no() + JUGGLED_COLLECTIONS; GC_get_gc_no() < end; make_garbage())
    for (size_t last = step + 32; step < last; step++) {
      size_t i = step * 7919 % count;
      item *taken = slots[i * stride];
      CHECK(is_item(taken, i));
      slots[i * stride] = step % 5 ? carriers[i] : new_item(i);
      carriers[i] = taken;
    }
  churn(1);
  for (size_t i = 0; i < count; i++) {
    CHECK(is_item(slots[i * stride], i) && is_item(carriers[i], i));
    slots[i * stride] = NULL;
  }
}

pthread_t start_thread(void *(*function)(void *), void *argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, function, argument) == 0);
  return thread;
}

void *join_thread(pthread_t thread) {
  void *result;
  CHECK(pthread_join(thread, &result) == 0);
  return result;
}

void await_count(const atomic_uint *counter, unsigned wanted) {
  while (*counter < wanted)
    sched_yield();
}

void await_exit(const atomic_int *id) {
  while (!*id || tgkill(getpid(), *id, 0) == 0)
    sched_yield();
}

void in_child(void (*work)(void)) {
  pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    work();
    _exit(0);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}
