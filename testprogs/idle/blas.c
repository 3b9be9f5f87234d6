/* OpenBLAS has multiplied two matrices on its threads. */
#include "idle.h"

#define N 400

void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *, const double *, const int *,
            const double *, const int *, const double *, double *, const int *);

static void prepare(void) {
    static double a[N * N], product[N * N];
    const int n = N;
    const double one = 1;
    dgemm_("N", "N", &n, &n, &n, &one, a, &n, a, &n, &one, product, &n);
}
