/* Interning by weak slots: the table finds a string without keeping it alive, and needs no object
 * for each entry. Allocating is a safepoint, so it is done with the table's lock released.
 *
 * The slots are late ones. An ordinary weak slot would forget a string that only a dead file holds,
 * the file's finalizer would revive the string, and the same text could then be interned again. */
#include "runtime.h"

typedef struct {
  uint64_t hash; /* 0 if never used. It outlasts the string, so that searches go past a dead one */
  string *text;  /* late weak */
} entry;

typedef struct string_table {
  size_t capacity; /* a power of two */
  size_t used;     /* entries with a hash, dead or alive */
  entry entries[];
} string_table;

enum { LEAST_CAPACITY = 64 };

/* FNV-1a, never 0. */
static uint64_t hash_of(const char *bytes, size_t length) {
  uint64_t hash = UINT64_C(0xcbf29ce484222325);
  for (size_t i = 0; i < length; i++)
    hash = (hash ^ (unsigned char)bytes[i]) * UINT64_C(0x100000001b3);
  return (hash ^ hash >> 32) | UINT64_C(1) << 63;
}

static string *find(neap_mutator *mutator, const string_table *table, uint64_t hash,
                    const char *bytes, size_t length) {
  for (size_t i = hash; table; i++) {
    const entry *at = &table->entries[i & (table->capacity - 1)];
    if (at->hash == 0)
      break;
    string *text = at->hash == hash ? neap_weak_load(mutator, &at->text) : NULL;
    if (text && text->length == length && memcmp(text->bytes, bytes, length) == 0)
      return text;
  }
  return NULL;
}

/* Takes an unused entry, and returns its slot. */
static string **claim(string_table *table, uint64_t hash) {
  size_t i = hash & (table->capacity - 1);
  while (table->entries[i].hash != 0)
    i = (i + 1) & (table->capacity - 1);
  table->entries[i].hash = hash;
  table->used++;
  return &table->entries[i].text;
}

/* Loading each string instead would keep the dead ones through the collection under way. */
static void move_entries(neap_mutator *mutator, string_table *to, string_table *from) {
  for (entry *at = from->entries; at < from->entries + from->capacity; at++)
    if (!neap_weak_cleared(&at->text))
      neap_weak_move(mutator, claim(to, at->hash), &at->text);
}

static size_t capacity_after(const string_table *table) {
  size_t alive = 0;
  for (size_t i = 0; table && i < table->capacity; i++)
    alive += !neap_weak_cleared(&table->entries[i].text);
  size_t capacity = LEAST_CAPACITY;
  while (capacity < 2 * alive)
    capacity *= 2;
  return capacity;
}

static bool is_full(const string_table *table) {
  return !table || table->used >= table->capacity / 4 * 3;
}

/* Call it with the lock held. Replaces a full table by one without the dead entries. */
static void make_room(ebb_thread *thread) {
  ebb_machine *machine = thread->machine;
  for (string_table *old; is_full(old = machine->roots.strings);) {
    size_t capacity = capacity_after(old);
    pthread_mutex_unlock(&machine->strings_lock);
    string_table *fresh = new_array(thread, STRING_TABLE_TYPE, capacity);
    pthread_mutex_lock(&machine->strings_lock);
    if (machine->roots.strings != old)
      continue;
    fresh->capacity = capacity;
    if (old)
      move_entries(thread->mutator, fresh, old);
    machine->roots.strings = fresh;
  }
}

/* Returns the string that is in the table afterwards: another thread may have been first. */
static string *add(ebb_thread *thread, uint64_t hash, string *fresh) {
  ebb_machine *machine = thread->machine;
  pthread_mutex_lock(&machine->strings_lock);
  make_room(thread);
  string *rival = find(thread->mutator, machine->roots.strings, hash, fresh->bytes, fresh->length);
  if (!rival)
    neap_store(thread->mutator, claim(machine->roots.strings, hash), fresh);
  pthread_mutex_unlock(&machine->strings_lock);
  return rival ? rival : fresh;
}

value ebb_intern(ebb_thread *thread, value_kind kind, const char *bytes, size_t length) {
  ebb_machine *machine = thread->machine;
  uint64_t hash = hash_of(bytes, length);
  pthread_mutex_lock(&machine->strings_lock);
  string *text = find(thread->mutator, machine->roots.strings, hash, bytes, length);
  pthread_mutex_unlock(&machine->strings_lock);
  if (text)
    return box(text, kind);

  text = new_array(thread, STRING_TYPE, length + 1);
  text->length = length;
  memcpy(text->bytes, bytes, length);
  text->bytes[length] = '\0';
  return box(add(thread, hash, text), kind);
}

value ebb_symbol(ebb_thread *thread, const char *name) {
  return ebb_intern(thread, SYMBOL, name, strlen(name));
}

DEFINE_PRIMITIVE(make_string) {
  const scratch_text *joined = ebb_print(thread, args, count, false);
  return ebb_intern(thread, STRING, joined->bytes, joined->length);
}

DEFINE_PRIMITIVE(string_length) {
  const string *text = expect(thread, args[0], STRING);
  return from_number((double)text->length);
}

DEFINE_PRIMITIVE(substring) {
  const string *text = expect(thread, args[0], STRING);
  size_t end = ebb_expect_index(thread, args[2], text->length + 1);
  size_t start = ebb_expect_index(thread, args[1], end + 1);
  return ebb_intern(thread, STRING, text->bytes + start, end - start);
}

static const module_type types[] = {
    {STRING_TYPE,
     {.name = "string", .size = sizeof(string), .element_size = 1, .no_zeroing = true}},
    {STRING_TABLE_TYPE,
     {.name = "string table",
      .size = sizeof(string_table),
      .element_size = sizeof(entry),
      .element_late_weak_refs = NEAP_SLOT(entry, text)}},
    {0},
};

static const primitive primitives[] = {
    {"string", 0, ANY_COUNT, make_string},
    {"string-length", 1, 1, string_length},
    {"substring", 3, 3, substring},
    {0},
};

const module ebb_strings = {types, primitives};
