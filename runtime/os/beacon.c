#include "runtime/os/beacon.h"

#include "runtime/os/sync.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

int np_beacon_open(void) {
  return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

void np_beacon_set(int beacon, bool lit) {
  eventfd_t count;
  int cancellation = np_cancellation_off();
  if (beacon >= 0)
    (void)(lit ? eventfd_write(beacon, 1) : eventfd_read(beacon, &count));
  np_cancellation_restore(cancellation);
}

void np_beacon_close(int beacon) {
  if (beacon >= 0)
    close(beacon);
}

void np_beacon_unshare(int beacon) {
  int fresh = beacon >= 0 ? np_beacon_open() : -1;
  if (fresh >= 0)
    dup3(fresh, beacon, O_CLOEXEC);
  np_beacon_close(fresh);
}
