#include "models/clips/movie.h"

#include <ATen/ATen.h>

#include "models/clips/frame_source.h"
#include "models/clips/video_writer.h"
#include "runtime/core/folders.h"

namespace keel::clips {
namespace {

class PaintedMovie final : public Movie {
 public:
  PaintedMovie(const ImageTask& task, const fs::path& input)
      : task_(task), frames_(open_video(input)) {}

  std::int64_t frame_count() const override { return frames_->count(); }
  double seconds_at(std::int64_t frame) const override { return frames_->seconds_at(frame); }
  Fields read(std::int64_t frame) override {
    return {{kImage, frames_->read({&frame, 1})[0].flip(2)}};
  }

  at::Tensor paint(const Sample& sample, const Fields& prediction,
                   const Showing& showing) const override {
    Showing at_full_size = showing;
    at_full_size.longest_side = kMaxPixels;
    return task_.paint(sample, prediction, at_full_size).pixels();
  }

  void start_writing(const fs::path& output) override { output_ = output; }
  void write(std::int64_t frame, const at::Tensor& painted) override {
    const std::int64_t last = frame_count() - 1;
    if (!writer_) {
      const double rate = last > 0 ? static_cast<double>(last) / seconds_at(last) : kUsualFrameRate;
      writer_ = write_video(output_, size_of(painted), rate);
    }
    writer_->add(painted, seconds_at(frame));
  }
  void finish_writing() override { writer_->finish(); }

 private:
  const ImageTask& task_;
  std::unique_ptr<FrameSource> frames_;
  fs::path output_;
  std::unique_ptr<VideoWriter> writer_;
};

}  // namespace

const std::vector<std::string>& video_extensions() {
  static const std::vector<std::string> extensions{
      ".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg",  ".mpeg", ".wmv",
      ".flv", ".ogv", ".y4m", ".3gp", ".ts",  ".mts",  ".h264", ".h265"};
  return extensions;
}

std::unique_ptr<Movie> open_movie(const ImageTask& task, const fs::path& input) {
  if (!has_ending(input.string(), video_extensions())) return nullptr;
  return std::make_unique<PaintedMovie>(task, input);
}

}  // namespace keel::clips
