/* The documents of neap-bench retainers, for people. */
#ifndef NEAP_BENCH_RETAINERS_TEXT_H
#define NEAP_BENCH_RETAINERS_TEXT_H

#include <jansson.h>
#include <stdio.h>

void print_retainers(const json_t *document);
void print_types(FILE *output, const json_t *document, size_t most);

#endif
