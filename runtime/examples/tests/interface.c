/* Tests ebb.h as a host uses it. Above all, an instance must come through any error. */
#include <ebb.h>

#include <err.h>
#include <math.h>
#include <string.h>

#define EXPECT(condition) expect_at(__LINE__, condition, #condition)
#define EXPECT_TEXT(found, kind, text) expect_text_at(__LINE__, found, kind, text)

static void expect_at(int line, bool holds, const char *condition) {
  if (!holds)
    errx(1, "line %d: expected %s", line, condition);
}

static void expect_text_at(int line, ebb_value found, ebb_kind kind, const char *text) {
  if (found.kind != kind || strcmp(found.text, text) != 0)
    errx(1, "line %d: expected \"%s\", not \"%s\"", line, text, found.text ? found.text : "");
}

static bool is_number(ebb_value found, double wanted) {
  return found.kind == EBB_NUMBER && found.number == wanted;
}

static bool is_true(ebb_value found) {
  return found.kind == EBB_BOOLEAN && found.truth;
}

static ebb_instance *open_with(const ebb_options *options) {
  ebb_error error;
  ebb_instance *instance = ebb_open(options, &error);
  if (!instance)
    errx(1, "%s", error.message);
  return instance;
}

static ebb_value eval(ebb_instance *instance, const char *source) {
  return ebb_eval(instance, source, strlen(source));
}

static void values_pass_both_ways(ebb_instance *instance) {
  EXPECT(eval(instance, "(define (same x) x)").kind == EBB_OTHER);
  EXPECT(is_number(eval(instance, "1 (same 2.5)"), 2.5));
  ebb_value nothing = eval(instance, "");
  EXPECT(nothing.kind == EBB_BOOLEAN && !nothing.truth);
  EXPECT(is_true(ebb_call(instance, "not", &nothing, 1)));

  ebb_value with_nul = {.kind = EBB_STRING, .text = "a\0b", .length = 3};
  ebb_value back = ebb_call(instance, "same", &with_nul, 1);
  EXPECT(back.kind == EBB_STRING && back.length == 3 && memcmp(back.text, "a\0b", 4) == 0);

  ebb_value many[200];
  for (size_t i = 0; i < 200; i++)
    many[i] = ebb_number(2);
  EXPECT(is_number(ebb_call(instance, "+", many, 200), 400));

  uint64_t like_a_pair = UINT64_C(0xfffc000000001001);
  memcpy(&many[0].number, &like_a_pair, sizeof like_a_pair);
  back = ebb_call(instance, "same", many, 1);
  EXPECT(back.kind == EBB_NUMBER && isnan(back.number));
}

static void a_result_lasts_through_the_next_call(ebb_instance *instance) {
  ebb_value source = eval(instance, "(string \"(collect) (collect) \" '(+ 40 2))");
  EXPECT(is_number(ebb_eval(instance, source.text, source.length), 42));
}

static void bad_calls_are_errors(ebb_instance *instance) {
  ebb_value other = eval(instance, "(define number 1) (define (f) later)");
  EXPECT_TEXT(ebb_call(instance, "absent", NULL, 0), EBB_ERROR, "ebb: absent is not defined");
  EXPECT_TEXT(ebb_call(instance, "later", NULL, 0), EBB_ERROR, "ebb: later is not defined");
  EXPECT_TEXT(ebb_call(instance, "number", NULL, 0), EBB_ERROR, "ebb: expected a procedure, not 1");
  EXPECT_TEXT(ebb_call(instance, "car", NULL, 0), EBB_ERROR, "ebb: car takes 1 argument, not 0");
  EXPECT_TEXT(ebb_call(instance, "car", &other, 1), EBB_ERROR,
              "ebb: an argument must be a number, a string or a boolean");
  EXPECT_TEXT(eval(instance, "(define later 7)\n\"open"), EBB_ERROR,
              "ebb:2: this string is never closed");
  EXPECT(is_number(ebb_call(instance, "f", NULL, 0), 7));

  char name[2000] = {0};
  memset(name, 'n', sizeof name - 1);
  ebb_value cut = ebb_call(instance, name, NULL, 0);
  EXPECT(cut.kind == EBB_ERROR && strcmp(cut.text + cut.length - 4, "n...") == 0);
}

static void an_error_finishes_the_running_coroutines(ebb_instance *instance) {
  EXPECT_TEXT(eval(instance, "(define idle (make-coroutine (lambda (x) (+ x (yield)))))"
                             "(define inner (make-coroutine (lambda (x) (car x))))"
                             "(define outer (make-coroutine (lambda (x) (resume inner x))))"
                             "(resume idle 1) (resume outer 5)"),
              EBB_ERROR, "ebb:1: car: expected a pair, not 5");
  EXPECT(is_true(eval(instance, "(collect) (and (finished? inner) (finished? outer))")));
  EXPECT(is_number(eval(instance, "(resume idle 2)"), 3));
}

