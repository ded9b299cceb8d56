/* Keeps gcc from hiding pointers from the collector. Include <neap/neap.h>, not this file.
 *
 * In a loop that reads a[i - low], gcc's induction variable optimisation ("ivopts") computes
 * a - low once and forgets `a`. No word on the stack then points into the array, and a collection
 * frees it while it is in use. So that pass is off for every function defined after this point.
 *
 * gcc does not inline such a function into one defined earlier, a C++ template for instance, unless
 * the command line has -fno-ivopts too. That is why Neap's own inline functions come first.
 *
 * Define NEAP_ALLOW_HIDDEN_POINTERS to leave the compiler's options alone. */
#ifndef NEAP_OPTIMISER_H
#define NEAP_OPTIMISER_H

#if defined(__OPTIMIZE__) && !defined(__clang__) && !defined(NEAP_ALLOW_HIDDEN_POINTERS)

/* Before version 12 the pragma also resets whatever the -O level implies, overruling the command
 * line. A program may depend on these being off, and cannot depend on their being on. */
#if __GNUC__ >= 12
#pragma GCC optimize("no-ivopts")
#elif defined(__FAST_MATH__)
#pragma GCC optimize("no-ivopts", "no-strict-aliasing", "no-omit-frame-pointer", "fast-math")
#else
#pragma GCC optimize("no-ivopts", "no-strict-aliasing", "no-omit-frame-pointer", "no-fast-math")
#endif

#endif

#endif
