/* Asking the kernel which pages have been written, by the program or by a system call. That takes
 * userfaultfd's asynchronous write-protection and PAGEMAP_SCAN, from Linux 6.7. A write to a
 * *protected* page lifts the protection and goes on; any page without it counts as written. */
#ifndef NP_OS_WRITES_H
#define NP_OS_WRITES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The program may close a descriptor that it does not own, and reuse the number. */
typedef struct {
  int number;
  uint64_t device, inode;
} np_descriptor;

/* Starts zeroed. */
typedef struct {
  bool is_open;
  np_descriptor faults, pagemap;
} np_write_watch;

/* Whole pages. */
typedef struct {
  uintptr_t start, end;
} np_pages;

/* Returns 0 or an errno value. */
int np_writes_open(np_write_watch *watch);
/* Also for a forked child, whose descriptors stand for its parent's memory. */
void np_writes_close(np_write_watch *watch);

/* Makes the pages able to be protected. Returns 0 or an errno value: EBUSY if another has. */
int np_writes_enrol(const np_write_watch *watch, np_pages pages);
/* Undoes that, and lifts their protection. */
void np_writes_withdraw(const np_write_watch *watch, np_pages pages);
void np_writes_unprotect(const np_write_watch *watch, np_pages pages);

/* Reports each run of written pages, having protected it if `protects`. False if the kernel
 * refuses, and then some pages may have been protected and not reported. */
bool np_writes_find(const np_write_watch *watch, np_pages pages, bool protects,
                    void (*found)(void *context, np_pages written), void *context);

/* Copies memory that another thread may be unmapping. False if it has. */
bool np_read_if_mapped(void *to, uintptr_t from, size_t bytes);

#endif
