/* Threads, and channels between them. Whatever may wait for another thread to run Ebb code waits
 * inside neap_blocking, so that collections go on without it. */
#include "code.h"

#include <errno.h>
#include <stdlib.h>

/* Objects never move, so they can hold the system's own. */
typedef struct {
  pair *first, *last;   /* the messages, linked by cdr. Under `lock` */
  pthread_mutex_t lock; /* never held across a safepoint */
  pthread_cond_t changed;
  size_t unclaimed; /* messages that no receiver has been promised. Under `lock` */
} channel;

/* A thread that waits for a message, listed so that another's error can wake it. */
typedef struct receiver {
  ebb_machine *machine;
  channel *from;
  bool claimed;
  LIST_ENTRY(receiver) link;
} receiver;

/* Until the new thread attaches, its stack is no root: a handle carries its objects over. */
typedef struct {
  ebb_thread thread;
  neap_handle *task; /* (procedure . channel for the result) */
} launch;

static value new_channel(ebb_thread *thread) {
  channel *fresh = new_object(thread, CHANNEL_TYPE);
  pthread_mutex_init(&fresh->lock, NULL);
  pthread_cond_init(&fresh->changed, NULL);
  return box(fresh, CHANNEL);
}

/* A destructor is enough here: this is quick, cannot fail, and touches no other object. */
static void destroy_channel(void *object, void *data) {
  (void)data;
  channel *dead = object;
  pthread_mutex_destroy(&dead->lock);
  pthread_cond_destroy(&dead->changed);
}

static void enqueue(ebb_thread *thread, channel *to, value message) {
  pair *cell = unbox(ebb_cons(thread, message, 0));
  pthread_mutex_lock(&to->lock);
  neap_store(thread->mutator, to->last ? (void *)&to->last->cdr : &to->first, cell);
  neap_store(thread->mutator, &to->last, cell);
  to->unclaimed++;
  pthread_mutex_unlock(&to->lock);
  pthread_cond_signal(&to->changed);
}

static bool claim_message(const ebb_machine *machine, channel *from, bool may_wait) {
  pthread_mutex_lock(&from->lock);
  while (may_wait && from->unclaimed == 0 && !has_failed(machine))
    pthread_cond_wait(&from->changed, &from->lock);
  bool claimed = from->unclaimed > 0;
  from->unclaimed -= claimed;
  pthread_mutex_unlock(&from->lock);
  return claimed;
}

static void *wait_for_message(void *argument) {
  receiver *self = argument;
  ebb_machine *machine = self->machine;
  pthread_mutex_lock(&machine->threads_lock);
  LIST_INSERT_HEAD(&machine->receivers, self, link);
  pthread_mutex_unlock(&machine->threads_lock);
  self->claimed = claim_message(machine, self->from, true);
  pthread_mutex_lock(&machine->threads_lock);
  LIST_REMOVE(self, link);
  pthread_mutex_unlock(&machine->threads_lock);
  return NULL;
}

/* `failed` is set by now. A receiver that is not listed yet will see that before it waits. */
void ebb_wake_receivers(ebb_machine *machine) {
  pthread_mutex_lock(&machine->threads_lock);
  for (receiver *at = LIST_FIRST(&machine->receivers); at; at = LIST_NEXT(at, link)) {
    pthread_mutex_lock(&at->from->lock);
    pthread_cond_broadcast(&at->from->changed);
    pthread_mutex_unlock(&at->from->lock);
  }
  pthread_mutex_unlock(&machine->threads_lock);
}

static value dequeue(ebb_thread *thread, channel *from) {
  receiver self = {thread->machine, from, claim_message(thread->machine, from, false), {0}};
  if (!self.claimed)
    neap_blocking(thread->mutator, wait_for_message, &self);
  if (!self.claimed)
    ebb_stop(thread);
  pthread_mutex_lock(&from->lock);
  const pair *cell = from->first;
  neap_store_word(thread->mutator, &from->first, cell->cdr);
  if (cell == from->last)
    neap_store(thread->mutator, &from->last, NULL);
  pthread_mutex_unlock(&from->lock);
  return cell->car;
}

