/* The frames round charts: a page that needs no other file and runs no script, and an image. */
#ifndef NEAP_BENCH_PAGE_H
#define NEAP_BENCH_PAGE_H

#include "audit/bench/report/chart.h"

#include <jansson.h>

FILE *page_open(const char *path, const char *title);
void page_heading(FILE *page, const char *heading);
void page_charts(FILE *page, chart *charts, size_t count);
/* Ends with the text that `print` makes of the figures. */
void page_close(FILE *page, const char *path, void (*print)(FILE *, const json_t *),
                const json_t *figures);

void image_write(const char *path, chart *charts, size_t count);

#endif
