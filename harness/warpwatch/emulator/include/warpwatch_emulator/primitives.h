// The commonest parts of CUB and hipCUB. Each combines its values from first to last, so floats may round otherwise.
#pragma once
#include <cuda_runtime.h>

namespace warpwatch_emulator::primitives {

struct Sum { template <class A, class B> constexpr auto operator()(const A& a, const B& b) const { return a + b; } };
struct Max {
  template <class A, class B>
  constexpr auto operator()(const A& a, const B& b) const {
    return a < b ? b : a;
  }
};
struct Min {
  template <class A, class B>
  constexpr auto operator()(const A& a, const B& b) const {
    return b < a ? b : a;
  }
};
template <class K, class V>
struct KeyValuePair {
  K key;
  V value;
  KeyValuePair() = default;
  constexpr KeyValuePair(const K& key_, const V& value_) : key(key_), value(value_) {}
};
struct ArgMax {
  template <class Pair> constexpr Pair operator()(const Pair& a, const Pair& b) const {
    return a.value < b.value || (a.value == b.value && b.key < a.key) ? b : a;
  }
};
struct ArgMin {
  template <class Pair> constexpr Pair operator()(const Pair& a, const Pair& b) const {
    return b.value < a.value || (a.value == b.value && b.key < a.key) ? b : a;
  }
};

enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };
enum BlockLoadAlgorithm {
  BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE
};
enum BlockStoreAlgorithm {
  BLOCK_STORE_DIRECT, BLOCK_STORE_STRIPED, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE
};

inline int thread_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }

// What a thread gets where the library promises it nothing.
template <class T>
T unspecified(T value) {
  if constexpr (std::is_trivially_copyable_v<T>) __builtin_memset((void*)&value, 0xFF, sizeof value);
  return value;
}

// Threads that leave their values in shared memory, where each can then read them all.
template <class T, int threads, bool is_warp>
class Exchange {
 public:
  struct TempStorage { alignas(T) char bytes[threads * sizeof(T)]; };
  Exchange() { static_assert(!sizeof(T), "the emulator lacks CUB's private storage. Pass a __shared__ TempStorage"); }
  Exchange(TempStorage& storage) : values_((T*)storage.bytes) {}

 protected:
  static int rank() { return is_warp ? lane_id() % threads : thread_rank(); }
  template <class Read>
  auto share(const T& value, Site site, Read read) {
    if (!is_warp && int(blockDim.x * blockDim.y * blockDim.z) != threads)
      fail(site, "this primitive is for blocks of %d threads, but the block has %u", threads,
           blockDim.x * blockDim.y * blockDim.z);
    Group lanes{is_warp ? ~0ull >> (64 - (is_warp ? threads : 64)) << (lane_id() - rank()) : ~0ull, true};
    values_[rank()] = value;
    if (is_warp) warp_barrier(lanes, site);
    else __syncthreads(site);
    auto result = read(values_);
    // Other warps go on, so that using the storage again without a barrier goes wrong, as it may on a GPU.
    warp_barrier(lanes, site);
    return result;
  }
  template <class Combine>
  static T fold(const T* values, int count, Combine& combine) {
    T result = values[0];
    for (int i = 1; i < count; ++i) result = combine(result, values[i]);
    return result;
  }

 private:
  T* values_;
};

template <class T, int threads, bool is_warp>
struct Reduction : Exchange<T, threads, is_warp> {
  using Exchange<T, threads, is_warp>::Exchange;
  template <class Combine>
  T Reduce(T value, Combine combine, int valid = threads, Site site = {}) {
    return this->share(value, site, [&](const T* values) {
      return this->rank() ? unspecified(value) : this->fold(values, min(valid, threads), combine);
    });
  }
  template <int count, class Combine>
  T Reduce(T (&items)[count], Combine combine, Site site = {}) {
    return Reduce(this->fold(items, count, combine), combine, threads, site);
  }
  T Sum(T value, int valid = threads, Site site = {}) { return Reduce(value, primitives::Sum(), valid, site); }
  template <int count> T Sum(T (&items)[count], Site site = {}) { return Reduce(items, primitives::Sum(), site); }
};

template <class T, int threads, bool is_warp>
struct Scan : Exchange<T, threads, is_warp> {
  using Exchange<T, threads, is_warp>::Exchange;
  // Each takes one item or an array of them, and may give the total too.
  template <class In, class Out, class Combine, class... Total>
  void InclusiveScan(const In& in, Out& out, Combine combine, Total&... total) {
    scan(in, out, nullptr, combine, total...);
  }
  template <class In, class Out, class Combine, class... Total>
  void ExclusiveScan(const In& in, Out& out, Same<T> first, Combine combine, Total&... total) {
    scan(in, out, &first, combine, total...);
  }
  template <class In, class Out, class... Total>
  void InclusiveSum(const In& in, Out& out, Total&... total) { InclusiveScan(in, out, Sum(), total...); }
  template <class In, class Out, class... Total>
  void ExclusiveSum(const In& in, Out& out, Total&... total) { ExclusiveScan(in, out, T{}, Sum(), total...); }

 private:
  template <class In, class Out, class Combine, class... Total>
  void scan(const In& in, Out& out, const T* first, Combine combine, Total&... total) {
    static_assert((std::is_same_v<Total, T> && ...), "the emulator lacks CUB's scans with a callback for the prefix");
    constexpr int count = std::is_array_v<In> ? std::extent_v<In> : 1;
    T items[count], *results = (T*)&out;
    if constexpr (std::is_array_v<In>) for (int i = 0; i < count; ++i) items[i] = in[i];
    else items[0] = in;
    int rank = this->rank();
    T sum = this->share(this->fold(items, count, combine), Site(), [&](const T* values) {
      ((total = this->fold(values, threads, combine)), ...);
      return this->fold(values, rank, combine);
    });
    if (first) sum = rank ? T(combine(*first, sum)) : *first;
    for (int i = 0; i < count; ++i) {
      T with_item = rank || first || i ? T(combine(sum, items[i])) : items[0];
      results[i] = first ? sum : with_item;
      sum = with_item;
    }
  }
};