static void a_call_waits_for_its_threads(ebb_instance *instance) {
  eval(instance, "(define done #f) (spawn (lambda () (collect) (set! done #t)))");
  EXPECT(is_true(eval(instance, "done")));
}

static void an_error_stops_every_thread(ebb_instance *instance) {
  eval(instance, "(define silent (make-channel)) (define (spin) (spin))"
                 "(define (listen) (receive silent))");
  EXPECT_TEXT(eval(instance, "(spawn spin) (spawn listen) (spawn (lambda () (car 1))) (listen)"),
              EBB_ERROR, "ebb:1: car: expected a pair, not 1");
  EXPECT_TEXT(eval(instance, "(spawn spin) (spawn listen) (collect) (cdr 2)"), EBB_ERROR,
              "ebb:1: cdr: expected a pair, not 2");
  EXPECT(is_number(eval(instance, "(send silent 3) (receive (spawn listen))"), 3));
}

static void exhaustion_is_an_error(void) {
  ebb_instance *instance = open_with(&(ebb_options){.heap_options = "heap-limit=8M"});
  for (int round = 0; round < 3; round++) {
    EXPECT_TEXT(eval(instance, "(define (hoard) (cons (make-vector 10000 0) (hoard))) (hoard)"),
                EBB_ERROR, "ebb:1: make-vector: out of memory");
    EXPECT(is_number(eval(instance, "(vector-length (make-vector 400000 0))"), 400000));
  }
  EXPECT(ebb_close(instance, NULL));
}

static void opening_and_closing_can_fail(void) {
  ebb_error error;
  EXPECT(!ebb_open(&(ebb_options){.heap_options = "speed=11"}, &error));
  EXPECT(strstr(error.message, "unknown option \"speed\"") != NULL);
  EXPECT(ebb_close(NULL, NULL));

  ebb_instance *instance = open_with(&(ebb_options){.name = "full"});
  EXPECT(is_true(eval(instance, "(define out (open-append \"/dev/full\")) (write out 1)")));
  EXPECT(!ebb_close(instance, &error));
  EXPECT(strcmp(error.message, "full:1: cannot close /dev/full: No space left on device") == 0);
}

typedef struct {
  ebb_instance *instance;
  ebb_value nested;
  int errors;
  _Atomic int warnings;
} listener;

static void call_again(void *data) {
  listener *host = data;
  host->nested = eval(host->instance, "1");
}

static void count_error(const char *message, void *data) {
  EXPECT(strcmp(message, "ebb:1: oops is not defined") == 0);
  ((listener *)data)->errors++;
}

static void count_warning(const char *message, void *data) {
  (void)message;
  ((listener *)data)->warnings++;
}

static void callbacks_reach_the_host(void) {
  listener host = {0};
  host.instance = open_with(&(ebb_options){.heap_options = "log=gc",
                                           .tick = call_again,
                                           .on_error = count_error,
                                           .on_warning = count_warning,
                                           .data = &host});
  EXPECT(eval(host.instance, "(tick) (collect) oops").kind == EBB_ERROR);
  EXPECT_TEXT(host.nested, EBB_ERROR, "the instance is in another call");
  EXPECT(ebb_close(host.instance, NULL));
  EXPECT(host.errors == 1 && host.warnings > 0);
}

static void count_tick(void *ticks) {
  ++*(int *)ticks;
}

static void a_program_runs_on_the_callers_heap(void) {
  static const char source[] = "(times scale (lambda (i) (collect) (tick)))";
  int ticks = 0;
  ebb_program program = {"ticks", source, strlen(source), 3, count_tick, &ticks};
  neap_config config = ebb_config();
  neap_heap *heap = neap_heap_create(&config, NULL);
  EXPECT(heap != NULL);
  ebb_run(heap, &program);
  EXPECT(ticks == 3 && !neap_current(heap));

  neap_mutator *mutator = neap_attach(heap);
  ebb_run(heap, &program);
  EXPECT(ticks == 6 && neap_current(heap) == mutator);
  neap_detach(mutator);
  neap_heap_destroy(heap);
}

int main(void) {
  static void (*const on_one_instance[])(ebb_instance *) = {
      values_pass_both_ways,        a_result_lasts_through_the_next_call,
      bad_calls_are_errors,         an_error_finishes_the_running_coroutines,
      a_call_waits_for_its_threads, an_error_stops_every_thread};
  for (size_t i = 0; i < sizeof on_one_instance / sizeof *on_one_instance; i++) {
    ebb_instance *instance = open_with(NULL);
    on_one_instance[i](instance);
    EXPECT(ebb_close(instance, NULL));
  }
  exhaustion_is_an_error();
  opening_and_closing_can_fail();
  callbacks_reach_the_host();
  a_program_runs_on_the_callers_heap();
  return 0;
}
