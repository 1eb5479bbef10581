// A thread keeps to 16 bytes of neighbouring channels and walks down the rows. Sums are taken in an
// order that the shape alone decides, without atomics, so they repeat bit for bit.

#include <algorithm>

#include "models/ops/launch.h"
#include "models/ops/norm/batch_norm_kernel.h"

namespace keel::kernels {
namespace {

constexpr unsigned kThreads = 256;
constexpr unsigned kWarp = 32;

template <class T>
constexpr int kLanes = 16 / sizeof(T);

template <class T>
struct alignas(16) Pack {
  T at[kLanes<T>];
};

struct Grid {
  explicit Grid(const BatchNorm& task)
      : stream(c10::cuda::getCurrentCUDAStream(task.device.index())) {
    const auto packs = static_cast<unsigned>(task.channels * c10::elementSize(task.dtype) / 16);
    threads.x = std::min(packs, kWarp);
    threads.y = kThreads / threads.x;
    blocks.x = (packs - 1) / threads.x + 1;
    const std::int64_t most = std::max<std::int64_t>(kMostPartialSums / blocks.x, 1);
    blocks.y = std::clamp<std::int64_t>(task.rows / (4 * threads.y), 1, most);
    channel_blocks = (task.channels - 1) / kWarp + 1;
  }

  cudaStream_t stream;
  dim3 threads;
  dim3 blocks;
  unsigned channel_blocks;
};

// A thread's channels, and the places of its packs: from `begin` up to `end`, by `step`.
template <class T>
struct Column {
  __device__ explicit Column(const BatchNorm& task) {
    const std::int64_t packs = task.channels / kLanes<T>;
    const unsigned pack = blockIdx.x * blockDim.x + threadIdx.x;
    first_channel = pack < packs ? pack * kLanes<T> : 0;
    begin = (blockIdx.y * blockDim.y + threadIdx.y) * packs + pack;
    end = pack < packs ? task.rows * packs : 0;
    step = gridDim.y * blockDim.y * packs;
  }

  unsigned first_channel;
  std::int64_t begin;
  std::int64_t end;
  std::int64_t step;
};

template <class T>
__device__ Pack<T> load(const void* matrix, std::int64_t place) {
  return static_cast<const Pack<T>*>(matrix)[place];
}

template <class T>
__device__ void store(void* matrix, std::int64_t place, const Pack<T>& pack) {
  static_cast<Pack<T>*>(matrix)[place] = pack;
}

// One channel's normalisation, which forward and backward must round alike.
struct Affine {
  Affine() = default;
  __device__ Affine(const BatchNorm& task, unsigned channel)
      : mean(task.mean[channel]),
        scale(task.weight[channel] * rsqrtf(task.variance[channel] + task.eps)),
        shift(fmaf(-mean, scale, task.bias[channel])) {}

  __device__ float operator()(float x) const { return fmaf(x, scale, shift); }

