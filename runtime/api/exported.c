/* The inline functions once more, as symbols. */
#define NEAP_INLINE NEAP_API
#define NEAP_DEFAULT_OPTIONS NULL /* their callers may have been written for any release */
#include <neap/neap.h>
