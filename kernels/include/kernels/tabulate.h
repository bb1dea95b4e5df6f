/* A tabulated embedding, contracted with each atom's environment, and its derivatives.
 *
 *   out[i,c,m] = sum over j of w[i,j] * em[i,j,c] * (1 + two_embed[i,j,m]) * G_m(em_x[i,j])
 *
 * G_m is a piecewise quintic, continued as a straight line outside the table. Arrays are row-major, on the device,
 * and of one type. docs/kernels/tabulate.md gives the lookup, the weights w and the derivatives.
 */
#ifndef KERNELS_TABULATE_H
#define KERNELS_TABULATE_H

#include "kernels/status.h"

/* Rows are fine_stride wide from lower to upper, and coarse_stride wide from upper to limit. */
typedef struct {
  double lower, upper, limit, fine_stride, coarse_stride;
  int64_t rows, channels;
  int64_t element_bytes; /* 4 for float, 8 for double */
  void* coefficients;    /* [rows, channels, 6], the constant first */
} kernels_table;

typedef struct {
  int64_t atoms, slots;
  int64_t is_sorted;     /* padding comes last, and is folded into its first slot */
  const void* em_x;      /* [atoms, slots] */
  const void* em;        /* [atoms, slots, 4] */
  const void* two_embed; /* [atoms, slots, channels], or null */
} kernels_neighbours;

/* Fills table->coefficients so that each row matches a function and two derivatives at both of its ends.
 * samples[rows + 1, channels, 3] holds the three at the rows' ends, as doubles whatever the table's type. */
KERNELS_API int kernels_tabulate_build(const kernels_table* table, const double* samples, kernels_stream stream);

/* The scratch bytes that each function below needs, at a multiple of 16 (of 128, for speed). */
KERNELS_API int kernels_tabulate_workspace(const kernels_table* table, int64_t* bytes);

/* out is [atoms, 4, channels]. */
KERNELS_API int kernels_tabulate_forward(const kernels_table* table, const kernels_neighbours* neighbours, void* out,
                                         void* workspace, kernels_stream stream);

/* The gradients of sum(dy * out), each shaped like its input. dy_dtwo is null exactly when two_embed is. */
KERNELS_API int kernels_tabulate_grad(const kernels_table* table, const kernels_neighbours* neighbours, const void* dy,
                                      void* dy_dem_x, void* dy_dem, void* dy_dtwo, void* workspace,
                                      kernels_stream stream);

/* The derivative of out along (v_em_x, v_em, v_two). v_two is null exactly when two_embed is. */
KERNELS_API int kernels_tabulate_grad_grad(const kernels_table* table, const kernels_neighbours* neighbours,
                                           const void* v_em_x, const void* v_em, const void* v_two, void* dz_dy,
                                           void* workspace, kernels_stream stream);

#endif
