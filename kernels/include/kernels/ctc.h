/* Connectionist temporal classification: cost[n] = -ln P(labels of n | activations), and its gradient.
 * docs/kernels/ctc.md gives the formulas and the edge cases. */
#ifndef KERNELS_CTC_H
#define KERNELS_CTC_H

#include "kernels/status.h"

typedef struct {
  int64_t frames, samples, alphabet;
  int64_t blank;
  int64_t longest_label;        /* no sample has more labels than this */
  int64_t label_count;          /* the length of labels */
  int64_t element_bytes;        /* 4 for float, 8 for double */
  const int32_t* labels;        /* of all samples, one after another; never the blank */
  const int32_t* label_starts;  /* [samples + 1]: sample n has labels[label_starts[n] : label_starts[n + 1]] */
  const int32_t* input_lengths; /* [samples], each from 1 to frames */
} kernels_ctc_batch;

/* The scratch bytes that kernels_ctc_loss needs, at a multiple of 16. Reads none of the batch's arrays. */
KERNELS_API int kernels_ctc_workspace(const kernels_ctc_batch* batch, int64_t* bytes);

/* Names the first sample that breaks a rule above. Here the batch's arrays are on the host. */
KERNELS_API int kernels_ctc_check_labels(const kernels_ctc_batch* batch);

/* activations[frames, samples, alphabet] come before the softmax; costs is [samples].
 *
 * gradient is shaped like activations, and apart from them, or null. Sample n's is multiplied by cost_gradient[n]
 * unless that is null, and with norm_by_times divided by its input length. The costs are never scaled.
 *
 * The batch's arrays are on the device, and the host does not wait to read them: a sample that breaks a rule gets a
 * NaN cost and gradient. Labels that cannot fit their input length get a zero cost and gradient. */
KERNELS_API int kernels_ctc_loss(const kernels_ctc_batch* batch, const void* activations, const void* cost_gradient,
                                 int norm_by_times, void* costs, void* gradient, void* workspace,
                                 kernels_stream stream);

#endif
