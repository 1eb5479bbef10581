#include "models/tasks/sign/networks/inputs.h"

#include <ATen/ATen.h>

#include "models/ops/loss/ctc.h"
#include "runtime/core/timeline.h"

namespace keel::sign {
namespace {

at::Tensor stack_with_last_frames(const std::vector<at::Tensor>& videos, std::int64_t length) {
  std::vector<std::int64_t> shape = videos.front().sizes().vec();
  shape[0] = length;
  shape.insert(shape.begin(), std::ssize(videos));
  at::Tensor all = videos.front().new_empty(shape);
  for (std::int64_t i = 0; const at::Tensor& video : videos) {
    all[i].slice(0, 0, video.size(0)).copy_(video);
    all[i++].slice(0, video.size(0)).copy_(video[-1]);
  }
  return all;
}

}  // namespace

Fields collate_videos(std::span<const Sample> samples, bool with_pixels) {
  std::vector<at::Tensor> videos;
  std::vector<at::Tensor> points;
  std::vector<at::Tensor> zooms;
  std::vector<at::Tensor> glosses;
  std::vector<std::int64_t> lengths;
  for (const Sample& sample : samples) {
    const at::Tensor& frames = sample.fields.at(clips::kFrames);
    videos.push_back(with_pixels ? frames : frames.narrow(3, 0, 0));
    if (clips::frame_size(frames) != clips::frame_size(videos.front())) {
      throw InputError(
          "{}: has frames of another size than {} in its batch\nEnd the pipeline with a "
          "Resize without keep_ratio.",
          sample.name, samples.front().name);
    }
    lengths.push_back(frames.size(0));
    glosses.push_back(at::tensor(clips::clip_of(sample.record).labels));
    if (!sample.fields.contains(clips::kKeypoints)) continue;
    points.push_back(sample.fields.at(clips::kKeypoints));
    zooms.push_back(sample.fields.at(clips::kZoom));
  }
  const std::int64_t longest = std::ranges::max(lengths);
  Fields batch{{clips::kFrames, stack_with_last_frames(videos, longest)},
               {kLengths, at::tensor(lengths)},
               {kGlosses, pad_labels(glosses)}};
  if (points.size() == samples.size()) {
    batch[clips::kKeypoints] = stack_with_last_frames(points, longest);
    batch[clips::kZoom] = at::stack(zooms);
  }
  return batch;
}

// A Gaussian is the product of one along x and one along y, so only those two need exponentials.
at::Tensor draw_heatmaps(const at::Tensor& points, const at::Tensor& sigmas, Size size,
                         const Compute& compute) {
  const auto along = [&](int axis, std::int64_t side) {
    const std::int64_t cells = divide_up(side, 2);
    const auto options = points.options().dtype(compute.weight_dtype());
    const at::Tensor middles = (at::arange(cells, options) + 0.5) *
                                   (static_cast<double>(side) / static_cast<double>(cells)) -
                               0.5;
    const at::Tensor distances = (middles.unsqueeze(1) - points.select(3, axis).unsqueeze(2)) /
                                 sigmas.select(1, axis).view({-1, 1, 1, 1});
    // The tails are cut off, since their products would be denormal numbers, which are slow.
    return (distances.square() / -2).clamp_min(-30).exp().to(compute.dtype);  // [N, T, cells, K]
  };
  const at::Tensor maps =
      (2 * along(1, size.height).unsqueeze(3) * along(0, size.width).unsqueeze(2)).sub_(1);
  const at::Tensor clips = maps.permute({0, 4, 1, 2, 3});
  return compute.tuned ? clips : clips.contiguous();
}

}  // namespace keel::sign
