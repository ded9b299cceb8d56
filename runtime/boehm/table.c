#include "runtime/boehm/table.h"

#include "runtime/os/memory.h"

#include <string.h>

enum { LEAST_CAPACITY = 512, MOST_CAPACITY = 1 << 30, ENTRIES_PER_TURN = 256 };

static size_t mapped_bytes(size_t capacity) {
  return capacity * (sizeof(nb_entry) + sizeof(uint32_t)) + capacity / 8;
}

static uint32_t *chain_of(const nb_table *table, uintptr_t hidden_key) {
  uint64_t hash = hidden_key * UINT64_C(0x9e3779b97f4a7c15);
  return &table->chains[(hash ^ hash >> 29) >> 20 & (table->capacity - 1)];
}

static void link_entry(nb_table *table, uint32_t number) {
  nb_entry *entry = &table->entries[number];
  uint32_t *list = entry->hidden_key ? chain_of(table, entry->hidden_key) : &table->first_free;
  entry->next = *list;
  *list = number;
}

/* Closes up the free entries. A table grows only when it has none. */
static bool rebuild(nb_table *table, uint32_t capacity) {
  nb_entry *entries = np_map(mapped_bytes(capacity));
  if (!entries)
    return false;
  nb_table old = *table;
  uint32_t *chains = (uint32_t *)(entries + capacity);
  *table = (nb_table){entries, chains, (void *)(chains + capacity), capacity, 1, old.count, 0};
  for (uint32_t number = 1; number < old.used; number++)
    if (old.entries[number].hidden_key) {
      entries[table->used] = old.entries[number];
      link_entry(table, table->used++);
    }
  nb_table_unsettle(table);
  np_unmap(old.entries, mapped_bytes(old.capacity));
  return true;
}

nb_entry *nb_table_find(const nb_table *table, uintptr_t key) {
  uint32_t number = table->count > 0 ? *chain_of(table, nb_hide(key)) : 0;
  while (number && table->entries[number].hidden_key != nb_hide(key))
    number = table->entries[number].next;
  return number ? &table->entries[number] : NULL;
}

static nb_entry *add(nb_table *table, uintptr_t key) {
  if (!table->first_free && table->used == table->capacity &&
      (table->capacity == MOST_CAPACITY ||
       !rebuild(table, table->capacity ? 2 * table->capacity : LEAST_CAPACITY)))
    return NULL;
  uint32_t number = table->first_free ? table->first_free : table->used++;
  nb_entry *entry = &table->entries[number];
  table->first_free = entry->next;
  *entry = (nb_entry){.hidden_key = nb_hide(key)};
  link_entry(table, number);
  table->count++;
  return entry;
}

nb_entry *nb_table_put(nb_table *table, uintptr_t key) {
  nb_entry *entry = nb_table_find(table, key);
  entry = entry ? entry : add(table, key);
  if (entry)
    np_bits_assign(table->unsettled, (size_t)(entry - table->entries), 1, true);
  return entry;
}

void nb_table_remove(nb_table *table, nb_entry *entry) {
  uint32_t number = (uint32_t)(entry - table->entries);
  uint32_t *link = chain_of(table, entry->hidden_key);
  while (*link != number)
    link = &table->entries[*link].next;
  *link = entry->next;
  *entry = (nb_entry){0};
  link_entry(table, number);
  table->count--;
}

void nb_table_unsettle(nb_table *table) {
  if (table->used > 0)
    memset(table->unsettled, 0xff, np_divide_up(table->used, 64) * 8);
}

void nb_table_sift(nb_table *table, bool (*look)(nb_entry *entry, void *context), void *context) {
  size_t looks = 0;
  for (size_t word = 0; word * 64 < table->used; word++) {
    for (uint64_t bits = table->unsettled[word]; bits; bits &= bits - 1, looks++) {
      nb_entry *entry = &table->entries[word * 64 + np_lowest_bit(bits)];
      if (!entry->hidden_key || look(entry, context))
        table->unsettled[word] &= ~np_bit(np_lowest_bit(bits));
    }
    if (looks >= ENTRIES_PER_TURN) {
      looks = 0;
      nb_share_lock();
    }
  }
}

void nb_table_trim(nb_table *table) {
  uint32_t capacity = table->capacity;
  while (capacity > LEAST_CAPACITY && table->count < capacity / 8)
    capacity /= 2;
  if (capacity < table->capacity / 2)
    rebuild(table, capacity);
}

/* All of it, used or not: the heap knows a range by its bounds. */
void nb_table_visit(const nb_table *table, neap_visitor *visitor) {
  if (table->count > 0)
    neap_visit_static(visitor, table->entries, table->capacity * sizeof(nb_entry) / 8);
}
