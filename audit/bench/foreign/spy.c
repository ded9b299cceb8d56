/* Preloaded into a program on Boehm: appends the start and end of each pause to the file "pauses".
 */
#include "audit/bench/clock.h"

#include <fcntl.h>
#include <gc.h>
#include <stdlib.h>
#include <unistd.h>

static int pauses;

static void observe(GC_EventType event) {
  static uint64_t span[2];
  if (event == GC_EVENT_PRE_STOP_WORLD)
    span[0] = now_ns();
  if (event != GC_EVENT_POST_START_WORLD)
    return;
  span[1] = now_ns();
  if (write(pauses, span, sizeof span) != sizeof span)
    abort();
}

__attribute__((constructor)) static void begin(void) {
  pauses = open("pauses", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  GC_set_on_collection_event(observe);
}
