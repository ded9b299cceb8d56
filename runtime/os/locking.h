/* Annotations that let clang's -Wthread-safety check who holds which lock.
 *
 * It compares locks by how they are spelt, and in C a field cannot name its neighbour. So a lock
 * that is held across calls, and that a heap has one of, is also given a *role*: a name that stands
 * for it in annotations, and that exists only for the compiler. */
#ifndef NP_OS_LOCKING_H
#define NP_OS_LOCKING_H

#ifdef __clang__
#define NP_LOCKING(attribute) __attribute__((attribute))
#else
#define NP_LOCKING(attribute)
#endif

#define NP_CAPABILITY NP_LOCKING(capability("lock"))
#define NP_GUARDED_BY(lock) NP_LOCKING(guarded_by(lock))
/* For functions. Held on entry and on return, though perhaps not throughout; taken; let go. */
#define NP_HOLDS(lock) NP_LOCKING(requires_capability(lock))
#define NP_LOCKS(lock) NP_LOCKING(acquire_capability(lock))
#define NP_UNLOCKS(lock) NP_LOCKING(release_capability(lock))
/* For the locks' own functions, and for those that lock on a condition or in a loop over heaps. */
#define NP_LOCKING_UNCHECKED NP_LOCKING(no_thread_safety_analysis)

typedef struct NP_CAPABILITY {
  char unused;
} np_role;

#endif