static void count_thread(ebb_machine *machine, bool started) {
  pthread_mutex_lock(&machine->threads_lock);
  if (started)
    machine->thread_count++;
  else if (--machine->thread_count == 0)
    pthread_cond_signal(&machine->thread_ended);
  pthread_mutex_unlock(&machine->threads_lock);
}

static void run_task(ebb_thread *thread, const void *task) {
  thread->mutator = neap_attach(thread->machine->heap);
  if (!thread->mutator) /* the handle then lasts as long as the heap */
    ebb_fail_system(thread, "cannot attach", "a thread");
  value parts = from_word(neap_handle_get(task));
  ebb_begin_call(thread, car(parts));
  enqueue(thread, unbox(cdr(parts)), ebb_finish_call(thread, 0));
  ebb_coroutines_abandon(thread);
}

static void *run_thread(void *argument) {
  launch start = *(launch *)argument;
  free(argument);
  ebb_thread *thread = &start.thread;
  ebb_try(thread, run_task, start.task);
  ebb_scratch_free(thread);
  if (thread->mutator) {
    neap_handle_free(thread->mutator, start.task);
    neap_detach(thread->mutator);
  }
  count_thread(thread->machine, false);
  return NULL;
}

/* Returns 0 or an errno value. */
static int start_thread(const ebb_thread *parent, neap_handle *task) {
  launch *start = malloc(sizeof *start);
  if (!start)
    return ENOMEM;
  *start = (launch){{.machine = parent->machine, .line = parent->line}, task};
  count_thread(parent->machine, true);
  parent->machine->has_spawned = true;
  pthread_t id;
  int error = pthread_create(&id, NULL, run_thread, start);
  if (error == 0)
    return pthread_detach(id);
  count_thread(parent->machine, false);
  free(start);
  return error;
}

static void *wait_until_alone(void *argument) {
  ebb_machine *machine = argument;
  pthread_mutex_lock(&machine->threads_lock);
  while (machine->thread_count > 0)
    pthread_cond_wait(&machine->thread_ended, &machine->threads_lock);
  pthread_mutex_unlock(&machine->threads_lock);
  return NULL;
}

void ebb_wait_for_threads(ebb_thread *thread) {
  if (!thread->machine->has_spawned)
    return;
  neap_blocking(thread->mutator, wait_until_alone, thread->machine);
  thread->machine->has_spawned = false;
}

DEFINE_PRIMITIVE(spawn) {
  expect(thread, args[0], CLOSURE);
  value result = new_channel(thread);
  neap_handle *task = neap_handle_new(thread->mutator, to_word(ebb_cons(thread, args[0], result)));
  int error = start_thread(thread, allocated(thread, task));
  if (error != 0) {
    neap_handle_free(thread->mutator, task);
    errno = error;
    ebb_fail_system(thread, "cannot start", "a thread");
  }
  return result;
}

DEFINE_PRIMITIVE(make_channel) {
  return new_channel(thread);
}

DEFINE_PRIMITIVE(send_message) {
  enqueue(thread, expect(thread, args[0], CHANNEL), args[1]);
  return args[1];
}

DEFINE_PRIMITIVE(receive_message) {
  return dequeue(thread, expect(thread, args[0], CHANNEL));
}

static const module_type types[] = {
    {CHANNEL_TYPE,
     {.name = "channel",
      .size = sizeof(channel),
      .refs = NEAP_SLOT(channel, first) | NEAP_SLOT(channel, last),
      .destroy = destroy_channel}},
    {0},
};

static const primitive primitives[] = {
    {"spawn", 1, 1, spawn},
    {"make-channel", 0, 0, make_channel},
    {"send", 2, 2, send_message},
    {"receive", 1, 1, receive_message},
    {0},
};

const module ebb_threads = {types, primitives};
