#include "account.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Each procedure leaves something in the heap that only a later call reads. */
static const char source[] =
    "(define owner #f)\n"
    "(define (own name) (set! owner name))\n"
    "(define ledger (vector '(0)))\n"
    "(define (deposit amount)\n"
    "  (let ((balance (+ (car (vector-pop! ledger)) amount)))\n"
    "    (car (vector-push! ledger (list balance (make-vector 64 amount))))))\n"
    "(define (receipt serial) (string owner \"/\" serial))\n"
    "(define (count-from last) (yield (car last)) (count-from (list (+ (car last) 1))))\n"
    "(define tickets (make-coroutine (lambda (_) (count-from '(1)))))\n"
    "(define (ticket) (resume tickets))\n";

static void expect_result(const account *self, ebb_value found, ebb_value wanted) {
  if (found.kind == wanted.kind && found.number == wanted.number && found.length == wanted.length &&
      (found.length == 0 || memcmp(found.text, wanted.text, found.length) == 0))
    return;
  errx(1, "instance %zu, call %" PRIu64 ": wanted %g \"%s\", got %g \"%s\"", self->id, self->calls,
       wanted.number, wanted.text ? wanted.text : "", found.number, found.text ? found.text : "");
}

static ebb_value call_with(const account *self, const char *global, ebb_value argument) {
  return ebb_call(self->instance, global, &argument, 1);
}

void account_open(account *self, size_t id) {
  ebb_error error;
  *self = (account){.instance = ebb_open(&(ebb_options){.name = "account"}, &error), .id = id};
  if (!self->instance)
    errx(1, "cannot open instance %zu: %s", id, error.message);
  expect_result(self, ebb_eval(self->instance, source, strlen(source)),
                (ebb_value){.kind = EBB_OTHER});
  char name[32];
  snprintf(name, sizeof name, "owner-%zu", id);
  expect_result(self, call_with(self, "own", ebb_string(name)), ebb_string(name));
}

static void deposit(account *self) {
  uint64_t amount = (self->id + self->calls) % 100;
  self->balance += amount;
  expect_result(self, call_with(self, "deposit", ebb_number((double)amount)),
                ebb_number((double)self->balance));
}

static void print_receipt(account *self) {
  char text[64];
  snprintf(text, sizeof text, "owner-%zu/%" PRIu64, self->id, self->calls);
  expect_result(self, call_with(self, "receipt", ebb_number((double)self->calls)),
                ebb_string(text));
}

static void take_ticket(account *self) {
  self->tickets++;
  expect_result(self, ebb_call(self->instance, "ticket", NULL, 0),
                ebb_number((double)self->tickets));
}

static void make_mistake(account *self) {
  ebb_value refusal = ebb_string("account:8: car: expected a pair, not \"none\"");
  refusal.kind = EBB_ERROR;
  expect_result(self, call_with(self, "count-from", ebb_string("none")), refusal);
}

void account_call(account *self) {
  static void (*const kinds[])(account *) = {deposit, print_receipt, take_ticket};
  enum { KINDS = sizeof kinds / sizeof *kinds, CALLS_PER_MISTAKE = 50 };
  self->calls++;
  if (self->calls % CALLS_PER_MISTAKE == 0)
    make_mistake(self);
  else
    kinds[self->calls % KINDS](self);
}

void account_close(account *self) {
  ebb_error error;
  if (!ebb_close(self->instance, &error))
    errx(1, "cannot close instance %zu: %s", self->id, error.message);
}
