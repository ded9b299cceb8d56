/* Threads, and channels between them. Whatever may wait for another thread to run Ebb code waits
 * inside neap_blocking, so that collections go on without it. */
#include "code.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

/* Objects never move, so they can hold the system's own. */
typedef struct {
  pair *first, *last;   /* the messages, linked by cdr. Under `lock` */
  pthread_mutex_t lock; /* never held across a safepoint */
  sem_t messages;
} channel;

/* Until the new thread attaches, its stack is no root: a handle carries its objects over. */
typedef struct {
  ebb_machine *machine;
  uint32_t line;
  neap_handle *task; /* (procedure . channel for the result) */
} launch;

static value new_channel(ebb_thread *thread) {
  channel *fresh = new_object(thread, CHANNEL_TYPE);
  pthread_mutex_init(&fresh->lock, NULL);
  sem_init(&fresh->messages, 0, 0);
  return box(fresh, CHANNEL);
}

/* A destructor is enough here: this is quick, cannot fail, and touches no other object. */
static void destroy_channel(void *object, void *data) {
  (void)data;
  channel *dead = object;
  pthread_mutex_destroy(&dead->lock);
  sem_destroy(&dead->messages);
}

static void enqueue(ebb_thread *thread, channel *to, value message) {
  pair *cell = unbox(ebb_cons(thread, message, 0));
  pthread_mutex_lock(&to->lock);
  neap_store(thread->mutator, to->last ? (void *)&to->last->cdr : &to->first, cell);
  neap_store(thread->mutator, &to->last, cell);
  pthread_mutex_unlock(&to->lock);
  sem_post(&to->messages);
}

static void *wait_for_message(void *messages) {
  while (sem_wait(messages) != 0 && errno == EINTR)
    continue;
  return NULL;
}

static value dequeue(ebb_thread *thread, channel *from) {
  if (sem_trywait(&from->messages) != 0)
    neap_blocking(thread->mutator, wait_for_message, &from->messages);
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

void ebb_attach(ebb_thread *thread) {
  thread->mutator = neap_attach(thread->machine->heap);
  if (!thread->mutator)
    ebb_fail_system(thread, "cannot attach", "a thread");
}

static void *run_thread(void *argument) {
  launch start = *(launch *)argument;
  free(argument);
  ebb_thread thread = {.machine = start.machine, .line = start.line};
  ebb_attach(&thread);
  value task = from_word(neap_handle_get(start.task));
  enqueue(&thread, unbox(cdr(task)), ebb_execute(&thread, car(task)));
  neap_handle_free(thread.mutator, start.task);
  neap_detach(thread.mutator);
  count_thread(start.machine, false);
  return NULL;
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
  neap_blocking(thread->mutator, wait_until_alone, thread->machine);
}

DEFINE_PRIMITIVE(spawn) {
  expect(thread, args[0], CLOSURE);
  value result = new_channel(thread);
  neap_handle *task = neap_handle_new(thread->mutator, to_word(ebb_cons(thread, args[0], result)));
  launch *start = allocated(thread, malloc(sizeof *start));
  *start = (launch){thread->machine, thread->line, allocated(thread, task)};
  count_thread(thread->machine, true);
  pthread_t id;
  errno = pthread_create(&id, NULL, run_thread, start);
  if (errno != 0)
    ebb_fail_system(thread, "cannot start", "a thread");
  pthread_detach(id);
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
