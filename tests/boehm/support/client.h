/* For programs that are compiled with the Boehm collector's headers and run on either library.
 *
 * Both read stacks conservatively, so a test may require that all of its objects lived, but only
 * that most of them died. */
#ifndef NP_TESTS_BOEHM_CLIENT_H
#define NP_TESTS_BOEHM_CLIENT_H

#include <gc/gc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define RUN(test) run(#test, test)

_Noreturn void fail(const char *file, int line, const char *condition);
void run(const char *name, void (*test)(void));

/* An object that shows whether its memory has been given to another. */
typedef struct item {
  struct item *next;
  uintptr_t id, inverse;
} item;

item *new_item(uintptr_t id);
bool is_item(const item *object, uintptr_t id);
bool is_filled(const void *start, int byte, size_t bytes);

/* Disappearing links that hold no address, and only tell of deaths. */
enum { WATCHED = 200 };
typedef struct {
  void *links[WATCHED];
  size_t count;
} watch;

watch *new_watch(void);
void *watched(watch *group, void *object);
/* Gives each slot a watched item, whose id is the slot's index. */
watch *fill(item **slots, size_t count);
/* These collect first. */
bool all_live(const watch *group);
bool most_die(const watch *group);

/* A full collection, with no stale words below the caller's frame. */
void collect(void);
/* A little, of the size of items, so that it overwrites any that were lost. */
void make_garbage(void);
/* Makes garbage until it has brought on that many collections. */
void churn(unsigned collections);
/* Live data, so that marking lasts long enough for the program to do something meanwhile. */
void keep_ballast(void);
/* Through several collections, moves the only references to items between the slots and the heap.
 * Every `stride`th slot is used, `count` of them in all. They end up NULL. */
void juggle(item **slots, size_t count, size_t stride);

/* The threads are the collector's: gc.h renames the calls. */
pthread_t start_thread(void *(*function)(void *), void *argument);
void *join_thread(pthread_t thread);
void await_count(const atomic_uint *counter, unsigned wanted);
/* Until a thread has stored its gettid() there, and is gone. */
void await_exit(const atomic_int *id);

/* Forks, and requires that the child succeeds. */
void in_child(void (*work)(void));

#endif
