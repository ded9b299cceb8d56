/* A file descriptor that an event loop can poll: readable exactly while it is lit. */
#ifndef NP_OS_BEACON_H
#define NP_OS_BEACON_H

#include <stdbool.h>

/* Unlit; or -1, with errno set. */
int np_beacon_open(void);
/* These do nothing to -1. */
void np_beacon_set(int beacon, bool lit);
void np_beacon_close(int beacon);
/* In a forked child: keeps the number, but stops sharing its state with the parent. Unlit. */
void np_beacon_unshare(int beacon);

#endif
