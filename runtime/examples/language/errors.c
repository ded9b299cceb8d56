/* An error is a longjmp to the thread's ebb_try. Neap allows that from anywhere but inside
 * neap_blocking or a deferral. Nothing fails while it holds a lock or owns memory from malloc. */
#include "code.h"

#include <errno.h>
#include <stdarg.h>

void ebb_try(ebb_thread *thread, ebb_work *work, const void *data) {
  jmp_buf recovery;
  thread->recovery = &recovery;
  if (setjmp(recovery) == 0) {
    work(thread, data);
  } else {
    thread->primitive = NULL;
    ebb_coroutines_abandon(thread);
  }
  thread->recovery = NULL;
}

void ebb_stop(const ebb_thread *thread) {
  longjmp(*thread->recovery, 1);
}

/* Of several threads that fail, the first one reports. */
void ebb_fail(const ebb_thread *thread, const char *format, ...) {
  ebb_machine *machine = thread->machine;
  if (atomic_exchange(&machine->failed, true))
    ebb_stop(thread);
  char reason[sizeof machine->error.message];
  va_list args;
  va_start(args, format);
  vsnprintf(reason, sizeof reason, format, args);
  va_end(args);
  char line[16] = "";
  if (thread->line != 0)
    snprintf(line, sizeof line, ":%u", thread->line);
  char *message = machine->error.message;
  if (snprintf(message, sizeof reason, "%s%s: %s%s%s", machine->options.name, line,
               thread->primitive ? thread->primitive : "", thread->primitive ? ": " : "",
               reason) >= (int)sizeof reason)
    memcpy(message + sizeof reason - sizeof "...", "...", sizeof "...");
  if (machine->options.on_error)
    machine->options.on_error(message, machine->options.data);
  ebb_wake_receivers(machine);
  ebb_stop(thread);
}

void ebb_fail_system(const ebb_thread *thread, const char *failure, const char *what) {
  char reason[100];
  ebb_fail(thread, "%s %s: %s", failure, what, strerror_r(errno, reason, sizeof reason));
}

void ebb_fail_expecting(ebb_thread *thread, const char *wanted, value found) {
  const scratch_text *text = ebb_print(thread, &found, 1, true);
  ebb_fail(thread, "expected %.200s, not %.200s%s", wanted, text->bytes,
           text->length > 200 ? "..." : "");
}

void ebb_fail_kind(ebb_thread *thread, value_kind wanted, value found) {
  static const char *const names[] = {
      [PAIR] = "a pair",           [STRING] = "a string",     [SYMBOL] = "a name",
      [VECTOR] = "a vector",       [WEAK_MAP] = "a weak map", [CLOSURE] = "a procedure",
      [COROUTINE] = "a coroutine", [CHANNEL] = "a channel",   [FILE_PORT] = "a file",
      [NUMBER] = "a number"};
  ebb_fail_expecting(thread, names[wanted], found);
}
