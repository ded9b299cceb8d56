#include "runtime/heap/block.h"

void np_list_push(np_block *blocks, np_block_list *list, np_block_index index) {
  blocks[index].previous = 0;
  blocks[index].next = list->first;
  *(list->first ? &blocks[list->first].previous : &list->last) = index;
  list->first = index;
  list->blocks += np_block_span(&blocks[index]);
}

void np_list_append(np_block *blocks, np_block_list *list, np_block_index index) {
  np_block_list single = {0};
  np_list_push(blocks, &single, index);
  np_list_splice(blocks, list, &single);
}

void np_list_remove(np_block *blocks, np_block_list *list, np_block_index index) {
  const np_block *block = &blocks[index];
  *(block->previous ? &blocks[block->previous].next : &list->first) = block->next;
  *(block->next ? &blocks[block->next].previous : &list->last) = block->previous;
  list->blocks -= np_block_span(block);
}

np_block_index np_list_pop(np_block *blocks, np_block_list *list) {
  np_block_index index = list->first;
  if (index)
    np_list_remove(blocks, list, index);
  return index;
}

void np_list_splice(np_block *blocks, np_block_list *to, np_block_list *from) {
  if (!from->first)
    return;
  blocks[from->first].previous = to->last;
  *(to->last ? &blocks[to->last].next : &to->first) = from->first;
  to->last = from->last;
  to->blocks += from->blocks;
  *from = (np_block_list){0};
}
