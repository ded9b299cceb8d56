/* A library whose static data is to be a root while it is loaded. */
#include "tests/boehm/support/client.h"

item *plugin_slots[WATCHED];
