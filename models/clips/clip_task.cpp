#include "models/clips/clip_task.h"

#include <set>

#include <ATen/ATen.h>

#include "models/clips/clip.h"
#include "models/clips/frame_store.h"
#include "models/clips/movie.h"
#include "models/image/image_files.h"

namespace keel::clips {
namespace {

class FramesInMemory final : public FrameSource {
 public:
  explicit FramesInMemory(at::Tensor frames) : frames_(std::move(frames)) {}
  std::int64_t count() const override { return frames_.size(0); }

 private:
  at::Tensor read_next(std::span<const std::int64_t> later) override { return frames_[later[0]]; }

  at::Tensor frames_;
};

std::shared_ptr<FrameSource> open_frames(const fs::path& folder) {
  const std::shared_ptr<FrameStore> store = FrameStore::open(folder.parent_path());
  const std::vector<std::string> names = store->list(folder.filename());
  if (names.empty()) throw InputError("has no frames");
  // The function keeps the store alive.
  return store->frames(std::ssize(names), [store, names](std::int64_t at) { return names[at]; });
}

Sample sample_of(std::string name, std::shared_ptr<FrameSource> source) {
  static const Clip unlabelled{.name = "", .labels = {0}};
  return {.name = std::move(name), .record = &unlabelled, .source = std::move(source)};
}

}  // namespace

std::vector<std::string> ClipTask::find_inputs(const fs::path& folder) const {
  std::vector<std::string> videos = find_files(folder, video_extensions());
  if (!videos.empty()) return videos;
  std::set<std::string> folders;
  for (const fs::path frame : find_images(folder)) {
    if (frame.stem().extension() != ".prediction") folders.insert(frame.parent_path());
  }
  return {folders.begin(), folders.end()};
}

Sample ClipTask::open(const fs::path& input) const {
  return sample_of(input,
                   fs::is_directory(input) ? open_frames(fs::canonical(input)) : open_video(input));
}

Sample ClipTask::adopt(Fields input) const {
  const at::Tensor* frames = input.find(kFrames);
  if (!frames || frames->dim() != 4 || frames->scalar_type() != at::kByte || frames->numel() == 0 ||
      frames->size(3) != 3) {
    throw InputError("a video needs '{}', of [frames, height, width, 3] uint8", kFrames);
  }
  Sample sample = sample_of("the video", std::make_shared<FramesInMemory>(frames->cpu()));
  if (const at::Tensor* points = input.find(kKeypoints)) sample.fields[kKeypoints] = *points;
  return sample;
}

Picture draw_clip(const Sample& sample, std::vector<std::string> class_names,
                  std::int64_t longest_side) {
  const at::Tensor& frames = sample.fields.at(kFrames);
  const auto [height, width] = frame_size(frames);
  const at::Tensor shown =
      at::arange(2 * kClipColumns).mul_(frames.size(0) - 1).floor_divide_(2 * kClipColumns - 1);
  const at::Tensor cells = frames.size(3) == 0
                               ? at::zeros({2 * kClipColumns, height, width, 3}, at::kByte)
                               : frames.index_select(0, shown).flip(3);
  Picture picture(cells.unflatten(0, {2, kClipColumns})
                      .transpose(1, 2)
                      .reshape({2 * height, kClipColumns * width, 3}),
                  std::move(class_names), longest_side);
  if (const at::Tensor* all = sample.fields.find(kKeypoints)) {
    const at::Tensor chosen = all->index_select(0, shown);
    const auto points = chosen.accessor<float, 3>();
    for (std::int64_t cell = 0; cell < points.size(0); ++cell) {
      const Box place{cell / kClipColumns * height, cell % kClipColumns * width, {height, width}};
      for (std::int64_t k = 0; k < points.size(1); ++k) {
        const Point own{points[cell][k][0], points[cell][k][1]};
        if (own.x < 0 || own.y < 0 || own.x >= static_cast<double>(width) ||
            own.y >= static_cast<double>(height))
          continue;
        const Point at{static_cast<double>(place.left) + own.x,
                       static_cast<double>(place.top) + own.y};
        picture.frame(at, {at.x + 1, at.y + 1}, k);
      }
    }
  }
  return picture;
}

}  // namespace keel::clips