template <class T, int x, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int y = 1, int z = 1>
using BlockReduce = Reduction<T, x * y * z, false>;
template <class T, int x, BlockScanAlgorithm = BLOCK_SCAN_RAKING, int y = 1, int z = 1>
using BlockScan = Scan<T, x * y * z, false>;
template <class T, int lanes = warp_width> using WarpReduce = Reduction<T, lanes, true>;
template <class T, int lanes = warp_width> using WarpScan = Scan<T, lanes, true>;

template <class T, int threads, int count, bool is_striped>
struct Transfer {
  struct TempStorage {};
  Transfer() = default;
  Transfer(TempStorage&) {}
  static int index(int item) { return is_striped ? item * threads + thread_rank() : thread_rank() * count + item; }
  template <class From>
  void Load(From from, T (&items)[count], int valid = threads * count) {
    for (int i = 0; i < count; ++i)
      if (index(i) < valid) items[i] = from[index(i)];
  }
  template <class From, class Default>
  void Load(From from, T (&items)[count], int valid, Default beyond) {
    for (T& item : items) item = beyond;
    Load(from, items, valid);
  }
  template <class To>
  void Store(To to, T (&items)[count], int valid = threads * count) {
    for (int i = 0; i < count; ++i)
      if (index(i) < valid) to[index(i)] = items[i];
  }
};
template <class T, int x, int count, BlockLoadAlgorithm algorithm = BLOCK_LOAD_DIRECT, int y = 1, int z = 1>
using BlockLoad = Transfer<T, x * y * z, count, algorithm == BLOCK_LOAD_STRIPED>;
template <class T, int x, int count, BlockStoreAlgorithm algorithm = BLOCK_STORE_DIRECT, int y = 1, int z = 1>
using BlockStore = Transfer<T, x * y * z, count, algorithm == BLOCK_STORE_STRIPED>;

// An algorithm over the whole device is one kernel of one thread. The first call only asks for the size of its storage.
template <class Body>
cudaError_t on_device(const char* name, void* storage, size_t& bytes, cudaStream_t stream, Body body) {
  if (!storage) return bytes = 256, cudaSuccess;
  return Configuration(1, 1, 0, stream), launch(name, 1, body), cudaSuccess;
}
template <class Iterator> using ValueOf = std::decay_t<decltype(std::declval<Iterator>()[0])>;
#define WARPWATCH_ALGORITHM(name, ...) \
  static cudaError_t name(void* storage, size_t& bytes, In in, Out out, __VA_ARGS__, cudaStream_t stream = nullptr)

struct DeviceReduce {
  template <class In, class Out, class Combine, class T>
  WARPWATCH_ALGORITHM(Reduce, size_t count, Combine combine, T first) {
    return on_device("void DeviceReduce()", storage, bytes, stream, [=]() mutable {
      std::decay_t<decltype(combine(first, in[0]))> sum = first;
      for (size_t i = 0; i < count; ++i) sum = combine(sum, in[i]);
      out[0] = sum;
    });
  }
  template <class In, class Out> WARPWATCH_ALGORITHM(Sum, size_t count) {
    return Reduce(storage, bytes, in, out, count, primitives::Sum(), ValueOf<Out>{}, stream);
  }
  template <class In, class Out> WARPWATCH_ALGORITHM(Min, size_t count) {
    static_assert(std::is_arithmetic_v<ValueOf<In>>, "the emulator lacks DeviceReduce::Min for this type");
    return Reduce(storage, bytes, in, out, count, primitives::Min(), std::numeric_limits<ValueOf<In>>::max(), stream);
  }
  template <class In, class Out> WARPWATCH_ALGORITHM(Max, size_t count) {
    static_assert(std::is_arithmetic_v<ValueOf<In>>, "the emulator lacks DeviceReduce::Max for this type");
    return Reduce(storage, bytes, in, out, count, primitives::Max(), std::numeric_limits<ValueOf<In>>::lowest(),
                  stream);
  }
};

struct DeviceScan {
  template <class In, class Out, class Combine, class T>
  WARPWATCH_ALGORITHM(ExclusiveScan, Combine combine, T first, size_t count) {
    return on_device("void DeviceScan()", storage, bytes, stream, [=]() mutable {
      std::decay_t<decltype(combine(first, in[0]))> sum = first;
      for (size_t i = 0; i < count; ++i) out[i] = std::exchange(sum, combine(sum, in[i]));
    });
  }
  template <class In, class Out, class Combine> WARPWATCH_ALGORITHM(InclusiveScan, Combine combine, size_t count) {
    return on_device("void DeviceScan()", storage, bytes, stream, [=]() mutable {
      ValueOf<In> sum{};
      for (size_t i = 0; i < count; ++i) out[i] = sum = i ? ValueOf<In>(combine(sum, in[i])) : in[0];
    });
  }
  template <class In, class Out> WARPWATCH_ALGORITHM(ExclusiveSum, size_t count) {
    return ExclusiveScan(storage, bytes, in, out, Sum(), ValueOf<In>{}, count, stream);
  }
  template <class In, class Out> WARPWATCH_ALGORITHM(InclusiveSum, size_t count) {
    return InclusiveScan(storage, bytes, in, out, Sum(), count, stream);
  }
};

}  // namespace warpwatch_emulator::primitives
