#include "models/ops/boxes/suppression_kernel.h"

#include <cmath>

#include "models/ops/launch.h"

namespace keel::kernels {
namespace {

// One image's part of the task. Each box is compared with those kept so far, and with no others,
// so the work ends as soon as enough are kept.
template <class Box>
struct Image {
  C10_HOST_DEVICE Image(const Suppression<Box>& task, std::int64_t image)
      : count(task.boxes_each),
        threshold(task.threshold),
        boxes(task.boxes + image * count),
        groups(task.groups + image * count),
        kept(task.kept + image * task.kept_each) {}

  C10_HOST_DEVICE bool has(std::int64_t box) const { return box < count && groups[box] >= 0; }

  C10_HOST_DEVICE bool suppresses(std::int64_t better, std::int64_t box) const {
    return groups[better] == groups[box] && boxes[better].overlap(boxes[box]) > threshold;
  }

  /// Whether one of the kept boxes `first`, `first + step` and so on below `end` suppresses `box`.
  C10_HOST_DEVICE bool is_suppressed(std::int64_t box, std::int64_t first, std::int64_t end,
                                     std::int64_t step) const {
    for (std::int64_t i = first; i < end; i += step) {
      if (suppresses(kept[i], box)) return true;
    }
    return false;
  }

  std::int64_t count;
  float threshold;
  const Box* boxes;
  const std::int64_t* groups;
  std::int64_t* kept;
};

#ifdef __CUDACC__
constexpr unsigned kTile = 32;  // The threads of a warp, and the warps of a block.

// A block takes an image's boxes a tile at a time, with a lane for each box. The warps share out
// the boxes that are kept, and then those of the tile. One thread settles the tile from their
// verdicts.
template <class Box>
__global__ void __launch_bounds__(kTile* kTile) suppress_by_tiles(const Suppression<Box> task) {
  __shared__ unsigned by_kept[kTile];
  __shared__ unsigned by_neighbour[kTile];
  __shared__ std::int64_t shared_count;
  const Image<Box> image(task, blockIdx.x);
  const unsigned lane = threadIdx.x;
  const unsigned warp = threadIdx.y;

  for (std::int64_t first = 0, count = 0; image.has(first) && count < task.kept_each;
       first += kTile) {
    const std::int64_t box = first + lane;
    const bool out = !image.has(box) || image.is_suppressed(box, warp, count, kTile);
    by_kept[warp] = __ballot_sync(~0U, out);
    by_neighbour[warp] =
        __ballot_sync(~0U, !out && warp < lane && image.suppresses(first + warp, box));
    __syncthreads();
    if (warp == 0 && lane == 0) {
      unsigned gone = 0;
      for (const unsigned verdicts : by_kept) gone |= verdicts;
      for (unsigned i = 0; i < kTile && count < task.kept_each; ++i) {
        if (gone >> i & 1U) continue;
        image.kept[count++] = first + i;
        gone |= by_neighbour[i];
      }
      shared_count = count;
    }
    __syncthreads();
    count = shared_count;
  }
}
#endif

// An element is an image. A box that is kept or dropped gets a negative score.
struct SoftenImage : SoftSuppression {
  C10_HOST_DEVICE void operator()(std::int64_t image) const {
    const std::int64_t first = image * boxes_each;
    std::int64_t end = first;
    while (end < first + boxes_each && groups[end] >= 0) ++end;
    std::int64_t best = end > first ? first : -1;
    for (std::int64_t slot = image * kept_each; best >= 0 && slot < (image + 1) * kept_each;
         ++slot) {
      const std::int64_t chosen = best;
      kept[slot] = chosen - first;
      kept_scores[slot] = scores[chosen];
      scores[chosen] = -1;
      best = -1;
      for (std::int64_t box = first; box < end; ++box) {
        if (scores[box] < 0) continue;
        if (groups[box] == groups[chosen]) scores[box] *= factor(boxes[chosen].overlap(boxes[box]));
        if (scores[box] < rules.least_score) {
          scores[box] = -1;
        } else if (best < 0 || scores[box] > scores[best]) {
          best = box;
        }
      }
    }
  }

  C10_HOST_DEVICE double factor(double overlap) const {
    if (rules.method == Softening::Method::gaussian)
      return std::exp(-overlap * overlap / rules.sigma);
    if (overlap < rules.threshold) return 1;
    return rules.method == Softening::Method::linear ? 1 - overlap : 0;
  }
};

struct CuboidPairs {
  std::int64_t second_count;
  const Cuboid<double>* first;
  const Cuboid<double>* second;
  double* overlaps;

  C10_HOST_DEVICE void operator()(std::int64_t pair) const {
    const Cuboid<double>& one = first[pair / second_count];
    const Cuboid<double>& other = second[pair % second_count];
    overlaps[2 * pair] = one.overlap(other);
    overlaps[2 * pair + 1] = one.overlap_in_space(other);
  }
};

}  // namespace

template <class Box>
void suppress([[maybe_unused]] c10::Device device, const Suppression<Box>& task) {
#ifdef __CUDACC__
  if (device.is_cuda()) {
    if (task.images == 0) return;
    const cudaStream_t stream = c10::cuda::getCurrentCUDAStream(device.index());
    suppress_by_tiles<<<task.images, dim3(kTile, kTile), 0, stream>>>(task);
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return;
  }
#endif
  for_ranges(task.images, 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const Image<Box> image(task, i);
      for (std::int64_t box = 0, count = 0; image.has(box) && count < task.kept_each; ++box) {
        if (!image.is_suppressed(box, 0, count, 1)) image.kept[count++] = box;
      }
    }
  });
}

template void suppress(c10::Device, const Suppression<Corners<float>>&);
template void suppress(c10::Device, const Suppression<Cuboid<float>>&);

void suppress_softly(c10::Device device, const SoftSuppression& task) {
  launch(device, task.images, 1, SoftenImage{task});
}

void overlap_cuboids(c10::Device device, std::int64_t first_count, std::int64_t second_count,
                     const Cuboid<double>* first, const Cuboid<double>* second, double* overlaps) {
  launch(device, first_count * second_count, 1024,
         CuboidPairs{second_count, first, second, overlaps});
}

}  // namespace keel::kernels
