#include "runtime/os/writes.h"

#include "runtime/os/file.h"
#include "runtime/os/sync.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* The kernel's interface, which older headers lack. */
enum {
  USER_MODE_ONLY = 1,
  PROTECTS_UNPOPULATED = 1 << 13,
  PROTECTS_ASYNCHRONOUSLY = 1 << 15,
  SCAN_PROTECTS = 1,
  SCAN_REFUSES_UNENROLLED = 2,
  PAGE_WAS_WRITTEN = 2
};

typedef struct {
  uint64_t start, end, categories;
} page_run;

typedef struct {
  uint64_t size, flags, start, end, reached, runs, most_runs, most_pages;
  uint64_t inverted, required, any_of, reported;
} scan_request;

#define SCAN_PAGEMAP _IOWR('f', 16, scan_request)

/* Clear of the numbers that programs choose for themselves, yet in a process's first table: to
 * enlarge that takes milliseconds. */
enum { LOWEST_NUMBER = 48, RUNS_PER_SCAN = 256 };

static int adopt(np_descriptor *descriptor, int opened) {
  struct stat status;
  if (opened < 0)
    return errno;
  descriptor->number = fcntl(opened, F_DUPFD_CLOEXEC, LOWEST_NUMBER);
  int result = descriptor->number >= 0 && fstat(opened, &status) == 0 ? 0 : errno;
  np_file_close(opened);
  if (result == 0)
    *descriptor = (np_descriptor){descriptor->number, status.st_dev, status.st_ino};
  return result;
}

static void close_if_ours(const np_descriptor *descriptor) {
  struct stat status;
  if (fstat(descriptor->number, &status) == 0 && status.st_dev == descriptor->device &&
      status.st_ino == descriptor->inode)
    np_file_close(descriptor->number);
}

int np_writes_open(np_write_watch *watch) {
  int cancellation = np_cancellation_off();
  *watch = (np_write_watch){.faults.number = -1, .pagemap.number = -1};
  struct uffdio_api api = {.api = UFFD_API,
                           .features = PROTECTS_UNPOPULATED | PROTECTS_ASYNCHRONOUSLY};
  int result = adopt(&watch->faults, (int)syscall(SYS_userfaultfd, O_CLOEXEC | USER_MODE_ONLY));
  if (result == 0 && ioctl(watch->faults.number, UFFDIO_API, &api) != 0)
    result = errno;
  if (result == 0) /* not "self", which has no memory once the main thread has exited */
    result = adopt(&watch->pagemap, open("/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC));
  np_cancellation_restore(cancellation);
  watch->is_open = true;
  if (result != 0)
    np_writes_close(watch);
  return result;
}

void np_writes_close(np_write_watch *watch) {
  if (!watch->is_open)
    return;
  close_if_ours(&watch->faults);
  close_if_ours(&watch->pagemap);
  watch->is_open = false;
}

static struct uffdio_range range_of(np_pages pages) {
  return (struct uffdio_range){pages.start, pages.end - pages.start};
}

int np_writes_enrol(const np_write_watch *watch, np_pages pages) {
  struct uffdio_register request = {.range = range_of(pages), .mode = UFFDIO_REGISTER_MODE_WP};
  return ioctl(watch->faults.number, UFFDIO_REGISTER, &request) == 0 ? 0 : errno;
}

/* A page that either of these leaves protected costs one fault, and nothing else. */
void np_writes_withdraw(const np_write_watch *watch, np_pages pages) {
  struct uffdio_range range = range_of(pages);
  (void)ioctl(watch->faults.number, UFFDIO_UNREGISTER, &range);
}

void np_writes_unprotect(const np_write_watch *watch, np_pages pages) {
  struct uffdio_writeprotect request = {.range = range_of(pages),
                                        .mode = UFFDIO_WRITEPROTECT_MODE_DONTWAKE};
  (void)ioctl(watch->faults.number, UFFDIO_WRITEPROTECT, &request);
}

bool np_writes_find(const np_write_watch *watch, np_pages pages, bool protects,
                    void (*found)(void *context, np_pages written), void *context) {
  page_run runs[RUNS_PER_SCAN];
  while (pages.start < pages.end) {
    scan_request request = {.size = sizeof request,
                            .flags = SCAN_REFUSES_UNENROLLED | (protects ? SCAN_PROTECTS : 0),
                            .start = pages.start,
                            .end = pages.end,
                            .runs = (uintptr_t)runs,
                            .most_runs = RUNS_PER_SCAN,
                            .required = PAGE_WAS_WRITTEN,
                            .reported = PAGE_WAS_WRITTEN};
    int count = ioctl(watch->pagemap.number, SCAN_PAGEMAP, &request);
    if (count < 0 || request.reached <= pages.start)
      return false;
    for (int i = 0; i < count; i++)
      found(context, (np_pages){runs[i].start, runs[i].end});
    pages.start = request.reached;
  }
  return true;
}

bool np_read_if_mapped(void *to, uintptr_t from, size_t bytes) {
  struct iovec local = {to, bytes};
  struct iovec remote = {(void *)from, bytes};
  return process_vm_readv(gettid(), &local, 1, &remote, 1, 0) == (ssize_t)bytes;
}
