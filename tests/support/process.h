/* What the kernel says about this process. */
#ifndef TESTS_SUPPORT_PROCESS_H
#define TESTS_SUPPORT_PROCESS_H

#include "tests/support/suite.h"

size_t thread_count(void);
size_t descriptor_count(void);
size_t mapping_count(void);
uint64_t resident_bytes(void);
uint64_t address_space_bytes(void);
/* What ulimit -d counts. */
uint64_t data_bytes(void);

/* Gives a field of /proc's status, such as "SigBlk", for each thread whose name starts with "neap".
 * Returns how many there are. */
size_t library_thread_fields(const char *field, int base, uint64_t *values, size_t capacity);

/* How many threads have a name that starts so. */
size_t threads_named(const char *prefix);

/* Sanitizers and emulators have memory and mappings of their own, which spoil those figures. */
void skip_if_instrumented(void);
/* Under qemu-user a large mapping takes a second to make, and a child that is forked beside
 * threads cannot start any. */
bool is_emulated(void);

#endif
