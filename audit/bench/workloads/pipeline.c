/* Parses lines of comma-separated text into records and keeps them all, so that live data only
 * grows. The size is the number of records. */
#include "audit/bench/workloads/programs.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
  char *name, *city, *comment;
  uint64_t amount;
} record;

enum { FIELDS = 4, LINES = 1024, LINE_BYTES = 128, STEPS_PER_RECORD = 32 };

/* The input repeats these lines. */
typedef struct {
  char text[LINE_BYTES];
  uint64_t digest;
} line;

typedef struct {
  record **records;
  size_t count, capacity;
} vector;

static gc_type record_type;

static void prepare(void) {
  record_type =
      gc_register("record", sizeof(record),
                  GC_SLOT(record, name) | GC_SLOT(record, city) | GC_SLOT(record, comment));
}

static uint64_t digest(const record *parsed) {
  const char *strings[] = {parsed->name, parsed->city, parsed->comment};
  uint64_t sum = parsed->amount;
  for (size_t i = 0; i < sizeof strings / sizeof strings[0]; i++)
    sum = bench_hash(sum + strlen(strings[i]) * 256 + (uint8_t)strings[i][0]);
  return sum;
}

static void random_word(bench_thread *thread, char *word, size_t capacity) {
  size_t length = 1 + bench_below(thread, capacity - 1);
  for (size_t i = 0; i < length; i++)
    word[i] = (char)('a' + bench_below(thread, 26));
  word[length] = '\0';
}

static void write_line(bench_thread *thread, line *input) {
  char name[24];
  char city[16];
  char comment[64];
  random_word(thread, name, sizeof name);
  random_word(thread, city, sizeof city);
  random_word(thread, comment, sizeof comment);
  size_t amount = bench_below(thread, 1000000);
  (void)snprintf(input->text, LINE_BYTES, "%s,%s,%s,%zu,", name, city, comment, amount);
  input->digest = digest(&(record){name, city, comment, amount});
}

/* The array of fields and the amount's digits are garbage. */
static record *parse(bench_thread *thread, const char *text) {
  gc_thread *gc = thread->gc;
  char **fields = gc_alloc_slots(gc, FIELDS);
  for (size_t i = 0; i < FIELDS; i++) {
    size_t length = (size_t)(strchr(text, ',') - text);
    char *field = gc_alloc_bytes(gc, length + 1);
    memcpy(field, text, length);
    field[length] = '\0';
    gc_store(gc, &fields[i], field);
    text += length + 1;
    thread->peak_live_bytes += i < FIELDS - 1 ? length + 1 : sizeof(record);
  }
  uint64_t amount = 0;
  for (const char *digit = fields[FIELDS - 1]; *digit; digit++)
    amount = amount * 10 + (uint64_t)(*digit - '0');
  record *parsed = gc_alloc(gc, record_type);
  *parsed = (record){fields[0], fields[1], fields[2], amount};
  gc_free(fields[FIELDS - 1]);
  gc_free(fields);
  return parsed;
}

static void grow(bench_thread *thread, vector *kept) {
  kept->capacity *= 2;
  record **larger = gc_alloc_slots(thread->gc, kept->capacity);
  for (size_t i = 0; i < kept->count; i++) {
    gc_store(thread->gc, &larger[i], kept->records[i]);
    bench_steps(thread, 1);
  }
  gc_keep(kept->records);
  gc_free(kept->records);
  kept->records = larger;
}

static void run(bench_thread *thread) {
  line *input = allocated(malloc(LINES * sizeof *input));
  for (size_t i = 0; i < LINES; i++)
    write_line(thread, &input[i]);
  bench_restart(thread);

  thread->items = bench_share(thread, thread->request->size);
  vector kept = {gc_alloc_slots(thread->gc, 1), 0, 1};
  for (; kept.count < thread->items; kept.count++) {
    if (kept.count == kept.capacity)
      grow(thread, &kept);
    gc_store(thread->gc, &kept.records[kept.count], parse(thread, input[kept.count % LINES].text));
    bench_steps(thread, STEPS_PER_RECORD);
  }
  thread->peak_live_bytes += kept.capacity * sizeof(record *);
  bench_stop(thread);

  for (size_t i = 0; i < kept.count; i++) {
    bench_check(digest(kept.records[i]) == input[i % LINES].digest, "a record changed");
    thread->checksum += input[i % LINES].digest;
    bench_steps(thread, STEPS_PER_RECORD);
  }
  gc_keep(kept.records);
  free(input);
}

const bench_program pipeline_program = {.name = "pipeline", .prepare = prepare, .run = run};
