// gradient[t,n,k] = scale·(p[t,n,k] − Σ forward[t,s]·backward[t,s] / (p[t,n,k]·Z)), over the states s that emit k
//
// The softmax kernel has written the first term everywhere, so only the blank and the labels are written again. A warp
// takes one frame of one sample. The lane at a label's first place sums that label's chain, which needs no atomics.
#pragma once

#include "ctc/batch.h"
#include "platform/warp.h"

namespace kernels::ctc {

constexpr int kOccupancyThreads = 256;

template <class T>
__global__ void __launch_bounds__(kOccupancyThreads) occupancy(Batch batch, Scratch<T> scratch, Gradient<T> gradient) {
  const int lane = threadIdx.x % kWarpWidth;
  const int64_t frame = int64_t(blockIdx.x) * (kOccupancyThreads / kWarpWidth) + threadIdx.x / kWarpWidth;
  if (frame >= int64_t(batch.frames) * batch.samples) return;
  const int t = int(frame) / batch.samples, n = int(frame) % batch.samples;
  const Sample sample = batch.sample(n);
  const Outcome<T> outcome = scratch.outcomes[n];
  T* row = gradient.values + frame * batch.alphabet;

  if (outcome.verdict != Verdict::kFeasible) {
    for (int k = lane; k < batch.alphabet; k += kWarpWidth) row[k] = outcome.verdict == Verdict::kInvalid ? NAN : 0;
    return;
  }
  if (t >= sample.frames) return;

  const T* p = scratch.emissions + batch.places(n, t);
  const States<T>* forward = scratch.forward + batch.places(n, t);
  // Indexed by minus the place.
  const States<T>* backward = scratch.backward + batch.places(n, sample.frames - 1 - t) + sample.length;
  const Link* links = scratch.links + int64_t(n) * batch.longest_label;
  const T scale = gradient.scale(n, sample);
  const auto entry = [&](const Wide<T>& through, T probability) {
    return scale * (probability - through.divided_by(outcome.total * Wide<T>::of(probability)));
  };

  Wide<T> through_blanks = Wide<T>::zero();
  for (int i = lane; i <= sample.length; i += kWarpWidth) {
    through_blanks = through_blanks + forward[i].blank * backward[-i].blank;
    if (i == sample.length || !links[i].is_first) continue;
    Wide<T> through = Wide<T>::zero();
    for (int same = i; same < sample.length; same = links[same].next)
      through = through + forward[same].label * backward[-same - 1].label;
    row[sample.labels[i]] = entry(through, p[i + 1]);
  }
#pragma unroll
  for (int distance = kWarpWidth / 2; distance > 0; distance /= 2) {
    const Wide<T> other{shuffle_xor(through_blanks.mantissa, distance), shuffle_xor(through_blanks.exponent, distance)};
    through_blanks = through_blanks + other;
  }
  if (lane == 0) row[batch.blank] = entry(through_blanks, p[0]);
}

}  // namespace kernels::ctc
