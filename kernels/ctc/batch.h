// A batch, and what its three kernels hand to one another.
//
//   softmax   p[t,n,·] for every frame: writes it as the gradient, and keeps that of the blank and of each label
//   paths     the forward and the backward sums over alignments, and the cost
//   occupancy takes each label's share of the paths off the gradient
//
// So the activations are read once and the gradient written once, but for the labels' own entries.
#pragma once

#include "ctc/wide.h"

namespace kernels::ctc {

struct Sample {
  const int32_t* labels;
  int length;  // of the labels
  int frames;  // 0 if the sample's lengths break a rule
};

struct Batch {
  const int32_t* labels;
  const int32_t* label_starts;
  const int32_t* input_lengths;
  int frames, samples, alphabet, blank, longest_label, label_count;

  __host__ __device__ Sample sample(int n) const {
    const int start = label_starts[n], end = label_starts[n + 1], length = input_lengths[n];
    const bool labels_fit = start >= 0 && start <= end && end <= label_count && end - start <= longest_label;
    if (!labels_fit || length < 1 || length > frames) return {labels, 0, 0};
    return {labels + start, end - start, length};
  }

  __host__ __device__ bool is_label(int value) const { return value >= 0 && value < alphabet && value != blank; }

  // Where frame t of sample n starts in an array of [samples, frames, longest_label + 1].
  __device__ int64_t places(int n, int t) const { return (int64_t(n) * frames + t) * (longest_label + 1); }
};

// Place i of a sample has two states: the blank before label i, and that label. The last place has only its blank.
template <class T>
struct alignas(16) States {
  Wide<T> blank, label;
};

enum class Verdict : int { kFeasible, kInfeasible, kInvalid };

template <class T>
struct Outcome {
  Wide<T> total;  // Z, the probability of all alignments
  Verdict verdict;
};

// Chains together the places of one label.
struct Link {
  int next;  // the sample's length ends the chain
  int is_first;
};

template <class T>
struct Scratch {
  T* emissions;          // [samples, frames, longest_label + 1]: p of the blank, then of each label
  States<T>* forward;    // shaped alike
  States<T>* backward;   // likewise, with frames and places counted from the end
  Outcome<T>* outcomes;  // [samples]
  Link* links;           // [samples, longest_label]
};

template <class T>
struct Gradient {
  T* values;  // null when only the costs are wanted
  const T* cost_gradient;
  bool norm_by_times;

  __device__ T scale(int n, const Sample& sample) const {
    const T incoming = cost_gradient ? cost_gradient[n] : 1;
    return norm_by_times ? incoming / T(sample.frames) : incoming;
  }
};

}  // namespace kernels::ctc
