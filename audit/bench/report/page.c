#include "audit/bench/report/page.h"

#include "audit/bench/driver/io.h"

#include <stdlib.h>

static void write_element(FILE *page, const char *tag, const char *text) {
  fprintf(page, "<%s>", tag);
  write_escaped(page, text);
  fprintf(page, "</%s>\n", tag);
}

FILE *page_open(const char *path, const char *title) {
  FILE *page = open_output(path);
  fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<style>\n"
        "body { font-family: sans-serif; color: #222; background: #fff; margin: 1.5rem }\n"
        "h1 { font-size: 1.5rem; overflow-wrap: anywhere }\n"
        "h2 { font-size: 1.15rem; border-top: 1px solid #ccc; padding-top: 1rem }\n"
        "svg { max-width: 100%; height: auto }\n"
        "pre { overflow-x: auto }\n"
        "</style>\n",
        page);
  write_element(page, "title", title);
  write_element(page, "h1", title);
  fputs("<p>Minimum mutator utilisation is the least share of any window of time in which a thread "
        "was neither paused nor stalled. The <a href=\"#figures\">figures</a> follow the charts."
        "</p>\n",
        page);
  return page;
}

void page_heading(FILE *page, const char *heading) {
  write_element(page, "h2", heading);
}

void page_charts(FILE *page, chart *charts, size_t count) {
  for (size_t i = 0; i < count; i++)
    chart_finish(&charts[i], page, 0, 0);
}

void page_close(FILE *page, const char *path, void (*print)(FILE *, const json_t *),
                const json_t *figures) {
  char *text;
  size_t length;
  FILE *memory = open_memstream(&text, &length);
  if (!memory)
    fatal("out of memory");
  print(memory, figures);
  close_output(memory, path);
  fputs("<h2 id=\"figures\">Figures</h2>\n", page);
  write_element(page, "pre", text);
  free(text);
  fputs("</html>\n", page);
  close_output(page, path);
}

void image_write(const char *path, chart *charts, size_t count) {
  size_t columns = count > 1 ? 2 : 1;
  size_t width = columns * CHART_WIDTH;
  size_t height = (count + columns - 1) / columns * CHART_HEIGHT;
  FILE *image = open_output(path);
  fprintf(image,
          "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%zu\" height=\"%zu\" "
          "viewBox=\"0 0 %zu %zu\">\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
          width, height, width, height);
  for (size_t i = 0; i < count; i++)
    chart_finish(&charts[i], image, i % columns * CHART_WIDTH, i / columns * CHART_HEIGHT);
  fputs("</svg>\n", image);
  close_output(image, path);
}
