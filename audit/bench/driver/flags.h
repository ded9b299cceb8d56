/* What the subcommands' command lines have in common. */
#ifndef NEAP_BENCH_FLAGS_H
#define NEAP_BENCH_FLAGS_H

#include <getopt.h>

void print_help(void);
/* getopt_long, but -h and anything wrong end the program. `letters` starts with a colon, and flags
 * without a letter have values from 256. */
int next_flag(int argc, char **argv, const char *letters, const struct option *flags);
int parse_integer(const char *flag, const char *text, int least, int most);
/* Returns the text, if the library accepts it as options. */
const char *parse_options(const char *flag, const char *text);

#endif
