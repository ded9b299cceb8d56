/* What the host asks of each instance: to keep an account, whose state the host knows too. */
#ifndef EBB_HOST_ACCOUNT_H
#define EBB_HOST_ACCOUNT_H

#include <ebb.h>

typedef struct {
  ebb_instance *instance;
  size_t id;
  uint64_t calls, balance, tickets;
} account;

/* Each ends the process with a message if a result is wrong. */
void account_open(account *self, size_t id);
void account_call(account *self); /* makes one tiny call, of each kind in turn */
void account_close(account *self);

#endif