  float mean;
  float scale;
  float shift;
};

// Adds up two sums for each channel over the block, into its row of the scratch space.
template <int kCount>
__device__ void write_partial_sums(const BatchNorm& task, const float2 (&sums)[kCount]) {
  __shared__ float2 table[kThreads * kCount];
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
  const unsigned width = blockDim.x * kCount;
  for (int c = 0; c < kCount; ++c) table[thread * kCount + c] = sums[c];
  __syncthreads();
  const unsigned channel = blockIdx.x * width + thread;
  if (thread >= width || channel >= task.channels) return;
  float2 total{0, 0};
  for (unsigned row = 0; row < blockDim.y; ++row) {
    total.x += table[row * width + thread].x;
    total.y += table[row * width + thread].y;
  }
  reinterpret_cast<float2*>(task.scratch)[blockIdx.y * task.channels + channel] = total;
}

// Adds up `count` rows of the scratch space. One thread for each channel returns true, and has the
// totals.
__device__ bool add_partial_sums(const BatchNorm& task, unsigned count, unsigned channel,
                                 double2& total) {
  __shared__ double2 table[kWarp][kWarp];
  total = {0, 0};
  for (unsigned row = threadIdx.y; row < count && channel < task.channels; row += kWarp) {
    const float2 part =
        reinterpret_cast<const float2*>(task.scratch)[row * task.channels + channel];
    total.x += part.x;
    total.y += part.y;
  }
  table[threadIdx.y][threadIdx.x] = total;
  __syncthreads();
  if (threadIdx.y != 0 || channel >= task.channels) return false;
  for (unsigned row = 1; row < kWarp; ++row) {
    total.x += table[row][threadIdx.x].x;
    total.y += table[row][threadIdx.x].y;
  }
  return true;
}

// Sums are taken about the first row, which keeps the variance accurate under a large mean.
template <class T>
__global__ void __launch_bounds__(kThreads) sum_moments(const BatchNorm task) {
  const Column<T> column(task);
  const Pack<T> origin = load<T>(task.x, column.first_channel / kLanes<T>);
  float2 sums[kLanes<T>] = {};
#pragma unroll 4
  for (std::int64_t i = column.begin; i < column.end; i += column.step) {
    const Pack<T> x = load<T>(task.x, i);
    for (int c = 0; c < kLanes<T>; ++c) {
      const float offset = static_cast<float>(x.at[c]) - static_cast<float>(origin.at[c]);
      sums[c].x += offset;
      sums[c].y += offset * offset;
    }
  }
  write_partial_sums(task, sums);
}

template <class T>
__global__ void __launch_bounds__(kWarp* kWarp)
    finish_moments(const BatchNorm task, unsigned count, float* moments) {
  const unsigned channel = blockIdx.x * kWarp + threadIdx.x;
  double2 total;
  if (!add_partial_sums(task, count, channel, total)) return;
  const auto rows = static_cast<double>(task.rows);
  const double offset = total.x / rows;
  const double spread = total.y / rows - offset * offset;
  const double variance = spread < 0 ? 0 : spread;
  moments[channel] = static_cast<float>(static_cast<const T*>(task.x)[channel]) + offset;
  moments[task.channels + channel] = variance;
  moments[2 * task.channels + channel] = variance * rows / (rows - 1);
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    normalize_rows(const BatchNorm task, const void* residual, void* y) {
  const Column<T> column(task);
  Affine affine[kLanes<T>];
  for (int c = 0; c < kLanes<T>; ++c) affine[c] = {task, column.first_channel + c};
  for (std::int64_t i = column.begin; i < column.end; i += column.step) {
    Pack<T> pack = load<T>(task.x, i);
    const Pack<T> addend = residual ? load<T>(residual, i) : Pack<T>{};
    for (int c = 0; c < kLanes<T>; ++c) {
      const float value = affine[c](pack.at[c]) + static_cast<float>(addend.at[c]);
      pack.at[c] = task.relu && value < 0 ? 0.0F : value;  // NaN passes.
    }
    store(y, i, pack);
  }
}

// Sums g and g * (x - mean), where g is the gradient behind the ReLU. Also writes the gradients
// that need neither sum.
template <class T>
__global__ void __launch_bounds__(kThreads)
    sum_gradients(const BatchNorm task, const BatchNormGradients out) {
  const Column<T> column(task);
  Affine affine[kLanes<T>];
  for (int c = 0; c < kLanes<T>; ++c) affine[c] = {task, column.first_channel + c};
  float2 sums[kLanes<T>] = {};
  for (std::int64_t i = column.begin; i < column.end; i += column.step) {
    const Pack<T> x = load<T>(task.x, i);
    const Pack<T> y = out.y ? load<T>(out.y, i) : Pack<T>{};
    Pack<T> g = load<T>(out.dy, i);
    Pack<T> dx;
    for (int c = 0; c < kLanes<T>; ++c) {
      const float output = out.y ? static_cast<float>(y.at[c]) : affine[c](x.at[c]);
      const float gradient = task.relu && output <= 0 ? 0.0F : static_cast<float>(g.at[c]);
      sums[c].x += gradient;
      sums[c].y += gradient * (static_cast<float>(x.at[c]) - affine[c].mean);
      g.at[c] = gradient;
      dx.at[c] = gradient * affine[c].scale;
    }
    if (out.y) store(out.dresidual, i, g);
    if (out.dx && !out.from_batch) store(out.dx, i, dx);
  }
  write_partial_sums(task, sums);
}

__global__ void __launch_bounds__(kWarp* kWarp)
    finish_gradients(const BatchNorm task, unsigned count, float* dparameters) {
  const unsigned channel = blockIdx.x * kWarp + threadIdx.x;
  double2 total;
  if (!add_partial_sums(task, count, channel, total)) return;
  dparameters[channel] = total.y * rsqrtf(task.variance[channel] + task.eps);
  dparameters[task.channels + channel] = total.x;
}

// The input's gradient, where the mean and variance depend on the input too.
template <class T>
__global__ void __launch_bounds__(kThreads)
    project_gradients(const BatchNorm task, const BatchNormGradients out) {
  const Column<T> column(task);
  Affine affine[kLanes<T>];
  float slope[kLanes<T>];
  float offset[kLanes<T>];
  for (int c = 0; c < kLanes<T>; ++c) {
    const unsigned channel = column.first_channel + c;
    affine[c] = {task, channel};
    const float share = -affine[c].scale / static_cast<float>(task.rows);
    slope[c] = share * out.dparameters[channel] * rsqrtf(task.variance[channel] + task.eps);
    offset[c] = share * out.dparameters[task.channels + channel];
  }
  const bool gates = task.relu && !out.y;
  for (std::int64_t i = column.begin; i < column.end; i += column.step) {
    const Pack<T> x = load<T>(task.x, i);
    Pack<T> g = load<T>(out.y ? out.dresidual : out.dy, i);
    for (int c = 0; c < kLanes<T>; ++c) {
      const float gradient = gates && affine[c](x.at[c]) <= 0 ? 0.0F : static_cast<float>(g.at[c]);
      g.at[c] = gradient * affine[c].scale +
                (static_cast<float>(x.at[c]) - affine[c].mean) * slope[c] + offset[c];
    }
    store(out.dx, i, g);
  }
}

template <class Run>
void launch_for(const BatchNorm& task, const Run& run) {
  with_type(task.dtype, [&]<class T>(T zero) {
    if constexpr (!std::is_same_v<T, double>) run(zero, Grid(task));
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

}  // namespace

void batch_moments(const BatchNorm& task, float* moments) {
  launch_for(task, [&]<class T>(T, const Grid& grid) {
    sum_moments<T><<<grid.blocks, grid.threads, 0, grid.stream>>>(task);
    finish_moments<T>
        <<<grid.channel_blocks, dim3(kWarp, kWarp), 0, grid.stream>>>(task, grid.blocks.y, moments);
  });
}

void normalize(const BatchNorm& task, const void* residual, void* y) {
  launch_for(task, [&]<class T>(T, const Grid& grid) {
    normalize_rows<T><<<grid.blocks, grid.threads, 0, grid.stream>>>(task, residual, y);
  });
}

void batch_norm_backward(const BatchNorm& task, const BatchNormGradients& gradients) {
  launch_for(task, [&]<class T>(T, const Grid& grid) {
    sum_gradients<T><<<grid.blocks, grid.threads, 0, grid.stream>>>(task, gradients);
    finish_gradients<<<grid.channel_blocks, dim3(kWarp, kWarp), 0, grid.stream>>>(
        task, grid.blocks.y, gradients.dparameters);
    if (!gradients.dx || !gradients.from_batch) return;
    project_gradients<T><<<grid.blocks, grid.threads, 0, grid.stream>>>(task, gradients);
  });
}

}  // namespace keel::kernels
