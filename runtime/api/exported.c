/* The inline functions once more, as symbols. */
#define NEAP_INLINE NEAP_API
#include <neap/neap.h>
