#include "audit/bench/driver/units.h"

#include "audit/bench/driver/io.h"

#include <stdbool.h>
#include <string.h>

static bool ends_with(const char *text, const char *suffix) {
  size_t length = strlen(text);
  return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

/* Three significant digits, in units that are 1000 apart. */
static cell in_units(double value, const char *const units[4]) {
  size_t unit = 0;
  for (; value >= 999.5 && unit < 3; unit++)
    value /= 1000;
  cell shown;
  snprintf(shown.text, sizeof shown.text, "%.*f %s", unit ? (value < 99.95) + (value < 9.995) : 0,
           value, units[unit]);
  return shown;
}

cell show_time(double ns) {
  return in_units(ns, (const char *const[]){"ns", "us", "ms", "s"});
}

cell show_bytes(double bytes) {
  return in_units(bytes, (const char *const[]){"B", "kB", "MB", "GB"});
}

cell show(const json_t *object, const char *key, const char *metric) {
  double value = number_at(object, key);
  cell shown = {"-"};
  if (!json_is_number(json_object_get(object, key)))
    return shown;
  if (ends_with(metric, "_ns"))
    return show_time(value);
  if (ends_with(metric, "_bytes"))
    return show_bytes(value);
  if (ends_with(metric, "share"))
    snprintf(shown.text, sizeof shown.text, "%.1f%%", value * 100);
  else
    snprintf(shown.text, sizeof shown.text, "%.*f", ends_with(metric, "ratio") ? 3 : 0, value);
  return shown;
}

cell show_name(const char *name) {
  cell shown = {""};
  size_t length = 0;
  for (const unsigned char *at = (const unsigned char *)name; at && *at; at++) {
    bool starts_character = (*at & 0xc0) != 0x80;
    if (length + (starts_character ? 4 : 1) >= sizeof shown.text)
      break;
    bool wide_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
    shown.text[length++] = (char)(wide_control || *at < ' ' || *at == 0x7f ? '?' : *at);
    at += wide_control;
  }
  return shown;
}
